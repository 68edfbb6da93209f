//! Finite quotients whose divisor is a sum with a pole in it, such as `1 / (1 + k / x)` at `x = 0`.
//!
//! The chain rule multiplies zero by infinity there. So where the divisor is huge, it is put over a
//! common denominator, and the model is `x / (x + k)`.

use super::model::Moving;
use super::partials::sign;
use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, Op, Region, Type, Unary, Value};

/// Both forms are right on either side of this size. Below it, the plain form's derivatives do not overflow.
const HUGE: f64 = 1e50;
/// The most operations between a divisor and its pole.
const DEPTH: usize = 8;

struct Poles<'a> {
    function: &'a Function,
    moves: Vec<bool>,
}

impl Function {
    pub(super) fn with_poles(self, moving: &Moving) -> Self {
        let poles = Poles { function: &self, moves: moving.values(&self) };
        if !self.values().any(|value| poles.quotient(value).is_some()) {
            return self;
        }
        self.replayed(&|builder, replay, value| {
            let [dividend, divisor] = poles.quotient(value)?;
            let plain = builder.div(replay.get(dividend), replay.get(divisor));
            let size = builder.unary(Unary::Abs, replay.get(divisor));
            let huge = builder.float(HUGE);
            let is_huge = builder.binary(Binary::Lt, huge, size);
            builder.open();
            let [numerator, denominator] = poles.fraction(builder, replay, divisor, DEPTH);
            let reciprocal = builder.div(denominator, numerator);
            let model = builder.mul(replay.get(dividend), reciprocal);
            let then = builder.close(vec![model]);
            let otherwise = Region { statements: Vec::new(), results: vec![plain] };
            let model = builder.branch(is_huge, then, otherwise)[0];
            Some(builder.modelled(plain, model))
        })
    }
}

impl Poles<'_> {
    /// The operands of a quotient that needs a model.
    fn quotient(&self, value: Value) -> Option<[Value; 2]> {
        let Op::Binary(Binary::Div, a, b) = self.function[value].op else { return None };
        (self.function[value].ty == Type::Float && self.has_pole(b, DEPTH, false)).then_some([a, b])
    }

    /// Whether a value divides by one that moves, within a sum.
    fn has_pole(&self, value: Value, depth: usize, is_in_sum: bool) -> bool {
        let within = |operand, is_in_sum| self.has_pole(operand, depth - 1, is_in_sum);
        match self.function[value].op {
            _ if depth == 0 || !self.moves[value.index()] => false,
            Op::Unary(Unary::Neg, a) | Op::Binary(Binary::Pow, a, _) => within(a, is_in_sum),
            Op::Binary(Binary::Add | Binary::Sub, a, b) => within(a, true) || within(b, true),
            Op::Binary(Binary::Mul, a, b) => within(a, is_in_sum) || within(b, is_in_sum),
            Op::Binary(Binary::Div, a, b) => {
                is_in_sum && self.moves[b.index()] || within(a, is_in_sum)
            }
            _ => false,
        }
    }

    /// A numerator and a denominator of a value.
    fn fraction(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        value: Value,
        depth: usize,
    ) -> [Value; 2] {
        let whole = [replay.get(value), builder.float(1.0)];
        if !self.has_pole(value, depth, true) {
            return whole;
        }
        let mut part = |operand| self.fraction(builder, replay, operand, depth - 1);
        match self.function[value].op {
            Op::Unary(Unary::Neg, a) => {
                let [p, q] = part(a);
                [builder.neg(p), q]
            }
            Op::Binary(Binary::Pow, a, exponent) => {
                let [p, q] = part(a);
                let sign = sign(builder, q);
                [p, q].map(|side| {
                    let base = builder.mul(sign, side);
                    builder.binary(Binary::Pow, base, replay.get(exponent))
                })
            }
            Op::Binary(op, a, b) => {
                let [[p, q], [r, s]] = [a, b].map(part);
                match op {
                    Binary::Mul => [builder.mul(p, r), builder.mul(q, s)],
                    Binary::Div => [builder.mul(p, s), builder.mul(q, r)],
                    _ if q == s => [builder.binary(op, p, r), q],
                    _ => {
                        let left = builder.mul(p, s);
                        let right = builder.mul(r, q);
                        [builder.binary(op, left, right), builder.mul(q, s)]
                    }
                }
            }
            _ => whole,
        }
    }
}
