//! The twin of a `Vec` in a parameter: a table whose length is known only at run time.

use std::marker::PhantomData;

use quadrille_ir::{Scalar, Type};

use super::array::{Slice, slice_methods};
use super::integer::{Int, int};
use super::subslice::Span;
use crate::trace::traceable::{
    Factory, Kind, Layout, Leaves, Place, Traceable, Traced, from_leaves, keep, layout,
};
use crate::trace::tracer::{Leaf, compute, with};
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Table<T> {
    /// The parameter argument that holds it.
    block: Leaf,
    /// Its first word within that argument's tables.
    start: Int<usize>,
    len: Int<usize>,
    element: PhantomData<T>,
}

impl<T: Traceable> Traceable for Vec<T> {
    type Twin = Table<T::Twin>;
    const WORDS: usize = 2;

    fn encode(&self, sink: &mut Sink) {
        sink.table(self);
    }

    fn decode(source: &mut Source) -> Self {
        source.table()
    }
}

impl<T: Traced> Traced for Table<T> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        visitor(&self.block);
        visitor(&self.start.0);
        visitor(&self.len.0);
    }

    fn build(factory: &mut Factory) -> Self {
        let block = factory.leaf(Kind::Block);
        Self {
            block,
            start: factory.part(&"start"),
            len: factory.part(&"len"),
            element: PhantomData,
        }
    }
}

impl<T: Traced> Place for Table<T> {}

impl<T: Traced> Slice<T> for Table<T> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        self.len
    }

    fn element(&self, index: Int<usize>) -> &T {
        keep(from_leaves(&look_up(self.block, self.start, index, &layout::<T>(""))))
    }

    fn elements_mut(&mut self) -> &mut [T] {
        with(|tracer| tracer.give_up("it writes to a table; copy the entries to an array"));
        &mut []
    }

    fn traced_span(&self) -> Span {
        Span { source: int(0), block: self.block, origin: self.start, start: int(0), len: self.len }
    }
}

impl<T: Traced + 'static> std::ops::Deref for Table<T> {
    type Target = dyn Slice<T>;

    fn deref(&self) -> &Self::Target {
        self
    }
}

/// The leaves of element `index` of the table at `start`.
pub(super) fn look_up(
    block: Leaf,
    start: Int<usize>,
    index: Int<usize>,
    layout: &Layout,
) -> Leaves {
    let stride = layout.iter().filter(|(kind, _)| *kind != Kind::Block).count();
    let first = start + index * int(stride);
    let mut words = 0..;
    let leaf = |&(kind, _): &(Kind, String)| match kind {
        Kind::Block => block,
        _ => word(block, first + int(words.next().unwrap_or_default()), kind.ty()),
    };
    layout.iter().map(leaf).collect()
}

fn word(block: Leaf, position: Int<usize>, ty: Type) -> Leaf {
    compute([block, position.0], |builder, [block, position]| {
        // A branch may have chosen among the tables of several arguments. If not, this folds.
        let blocks = 0..builder.function().blocks().len() as u32;
        let words: Vec<_> = blocks.map(|block| builder.lookup(block, position, ty)).collect();
        if words.is_empty() {
            builder.constant(Scalar::from_word(ty, 0))
        } else {
            builder.pick(block, &words)
        }
    })
}

slice_methods!([T: Traced] Table<T>);
