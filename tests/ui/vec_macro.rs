use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let terms = vec![u.0; 3];
    Value(terms[0])
}

fn main() {}
