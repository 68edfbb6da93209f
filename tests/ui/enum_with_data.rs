use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
enum Model {
    Linear,
    Power(f64),
}

#[qfunction]
fn law(u: Value, _model: &Model) -> Value {
    u
}

fn main() {}
