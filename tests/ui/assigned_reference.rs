use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let mut chosen = &1.0;
    if u.0 > 0.0 {
        chosen = &u.0;
    }
    Value(*chosen)
}

fn main() {}
