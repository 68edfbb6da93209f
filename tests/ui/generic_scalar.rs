use quadrille::qfunction;

#[qfunction]
fn root<T: quadrille::nalgebra::RealField>(x: T) -> T {
    x.sqrt()
}

fn main() {}
