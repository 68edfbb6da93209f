use quadrille::field::Value;
use quadrille::qfunction;

struct Gas {
    gamma: f64,
}

#[qfunction]
fn law(u: Value, gas: &Gas) -> Value {
    Value(gas.gamma * u.0)
}

fn main() {}
