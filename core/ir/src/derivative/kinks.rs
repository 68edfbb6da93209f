//! Smooth functions that are written through a kink, such as `|v|²` and `max(x, 0)² + min(x, 0)²`.
//!
//! Near its kink such a value is a smooth part plus `a n`, where `n = √s` is a distance from the kink.
//! The chain rule gives `n` no slope there, which is the mean of its sides. That loses `n² = s`, which
//! is smooth. So wherever two values that vanish with `n` are multiplied, the term in `s` is put back.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::model::Moving;
use super::partials::is_zero;
use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, Math, Op, Type, Unary, Value};

/// How a value vanishes at one kink.
#[derive(Clone, Copy)]
struct Vanishing {
    /// Whether the point is at the kink.
    at_kink: Value,
    /// `s`, which also tells one kink from another.
    square: Value,
    /// `a`.
    slope: Value,
    /// Whether the value is `a n` everywhere.
    is_exact: bool,
}

struct Kinks<'a> {
    source: &'a Function,
    moves: Vec<bool>,
    vanishing: FxHashMap<Value, Vec<Vanishing>>,
    has_changed: bool,
}

impl Function {
    pub(super) fn with_kinks(self, moving: &Moving) -> Self {
        let moves = moving.values(&self);
        if !self.values().any(|value| moves[value.index()] && may_have_kink(&self[value].op)) {
            return self;
        }
        let kinks = RefCell::new(Kinks {
            source: &self,
            moves,
            vanishing: FxHashMap::default(),
            has_changed: false,
        });
        let rewritten = self
            .replayed(&|builder, replay, value| kinks.borrow_mut().visit(builder, replay, value));
        if kinks.into_inner().has_changed { rewritten } else { self }
    }
}

fn may_have_kink(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary(Unary::Sqrt, _) | Op::Binary(Binary::Hypot | Binary::Min | Binary::Max, ..)
    )
}

impl Kinks<'_> {
    fn of(&self, value: Value) -> Vec<Vanishing> {
        let value = self.source.model(value).unwrap_or(value);
        self.vanishing.get(&value).cloned().unwrap_or_default()
    }

    /// The ways in which two values vanish at one kink.
    fn shared(&self, a: Value, b: Value) -> Option<[Vanishing; 2]> {
        let others = self.of(b);
        self.of(a)
            .into_iter()
            .find_map(|p| Some([p, *others.iter().find(|q| q.square == p.square)?]))
    }

    fn visit(&mut self, builder: &mut Builder, replay: &Replay, value: Value) -> Option<Value> {
        if self.source[value].ty != Type::Float || !self.moves[value.index()] {
            return None;
        }
        let vanishing = self.vanishing(builder, replay, value);
        self.vanishing.insert(value, vanishing);
        let corrected = self.corrected(builder, replay, value);
        self.has_changed |= corrected.is_some();
        corrected
    }

    fn vanishing(&self, builder: &mut Builder, replay: &Replay, value: Value) -> Vec<Vanishing> {
        let with_slopes = |builder: &mut Builder,
                           of,
                           slope: &dyn Fn(&mut Builder, Value) -> Value| {
            let changed = |old: Vanishing| Vanishing { slope: slope(builder, old.slope), ..old };
            self.of(of).into_iter().map(changed).collect::<Vec<_>>()
        };
        match self.source[value].op {
            Op::Unary(Unary::Sqrt, square) => vec![root(builder, replay.get(square))],
            Op::Binary(Binary::Hypot, a, b) => {
                let [a, b] = [a, b].map(|side| self.product(builder, replay, side, side));
                let square = builder.add(a, b);
                vec![root(builder, square)]
            }
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                let mut all = self.limited(builder, replay, op, a, b);
                all.extend(self.limited(builder, replay, op, b, a));
                // A value with a smooth part ties along that part, so its own kink comes second.
                let is_distance =
                    [a, b].iter().any(|&side| self.of(side).iter().any(|p| p.is_exact));
                let place = if is_distance { all.len() } else { 0 };
                if let Some(tie) = tie(builder, op, replay.get(a), replay.get(b)) {
                    all.insert(place, tie);
                }
                all
            }
            Op::Unary(op @ (Unary::Neg | Unary::Abs), a) => {
                with_slopes(builder, a, &|builder, slope| builder.unary(op, slope))
            }
            Op::Unary(Unary::Math(math), a) if is_identity_near_zero(math) => {
                self.of(a).into_iter().map(|old| Vanishing { is_exact: false, ..old }).collect()
            }
            Op::Binary(Binary::Sub, a, b) if self.shared(a, b).is_none() => {
                let negated = self
                    .excess(builder, replay, b, a)
                    .map(|old| Vanishing { slope: builder.neg(old.slope), ..old });
                Vec::from_iter(self.excess(builder, replay, a, b).or(negated))
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let sum = |[p, q]: [Vanishing; 2]| Vanishing {
                    slope: builder.binary(op, p.slope, q.slope),
                    is_exact: p.is_exact && q.is_exact,
                    ..p
                };
                Vec::from_iter(self.shared(a, b).map(sum))
            }
            Op::Binary(op @ (Binary::Mul | Binary::Div), a, b) if self.shared(a, b).is_none() => {
                let mut all = with_slopes(builder, a, &|builder, slope| {
                    builder.binary(op, slope, replay.get(b))
                });
                if op == Binary::Mul {
                    all.extend(with_slopes(builder, b, &|builder, slope| {
                        builder.mul(replay.get(a), slope)
                    }));
                }
                all
            }
            _ => Vec::new(),
        }
    }

    /// The kinks of `value` that pass through its `min` or `max` with a limit that has none.
    fn limited(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        op: Binary,
        value: Value,
        limit: Value,
    ) -> Vec<Vanishing> {
        if self.shared(value, limit).is_some() {
            return Vec::new();
        }
        let [x, limit] = [value, limit].map(|side| replay.get(side));
        let passed = |old: Vanishing| {
            let zero = builder.float(0.0);
            let result = builder.binary(op, x, limit);
            let [is_chosen, is_tie] = [result, limit].map(|y| builder.binary(Binary::Eq, x, y));
            let at_tie = if old.is_exact { builder.binary(op, old.slope, zero) } else { zero };
            let slope = builder.select(is_chosen, old.slope, zero);
            Vanishing { slope: builder.select(is_tie, at_tie, slope), is_exact: false, ..old }
        };
        self.of(value).into_iter().map(passed).collect()
    }

    /// `max(x, limit) − limit` is `max(x − limit, 0)`.
    fn excess(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        extreme: Value,
        limit: Value,
    ) -> Option<Vanishing> {
        let (op, x) = match self.source[extreme].op {
            Op::Binary(op @ (Binary::Min | Binary::Max), x, other)
            | Op::Binary(op @ (Binary::Min | Binary::Max), other, x)
                if other == limit =>
            {
                (op, x)
            }
            _ => return None,
        };
        let excess = builder.sub(replay.get(x), replay.get(limit));
        let zero = builder.float(0.0);
        tie(builder, op, excess, zero)
    }

    /// The value with its term in `s`, if it has one.
    fn corrected(&self, builder: &mut Builder, replay: &Replay, value: Value) -> Option<Value> {
        let op = &self.source[value].op;
        let (kink, weight) = match *op {
            Op::Binary(Binary::Mul, a, b) => {
                return self.shared(a, b).map(|_| self.product(builder, replay, a, b));
            }
            Op::MulAdd(a, b, _) => {
                let [p, q] = self.shared(a, b)?;
                (p, builder.mul(p.slope, q.slope))
            }
            Op::Binary(Binary::Pow, base, exponent) => {
                let mut kink = *self.of(base).first()?;
                let two = builder.float(2.0);
                let is_square = builder.binary(Binary::Eq, replay.get(exponent), two);
                kink.at_kink = builder.binary(Binary::And, kink.at_kink, is_square);
                if builder.known(kink.at_kink).is_some() {
                    return None;
                }
                (kink, builder.mul(kink.slope, kink.slope))
            }
            Op::Binary(Binary::Hypot, a, b) => {
                let mut kink = *self.of(a).first().or(self.of(b).first())?;
                let length = builder.binary(Binary::Hypot, replay.get(a), replay.get(b));
                let zero = builder.float(0.0);
                let is_smooth = builder.binary(Binary::Lt, zero, length);
                kink.at_kink = builder.binary(Binary::And, kink.at_kink, is_smooth);
                let square = builder.mul(kink.slope, kink.slope);
                let twice = builder.add(length, length);
                (kink, builder.div(square, twice))
            }
            Op::Unary(Unary::Math(math), argument) => {
                let half = builder.float(0.5 * curvature_at_zero(math)?);
                let kink = *self.of(argument).first()?;
                let square = builder.mul(kink.slope, kink.slope);
                (kink, builder.mul(half, square))
            }
            _ => return None,
        };
        let plain = builder.emit(op.map_values(|operand| replay.get(operand)), Type::Float);
        Some(with_term(builder, plain, kink, weight))
    }

    /// `a * b`, with its term in `s` if it has one.
    fn product(&self, builder: &mut Builder, replay: &Replay, a: Value, b: Value) -> Value {
        let plain = builder.mul(replay.get(a), replay.get(b));
        let Some([p, q]) = self.shared(a, b) else { return plain };
        let weight = builder.mul(p.slope, q.slope);
        if p.is_exact && q.is_exact {
            let model = builder.mul(weight, p.square);
            return builder.modelled(plain, model);
        }
        with_term(builder, plain, p, weight)
    }
}

