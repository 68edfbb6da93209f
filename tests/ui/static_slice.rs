use quadrille::qfunction;

#[qfunction]
struct Reaction {
    orders: &'static [f64],
}

fn main() {}
