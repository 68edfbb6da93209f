use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    Value(std::hint::black_box(u.0))
}

fn main() {}
