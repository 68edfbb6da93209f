use quadrille::qfunction;

trait Law {}

#[qfunction]
struct Spring(f64);

#[qfunction]
impl Law for Spring {}

fn main() {}
