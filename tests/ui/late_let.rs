use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    if u.0 > 0.0 && let Some(x) = Some(u.0) { Value(-x) } else { u }
}

fn main() {}
