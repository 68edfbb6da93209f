//! Moderate functions that are written through huge or tiny numbers, such as `1 / (1 + eˣ)`.
//!
//! Their derivatives are moderate too, but the chain rule forms them from factors that overflow or
//! underflow long before the function's own values do. So an exponential or a power, and whatever is
//! made from one, is split into a moderate mantissa and a scale that is held constant ([`scaled`]).
//! Where a quotient, a root or a logarithm brings such a number back, the mantissas are its model.
//!
//! An exponent may itself blow up, as `−E / T` does at `T = 0`. It is held constant once the
//! exponential has long been 0 or infinite.

mod scaled;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::f64::consts::LN_2;

use rustc_hash::FxHashMap;

use super::model::Moving;
use super::partials::sign;
use crate::build::replay::Replay;
use crate::dependence::Graph;
use crate::{Binary, Builder, Function, Math, Op, Scalar, Type, Unary, Value};
use scaled::Scaled;

/// An exponent far beyond the range of every exponential.
const SATURATED: f64 = 1e4;
/// A known power up to this one is no nearer to overflow than a product is.
const LOW_POWER: f64 = 4.0;

/// Whether a value's size may run over the whole range of floats.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Magnitude {
    Narrow,
    /// It is made from exponentials or powers.
    Wide,
    /// It is made from a quotient or a power of such a value, and so may cancel another.
    Reduced,
}

/// Where a function needs care.
struct Survey<'a> {
    function: &'a Function,
    ranges: Vec<Magnitude>,
    /// Whether each value may be infinite, with an infinite tangent, where the function is not.
    may_blow_up: Vec<bool>,
    /// The operations that bring a wide value back, and the wide values that they are made from.
    scaled: BTreeSet<Value>,
}

impl Function {
    pub(super) fn with_scales(self, moving: &Moving) -> Self {
        let survey = Survey::new(&self, moving);
        let has_exponent = self.values().any(|value| survey.exponent_to_hold(value).is_some());
        if survey.scaled.is_empty() && !has_exponent {
            return self;
        }
        let function = survey.with_selects();
        let rewriter = RefCell::new(Rewriter {
            survey: Survey::new(&function, moving),
            scaled: FxHashMap::default(),
        });
        function
            .replayed(&|builder, replay, value| rewriter.borrow_mut().visit(builder, replay, value))
    }

    fn may_run_both_arms(&self, op: &Op) -> bool {
        let mut statements = op.regions().flat_map(|arm| &arm.statements);
        match op {
            Op::Loop(_) => false,
            Op::Call(_) => op.is_model() || op.is_message(),
            _ => statements.all(|&statement| self.may_run_both_arms(&self[statement].op)),
        }
    }
}

impl<'a> Survey<'a> {
    fn new(function: &'a Function, moving: &Moving) -> Self {
        let graph = function.graph();
        let moves = moving.values(function);
        let ranges = vec![Magnitude::Narrow; moves.len()];
        let mut survey =
            Self { function, ranges, may_blow_up: Vec::new(), scaled: BTreeSet::new() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for value in function.values().filter(|value| moves[value.index()]) {
                let range = survey.range(value, &graph);
                changed |= std::mem::replace(&mut survey.ranges[value.index()], range) != range;
            }
        }
        let reductions: Vec<_> = function.values().filter(|&value| survey.reduces(value)).collect();
        let is_scaled = |value: Value| survey.is_wide(value) || survey.reduces(value);
        let mut scaled = graph.cone(&reductions, |value| !is_scaled(value));
        scaled.retain(|&value| is_scaled(value));

        // A parameter that divides, such as a width, is taken not to be 0. A field may be.
        let varies = graph.reached_from_inputs(|_| true);
        let has_pole = |value: Value| match function[value].op {
            _ if !moves[value.index()] => false,
            Op::Binary(Binary::Div, _, divisor) => {
                moves[divisor.index()] || varies[divisor.index()]
            }
            Op::Binary(Binary::Pow, _, exponent) => survey.known(exponent).is_some_and(|p| p < 0.0),
            _ => false,
        };
        let mut may_blow_up: Vec<_> =
            function.values().map(|value| survey.is_wide(value) || has_pole(value)).collect();
        graph.spread_through(&mut may_blow_up, |value| {
            let op = &function[value].op;
            op.is_model() || function[value].ty == Type::Float && keeps_size(op)
        });
        Self { may_blow_up, scaled, ..survey }
    }

    fn is_wide(&self, value: Value) -> bool {
        self.ranges[value.index()] != Magnitude::Narrow
    }

    fn known(&self, value: Value) -> Option<f64> {
        match self.function[value].op {
            Op::Constant(Scalar::Float(x)) => Some(x),
            _ => None,
        }
    }

