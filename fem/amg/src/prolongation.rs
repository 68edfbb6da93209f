//! The prolongation from aggregates: first piecewise, and then smoothed.

use std::ops::Range;

use quadrille_base::Result;
use quadrille_sparse::{Array, Pattern, Rows, for_each_chunk, share};

use crate::aggregate::aggregate;
use crate::block::{add_transposed_product, dot, for_prolongation, inverse, size};
use crate::product::RowSum;
use crate::strength::Strength;
use crate::{Matrix, Modes};

/// The piecewise prolongation, which reproduces the modes exactly, and the modes of the coarse level.
///
/// Where an aggregate is too small to tell all the modes apart, some of its unknowns are left unused:
/// their columns are zero.
pub(crate) fn piecewise(strength: &Strength, modes: &Modes) -> Result<(Matrix, Modes)> {
    let b = strength.matrix.block[0];
    let m = modes.count;
    let (aggregates, count) = aggregate(strength)?;
    let starts = Array::from_fn(aggregates.len() + 1, |node| node)?;
    let members = Pattern { width: count, starts, columns: aggregates }.transposed()?.pattern;

    let mut values = Array::zeros(members.columns.len() * m * b)?;
    share(members.split(&mut values, m * b), Vec::new, |basis, (range, values)| {
        let mut blocks = values.chunks_exact_mut(m * b);
        for nodes in range.map(|aggregate| members.row(aggregate)) {
            let len = nodes.len() * b;
            basis.clear();
            basis.resize(m * len, 0.0);
            for (member, &node) in nodes.iter().enumerate() {
                // An unknown that is coupled to no other, as a fixed one is, needs only the smoother.
                for i in (0..b).filter(|&i| strength.is_coupled(node as usize, i, |_| true)) {
                    for k in 0..m {
                        basis[k * len + member * b + i] =
                            modes.values[(node as usize * b + i) * m + k];
                    }
                }
            }
            orthonormalize(basis, len);
            for (member, block) in (0..nodes.len()).zip(&mut blocks) {
                for k in 0..m {
                    for i in 0..b {
                        block[k * b + i] = basis[k * len + member * b + i];
                    }
                }
            }
        }
    });
    let restriction = Matrix::new([m, b], (members, values));

    let mut coarse = Array::<f64>::zeros(count * m * m)?;
    for_each_chunk(&mut coarse, m * m, |range, coarse| {
        for (aggregate, coarse) in range.zip(coarse.chunks_exact_mut(m * m)) {
            for (node, block) in restriction.row(aggregate) {
                for k in 0..m {
                    for i in 0..b {
                        let fine = &modes.values[(node * b + i) * m..][..m];
                        for (coarse, fine) in coarse[k * m..].iter_mut().zip(fine) {
                            *coarse += block[k * b + i] * fine;
                        }
                    }
                }
            }
        }
    });
    Ok((restriction.transposed()?, Modes { count: m, values: coarse }))
}

/// Gram-Schmidt, twice over, on vectors of `len` that lie end to end. One that adds nothing becomes zero.
fn orthonormalize(vectors: &mut [f64], len: usize) {
    for first in (0..vectors.len()).step_by(len) {
        let (units, rest) = vectors.split_at_mut(first);
        let vector = &mut rest[..len];
        let before = dot(vector, vector).sqrt();
        for unit in units.chunks_exact(len).chain(units.chunks_exact(len)) {
            let overlap = dot(unit, vector);
            for (x, unit) in vector.iter_mut().zip(unit) {
                *x -= overlap * unit;
            }
        }
        let length = dot(vector, vector).sqrt();
        let scale = if length > 1e-9 * before { length.recip() } else { 0.0 };
        for x in vector {
            *x *= scale;
        }
    }
}

/// (I − ω D⁻¹A) P, with the ω that damps the upper two thirds of the spectrum best.
pub(crate) fn smoothed(strength: &Strength, piecewise: &Matrix) -> Result<Matrix> {
    let [b, m] = piecewise.block;
    let shape = [strength.matrix.height(), piecewise.pattern.width];
    let scratch = || RowSum::new(shape[1], b * m);
    let rows =
        Pattern::from_rows(shape, b * m, scratch, |sum, range, rows| match &strength.kept {
            Some(kept) => filtered_rows(strength, kept, piecewise, range, sum, rows),
            None => for_prolongation!(piecewise.block, |B, M| whole_rows::<B, M>(
                strength, piecewise, range, sum, rows
            )),
        })?;
    Ok(Matrix::new(piecewise.block, rows))
}

fn damping(strength: &Strength) -> f64 {
    4.0 / 3.0 * inverse(strength.radius)
}

fn filtered_rows(
    strength: &Strength,
    kept: &[u8],
    piecewise: &Matrix,
    range: Range<usize>,
    sum: &mut RowSum,
    rows: &mut Rows<f64>,
) {
    let damping = damping(strength);
    let mut terms = Vec::new();
    for row in range {
        let entries = strength.matrix.row_of::<1, 1>(row);
        let scale = -damping * inverse(strength.diagonal[row]);
        if terms.len() < entries.len() + 2 {
            terms.resize(entries.len() + 2, (0, 0.0));
        }
        // The kept entries are packed first, since no branch could foresee them.
        terms[0] = (row, 1.0 + scale * strength.diagonal[row]);
        let mut len = 1;
        for ((column, value), &flag) in entries.zip(&kept[strength.matrix.pattern.range(row)]) {
            terms[len] = (column, scale * value[0]);
            len += usize::from(flag);
        }
        for &(column, factor) in &terms[..len] {
            sum.add(1, piecewise.row_of::<1, 1>(column), |value, sum| sum[0] += factor * value[0]);
        }
        sum.finish(rows);
    }
}

#[inline(always)]
fn whole_rows<const B: usize, const M: usize>(
    strength: &Strength,
    piecewise: &Matrix,
    range: Range<usize>,
    sum: &mut RowSum,
    rows: &mut Rows<f64>,
) {
    let b = size::<B>(piecewise.block[0]);
    let m = size::<M>(piecewise.block[1]);
    let damping = damping(strength);
    let scales = &mut vec![0.0; b][..b];
    let factor = &mut vec![0.0; b * b][..b * b];
    for row in range {
        for i in 0..b {
            scales[i] = -damping * inverse(strength.diagonal[row * b + i]);
        }
        for (column, block) in piecewise.row_of::<B, M>(row) {
            sum.add_block(column, block.iter().copied());
        }
        for (column, block) in strength.matrix.row_of::<B, B>(row) {
            if block.iter().all(|&value| value == 0.0) {
                continue;
            }
            for i in 0..b {
                for j in 0..b {
                    factor[j * b + i] = scales[i] * block[i * b + j];
                }
            }
            sum.add(
                b * m,
                piecewise.row_of::<B, M>(column),
                #[inline(always)]
                |block, sum| add_transposed_product::<B, B, M>([b, b, m], factor, block, sum),
            );
        }
        sum.finish(rows);
    }
}
