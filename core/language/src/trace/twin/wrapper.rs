//! The twin of every field type. rustc has told them apart on the original.

use std::ops::{Deref, DerefMut};

use super::compare::{Bool, Equal};
use crate::trace::traceable::{Factory, Parts, Place, Traced};
use crate::trace::tracer::Leaf;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Wrapper<T>(pub T);

impl<T: Traced> Traced for Wrapper<T> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.0.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        Self(T::build(factory))
    }
}

impl<T: Place> Place for Wrapper<T> {}
impl<T: Equal> Equal for Wrapper<T> {
    fn equals(&self, other: &Self) -> Bool {
        self.0.equals(&other.0)
    }
}

impl<T> Deref for Wrapper<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Wrapper<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Parts for Wrapper<T> {
    type Parts = (T,);

    fn traced_parts(self) -> (T,) {
        (self.0,)
    }
}

impl<'a, T> Parts for &'a Wrapper<T> {
    type Parts = (&'a T,);

    fn traced_parts(self) -> Self::Parts {
        (&self.0,)
    }
}

impl<'a, T> Parts for &'a mut Wrapper<T> {
    type Parts = (&'a mut T,);

    fn traced_parts(self) -> Self::Parts {
        (&mut self.0,)
    }
}
