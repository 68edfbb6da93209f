use quadrille::nalgebra::Vector2;
use quadrille::qfunction;

#[qfunction]
trait Taxicab {
    fn norm(self) -> f64;
}

#[qfunction]
impl Taxicab for Vector2<f64> {
    fn norm(self) -> f64 {
        self.x.abs() + self.y.abs()
    }
}

fn main() {}
