//! The ends of a batch in single precision.
//!
//! A vector of floats holds two *groups* of elements, each as many as a vector of doubles does. Nodes are
//! gathered and scattered in double precision, a group at a time. An element's scale depends on all its
//! nodes, so they are first gathered into the frame, and scaled and rounded as the sweeps ask for them.

use quadrille_device::plugin::Scaling;

use super::emit::{Emitter, along, each};
use super::scalars::packed;
use super::schedule::{Nodes, Task};
use super::stages::LONGEST_LINE;
use super::storage::Position;
use crate::lower::term::SIGN;
use crate::program::{Address, Binary, Builder, Op, Pointer, Unary, Value};

/// The place of a double's exponent among its bits.
const EXPONENT_SHIFT: u32 = 52;

/// What a batch knows once it has read its input.
pub(super) struct Scales {
    input: usize,
    /// The place in the frame of each tensor that has been gathered.
    gathered: Vec<(usize, usize)>,
    /// What each group's input is multiplied by, and its results.
    before: [Value; 2],
    pub after: [Value; 2],
}

/// The floats of both groups.
fn narrow(builder: &mut Builder, groups: [Value; 2]) -> Value {
    let [first, second] = groups.map(|group| builder.pure(Op::Unary(Unary::Narrow), &[group]));
    builder.binary(Binary::Join, first, second)
}

impl Emitter<'_> {
    /// Gathers the input, and finds each element's scale.
    pub(super) fn measure(&self, builder: &mut Builder, scaling: Scaling) -> Scales {
        let exponent = u64::from(Scaling::EXPONENT);
        let least = builder.bits((exponent + 1) << EXPONENT_SHIFT);
        let peaks = [(); 2].map(|()| builder.cell());
        for peak in peaks {
            builder.store(peak, least);
        }
        let mut gathered = Vec::new();
        for task in self.schedule.passes.iter().flat_map(|pass| &pass.tasks) {
            if let Task::Gather(nodes) = task
                && nodes.nodal.argument == scaling.input
            {
                for &(_, tensor) in &nodes.tensors {
                    let len: usize = self.schedule.tensors[tensor].iter().product();
                    gathered.push((tensor, builder.reserve(2 * len)));
                }
                self.gather_all(builder, nodes, &gathered, peaks);
            }
        }
        let [mask, shift, sum] =
            [0x7ff, exponent, 2046 + exponent].map(|bits| builder.bits(bits << EXPONENT_SHIFT));
        let powers = peaks.map(|peak| {
            let peak = builder.load(peak);
            builder.binary(Binary::And, peak, mask)
        });
        let factors = packed(builder, self.batch, self.batches, scaling.factors, scaling.words);
        let after = [0, 1].map(|group| {
            let scale = builder.binary(Binary::IntSub, powers[group], shift);
            let factor = builder.load(factors[group]);
            builder.binary(Binary::Mul, scale, factor)
        });
        let before = powers.map(|power| builder.binary(Binary::IntSub, sum, power));
        Scales { input: scaling.input, gathered, before, after }
    }

    fn gather_all(
        &self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        gathered: &[(usize, usize)],
        peaks: [Address; 2],
    ) {
        let [row, rows, planes] = self.schedule.tensors[nodes.tensors[0].1];
        let magnitude = builder.bits(!SIGN);
        let line = |builder: &mut Builder, at: Position, len: usize| {
            for (group, peak) in peaks.into_iter().enumerate() {
                let mut highest = builder.load(peak);
                for (place, value) in
                    self.gather_group(builder, nodes, at, Some(len), group).into_iter().enumerate()
                {
                    let tensor = nodes.tensors[place / len].1;
                    let address =
                        self.in_frame(builder, gathered, tensor, along(at, 0, place % len), group);
                    builder.store(address, value);
                    let size = builder.binary(Binary::And, value, magnitude);
                    highest = builder.binary(Binary::Max, size, highest);
                }
                builder.store(peak, highest);
            }
        };
        let size = if row <= LONGEST_LINE { row } else { LONGEST_LINE / 2 };
        each(builder, planes, self.schedule.is_flat, |builder, z| {
            each(builder, rows, self.schedule.is_flat, |builder, y| {
                builder.chunks(row, size, &mut |builder, x, len| line(builder, [x, y, z], len));
            });
        });
    }

    fn in_frame(
        &self,
        builder: &mut Builder,
        gathered: &[(usize, usize)],
        tensor: usize,
        at: Position,
        group: usize,
    ) -> Address {
        let found = gathered.iter().find(|&&(other, _)| other == tensor);
        let start = found.expect("the tensor has been gathered").1;
        let [row, rows, _] = self.schedule.tensors[tensor];
        let vector = builder.target().vector();
        let terms =
            [(at[0], 2 * vector), (at[1], 2 * vector * row), (at[2], 2 * vector * row * rows)];
        builder.address(Pointer::FRAME, start + group * vector, &terms)
    }

    /// The floats of some nodes along a line, by component.
    pub(super) fn gather_floats(
        &self,
        builder: &mut Builder,
        scales: &Scales,
        nodes: &Nodes<'_>,
        at: Position,
        len: usize,
    ) -> Vec<Value> {
        if nodes.nodal.argument != scales.input {
            let [first, second] =
                [0, 1].map(|group| self.gather_group(builder, nodes, at, Some(len), group));
            return first
                .into_iter()
                .zip(second)
                .map(|pair| narrow(builder, pair.into()))
                .collect();
        }
        let mut floats = Vec::new();
        for &(_, tensor) in &nodes.tensors {
            for step in 0..len {
                let groups = [0, 1].map(|group| {
                    let address =
                        self.in_frame(builder, &scales.gathered, tensor, along(at, 0, step), group);
                    let value = builder.load(address);
                    builder.binary(Binary::Mul, value, scales.before[group])
                });
                floats.push(narrow(builder, groups));
            }
        }
        floats
    }
}
