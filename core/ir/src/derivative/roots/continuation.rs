//! Running a loop on past its test, to see where it leads.
//!
//! No tolerance says by its size that a loop has converged, since that size has units. So the loop is
//! run further with its test ignored. It has converged if the residual then falls far below the
//! tolerance, or to rounding. The residual of a search, or of a march towards an event, does not.
//!
//! Those passes also bring the tangents to their limit. So they are the model of each result that the
//! implicit function theorem does not give, such as one that depends on the starting point.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::iteration::Test;
use super::passes::{Pass, Passes};
use crate::build::replay::Replay;
use crate::derivative::model::Moving;
use crate::{
    Binary, Builder, Callee, Function, Loop, Op, Region, Rule, Scalar, Type, Unary, Value,
};

/// The share of its tolerance below which a residual is taken to vanish.
const FAR_BELOW: f64 = 1e-2;
/// The share of its own terms below which it is rounding.
const ROUNDING: f64 = 1e-12;
/// The relative change of a tangent that has half its digits. Twice the passes give the rest.
const SETTLED: f64 = 1e-9;
/// The passes stop unless each window of so many leaves at most `PROGRESS` of the last one's error.
const WINDOW: i64 = 8;
const PROGRESS: f64 = 0.99;
/// The most passes of an inner loop. A line search may never end once the residual is 0.
const MOST_INNER_PASSES: i64 = 5000;

/// One more pass of a loop. Both functions take its variables, and then the values that it reads.
pub(super) struct Continuation {
    /// Gives the next variables, and then the results that the loop would end with.
    step: Function,
    /// Gives whether the residual vanishes, whether the tests still pass, and the residual's size.
    verdict: Function,
    reads: Vec<Value>,
}

/// The variables of a loop that is being built.
#[derive(Default)]
struct Variables {
    carried: Vec<Value>,
    initial: Vec<Value>,
}

impl Variables {
    fn add(&mut self, builder: &mut Builder, initial: &[Value]) -> Vec<Value> {
        let added: Vec<_> = initial.iter().map(|&x| builder.carried(builder.ty(x))).collect();
        self.carried.extend(&added);
        self.initial.extend(initial);
        added
    }

    /// Closes the body, and runs the loop.
    fn repeat(self, builder: &mut Builder, next: Vec<Value>, repeat: Value) -> Vec<Value> {
        let body = builder.close(next);
        builder.repeat(Loop { carried: self.carried, initial: self.initial, body, repeat })
    }
}

impl Continuation {
    /// `results` holds what the source gives some variables when `tests` end the loop.
    pub fn new(passes: &Passes, tests: &[Test], results: &[Value]) -> Option<Self> {
        let function = &passes.function;
        let (start, next) = passes.variables.split_at(passes.updates.len());
        let both =
            |value| Some([passes.copy(Pass::Previous, value)?, passes.copy(Pass::Last, value)?]);
        let ignoring_tests = || {
            let (mut builder, arguments) = function.restart();
            let mut replay = Replay::new(function);
            replay.most_passes = Some(MOST_INNER_PASSES);
            for test in tests {
                for atom in both(test.atom)? {
                    if !function[atom].op.is_leaf() {
                        replay.copies[atom.index()] = Some(builder.bool(!test.holds));
                    }
                }
            }
            replay.run(&mut builder, &arguments);
            Some((builder, replay))
        };

        let (mut step, replay) = ignoring_tests()?;
        for &value in next {
            step.output("next", replay.get(value));
        }
        for &result in results {
            step.output("result", replay.get(passes.copy(Pass::Previous, result)?));
        }

        let (mut verdict, replay) = ignoring_tests()?;
        let builder = &mut verdict;
        let mut vanishes = builder.bool(true);
        let mut still_passes = vanishes;
        let mut size = builder.float(0.0);
        let mut measures = Vec::new();
        for test in tests {
            let Some(bound) = test.bound else { continue };
            let bound = replay.get(passes.copy(Pass::Last, bound)?);
            let [old, new] = both(test.measure)?;
            measures.push(old);
            let terms = terms(builder, replay.get(new), &mut FxHashMap::default());
            let rounding = scaled(builder, ROUNDING, terms);
            let far_below = scaled(builder, FAR_BELOW, bound);
            let limit = builder.binary(Binary::Max, rounding, far_below);
            let bound = builder.binary(Binary::Max, rounding, bound);
            for measure in [old, new] {
                let measure = builder.unary(Unary::Abs, replay.get(measure));
                vanishes = and_at_most(builder, vanishes, measure, limit);
                still_passes = and_at_most(builder, still_passes, measure, bound);
                size = builder.add(size, measure);
            }
        }
        // A step that is cut again and again takes the residual to zero too, but has no limit of its own.
        let read = function.graph().cone(&measures, |_| false);
        for (old, &new) in start.iter().zip(next).filter(|(old, _)| read.contains(old)) {
            let factor = match function[new].op {
                _ if function[new].ty != Type::Float => continue,
                Op::Binary(Binary::Mul | Binary::Div, a, factor) if a == *old => factor,
                Op::Binary(Binary::Mul, factor, a) if a == *old => factor,
                _ => continue,
            };
            let [one, limit] = [1.0, 1.0 - PROGRESS].map(|x| builder.float(x));
            let change = distance(builder, replay.get(factor), one);
            vanishes = and_at_most(builder, vanishes, change, limit);
        }
        if builder.known(vanishes) == Some(Scalar::Bool(false)) {
            return None;
        }
        for (name, value) in [("vanishes", vanishes), ("passes", still_passes), ("size", size)] {
            builder.output(name, value);
        }
        let reads = passes.outside.clone();
        Some(Self { step: step.finish(), verdict: verdict.finish(), reads })
    }

