use quadrille::qfunction;

#[qfunction]
struct Kelvin(f64);

#[qfunction]
impl std::ops::Deref for Kelvin {
    type Target = f64;

    fn deref(&self) -> &f64 {
        &self.0
    }
}

fn main() {}
