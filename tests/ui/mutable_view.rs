use quadrille::nalgebra::Matrix3;
use quadrille::qfunction;

#[qfunction]
fn clear(a: &mut Matrix3<f64>) {
    a.column_mut(0).fill(0.0);
}

fn main() {}
