use quadrille::qfunction;

#[qfunction]
fn least(a: quadrille::nalgebra::Matrix3<f64>) -> f64 {
    a.eigenvalues().unwrap().min()
}

fn main() {}
