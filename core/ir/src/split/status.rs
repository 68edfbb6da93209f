//! Moving checks of fixed values out of the apply.
//!
//! `before` refuses a point whenever fixed values show that the function would. So `after` may take
//! those checks as passed: it need not store their conditions, nor branch on them.

use rustc_hash::FxHashMap;

use super::stages::Stages;
use crate::build::replay::Replay;
use crate::{Binary, Builder, Op, Scalar, Unary, Value};

/// How a status is made of others.
enum Shape<'a> {
    /// The first, unless it is 0.
    First(Value, Value),
    /// A failure unless `condition` is `passes`, and then `rest`.
    Check {
        condition: Value,
        passes: bool,
        code: Value,
        rest: Value,
    },
    /// A callee's status, renumbered.
    Adopted(Value, &'a [Value]),
    Other,
}

impl Stages<'_> {
    fn shape(&self, status: Value) -> Shape<'_> {
        let function = self.function;
        let is_zero = |value: Value| function[value].op == Op::Constant(Scalar::Int(0));
        let is_code = |value: Value| match function[value].op {
            Op::Constant(_) => !is_zero(value),
            _ => function.is_message_status(value) && !self.varying[value.index()],
        };
        match (function.choice(status), &function[status].op) {
            (Some((condition, a, b)), _) => match function[condition].op {
                Op::Binary(Binary::Eq, x, y) if x == b && is_zero(y) => Shape::First(b, a),
                _ if is_code(a) => Shape::Check { condition, passes: false, code: a, rest: b },
                _ if is_code(b) => Shape::Check { condition, passes: true, code: b, rest: a },
                _ => Shape::Other,
            },
            (_, Op::Pick { index, choices })
                if is_zero(choices[0]) && choices[1..].iter().all(|&code| is_code(code)) =>
            {
                Shape::Adopted(*index, choices)
            }
            _ => Shape::Other,
        }
    }

    /// Records what follows from an [`Stages::early_status`] of 0.
    pub(super) fn assume_success(&mut self) {
        let mut work = Vec::from_iter(self.function.status);
        let mut seen = vec![false; self.facts.len()];
        while let Some(status) = work.pop() {
            if std::mem::replace(&mut seen[status.index()], true) {
                continue;
            }
            match self.shape(status) {
                Shape::First(a, b) => work.extend([a, b]),
                Shape::Adopted(inner, _) => work.push(inner),
                Shape::Check { condition, passes, rest, .. } => {
                    self.assume(condition, Scalar::Bool(passes));
                    work.push(rest);
                }
                Shape::Other => {}
            }
            self.assume(status, Scalar::Int(0));
        }
    }

    fn assume(&mut self, value: Value, fact: Scalar) {
        let op = &self.function[value].op;
        let settled = matches!(op, Op::Constant(_)) || self.facts[value.index()].is_some();
        if settled || self.varying[value.index()] {
            return;
        }
        self.facts[value.index()] = Some(fact);
        match (op, fact) {
            (&Op::Unary(Unary::Not, a), Scalar::Bool(holds)) => {
                self.assume(a, Scalar::Bool(!holds))
            }
            (&Op::Binary(Binary::And, a, b), Scalar::Bool(true))
            | (&Op::Binary(Binary::Or, a, b), Scalar::Bool(false)) => {
                self.assume(a, fact);
                self.assume(b, fact);
            }
            _ => {}
        }
    }

    /// The function's status with each check of a varying value taken as passed.
    pub(super) fn early_status(&self, builder: &mut Builder, replay: &Replay) -> Option<Value> {
        Some(self.early(builder, replay, self.function.status?, &mut FxHashMap::default()))
    }

    fn early(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        status: Value,
        done: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if let Some(&early) = done.get(&status) {
            return early;
        }
        let early = match self.shape(status) {
            _ if !self.varying[status.index()] => replay.get(status),
            Shape::First(a, b) => {
                let [a, b] = [a, b].map(|status| self.early(builder, replay, status, done));
                builder.first_failure(a, b)
            }
            Shape::Check { condition, rest, .. } if self.varying[condition.index()] => {
                self.early(builder, replay, rest, done)
            }
            Shape::Check { condition, passes, code, rest } => {
                let code = replay.get(code);
                let rest = self.early(builder, replay, rest, done);
                let (a, b) = if passes { (rest, code) } else { (code, rest) };
                builder.select(replay.get(condition), a, b)
            }
            Shape::Adopted(inner, codes) => {
                let inner = self.early(builder, replay, inner, done);
                let codes: Vec<_> = codes.iter().map(|&code| replay.get(code)).collect();
                builder.pick(inner, &codes)
            }
            Shape::Other => builder.int(0),
        };
        done.insert(status, early);
        early
    }
}
