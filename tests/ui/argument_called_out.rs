use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(out: Value) -> Value {
    out
}

fn main() {}
