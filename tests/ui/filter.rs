use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value([u.0, 1.0].iter().filter(|x| **x > 0.0).sum())
}

fn main() {}
