use quadrille::qfunction;

#[qfunction]
const GRAVITY: f64 = 9.81;

fn main() {}