/// Adds `weight * s` at the kink, where that is zero.
fn with_term(builder: &mut Builder, value: Value, kink: Vanishing, weight: Value) -> Value {
    let term = builder.mul(weight, kink.square);
    let nothing = builder.float(-0.0);
    let term = builder.select(kink.at_kink, term, nothing);
    builder.add(value, term)
}

fn root(builder: &mut Builder, square: Value) -> Vanishing {
    Vanishing {
        at_kink: is_zero(builder, square),
        square,
        slope: builder.float(1.0),
        is_exact: true,
    }
}

/// `max(x, 0)` is `x / 2 + |x| / 2`, and `max(x, −x)` is `|x|`.
fn tie(builder: &mut Builder, op: Binary, a: Value, b: Value) -> Option<Vanishing> {
    let unsigned = |value: Value| match builder.function()[value].op {
        Op::Unary(Unary::Neg, opposite) => opposite,
        _ => value,
    };
    let (x, slope) = match (unsigned(a), unsigned(b)) {
        (x, zero) | (zero, x) if builder.is_zero(zero) => (x, 0.5),
        (x, y) if x == y && a != b => (x, 1.0),
        _ => return None,
    };
    Some(Vanishing {
        at_kink: is_zero(builder, x),
        square: builder.mul(x, x),
        slope: builder.float(if op == Binary::Max { slope } else { -slope }),
        is_exact: false,
    })
}

fn curvature_at_zero(math: Math) -> Option<f64> {
    match math {
        Math::Cosh | Math::ExpM1 => Some(1.0),
        Math::Cos | Math::Ln1p => Some(-1.0),
        _ => None,
    }
}

fn is_identity_near_zero(math: Math) -> bool {
    use Math::{Asin, Asinh, Atan, Atanh, ExpM1, Ln1p, Sin, Sinh, Tan, Tanh};
    matches!(math, Sin | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh | ExpM1 | Ln1p)
}
