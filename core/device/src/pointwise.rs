//! A QFunction applied alone, to vectors of points.

use parking_lot::Mutex;
use quadrille_base::{Error, Reduction, Result, ensure_size};
use quadrille_element::plan::{Map, MapInput, MapOutput};
use quadrille_ir::{Block, Parameters};
use quadrille_language::{Argument, Mode, ParameterSource, QFunction, Role};
use smallvec::SmallVec;

use crate::device::Access;
use crate::vector::launch::{Launcher, Operand};
use crate::{Backend, Vector};

/// A QFunction that is applied to whole vectors, with no mesh.
///
/// A field's vector holds its first scalar at every point, then its second, and so on. A `Uniform`
/// input, or a `Sum` or `Max` output, holds each scalar once. The kernel is compiled by its first
/// use, on a GPU in the background from now on, and is unloaded when this is dropped.
pub struct Pointwise {
    // Declared first, so that the kernel is dropped before its device.
    state: Mutex<(Launcher, Vec<Encoded>)>,
    function: QFunction,
    /// The fields that are only read, then those that are written.
    fields: Vec<MapField>,
    inputs: usize,
    backend: Backend,
}

/// The data of each argument of a QFunction that is applied alone.
///
/// `#[qfunction]` implements this for the `Vectors` struct that it makes.
pub trait Vectors {
    /// The function whose arguments these are.
    #[doc(hidden)]
    fn qfunction() -> Result<QFunction>;

    /// Hands the arguments to [`Pointwise::apply_slices`].
    #[doc(hidden)]
    #[track_caller]
    fn apply(self, pointwise: &Pointwise) -> Result<()>;
}

/// A parameter's last value, and the name of its type.
type Encoded = (Parameters, &'static str);

struct MapField {
    argument: Argument,
    scalars: usize,
    uniform: bool,
    reduction: Option<Reduction>,
}

impl Pointwise {
    /// Prepares `function` to run on `backend`.
    pub fn new(backend: &Backend, function: &QFunction) -> Result<Self> {
        let map = Self::map(function)?;
        let fields = fields(function)?;
        backend.device().accepts(&map.function)?;
        let mut launcher = Launcher::map(map);
        launcher.prepare(backend);
        Ok(Self {
            state: Mutex::new((launcher, vec![Encoded::default(); function.blocks().len()])),
            function: function.clone(),
            inputs: fields.iter().filter(|field| field.argument.role == Role::Input).count(),
            fields,
            backend: backend.clone(),
        })
    }

    /// The function that is applied.
    pub fn function(&self) -> &QFunction {
        &self.function
    }

    /// Applies the function to the data that its `Vectors` struct names. The number of points follows
    /// from the vectors' lengths.
    #[track_caller]
    pub fn apply<V: Vectors>(&self, vectors: V) -> Result<()> {
        let theirs = V::qfunction()?;
        if !std::sync::Arc::ptr_eq(&theirs.callee, &self.function.callee) {
            return Err(Error::bad_binding(format!(
                "this `Pointwise` applies `{}`, but was given the `Vectors` of another function, `{}`; \
                 make it from that function's `qfunction()`, with the same generic arguments",
                self.function.name(),
                theirs.name()
            )));
        }
        vectors.apply(self)
    }

    /// Applies the function to a vector for each input field, a value for each parameter and a vector
    /// for each output or state field, each in the order of the function's arguments. The number of
    /// points follows from the vectors' lengths.
    #[track_caller]
    pub fn apply_slices(
        &self,
        inputs: &[&Vector],
        parameters: &[&dyn ParameterSource],
        outputs: &mut [&mut Vector],
    ) -> Result<()> {
        self.apply_here(inputs, parameters, outputs)?;
        let Some(world) = self.backend.communicator() else { return Ok(()) };
        let mut outcome = Ok(());
        for (output, field) in outputs.iter_mut().zip(&self.fields[self.inputs..]) {
            let Some(reduction) = field.reduction else { continue };
            outcome = match outcome.map(|()| &mut **output).and_then(Vector::read_write) {
                Ok(mut values) => world.reduce(&mut values, reduction, Ok(())),
                Err(error) => world.reduce(&mut vec![0.0; field.scalars], reduction, Err(error)),
            };
            if let Err(error @ Error::PointFailure { .. }) = &outcome {
                output.invalidate(error.clone());
            }
        }
        outcome
    }

    /// Applies the function to this rank's points.
    #[track_caller]
    fn apply_here(
        &self,
        inputs: &[&Vector],
        parameters: &[&dyn ParameterSource],
        outputs: &mut [&mut Vector],
    ) -> Result<()> {
        let takes = format_args!("`{}` takes", self.function.name());
        ensure_size("the number of inputs", inputs.len(), takes, self.inputs)?;
        ensure_size(
            "the number of outputs",
            outputs.len(),
            takes,
            self.fields.len() - self.inputs,
        )?;
        ensure_size(
            "the number of parameters",
            parameters.len(),
            takes,
            self.function.blocks().len(),
        )?;
        let points =
            self.points(inputs.iter().copied().chain(outputs.iter().map(|output| &**output)))?;
        let mut written: SmallVec<[_; 8]> =
            outputs.iter_mut().zip(&self.fields[self.inputs..]).collect();
        for (output, field) in written.iter_mut().filter(|_| points == 0) {
            field.reduction.map(|reduction| output.fill(reduction.identity())).transpose()?;
        }
        let (launcher, encoded) = &mut *self.state.lock();
        for ((source, (encoded, checked)), block) in
            parameters.iter().zip(&mut *encoded).zip(self.function.blocks())
        {
            // A layout costs an allocation, so each type's is compared once.
            let types = |block: &Block| Vec::from_iter(block.words.iter().map(|word| word.ty));
            if *checked != source.type_name() && types(&source.block()) != types(block) {
                let name = &block.name;
                return Err(Error::bad_binding(format!(
                    "parameter `{name}` is given a value of another type"
                )));
            }
            *checked = source.type_name();
            source.encode(encoded)?;
            let what = format_args!("the size of parameter `{}`", block.name);
            ensure_size(what, encoded.words.len(), "its type has", block.words.len())?;
        }
        let mut operands: SmallVec<[_; 8]> =
            inputs.iter().map(|input| Operand::Read(input)).collect();
        operands.extend(written.into_iter().map(|(output, field)| {
            Operand::Write(
                output,
                if field.argument.is_read() { Access::Update } else { Access::Overwrite },
            )
        }));
        launcher.run(
            &self.backend,
            &mut operands,
            &encoded.iter().map(|(words, _)| words).collect::<SmallVec<[_; 4]>>(),
            points,
        )
    }

    /// The number of points, once every vector is seen to agree with it.
    fn points<'v>(&self, vectors: impl Iterator<Item = &'v Vector>) -> Result<usize> {
        let mut points = None;
        for (vector, field) in vectors.zip(&self.fields) {
            let name = &field.argument.name;
            let scalars = field.scalars;
            self.backend
                .ensure_owns(format_args!("the vector of field `{name}`"), vector.backend())?;
            let what = format_args!("the length of field `{name}`");
            if field.uniform || field.reduction.is_some() || scalars == 0 {
                ensure_size(what, vector.len(), "its type has", scalars)?;
            } else {
                let points = *points.get_or_insert(vector.len() / scalars);
                let reason = format_args!("{points} points of {scalars} values need");
                ensure_size(what, vector.len(), reason, points.saturating_mul(scalars))?;
            }
        }
        Ok(points.unwrap_or(1))
    }
}

