use quadrille::nalgebra::Matrix3;
use quadrille::qfunction;

#[qfunction]
fn clear(a: &mut Matrix3<f64>) {
    a.columns_mut(0, 2).fill(0.0);
}

fn main() {}
