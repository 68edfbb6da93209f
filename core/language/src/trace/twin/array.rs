//! The twins of arrays and slices, and indexing by a value that is known only at run time.

use super::compare::{Bool, Equal, eq, lt};
use super::integer::{Int, int};
use super::option::Maybe;
use super::sequence::{Borrows, Iter, Range, Sequence};
use super::subslice::{Span, bounds, fixed, part_mut};
use super::table::Table;
use crate::trace::flow::require;
use crate::trace::traceable::{
    Data, Erased, Factory, Leaves, Parts, Place, Size, Traceable, Traced, assign, filled,
    from_leaves, keep, leaves, undefined,
};
use crate::trace::tracer::{Leaf, Proxy, with};
use crate::trace::words::{Sink, Source};

pub(crate) const OUT_OF_BOUNDS: &str = "index out of bounds";

/// The index if it is known. Once the trace has been given up, any will do.
fn settled(index: Int<usize>) -> Option<usize> {
    index.known().or_else(|| with(|tracer| tracer.fault.is_some()).then_some(0))
}

/// `elements[index]`, or any value if that is out of range.
#[inline(never)]
pub(crate) fn pick<T: Traced>(elements: &[T], index: Int<usize>) -> &T {
    if let Some(element) = settled(index).and_then(|index| elements.get(index)) {
        return element;
    }
    if elements.is_empty() {
        return keep(undefined());
    }
    keep(from_leaves(&picked(&|position| &elements[position], elements.len(), index)))
}

/// The elements of an array of any type, by their position.
type Elements<'a, 'b> = &'a dyn Fn(usize) -> &'b dyn Erased;

fn picked(elements: Elements, len: usize, index: Int<usize>) -> Leaves {
    let choices: Vec<_> = (0..len).map(|position| leaves(elements(position))).collect();
    with(|tracer| {
        tracer.spend(len * choices[0].len());
        let index = tracer.value(index.0);
        let pick = |leaf| {
            let values: Vec<_> =
                choices.iter().map(|choice: &Leaves| tracer.value(choice[leaf])).collect();
            tracer.make(|builder| builder.pick(index, &values))
        };
        (0..choices[0].len()).map(pick).collect()
    })
}

/// `&mut elements[index]`. For a run-time index this is a proxy, whose writes the tracer passes on
/// to every element, under the condition that it is the one.
#[inline(never)]
pub fn pick_mut<T: Place>(elements: &mut [T], index: Int<usize>) -> &mut T {
    if let Some(index) = settled(index).filter(|&index| index < elements.len()) {
        return &mut elements[index];
    }
    let proxy = keep(*pick(elements, index));
    for (position, element) in elements.iter_mut().enumerate() {
        *element = from_leaves(&attach(&[(proxy, eq(index, int(position)))], element));
    }
    proxy
}

/// Makes `element` a target of each proxy where its condition holds, and gives the leaves that the
/// element must hold from now on.
pub(super) fn attach(proxies: &[(&dyn Erased, Bool)], element: &dyn Erased) -> Leaves {
    let mut targets = Vec::new();
    with(|tracer| {
        let born = tracer.mark();
        element.for_each_leaf(&mut |old| {
            targets.push((old.address(), tracer.renew(old.address(), *old)));
        });
        for (proxy, is_picked) in proxies {
            let is_picked = tracer.value(is_picked.0);
            let mut targets = targets.iter();
            proxy.for_each_leaf(&mut |leaf| {
                let &(address, target) = targets.next().expect("a proxy has its element's type");
                let proxy = tracer.proxies.entry(leaf.address());
                let proxy = proxy.or_insert(Proxy { born, targets: Vec::new() });
                proxy.targets.push((address, target, is_picked));
            });
        }
    });
    targets.into_iter().map(|(_, leaf)| leaf).collect()
}

/// The twin of `[T]`: an array, a matrix or a table.
pub trait Slice<T: Traced> {
    fn as_slice(&self) -> &dyn Slice<T>;

    fn len(&self) -> Int<usize>;

    /// An element, or any value if `index` is out of range.
    fn element(&self, index: Int<usize>) -> &T;

    /// The elements that can be written. A table has none, and is never borrowed mutably.
    fn elements_mut(&mut self) -> &mut [T];

