use quadrille::qfunction;

#[qfunction]
fn other(pair: Option<(i32, i32)>) -> i32 {
    match pair {
        Some((0, n) | (n, 0)) => n,
        _ => 0,
    }
}

fn main() {}
