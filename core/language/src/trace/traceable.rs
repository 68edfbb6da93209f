//! The correspondence between a plain type and its twin.
//!
//! Both are flat lists of scalars, in the same order: a plain value as words, a twin as leaves.
//!
//! Generic functions are compiled into the user's crate, once for each type. So here and throughout
//! the tracer they only take values apart and put them together, and leave the work to plain ones.

use std::fmt::{Display, Write as _};
use std::marker::PhantomData;

use parking_lot::Mutex;
use quadrille_ir::Type;
use smallvec::SmallVec;

use super::cue::Cue;
use super::tracer::{Leaf, with};
use super::twin::compare::{Bool, Equal};
use super::words::{Sink, Source};

/// The type that stands for `T` in a twin.
pub type Twin<T> = <T as Traceable>::Twin;

/// The signature of a function that is being traced.
pub trait ParameterPorts {
    /// Declares its next parameter.
    fn parameter<P: Traceable>(&mut self, name: &str) -> P::Twin;
}

/// A type of the QFunction language.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type of the QFunction language",
    label = "not usable in a QFunction",
    note = "mark a struct or an enum of your own `#[qfunction]`, and a member that is never read `#[qfunction(skip)]`",
    note = "the built-in types are `f64`, integers, `bool`, tuples, arrays, `Option`, `Result`, `SMatrix`, \
            `Sym`, `Complex`, and `Vec` in a parameter",
    note = "the error of a `Result` is text or a type of your own, as in `Result<Value, &'static str>`"
)]
pub trait Traceable: Sized + 'static {
    type Twin: Place + 'static;

    /// How many words it is encoded in, the contents of its tables aside.
    const WORDS: usize;

    /// For an enum, the first word and the name of each variant.
    const VARIANTS: &'static [(i64, &'static str)] = &[];

    fn encode(&self, sink: &mut Sink);

    fn decode(source: &mut Source) -> Self;

    /// A twin with nothing in it, for a struct literal to fill.
    fn traced_blank() -> Self::Twin {
        undefined()
    }

    /// Declares a parameter of this type. Generated code reaches every type through this trait, so
    /// that rustc reports one that lacks it in the same words each time, and so only once.
    fn parameter(ports: &mut impl ParameterPorts, name: &str) -> Self::Twin {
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
    note = "a `&mut`, a closure or an iterator cannot be chosen at run time; \
            use it inside each arm, or choose an index instead"
)]
pub trait Traced: Copy {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf));

    fn build(factory: &mut Factory) -> Self;

    /// What a message shows of it.
    fn traced_shown(&self) -> (Vec<Cue>, Leaves) {
        (cues::<Self>(), leaves(self))
    }
}

/// A traced value that holds its leaves itself, and so can be assigned.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot assign a `&mut`, a slice, a closure, an iterator, or a value that holds a reference",
    label = "not a number, an array, a struct or a shared reference",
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

/// The kind and the name of each leaf of a type.
pub(crate) type Layout = Vec<(Kind, String)>;

pub(crate) type Leaves = SmallVec<[Leaf; 12]>;

/// Supplies the leaves of a value that is being built.
pub struct Factory<'a>(Supply<'a>);

enum Supply<'a> {
    Given(&'a [Leaf]),
    Undefined,
    /// Notes what is asked for. `path` names the part that is being built.
    Survey {
        path: String,
        layout: Layout,
    },
    /// Counts the complex numbers.
    Complex(usize),
    Cues(Vec<Cue>),
}

impl Factory<'_> {
    pub fn leaf(&mut self, kind: Kind) -> Leaf {
        match &mut self.0 {
            Supply::Given(leaves) => {
                *leaves.split_off_first().expect("there is a leaf for each scalar")
            }
            Supply::Undefined => with(|tracer| tracer.new_cell(None, kind.ty())),
            Supply::Survey { path, layout } => {
                layout.push((kind, path.clone()));
                Leaf::UNUSED
            }
            Supply::Complex(_) | Supply::Cues(_) => {
                self.cue(Cue::Leaf(kind));
                Leaf::UNUSED
            }
        }
    }

    pub fn cue(&mut self, cue: Cue) {
        if let Supply::Cues(cues) = &mut self.0 {
            cues.push(cue);
        }
    }

    /// Says that the next two leaves are a complex number.
    pub(super) fn complex(&mut self) {
        if let Supply::Complex(count) = &mut self.0 {
            *count += 1;
        }
    }

    /// Builds a field or an element.
    pub fn part<T: Traced>(&mut self, name: &dyn Display) -> T {
        let outer = self.enter(name);
        let part = T::build(self);
        self.leave(outer);
        part
    }

    fn enter(&mut self, name: &dyn Display) -> usize {
        let Supply::Survey { path, .. } = &mut self.0 else { return 0 };
        let outer = path.len();
        write!(path, "_{name}").expect("a string accepts any text");
        outer
    }

    fn leave(&mut self, outer: usize) {
        if let Supply::Survey { path, .. } = &mut self.0 {
            path.truncate(outer);
        }
    }
}

/// The layout of a `T` that is called `name`.
pub(crate) fn layout<T: Traced>(name: &str) -> Layout {
    survey(name, |factory| _ = T::build(factory))
}

