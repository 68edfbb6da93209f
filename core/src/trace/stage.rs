//! The correspondence between a plain type and its twin.
//!
//! Both are flat lists of scalars, in the same order: a plain value as words, a twin as leaves.

use std::fmt::{Display, Write as _};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::entry::Ports;
use super::tracer::{Leaf, with};
use super::twin::array::{Array, Constants, Slice};
use crate::field::Data;
use crate::field::words::{Sink, Source};
use crate::ir::{Parameters, Scalar, Type};

/// The type that stands for `T` in a twin.
pub type Twin<T> = <T as Stage>::Twin;

/// A type of the QFunction language.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type of the QFunction language",
    label = "not usable in a QFunction",
    note = "mark a struct or a field-less enum of your own `#[qfunction]`",
    note = "the built-in types are `f64`, integers, `bool`, tuples, arrays, `Option`, `SMatrix`, \
            `Sym`, `Complex`, and `Vec` in a parameter"
)]
pub trait Stage: Sized + 'static {
    type Twin: Place + 'static;

    /// How many words it is encoded in, the contents of its tables aside.
    const WORDS: usize;

    fn encode(&self, sink: &mut Sink);

    fn decode(source: &mut Source) -> Self;

    /// A twin with nothing in it, for a struct literal to fill.
    fn traced_blank() -> Self::Twin {
        undefined()
    }

    /// Declares a parameter of this type. Generated code reaches every type through this trait, so
    /// that rustc reports one that lacks it in the same words each time, and so only once.
    fn parameter(ports: &mut Ports, name: &str) -> Self::Twin {
        ports.parameter::<Self>(name)
    }

    /// The twin of `From::from`.
    fn traced_from<T>(value: T) -> Self::Twin
    where
        Self::Twin: From<T>,
    {
        value.into()
    }
}

/// What a leaf holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Float,
    Bool,
    Int {
        bits: u8,
        signed: bool,
    },
    /// One of these discriminants.
    Variant(&'static [i64]),
    /// The parameter argument that a table belongs to. It takes no word.
    Block,
}

impl Kind {
    pub(crate) fn ty(self) -> Type {
        match self {
            Self::Float => Type::Float,
            Self::Bool => Type::Bool,
            Self::Int { .. } | Self::Variant(_) | Self::Block => Type::Int,
        }
    }
}

/// A value in a twin, made of leaves.
#[diagnostic::on_unimplemented(
    message = "a branch, a loop or an early `return` in a QFunction cannot give this kind of value",
    label = "not a number, an array, a struct or a shared reference",
    note = "a `&mut`, a slice, a closure or an iterator cannot be chosen at run time; \
            use it inside each arm, or choose an index instead"
)]
pub trait Traced: Copy {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf));

    fn build(factory: &mut Factory) -> Self;
}

/// A traced value that holds its leaves itself, and so can be assigned.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot assign a reference, a closure or an iterator",
    label = "not a number, an array or a struct",
    note = "bind it with a new `let`, or assign the value that it refers to"
)]
pub trait Place: Traced {
    /// The value behind any number of references, when called as a method.
    fn traced_copy(&self) -> Self {
        *self
    }
}

/// Takes a struct or an array apart as a pattern does: by value, or into references.
pub trait Parts {
    type Parts;

    fn traced_parts(self) -> Self::Parts;
}

/// Supplies the leaves of a value that is being built.
pub struct Factory<'a> {
    supply: &'a mut dyn FnMut(Kind, &str) -> Leaf,
    /// The name of the part that is being built, where names are wanted.
    path: Option<String>,
}

impl Factory<'_> {
    pub fn leaf(&mut self, kind: Kind) -> Leaf {
        (self.supply)(kind, self.path.as_deref().unwrap_or_default())
    }

    /// Builds a field or an element.
    pub fn part<T: Traced>(&mut self, name: impl Display) -> T {
        let outer = self.path.as_mut().map(|path| {
            let outer = path.len();
            write!(path, "_{name}").expect("a string accepts any text");
            outer
        });
        let part = T::build(self);
        if let (Some(path), Some(outer)) = (&mut self.path, outer) {
            path.truncate(outer);
        }
        part
    }
}

/// A value whose leaves `supply` gives, in order.
pub(crate) fn build<T: Traced>(mut supply: impl FnMut(Kind) -> Leaf) -> T {
    T::build(&mut Factory { supply: &mut |kind, _| supply(kind), path: None })
}

/// The kind and the name of each leaf of a `T` that is called `name`.
pub(crate) fn layout<T: Traced>(name: &str) -> Vec<(Kind, String)> {
    let mut layout = Vec::new();
    let supply = &mut |kind, name: &str| {
        layout.push((kind, name.to_string()));
        Leaf::UNUSED
    };
    T::build(&mut Factory { supply, path: Some(name.into()) });
    layout
}

pub(crate) type Leaves = SmallVec<[Leaf; 12]>;

pub(crate) fn leaves<T: Traced>(value: &T) -> Leaves {
    let mut leaves = SmallVec::new();
    value.visit(&mut |leaf| leaves.push(*leaf));
    leaves
}

