//! Reading a residual out of a test such as `|r / scale| < tolerance` or `‖r‖² < tolerance`.

use std::collections::BTreeSet;

use super::passes::Passes;
use crate::{Binary, Function, Math, Op, Scalar, Type, Unary, Value};

/// The numbers that a test finds small.
#[derive(Clone, Default)]
pub(super) struct Residual {
    pub components: BTreeSet<Value>,
    /// The norms and sizes on the way from them to the test, which have lost their signs.
    pub norms: BTreeSet<Value>,
}

impl Residual {
    pub fn add(&mut self, other: &Self) {
        self.components.extend(&other.components);
        self.norms.extend(&other.norms);
    }
}

pub(super) struct Reader<'a> {
    function: &'a Function,
    /// Whether each value varies smoothly with the loop's variables.
    varies: Vec<bool>,
    /// The loop's variables, as each pass starts from them.
    variables: &'a [Value],
}

impl<'a> Reader<'a> {
    pub fn new(passes: &'a Passes) -> Self {
        let function = &passes.function;
        let is_float = |value: Value| function[value].ty == Type::Float;
        let mut varies: Vec<_> =
            function.values().map(|value| passes.is_state(value) && is_float(value)).collect();
        function.graph().spread_through(&mut varies, |value| {
            is_float(value) || matches!(function[value].op, Op::Call(_))
        });
        Self { function, varies, variables: &passes.variables }
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varies[value.index()]
    }

    /// The residual that `measure` is a norm of, if it is one.
    pub fn of_norm(&self, measure: Value) -> Option<Residual> {
        let mut residual = Residual::default();
        let mut work = vec![measure];
        while let Some(value) = work.pop() {
            if !residual.norms.insert(value) {
                continue;
            }
            let signed = match self.function[value].op {
                Op::Constant(Scalar::Float(0.0)) => vec![],
                Op::Unary(Unary::Abs, a) => vec![a],
                Op::Binary(Binary::Hypot, a, b) => vec![a, b],
                Op::MulAdd(a, b, rest) if a == b => {
                    work.push(rest);
                    vec![a]
                }
                Op::Binary(Binary::Mul, a, b)
                    if self.varies(a) && self.peeled(a) == self.peeled(b) =>
                {
                    vec![a]
                }
                Op::Binary(Binary::Pow, a, exponent) if !self.varies(exponent) => vec![a],
                _ => {
                    work.extend(self.inner_norms(value)?);
                    vec![]
                }
            };
            for value in signed.into_iter().filter(|&value| self.varies(value)) {
                residual.add(&self.of_norm(value).unwrap_or_else(|| self.of_signed(value)));
            }
        }
        (!residual.components.is_empty()).then_some(residual)
    }

    /// The norms that a value is made from, if it is a norm whenever they are.
    fn inner_norms(&self, value: Value) -> Option<Vec<Value>> {
        Some(match self.function[value].op {
            Op::Unary(Unary::Sqrt, a) | Op::Binary(Binary::Div, a, _) => vec![a],
            Op::Binary(Binary::Add | Binary::Max, a, b) => vec![a, b],
            Op::Binary(Binary::Mul, ..) => vec![self.unscaled(value)?],
            Op::Result(..) => vec![self.function.model(value)?],
            _ => return None,
        })
    }

    pub fn of_signed(&self, value: Value) -> Residual {
        Residual { components: BTreeSet::from([self.peeled(value)]), norms: BTreeSet::new() }
    }

    /// The simplest value that vanishes with this one. That of a Newton step is its residual.
    fn peeled(&self, mut value: Value) -> Value {
        while let Some(inner) = self.unscaled(value).or_else(|| self.step(value)) {
            value = inner;
        }
        value
    }

