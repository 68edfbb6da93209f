//! The scalars behind one mode of a field, and the geometry that makes them physical.

use std::rc::Rc;

use quadrille_base::{Result, ensure_size};
use quadrille_ir::Value;
use quadrille_language::Weighting;

use super::compose::{Composer, ensure_scalars, refuse};
use super::{FormBuilder, Nodes, Sweeps, determinant, geometry, scattered};
use crate::space::{Data, ElementBlock, Points};
use crate::{Argument, Mapping, Mode, Part, Quantity};
use quadrille_element::map::frame::Frame;

/// One reference quantity of a field, as the form sees it.
pub(super) struct FieldReader {
    nodes: Nodes,
    pub mapping: Mapping,
    pub quantity: Quantity,
    entries: usize,
    /// At a scattered point, `[entry][node]`, and the scalars are the nodes.
    pub shape_functions: Option<Vec<Vec<Value>>>,
}

/// The quantity that a mode asks of a space, and whether it is the physical one.
fn quantity(&Part { mode, weighting, .. }: &Part) -> Option<(Quantity, bool)> {
    Some(match mode {
        Mode::Uniform | Mode::Sum => (Quantity::Value, weighting == Weighting::Integral),
        Mode::Value | Mode::RefValue => (Quantity::Value, mode == Mode::Value),
        Mode::Grad | Mode::RefGrad => (Quantity::Gradient, mode == Mode::Grad),
        Mode::Curl | Mode::RefCurl => (Quantity::Curl, mode == Mode::Curl),
        Mode::Div | Mode::RefDiv => (Quantity::Divergence, mode == Mode::Div),
        _ => return None,
    })
}

impl Composer<'_> {
    /// The probe for one mode of a field, and the frame if that mode needs one.
    pub(super) fn probe_part(
        &mut self,
        argument: &Argument,
        part: &Part,
        block: &ElementBlock,
        data: &Data,
        is_output: bool,
    ) -> Result<(FieldReader, Option<Rc<Frame>>)> {
        let (wanted, is_physical) = match (quantity(part), &block.points) {
            (_, Points::Nodes) if argument.parts.len() > 1 => {
                return refuse(argument, "has several modes, but its space has no basis");
            }
            (_, Points::Nodes) => (Quantity::Value, false),
            (Some(found), _) => found,
            (None, _) => {
                return refuse(
                    argument,
                    "holds stored values; bind it to `PointData`, or make it a `Value` to interpolate it",
                );
            }
        };
        let probe = self.probe(argument, block, data, wanted)?;
        let is_integrated = is_output && probe.shape_functions.is_none();
        let is_mapped = (probe.mapping, wanted) != (Mapping::Identity, Quantity::Value);
        let frame = (is_physical && (is_mapped || is_integrated))
            .then(|| self.frame(argument))
            .transpose()?;
        let entries = frame.as_ref().map_or(probe.entries, |frame| {
            frame.physical_entries(probe.mapping, wanted, probe.entries)
        });
        let components = block.restriction.components();
        if let Some(dimension) = part.dimension.filter(|_| wanted == Quantity::Gradient) {
            ensure_size(
                format_args!("the dimension of field `{}`", argument.name),
                dimension,
                "its space has",
                entries,
            )?;
        }
        ensure_scalars(
            argument,
            part,
            &format!("its space's {components} component(s) give"),
            components * entries,
        )?;
        Ok((probe, frame))
    }

    fn probe(
        &mut self,
        argument: &Argument,
        block: &ElementBlock,
        data: &Data,
        quantity: Quantity,
    ) -> Result<FieldReader> {
        let data = data.clone();
        let restriction = block.restriction.clone();
        let shape = self.site.domain.points;
        let (nodes, mapping, entries) = match &block.points {
            Points::Nodes => (Nodes::plain(data, restriction, shape), Mapping::Identity, Some(1)),
            Points::Basis(basis) => {
                let basis =
                    if basis.point_shape() == shape { basis.clone() } else { basis.dense()? };
                let mapping = basis.mapping();
                let entries = basis.terms(quantity).map(<[_]>::len);
                (Nodes::new(data, restriction, Sweeps::Basis(basis)), mapping, entries)
            }
            Points::Scattered(points) => {
                let mapping = points.element.mapping();
                let dimension = points.element.cell().dimension();
                let sweeps = geometry::each_node(restriction.nodes());
                (
                    Nodes::new(data, restriction, sweeps),
                    mapping,
                    mapping.components(quantity, dimension),
                )
            }
        };
        let Some(entries) = entries else {
            let other = mapping.derivative();
            return refuse(
                argument,
                format_args!(
                    "asks for a {quantity}, which its basis lacks; such a basis has at most a value and a {other}"
                ),
            );
        };
        let shape_functions = match &block.points {
            Points::Scattered(points) => {
                Some(scattered::shape_functions(self.backend, &mut self.form, points, quantity)?)
            }
            _ => None,
        };
        Ok(FieldReader { nodes, mapping, quantity, entries, shape_functions })
    }

    pub(super) fn weight(&mut self, argument: &Argument) -> Result<Value> {
        match &self.site.model.points {
            Points::Basis(basis) => Ok(geometry::weight(&mut self.form, basis.quadrature())),
            Points::Scattered(_) => Ok(self.form.ir.float(1.0)),
            Points::Nodes => refuse(
                argument,
                "needs quadrature weights, but no space of the operator has a basis",
            ),
        }
    }

    /// The position or the Jacobian, with a row for each coordinate of space.
    pub(super) fn map(
        &mut self,
        argument: &Argument,
        quantity: Quantity,
    ) -> Result<Vec<Vec<Value>>> {
        let Some(map) = self.site.geometry else {
            return refuse(
                argument,
                "is physical, but no space of the operator has a geometry; use `Space::with_geometry`, \
                 or reference modes such as `RefValue` and `RefGrad`",
            );
        };
        self.form.domain.check = self.site.checked_geometry()?;
        let probe = self.probe(
            argument,
            &map.block(self.site.model)?,
            &geometry::coordinates(map),
            quantity,
        )?;
        let name = if quantity == Quantity::Value { "position" } else { "jacobian" };
        if let Sweeps::Basis(basis) = &probe.nodes.sweeps {
            return Ok(geometry::read_map(&mut self.form, map, basis, quantity, name));
        }
        Ok((0..map.dimension()).map(|row| probe.read(&mut self.form, row, name)).collect())
    }

    pub(super) fn frame(&mut self, argument: &Argument) -> Result<Rc<Frame>> {
        if let Some(frame) = &self.frame {
            return Ok(frame.clone());
        }
        let jacobian = self.map(argument, Quantity::Gradient)?;
        let weight = self.weight(argument)?;
        let face = self.site.model.basis().and_then(|basis| basis.quadrature().normal());
        let lone = determinant::beside(&mut self.form, &jacobian);
        let frame = Frame::new(&mut self.form.ir, jacobian, lone, weight, face);
        Ok(self.frame.insert(Rc::new(frame)).clone())
    }
}

