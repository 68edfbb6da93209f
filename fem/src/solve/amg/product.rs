//! A level's matrices as maps between a backend's vectors.

use parking_lot::Mutex;
use quadrille_amg::{Matrix, Packed, Precision, pack_rows};
use quadrille_core::{Backend, Halo, Relaxation, SparseMatrix, Vector};

use crate::Result;
use crate::solve::LinearOperator;

/// The host shares a product between its threads from this many rows.
const PARALLEL_ROWS: usize = 4096;

pub(super) struct Product {
    local: Local,
    /// The rows and columns of a block.
    block: [usize; 2],
    /// On several ranks, the side that has ghosts, and a vector for all its local nodes.
    ghosts: Option<(Side, Halo, Mutex<Vector>)>,
    pub backend: Backend,
}

enum Local {
    Device(SparseMatrix, Precision),
    /// For a backend with no sparse products of its own.
    Host(Packed),
}

/// Of a matrix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Rows,
    Columns,
}

impl Product {
    pub fn new(backend: &Backend, matrix: &Matrix, precision: Precision) -> Result<Self> {
        let local = if backend.capabilities().sparse_products {
            let pattern = &matrix.pattern;
            let indices = (&pattern.starts[..], &pattern.columns[..]);
            let is_single = precision == Precision::Single;
            let mut own =
                SparseMatrix::new(backend, indices, pattern.width, matrix.block, is_single)?;
            own.set_values(|scales, values| pack_rows(matrix, precision, scales, values))?;
            Local::Device(own, precision)
        } else {
            Local::Host(Packed::new(matrix, precision)?)
        };
        Ok(Self { local, block: matrix.block, ghosts: None, backend: backend.clone() })
    }

    /// For a rank's part of a matrix, one `side` of which is the local nodes of a `halo`.
    pub fn across(backend: &Backend, matrix: &Matrix, side: Side, halo: &Halo) -> Result<Self> {
        let len = match side {
            Side::Rows => matrix.unknowns(),
            Side::Columns => matrix.pattern.width * matrix.block[1],
        };
        let ghosts = Some((side, halo.clone(), Mutex::new(Vector::zeros(backend, len)?)));
        Ok(Self { ghosts, ..Self::new(backend, matrix, Precision::Double)? })
    }

    /// Takes the values of a matrix with the same pattern.
    pub fn refill(&mut self, matrix: &Matrix) -> Result<()> {
        match &mut self.local {
            Local::Device(own, precision) => {
                own.set_values(|scales, values| pack_rows(matrix, *precision, scales, values))?;
            }
            Local::Host(own) => own.refill(matrix),
        }
        Ok(())
    }

    /// y += A x
    pub fn apply_add(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.relax(Relaxation { kept: 1.0, weight: -1.0, x: Some(x), ..Relaxation::default() }, y)
    }

    /// Where the rows have ghosts, it must be a plain product. Collective.
    pub fn relax(&self, relaxation: Relaxation<'_>, y: &mut Vector) -> Result<()> {
        let Some(((side, halo, extended), x)) = self.ghosts.as_ref().zip(relaxation.x) else {
            return self.relax_here(relaxation, y);
        };
        let extended = &mut *extended.lock();
        if *side == Side::Rows {
            self.relax_here(relaxation, extended)?;
            return exchange(extended, y, |local| Ok(halo.sum(local, self.block[0])?));
        }
        exchange(x, extended, |owned| Ok(halo.spread(owned, self.block[1])?))?;
        self.relax_here(Relaxation { x: Some(extended), ..relaxation }, y)
    }

    fn relax_here(&self, relaxation: Relaxation<'_>, y: &mut Vector) -> Result<()> {
        match &self.local {
            Local::Device(matrix, _) => Ok(matrix.apply(relaxation, y)?),
            Local::Host(matrix) => match relax_on_host(matrix, relaxation, y) {
                Err(error) if self.backend.postpones(&error) => {
                    y.invalidate(error);
                    Ok(())
                }
                outcome => Ok(outcome?),
            },
        }
    }
}

impl LinearOperator for Product {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.relax(Relaxation { weight: -1.0, x: Some(x), ..Relaxation::default() }, y)
    }
}

fn relax_on_host(
    matrix: &Packed,
    relaxation: Relaxation<'_>,
    y: &mut Vector,
) -> quadrille_core::Result<()> {
    let Relaxation { kept, own, weight, x, b, scales } = relaxation;
    let x = x.map(Vector::read).transpose()?;
    let b = b.map(Vector::read).transpose()?;
    let scales = scales.map(Vector::read).transpose()?;
    let threads = y.backend().threads().clone();
    let y = &mut *if kept == 0.0 { y.write()? } else { y.read_write()? };
    let [x, b, scales] = [&x, &b, &scales].map(|view| view.as_deref());
    threads.install_under_lock(y.len() > PARALLEL_ROWS, || {
        matrix.apply_with(x, y, &|first, products, y| {
            for ((row, product), y) in (first..).zip(products).zip(y) {
                let residual = b.map_or(0.0, |b| b[row]) - product;
                let change = weight * scales.map_or(1.0, |scales| scales[row]) * residual;
                let own = x.filter(|_| own != 0.0).map_or(0.0, |x| own * x[row]);
                *y = change + own + if kept == 0.0 { 0.0 } else { kept * *y };
            }
        });
    });
    Ok(())
}

/// Sets `y` to what a `collective` call makes of `x`. If a failed point has spoilt `x`, the other ranks go on
/// with NaN, and `y` is spoilt too.
fn exchange(
    x: &Vector,
    y: &mut Vector,
    collective: impl FnOnce(&[f64]) -> Result<Vec<f64>>,
) -> Result<()> {
    match x.read() {
        Err(error) if x.backend().postpones(&error) => {
            collective(&vec![f64::NAN; x.len()])?;
            y.invalidate(error);
        }
        values => {
            let result = collective(&values?)?;
            y.write()?.copy_from_slice(&result);
        }
    }
    Ok(())
}
