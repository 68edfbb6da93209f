use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let mut pair = (u.0, 1.0);
    let (ref mut first, _) = pair;
    *first += 1.0;
    Value(pair.0)
}

fn main() {}
