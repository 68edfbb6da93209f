use quadrille::qfunction;

trait Law {
    fn stress(&self) -> f64;
}

#[qfunction]
struct Spring(f64);

#[qfunction]
impl Law for Spring {
    fn stress(&self) -> f64 {
        self.0
    }
}

fn main() {}
