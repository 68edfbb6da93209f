use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Value {
    let _name = "steel";
    u
}

fn main() {}
