//! The symbolic phase of assembly: which entries a matrix has.

use quadrille_base::{Result, checked_product, ensure_host_memory};
use rayon::prelude::*;

use super::coupling::{Bilinear, Coupling, unknowns};
use super::pairing::Pairing;
use crate::space::Constraints;
use crate::{Operator, Restriction};

/// Rows are found this many at a time, and as many are sampled to foresee the size of a matrix.
const CHUNK: usize = 1024;

/// The couplings of every term of an operator.
pub(super) fn couplings(operator: &Operator) -> Result<Vec<Coupling>> {
    Ok(Bilinear::terms(operator)?.iter().flat_map(Bilinear::couplings).collect())
}

/// The row offsets and sorted columns of an operator's matrix.
pub(super) fn pattern(operator: &Operator) -> Result<(Vec<usize>, Vec<u32>)> {
    let (input, output) = operator.both_sides("assembly")?;
    checked_product("the number of columns of a matrix", &[input.len], u32::MAX as usize)?;
    let couplings = couplings(operator)?;
    // The matrix is on the host too unless there is a device, and assembling it takes half as much again.
    let bytes = if operator.backend().capabilities().device_memory { 8 } else { 18 };
    let total = |count: fn(&Coupling) -> usize| -> u128 {
        couplings.iter().map(|c| c.test.elements() as u128 * count(c) as u128).sum()
    };
    // Linear tetrahedra share each entry the most, among six or seven of them.
    ensure_host_memory(total(Pairing::count) / 8 * bytes)?;
    ensure_host_memory(8 * (total(|coupling| coupling.test.nodes()) + 2 * output.len as u128))?;
    ensure_host_memory(input.len as u128)?;

    let touches = Touches::new(&couplings, &output.constraints, output.len);
    let has_ones = operator.sides().identity_rows().is_some();
    let add_row = |row: usize, seen: &mut Vec<bool>, columns: &mut Vec<u32>| {
        let start = columns.len();
        columns.extend((has_ones && output.constraints.contains(row)).then_some(row as u32));
        for (coupling, element) in touches.of(row) {
            add_columns(&couplings[coupling], &input.constraints, element, seen, columns);
        }
        columns[start..].sort_unstable();
        for &column in &columns[start..] {
            seen[column as usize] = false;
        }
        columns.len() - start
    };
    if output.len > CHUNK {
        // Steps of the golden ratio fall in with no period of the numbering.
        let rows = (0..CHUNK)
            .map(|k| ((k as f64 * 0.618_033_988_75).fract() * output.len as f64) as usize);
        let mut seen = vec![false; input.len];
        let sampled: usize = rows.map(|row| add_row(row, &mut seen, &mut Vec::new())).sum();
        let what = "the estimated number of entries in a CSR matrix";
        let entries =
            checked_product(what, &[sampled, output.len / CHUNK], Restriction::MAX_NODES)?;
        ensure_host_memory(entries as u128 * bytes)?;
    }
    let chunk = |seen: &mut Vec<bool>, first: usize| {
        let rows = first..output.len.min(first + CHUNK);
        let mut columns = Vec::new();
        let lens: Vec<_> = rows.map(|row| add_row(row, seen, &mut columns)).collect();
        columns.shrink_to_fit();
        (lens, columns)
    };
    let firsts = (0..output.len).into_par_iter().step_by(CHUNK).with_min_len(16);
    let chunks: Vec<_> = operator
        .backend()
        .threads()
        .install(|| firsts.map_init(|| vec![false; input.len], chunk).collect());

    let mut offsets = Vec::with_capacity(output.len + 1);
    offsets.push(0);
    for len in chunks.iter().flat_map(|(lens, _)| lens) {
        offsets.push(offsets[offsets.len() - 1] + len);
    }
    let mut columns = Vec::with_capacity(offsets[output.len]);
    for (_, chunk) in chunks {
        columns.extend(chunk);
    }
    Ok((offsets, columns))
}

