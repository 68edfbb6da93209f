use quadrille::field::Value;
use quadrille::qfunction;

macro_rules! square {
    ($x:expr) => {
        $x * $x
    };
}

#[qfunction]
fn law(u: Value) -> Value {
    Value(square!(u.0))
}

fn main() {}
