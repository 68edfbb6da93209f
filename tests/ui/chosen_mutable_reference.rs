use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let (mut a, mut b) = (0.0, 0.0);
    let target = if u.0 > 0.0 { &mut a } else { &mut b };
    *target = 1.0;
    Value(a - b)
}

fn main() {}
