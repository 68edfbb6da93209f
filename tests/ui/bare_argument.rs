use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value, k: f64) -> Value {
    Value(k * u.0)
}

fn main() {
    let _ = law::qfunction();
}
