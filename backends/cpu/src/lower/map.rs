//! A map as one loop, each pass of which takes a few vectors of consecutive points.

use std::mem::offset_of;

use quadrille_device::Result;
use quadrille_device::plugin::{Map, Reduction};

use super::function::{self, Points};
use crate::program::{
    Address, Binary, Binding, Builder, Count, Header, Index, LINE, Pointer, Program, Stream,
    Target, Value, WORD,
};

/// The streams through memory that a processor follows well by itself.
const FOLLOWED: usize = 8;
/// How many bytes ahead more streams than that are asked for.
const LEAD: usize = 256;

/// The entries between one component and the next.
pub(crate) const STRIDE: Binding = Binding::Own(0);
/// How many of each pass's points are real.
pub(crate) const FILLED: Binding = Binding::Own(1);

/// The address of a vector that every point sees, whose [`Binding::Argument`] may be moved.
fn uniform(argument: usize) -> Binding {
    Binding::Own(2 + argument)
}

/// The argument whose address any other [`Binding::Own`] holds.
pub(crate) fn uniform_argument(binding: Binding) -> usize {
    let Binding::Own(index @ 2..) = binding else { unreachable!("{binding:?} is no argument") };
    index - 2
}

/// A map's program. [`Header::first`] numbers its first point, and [`Header::count`] counts passes;
/// the arguments are bound to that point.
pub(crate) struct Lowered {
    pub program: Program,
    /// The points in a pass.
    pub width: usize,
    /// Roughly the instructions in a pass.
    pub work: usize,
    pub totals: Vec<Total>,
}

/// One component of a reduced output.
#[derive(Clone, Copy)]
pub(crate) struct Total {
    pub argument: usize,
    pub component: usize,
    pub reduction: Reduction,
    /// Where in the frame the program leaves a partial result for each point of a pass.
    pub partials: usize,
}

impl Total {
    /// Combines partial results, given by their bits.
    pub fn combine(&self, partials: impl Iterator<Item = u64>) -> f64 {
        let how = self.reduction;
        partials.fold(how.identity(), |total, bits| how.combine(total, f64::from_bits(bits)))
    }
}

/// Where one of the function's outputs goes.
enum Sink {
    Vector(Pointer),
    Total(Total),
}

pub(crate) fn lower(map: &Map, target: Target) -> Result<Lowered> {
    let function = map.function.inlined_but_for_messages();
    let cost = function::cost(&function);
    let copies = match cost {
        ..=12 => 4,
        ..=1000 if function::is_straight(&function) => 2,
        _ => 1,
    };
    let width = copies * target.lanes;
    let vector = target.vector();
    let mut builder = Builder::new(target);
    let sinks = sinks(&mut builder, map, copies);
    let first = builder.indexed(Pointer::NULL, Address::frame(offset_of!(Header, first)), 1);
    let pass = builder.begin_repeat(Count::Stored(Address::frame(offset_of!(Header, count))));
    let entry = |builder: &mut Builder, base, copy: usize| {
        builder.address(base, copy * vector, &[(pass, width * WORD)])
    };
    let mut all: Vec<_> =
        (0..copies).map(|copy| points(&mut builder, first, pass.times(width), copy)).collect();
    for input in &map.inputs {
        for index in 0..input.components {
            for (copy, points) in all.iter_mut().enumerate() {
                points.inputs.push(if input.uniform {
                    let base = builder.bound(uniform(input.argument));
                    let address = builder.address(base, index * WORD, &[]);
                    builder.broadcast(address)
                } else {
                    let base = component(&mut builder, input.argument, index);
                    let address = entry(&mut builder, base, copy);
                    builder.load(address)
                });
            }
        }
    }
    let streams = streams(&mut builder, map, &sinks);
    for base in streams.iter().filter(|_| streams.len() > FOLLOWED) {
        let start = entry(&mut builder, *base, 0).plus(LEAD);
        builder.prefetch(Stream { start, list: None, lines: (width * WORD).div_ceil(LINE) });
    }
    function::lower(&mut builder, &function, &all, &mut |builder, copy, output, value| match sinks
        [output]
    {
        Sink::Vector(base) => {
            let address = entry(builder, base, copy);
            builder.store(address, value);
        }
        Sink::Total(total) => {
            let cell = Address::frame(total.partials + copy * vector);
            accumulate(builder, total.reduction, cell, all[copy].mask, value);
        }
    });
    builder.end(None);
    let total = |sink| if let Sink::Total(total) = sink { Some(total) } else { None };
    let totals = sinks.into_iter().filter_map(total).collect();
    Ok(Lowered { program: builder.finish(function.name())?, width, work: copies * cost, totals })
}

fn component(builder: &mut Builder, argument: usize, component: usize) -> Pointer {
    let base = builder.bound(Binding::Argument(argument));
    let stride = builder.word(STRIDE);
    if component == 0 { base } else { builder.indexed(base, stride, component * WORD) }
}

/// The start of each component that is read or written point by point.
fn streams(builder: &mut Builder, map: &Map, sinks: &[Sink]) -> Vec<Pointer> {
    let mut streams = Vec::new();
    for input in map.inputs.iter().filter(|input| !input.uniform) {
        streams
            .extend((0..input.components).map(|index| component(builder, input.argument, index)));
    }
    for sink in sinks {
        if let Sink::Vector(base) = sink
            && !streams.contains(base)
        {
            streams.push(*base);
        }
    }
    streams
}

fn sinks(builder: &mut Builder, map: &Map, copies: usize) -> Vec<Sink> {
    let mut sinks = Vec::new();
    for output in &map.outputs {
        for index in 0..output.components {
            let Some(reduction) = output.reduction else {
                sinks.push(Sink::Vector(component(builder, output.argument, index)));
                continue;
            };
            let partials = builder.reserve(copies);
            let identity = builder.float(reduction.identity());
            for copy in 0..copies {
                builder
                    .store(Address::frame(partials + copy * builder.target().vector()), identity);
            }
            let argument = output.argument;
            sinks.push(Sink::Total(Total { argument, component: index, reduction, partials }));
        }
    }
    sinks
}

/// One vector of a pass's points, as yet without inputs.
fn points(builder: &mut Builder, first: Pointer, start: Index, copy: usize) -> Points {
    let lanes = builder.ramp(1);
    let before = builder.bits((copy * builder.target().lanes) as u64);
    let places = builder.binary(Binary::IntAdd, lanes, before);
    let filled = builder.word(FILLED);
    let filled = builder.broadcast(filled);
    let start = builder.number(first, &[(start, 1)]);
    Points {
        inputs: Vec::new(),
        mask: builder.binary(Binary::IntGt, filled, places),
        numbers: builder.binary(Binary::IntAdd, start, places),
    }
}

fn accumulate(builder: &mut Builder, how: Reduction, cell: Address, mask: Value, value: Value) {
    let identity = builder.float(how.identity());
    let value = builder.select(mask, value, identity);
    let so_far = builder.load(cell);
    let combined = match how {
        Reduction::Sum => builder.binary(Binary::Add, so_far, value),
        Reduction::Max => {
            let is_nan = builder.binary(Binary::Ne, value, value);
            let greater = builder.binary(Binary::Max, value, so_far);
            builder.select(is_nan, value, greater)
        }
    };
    builder.store(cell, combined);
}
