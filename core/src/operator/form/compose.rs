//! From a QFunction and its bindings to a form: each field is wrapped in the pullback that its mode needs.

use std::rc::Rc;

use quadrille_base::{Error, Reduction, Result, ensure_size};
use quadrille_ir::Value;

use super::sites::Site;
use super::{Domain, Form, FormBuilder, Nodes, Source};
use crate::operator::bind::Bound;
use crate::space::{Data, ElementBlock};
use crate::{
    Argument, Backend, Binding, Field, Mode, Part, PointData, QFunction, Quantity, Restriction,
    Role, Space,
};
use quadrille_element::map::frame::Frame;

/// The form of one block.
pub(crate) fn compose(
    backend: &Backend,
    site: &Site<'_>,
    function: &QFunction,
    bindings: &[Binding],
) -> Result<Form> {
    let mut composer = Composer {
        backend,
        site,
        form: FormBuilder::new(function.name(), site.domain.clone()),
        frame: None,
    };
    let mut results = &composer.call(function, bindings)?[..];
    for (argument, binding) in
        function.arguments().iter().zip(bindings).filter(|(argument, _)| argument.is_written())
    {
        let (values, rest) = results.split_at(argument.scalars());
        composer.write(argument, &binding.0, values)?;
        results = rest;
    }
    Ok(composer.form.finish())
}

/// The forms of an operator with no blocks, which only clear its passive fields and its reductions.
pub(crate) fn cleared_outputs(function: &QFunction, bindings: &[Binding]) -> Result<Vec<Form>> {
    let mut forms = Vec::new();
    for (argument, Binding(bound)) in function.arguments().iter().zip(bindings) {
        let (space, data) = match bound {
            Bound::Field(field) if argument.is_written() => {
                (&field.space, Data::Shared(field.values.clone(), label(argument)))
            }
            Bound::Total(space, total) => (space, Data::Total(total.clone())),
            _ => continue,
        };
        let form = super::sparse::ones(super::sparse::listed([], space.len())?);
        forms.push(form.map_active(|it| Ok(it.clone()), |it| Ok(it.with_data(&data)))?);
    }
    Ok(forms)
}

pub(super) struct Composer<'a> {
    pub backend: &'a Backend,
    pub site: &'a Site<'a>,
    pub form: FormBuilder,
    pub frame: Option<Rc<Frame>>,
}

pub(crate) fn refuse<T>(argument: &Argument, why: impl std::fmt::Display) -> Result<T> {
    Err(Error::bad_binding(format!("field `{}` {why}", argument.name)))
}

pub(super) fn ensure_scalars(
    argument: &Argument,
    part: &Part,
    reason: &str,
    expected: usize,
) -> Result<()> {
    let what =
        format_args!("the number of values in the `{:?}` of field `{}`", part.mode, argument.name);
    ensure_size(what, part.scalars, reason, expected)
}

