use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    println!("entering");
    let terms = vec![u.0];
    Value((terms[0] as f32).into())
}

fn main() {}
