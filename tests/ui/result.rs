use quadrille::qfunction;

#[qfunction]
fn root(x: f64) -> Result<f64, ()> {
    Ok(x.sqrt())
}

fn main() {}
