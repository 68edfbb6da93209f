//! Arithmetic on small dense blocks, compiled once for each usual shape.
//!
//! A const parameter of 0 stands for a size that is known only at run time.

/// Evaluates `$body` with the constants `$rows` and `$columns` equal to the `$shape` if that is listed,
/// and with the widest vector instructions. They fuse nothing, so the result is the same without them.
macro_rules! specialize {
    ($shape:expr, [$([$r:literal, $c:literal]),*], |$rows:ident, $columns:ident| $body:expr) => {
        match $shape {
            $([$r, $c] => {
                const $rows: usize = $r;
                const $columns: usize = $c;
                $crate::block::vectorized(
                    #[inline(always)]
                    || $body,
                )
            })*
            _ => {
                const $rows: usize = 0;
                const $columns: usize = 0;
                $body
            }
        }
    };
}

/// The same for the blocks of a level's matrix.
macro_rules! for_square {
    ($shape:expr, |$size:ident| $body:expr) => {
        $crate::block::specialize!($shape, [[1, 1], [2, 2], [3, 3], [6, 6]], |$size, _SIZE| $body)
    };
}

/// The same for the blocks of a prolongation.
macro_rules! for_prolongation {
    ($shape:expr, |$fine:ident, $coarse:ident| $body:expr) => {
        $crate::block::specialize!(
            $shape,
            [[1, 1], [2, 3], [3, 3], [3, 6], [6, 6]],
            |$fine, $coarse| $body
        )
    };
}

pub(crate) use {for_prolongation, for_square, specialize};

/// Runs `work` with the widest vector instructions. The bound makes the closure an `FnOnce` and no more; any
/// other kind would be called through a shim that is not inlined, and so lacks those instructions.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// A size, as a constant where it is one.
#[inline(always)]
pub(crate) fn size<const N: usize>(actual: usize) -> usize {
    if N == 0 { actual } else { N }
}

/// `sum` += aᵀ b, where a is K × R and b is K × C, all by rows.
#[inline(always)]
pub(crate) fn add_transposed_product<const K: usize, const R: usize, const C: usize>(
    [inner, rows, columns]: [usize; 3],
    a: &[f64],
    b: &[f64],
    sum: &mut [f64],
) {
    if C == 0 {
        for k in 0..inner {
            for (i, sum) in sum[..rows * columns].chunks_exact_mut(columns).enumerate() {
                for (sum, b) in sum.iter_mut().zip(&b[k * columns..]) {
                    *sum += a[k * rows + i] * b;
                }
            }
        }
        return;
    }
    let a = &a[..K * R];
    let b: [[f64; C]; K] = std::array::from_fn(|k| std::array::from_fn(|j| b[k * C + j]));
    let sum = &mut sum[..R * C];
    for i in 0..R {
        let mut row: [f64; C] = std::array::from_fn(|j| sum[i * C + j]);
        for k in 0..K {
            for j in 0..C {
                row[j] += a[k * R + i] * b[k][j];
            }
        }
        sum[i * C..][..C].copy_from_slice(&row);
    }
}

/// 1/x, or 0 for 0: an unknown that the matrix does not touch is left alone.
#[inline(always)]
pub(crate) fn inverse(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.recip() }
}

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
