//! Comparing a QFunction's derivatives with differences.
//!
//! No one step suits every function in every unit. So each number is moved by a long ladder of steps,
//! and a difference is trusted where it agrees with its neighbours on the ladder.

use quadrille_base::{Error, Result, ensure_size};
use quadrille_ir::{Evaluator, Function, Parameters, Refusal, Type};

use super::derived::Draft;
use crate::{Mode, ParameterSource, QFunction};

/// The ratio of one step to the last. It is no power of two, so that their roundings differ.
const GROWTH: f64 = 3.3;
/// The relative uncertainty below which a difference is trusted.
const TRUSTED: f64 = 1e-6;
/// How far a derivative may be from a difference, relative to that difference.
const TOLERANCE: f64 = 1e-5;
/// The same, relative to the largest derivative between the same two arguments.
const FLOOR: f64 = 1e-6;

impl QFunction {
    /// Compares the Jacobian and its transpose with differences of the function, entry by entry.
    ///
    /// `by` is as for [`QFunction::jacobian`]. `inputs` holds the numbers of each input or state field,
    /// laid out as for `Pointwise`. To check a second derivative, call this on the first.
    ///
    /// It runs on the host and chooses its own steps, so it serves in any units. An entry must agree to
    /// five digits, or as far as rounding lets differences tell. At a kink it may have any slope between
    /// those of the two sides. A parameter's tables are not moved.
    ///
    /// A number moves by up to an eighth of its size, or by 1/8 if that is more. The function may refuse
    /// such a point, but its loops must end there.
    ///
    /// # Errors
    /// If an entry disagrees: the message names it and the point, and gives both numbers. Also as
    /// [`QFunction::jacobian`], or if the function refuses a point or is not finite there.
    pub fn check_derivatives(
        &self,
        by: &[&str],
        inputs: &[&[f64]],
        parameters: &[&dyn ParameterSource],
    ) -> Result<()> {
        let draft = Draft::new(self, by, "check")?;
        let (fields, blocks) = draft.variables();
        let check = Check {
            function: draft.body.inlined_but_for_messages(),
            tangent: draft.body.tangent_by_words(&fields, &blocks)?.inlined(),
            adjoint: draft.body.adjoint_with_parameters(&fields, &blocks)?.inlined(),
            variables: variables(&draft),
            outputs: draft.outputs.iter().map(|slot| slot.range.clone().collect()).collect(),
        };
        let parameters = self.encoded(parameters)?;
        for (number, inputs) in self.points(inputs)?.into_iter().enumerate() {
            check.at(&Point { inputs, parameters: parameters.clone() }).map_err(|fault| {
                let name = self.name();
                Error::wrong_derivative(format!(
                    "the derivatives of `{name}` fail their check at point {number}: {fault}"
                ))
            })?;
        }
        Ok(())
    }

    /// The inputs of the IR at each point.
    fn points(&self, inputs: &[&[f64]]) -> Result<Vec<Vec<f64>>> {
        let fields: Vec<_> = self.arguments().iter().filter(|field| field.is_read()).collect();
        let takes = format_args!("`{}` takes", self.name());
        ensure_size("the number of inputs", inputs.len(), takes, fields.len())?;
        let mut count = None;
        let mut columns = Vec::new();
        for (field, values) in
            fields.into_iter().zip(inputs).filter(|(field, _)| field.scalars() > 0)
        {
            let is_uniform = field.parts.iter().any(|part| part.mode == Mode::Uniform);
            let whole = (values.len() / field.scalars()).max(1);
            let points = if is_uniform { 1 } else { *count.get_or_insert(whole) };
            let what = format_args!("the length of field `{}`", field.name);
            let reason = format_args!("{points} points of {} values need", field.scalars());
            ensure_size(what, values.len(), reason, points * field.scalars())?;
            columns.extend(values.chunks(points));
        }
        let at = |point: usize| columns.iter().map(|column| column[point % column.len()]).collect();
        Ok((0..count.unwrap_or(1)).map(at).collect())
    }

    fn encoded(&self, parameters: &[&dyn ParameterSource]) -> Result<Vec<Parameters>> {
        let takes = format_args!("`{}` takes", self.name());
        ensure_size("the number of parameters", parameters.len(), takes, self.blocks().len())?;
        let mut encoded = vec![Parameters::default(); parameters.len()];
        for ((source, block), encoded) in parameters.iter().zip(self.blocks()).zip(&mut encoded) {
            source.encode(encoded)?;
            let given = source.block().words.into_iter().map(|word| word.ty);
            if !given.eq(block.words.iter().map(|word| word.ty))
                || encoded.words.len() != block.words.len()
            {
                let name = &block.name;
                return Err(Error::bad_binding(format!(
                    "parameter `{name}` is given a value of another type"
                )));
            }
        }
        Ok(encoded)
    }
}

