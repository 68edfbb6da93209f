use quadrille::qfunction;

#[qfunction(derivative = rule)]
fn double(x: &mut f64) {
    *x *= 2.0;
}

fn main() {}
