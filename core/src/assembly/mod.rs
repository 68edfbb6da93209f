//! Diagonals and matrices of linear operators, computed where the operator runs.
//!
//! The pointwise matrix comes from differentiating the QFunction. Whatever is assembled from it is
//! the output of another operator, with no input, so backends need nothing more to assemble.

mod coupling;
mod csr;
#[cfg(feature = "faer")]
mod faer;
mod host;
mod local;
mod pairing;
mod pieces;
mod ranks;
mod routing;
mod sparsity;

use coupling::{Bilinear, Coupling};
pub use csr::{CsrMatrix, SparseIndex};
#[cfg(feature = "faer")]
pub use faer::FaerOperator;
pub use host::HostMatrix;
pub use local::DenseMatrices;
use pairing::{MatrixForm, Pairing};
use ranks::Collector;
pub use ranks::RankPart;
use routing::{Places, Router};

use crate::operator::ScalarRef;
use crate::plugin::Access;
use crate::{Operator, Restriction, Vector};
use quadrille_base::{Error, Result, checked_product, ensure_size};
use quadrille_sparse::{Meeting, Meetings};

/// Computes values of a linear operator's matrix, again and again, with the symbolic work done once.
///
/// It follows the operator's data as that changes, and shares its stored factors. For a nonlinear
/// operator, assemble [`Operator::linearize`]. Constrained rows and columns are as in an apply.
#[derive(Debug)]
pub struct Assembler(Operator, Option<Collector>);

impl Assembler {
    /// For the diagonal of a square operator.
    pub fn diagonal(operator: &Operator) -> Result<Self> {
        let len = square_len(operator, "a diagonal")?;
        if let Some(across_ranks) = Collector::around(operator, Self::diagonal)? {
            return Ok(across_ranks);
        }
        let locate = |row, column| Ok((row == column).then_some(row));
        Self::near_diagonal(
            operator,
            Router::new(operator, Places::Found(&locate), len)?,
            &|entry| entry,
            true,
        )
    }

    /// For the blocks that join the components of each node, ordered by node, then row, then column.
    /// The operator's active fields must be in one space, with a blocked or interleaved layout or that of
    /// an E-vector.
    pub fn block_diagonal(operator: &Operator) -> Result<Self> {
        let len = square_len(operator, "a point-block diagonal")?;
        if let Some(across_ranks) = Collector::around(operator, Self::block_diagonal)? {
            return Ok(across_ranks);
        }
        let scalars =
            operator.planned().iter().flat_map(|form| form.inputs.iter().chain(&form.outputs));
        let mut layouts = scalars
            .filter_map(ScalarRef::active_restriction)
            .filter(|restriction| restriction.combinations.is_none())
            .map(Restriction::node_blocks);
        let first = layouts.next().flatten();
        let Some(layout) = first.filter(|_| layouts.all(|other| other == first)) else {
            return Err(Error::bad_matrix(
                "a point-block diagonal needs all active fields in one space, whose layout is blocked or \
                 interleaved, as a whole or element by element",
            ));
        };
        let size = layout.components;
        let locate = |row, column| {
            let (node, i) = layout.node_of(row);
            let (other, j) = layout.node_of(column);
            Ok((node == other).then_some((node * size + i) * size + j))
        };
        let len = checked_product(
            "the length of a point-block diagonal",
            &[len, size],
            isize::MAX as usize,
        )?;
        Self::near_diagonal(
            operator,
            Router::new(operator, Places::Found(&locate), len)?,
            &|entry| layout.node_of(entry).0,
            false,
        )
    }

    /// For the entries whose row and column `site` takes to the same place. If `is_diagonal`, that is
    /// where the entry goes, and the operator's own restriction can take it there.
    fn near_diagonal(
        operator: &Operator,
        mut router: Router<'_>,
        site: &(dyn Fn(usize) -> usize + Sync),
        is_diagonal: bool,
    ) -> Result<Self> {
        let mut meetings = Meetings::default();
        for bilinear in Bilinear::terms(operator)? {
            let couplings = bilinear.couplings();
            let mut parts = Vec::new();
            let mut own: Option<MatrixForm> = None;
            for coupling in &couplings {
                let constraints = router.constraints;
                let meeting = operator.backend().threads().install(|| {
                    let evident = meetings.evident([&coupling.test, &coupling.trial], is_diagonal);
                    evident
                        .filter(|_| !bilinear.is_tied)
                        .unwrap_or_else(|| coupling.meeting(constraints, site))
                });
                let is_direct = coupling.is_direct();
                let near = if coupling.mixes_nodes() { Pairing::band } else { Pairing::diagonal };
                match (meeting, near(coupling)) {
                    (Meeting::None, _) => {}
                    (Meeting::Same, Some(pairing))
                        if is_diagonal && is_direct && coupling.test.is(&coupling.trial) =>
                    {
                        let form =
                            own.get_or_insert_with(|| MatrixForm::new(&bilinear, "diagonal"));
                        form.write(&pairing, coupling.test.with_transform(None));
                    }
                    (Meeting::Same, Some(pairing)) => parts.push((coupling, pairing)),
                    _ => parts.push((coupling, Pairing::all(coupling)?)),
                }
            }
            if let Some(form) = own {
                router.push(form.finish());
            }
            router.add(&bilinear, "diagonal", &parts)?;
        }
        Ok(Self(router.finish()?, None))
    }

