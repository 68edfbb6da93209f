//! Derivatives through equal eigenvalues.
//!
//! The tangent of `Σ f(λᵢ) vᵢvᵢᵀ` holds `(f(λᵢ) − f(λⱼ)) / (λᵢ − λⱼ)`. That has a limit where the
//! eigenvalues meet, but the chain rule forms its two factors apart, and one is 0 and the other
//! infinite. So a derivative that follows the eigenvectors is taken where the eigenvalues are a
//! little apart, and the quotient becomes a finite difference with half the digits.
//!
//! Its step must suit the scale on which `f` varies. That is the largest eigenvalue, or the distance
//! to a point at which `f` is singular, such as 0 for a logarithm, if that is less. A tensor that is
//! tiny as a whole takes the scale that the operations of `f` have of their own, as `exp` has 1.

use super::forward::{Dual, Forward};
use super::partials::{self, is_zero};
use super::term::Term;
use crate::{Binary, Builder, Function, Math, Op, Rule, Type, Unary, Value};

/// The helper behind `Sym::eigen`. It gives D ascending values, then D² entries of vectors.
const DECOMPOSITION: &str = "decompose_symmetric_tensor";

/// The least gap, relative to the scale. It balances truncation against rounding.
const GAP: f64 = 1e-8;
/// The same for a second derivative through the vectors, which divides by the gap twice.
const SECOND_GAP: f64 = 1e-5;

/// What the operations on one eigenvalue say of the scale on which they vary.
#[derive(Default)]
struct Lengths {
    /// How far it is from each point at which an operation is singular, to first order.
    singularities: Vec<Value>,
    /// How far it must move to change each exponential or wave, and 0 for each kink.
    others: Vec<Value>,
}

impl Function {
    /// The number of eigenvalues, if a call is an eigen-decomposition whose vectors are read by
    /// anything but helpers that state their own tangents.
    fn eigenvalues_to_separate(&self, call: Value) -> Option<usize> {
        let Op::Call(found) = &self[call].op else { return None };
        let count = found.callee.outputs.len().isqrt();
        if &*found.callee.name != DECOMPOSITION {
            return None;
        }
        let is_vector = |value: &Value| matches!(self[*value].op, Op::Result(node, slot) if node == call && slot as usize >= count);
        let has_rule = |op: &Op| matches!(op, Op::Call(call) if matches!(call.callee.rule, Some(Rule::Tangent(_))));
        let graph = self.graph();
        let readers = self.values().filter(|&value| !has_rule(&self[value].op));
        let mut read = readers.flat_map(|value| graph.needs(value)).chain(&self.body.results);
        read.any(is_vector).then_some(count)
    }

    /// Whether the function holds the derivative of a decomposition's vectors, which divides by the
    /// difference of two separated values.
    fn divides_by_gaps(&self, call: Value) -> bool {
        self.nodes.iter().any(|node| self.divides_by_gap(call, &node.op))
    }

    fn divides_by_gap(&self, call: Value, op: &Op) -> bool {
        let is_separated = |value: Value| {
            let mut models = std::iter::successors(self.model(value), |&value| self.model(value));
            models.any(|model| matches!(self[model].op, Op::Result(node, _) if node == call))
        };
        let &Op::Binary(Binary::Div, _, divisor) = op else { return false };
        matches!(self[divisor].op, Op::Binary(Binary::Sub, a, b) if is_separated(a) || is_separated(b))
    }
}

