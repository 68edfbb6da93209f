use quadrille::qfunction;

#[qfunction]
struct Band {
    limits: std::ops::Range<f64>,
}

fn main() {}