impl Composer<'_> {
    /// Reads a function's inputs and calls it.
    fn call(&mut self, function: &QFunction, bindings: &[Binding]) -> Result<Vec<Value>> {
        let takes = format_args!("`{}` takes", function.name());
        ensure_size("the number of bindings", bindings.len(), takes, function.arguments().len())?;
        let mut inputs = Vec::new();
        let mut blocks = Vec::new();
        for (argument, Binding(bound)) in function.arguments().iter().zip(bindings) {
            match (argument.role, bound) {
                (Role::Parameter, Bound::Parameter(source)) => {
                    let block = &function.blocks()[blocks.len()];
                    if !block.words.iter().map(|word| word.ty).eq(source
                        .block()
                        .words
                        .iter()
                        .map(|word| word.ty))
                    {
                        return Err(Error::bad_binding(format!(
                            "parameter `{}` is bound to a value of another type",
                            argument.name
                        )));
                    }
                    blocks.push(self.form.parameter(source.clone(), block.clone()));
                }
                (Role::Parameter, _) => {
                    return refuse(
                        argument,
                        "is a parameter; bind it to a value or a `Shared` one",
                    );
                }
                (Role::State, Bound::State(_)) | (Role::Input, _) => {
                    inputs.extend(self.read(argument, bound)?)
                }
                (Role::State, _) => {
                    return refuse(argument, "is a `State`; bind it to a `PointState`");
                }
                // Outputs are written after the call.
                _ => {}
            }
        }
        let outcome = self.form.ir.call(&function.callee, &inputs, &blocks);
        Ok(self.form.accept(outcome))
    }

    fn read(&mut self, argument: &Argument, bound: &Bound) -> Result<Vec<Value>> {
        let (space, data) = match bound {
            Bound::Space(space) => (space, Data::Active),
            Bound::Field(Field { space, ghost_copy: Some(ghost_copy), .. })
                if space.blocks[self.site.block.0].restriction.in_ghost_vector =>
            {
                (space, ghost_copy.data(self.backend)?)
            }
            Bound::Field(field) => {
                (&field.space, Data::Shared(field.values.clone(), label(argument)))
            }
            Bound::Points(data) => return self.read_stored(argument, data),
            Bound::State(state) => return self.read_stored(argument, state.committed()),
            Bound::Expression(inner) => {
                let values = self.call(&inner.function, &inner.bindings)?;
                let what = format_args!("the number of values of field `{}`", argument.name);
                ensure_size(
                    what,
                    argument.scalars(),
                    format_args!("`{}` gives", inner.function.name()),
                    values.len(),
                )?;
                return Ok(values);
            }
            Bound::Parameter(_) | Bound::Total(..) => {
                return refuse(argument, "is bound to a parameter; bind it to a space or to data");
            }
        };
        let block = &space.blocks[self.site.block.0];
        let mut values = Vec::new();
        for part in &argument.parts {
            values.extend(match part.mode {
                Mode::Weight | Mode::Position | Mode::Normal => {
                    self.read_geometric(argument, part)?
                }
                _ => self.read_part(argument, part, block, &data)?,
            });
        }
        Ok(values)
    }

    fn read_stored(&mut self, argument: &Argument, data: &PointData) -> Result<Vec<Value>> {
        let source = self.stored(argument, data)?;
        Ok((0..data.scalars)
            .map(|i| self.form.read(source.scalar(i), &format!("{}_{i}", argument.name)))
            .collect())
    }

    fn read_geometric(&mut self, argument: &Argument, part: &Part) -> Result<Vec<Value>> {
        let values = match part.mode {
            Mode::Weight => vec![self.weight(argument)?],
            Mode::Position => self.map(argument, Quantity::Value)?.concat(),
            _ => match self.frame(argument)?.normal(&mut self.form.ir) {
                Some(normal) => normal,
                None => {
                    return refuse(
                        argument,
                        "is a `Normal`, which only faces and surfaces have; bind it to a space on those",
                    );
                }
            },
        };
        ensure_scalars(argument, part, "its space gives", values.len())?;
        Ok(values)
    }

    fn read_part(
        &mut self,
        argument: &Argument,
        part: &Part,
        block: &ElementBlock,
        data: &Data,
    ) -> Result<Vec<Value>> {
        let (probe, frame) = self.probe_part(argument, part, block, data, false)?;
        let mut values = Vec::new();
        let components = block.restriction.components();
        for component in 0..components {
            let reference = probe.read(&mut self.form, component, &argument.name);
            values.extend(match &frame {
                Some(frame) => {
                    frame.push(&mut self.form.ir, probe.mapping, probe.quantity, &reference)
                }
                None => reference,
            });
        }
        let mut placed = values.clone();
        for (at, x) in places(part, probe.quantity, components).zip(values) {
            placed[at] = x;
        }
        Ok(placed)
    }

    fn write(&mut self, argument: &Argument, bound: &Bound, mut values: &[Value]) -> Result<()> {
        let (space, data): (&Space, _) = match bound {
            Bound::Space(space) => (space, Data::Active),
            Bound::Field(field) => {
                (&field.space, Data::Shared(field.values.clone(), label(argument)))
            }
            Bound::Total(space, total) if total.reduction == Reduction::Sum => {
                (space, Data::Total(total.clone()))
            }
            Bound::Total(_, total) => {
                let Domain { elements, points, .. } = self.site.domain;
                let each =
                    Restriction::elementwise(elements, points.iter().product(), values.len())?;
                let nodes = Nodes::plain(Data::Total(total.clone()), each, points);
                for (i, &value) in values.iter().enumerate() {
                    self.form.write(nodes.scalar(i, Quantity::Value, 0), &argument.name, value);
                }
                return Ok(());
            }
            Bound::Points(data) if !data.per_element => {
                return self.write_stored(argument, data, values);
            }
            Bound::State(state) => return self.write_stored(argument, state.trial(), values),
            _ => {
                return refuse(
                    argument,
                    "is an output; bind it to a space, a `Field` or `PointData` at the points",
                );
            }
        };
        let block = &space.blocks[self.site.block.0];
        for part in &argument.parts {
            let (probe, frame) = self.probe_part(argument, part, block, &data, true)?;
            let (own, rest) = values.split_at(part.scalars);
            let entries = part.scalars / space.components();
            let own =
                Vec::from_iter(places(part, probe.quantity, space.components()).map(|at| own[at]));
            for (component, physical) in own.chunks(entries).enumerate() {
                let kind = (probe.mapping, probe.quantity);
                let is_integrated = probe.shape_functions.is_none();
                let reference = match &frame {
                    Some(frame) => frame.pull(&mut self.form.ir, kind, physical, is_integrated),
                    None => physical.to_vec(),
                };
                probe.write(&mut self.form, component, &argument.name, &reference);
            }
            values = rest;
        }
        Ok(())
    }

    fn write_stored(
        &mut self,
        argument: &Argument,
        data: &PointData,
        values: &[Value],
    ) -> Result<()> {
        let source = self.stored(argument, data)?;
        for (i, &value) in values.iter().enumerate() {
            self.form.write(source.scalar(i), &format!("{}_{i}", argument.name), value);
        }
        Ok(())
    }

    fn stored(&self, argument: &Argument, data: &PointData) -> Result<Source> {
        let name = &argument.name;
        let domain = &self.site.domain;
        let (index, blocks) = self.site.block;
        let PointData { scalars, per_element, .. } = *data;
        ensure_size(
            format_args!("the number of values of field `{name}`"),
            argument.scalars(),
            "its data has",
            scalars,
        )?;
        ensure_size(
            format_args!("the number of blocks of field `{name}`"),
            data.blocks.len(),
            "the operator has",
            blocks,
        )?;
        let block = &data.blocks[index];
        let shape = if per_element { [1; 3] } else { domain.points };
        ensure_size(
            format_args!("the number of elements of field `{name}`"),
            block.elements,
            "the operator has",
            domain.elements,
        )?;
        let what = format_args!("the number of points per element of field `{name}`");
        ensure_size(what, block.points, "the operator's basis has", shape.iter().product())?;
        self.backend.ensure_owns(
            format_args!("the data of field `{name}`"),
            block.values.read()?.backend(),
        )?;
        let is_elsewhere =
            block.face.zip(self.site.model.face()).is_some_and(|(own, face)| own != face);
        if is_elsewhere || !block.numbers.agree(&domain.numbers) {
            return refuse(
                argument,
                "has data for other elements; make it from this operator's space",
            );
        }
        let what = format_args!("the operator and the data of field `{name}`");
        super::sites::ensure_same_mesh(block.geometry.as_ref(), self.site.geometry, what)?;
        let rules = block.rule.as_ref().zip(self.site.model.basis());
        if rules.is_some_and(|(own, basis)| !super::sites::same_rule(own, basis.quadrature())) {
            return refuse(
                argument,
                "has data at the points of another quadrature; make it from this operator's space",
            );
        }
        if !per_element && argument.parts.iter().any(|part| part.mode == Mode::PerElement) {
            return refuse(
                argument,
                "is `PerElement`, but its data differs from point to point; make it with `PointData::per_element`",
            );
        }
        if block.layout != self.backend.device().point_layout(shape, scalars) {
            return refuse(
                argument,
                "has data laid out for another shape of points; make it from this operator's least structured space",
            );
        }
        Ok(Source::Stored {
            data: Data::Shared(block.values.clone(), label(argument)),
            scalars,
            per_element,
        })
    }
}

/// For each scalar of a part as its basis gives them, component by component, the place in its type. A
/// derivative holds all components of each entry together, and a complex vector holds two.
fn places(part: &Part, quantity: Quantity, components: usize) -> impl Iterator<Item = usize> {
    let together = match quantity {
        Quantity::Value if part.is_complex && components.is_multiple_of(2) => 2,
        Quantity::Value => 1,
        _ => components,
    };
    let entries = part.scalars / components;
    (0..part.scalars).map(move |index| {
        let component = index / entries;
        let entry = index % entries;
        (component / together * entries + entry) * together + component % together
    })
}

pub(crate) fn label(argument: &Argument) -> std::sync::Arc<str> {
    format!("field `{}`", argument.name).into()
}
