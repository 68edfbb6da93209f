use quadrille::qfunction;

#[qfunction]
struct Law {
    curve: fn(f64) -> f64,
}

fn main() {}
