use quadrille::qfunction;

#[qfunction]
trait Law {
    fn stress(&self) -> f64;
}

#[qfunction]
struct Spring(f64);

impl Law for Spring {
    fn stress(&self) -> f64 {
        self.0
    }
}

fn main() {}
