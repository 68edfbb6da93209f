//! Filling and reading the data of fields as values of their own type.

use quadrille_base::{Error, Result, ensure_size};

use crate::trace::traceable::Data;
use crate::trace::words::{Sink, Source};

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
/// # use quadrille_language as quadrille;
/// use quadrille::field::{flatten, unflatten};
///
/// let values = [(0.5, 3_u8, true), (2.0, 7, false)];
/// assert_eq!(flatten(&values), [0.5, 3.0, 1.0, 2.0, 7.0, 0.0]);
/// assert_eq!(unflatten::<(f64, u8, bool)>(&flatten(&values))?, values);
/// # Ok::<(), quadrille::Error>(())
/// ```
pub fn unflatten<T: Data>(scalars: &[f64]) -> Result<Vec<T>> {
    let name = std::any::type_name::<T>();
    let count = count_values::<T>(scalars.len())?;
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
#[doc(hidden)]
pub fn count_values<T: Data>(scalars: usize) -> Result<usize> {
    let count = scalars.checked_div(T::WORDS).unwrap_or(0);
    let reason = format_args!("{count} values of type `{}` have", std::any::type_name::<T>());
    ensure_size("the number of scalars", scalars, reason, count * T::WORDS).map(|()| count)
}
