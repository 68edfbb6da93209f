use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
struct Model {
    modes: quadrille::nalgebra::DMatrix<f64>,
}

#[qfunction]
fn law(u: Value, model: &Model) -> Value {
    Value(model.modes[(0, 0)] * u.0)
}

fn main() {}
