use quadrille::qfunction;

#[qfunction]
struct Layer {
    thickness: f32,
}

fn main() {}
