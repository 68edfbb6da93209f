use quadrille::qfunction;

#[qfunction]
struct Gas {
    gamma: f64,
}

impl Gas {
    fn air() -> Self {
        Self { gamma: 1.4 }
    }
}

#[qfunction]
fn ratio() -> f64 {
    Gas::air().gamma
}

fn main() {}