    /// For the coordinate (COO) form, whose rows and columns are [`Operator::coo_indices`].
    pub fn coo(operator: &Operator) -> Result<Self> {
        Self::whole(operator, Places::InTurn, operator.coo_len()?)
    }

    /// For the values of a compressed sparse row (CSR) pattern of the caller's, with 32- or 64-bit
    /// indices. Columns may come in any order. The pattern may hold more entries than the operator
    /// has, and one that it lacks is an error.
    pub fn csr<O: SparseIndex, C: SparseIndex>(
        operator: &Operator,
        row_offsets: &[O],
        columns: &[C],
    ) -> Result<Self> {
        let pattern = csr::Pattern::new(operator, row_offsets, columns)?;
        Self::whole(
            operator,
            Places::Found(&|row, column| pattern.locate(row, column).map(Some)),
            columns.len(),
        )
    }

    fn whole(operator: &Operator, places: Places<'_>, len: usize) -> Result<Self> {
        let mut router = Router::new(operator, places, len)?;
        for bilinear in Bilinear::terms(operator)? {
            router.add_whole(&bilinear)?;
        }
        Ok(Self(router.finish()?, None))
    }

    /// As [`Operator::prepare`].
    #[doc(hidden)]
    pub fn prepare(&self) -> Result<()> {
        self.0.prepare()
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.1.as_ref().map_or(self.0.output_len(), |collector| collector.len)
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values, in a new vector.
    #[track_caller]
    pub fn values(&self) -> Result<Vector> {
        let mut values = Vector::blank(self.0.backend(), self.len())?;
        self.assemble(&mut values).map(|()| values)
    }

    /// Overwrites `values`.
    #[track_caller]
    pub fn assemble(&self, values: &mut Vector) -> Result<()> {
        self.run(values, Access::Overwrite)
    }

    /// Adds into `values`.
    #[track_caller]
    pub fn assemble_add(&self, values: &mut Vector) -> Result<()> {
        self.run(values, Access::Update)
    }

    #[track_caller]
    fn run(&self, values: &mut Vector, access: Access) -> Result<()> {
        match &self.1 {
            Some(collector) => collector.run(&self.0, values, access),
            None => self.0.run(None, Some(values), access),
        }
    }
}

/// Couplings grouped by test component. Each group is one kernel, which bounds what an element holds at once.
fn by_rows(couplings: Vec<Coupling>) -> Vec<Vec<Coupling>> {
    let mut rows: Vec<Vec<Coupling>> = Vec::new();
    for coupling in couplings {
        match rows.iter_mut().find(|row| row[0].test.is(&coupling.test)) {
            Some(row) => row.push(coupling),
            None => rows.push(vec![coupling]),
        }
    }
    rows
}

fn square_len(operator: &Operator, purpose: &str) -> Result<usize> {
    let (input, output) = operator.both_sides(purpose)?;
    let reason = format_args!("{purpose} needs a square operator, and its number of columns is");
    ensure_size(
        format_args!("the number of rows of `{}`", operator.name()),
        output.len,
        reason,
        input.len,
    )?;
    Ok(input.len)
}

impl Operator {
    /// The diagonal of a linear operator. To compute it repeatedly, keep an [`Assembler::diagonal`].
    #[track_caller]
    pub fn diagonal(&self) -> Result<Vector> {
        Assembler::diagonal(self)?.values()
    }

    /// The point-block diagonal of a linear operator, as [`Assembler::block_diagonal`] describes it.
    #[track_caller]
    pub fn block_diagonal(&self) -> Result<Vector> {
        Assembler::block_diagonal(self)?.values()
    }
}
