use quadrille::qfunction;

trait Law {
    fn stress(&self) -> f64;
}

#[qfunction]
fn force<L: Law>(law: &L) -> f64 {
    law.stress()
}

fn main() {}