    /// Whether further passes from `state` take the residual to zero.
    pub fn converges(&self, builder: &mut Builder, replay: &Replay, state: &[Value]) -> Value {
        self.probe(builder, replay, state, None).0
    }

    /// The results once their tangents have settled, or `own` if they or the values do not.
    pub fn settled(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        state: &[Value],
        is_reached: Value,
        own: Vec<Value>,
    ) -> Vec<Value> {
        let inputs = &self.step.inputs;
        let floats: Vec<_> = (0..inputs.len()).filter(|&i| inputs[i].ty == Type::Float).collect();
        // A step that has no derivative is refused when the loop itself is reached.
        let Ok(tangent) = self.step.tangent(&floats, &[]) else { return own };
        builder.open();
        let (settles, count) = self.probe(builder, replay, state, Some(&tangent));
        let then = builder.close(vec![settles, count]);
        let otherwise = yielding(vec![builder.bool(false), builder.int(0)]);
        let probed = builder.branch(is_reached, then, otherwise);

        builder.open();
        let [zero, one] = [0, 1].map(|i| builder.int(i));
        let last = builder.add(probed[1], probed[1]);
        let mut variables = Variables::default();
        let state = variables.add(builder, state);
        let unset = vec![builder.float(0.0); own.len()];
        variables.add(builder, &unset);
        let count = variables.add(builder, &[zero])[0];
        builder.open();
        let step = self.step.clone().with_roots(&Moving::everything(&self.step));
        let mut next = apply(builder, &step, &[&state, &replay.all(&self.reads)]);
        next.push(builder.add(count, one));
        let again = builder.binary(Binary::Le, count, last);
        let results = variables.repeat(builder, next, again);
        let unless_nan = |(&result, &own): (&Value, &Value)| {
            let is_number = builder.binary(Binary::Eq, result, result);
            builder.select(is_number, result, own)
        };
        let results = results[state.len()..].iter().zip(&own).map(unless_nan).collect();
        let then = builder.close(results);
        builder.branch(probed[0], then, yielding(own))
    }

