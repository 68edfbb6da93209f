use quadrille::field::Value;
use quadrille::qfunction;

fn distance(a: f64, b: f64) -> f64 {
    (a - b).abs()
}

#[qfunction]
fn law(u: Value) -> Value {
    Value(distance(u.0, 1.0))
}

fn main() {}
