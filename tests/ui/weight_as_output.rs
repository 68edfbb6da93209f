use quadrille::field::{Value, Weight};
use quadrille::qfunction;

#[qfunction]
fn law(u: Value) -> Weight {
    Weight(u.0)
}

fn main() {}