    /// The value without its last sign, factor or divisor.
    fn unscaled(&self, value: Value) -> Option<Value> {
        let is_scale = |value: Value| match self.function[value].op {
            Op::Binary(Binary::Div, numerator, _) => !self.varies(numerator),
            // A secant step is the residual times the last step.
            Op::Binary(Binary::Sub, a, b) if [a, b].iter().all(|x| self.variables.contains(x)) => {
                true
            }
            _ => !self.varies(value),
        };
        let inner = match self.function[value].op {
            Op::Unary(Unary::Neg, a) | Op::Binary(Binary::Div, a, _) => a,
            Op::Binary(Binary::Mul, a, scale) | Op::Binary(Binary::Mul, scale, a)
                if is_scale(scale) && self.varies(a) && a != scale =>
            {
                a
            }
            _ => return None,
        };
        self.varies(inner).then_some(inner)
    }

    /// `s`, if the value is the difference between `y ± s` and `y`.
    fn step(&self, value: Value) -> Option<Value> {
        let Op::Binary(Binary::Sub, a, b) = self.function[value].op else { return None };
        let step = |new: Value, old: Value| match self.function[new].op {
            Op::Binary(Binary::Add | Binary::Sub, y, step) | Op::Binary(Binary::Add, step, y)
                if y == old =>
            {
                Some(step)
            }
            _ => None,
        };
        step(a, b).or(step(b, a)).filter(|&step| self.varies(step))
    }

    /// Whether, by the way it is written, `new` equals `old` where these values are zero. One arm of a
    /// choice is enough, since a limit on the step does not act near the root.
    pub fn is_stationary(&self, old: Value, new: Value, zeros: &BTreeSet<Value>) -> bool {
        let function = self.function;
        let is_change = |value: Value| {
            let differences =
                [Op::Binary(Binary::Sub, value, old), Op::Binary(Binary::Sub, old, value)];
            zeros.iter().any(|&zero| differences.contains(&function[zero].op))
        };
        let mut vanishes = vec![false; function.nodes.len()];
        let mut returns = vec![false; function.nodes.len()];
        for value in function.values() {
            let alternatives = self.alternatives(value);
            let zero = |value: Value| vanishes[value.index()];
            let stays = |value: Value| value == old || returns[value.index()];
            let is_zero = zeros.contains(&value)
                || self.vanishes(value, zero)
                || alternatives.iter().any(|&a| zero(a));
            returns[value.index()] = is_change(value)
                || alternatives.iter().any(|a| returns[a.index()])
                || match function[value].op {
                    Op::Binary(Binary::Add, a, b) => stays(a) && zero(b) || zero(a) && stays(b),
                    Op::Binary(Binary::Sub, a, b) => stays(a) && zero(b),
                    Op::MulAdd(a, b, c) => (zero(a) || zero(b)) && stays(c),
                    _ => false,
                };
            vanishes[value.index()] = is_zero;
        }
        returns[new.index()]
    }

    /// The values among which this one chooses.
    fn alternatives(&self, value: Value) -> Vec<Value> {
        match (self.function.choice(value), &self.function[value].op) {
            (Some((_, a, b)), _) | (_, &Op::Binary(Binary::Min | Binary::Max, a, b)) => vec![a, b],
            _ => Vec::from_iter(self.function.model(value)),
        }
    }

    /// Whether an operation gives zero, given which of its operands are.
    fn vanishes(&self, value: Value, zero: impl Fn(Value) -> bool) -> bool {
        let term = |value: Value| {
            zero(value) || matches!(self.function[value].op, Op::Constant(Scalar::Float(0.0)))
        };
        match self.function[value].op {
            Op::Unary(
                Unary::Neg | Unary::Abs | Unary::Sqrt | Unary::Math(Math::Tanh | Math::Atan),
                a,
            )
            | Op::Binary(Binary::CopySign, a, _) => zero(a),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Hypot, a, b) => term(a) && term(b),
            Op::Binary(Binary::Mul, a, b) => zero(a) || zero(b),
            Op::Binary(Binary::Div, a, b) => zero(a) && !zero(b),
            Op::MulAdd(a, b, c) => (zero(a) || zero(b)) && term(c),
            _ => false,
        }
    }
}
