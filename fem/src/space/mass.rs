//! The mass operator of a field of any width.

use quadrille_core::field::Value;
use quadrille_core::nalgebra::SVector;
use quadrille_core::{Backend, Bind, Operator, Space, qfunction};

use crate::{Error, Result};

/// ∫ v · u on a space whose values are `width` numbers.
pub(crate) fn mass(backend: &Backend, space: &Space, width: usize) -> Result<Operator> {
    macro_rules! of_widths {
        ($($width:literal)*) => {
            match width {
                $($width => mass_term::qfunction::<$width>()?,)*
                _ => return Err(Error::bad_space(format!(
                    "a field of {width} numbers is too wide for this; split it into fields of up to 9"
                ))),
            }
        };
    }
    let function = of_widths!(1 2 3 4 5 6 7 8 9);
    Ok(Operator::new(backend, (&function, &[space as &dyn Bind, space][..]))?)
}

#[qfunction]
fn mass_term<const N: usize>(u: Value<SVector<f64, N>>) -> Value<SVector<f64, N>> {
    u
}
