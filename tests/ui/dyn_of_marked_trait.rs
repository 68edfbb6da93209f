use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
trait Law {
    fn modulus(&self) -> f64;
}

#[qfunction]
struct Steel(f64);

#[qfunction]
impl Law for Steel {
    fn modulus(&self) -> f64 {
        self.0
    }
}

#[qfunction]
fn modulus(law: &dyn Law) -> f64 {
    law.modulus()
}

#[qfunction]
fn law(u: Value) -> Value {
    Value(modulus(&Steel(u.0)))
}

fn main() {}
