//! What sums and products start from.

use crate::trace::traceable::Place;
use crate::trace::twin::integer::{Int, Integer};
use crate::trace::twin::real::{Real, real};

/// A type that iterators can be summed or multiplied into.
pub trait Total: Place {
    fn empty_sum() -> Self;

    fn empty_product() -> Self;
}

impl Total for Real {
    fn empty_sum() -> Self {
        real(-0.0)
    }

    fn empty_product() -> Self {
        real(1.0)
    }
}

impl<T: Integer> Total for Int<T> {
    fn empty_sum() -> Self {
        Self::constant(0)
    }

    fn empty_product() -> Self {
        Self::constant(1)
    }
}
