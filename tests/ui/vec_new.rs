use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let terms = Vec::<f64>::new();
    Value(u.0 + terms.len() as f64)
}

fn main() {}