impl std::fmt::Debug for Pointwise {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("Pointwise");
        debug
            .field("function", &self.function.name())
            .field("backend", &self.backend)
            .finish_non_exhaustive()
    }
}

fn fields(function: &QFunction) -> Result<Vec<MapField>> {
    let inputs = function.arguments().iter().filter(|argument| argument.role == Role::Input);
    inputs
        .chain(function.arguments().iter().filter(|argument| argument.is_written()))
        .map(MapField::new)
        .collect()
}

impl MapField {
    fn new(argument: &Argument) -> Result<Self> {
        let has = |mode| argument.parts.iter().any(|part| part.mode == mode);
        let misplaced = |mode, role| {
            has(mode)
                && (argument.role != role || argument.parts.iter().any(|part| part.mode != mode))
        };
        if misplaced(Mode::Uniform, Role::Input)
            || misplaced(Mode::Sum, Role::Output)
            || misplaced(Mode::Max, Role::Output)
        {
            return Err(Error::bad_binding(format!(
                "field `{}` cannot be applied: `Uniform` is for inputs, `Sum` and `Max` are for outputs, \
                 and none of them shares a field with another mode",
                argument.name
            )));
        }
        let reduction =
            has(Mode::Sum).then_some(Reduction::Sum).or(has(Mode::Max).then_some(Reduction::Max));
        Ok(Self {
            argument: argument.clone(),
            scalars: argument.scalars(),
            uniform: has(Mode::Uniform),
            reduction,
        })
    }
}

impl Pointwise {
    /// What a backend compiles to apply `function` alone.
    #[doc(hidden)]
    pub fn map(function: &QFunction) -> Result<Map> {
        let fields = fields(function)?;
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        for argument in function.arguments() {
            let is_own = |field: &MapField| field.argument.name == argument.name;
            let Some(index) = fields.iter().position(is_own) else { continue };
            let field = &fields[index];
            if field.argument.is_read() {
                let input = if field.uniform { MapInput::uniform } else { MapInput::varying };
                inputs.push(input(index, field.scalars));
            }
            if field.argument.is_written() {
                outputs.push(MapOutput::new(index, field.scalars, field.reduction));
            }
        }
        Ok(Map::new(inputs, outputs, function.caller()))
    }
}
