use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let terms = [u.0; 4];
    Value(terms[1..3].iter().sum())
}

fn main() {}
