//! A scalar derivative at an element's nodes: its reference value over the Jacobian determinant.
//!
//! At a corner of 180° both vanish. Such a node takes the quotient from just inside its cell.

use quadrille_base::{Error, Result};
use quadrille_element::map::vectors::just_inside;
use quadrille_ir::{Binary, Unary, Value};

use super::form::geometry::read_map;
use super::form::{FormBuilder, Nodes, Sweeps};
use crate::space::{Data, ElementBlock, GeometryCheck};
use crate::{Basis, Geometry, Mapping, Quadrature, Quantity};
use quadrille_element::map::frame::Frame;

pub(super) struct Density {
    /// What multiplies the reference value at the node.
    factor: Value,
    /// The reference value just inside, and what multiplies it. At each node one of the factors is zero.
    inside: Option<(Nodes, Value)>,
}

impl Density {
    /// For the derivative of a function of `from`, at the `nodes` of `to`.
    pub(super) fn new(
        form: &mut FormBuilder,
        from: &ElementBlock,
        to: &ElementBlock,
        nodes: &Quadrature,
    ) -> Result<Self> {
        let geometry = from.geometry.as_ref().or(to.geometry.as_ref()).ok_or_else(|| {
            Error::bad_geometry(
                "a scalar derivative depends on the cells' sizes; use `Space::with_geometry`",
            )
        })?;
        let other = to.geometry.iter().map(|other| (other, "a field and its derivative".into()));
        let check = GeometryCheck::new(geometry, other);
        check.ensure_agreement()?;
        form.domain.check = Some(check);
        let factor = reciprocal(form, geometry, nodes)?;
        if geometry.is_affine() || !nodes.points().contains(&[0.0; 3]) {
            return Ok(Self { factor, inside: None });
        }

        let source = from.element("a derivative")?;
        let points: Vec<_> = nodes.points().iter().map(|&x| just_inside(nodes.cell(), x)).collect();
        let points = Quadrature::from_points(nodes.cell(), &points, nodes.weights())?;
        let table = source.tabulate(source.mapping().derivative(), points.points())?;
        let basis =
            Basis::from_tables(&points, Mapping::Identity, source.len(), table.as_slice(), None)?;
        let input = Nodes::new(Data::Active, from.restriction.clone(), Sweeps::Basis(basis));
        // A form reads each geometry at one set of points, so these need a copy.
        let copy = geometry.subset(&Vec::from_iter(0..geometry.elements()))?;
        let inner = reciprocal(form, &copy, &points)?;
        let ir = &mut form.ir;
        let [own_size, inner_size] = [factor, inner].map(|x| ir.unary(Unary::Abs, x));
        let limit = ir.add(inner_size, inner_size);
        let is_regular = ir.binary(Binary::Lt, own_size, limit);
        let zero = ir.float(0.0);
        let inner = ir.select(is_regular, zero, inner);
        Ok(Self { factor: ir.select(is_regular, factor, zero), inside: Some((input, inner)) })
    }

    /// One component's physical value, given its `reference` one at the node.
    pub(super) fn physical(
        &self,
        form: &mut FormBuilder,
        component: usize,
        reference: Value,
    ) -> Value {
        let inside = self.inside.as_ref().map(|(input, factor)| {
            (form.read(input.scalar(component, Quantity::Value, 0), "u_inside"), *factor)
        });
        form.ir.dot([(reference, self.factor)].into_iter().chain(inside))
    }
}

/// 1 / det J at some points.
fn reciprocal(form: &mut FormBuilder, geometry: &Geometry, points: &Quadrature) -> Result<Value> {
    let basis = Basis::new(geometry.element(), points)?;
    let jacobian = read_map(form, geometry, &basis, Quantity::Gradient, "jacobian");
    let one = form.ir.float(1.0);
    let frame = Frame::new(&mut form.ir, jacobian, None, one, None);
    Ok(frame.push(&mut form.ir, Mapping::Contravariant, Quantity::Divergence, &[one])[0])
}
