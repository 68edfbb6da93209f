//! Splitting a function into what is stored and what is computed at each apply.
//!
//! Storing a value costs memory traffic, and not storing it costs its operation and its operands.
//! The cheapest choice for all values at once is a minimum cut ([`Stages::stored`]). A linear
//! function has other forms, such as its matrix; each is cut, and the cheapest is kept.

mod cost;
mod flow;
mod hoist;
mod selects;
mod stages;
mod status;
#[cfg(test)]
mod tests;

pub use hoist::Prologue;

use super::Function;
use stages::{Checks, Stages};

/// The most inputs times outputs for which storing the matrix is considered.
const LARGEST_MATRIX: usize = 4096;

/// How an input reaches a function that is applied many times.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Supply {
    /// It differs from one apply to the next.
    Varying,
    /// It is the same at each apply.
    Fixed {
        /// The price in flops of having it again: 0 if that is free, infinite if it is impossible.
        cost: f64,
    },
}

/// A function in two parts. Both have its inputs, whether or not they read them, and its parameters.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Split {
    /// Computes the stored floats, if there are any, from fixed inputs. If those alone decide
    /// which points are bad, it refuses them and `after` counts on that. Otherwise it refuses none.
    pub before: Function,
    /// Computes the outputs. The stored floats follow its other inputs.
    pub after: Function,
    /// The price in flops of `after` at a point, with the fixed inputs and stored floats that it reads.
    pub cost: f64,
    /// The same for the function as it was.
    pub unsplit_cost: f64,
}

impl Function {
    /// The cheapest split, when each stored float costs `price` flops at each apply.
    ///
    /// Parameters are fixed, and work on them alone is never stored. A function that is linear in
    /// its varying inputs may be regrouped, which changes its rounding.
    #[doc(hidden)]
    pub fn split(&self, supplies: &[Supply], price: f64) -> Split {
        assert_eq!(supplies.len(), self.inputs.len());
        let whole = self.inlined_but_for_messages();
        let unsplit_cost = whole.cost(supplies, price);
        let varying: Vec<_> =
            (0..supplies.len()).filter(|&i| supplies[i] == Supply::Varying).collect();
        let mut forms = Vec::new();
        // The other forms know the varying inputs only as directions, so a message could not show them.
        if whole.is_linear_in(&varying) && !whole.shows(&varying) {
            forms.extend(whole.linear_form(&varying));
            if varying.len() * self.outputs.len() <= LARGEST_MATRIX {
                forms.extend(whole.matrix_form(&varying));
            }
        }
        let split = |form: &Self| {
            let parts = |checks| Stages::new(form, supplies, checks).separate(price);
            let (before, after) = match parts(Checks::Early) {
                // Only one part may refuse points, or the lowest of them could go unnamed.
                (before, after) if before.status.and(after.status).is_some() => parts(Checks::Late),
                early => early,
            };
            Split { cost: after.cost(supplies, price), before, after, unsplit_cost }
        };
        let cheaper = |best: Split, other: Split| if other.cost < best.cost { other } else { best };
        forms.iter().map(split).fold(split(&whole), cheaper)
    }
}
