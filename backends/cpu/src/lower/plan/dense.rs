//! Applying a table that is too large for straight-line code, a block of rows at a time.

use quadrille_device::plugin::Table;

use super::storage::{Position, Storage};
use crate::program::{Address, Binary, Builder, Index, Op, Value, WORD};

/// The most components that share each entry of the table once it is loaded.
pub(super) const TOGETHER: usize = 3;
/// The columns in each pass of the innermost loop.
const COLUMNS: usize = 12;

/// One component's sweep.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub source: usize,
    pub target: usize,
    /// Whether the target already holds terms.
    pub adds: bool,
}

/// A table in the program's data: by blocks of rows, and within a block by columns.
pub(super) struct Blocked {
    data: Address,
    rows: usize,
    columns: usize,
    block: usize,
}

impl Blocked {
    /// Lays out a table for `components` sweeps, so that their sums fill most of the registers.
    pub fn new(builder: &mut Builder, table: &Table, components: usize) -> Self {
        let rows = table.rows();
        let columns = table.columns();
        let most = builder.target().registers * 3 / 4 / components.min(TOGETHER);
        let block = rows.div_ceil(rows.div_ceil(most)).next_multiple_of(2);
        let entries = (0..rows).step_by(block).flat_map(|top| {
            (0..columns).flat_map(move |j| (top..rows.min(top + block)).map(move |i| table[(i, j)]))
        });
        let entries: Vec<_> = entries.map(|entry| builder.real_bits(entry)).collect();
        Self { data: builder.data(entries), rows, columns, block }
    }

    /// Applies the table to the line through `at`.
    pub fn apply(
        &self,
        builder: &mut Builder,
        storage: &Storage,
        products: &[Product],
        at: Position,
        direction: usize,
    ) {
        let head = (self.columns - 1) % COLUMNS + 1;
        builder.chunks(self.rows, self.block, &mut |builder, top, rows| {
            let mut tile =
                Tile { table: self, storage, products, at, direction, top, rows, is_first: true };
            tile.add(builder, Index::fixed(0), head);
            tile.is_first = false;
            builder.repeat((self.columns - head) / COLUMNS, |builder, index| {
                tile.add(builder, index.times(COLUMNS).plus(head), COLUMNS);
            });
        });
    }
}

/// A block of rows on its way through the columns.
struct Tile<'a> {
    table: &'a Blocked,
    storage: &'a Storage,
    products: &'a [Product],
    at: Position,
    direction: usize,
    top: Index,
    rows: usize,
    is_first: bool,
}

impl Tile<'_> {
    fn address(&self, builder: &mut Builder, tensor: usize, index: Index) -> Address {
        let mut at = self.at;
        at[self.direction] = index;
        self.storage.address(builder, tensor, at)
    }

    /// The address of the table's entry in one of the block's rows.
    fn entry(&self, builder: &mut Builder, row: usize, column: Index) -> Address {
        let Blocked { data, columns, .. } = *self.table;
        let terms = [(self.top, columns * WORD), (column, self.rows * WORD)];
        builder.address(data.pointer, data.offset as usize + row * WORD, &terms)
    }

    /// Adds the terms of some columns to the targets.
    ///
    /// A lone component would load an entry for every multiplication, which only AVX-512 does for
    /// nothing. So elsewhere two rows share a load: a pair of entries multiplies the values, and
    /// also the values with neighbouring lanes swapped, and the lanes are sorted out at the end.
    fn add(&self, builder: &mut Builder, left: Index, columns: usize) {
        let count = self.products.len();
        let paired = if count == 1 && builder.target().lanes < 8 { self.rows / 2 * 2 } else { 0 };
        let mut sums = vec![None; self.rows * count];
        for column in (0..columns).map(|column| left.plus(column)) {
            let load = |product: &Product| {
                let address = self.address(builder, product.source, column);
                builder.load(address)
            };
            let values: Vec<_> = self.products.iter().map(load).collect();
            let odd = builder.binary(Binary::ZipOdd, values[0], values[0]);
            let swapped = builder.binary(Binary::ZipEven, odd, values[0]);
            for row in (0..paired).step_by(2) {
                let entries = self.entry(builder, row, column);
                let entries = builder.here(Op::BroadcastPair(entries), &[]);
                accumulate(builder, &mut sums[row..], &[values[0], swapped], entries);
            }
            for row in paired..self.rows {
                let entry = self.entry(builder, row, column);
                let entry = builder.broadcast(entry);
                accumulate(builder, &mut sums[row * count..], &values, entry);
            }
        }
        let sums: Vec<_> = sums.into_iter().flatten().collect();
        for (place, &own) in sums.iter().enumerate() {
            let sum = match place % 2 {
                _ if place >= paired => own,
                0 => builder.binary(Binary::ZipEven, own, sums[place + 1]),
                _ => builder.binary(Binary::ZipOdd, own, sums[place - 1]),
            };
            self.deposit(builder, self.products[place % count], place / count, sum);
        }
    }

    fn deposit(&self, builder: &mut Builder, product: Product, row: usize, mut sum: Value) {
        let address = self.address(builder, product.target, self.top.plus(row));
        if product.adds || !self.is_first {
            let so_far = builder.load(address);
            sum = builder.arithmetic(Binary::Add, sum, so_far);
        }
        builder.store(address, sum);
    }
}

/// Adds `factor` times each value to the matching sum.
fn accumulate(builder: &mut Builder, sums: &mut [Option<Value>], values: &[Value], factor: Value) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        let term = builder.arithmetic(Binary::Mul, value, factor);
        *sum = Some(sum.map_or(term, |sum| builder.arithmetic(Binary::Add, sum, term)));
    }
}
