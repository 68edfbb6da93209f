//! Passes the names of the user's variables on to the IR.

use super::traceable::{Erased, Leaves, Place, from_leaves, leaves};
use super::tracer::with;

/// A variable, whose name is passed on to its values if it holds any.
pub struct Named<T>(pub T);

pub trait NameValue {
    fn traced_name(self, name: &str);
}

/// What a method call falls back on, by taking a reference, where [`NameValue`] does not apply.
pub trait NameNothing: Sized {
    fn traced_name(self, _name: &str) {}
}

impl<T> NameNothing for &Named<T> {}

impl<T: Place> NameValue for Named<&T> {
    fn traced_name(self, name: &str) {
        name_values(self.0, name);
    }
}

impl<T: Place> NameValue for Named<&mut T> {
    #[inline(never)]
    fn traced_name(self, name: &str) {
        *self.0 = from_leaves(&named_cells(self.0, name));
    }
}

fn names(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| if count == 1 { name.into() } else { format!("{name}_{index}") })
}

fn name_values(variable: &dyn Erased, name: &str) {
    let leaves = leaves(variable);
    with(|tracer| {
        for (leaf, name) in leaves.iter().zip(names(name, leaves.len())) {
            if let Some(value) = tracer.cell(*leaf).value {
                tracer.builder.name(value, &name);
            }
        }
    });
}

/// Cells of its own for a mutable variable, which pass the name on to each later value.
fn named_cells(variable: &dyn Erased, name: &str) -> Leaves {
    let mut leaves = leaves(variable);
    let names = names(name, leaves.len());
    with(|tracer| {
        for (leaf, name) in leaves.iter_mut().zip(names) {
            let value = tracer.cell(*leaf).value;
            let ty = tracer.cell(*leaf).ty;
            *leaf = tracer.new_cell(None, ty);
            tracer.cell(*leaf).name = Some(name.into());
            tracer.set(*leaf, value);
        }
    });
    leaves
}
