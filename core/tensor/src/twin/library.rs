//! The twins of free functions of the standard library and of nalgebra.
//!
//! The macro goes by a function's name, which a user's unmarked function may share. So each call also
//! has rustc check that the name stands for the `original` here.

use quadrille_language::__private::{
    self as runtime, Array, Host, Mirror, Order, Ordered, PartlyOrdered, Place, Point, Real, Slice,
    Traced, default, gt, lt, part_mut, real,
};

use super::Select;

#[diagnostic::on_unimplemented(
    message = "a QFunction cannot call this function",
    label = "this function exists only on the host",
    note = "if it is your own, mark it `#[qfunction]`",
    note = "if it is another crate's, write it out as a helper, or pass its result in a parameter"
)]
pub trait Same<Pair, T> {
    type Twin;

    fn twin(twin: T) -> Self::Twin;
}

#[diagnostic::do_not_recommend]
impl<F, T> Same<(F, F), T> for Host {
    type Twin = T;

    fn twin(twin: T) -> T {
        twin
    }
}

/// With only one `impl`, rustc would infer that the two are the same, and report a mismatch in its own words.
#[diagnostic::do_not_recommend]
impl<T> Same<(), T> for Host {
    type Twin = T;

    fn twin(twin: T) -> T {
        twin
    }
}

/// The twin, if the function that was found is its original.
pub fn checked<Pair, T, R>(_: Pair, twin: T) -> R
where
    Host: Same<Pair, T, Twin = R>,
{
    Host::twin(twin)
}

/// The twin of a marked function, which needs no check.
pub fn marked<O, T>(_: ((), O), twin: T) -> T {
    twin
}

macro_rules! library {
    ($($name:ident = $original:path, [$($generics:tt)*] ($($argument:ident: $T:ty),*) -> $R:ty $body:block)*) => {$(
        pub mod $name {
            pub use $original as original;

            pub use super::checked as __identified;
            #[allow(unused_imports)]
            use super::*;

            pub struct Twin;

            impl Twin {
                pub fn call<$($generics)*>($($argument: $T),*) -> $R $body
            }
        }
    )*};
}

library! {
    distance = nalgebra::distance, [const N: usize] (a: &Point<N>, b: &Point<N>) -> Real { (b - a).norm() }
    distance_squared = nalgebra::distance_squared, [const N: usize] (a: &Point<N>, b: &Point<N>) -> Real {
        (b - a).norm_squared()
    }
    center = nalgebra::center, [const N: usize] (a: &Point<N>, b: &Point<N>) -> Point<N> {
        (a + b.coords) * real(0.5)
    }
    clamp = nalgebra::clamp, [T: PartlyOrdered] (value: T, least: T, most: T) -> T {
        gt(value, least).select(lt(value, most).select(value, most), least)
    }
    min = std::cmp::min, [T: Ordered] (a: T, b: T) -> T { lt(b, a).select(b, a) }
    max = std::cmp::max, [T: Ordered] (a: T, b: T) -> T { lt(b, a).select(a, b) }
    min_by = std::cmp::min_by, [T: Traced] (a: T, b: T, order: impl FnOnce(&T, &T) -> Order) -> T {
        order(&a, &b).is_gt().select(b, a)
    }
    max_by = std::cmp::max_by, [T: Traced] (a: T, b: T, order: impl FnOnce(&T, &T) -> Order) -> T {
        order(&a, &b).is_gt().select(a, b)
    }
    min_by_key = std::cmp::min_by_key, [T: Traced, K: Ordered] (a: T, b: T, key: impl Fn(&T) -> K) -> T {
        lt(key(&b), key(&a)).select(b, a)
    }
    max_by_key = std::cmp::max_by_key, [T: Traced, K: Ordered] (a: T, b: T, key: impl Fn(&T) -> K) -> T {
        lt(key(&b), key(&a)).select(a, b)
    }
    identity = std::convert::identity, [T] (value: T) -> T { value }
    swap = std::mem::swap, [T: Place] (a: &mut T, b: &mut T) -> () { runtime::swap(a, b) }
    replace = std::mem::replace, [T: Place] (place: &mut T, value: T) -> T { runtime::replace(place, value) }
    take = std::mem::take, [T: Mirror<Plain: Default>] (place: &mut T) -> T { runtime::replace(place, default()) }
    from_ref = std::slice::from_ref, [T: Traced] (value: &T) -> &dyn Slice<T> {
        Array::from_ref(std::array::from_ref(value))
    }
    from_mut = std::slice::from_mut, [T: Traced + 'static] (value: &mut T) -> &mut dyn Slice<T> {
        part_mut(std::slice::from_mut(value))
    }
}