    /// Where the elements are, for taking a part of them.
    fn traced_span(&self) -> Span {
        let len = self.len().known().expect("only a table or a part has a run-time length");
        Span::of_array(len, &|index| self.element(int(index)))
    }

    fn is_empty(&self) -> Bool {
        eq(self.len(), int(0))
    }

    fn get(&self, index: Int<usize>) -> Maybe<&T> {
        lt(index, self.len()).then_some(self.element(index))
    }

    fn first(&self) -> Maybe<&T> {
        self.get(int(0))
    }

    fn last(&self) -> Maybe<&T> {
        self.get(self.len() - int(1))
    }

    fn iter(&self) -> Iter<'_, T> {
        Iter(self.as_slice())
    }

    fn iter_mut(&mut self) -> Borrows<&mut T> {
        Borrows::new(self.elements_mut().iter_mut())
    }
}

/// Implements indexing, and the other methods that a `dyn Slice` cannot take from its trait.
macro_rules! slice_methods {
    ([$($generics:tt)*] $Slice:ty) => {
        impl<$($generics)*> std::ops::Index<Int<usize>> for $Slice {
            type Output = T;

            fn index(&self, index: Int<usize>) -> &T {
                self.get(index).expect($crate::trace::twin::array::OUT_OF_BOUNDS)
            }
        }

        impl<$($generics)*> std::ops::IndexMut<Int<usize>> for $Slice
        where
            T: Place,
        {
            fn index_mut(&mut self, index: Int<usize>) -> &mut T {
                $crate::trace::twin::array::checked_mut(self.elements_mut(), index)
            }
        }

        impl<$($generics)*> $Slice {
            pub fn fill(&mut self, value: T)
            where
                T: Place,
            {
                for element in self.elements_mut() {
                    $crate::trace::traceable::assign(value, element);
                }
            }
        }
    };
}

pub(super) use slice_methods;

pub(super) fn checked_mut<T: Place>(elements: &mut [T], index: Int<usize>) -> &mut T {
    require(lt(index, int(elements.len())), OUT_OF_BOUNDS);
    pick_mut(elements, index)
}

/// Implements the methods of arrays and slices that matrices lack or define otherwise.
macro_rules! list_methods {
    ([$($generics:tt)*] $Slice:ty) => {
        slice_methods!([$($generics)*] $Slice);

        impl<$($generics)*> $Slice
        where
            T: Place,
        {
            pub fn swap(&mut self, a: Int<usize>, b: Int<usize>) {
                let (at_a, at_b) = (self[a], self[b]);
                assign(at_b, &mut self[a]);
                assign(at_a, &mut self[b]);
            }

            pub fn reverse(&mut self) {
                let elements = self.elements_mut();
                let old = elements.to_vec();
                for (value, element) in old.into_iter().rev().zip(elements) {
                    assign(value, element);
                }
            }

            pub fn copy_from_slice(&mut self, source: &dyn Slice<T>) {
                require(eq(self.len(), source.len()), "copy_from_slice: source slice length");
                for (index, element) in self.elements_mut().iter_mut().enumerate() {
                    assign(*source.element(int(index)), element);
                }
            }

            pub fn contains(&self, value: &T) -> Bool
            where
                T: Equal,
            {
                self.iter().any(|element| eq(element, value))
            }
        }
    };
}

/// Implements indexing by a range.
macro_rules! subslices {
    ($([$($generics:tt)*] $Slice:ty;)*) => {$(
        impl<T: Traced + 'static, const KIND: u8, $($generics)*> std::ops::Index<Range<Int<usize>, KIND>> for $Slice {
            type Output = dyn Slice<T>;

            fn index(&self, range: Range<Int<usize>, KIND>) -> &Self::Output {
                let (start, len) = bounds(range, self.len());
                self.traced_span().part(start, len).slice()
            }
        }

        impl<T: Traced + 'static, const KIND: u8, $($generics)*> std::ops::IndexMut<Range<Int<usize>, KIND>> for $Slice {
            fn index_mut(&mut self, range: Range<Int<usize>, KIND>) -> &mut Self::Output {
                let (start, len) = bounds(range, self.len());
                let start = fixed(start);
                let part = self.elements_mut().get_mut(start..start.saturating_add(fixed(len)));
                part_mut(part.unwrap_or_default())
            }
        }
    )*};
}