    fn range(&self, value: Value, graph: &Graph) -> Magnitude {
        use Math::{Cosh, Exp, Exp2, ExpM1, Sinh};
        let node = &self.function[value];
        let widest = graph.needs(value).iter().map(|need| self.ranges[need.index()]).max();
        match node.op {
            _ if node.ty != Type::Float => Magnitude::Narrow,
            Op::Binary(Binary::Div | Binary::Pow, ..) if self.reduces(value) => Magnitude::Reduced,
            Op::Binary(Binary::Pow, _, exponent)
                if self.known(exponent).is_some_and(|p| p.abs() <= LOW_POWER) =>
            {
                Magnitude::Narrow
            }
            Op::Unary(Unary::Math(Exp | Exp2 | ExpM1 | Sinh | Cosh), _)
            | Op::Binary(Binary::Pow, ..) => Magnitude::Wide,
            _ if keeps_size(&node.op) => widest.unwrap_or(Magnitude::Narrow),
            _ => Magnitude::Narrow,
        }
    }

    /// Whether an operation's slope may be as small as its operand is large, or the reverse.
    fn reduces(&self, value: Value) -> bool {
        use Math::{Asinh, Atan, Cbrt, Ln, Ln1p, Log2, Log10};
        match self.function[value].op {
            Op::Unary(
                Unary::Sqrt | Unary::Math(Cbrt | Ln | Ln1p | Log2 | Log10 | Atan | Asinh),
                a,
            )
            | Op::Binary(Binary::Pow, a, _)
            | Op::Binary(Binary::Div, _, a) => self.is_wide(a),
            Op::Binary(Binary::Hypot | Binary::Atan2, a, b) => self.is_wide(a) || self.is_wide(b),
            Op::Binary(Binary::Mul, a, b) => {
                self.is_wide(a)
                    && self.is_wide(b)
                    && self.ranges[a.index()] != self.ranges[b.index()]
            }
            _ => false,
        }
    }

    /// The operand of a function that levels off or leaves the floats, if that operand may blow up.
    fn exponent_to_hold(&self, value: Value) -> Option<Value> {
        use Math::{Cosh, Exp, Exp2, ExpM1, Sinh, Tanh};
        match self.function[value].op {
            Op::Unary(Unary::Math(Exp | Exp2 | ExpM1 | Sinh | Cosh | Tanh), x) => {
                self.may_blow_up[x.index()].then_some(x)
            }
            _ => None,
        }
    }

    /// The function with a select in place of each `if` that yields a value to be scaled.
    fn with_selects(&self) -> Function {
        let (builder, arguments) = self.function.restart();
        let mut replay = Replay::new(self.function);
        for &value in &self.scaled {
            if let Op::Result(node, _) = self.function[value].op {
                replay.flattened[node.index()] =
                    self.function.may_run_both_arms(&self.function[node].op);
            }
        }
        replay.finish(builder, &arguments)
    }
}

/// Whether a result is huge where an operand is.
fn keeps_size(op: &Op) -> bool {
    use Binary::{Add, Div, Hypot, Max, Min, Mul, Pow, Sub};
    matches!(
        op,
        Op::Unary(Unary::Neg | Unary::Abs | Unary::Sqrt | Unary::Math(Math::Cbrt), _)
            | Op::Binary(Add | Sub | Mul | Div | Pow | Min | Max | Hypot, ..)
            | Op::MulAdd(..)
            | Op::Select(..)
            | Op::Pick { .. }
            | Op::Carried
            | Op::Result(..)
    )
}

struct Rewriter<'a> {
    survey: Survey<'a>,
    scaled: FxHashMap<Value, Scaled>,
}

impl Rewriter<'_> {
    fn visit(&mut self, builder: &mut Builder, replay: &Replay, value: Value) -> Option<Value> {
        let node = &self.survey.function[value];
        let mut op = node.op.map_values(|operand| replay.get(operand));
        if let (Op::Unary(_, x), Some(_)) = (&mut op, self.survey.exponent_to_hold(value)) {
            *x = held_when_saturated(builder, *x);
        }
        let plain = builder.emit(op.clone(), node.ty);
        if !self.survey.scaled.contains(&value) {
            return Some(plain);
        }
        let Some(scaled) = self.scale(builder, replay, value, &op, plain) else {
            return Some(plain);
        };
        self.scaled.insert(value, scaled);
        if !self.survey.reduces(value) {
            return Some(plain);
        }
        let model = scaled.product(builder);
        Some(builder.modelled(plain, model))
    }

    fn of(&self, builder: &mut Builder, replay: &Replay, value: Value) -> Scaled {
        match self.scaled.get(&value) {
            Some(&scaled) if self.survey.is_wide(value) => scaled,
            _ if self.survey.is_wide(value) => Scaled::opaque(builder, replay.get(value)),
            _ => Scaled::plain(builder, replay.get(value)),
        }
    }

    /// The scaled form of `value`, whose copy `plain` is made by `op`. That of a logarithm is off by a constant.
    fn scale(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        value: Value,
        op: &Op,
        plain: Value,
    ) -> Option<Scaled> {
        let operands = self.survey.function[value].op.operands();
        let operand = |builder: &mut Builder, i: usize| self.of(builder, replay, operands[i]);
        Some(match *op {
            Op::Unary(op, x) => {
                let a = operand(builder, 0);
                unary(builder, op, a, x, plain)?
            }
            Op::Binary(op, x, y) => {
                let [a, b] = [0, 1].map(|i| operand(builder, i));
                binary(builder, op, [a, b], [x, y], plain)?
            }
            Op::MulAdd(..) => {
                let [a, b, c] = [0, 1, 2].map(|i| operand(builder, i));
                a.times(builder, b).combined(builder, Binary::Add, c)
            }
            Op::Select(condition, ..) => {
                let [a, b] = [1, 2].map(|i| operand(builder, i));
                Scaled {
                    mantissa: builder.select(condition, a.mantissa, b.mantissa),
                    scale: builder.select(condition, a.scale, b.scale),
                }
            }
            _ => return None,
        })
    }
}

