use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    match (u.0 as i32, 1) {
        (0, n) | (n, 0) => Value(f64::from(n)),
        _ => u,
    }
}

fn main() {}
