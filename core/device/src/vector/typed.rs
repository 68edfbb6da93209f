//! Vectors that hold a value of some type at each point.

use quadrille_base::Result;
use quadrille_language::field::{count_values, flatten, unflatten};
use quadrille_language::trace::traceable::Data;

use super::Vector;
use crate::Backend;

impl Vector {
    /// A value for each point, laid out for [`crate::Pointwise`]: the first scalar at every point,
    /// then the second, and so on.
    pub fn from_points<T: Data>(backend: &Backend, values: &[T]) -> Result<Self> {
        let scalars = flatten(values);
        let points = values.len();
        Self::from_fn(backend, scalars.len(), |i| scalars[i % points * T::WORDS + i / points])
    }

    /// The value at each point: the inverse of [`Vector::from_points`].
    pub fn to_points<T: Data>(&self) -> Result<Vec<T>> {
        let scalars = self.read()?;
        let points = count_values::<T>(self.len())?;
        let by_point = (0..self.len()).map(|i| scalars[i % T::WORDS * points + i / T::WORDS]);
        unflatten(&by_point.collect::<Vec<_>>())
    }
}
