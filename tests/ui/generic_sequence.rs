use quadrille::qfunction;

#[qfunction]
fn total(terms: impl Iterator<Item = f64>) -> f64 {
    terms.sum()
}

fn main() {}