/// Where a number lies among the IR's inputs and parameters.
#[derive(Clone, Copy)]
enum InputLocation {
    Input(usize),
    Word { block: usize, word: usize },
}

/// A number to differentiate by.
struct Variable {
    name: String,
    place: InputLocation,
    /// Which of the chosen arguments it belongs to.
    argument: usize,
}

/// The numbers of the chosen fields and then of the chosen parameters, as the derivatives order them.
fn variables(draft: &Draft) -> Vec<Variable> {
    let mut fields = Vec::new();
    let mut words = Vec::new();
    for (argument, slot) in draft.chosen.iter().enumerate() {
        if slot.is_parameter() {
            let block = slot.range.start;
            let ports = draft.body.blocks()[block].words.iter().enumerate();
            for (word, port) in ports.filter(|(_, port)| port.ty == Type::Float) {
                let name = format!("{}.{}", slot.argument.name, port.name);
                words.push(Variable { name, place: InputLocation::Word { block, word }, argument });
            }
        } else {
            for (input, port) in slot.range.clone().zip(&slot.ports) {
                fields.push(Variable {
                    name: port.name.to_string(),
                    place: InputLocation::Input(input),
                    argument,
                });
            }
        }
    }
    fields.extend(words);
    fields
}

#[derive(Clone)]
struct Point {
    inputs: Vec<f64>,
    parameters: Vec<Parameters>,
}

impl Point {
    fn get(&self, place: InputLocation) -> f64 {
        match place {
            InputLocation::Input(input) => self.inputs[input],
            InputLocation::Word { block, word } => {
                f64::from_bits(self.parameters[block].words[word])
            }
        }
    }

    fn set(&mut self, place: InputLocation, value: f64) {
        match place {
            InputLocation::Input(input) => self.inputs[input] = value,
            InputLocation::Word { block, word } => {
                self.parameters[block].words[word] = value.to_bits()
            }
        }
    }

    /// The outputs of a function, or the message of its refusal. A derivative has further inputs,
    /// which are 0 but for a 1 at `seed`.
    fn run(&self, function: &Function, seed: Option<usize>) -> Result<Vec<f64>, String> {
        let mut inputs = self.inputs.clone();
        inputs.resize(function.inputs().len(), 0.0);
        if let Some(seed) = seed {
            inputs[self.inputs.len() + seed] = 1.0;
        }
        let mut outputs = vec![0.0; function.outputs().len()];
        match Evaluator::new(function, &Vec::from_iter(&self.parameters)).run(&inputs, &mut outputs)
        {
            Ok(()) => Ok(outputs),
            Err(Refusal::Status(code)) => {
                Err(function.failures()[code as usize - 1].message.to_string())
            }
            Err(Refusal::Panic(failure)) => Err(failure.message.to_string()),
        }
    }
}

struct Check {
    function: Function,
    tangent: Function,
    adjoint: Function,
    variables: Vec<Variable>,
    /// The IR's outputs, argument by argument.
    outputs: Vec<Vec<usize>>,
}

