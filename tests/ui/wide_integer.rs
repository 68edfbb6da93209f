use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value(u.0 + 3_i128 as f64)
}

fn main() {}
