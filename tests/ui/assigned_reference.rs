use quadrille::qfunction;

#[qfunction]
fn clear(a: &mut f64, b: &mut f64) {
    let mut chosen = a;
    if *b > 0.0 {
        chosen = b;
    }
    *chosen = 0.0;
}

fn main() {}
