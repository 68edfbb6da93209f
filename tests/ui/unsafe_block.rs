use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value(unsafe { *[u.0].get_unchecked(0) })
}

fn main() {}
