use quadrille::qfunction;

#[qfunction]
enum Electron {}

fn main() {}
