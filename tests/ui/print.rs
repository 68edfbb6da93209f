use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    println!("{}", u.0);
    u
}

fn main() {}