impl Forward<'_> {
    /// If a call is a decomposition whose vectors are followed, raises each of its eigenvalues that is
    /// too near the last.
    pub(super) fn separate_eigenvalues(&mut self, call: Value, results: &mut [Dual]) {
        let Some(count) = self.source.eigenvalues_to_separate(call) else { return };
        let values: Vec<_> = results[..count].iter().map(|dual| dual.value).collect();
        let held: Vec<_> = values.iter().map(|&value| self.builder.held(value)).collect();
        let lengths: Vec<_> = (0..count).map(|i| self.lengths(call, &held, i)).collect();
        let builder = &mut *self.builder;
        let largest = largest(builder, &held);
        let own = own_scale(builder, &lengths);
        let largest = builder.binary(Binary::Max, largest, own);
        let scales: Vec<_> =
            (0..count).map(|i| scale(builder, held[i], &lengths[i], largest)).collect();
        let relative =
            builder.float(if self.source.divides_by_gaps(call) { SECOND_GAP } else { GAP });
        let mut raised = held[0];
        for i in 1..count {
            let scale = builder.binary(Binary::Min, scales[i - 1], scales[i]);
            let gap = builder.mul(relative, scale);
            let floor = builder.add(raised, gap);
            let is_near = builder.binary(Binary::Lt, held[i], floor);
            raised = builder.select(is_near, floor, held[i]);
            results[i].value = builder.modelled(raised, values[i]);
        }
    }

    /// Looks ahead through the plain statements that need only the eigenvalues and earlier values.
    fn lengths(&mut self, call: Value, values: &[Value], index: usize) -> Lengths {
        let source = self.source;
        let is_ready = |value: Value| {
            value < call || source[value].op.is_leaf() && source[value].op != Op::Carried
        };
        let ready = |value: Value| {
            self.duals[value.index()]
                .as_ref()
                .filter(|_| is_ready(value))
                .map(|dual| (dual.value, None))
        };
        let mut ahead: Vec<Option<(Value, Option<Term>)>> = source.values().map(ready).collect();
        let builder = &mut *self.builder;
        let mut lengths = Lengths::default();
        let is_first = !source.divides_by_gaps(call);
        for value in source.values().filter(|&value| !is_ready(value)) {
            let node = &source[value];
            ahead[value.index()] = match node.op {
                Op::Result(node, slot) if node == call => {
                    let slope = (slot as usize == index).then(|| Term::new(builder.float(1.0)));
                    values.get(slot as usize).map(|&value| (value, slope))
                }
                Op::Result(..) => source.model(value).and_then(|model| ahead[model.index()]),
                Op::Carried | Op::If(_) | Op::Loop(_) | Op::Call(_) => None,
                _ => {
                    let operands =
                        node.op.operands().into_iter().map(|operand| ahead[operand.index()]);
                    let operands: Vec<_> = operands.collect();
                    if !source.divides_by_gap(call, &node.op) {
                        lengths.singularities.extend(distance(builder, &node.op, &operands));
                    }
                    lengths.others.extend(length(builder, &node.op, &operands, is_first));
                    operands.into_iter().collect::<Option<Vec<_>>>().map(|operands| {
                        let mut op = node.op.map_values(|operand| {
                            ahead[operand.index()].map_or(operand, |known| known.0)
                        });
                        if let Op::Lookup { block, .. } = &mut op {
                            *block = self.seeds.blocks[*block as usize].block;
                        }
                        let copy = builder.emit(op.clone(), node.ty);
                        let slopes: Vec<_> = operands.iter().map(|operand| operand.1).collect();
                        let moves = node.ty == Type::Float && slopes.iter().any(Option::is_some);
                        (
                            copy,
                            moves.then(|| partials::tangent(builder, &op, copy, &slopes)).flatten(),
                        )
                    })
                }
            };
        }
        lengths
    }
}

/// The scale on which the function varies with one eigenvalue.
fn scale(builder: &mut Builder, value: Value, lengths: &Lengths, largest: Value) -> Value {
    let mut distance = largest;
    for &singularity in &lengths.singularities {
        distance = builder.binary(Binary::Min, distance, singularity);
    }
    let size = builder.unary(Unary::Abs, value);
    let scale = builder.binary(Binary::Max, distance, size);
    let vanishes = is_zero(builder, scale);
    builder.select(vanishes, largest, scale)
}

