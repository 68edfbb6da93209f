use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
struct Gas {
    gamma: f64,
}

impl Gas {
    fn ratio(&self) -> f64 {
        self.gamma
    }
}

#[qfunction]
fn law(u: Value, gas: &Gas) -> Value {
    Value(gas.ratio() * u.0)
}

fn main() {}
