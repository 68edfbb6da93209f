use quadrille::field::Value;
use quadrille::qfunction;

fn measured(x: f64) -> f64 {
    x
}

#[qfunction]
fn law(u: Value) -> Value {
    let k = measured(u.0);
    Value(k.sqrt() * u.0)
}

fn main() {}