/// The least of all the lengths, or 0 if there is none. It is at most the scale of a tensor of zeros.
fn own_scale(builder: &mut Builder, lengths: &[Lengths]) -> Value {
    let [zero, one, infinity] = [0.0, 1.0, f64::INFINITY].map(|x| builder.float(x));
    let mut least = infinity;
    for &length in lengths.iter().flat_map(|own| own.singularities.iter().chain(&own.others)) {
        least = builder.binary(Binary::Min, least, length);
    }
    let exists = builder.binary(Binary::Lt, least, infinity);
    let limited = builder.binary(Binary::Min, least, one);
    builder.select(exists, limited, zero)
}

/// `1 / |u′|` for an exponential or a wave of `u`, and 0 for a kink. Beyond the first derivative, `abs`
/// is no sign of one, since the decomposition's own rule takes it.
fn length(
    builder: &mut Builder,
    op: &Op,
    operands: &[Option<(Value, Option<Term>)>],
    is_first: bool,
) -> Option<Value> {
    use Math::{Cos, Cosh, Exp, Exp2, ExpM1, Sin, Sinh, Tanh};
    let slope = |i: usize| operands[i].and_then(|operand| operand.1);
    match op {
        Op::Unary(Unary::Math(Exp | Exp2 | ExpM1 | Sin | Cos | Sinh | Cosh | Tanh), _) => {
            let slope = Term::total(builder, Some(slope(0)?));
            let size = builder.unary(Unary::Abs, slope);
            let one = builder.float(1.0);
            Some(builder.div(one, size))
        }
        Op::Unary(Unary::Abs, _) if is_first => slope(0).map(|_| builder.float(0.0)),
        Op::Binary(Binary::Min | Binary::Max | Binary::Lt | Binary::Le, ..) => {
            let is_fixed =
                |i: usize| operands[i].is_some_and(|(x, _)| builder.function()[x].op.is_leaf());
            let is_kink = slope(0).is_some() && is_fixed(1) || slope(1).is_some() && is_fixed(0);
            is_kink.then(|| builder.float(0.0))
        }
        _ => None,
    }
}

/// `|u / u′|`, if an operation has an infinite slope where its operand `u` is 0.
fn distance(
    builder: &mut Builder,
    op: &Op,
    operands: &[Option<(Value, Option<Term>)>],
) -> Option<Value> {
    use Math::{Cbrt, Ln, Ln1p, Log2, Log10};
    let one = builder.float(1.0);
    let (mut operand, slope) = match op {
        Op::Unary(Unary::Sqrt | Unary::Math(Cbrt | Ln | Ln1p | Log2 | Log10), _)
        | Op::Binary(Binary::Pow, ..) => operands[0]?,
        Op::Binary(Binary::Div, ..) => operands[1]?,
        _ => return None,
    };
    let slope = Term::total(builder, Some(slope?));
    if matches!(op, Op::Unary(Unary::Math(Ln1p), _)) {
        operand = builder.add(one, operand);
    }
    let quotient = builder.div(operand, slope);
    let distance = builder.unary(Unary::Abs, quotient);
    let (Op::Binary(Binary::Pow, ..), Some(&Some((exponent, _)))) = (op, operands.get(1)) else {
        return Some(distance);
    };
    let is_low = builder.binary(Binary::Lt, exponent, one);
    let infinity = builder.float(f64::INFINITY);
    Some(builder.select(is_low, distance, infinity))
}

/// The largest size among ascending values. A tensor of zeros has no scale of its own, and is taken to be a strain.
fn largest(builder: &mut Builder, values: &[Value]) -> Value {
    let [a, b] =
        [values[0], values[values.len() - 1]].map(|value| builder.unary(Unary::Abs, value));
    let largest = builder.binary(Binary::Max, a, b);
    let vanishes = is_zero(builder, largest);
    let one = builder.float(1.0);
    builder.select(vanishes, one, largest)
}
