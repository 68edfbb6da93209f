use quadrille::qfunction;

#[qfunction]
fn first(_values: *const f64) -> f64 {
    0.0
}

fn main() {}