fn survey(name: &str, build: fn(&mut Factory)) -> Layout {
    let mut factory = Factory(Supply::Survey { path: name.into(), layout: Vec::new() });
    build(&mut factory);
    match factory.0 {
        Supply::Survey { layout, .. } => layout,
        _ => unreachable!("a factory keeps its supply"),
    }
}

fn cues<T: Traced>() -> Vec<Cue> {
    let mut factory = Factory(Supply::Cues(Vec::new()));
    T::build(&mut factory);
    let Supply::Cues(cues) = factory.0 else { unreachable!("a factory keeps its supply") };
    cues
}

/// Whether a type is made of complex numbers alone, at whatever depth.
pub(crate) fn is_complex<T: Traceable>() -> bool {
    let mut factory = Factory(Supply::Complex(0));
    T::Twin::build(&mut factory);
    matches!(factory.0, Supply::Complex(count) if 2 * count == T::WORDS)
}

/// A traced value of any type.
pub(crate) trait Erased {
    fn for_each_leaf(&self, visitor: &mut dyn FnMut(&Leaf));
}

impl<T: Traced> Erased for T {
    fn for_each_leaf(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.visit(visitor);
    }
}

pub(crate) fn leaves(value: &dyn Erased) -> Leaves {
    let mut leaves = SmallVec::new();
    value.for_each_leaf(&mut |leaf| leaves.push(*leaf));
    leaves
}

/// The value that has these leaves.
#[inline(never)]
pub(crate) fn from_leaves<T: Traced>(leaves: &[Leaf]) -> T {
    T::build(&mut Factory(Supply::Given(leaves)))
}

/// A value that has not been assigned.
#[inline(never)]
pub fn undefined<T: Traced>() -> T {
    T::build(&mut Factory(Supply::Undefined))
}

/// Refuses to compile an array or a matrix whose twin `T` is too large. Both copies of a function keep
/// their arrays on the stack, so a check at run time would come after that has overflowed.
pub(crate) struct Size<T>(PhantomData<T>);

impl<T> Size<T> {
    pub const CHECKED: () = assert!(
        size_of::<T>() <= 4096 * size_of::<Leaf>(),
        "an array or a matrix in a QFunction holds at most 4096 numbers; \
         pass a larger table as a `Vec` in a parameter"
    );
}

/// `array::from_fn`, compiled once for each type of array rather than for each closure.
#[inline(never)]
pub(crate) fn filled<T, const N: usize>(element: &mut dyn FnMut(usize) -> T) -> [T; N] {
    let () = Size::<[T; N]>::CHECKED;
    std::array::from_fn(element)
}

/// Gives a value the lifetime of whatever it was read from. Each function is traced once in a
/// process, so what is never freed is bounded.
pub fn keep<'a, T>(value: T) -> &'a mut T {
    let kept = Box::leak(Box::new(value));
    remember(std::ptr::from_mut(kept).addr());
    kept
}

/// Keeps an allocation out of a leak checker's report.
fn remember(address: usize) {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KEPT.lock().push(address);
}

/// `*place = value`.
#[inline(never)]
pub fn assign<T: Place>(value: T, place: &mut T) {
    *place = from_leaves(&assigned(&value, place));
}

/// The leaves that `place` must hold for it to have `value`.
fn assigned(value: &dyn Erased, place: &dyn Erased) -> Leaves {
    let mut new = leaves(value);
    let mut slots = new.iter_mut();
    with(|tracer| {
        place.for_each_leaf(&mut |old| {
            let slot = slots.next().expect("values of one type have as many leaves");
            let value = tracer.cell(*slot).value;
            *slot = tracer.assign(old.address(), *old, value);
        });
    });
    new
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

#[diagnostic::do_not_recommend]
impl<T: Traced> Traced for &T {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        T::visit(self, visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        keep(T::build(factory))
    }

    fn traced_shown(&self) -> (Vec<Cue>, Leaves) {
        T::traced_shown(self)
    }
}

macro_rules! tuples {
    ($(($($T:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($T: Traceable),*> Traceable for ($($T,)*) {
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
                ($(factory.part::<$T>(&$index),)*)
            }
        }

        impl<$($T: Place),*> Place for ($($T,)*) {}
        impl<$($T: Data),*> Data for ($($T,)*) {}
        #[allow(unused_variables)]
        impl<$($T: Equal),*> Equal for ($($T,)*) {
            fn equals(&self, other: &Self) -> Bool {
                Bool::known(true) $(& self.$index.equals(&other.$index))*
            }
        }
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

/// What a field can hold: any type of the language that has no `Vec`, `Option`, text or enum with data in it.
///
/// It is stored as `f64` scalars, in order: a struct field by field, a matrix column by column, a
/// `Sym` packed, a complex number with its real part first, a bool as 0 or 1, and an
/// enum as its discriminant. Integers are exact up to 2⁵³. A number that its type cannot hold, such as
/// −1 or 0.5 for a `usize`, refuses the point.
#[diagnostic::on_unimplemented(
    message = "a field cannot hold `{Self}`",
    label = "not a fixed number of scalars",
    note = "a field holds numbers, bools, arrays, matrices, and structs and field-less enums marked `#[qfunction]`",
    note = "a `Vec`, an `Option` or an enum with data belongs in a parameter, which is passed as `&T`"
)]
pub trait Data: Traceable {}