impl FieldReader {
    fn name(&self, field: &str, component: usize, entry: usize) -> String {
        match self.quantity {
            Quantity::Value if self.entries == 1 => format!("{field}_{component}"),
            quantity => format!("{field}_{component}_{quantity}_{entry}"),
        }
    }

    pub(super) fn read(&self, form: &mut FormBuilder, component: usize, field: &str) -> Vec<Value> {
        let Some(functions) = &self.shape_functions else {
            let read = |entry| {
                form.read(
                    self.nodes.scalar(component, self.quantity, entry),
                    &self.name(field, component, entry),
                )
            };
            return (0..self.entries).map(read).collect();
        };
        let read = |node| form.read(self.nodes.scalar(component, Quantity::Value, node), field);
        let nodal: Vec<_> = (0..self.nodes.restriction.nodes()).map(read).collect();
        functions
            .iter()
            .map(|row| form.ir.dot(row.iter().copied().zip(nodal.iter().copied())))
            .collect()
    }

    pub(super) fn write(
        &self,
        form: &mut FormBuilder,
        component: usize,
        field: &str,
        values: &[Value],
    ) {
        let Some(functions) = &self.shape_functions else {
            for (entry, &value) in values.iter().enumerate() {
                form.write(
                    self.nodes.scalar(component, self.quantity, entry),
                    &self.name(field, component, entry),
                    value,
                );
            }
            return;
        };
        for node in 0..self.nodes.restriction.nodes() {
            let value =
                form.ir.dot(functions.iter().map(|row| row[node]).zip(values.iter().copied()));
            form.write(self.nodes.scalar(component, Quantity::Value, node), field, value);
        }
    }
}
