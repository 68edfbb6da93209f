use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let zero: f64 = Default::default();
    Value(u.0 + zero)
}

fn main() {}
