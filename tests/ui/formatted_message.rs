use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    assert!(u.0 > 0.0, concat!("negative: ", "{}"), u.0);
    u
}

fn main() {}
