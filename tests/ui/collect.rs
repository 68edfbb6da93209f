use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let terms = (0..3).map(f64::from).collect::<Vec<_>>();
    Value(u.0 + terms[0])
}

fn main() {}
