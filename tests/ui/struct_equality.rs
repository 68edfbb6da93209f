use quadrille::qfunction;

#[derive(PartialEq)]
#[qfunction]
struct Id(u32);

#[qfunction]
fn is_first(id: Id) -> bool {
    id == Id(0)
}

fn main() {}
