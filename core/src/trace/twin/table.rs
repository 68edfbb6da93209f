//! The twin of a `Vec` in a parameter: a table whose length is known only at run time.

use std::marker::PhantomData;

use super::array::{Slice, slice_methods};
use super::integer::{Int, int};
use crate::field::words::{Sink, Source};
use crate::trace::stage::{Factory, Kind, Place, Stage, Traced, build, keep, layout};
use crate::trace::tracer::{Leaf, compute};

#[derive(Clone, Copy)]
pub struct Table<T> {
    /// The parameter argument that holds it.
    block: Leaf,
    /// Its first word within that argument's tables.
    start: Int<usize>,
    len: Int<usize>,
    element: PhantomData<T>,
}

impl<T: Stage> Stage for Vec<T> {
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
        [&self.block, &self.start.0, &self.len.0].into_iter().for_each(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        let block = factory.leaf(Kind::Block);
        Self { block, start: factory.part("start"), len: factory.part("len"), element: PhantomData }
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
        let stride = layout::<T>("").iter().filter(|(kind, _)| *kind != Kind::Block).count();
        let (first, mut word) = (self.start + index * int(stride), 0);
        keep(build(|kind| {
            if kind == Kind::Block {
                return self.block;
            }
            word += 1;
            // A branch may have chosen among the tables of several arguments. If not, this folds.
            compute([self.block, (first + int(word - 1)).0], |builder, [block, position]| {
                let blocks = 0..builder.function().blocks().len() as u32;
                let words: Vec<_> =
                    blocks.map(|block| builder.lookup(block, position, kind.ty())).collect();
                match words.is_empty() {
                    true => builder.constant(crate::ir::Scalar::from_word(kind.ty(), 0)),
                    false => builder.pick(block, &words),
                }
            })
        }))
    }

    fn elements_mut(&mut self) -> &mut [T] {
        crate::trace::tracer::with(|tracer| {
            tracer.give_up("it writes to a table; copy the entries to an array")
        });
        &mut []
    }
}

slice_methods!([T: Traced] Table<T>);
