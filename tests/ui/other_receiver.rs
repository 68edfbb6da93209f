use quadrille::qfunction;

#[qfunction]
trait Law {
    fn force(self, stretch: f64) -> f64;
}

#[qfunction]
struct Spring(f64);

#[qfunction]
impl Spring {
    fn force(&self, stretch: f64) -> f64 {
        2.0 * self.0 * stretch
    }
}

#[qfunction]
impl Law for Spring {
    fn force(self, stretch: f64) -> f64 {
        self.0 * stretch
    }
}

fn main() {}
