//! Registers a backend from outside the library, and uses it like any other.

mod device;

use quadrille::{Backend, Vector};

fn main() -> quadrille::Result<()> {
    let backend = Backend::new("/cpu/example")?;
    let x = Vector::from_slice(&backend, &[1.0, 2.0, 3.0])?;
    assert_eq!(x.dot(&x)?, 14.0);
    let delegate = backend.delegate().map_or("nothing", Backend::resource);
    println!("{} is registered, and delegates to {delegate}", backend.resource());
    Ok(())
}
