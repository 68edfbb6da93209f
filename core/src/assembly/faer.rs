//! Matrices and operators in faer's terms.

use faer::dyn_stack::{MemStack, StackReq};
use faer::matrix_free::LinOp;
use faer::sparse::{SparseRowMat, SymbolicSparseRowMat};
use faer::{MatMut, MatRef, Par};
use parking_lot::Mutex;
use quadrille_base::{Error, Result};

use crate::{CsrMatrix, Operator, Vector};

impl CsrMatrix {
    /// A copy as faer's matrix.
    pub fn to_faer(&self) -> Result<SparseRowMat<usize, f64>> {
        let (rows, width) = self.shape();
        let columns = self.columns().iter().map(|&column| column as usize).collect();
        let pattern = SymbolicSparseRowMat::new_checked(
            rows,
            width,
            self.row_offsets().to_vec(),
            None,
            columns,
        );
        Ok(SparseRowMat::new(pattern, self.values().to_vec()?))
    }
}

/// An operator as faer's matrix-free [`LinOp`], from [`Operator::as_faer`].
///
/// faer's vectors are on the host, so each apply copies them. Its interface has no errors: an apply
/// that fails gives NaN, and [`FaerOperator::check`] then says why.
#[derive(Debug)]
pub struct FaerOperator {
    operator: Operator,
    first_error: Mutex<Option<Error>>,
}

impl Operator {
    /// The operator's [`linear_part`](Self::linear_part), as faer's iterative solvers and eigensolvers take
    /// it. It follows the operator's data, and must lie on one rank.
    pub fn as_faer(&self) -> Result<FaerOperator> {
        if self.ghost_layout().is_some() {
            return Err(Error::wrong_ranks(
                "this operator spans ranks, and faer's inner products do not; use `fem::solve`",
            ));
        }
        Ok(FaerOperator { operator: self.linear_part()?, first_error: Mutex::new(None) })
    }
}

impl FaerOperator {
    /// The first error that an apply has met.
    pub fn check(&self) -> Result<()> {
        self.first_error.lock().clone().map_or(Ok(()), Err)
    }

    fn try_apply(&self, out: &mut MatMut<'_, f64>, rhs: MatRef<'_, f64>) -> Result<()> {
        let mut y = Vector::zeros(self.operator.backend(), out.nrows())?;
        for column in 0..rhs.ncols() {
            self.operator.apply(
                &Vector::from_fn(y.backend(), rhs.nrows(), |row| rhs[(row, column)])?,
                &mut y,
            )?;
            for (row, &value) in y.read()?.iter().enumerate() {
                out[(row, column)] = value;
            }
        }
        Ok(())
    }
}

impl LinOp<f64> for FaerOperator {
    fn apply_scratch(&self, _: usize, _: Par) -> StackReq {
        StackReq::EMPTY
    }

    fn nrows(&self) -> usize {
        self.operator.output_len()
    }

    fn ncols(&self) -> usize {
        self.operator.input_len()
    }

    fn apply(&self, mut out: MatMut<'_, f64>, rhs: MatRef<'_, f64>, _: Par, _: &mut MemStack) {
        if let Err(error) = self.try_apply(&mut out, rhs) {
            out.fill(f64::NAN);
            self.first_error.lock().get_or_insert(error);
        }
    }

    fn conj_apply(
        &self,
        out: MatMut<'_, f64>,
        rhs: MatRef<'_, f64>,
        par: Par,
        stack: &mut MemStack,
    ) {
        self.apply(out, rhs, par, stack);
    }
}
