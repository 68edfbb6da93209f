use quadrille::qfunction;

#[qfunction]
fn same<T>(x: T) -> T {
    x
}

fn main() {}