    /// Runs passes until the residual vanishes and, given the step's `tangent`, until the tangents in
    /// an arbitrary direction settle. Gives whether that happened, and the number of passes.
    fn probe(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        state: &[Value],
        tangent: Option<&Function>,
    ) -> (Value, Value) {
        let mut arguments = [state, &replay.all(&self.reads)].concat();
        let mut seeds = Vec::new();
        for argument in &mut arguments {
            if builder.ty(*argument) == Type::Float {
                *argument = builder.held(*argument);
                seeds.push(builder.float(1.5 + (seeds.len() as f64).powi(2).sin()));
            }
        }
        let (state, reads) = arguments.split_at(state.len());
        let is_float = |&slot: &usize| tangent.is_some() && builder.ty(state[slot]) == Type::Float;
        let slots: Vec<_> = (0..state.len()).filter(is_float).collect();
        let (state_seeds, read_seeds) = seeds.split_at(slots.len());
        let [zero, infinity] = [0.0, f64::INFINITY].map(|x| builder.float(x));
        let [none, one, window] = [0, 1, WINDOW].map(|i| builder.int(i));
        let no = builder.bool(false);

        let mut variables = Variables::default();
        let count = variables.add(builder, &[none, no])[0];
        let state = variables.add(builder, state);
        let tangents = variables.add(builder, state_seeds);
        let peaks = variables.add(builder, state_seeds);
        let windows = [0, 1].map(|_| variables.add(builder, &[zero, infinity]));
        builder.open();
        let verdict = apply(builder, &self.verdict, &[&state, reads]);
        let mut next = apply(builder, &self.step, &[&state, reads]);
        next.truncate(state.len());
        let mut are_settled = builder.bool(true);
        let mut change = zero;
        let mut again = are_settled;
        if let Some(tangent) = tangent {
            again = verdict[1];
            let new = apply(builder, tangent, &[&state, reads, &tangents, read_seeds]);
            next.extend(slots.iter().map(|&slot| new[slot]));
            for ((&slot, &old), &peak) in slots.iter().zip(&tangents).zip(&peaks) {
                let size = builder.unary(Unary::Abs, new[slot]);
                next.push(builder.binary(Binary::Max, peak, size));
                let moved = distance(builder, new[slot], old);
                let limit = scaled(builder, SETTLED, peak);
                are_settled = and_at_most(builder, are_settled, moved, limit);
                change = builder.add(change, moved);
            }
        }
        let count = builder.add(count, one);
        let place = builder.binary(Binary::Rem, count, window);
        let is_within = builder.binary(Binary::Ne, place, none);
        let errors = [(verdict[0], verdict[2]), (are_settled, change)];
        for ((is_met, error), window) in errors.into_iter().zip(windows) {
            again = and_at_most(builder, again, error, infinity);
            let greatest = builder.binary(Binary::Max, window[0], error);
            let goal = scaled(builder, PROGRESS, window[1]);
            let has_fallen = builder.binary(Binary::Lt, greatest, goal);
            let is_excused = builder.binary(Binary::Or, is_within, is_met);
            let may_go_on = builder.binary(Binary::Or, is_excused, has_fallen);
            again = builder.binary(Binary::And, again, may_go_on);
            next.push(builder.select(is_within, greatest, zero));
            next.push(builder.select(is_within, window[1], greatest));
        }
        let is_done = builder.binary(Binary::And, verdict[0], are_settled);
        let most = builder.int(20 * MOST_INNER_PASSES);
        let again = and_at_most(builder, again, count, most);
        let again = builder.select(is_done, no, again);
        let again = builder.sealed(again);
        let results = variables.repeat(builder, [vec![count, is_done], next].concat(), again);
        (results[1], results[0])
    }
}

impl Builder {
    /// A loop's condition, hidden so that a higher derivative does not model the loop a second time.
    pub(crate) fn sealed(&mut self, condition: Value) -> Value {
        static CALLEE: LazyLock<Arc<Callee>> = LazyLock::new(|| {
            let mut body = Builder::new("sealed");
            let condition = body.input("condition", Type::Bool);
            body.output("condition", condition);
            Arc::new(Callee {
                name: "sealed".into(),
                outputs: vec![Type::Bool],
                body: Some(body.finish()),
                native: None,
                rule: Some(Rule::Tangent(Builder::new("no_tangent").finish())),
            })
        });
        self.call(&CALLEE, &[condition], &[]).outputs[0]
    }
}

/// What a value would be if none of its terms cancelled. Its rounding error is in proportion to this.
fn terms(builder: &mut Builder, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
    use Binary::{Add, Div, Hypot, Max, Mul, Sub};
    if let Some(&size) = known.get(&value) {
        return size;
    }
    let size = match builder.function()[value].op {
        Op::Unary(Unary::Neg | Unary::Abs, a) => terms(builder, a, known),
        Op::Unary(Unary::Sqrt, a) => {
            let a = terms(builder, a, known);
            builder.unary(Unary::Sqrt, a)
        }
        Op::Binary(op @ (Add | Sub | Mul | Hypot | Max), a, b) => {
            let [a, b] = [a, b].map(|operand| terms(builder, operand, known));
            builder.binary(if op == Sub { Add } else { op }, a, b)
        }
        Op::Binary(Div, a, b) => {
            let a = terms(builder, a, known);
            let b = builder.unary(Unary::Abs, b);
            builder.div(a, b)
        }
        _ => builder.unary(Unary::Abs, value),
    };
    known.insert(value, size);
    size
}

fn apply(builder: &mut Builder, function: &Function, arguments: &[&[Value]]) -> Vec<Value> {
    builder.inline(function, &arguments.concat(), &function.block_numbers()).outputs
}

fn yielding(results: Vec<Value>) -> Region {
    Region { statements: Vec::new(), results }
}

fn scaled(builder: &mut Builder, factor: f64, value: Value) -> Value {
    let factor = builder.float(factor);
    builder.mul(factor, value)
}

fn distance(builder: &mut Builder, a: Value, b: Value) -> Value {
    let difference = builder.sub(a, b);
    builder.unary(Unary::Abs, difference)
}

/// `condition && value <= limit`.
fn and_at_most(builder: &mut Builder, condition: Value, value: Value, limit: Value) -> Value {
    let is_within = builder.binary(Binary::Le, value, limit);
    builder.binary(Binary::And, condition, is_within)
}
