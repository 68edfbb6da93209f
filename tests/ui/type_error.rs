use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let k: f64 = true;
    Value(k * u.0)
}

fn main() {}
