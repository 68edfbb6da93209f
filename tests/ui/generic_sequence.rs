use quadrille::qfunction;

#[qfunction]
fn total<I: Iterator<Item = f64>>(terms: I) -> f64 {
    terms.sum()
}

fn main() {}
