use quadrille::field::Value;
use quadrille::qfunction;

#[qfunction]
struct Flux {
    v: f64,
}

#[qfunction]
fn law(u: Value) -> Flux {
    Flux { v: u.0 }
}

fn main() {
    let _ = law::qfunction();
}