fn add_columns(
    coupling: &Coupling,
    constraints: &Constraints,
    element: usize,
    seen: &mut [bool],
    columns: &mut Vec<u32>,
) {
    for node in 0..coupling.trial.nodes() {
        unknowns(&coupling.trial, constraints, element, node, |column, _| {
            if !std::mem::replace(&mut seen[column], true) {
                columns.push(column as u32);
            }
        });
    }
}

/// The elements that add to each row.
struct Touches {
    starts: Vec<usize>,
    /// Each is `element * couplings + coupling`.
    keys: Vec<usize>,
    couplings: usize,
}

impl Touches {
    fn new(couplings: &[Coupling], constraints: &Constraints, rows: usize) -> Self {
        let each = |visit: &mut dyn FnMut(usize, usize)| {
            for (index, Coupling { test, .. }) in couplings.iter().enumerate() {
                for (element, node) in
                    (0..test.elements()).flat_map(|e| (0..test.nodes()).map(move |node| (e, node)))
                {
                    unknowns(test, constraints, element, node, |row, _| {
                        visit(row, element * couplings.len() + index)
                    });
                }
            }
        };
        let mut starts = vec![0; rows + 1];
        each(&mut |row, _| starts[row] += 1);
        for row in 0..rows {
            starts[row + 1] += starts[row];
        }
        // Each start is now its row's end, and moves back to where it belongs as the row is filled.
        let mut keys = vec![0; starts[rows]];
        each(&mut |row, key| {
            starts[row] -= 1;
            keys[starts[row]] = key;
        });
        Self { starts, keys, couplings: couplings.len() }
    }

    /// The couplings and elements of a row.
    fn of(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        self.keys[self.starts[row]..self.starts[row + 1]]
            .iter()
            .map(|key| (key % self.couplings, key / self.couplings))
    }
}

impl Operator {
    /// The number of entries in this operator's coordinate (COO) form, found without storing any.
    pub fn coo_len(&self) -> Result<usize> {
        let (input, output) = self.both_sides("assembly")?;
        let mut len =
            self.sides().identity_rows().map_or(0, |side| side.constraints.entries().count());
        for coupling in couplings(self)? {
            let is_whole =
                !coupling.test.addressing().constrained && !coupling.trial.addressing().constrained;
            if is_whole && coupling.is_direct() {
                let sizes = [coupling.test.elements(), Pairing::count(&coupling)];
                len += checked_product(
                    "the number of entries in a matrix",
                    &sizes,
                    isize::MAX as usize - len,
                )?;
            } else {
                each_entry(&coupling, [&output.constraints, &input.constraints], |_, _| len += 1);
            }
        }
        Ok(len)
    }

    /// The row and column of each value that [`Assembler::coo`](crate::Assembler::coo) computes.
    /// Values with the same row and column are to be summed.
    pub fn coo_indices(&self) -> Result<Vec<(usize, usize)>> {
        let (input, output) = self.both_sides("assembly")?;
        let len = self.coo_len()?;
        ensure_host_memory(len as u128 * size_of::<(usize, usize)>() as u128)?;
        let mut indices = Vec::with_capacity(len);
        for bilinear in Bilinear::terms(self)? {
            for coupling in super::by_rows(bilinear.couplings()).iter().flatten() {
                each_entry(coupling, [&output.constraints, &input.constraints], |row, column| {
                    indices.push((row, column))
                });
            }
        }
        let ones =
            self.sides().identity_rows().into_iter().flat_map(|side| side.constraints.entries());
        indices.extend(ones.map(|entry| (entry, entry)));
        Ok(indices)
    }
}

fn each_entry(
    coupling: &Coupling,
    constraints: [&Constraints; 2],
    mut visit: impl FnMut(usize, usize),
) {
    for element in 0..coupling.test.elements() {
        for pair in Pairing::pairs(coupling) {
            coupling.entries(constraints, element, pair, |row, column, _| visit(row, column))
        }
    }
}
