use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value(u.0.next_up())
}

fn main() {}