subslices! {
    [] dyn Slice<T> + '_;
    [] Table<T>;
    [const N: usize] Array<T, N>;
}

list_methods!([T: Traced] dyn Slice<T> + '_);
list_methods!([T: Traced, const N: usize] Array<T, N>);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T, const N: usize>(pub [T; N]);

/// `[element; N]`.
pub fn repeated<T, const N: usize>(elements: [T; N]) -> Array<T, N> {
    let () = Size::<[T; N]>::CHECKED;
    Array(elements)
}

/// `std::array::from_fn`.
pub fn from_fn<T, const N: usize, F: FnMut(Int<usize>) -> T>(mut function: F) -> Array<T, N> {
    // Here too, so that rustc points at the user's call.
    let () = Size::<[T; N]>::CHECKED;
    Array(filled(&mut |index| function(int(index))))
}

impl<T: Traced + 'static, const N: usize> std::ops::Deref for Array<T, N> {
    type Target = dyn Slice<T>;

    fn deref(&self) -> &Self::Target {
        self
    }
}

impl<T: Traced + 'static, const N: usize> std::ops::DerefMut for Array<T, N> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self
    }
}

impl<T: Copy, const N: usize> Array<T, N> {
    pub fn as_mut_slice(&mut self) -> &mut dyn Slice<T>
    where
        T: Traced,
    {
        self
    }
    pub fn map<U>(self, mut function: impl FnMut(T) -> U) -> Array<U, N> {
        Array(filled(&mut |index| function(self.0[index])))
    }
}

impl<T: Traced, const N: usize> Slice<T> for Array<T, N> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        int(N)
    }

    fn element(&self, index: Int<usize>) -> &T {
        pick(&self.0, index)
    }

    fn elements_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// The twin of a constant slice.
pub(crate) struct Constants<T>(pub Vec<T>);

impl<T: Traced> Slice<T> for Constants<T> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        int(self.0.len())
    }

    fn element(&self, index: Int<usize>) -> &T {
        pick(&self.0, index)
    }

    fn elements_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Traceable, const N: usize> Traceable for [T; N] {
    type Twin = Array<T::Twin, N>;
    const WORDS: usize = N * T::WORDS;

    fn encode(&self, sink: &mut Sink) {
        for element in self {
            element.encode(sink);
        }
    }

    fn decode(source: &mut Source) -> Self {
        std::array::from_fn(|_| T::decode(source))
    }
}

impl<T: Traced, const N: usize> Traced for Array<T, N> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        for element in &self.0 {
            element.visit(visitor);
        }
    }

    fn build(factory: &mut Factory) -> Self {
        Self(filled(&mut |index| factory.part(&index)))
    }
}

impl<T: Data, const N: usize> Data for [T; N] {}
impl<T: Place, const N: usize> Place for Array<T, N> {}
impl<T: Equal, const N: usize> Equal for Array<T, N> {
    fn equals(&self, other: &Self) -> Bool {
        (0..N).fold(Bool::known(true), |all, i| all & self.0[i].equals(&other.0[i]))
    }
}

impl<T, const N: usize> Parts for Array<T, N> {
    type Parts = [T; N];

    fn traced_parts(self) -> [T; N] {
        self.0
    }
}

impl<'a, T, const N: usize> Parts for &'a Array<T, N> {
    type Parts = &'a [T; N];

    fn traced_parts(self) -> Self::Parts {
        &self.0
    }
}

impl<'a, T, const N: usize> Parts for &'a mut Array<T, N> {
    type Parts = &'a mut [T; N];

    fn traced_parts(self) -> Self::Parts {
        &mut self.0
    }
}

macro_rules! tuple_conversions {
    ($($N:literal: $Tuple:ty;)*) => {$(
        impl<T> From<$Tuple> for Array<T, $N> {
            fn from(tuple: $Tuple) -> Self {
                Self(tuple.into())
            }
        }

        impl<T> From<Array<T, $N>> for $Tuple {
            fn from(array: Array<T, $N>) -> Self {
                array.0.into()
            }
        }
    )*};
}

tuple_conversions!(2: (T, T); 3: (T, T, T); 4: (T, T, T, T); 5: (T, T, T, T, T); 6: (T, T, T, T, T, T););
