//! The inverse of an operator's diagonal, or of its blocks at each node.

use quadrille_core::field::{State, Stored, Value};
use quadrille_core::nalgebra::{SMatrix, SVector};
use quadrille_core::{
    Assembler, Backend, Bind, Layout, Operator, Pointwise, QFunction, Restriction, Shared, Space,
    Vector, qfunction, tensor,
};

use crate::solve::{LinearOperator, Preconditioner, ensure_lengths, ensure_on};
use crate::{Error, FunctionSpace, Result};

/// M = diag(A)⁻¹. An unknown whose diagonal entry is zero is left as it is.
pub struct Jacobi {
    assembler: Assembler,
    invert: Pointwise,
    scale: Pointwise,
    pub(super) inverse: Vector,
}

impl Jacobi {
    /// The preconditioner of a linear operator.
    pub fn new(operator: &Operator) -> Result<Self> {
        let mut jacobi = Self::before_update(operator.backend(), Assembler::diagonal(operator)?)?;
        jacobi.update().map(|()| jacobi)
    }

    /// One that has no values until it is updated.
    pub(super) fn before_update(backend: &Backend, assembler: Assembler) -> Result<Self> {
        Ok(Self {
            invert: Pointwise::new(backend, &invert::qfunction()?)?,
            scale: Pointwise::new(backend, &scale::qfunction()?)?,
            inverse: Vector::blank(backend, assembler.len())?,
            assembler,
        })
    }
}

impl LinearOperator for Jacobi {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        ensure_lengths(self.inverse.len(), x, y)?;
        Ok(self.scale.apply(scale::Vectors { inverse: &self.inverse, x, out: y })?)
    }
}

impl Preconditioner for Jacobi {
    fn update(&mut self) -> Result<()> {
        self.assembler.assemble(&mut self.inverse)?;
        Ok(self.invert.apply(invert::Vectors { diagonal: &mut self.inverse })?)
    }
}

#[qfunction]
fn invert(diagonal: &mut State<f64>) {
    diagonal.0 = if diagonal.0 == 0.0 { 1.0 } else { 1.0 / diagonal.0 };
}

#[qfunction]
fn scale(inverse: Stored<f64>, x: Stored<f64>) -> Stored<f64> {
    Stored(inverse.0 * x.0)
}

/// The inverse of the blocks that couple the components at each node, of which there may be 1 to 6.
pub struct BlockJacobi {
    assembler: Assembler,
    blocks: Shared<Vector>,
    solve: Operator,
}

impl BlockJacobi {
    /// The preconditioner of a linear operator on `space`.
    pub fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        ensure_on(operator, space)?;
        let backend = operator.backend();
        let components = space.components();
        let function = block_solver(components)?;
        let nodes = space.len() / components;
        let at_nodes = |width| -> Result<_> {
            Ok(Space::nodal(Restriction::strided(
                nodes,
                1,
                width,
                Layout::interleaved(nodes, width),
            )?))
        };
        let blocks = Shared::new(Vector::zeros(backend, space.len() * components)?);
        let vectors = at_nodes(components)?;
        let matrices = at_nodes(components.pow(2))?;
        let data: [&dyn Bind; 3] = [&matrices.field(&blocks), &vectors, &vectors];
        let solve = Operator::new(backend, (&function, &data[..]))?;
        let mut jacobi = Self { assembler: Assembler::block_diagonal(operator)?, blocks, solve };
        jacobi.update().map(|()| jacobi)
    }
}

impl LinearOperator for BlockJacobi {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        ensure_lengths(self.solve.input_len(), x, y)?;
        Ok(self.solve.apply(x, y)?)
    }
}

impl Preconditioner for BlockJacobi {
    fn update(&mut self) -> Result<()> {
        Ok(self.assembler.assemble(&mut *self.blocks.write()?)?)
    }
}

fn block_solver(components: usize) -> Result<QFunction> {
    let function = match components {
        1 => solve_block::qfunction::<1>(),
        2 => solve_block::qfunction::<2>(),
        3 => solve_block::qfunction::<3>(),
        4 => solve_block::qfunction::<4>(),
        5 => solve_block::qfunction::<5>(),
        6 => solve_block::qfunction::<6>(),
        _ => {
            return Err(Error::invalid(format!(
                "point-block Jacobi takes up to 6 components, not {components}; use `Jacobi`"
            )));
        }
    };
    Ok(function?)
}

/// The inverse depends on passive data alone, so the operator stores it where that pays.
#[qfunction]
fn solve_block<const N: usize>(
    block: Value<[[f64; N]; N]>,
    x: Value<SVector<f64, N>>,
) -> Value<SVector<f64, N>> {
    let matrix = SMatrix::<f64, N, N>::from_fn(|row, column| block.0[row][column]);
    Value(tensor::inverse(&matrix) * x.0)
}

impl std::fmt::Debug for Jacobi {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jacobi").field("len", &self.inverse.len()).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for BlockJacobi {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BlockJacobi").field("len", &self.solve.input_len()).finish_non_exhaustive()
    }
}
