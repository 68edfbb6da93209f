//! Gathering and scattering part of a line of nodes, two entries at a time where they are adjacent.

use super::storage::Position;
use crate::batches::{Slots, Window};
use crate::lower::term::{SHIFTER, SIGN};
use crate::program::{
    Address, Binary, Builder, Count, Deposit, Entries, Index, LINE, Op, Pointer, Value, WORD,
};

/// Consecutive nodes in the first direction, for some components. Their values are listed by component.
pub(super) struct Line<'a> {
    pub window: &'a Window,
    /// The batch's pattern.
    pub pattern: Pointer,
    /// The shape of the window's run of nodes.
    pub shape: [usize; 3],
    pub start: Position,
    pub len: usize,
    pub components: Vec<usize>,
    /// Which vector of the batch's elements it is of.
    pub group: usize,
}

/// One or two entries that are moved together, named by their places among a line's values.
struct Move {
    entries: Entries,
    first: usize,
    second: Option<usize>,
}

impl Line<'_> {
    /// The nodes that are read or written, which include the window's margins.
    fn reach(&self) -> usize {
        self.len + 2 * self.window.margin
    }

    /// The number of one of those nodes within the window, as terms, times `stride`.
    fn terms(&self, node: usize, stride: usize) -> [(Index, usize); 3] {
        let [i, j, k] = self.start;
        [
            (i.plus(node), stride),
            (j, self.shape[0] * stride),
            (k, self.shape[0] * self.shape[1] * stride),
        ]
    }

    /// The bytes of a table that has `bands` vectors for each node.
    fn bytes(
        &self,
        builder: &mut Builder,
        table: usize,
        node: usize,
        (band, bands): (usize, usize),
    ) -> Value {
        let lanes = self.window.lanes;
        let first = table + band * lanes + self.group * builder.target().lanes;
        let address = builder.address(self.pattern, first, &self.terms(node, bands * lanes));
        builder.here(Op::Bytes(address), &[])
    }

    fn masks(&self, builder: &mut Builder, table: usize) -> Vec<Value> {
        (0..self.reach()).map(|node| self.bytes(builder, table, node, (0, 1))).collect()
    }

    /// `vector` is the batch's base entry.
    fn entries(
        &self,
        builder: &mut Builder,
        vector: Pointer,
        node: usize,
        component: usize,
    ) -> Entries {
        let window = self.window;
        let addressing = self.window.restriction.addressing();
        let slot = window.lanes * usize::from(window.width);
        let first = self.group * builder.target().lanes * usize::from(window.width);
        let step = addressing.node_stride * WORD;
        let [i, j, k] = self.start;
        let (slots, steps) = match window.slots {
            Slots::Nodes => (self.terms(node, slot).to_vec(), vec![]),
            Slots::Lines => {
                (vec![(j, slot), (k, self.shape[1] * slot)], vec![(i.plus(node), step)])
            }
            Slots::Elements | Slots::None => (vec![], self.terms(node, step).to_vec()),
        };
        let base = builder.address(vector, component * addressing.component_stride * WORD, &steps);
        Entries {
            base,
            offsets: builder.address(self.pattern, first, &slots),
            width: window.width,
            pairs: None,
        }
    }

    /// `apart` is a node that is not paired with the one before it.
    fn moves(&self, builder: &mut Builder, vector: Pointer, apart: Option<usize>) -> Vec<Move> {
        let mut moves = Vec::<Move>::new();
        for node in 0..self.reach() {
            for (index, &component) in self.components.iter().enumerate() {
                let entries = self.entries(builder, vector, node, component);
                let place = index * self.reach() + node;
                let precedes = |earlier: &&mut Move| {
                    earlier.second.is_none()
                        && (apart != Some(node) || earlier.first % self.reach() == node)
                        && entries
                            == Entries { base: earlier.entries.base.plus(WORD), ..earlier.entries }
                };
                match moves.iter_mut().rev().take(self.components.len()).find(precedes) {
                    Some(earlier) => earlier.second = Some(place),
                    None => moves.push(Move { entries, first: place, second: None }),
                }
            }
        }
        moves
    }

    fn load(&self, builder: &mut Builder, vector: Pointer) -> Vec<Value> {
        let mut values = vec![builder.bits(0); self.components.len() * self.reach()];
        for Move { entries, first, second } in self.moves(builder, vector, None) {
            if let Some(second) = second {
                let [even, odd] = [0, 1].map(|parity| {
                    builder.here(Op::Gather(Entries { pairs: Some(parity), ..entries }), &[])
                });
                values[first] = builder.binary(Binary::ZipEven, even, odd);
                values[second] = builder.binary(Binary::ZipOdd, even, odd);
            } else {
                values[first] = builder.here(Op::Gather(entries), &[]);
            }
        }
        values
    }

    pub fn gather(
        &self,
        builder: &mut Builder,
        vector: Pointer,
        prescribed: Option<Pointer>,
    ) -> Vec<Value> {
        if self.window.slots == Slots::None {
            return vec![builder.bits(0); self.components.len() * self.len];
        }
        let mut values = self.load(builder, vector);
        if let Some(free) = self.window.free {
            let masks = self.masks(builder, free);
            for (value, &mask) in values.iter_mut().zip(masks.iter().cycle()) {
                *value = builder.binary(Binary::And, *value, mask);
            }
        }
        if let (Some(prescribed), Some(given)) = (prescribed, self.window.given) {
            let others = self.load(builder, prescribed);
            let masks = self.masks(builder, given);
            for ((value, other), &mask) in values.iter_mut().zip(others).zip(masks.iter().cycle()) {
                *value = builder.select(mask, other, *value);
            }
        }
        self.transform(builder, values, |node, band| (node + band, node), self.len)
    }

    /// `active` is the mask of the lanes that hold an element.
    pub fn scatter(
        &self,
        builder: &mut Builder,
        vector: Pointer,
        values: Vec<Value>,
        active: Value,
        how: Deposit,
    ) {
        if self.window.slots == Slots::None {
            return;
        }
        let mut values =
            self.transform(builder, values, |node, band| (node, node + band), self.reach());
        if how == Deposit::Add {
            // Adding a negative zero changes no bit. A store needs no mask, as lane 0 has the last word.
            let nothing = builder.float(-0.0);
            let masks = self.window.free.map_or(vec![active], |free| self.masks(builder, free));
            for (value, &mask) in values.iter_mut().zip(masks.iter().cycle()) {
                let mask = builder.binary(Binary::And, mask, active);
                *value = builder.select(mask, *value, nothing);
            }
        }
        // A line often ends where the next lane's begins, and a load that straddles two stores stalls.
        let apart = (self.window.slots == Slots::Lines).then_some(self.len - 1);
        for Move { entries, first, second } in self.moves(builder, vector, apart) {
            let Some(second) = second else {
                builder.here(Op::Scatter(entries, how), &[values[first]]);
                continue;
            };
            for (parity, zip) in [(1, Binary::ZipOdd), (0, Binary::ZipEven)] {
                let pairs = builder.binary(zip, values[first], values[second]);
                builder
                    .here(Op::Scatter(Entries { pairs: Some(parity), ..entries }, how), &[pairs]);
            }
        }
    }

    /// Applies the restriction's transform, giving `len` values for each component. `link` takes a
    /// node and a band to the places of the value that the coefficient multiplies and of its sum.
    fn transform(
        &self,
        builder: &mut Builder,
        mut values: Vec<Value>,
        link: impl Fn(usize, usize) -> (usize, usize),
        len: usize,
    ) -> Vec<Value> {
        let Some(table) = self.window.transform else { return values };
        if self.window.margin == 0 {
            let sign = builder.bits(SIGN);
            let masks = self.masks(builder, table);
            for (value, &mask) in values.iter_mut().zip(masks.iter().cycle()) {
                let flip = builder.binary(Binary::And, mask, sign);
                *value = builder.binary(Binary::Xor, *value, flip);
            }
            return values;
        }
        let shifter = builder.float(SHIFTER);
        let mut sums = vec![None; self.components.len() * len];
        for (node, band) in (0..self.len).flat_map(|node| [0, 1, 2].map(|band| (node, band))) {
            let integer = self.bytes(builder, table, node + 1, (band, 3));
            let shifted = builder.binary(Binary::IntAdd, integer, shifter);
            let coefficient = builder.binary(Binary::Sub, shifted, shifter);
            let (from, to) = link(node, band);
            for (values, sums) in
                values.chunks(values.len() / self.components.len()).zip(sums.chunks_mut(len))
            {
                let term = builder.binary(Binary::Mul, coefficient, values[from]);
                sums[to] =
                    Some(sums[to].map_or(term, |sum| builder.binary(Binary::Add, sum, term)));
            }
        }
        sums.into_iter().flatten().collect()
    }
}

/// Zeroes the blocks of `vector` that a list names. `record` holds the list's address, then its length.
pub(super) fn zero_blocks(builder: &mut Builder, vector: Pointer, record: Address) {
    let list = builder.indexed(Pointer::NULL, record, 1);
    let zero = builder.bits(0);
    let index = builder.begin_repeat(Count::Stored(record.plus(WORD)));
    let entry = builder.address(list, 0, &[(index, WORD)]);
    let block = Address { pointer: builder.indexed(vector, entry, WORD), offset: 0 };
    for offset in (0..LINE).step_by(builder.target().vector()) {
        builder.store(block.plus(offset), zero);
    }
    builder.end(None);
}
