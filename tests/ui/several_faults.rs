use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    println!("entering");
    let terms = vec![u.0];
    Value(terms[0] + 1.5_f32 as f64)
}

fn main() {}