impl Check {
    fn at(&self, point: &Point) -> Result<(), String> {
        let values = point.run(&self.function, None)?;
        let seeds = |function, count| {
            (0..count).map(|seed| point.run(function, Some(seed))).collect::<Result<Vec<_>, _>>()
        };
        let columns = seeds(&self.tangent, self.variables.len())?;
        let rows = seeds(&self.adjoint, values.len())?;
        for (index, variable) in self.variables.iter().enumerate() {
            let ladders = self.ladders(point, variable.place, &values);
            for outputs in &self.outputs {
                let siblings = self
                    .variables
                    .iter()
                    .zip(&columns)
                    .filter(|(other, _)| other.argument == variable.argument);
                let entries = siblings
                    .flat_map(|(_, column)| outputs.iter().map(|&output| column[output].abs()));
                let largest = entries.filter(|entry| entry.is_finite()).fold(0.0, f64::max);
                let floor = FLOOR * largest + f64::MIN_POSITIVE;
                for &output in outputs {
                    let name = &self.function.outputs()[output].name;
                    if !values[output].is_finite() {
                        return Err(format!("`{name}` itself is {}", values[output]));
                    }
                    for (kind, found) in
                        [("Jacobian", columns[index][output]), ("transpose", rows[output][index])]
                    {
                        if let Some(expected) = contradiction(&ladders[output], found, floor) {
                            return Err(format!(
                                "the {kind} gives {found:e} for `{name}` by `{}`, and differences give {expected:.6e}",
                                variable.name
                            ));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The differences of each output, from the shortest step to the longest. A step that the function
    /// refuses is left out, as each is for an integer.
    fn ladders(&self, point: &Point, place: InputLocation, values: &[f64]) -> Vec<Vec<Difference>> {
        let x = point.get(place);
        let mut moved = point.clone();
        let mut ladders = vec![Vec::new(); values.len()];
        // A zero has no scale of its own, and a small number may be a small change of a large one.
        let mut step = if x.is_normal() { 1e-12 * x.abs() } else { 1e-30 };
        while x.is_finite() && step <= 0.125 * x.abs().max(1.0) {
            // Both ends must be as far from x, or curvature would pass for slope.
            let exact = (x.abs() + step) - x.abs();
            let ends = [x - exact, x + exact];
            let sides = ends.map(|end| {
                moved.set(place, end);
                moved.run(&self.function, None)
            });
            if let [Ok(below), Ok(above)] = sides {
                for (output, ladder) in ladders.iter_mut().enumerate() {
                    ladder.extend(Difference::new(
                        [below[output], values[output], above[output]],
                        ends[1] - ends[0],
                    ));
                }
            }
            step *= GROWTH;
        }
        ladders
    }
}

/// A central difference.
#[derive(Clone, Copy)]
struct Difference {
    slope: f64,
    /// Half the gap between the slopes of the two sides.
    kink: f64,
    /// What the last bits of the values contribute.
    rounding: f64,
}

impl Difference {
    fn new([below, middle, above]: [f64; 3], width: f64) -> Option<Self> {
        let slope = (above - below) / width;
        let kink = ((above - middle) - (middle - below)).abs() / width;
        let rounding = 4.0 * f64::EPSILON * below.abs().max(above.abs()) / width;
        (slope.is_finite() && kink.is_finite()).then_some(Self { slope, kink, rounding })
    }
}

/// What three neighbours on a ladder say of the derivative.
struct Estimate {
    slope: f64,
    uncertainty: f64,
    kink: f64,
}

impl Estimate {
    fn new([shorter, middle, longer]: &[Difference; 3]) -> Self {
        let spread = (middle.slope - shorter.slope).abs().max((middle.slope - longer.slope).abs());
        // The gap that curvature makes grows with the step, and that of a kink does not.
        let is_kink = longer.kink < 2.0 * shorter.kink;
        let kink = if is_kink { shorter.kink.max(longer.kink) } else { 0.0 };
        Self { slope: middle.slope, uncertainty: spread + middle.rounding, kink }
    }

    fn allows(&self, found: f64, floor: f64) -> bool {
        let slack =
            TOLERANCE * self.slope.abs() + 4.0 * self.uncertainty + 1.01 * self.kink + floor;
        (found - self.slope).abs() <= slack
    }
}

/// The derivative that the differences give, if it is not the one that was found.
fn contradiction(ladder: &[Difference], found: f64, floor: f64) -> Option<f64> {
    // Steps so short that they change nothing tell nothing, unless the longest changes nothing either.
    let first_change = ladder.iter().position(|step| step.slope != 0.0 || step.kink != 0.0);
    let telling = &ladder[first_change.unwrap_or(usize::MAX).min(ladder.len().saturating_sub(3))..];
    let estimates: Vec<_> = telling.array_windows().map(Estimate::new).collect();
    let mut trusted: Vec<_> =
        estimates.iter().filter(|it| it.uncertainty < TRUSTED * it.slope.abs()).collect();
    if trusted.is_empty() {
        let changed = estimates
            .iter()
            .filter(|it| it.slope != 0.0 || it.uncertainty != 0.0 || it.kink != 0.0);
        let uncertainty =
            |it: &Estimate| it.uncertainty / (it.slope.abs() + found.abs()).max(f64::MIN_POSITIVE);
        trusted.extend(
            changed.min_by(|a, b| uncertainty(a).total_cmp(&uncertainty(b))).or(estimates.last()),
        );
    }
    let expected = trusted.first()?.slope;
    (!trusted.iter().any(|estimate| estimate.allows(found, floor))).then_some(expected)
}
