use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value((u.0 as i128) as f64)
}

fn main() {}
