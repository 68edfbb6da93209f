//! Checking that all of an operator's fields speak of the same elements and points.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};
use quadrille_device::vector::launch::ElementNumbers;

use super::Domain;
use crate::operator::bind::Bound;
use crate::space::{ElementBlock, GeometryCheck, Points};
use crate::{Binding, Geometry, QFunction, Quadrature, Space};

/// Every space that `bindings` name, at any depth, with the field that names it. Active ones come
/// first, so that an operator has their geometry whatever the order of its arguments.
pub(crate) fn spaces<'a>(
    function: &'a QFunction,
    bindings: &'a [Binding],
) -> Vec<(&'a str, &'a Space)> {
    let mut spaces = listed(function, bindings, true);
    spaces.sort_by_key(|&(_, _, is_active)| !is_active);
    spaces.into_iter().map(|(name, space, _)| (name, space)).collect()
}

/// The same in the arguments' order, each with whether it is active. An expression's output is not.
fn listed<'a>(
    function: &'a QFunction,
    bindings: &'a [Binding],
    with_outputs: bool,
) -> Vec<(&'a str, &'a Space, bool)> {
    let of = |(argument, binding): (&'a crate::Argument, &'a Binding)| match &binding.0 {
        Bound::Space(space) => {
            let is_active = !argument.is_geometric() && (with_outputs || argument.is_read());
            vec![(&*argument.name, space, is_active)]
        }
        Bound::Field(field) => vec![(&*argument.name, &field.space, false)],
        Bound::Total(space, _) => vec![(&*argument.name, space, false)],
        Bound::Expression(inner) => listed(&inner.function, &inner.bindings, false),
        Bound::Parameter(_) | Bound::Points(_) | Bound::State(_) => Vec::new(),
    };
    function.arguments().iter().zip(bindings).flat_map(of).collect()
}

/// What the fields of one block of an operator have in common.
pub(crate) struct Site<'a> {
    /// The block's place among the operator's, and how many there are.
    pub block: (usize, usize),
    pub domain: Domain,
    /// The block that says where the points are, if any does.
    pub model: &'a ElementBlock,
    pub geometry: Option<&'a Geometry>,
    check: Option<Arc<GeometryCheck>>,
}

impl Site<'_> {
    /// What each apply must check if it reads the geometry, which all the fields must share.
    pub(super) fn checked_geometry(&self) -> Result<Option<Arc<GeometryCheck>>> {
        if let Some(check) = &self.check {
            check.ensure_agreement()?;
        }
        Ok(self.check.clone())
    }
}

/// The site of each block of an operator.
pub(crate) fn sites<'a>(
    function: &QFunction,
    spaces: &[(&str, &'a Space)],
) -> Result<Vec<Site<'a>>> {
    let Some(&(first_name, first)) = spaces.first() else {
        return Err(Error::bad_binding(format!(
            "no field of `{}` is bound to a space, so it has no elements; bind one, or use `Pointwise`",
            function.name()
        )));
    };
    for (name, space) in spaces {
        let what = format_args!("the number of blocks of field `{name}`");
        ensure_size(what, space.blocks.len(), same_part(first_name), first.blocks.len())?;
    }
    let site = |block| {
        let blocks: Vec<_> =
            spaces.iter().map(|&(name, space)| (name, &space.blocks[block])).collect();
        site((block, first.blocks.len()), &blocks)
    };
    (0..first.blocks.len()).map(site).collect()
}

fn site<'a>(block: (usize, usize), blocks: &[(&str, &'a ElementBlock)]) -> Result<Site<'a>> {
    let located = blocks.iter().find(|(_, block)| !matches!(block.points, Points::Nodes));
    let &(model_name, model) = located.unwrap_or(&blocks[0]);
    let &(mapped_name, mapped) =
        blocks.iter().find(|(_, block)| block.geometry.is_some()).unwrap_or(&blocks[0]);
    let mut points = model.point_shape();
    for (name, block) in blocks {
        let what = format_args!("the number of elements of field `{name}`");
        ensure_size(what, block.elements(), same_part(model_name), model.elements())?;
        let what = format_args!("the number of quadrature points per element of field `{name}`");
        let same =
            format_args!("all fields need the same quadrature, and field `{model_name}` has");
        ensure_size(what, block.point_count(), same, model.point_count())?;
        if !same_points(block, model) {
            return Err(Error::bad_binding(format!(
                "fields `{name}` and `{model_name}` are evaluated at different places; \
                 give their spaces the same elements and the same quadrature"
            )));
        }
        ensure_same_mesh(
            block.geometry.as_ref(),
            mapped.geometry.as_ref(),
            format_args!("fields `{name}` and `{mapped_name}`"),
        )?;
        if block.basis().is_some_and(|basis| basis.point_shape() != points) {
            points = [model.point_count(), 1, 1];
        }
    }
    let domain = Domain { numbers: model.numbers.clone(), ..Domain::new(model.elements(), points) };
    let others = blocks.iter().filter_map(|(name, block)| {
        Some((block.geometry.as_ref()?, format!("fields `{name}` and `{mapped_name}`")))
    });
    let geometry = mapped.geometry.as_ref();
    let check = geometry.map(|geometry| GeometryCheck::new(geometry, others));
    Ok(Site { block, domain, model, geometry, check })
}

fn same_part(other: &str) -> String {
    format!(
        "all fields need the same cells or faces (for a passive one, call `field` on that part of its \
         space), and field `{other}` has"
    )
}

/// Refuses the geometries of `what` unless their elements meet at the same vertices.
pub(crate) fn ensure_same_mesh(
    a: Option<&Geometry>,
    b: Option<&Geometry>,
    what: impl std::fmt::Display,
) -> Result<()> {
    let Some((a, b)) = a.zip(b) else { return Ok(()) };
    if a.is(b) || a.meets_like(b) {
        return Ok(());
    }
    Err(Error::bad_binding(format!(
        "{what} are on different meshes, or on other parts or orderings of one; make them from \
         the same cells"
    )))
}

pub(crate) fn same_rule(a: &Quadrature, b: &Quadrature) -> bool {
    let is_near = |(p, q): (&[f64; 3], &[f64; 3])| (0..3).all(|d| (p[d] - q[d]).abs() < 1e-12);
    a.cell() == b.cell() && a.points().iter().zip(b.points()).all(is_near)
}

fn same_points(a: &ElementBlock, b: &ElementBlock) -> bool {
    // A restriction of the user's own, with no basis, is taken to list whichever elements the others do.
    let is_bare = |block: &ElementBlock| {
        matches!((&block.points, &block.numbers), (Points::Nodes, ElementNumbers::From(_)))
    };
    let same_elements = is_bare(a) || is_bare(b) || a.numbers.agree(&b.numbers);
    same_elements
        && match (&a.points, &b.points) {
            (Points::Nodes, _) | (_, Points::Nodes) => true,
            (Points::Basis(a), Points::Basis(b)) => same_rule(a.quadrature(), b.quadrature()),
            (Points::Scattered(a), Points::Scattered(b)) => a.positions == b.positions,
            _ => false,
        }
}
