use quadrille::qfunction;

#[qfunction]
struct Curve<'a> {
    points: &'a [f64],
}

fn main() {}
