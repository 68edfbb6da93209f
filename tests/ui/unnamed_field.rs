use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn one(_: Value) -> Value {
    Value(1.0)
}

fn main() {}
