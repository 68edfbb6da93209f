use quadrille::field::{Stored, Value};
use quadrille::qfunction;

#[qfunction]
fn law(u: Value, k: Stored<f64>) -> Value {
    Value(k.0 * u.0)
}

fn bind(space: &quadrille::Space) {
    let _ = law::Fields { u: space, out: space };
}

fn main() {}