/// The value that has these leaves.
pub(crate) fn from_leaves<T: Traced>(leaves: impl IntoIterator<Item = Leaf>) -> T {
    let mut leaves = leaves.into_iter();
    build(|_| leaves.next().expect("there is a leaf for each scalar"))
}

/// A value that has not been assigned.
pub fn undefined<T: Traced>() -> T {
    with(|tracer| build(|kind| tracer.new_cell(None, kind.ty())))
}

/// Gives a value the lifetime of whatever it was read from. Each function is traced once in a
/// process, so what is never freed is bounded.
pub(crate) fn keep<'a, T>(value: T) -> &'a mut T {
    // Remembering the address keeps it out of a leak checker's report.
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let kept = Box::leak(Box::new(value));
    KEPT.lock().push(std::ptr::from_mut(kept).addr());
    kept
}

/// `*place = value`.
pub fn assign<T: Place>(value: T, place: &mut T) {
    let mut new = leaves(&value);
    let mut slots = new.iter_mut();
    with(|tracer| {
        place.visit(&mut |old| {
            let slot = slots.next().expect("values of one type have as many leaves");
            let value = tracer.cell(*slot).value;
            *slot = tracer.assign(old.address(), *old, value);
        });
    });
    *place = from_leaves(new);
}

/// `std::mem::replace`.
pub fn replace<T: Place>(place: &mut T, value: T) -> T {
    let old = *place;
    assign(value, place);
    old
}

/// `std::mem::swap`.
pub fn swap<T: Place>(a: &mut T, b: &mut T) {
    assign(replace(a, *b), b);
}

/// A value that is computed as plain Rust while tracing.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot use a constant of type `{Self}`",
    label = "not a type of the QFunction language",
    note = "mark a struct or a field-less enum of your own `#[qfunction]`"
)]
pub trait Constant {
    type Twin;

    fn lift(&self) -> Self::Twin;
}

#[diagnostic::do_not_recommend]
impl<T: Stage> Constant for T {
    type Twin = T::Twin;

    fn lift(&self) -> T::Twin {
        let mut encoded = Parameters::default();
        Sink::encode(self, &mut encoded);
        if !encoded.table.is_empty() {
            with(|tracer| tracer.give_up("it makes a `Vec`; pass the table in a parameter"));
        }
        let mut words = encoded.words.into_iter();
        build(|kind| {
            let word = if kind == Kind::Block { None } else { words.next() };
            Leaf::constant(Scalar::from_word(kind.ty(), word.unwrap_or(0)))
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Stage> Constant for &[T] {
    type Twin = &'static dyn Slice<T::Twin>;

    fn lift(&self) -> Self::Twin {
        keep(Constants(self.iter().map(lift).collect()))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Stage, const N: usize> Constant for &[T; N] {
    type Twin = &'static Array<T::Twin, N>;

    fn lift(&self) -> Self::Twin {
        keep(lift::<[T; N]>(self))
    }
}

/// The twin of a constant.
pub fn lift<T: Constant>(constant: &T) -> T::Twin {
    constant.lift()
}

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

fn names(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| if count == 1 { name.into() } else { format!("{name}_{index}") })
}

impl<T: Place> NameValue for Named<&T> {
    fn traced_name(self, name: &str) {
        let leaves = leaves(self.0);
        with(|tracer| {
            for (leaf, name) in leaves.iter().zip(names(name, leaves.len())) {
                if let Some(value) = tracer.cell(*leaf).value {
                    tracer.builder.name(value, &name);
                }
            }
        });
    }
}

/// A mutable variable gets cells of its own, which pass the name on to each later value.
impl<T: Place> NameValue for Named<&mut T> {
    fn traced_name(self, name: &str) {
        let old = leaves(self.0);
        *self.0 = with(|tracer| {
            from_leaves(old.iter().zip(names(name, old.len())).map(|(&old, name)| {
                let (value, ty) = (tracer.cell(old).value, tracer.cell(old).ty);
                let leaf = tracer.new_cell(None, ty);
                tracer.cell(leaf).name = Some(Arc::from(name));
                tracer.set(leaf, value);
                leaf
            }))
        });
    }
}

#[diagnostic::do_not_recommend]
impl<T: Traced> Traced for &T {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        T::visit(self, visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        keep(T::build(factory))
    }
}

macro_rules! tuples {
    ($(($($T:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($T: Stage),*> Stage for ($($T,)*) {
            type Twin = ($($T::Twin,)*);
            const WORDS: usize = 0 $(+ $T::WORDS)*;

            fn encode(&self, sink: &mut Sink) {
                $(self.$index.encode(sink);)*
            }

            fn decode(source: &mut Source) -> Self {
                ($($T::decode(source),)*)
            }
        }

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($T: Traced),*> Traced for ($($T,)*) {
            fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
                $(self.$index.visit(visitor);)*
            }

            fn build(factory: &mut Factory) -> Self {
                ($(factory.part::<$T>($index),)*)
            }
        }

        impl<$($T: Place),*> Place for ($($T,)*) {}
        impl<$($T: Data),*> Data for ($($T,)*) {}
        impl<$($T: super::twin::compare::Equal),*> super::twin::compare::Equal for ($($T,)*) {}
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
}
