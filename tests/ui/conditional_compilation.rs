use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    #[cfg(unix)]
    let _bonus = 1.0;
    u
}

fn main() {}
