use quadrille::qfunction;

#[qfunction]
mod laws {}

fn main() {}
