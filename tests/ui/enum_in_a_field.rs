use quadrille::field::{PerElement, Value};
use quadrille::qfunction;

#[qfunction]
enum Model {
    Linear,
    Power(f64),
}

#[qfunction]
fn law(u: Value, _model: PerElement<Model>) -> Value {
    u
}

fn main() {}
