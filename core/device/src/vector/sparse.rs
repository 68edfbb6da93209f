//! A sparse matrix where a device computes.

use parking_lot::Mutex;
use quadrille_base::{Error, Result, checked_product, ensure_size};
use quadrille_element::plan::SparseProduct;
use quadrille_ir::Parameters;
use rayon::prelude::*;

use super::PendingErrors;
use crate::device::{Access, Argument, Kernel, Launch, Serving};
use crate::{Backend, Vector};

/// The indices that one thread converts at a time.
const CHUNK: usize = 1 << 15;

/// What a [`SparseMatrix`] does to y: yᵢ = `kept` yᵢ + `own` xᵢ + `weight` sᵢ (bᵢ − (A x)ᵢ).
///
/// That is a product, a residual, or a step of a polynomial smoother.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Relaxation<'a> {
    /// If it is 0, y may hold anything.
    pub kept: f64,
    pub own: f64,
    pub weight: f64,
    /// Zero if it is absent.
    pub x: Option<&'a Vector>,
    /// Zero if it is absent.
    pub b: Option<&'a Vector>,
    /// The sᵢ, which are 1 if it is absent.
    pub scales: Option<&'a Vector>,
}

/// A matrix in compressed rows of blocks, on a backend that has
/// [`sparse_products`](crate::plugin::Capabilities::sparse_products).
#[doc(hidden)]
pub struct SparseMatrix {
    // Declared first, so that the kernel is dropped before its device.
    kernel: Mutex<(Box<dyn Kernel>, Parameters)>,
    product: SparseProduct,
    /// The number of columns of numbers.
    width: usize,
    indices: Vector,
    values: Vector,
}

impl SparseMatrix {
    /// The matrix of zeros with blocks of this shape in these places, and `width` columns of them.
    pub fn new(
        backend: &Backend,
        (starts, columns): (&[usize], &[u32]),
        width: usize,
        block: [usize; 2],
        is_single: bool,
    ) -> Result<Self> {
        let blocks = checked_product(
            "the number of blocks in a matrix",
            &[columns.len()],
            u32::MAX as usize,
        )?;
        let entries = checked_product(
            "the size of a matrix",
            &[blocks, block[0], block[1]],
            isize::MAX as usize,
        )?;
        let mut indices = Vector::blank(backend, (starts.len() + blocks).div_ceil(2))?;
        let is_valid = {
            let words = &mut *indices.write()?;
            let (own_starts, own_columns) =
                bytemuck::cast_slice_mut(words).split_at_mut(starts.len());
            backend.threads().install_if(blocks > CHUNK, || {
                let tasks = own_starts.par_iter_mut().zip(starts).with_min_len(CHUNK);
                tasks.for_each(|(own, &start): (&mut u32, _)| *own = start as u32);
                let chunks = own_columns.par_chunks_mut(CHUNK).zip(columns.par_chunks(CHUNK));
                let copy = |(own, columns): (&mut [u32], &[u32])| {
                    own[..columns.len()].copy_from_slice(columns);
                    (columns.iter().fold(0, |most, &column| column.max(most)) as usize) < width
                };
                chunks.map(copy).reduce(|| true, |a, b| a && b)
            })
        };
        if !(is_valid && starts.is_sorted() && starts.last() == Some(&blocks)) {
            return Err(Error::bad_matrix("a sparse matrix has an index that is out of range"));
        }
        let product = SparseProduct::new(starts.len() - 1, blocks, block, is_single);
        let size = |count, per_block| {
            checked_product("the size of a matrix", &[count, per_block], u32::MAX as usize)
        };
        let words = if is_single { entries.div_ceil(2) } else { entries };
        Ok(Self {
            kernel: Mutex::new((
                backend.device().compile_product(&product)?,
                Parameters::default(),
            )),
            width: size(width, block[1])?,
            values: Vector::zeros(backend, size(product.rows, block[0])? + words)?,
            indices,
            product,
        })
    }

    /// Lets `write` give every row's scale and every entry, as [`SparseProduct`] lays them out.
    pub fn set_values(&mut self, write: impl FnOnce(&mut [f64], &mut [f64])) -> Result<()> {
        let mut values = self.values.write()?;
        let (scales, entries) = values.split_at_mut(self.product.rows * self.product.block[0]);
        write(scales, entries);
        Ok(())
    }

    /// Changes `y`, in one kernel.
    #[track_caller]
    pub fn apply(&self, relaxation: Relaxation<'_>, y: &mut Vector) -> Result<()> {
        let Relaxation { kept, own, weight, x, b, scales } = relaxation;
        let backend = self.values.backend();
        let height = self.product.rows * self.product.block[0];
        if own != 0.0 && (x.is_none() || self.width < height) {
            return Err(Error::bad_matrix("only a square matrix can add its input to its output"));
        }
        let _serving = Serving::caller();
        let mut errors = PendingErrors::default();
        let mut outcome = Ok(());
        let vectors = [(x, self.width), (b, height), (scales, height), (Some(&*y), height)];
        for (index, (vector, len)) in vectors.into_iter().enumerate() {
            let Some(vector) = vector else { continue };
            backend.ensure_owns("a vector of a sparse product", vector.backend())?;
            ensure_size("the length of a vector", vector.len(), "the matrix needs", len)?;
            if index < 3 || kept != 0.0 {
                outcome = outcome.and(vector.pass_pending(&mut errors));
            }
        }
        if let Err(error) = &outcome {
            errors.invalidate(error.clone());
        } else if height > 0 {
            let read = |vector: Option<&Vector>| match vector.filter(|vector| !vector.is_empty()) {
                Some(vector) => vector.argument(),
                None => Ok(Argument::new(std::ptr::null_mut(), 0, Access::Read)),
            };
            let access = if kept == 0.0 { Access::Overwrite } else { Access::Update };
            let arguments = [
                self.indices.argument()?,
                self.values.argument()?,
                read(x)?,
                read(b)?,
                read(scales)?,
                y.argument_mut(access)?,
            ];
            let (kernel, parameters) = &mut *self.kernel.lock();
            parameters.words.clear();
            parameters.words.extend([kept, own, weight].map(f64::to_bits));
            // SAFETY: `new` checked the indices, which have not changed since, and the lengths and the backend
            // were checked above. `y` is borrowed exclusively, so it overlaps no other argument.
            unsafe { kernel.run(&Launch::new(&arguments, &[parameters], 0))? };
        }
        y.set_pending(errors);
        backend.postponed(outcome)
    }
}
