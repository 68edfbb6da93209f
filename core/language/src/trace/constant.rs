//! Constants, which are computed as plain Rust and then handed to the tracer.

use quadrille_ir::{Parameters, Scalar};

use super::traceable::{Kind, Layout, Leaves, Traceable, from_leaves, keep, layout};
use super::tracer::{Leaf, with};
use super::twin::array::{Array, Constants, Slice};
use super::words::Sink;

/// A value that is computed as plain Rust while tracing.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot use a constant of type `{Self}`",
    label = "not a type of the QFunction language",
    note = "mark a struct or an enum of your own `#[qfunction]`"
)]
pub trait Constant {
    type Twin;

    fn lift(&self) -> Self::Twin;
}

#[diagnostic::do_not_recommend]
impl<T: Traceable> Constant for T {
    type Twin = T::Twin;

    fn lift(&self) -> T::Twin {
        from_leaves(&constants(&|sink| self.encode(sink), layout::<T::Twin>("")))
    }
}

fn constants(encode: &dyn Fn(&mut Sink), layout: Layout) -> Leaves {
    let mut encoded = Parameters::default();
    Sink::fill(&mut encoded, encode);
    if !encoded.table.is_empty() {
        with(|tracer| tracer.give_up("it makes a `Vec`; pass the table in a parameter"));
    }
    let mut words = encoded.words.into_iter();
    let constant = |(kind, _): (Kind, String)| {
        let word = if kind == Kind::Block { None } else { words.next() };
        Leaf::constant(Scalar::from_word(kind.ty(), word.unwrap_or(0)))
    };
    layout.into_iter().map(constant).collect()
}

#[diagnostic::do_not_recommend]
impl<T: Traceable> Constant for &[T] {
    type Twin = &'static dyn Slice<T::Twin>;

    fn lift(&self) -> Self::Twin {
        keep(Constants(self.iter().map(lift).collect()))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Traceable, const N: usize> Constant for &[T; N] {
    type Twin = &'static Array<T::Twin, N>;

    fn lift(&self) -> Self::Twin {
        keep(lift::<[T; N]>(self))
    }
}

/// A matrix's size, as an argument.
#[diagnostic::do_not_recommend]
impl<const N: usize> Constant for nalgebra::Const<N> {
    type Twin = Self;

    fn lift(&self) -> Self {
        *self
    }
}

/// The twin of a constant.
pub fn lift<T: Constant>(constant: &T) -> T::Twin {
    constant.lift()
}
