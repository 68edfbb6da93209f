use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value(*Box::new(u.0))
}

fn main() {}
