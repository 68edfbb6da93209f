use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
#[derive(PartialEq)]
struct Clock {
    rate: f64,
    period: std::time::Duration,
}

#[qfunction]
fn law(u: Value, clock: &Clock) -> Value {
    Value(clock.rate * u.0)
}

fn main() {}
