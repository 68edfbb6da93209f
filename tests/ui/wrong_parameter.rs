use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value, k: &f64) -> Value {
    Value(k * u.0)
}

fn bind(space: &quadrille::Space) {
    let _ = law::Fields { u: space, k: &[1.0, 2.0], out: space };
}

fn main() {}
