//! The twins of nalgebra's points, unit vectors, rotations and isometries.
//!
//! nalgebra gives a constant where an angle is 0, which would have no derivative. So whatever passes
//! between a rotation and its angle or axis has a formula here that is smooth there ([`series`]).

/// Makes a type of nalgebra's that wraps an `$Inner` a type of the language.
macro_rules! traceable {
    ([$($generics:tt)*] $Plain:ty => $Twin:ty, $Inner:ty, |$plain:ident| $inner:expr, $wrap:expr) => {
        impl<$($generics)*> $crate::trace::traceable::Traceable for $Plain {
            type Twin = $Twin;
            const WORDS: usize = <$Inner as $crate::trace::traceable::Traceable>::WORDS;

            fn encode(&self, sink: &mut $crate::trace::words::Sink) {
                let $plain = self;
                <$Inner as $crate::trace::traceable::Traceable>::encode($inner, sink);
            }

            fn decode(source: &mut $crate::trace::words::Source) -> Self {
                $wrap(<$Inner as $crate::trace::traceable::Traceable>::decode(source))
            }
        }

        impl<$($generics)*> $crate::trace::traceable::Data for $Plain {}
    };
}

/// Implements the traits of a twin that has one field.
macro_rules! traced {
    ([$($generics:tt)*] $Twin:ty, $field:tt) => {
        impl<$($generics)*> $crate::trace::traceable::Traced for $Twin {
            fn visit(&self, visitor: &mut dyn FnMut(&$crate::trace::tracer::Leaf)) {
                self.$field.visit(visitor);
            }

            #[allow(clippy::init_numbered_fields)]
            fn build(factory: &mut $crate::trace::traceable::Factory) -> Self {
                Self { $field: $crate::trace::traceable::Traced::build(factory) }
            }
        }

        impl<$($generics)*> $crate::trace::traceable::Place for $Twin {}
    };
}

pub(crate) mod isometry;
pub(crate) mod point;
pub(crate) mod quaternion;
pub(crate) mod rotation;
pub(super) mod series;
pub(crate) mod unit;

/// The twin of a real vector.
type Vector<const N: usize> = super::matrix::Matrix<super::real::Real, N, 1>;
