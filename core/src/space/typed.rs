//! Point data as values of their own type.

use quadrille_base::{Result, ensure_size};
use quadrille_language::field::{flatten, unflatten};
use quadrille_language::trace::traceable::Data;

use super::{PointData, PointState, Space};
use crate::Backend;

impl PointData {
    /// A value for each point of each element, for a `Stored<T>` field.
    pub fn per_point<T: Data>(backend: &Backend, space: &Space, values: &[T]) -> Result<Self> {
        Self::zeros(backend, space, T::WORDS)?.filled(values, "points")
    }

    /// A value for each element, for a `PerElement<T>` field.
    pub fn per_element<T: Data>(backend: &Backend, space: &Space, values: &[T]) -> Result<Self> {
        Self::element_zeros(backend, space, T::WORDS)?.filled(values, "elements")
    }

    fn filled<T: Data>(self, values: &[T], places: &str) -> Result<Self> {
        let expected = self.elements().map(|(_, points)| points).sum();
        ensure_size(
            "the number of values",
            values.len(),
            format_args!("the number of {places} is"),
            expected,
        )?;
        self.set(&flatten(values)).map(|()| self)
    }

    /// A copy of the value at each point, or on each element.
    pub fn to_values<T: Data>(&self) -> Result<Vec<T>> {
        let reason = format_args!("a `{}` has", std::any::type_name::<T>());
        ensure_size("the number of scalars in each value", self.scalars(), reason, T::WORDS)?;
        unflatten(&self.to_vec()?)
    }
}

impl PointState {
    /// The state of a `State<T>` field, with every scalar zero.
    pub fn of<T: Data>(backend: &Backend, space: &Space) -> Result<Self> {
        Self::zeros(backend, space, T::WORDS)
    }
}
