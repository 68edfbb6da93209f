//! The user's `=`, which can also point a shared reference elsewhere.

use super::traceable::{Erased, Leaves, Place, Traced, assign, from_leaves, leaves};
use super::tracer::{Key, with};

/// What the user's `=` can write to. `Kind` tells the two impls apart, and is left to inference.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot assign a `&mut`, a slice, a closure, an iterator, or a value that holds a reference",
    label = "not a number, an array, a struct or a shared reference",
    note = "bind it with a new `let`, or assign the value that it refers to"
)]
pub trait Assign<Kind>: Sized {
    fn assign(value: Self, place: &mut Self);
}

#[diagnostic::do_not_recommend]
impl<T: Place> Assign<()> for T {
    fn assign(value: T, place: &mut T) {
        assign(value, place);
    }
}

/// The reference is pointed at a copy, whose writes are logged under the reference's own address.
#[diagnostic::do_not_recommend]
impl<T: Traced> Assign<&()> for &T {
    fn assign(value: Self, place: &mut Self) {
        let address = std::ptr::from_mut(place).addr();
        *place = from_leaves(&redirected(address, &value, place));
    }
}

fn redirected(address: usize, value: &dyn Erased, old: &dyn Erased) -> Leaves {
    let pairs = leaves(value).into_iter().zip(leaves(old)).enumerate();
    with(|tracer| {
        let write = |(index, (new, old))| {
            let value = tracer.cell(new).value;
            let latest = tracer.renew_as(Key::Referent(address, index), old);
            tracer.set(latest, value);
            latest
        };
        pairs.map(write).collect()
    })
}
