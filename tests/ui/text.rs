use quadrille::qfunction;

#[qfunction]
struct Alloy {
    name: String,
}

#[qfunction]
fn is_steel(alloy: &Alloy) -> bool {
    alloy.name.starts_with("steel")
}

fn main() {}
