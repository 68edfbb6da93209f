use quadrille::field::{Stored, Value};
use quadrille::qfunction;

#[qfunction]
fn law(table: Stored<Vec<f64>>) -> Value {
    Value(table[0])
}

fn main() {}
