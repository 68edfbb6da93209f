use quadrille::qfunction;

struct Provenance;

#[qfunction]
struct Alloy {
    #[qfunction(skip)]
    source: Provenance,
}

fn main() {}
