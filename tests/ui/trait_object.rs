use quadrille::qfunction;

#[qfunction]
fn at_zero(function: &dyn Fn(f64) -> f64) -> f64 {
    function(0.0)
}

fn main() {}
