use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
struct Mass(f64);

#[qfunction]
impl std::ops::Add for Mass {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Mass(self.0 + other.0)
    }
}

#[qfunction]
impl std::iter::Sum for Mass {
    fn sum<I: Iterator<Item = Self>>(masses: I) -> Self {
        masses.fold(Mass(0.0), |a, b| a + b)
    }
}

#[qfunction]
fn law(u: Value) -> Value {
    Value([u.0, 1.0].into_iter().map(Mass).sum::<Mass>().0)
}

fn main() {}
