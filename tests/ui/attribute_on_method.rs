use quadrille::qfunction;

struct Spring(f64);

impl Spring {
    #[qfunction]
    fn stress(&self) -> f64 {
        self.0
    }
}

fn main() {}