fn held_when_saturated(builder: &mut Builder, exponent: Value) -> Value {
    let size = builder.unary(Unary::Abs, exponent);
    let limit = builder.float(SATURATED);
    let is_saturated = builder.binary(Binary::Lt, limit, size);
    let held = builder.held(exponent);
    builder.select(is_saturated, held, exponent)
}

/// The scaled form of `result = op x`, where `a` is that of `x`.
fn unary(builder: &mut Builder, op: Unary, a: Scaled, x: Value, result: Value) -> Option<Scaled> {
    let one = builder.float(1.0);
    let unit = Scaled::plain(builder, one);
    let narrow = match op {
        Unary::Neg | Unary::Abs => {
            return Some(Scaled { mantissa: builder.unary(op, a.mantissa), ..a });
        }
        Unary::Sqrt | Unary::Math(Math::Cbrt) => {
            let a = a.normalized(builder, x);
            return Some(Scaled {
                mantissa: builder.unary(op, a.mantissa),
                scale: builder.unary(op, a.scale),
            });
        }
        Unary::Math(Math::Exp) => return Some(Scaled::exponential(builder, x, result)),
        Unary::Math(Math::Exp2) => {
            let ln_2 = builder.float(LN_2);
            let exponent = builder.mul(ln_2, x);
            return Some(Scaled::exponential(builder, exponent, result));
        }
        Unary::Math(Math::ExpM1) => return Some(Scaled::exp_m1(builder, x, result)),
        Unary::Math(Math::Cosh) => return Some(Scaled::hyperbolic(builder, x)[0]),
        Unary::Math(Math::Sinh) => return Some(Scaled::hyperbolic(builder, x)[1]),
        Unary::Math(Math::Ln | Math::Log2 | Math::Log10) => {
            let a = a.normalized(builder, x);
            builder.unary(op, a.mantissa)
        }
        Unary::Math(Math::Ln1p) => {
            let sum = builder.add(one, x);
            let sum = unit.combined(builder, Binary::Add, a).normalized(builder, sum);
            builder.unary(Unary::Math(Math::Ln), sum.mantissa)
        }
        Unary::Math(Math::Atan) => {
            a.normalized(builder, x).combined(builder, Binary::Atan2, unit).mantissa
        }
        Unary::Math(Math::Asinh) => {
            let ([rise, run], _) = a.normalized(builder, x).aligned(builder, unit);
            let size = builder.unary(Unary::Abs, rise);
            let length = builder.binary(Binary::Hypot, rise, run);
            let sum = builder.add(size, length);
            let logarithm = builder.unary(Unary::Math(Math::Ln), sum);
            let sign = sign(builder, rise);
            builder.mul(sign, logarithm)
        }
        _ => return None,
    };
    Some(Scaled::plain(builder, narrow))
}

/// The scaled form of `result = x op y`, where `a` and `b` are those of `x` and `y`.
fn binary(
    builder: &mut Builder,
    op: Binary,
    [a, b]: [Scaled; 2],
    [x, y]: [Value; 2],
    result: Value,
) -> Option<Scaled> {
    Some(match op {
        Binary::Add | Binary::Sub | Binary::Hypot => a.combined(builder, op, b),
        Binary::Atan2 => {
            let angle = a.combined(builder, op, b).mantissa;
            Scaled::plain(builder, angle)
        }
        Binary::Mul => a.times(builder, b),
        Binary::Div if b.mantissa == y => Scaled { mantissa: builder.div(a.mantissa, y), ..a },
        Binary::Div => {
            let b = b.normalized(builder, y);
            a.over(builder, b)
        }
        Binary::Pow => a.power(builder, x, y, result),
        _ => return None,
    })
}
