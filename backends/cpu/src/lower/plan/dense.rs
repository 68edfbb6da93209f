//! Applying a table that is too large for straight-line code, a block of rows at a time.

use quadrille_core::plugin::Table;

use super::storage::{Position, Storage};
use crate::program::{Address, Binary, Builder, Index, Value, WORD};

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
        let (rows, columns) = (table.rows(), table.columns());
        let most = builder.target().registers * 3 / 4 / components.min(TOGETHER);
        let block = rows.div_ceil(rows.div_ceil(most));
        let entries = (0..rows).step_by(block).flat_map(|top| {
            (0..columns).flat_map(move |j| {
                (top..rows.min(top + block)).map(move |i| table[(i, j)].to_bits())
            })
        });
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

    /// Adds the terms of some columns to the targets.
    fn add(&self, builder: &mut Builder, left: Index, columns: usize) {
        let mut sums: Vec<(Address, Option<Value>)> = Vec::new();
        for row in 0..self.rows {
            for product in self.products {
                let address = self.address(builder, product.target, self.top.plus(row));
                sums.push((
                    address,
                    (product.adds || !self.is_first).then(|| builder.load(address)),
                ));
            }
        }
        let Blocked { data, columns: width, .. } = *self.table;
        for column in (0..columns).map(|column| left.plus(column)) {
            let load = |product: &Product| {
                let address = self.address(builder, product.source, column);
                builder.load(address)
            };
            let values: Vec<_> = self.products.iter().map(load).collect();
            for (row, sums) in sums.chunks_mut(values.len()).enumerate() {
                let terms = [(self.top, width * WORD), (column, self.rows * WORD)];
                let entry =
                    builder.address(data.pointer, data.offset as usize + row * WORD, &terms);
                let entry = builder.broadcast(entry);
                for ((_, sum), &value) in sums.iter_mut().zip(&values) {
                    let term = builder.binary(Binary::Mul, value, entry);
                    *sum = Some(sum.map_or(term, |sum| builder.binary(Binary::Add, sum, term)));
                }
            }
        }
        for (address, sum) in sums {
            builder.store(address, sum.expect("there is a column"));
        }
    }
}
