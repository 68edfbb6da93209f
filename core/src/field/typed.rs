//! Filling and reading the data of fields as values of their own type.

use super::Data;
use super::words::{Sink, Source};
use crate::error::ensure_size;
use crate::{Backend, Error, PointData, Result, Space, Vector};

/// The scalars of each value, one value after another.
pub fn flatten<T: Data>(values: &[T]) -> Vec<f64> {
    let mut words = Vec::with_capacity(values.len() * T::WORDS);
    let mut sink = Sink::of_floats(&mut words);
    for value in values {
        value.encode(&mut sink);
    }
    words.into_iter().map(f64::from_bits).collect()
}

/// The values that `scalars` holds, one after another: the inverse of [`flatten`].
///
/// ```
/// # use quadrille_core as quadrille;
/// use quadrille::field::{flatten, unflatten};
///
/// let values = [(0.5, 3_u8, true), (2.0, 7, false)];
/// assert_eq!(flatten(&values), [0.5, 3.0, 1.0, 2.0, 7.0, 0.0]);
/// assert_eq!(unflatten::<(f64, u8, bool)>(&flatten(&values))?, values);
/// # Ok::<(), quadrille::Error>(())
/// ```
pub fn unflatten<T: Data>(scalars: &[f64]) -> Result<Vec<T>> {
    let name = std::any::type_name::<T>();
    let count = count::<T>(scalars.len())?;
    let mut source = Source::checking(bytemuck::cast_slice(scalars));
    let decode = |index| {
        let value = T::decode(&mut source);
        match source.fault() {
            Some(fault) => Err(Error::invalid(format!("value {index} is no `{name}`: {fault}"))),
            None => Ok(value),
        }
    };
    (0..count).map(decode).collect()
}

/// How many values of type `T` have `scalars` scalars in all.
fn count<T: Data>(scalars: usize) -> Result<usize> {
    let count = scalars.checked_div(T::WORDS).unwrap_or(0);
    let reason = format_args!("{count} values of type `{}` have", std::any::type_name::<T>());
    ensure_size("the number of scalars", scalars, reason, count * T::WORDS).map(|()| count)
}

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
        let points = count::<T>(self.len())?;
        let by_point = (0..self.len()).map(|i| scalars[i % T::WORDS * points + i / T::WORDS]);
        unflatten(&by_point.collect::<Vec<_>>())
    }
}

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
