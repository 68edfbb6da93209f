//! From values at quadrature points to a field that can be shown or probed.

use std::sync::Arc;

use nalgebra::{Cholesky, DMatrix, Dyn};
use quadrille_core::vectors::{magnitude, minus};
use quadrille_core::{Element, PointData, Quadrature, Quantity, Vector};

use super::FunctionSpace;
use super::nodes::{Family, Nodes};
use crate::{Error, Result};

impl FunctionSpace {
    /// The discontinuous field of `order` that is nearest, in each reference cell's L² norm, to data
    /// at this space's points, such as plastic strain. Its space has a component for each scalar.
    ///
    /// Data on some of the cells gives zero on the others.
    pub fn project(&self, data: &PointData, order: usize) -> Result<(Self, Vector)> {
        self.mesh().ensure_holds(data)?;
        let values = self.mesh().point_values(data)?;
        let number = || Nodes::new(self.mesh(), Family::Discontinuous, order);
        let nodes = Arc::new(self.backend.threads().install(number)?);
        let scalars = data.scalars();
        let target = Self::on_nodes(&self.backend, nodes, self.geometries.clone())?;
        let target = target.with_components(scalars)?;
        let projectors = target.nodes.blocks.iter().map(|block| {
            projector(&block.element, &self.integration.rule(self.mesh(), block.element.cell())?)
        });
        let projectors = projectors.collect::<Result<Vec<_>>>()?;

        let mut vector = target.zeros()?;
        let mut rest = &values[..];
        let mut field = vector.read_write()?;
        for (cell, points) in data.elements() {
            let fits = |&(block, _): &(usize, usize)| projectors[block].nrows() == points;
            let (block, index) = self.mesh().block_of(cell).filter(fits).ok_or_else(|| {
                Error::bad_space(format!(
                    "the data has {points} point(s) in cell {cell}, unlike this space; make it on \
                     this space or on some of its cells"
                ))
            })?;
            let own;
            (own, rest) = rest.split_at(points * scalars);
            let nodes = target.nodes.blocks[block].offsets(index);
            for (&node, weights) in nodes.iter().zip(projectors[block].as_slice().chunks(points)) {
                let sums = &mut field[node as usize * scalars..][..scalars];
                for (weight, at_point) in weights.iter().zip(own.chunks(scalars)) {
                    for (sum, value) in sums.iter_mut().zip(at_point) {
                        *sum += weight * value;
                    }
                }
            }
        }
        for rule in data.quadratures() {
            if !has_same_points(rule, &self.integration.rule(self.mesh(), rule.cell())?) {
                return Err(Error::bad_space(
                    "the data is at the points of another quadrature; make it on this space or on some \
                     of its cells",
                ));
            }
        }
        Ok((target, vector))
    }
}

/// Whether two rules have the same reference points, to rounding.
fn has_same_points(a: &Quadrature, b: &Quadrature) -> bool {
    let is_near = |(&x, &y)| magnitude(minus(x, y)) < 1e-12;
    a.len() == b.len() && a.points().iter().zip(b.points()).all(is_near)
}

/// W B (Bᵀ W B)⁻¹: for each node, a column of weights for the values at the points.
fn projector(element: &Element, rule: &Quadrature) -> Result<DMatrix<f64>> {
    let table = element.tabulate(Quantity::Value, rule.points())?;
    let nodes = element.len();
    let points = rule.len();
    let values = DMatrix::from_row_slice(points, nodes, table.as_slice());
    let weighted = DMatrix::from_fn(nodes, points, |i, q| rule.weights()[q] * values[(q, i)]);
    let mass = &weighted * &values;
    let floor = 1e-5 * mass.diagonal().min().sqrt();
    let is_regular = |factor: &Cholesky<f64, Dyn>| factor.l_dirty().diagonal().min() > floor;
    let factor = mass.cholesky().filter(|factor| points >= nodes && is_regular(factor));
    let factor = factor.ok_or_else(|| {
        Error::bad_space(format!("{rule} does not determine {element}; project to a lower order"))
    })?;
    Ok(factor.solve(&weighted).transpose())
}
