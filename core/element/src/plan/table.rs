//! The small matrices that sweeps apply, and their straight-line form.

use std::sync::Arc;

use quadrille_ir::{Builder, Value};

/// A dense matrix, stored by rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    rows: usize,
    columns: usize,
    entries: Arc<[f64]>,
}

impl Table {
    /// The table whose entries are `entry(row, column)`.
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let entries =
            (0..rows * columns).map(|index| entry(index / columns, index % columns)).collect();
        Self { rows, columns, entries }
    }

    /// The number of values that come out.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values that go in.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All entries, row by row.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.entries[row * self.columns..][..self.columns]
    }

    /// The transpose.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    /// Whether this is exactly the identity.
    pub fn is_identity(&self) -> bool {
        *self == Self::from_fn(self.rows, self.rows, |row, column| f64::from(row == column))
    }

    /// Records the product of the table and one line of values. Zeros cost nothing, and a table
    /// with the symmetry of a basis on symmetric points costs half, by splitting the line into its
    /// even and odd parts.
    #[doc(hidden)]
    pub fn apply(&self, builder: &mut Builder, line: &[Value]) -> Vec<Value> {
        assert_eq!(line.len(), self.columns);
        match self.parity() {
            Some(parity) if self.rows.min(self.columns) >= 3 => {
                self.apply_even_odd(builder, line, parity)
            }
            _ => (0..self.rows)
                .map(|row| combine(builder, self.row(row).iter().copied(), line))
                .collect(),
        }
    }

    /// The sign by which reversing both rows and columns multiplies the table, if there is one.
    fn parity(&self) -> Option<f64> {
        let mirrored = || self.entries.iter().zip(self.entries.iter().rev());
        [1.0, -1.0].into_iter().find(|sign| mirrored().all(|(a, b)| *a == sign * b))
    }

    fn apply_even_odd(&self, builder: &mut Builder, line: &[Value], parity: f64) -> Vec<Value> {
        let half = self.columns / 2;
        let last = self.columns - 1;
        let mut even: Vec<_> = (0..half).map(|j| builder.add(line[j], line[last - j])).collect();
        let odd: Vec<_> = (0..half).map(|j| builder.sub(line[j], line[last - j])).collect();
        if self.columns % 2 == 1 {
            even.push(line[half]);
        }
        let mut result = vec![line[0]; self.rows];
        for top in 0..self.rows.div_ceil(2) {
            let row = self.row(top);
            let e =
                combine(builder, (0..even.len()).map(|j| 0.5 * (row[j] + row[last - j])), &even);
            let o = combine(builder, (0..half).map(|j| 0.5 * (row[j] - row[last - j])), &odd);
            let (plus, minus) = if parity > 0.0 { (e, o) } else { (o, e) };
            result[self.rows - 1 - top] = combine(builder, [1.0, -1.0], &[plus, minus]);
            result[top] = combine(builder, [1.0, 1.0], &[plus, minus]);
        }
        result
    }
}

fn combine(
    builder: &mut Builder,
    weights: impl IntoIterator<Item = f64>,
    values: &[Value],
) -> Value {
    let weights: Vec<_> = weights.into_iter().map(|weight| builder.float(weight)).collect();
    builder.dot(weights.into_iter().zip(values.iter().copied()))
}

impl std::ops::Index<(usize, usize)> for Table {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.row(row)[column]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use quadrille_ir::{Evaluator, Function, Type};

    fn line_function(table: &Table) -> Function {
        let mut builder = Builder::new("line");
        let line: Vec<_> = (0..table.columns()).map(|_| builder.input("u", Type::Float)).collect();
        for value in table.apply(&mut builder, &line) {
            builder.output("v", value);
        }
        builder.finish()
    }

    fn seeded(rng: &mut fastrand::Rng, rows: usize, columns: usize, parity: f64) -> Table {
        let plain = Table::from_fn(rows, columns, |_, _| rng.f64());
        Table::from_fn(rows, columns, |i, j| {
            plain[(i, j)] + parity * plain[(rows - 1 - i, columns - 1 - j)]
        })
    }

    #[test]
    fn a_line_function_is_the_matrix_product() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (rows, columns) in (1..7).flat_map(|rows| (1..7).map(move |columns| (rows, columns))) {
            for parity in [0.0, 1.0, -1.0] {
                let table = seeded(&mut rng, rows, columns, parity);
                let line: Vec<_> = (0..columns).map(|_| rng.f64()).collect();
                let mut found = vec![0.0; rows];
                Evaluator::new(&line_function(&table), &[]).run(&line, &mut found).unwrap();
                for row in 0..rows {
                    let expected: f64 = table.row(row).iter().zip(&line).map(|(a, b)| a * b).sum();
                    assert!(
                        (found[row] - expected).abs() < 1e-14,
                        "{rows} x {columns}, parity {parity}"
                    );
                }
            }
        }
    }

    #[test]
    fn symmetry_saves_over_a_third_of_the_work() {
        let mut rng = fastrand::Rng::with_seed(2);
        let [plain, symmetric] =
            [0.0, 1.0].map(|parity| line_function(&seeded(&mut rng, 8, 8, parity)).flops());
        assert_eq!((plain, symmetric), (120, 72));
    }
}
