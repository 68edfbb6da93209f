//! A form whose active scalars read the nodes of a coarse space, in place of a fine one's.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};

use crate::operator::form::piece::Replacements;
use crate::operator::form::{Form, FormBuilder, Nodes, ScalarRef, Source, Sweeps, geometry};
use crate::operator::transfer;
use crate::space::Data;
use crate::{Basis, Quantity, Space};

/// A weighted sum of scalars.
pub(super) type Sum = Vec<(f64, ScalarRef)>;

impl Form {
    /// The form in which each active scalar is a sum of others. `expand` is also given 0 for an input and 1
    /// for an output. `constant` gives a passive scalar to add to an input. All outputs must be active.
    pub(super) fn rewritten(
        &self,
        mut expand: impl FnMut(&ScalarRef, usize) -> Result<Sum>,
        constant: impl Fn(&ScalarRef) -> Result<Option<ScalarRef>>,
    ) -> Result<Self> {
        let mut builder = FormBuilder::like(self);
        let mut arguments = Vec::new();
        for (scalar, port) in self.inputs.iter().zip(self.function.inputs()) {
            let mut sum = vec![(1.0, scalar.clone())];
            if scalar.is_active() {
                sum = expand(scalar, 0)?;
                sum.extend(constant(scalar)?.map(|scalar| (1.0, scalar)));
            }
            let term =
                |(weight, scalar)| (builder.ir.float(weight), builder.read(scalar, &port.name));
            let terms = Vec::from_iter(sum.into_iter().map(term));
            arguments.push(builder.ir.dot(terms));
        }
        let values = builder.splice(&self.function, &arguments);
        let mut outputs: Vec<(ScalarRef, &str, Vec<_>)> = Vec::new();
        for ((scalar, port), value) in self.outputs.iter().zip(self.function.outputs()).zip(values)
        {
            for (weight, scalar) in expand(scalar, 1)? {
                let term = (builder.ir.float(weight), value);
                match outputs.iter_mut().find(|(other, ..)| *other == scalar) {
                    Some((.., terms)) => terms.push(term),
                    None => outputs.push((scalar, &port.name, vec![term])),
                }
            }
        }
        for (scalar, name, terms) in outputs {
            let value = builder.ir.dot(terms);
            builder.write(scalar, name, value);
        }
        Ok(builder.finish())
    }
}

/// The coarse nodes behind a fine source. At scattered points the scalars are the nodes themselves, and
/// the matrix that interpolates them comes too.
type Lowered = (Nodes, Option<Arc<[f64]>>);

/// For each active scalar of a form, the same one of the interpolant of a coarse function.
pub(super) fn lowering<'a>(
    form: &'a Form,
    fine: &'a Space,
    coarse: &'a Space,
) -> impl FnMut(&ScalarRef, usize) -> Result<Sum> + 'a {
    let mut known = Replacements::<Source, Lowered>::default();
    move |scalar, _| {
        let (nodes, matrix) =
            known.of(&scalar.source, || coarse_nodes(form, scalar, fine, coarse))?;
        let Some(matrix) = matrix else {
            return Ok(vec![(1.0, nodes.scalar(scalar.component, scalar.quantity, scalar.index))]);
        };
        let count = nodes.restriction.nodes();
        let row = matrix[scalar.index * count..][..count].iter().enumerate();
        let term =
            |(node, &weight)| (weight, nodes.scalar(scalar.component, Quantity::Value, node));
        Ok(row.filter(|(_, weight)| **weight != 0.0).map(term).collect())
    }
}

/// The nodes of `coarse` on a form's elements, at the points of one of its active scalars.
fn coarse_nodes(form: &Form, scalar: &ScalarRef, fine: &Space, coarse: &Space) -> Result<Lowered> {
    let name = form.function.name();
    let Nodes { sweeps, restriction, .. } = scalar.nodes().expect("an active scalar is nodal");
    let is_scattered = *sweeps == geometry::each_node(restriction.nodes());
    if matches!(sweeps, Sweeps::Channels(_)) && !is_scattered {
        return Err(Error::bad_transfer(format!(
            "`{name}` cannot be coarsened: an active field of it has no basis"
        )));
    }
    let what = format_args!("the number of components of an active field of `{name}`");
    ensure_size(what, restriction.components(), "the coarse space has", coarse.components())?;
    let Some((index, elements)) = fine.locate(restriction, &form.domain.numbers) else {
        return Err(Error::bad_transfer(if fine.range().len() < fine.len() {
            format!(
                "`{name}` has an active field in another of the stacked spaces; coarsen an operator on one"
            )
        } else {
            format!(
                "an active field of `{name}` is not in the fine space; give the space that it was bound to"
            )
        }));
    };
    let block = &coarse.blocks[index];
    let own = match elements.iter().copied().eq(0..block.elements()) {
        true => block.restriction.clone(),
        false => block.restriction.subset(&elements)?,
    };
    if own.nodes() > restriction.nodes() {
        return Err(Error::bad_transfer(format!(
            "the coarse space is finer than the other, with {} nodes an element for {}; give the fine space first",
            own.nodes(),
            restriction.nodes()
        )));
    }
    let Sweeps::Basis(basis) = sweeps else {
        let matrix = transfer::matrix(block, &fine.blocks[index])?;
        let sweeps = geometry::each_node(own.nodes());
        return Ok((Nodes::new(Data::Active, own, sweeps), Some(matrix.into())));
    };
    let lower = match block.basis().filter(|own| own.element().is_none()) {
        Some(tables) if transfer::have_same_points(tables, basis) => tables.clone(),
        Some(tables) => {
            return Err(Error::bad_transfer(format!(
                "the coarse space has {tables}, at other points than `{name}`; tabulate it on {}",
                basis.quadrature()
            )));
        }
        None => Basis::new(block.element("a coarse operator")?, basis.quadrature())?,
    };
    if lower.mapping() != basis.mapping() {
        return Err(Error::bad_transfer(format!("{lower} is not of the same family as {basis}")));
    }
    let has_tables = lower.element().is_none() || basis.element().is_none();
    if has_tables && !transfer::spans(basis, &lower)? {
        return Err(Error::bad_transfer(format!(
            "{lower} has functions that {basis} lacks; give a coarse basis that lies in the fine one"
        )));
    }
    let lower = if lower.point_shape() == form.domain.points { lower } else { lower.dense()? };
    if lower.point_shape() != form.domain.points {
        return Err(Error::bad_transfer(format!(
            "{lower} is dense, and `{name}` is not; make the coarse basis with `Basis::from_line_tables`"
        )));
    }
    Ok((Nodes::new(Data::Active, own, Sweeps::Basis(lower)), None))
}
