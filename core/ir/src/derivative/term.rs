//! The arithmetic of tangents and cotangents. `None` is a term that is known to be zero.

use crate::{Binary, Builder, Op, Region, Scalar, Unary, Value};

/// `±factor * value` where `guard` holds, and exactly zero elsewhere.
///
/// The product is put off so that a run of scalings costs one multiplication of `value`. The guard
/// is put off so that an infinite factor, met later, cannot turn that zero into a NaN.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    negative: bool,
    factor: Option<Value>,
    value: Value,
    guard: Option<Value>,
}

/// A closed region, and terms that are to leave it.
pub(super) struct Arm {
    pub region: Region,
    /// Each is plain: see [`Term::plain`].
    pub terms: Vec<Option<Term>>,
}

impl Term {
    pub fn new(value: Value) -> Self {
        Self { negative: false, factor: None, value, guard: None }
    }

    pub fn negated(self) -> Self {
        Self { negative: !self.negative, ..self }
    }

    pub fn scaled(self, builder: &mut Builder, by: Value) -> Option<Self> {
        match builder.function()[by].op {
            Op::Constant(Scalar::Float(0.0)) => None,
            Op::Constant(Scalar::Float(1.0)) => Some(self),
            Op::Constant(Scalar::Float(x)) if x < 0.0 => {
                let magnitude = builder.float(-x);
                self.negated().scaled(builder, magnitude)
            }
            Op::Unary(Unary::Neg, opposite) => self.negated().scaled(builder, opposite),
            _ => {
                let factor = self.factor.map_or(by, |factor| builder.mul(factor, by));
                Some(Self { factor: Some(factor), ..self })
            }
        }
    }

    /// The product with a term of the coefficients, which keeps both guards.
    pub fn times(self, builder: &mut Builder, coefficient: Self) -> Option<Self> {
        let coefficient = coefficient.plain(builder);
        let scaled = self.scaled(builder, coefficient.value)?;
        coefficient.guard.map_or(Some(scaled), |guard| scaled.only_if(builder, guard))
    }

    /// The term where `condition` holds, and zero elsewhere.
    pub fn only_if(self, builder: &mut Builder, condition: Value) -> Option<Self> {
        let guard = self.guard_value(builder);
        let guard = builder.binary(Binary::And, guard, condition);
        self.with_guard(builder, guard)
    }

    fn guard_value(self, builder: &mut Builder) -> Value {
        self.guard.unwrap_or_else(|| builder.bool(true))
    }

    fn with_guard(self, builder: &Builder, guard: Value) -> Option<Self> {
        match builder.known(guard) {
            Some(Scalar::Bool(holds)) => holds.then_some(Self { guard: None, ..self }),
            _ => Some(Self { guard: Some(guard), ..self }),
        }
    }

    /// The same term with its product made, which is right for one that is used more than once.
    pub fn settled(self, builder: &mut Builder) -> Self {
        let value = self.factor.map_or(self.value, |factor| builder.mul(factor, self.value));
        Self { factor: None, value, ..self }
    }

    /// The same term with neither a factor nor a sign.
    pub fn plain(self, builder: &mut Builder) -> Self {
        let Self { negative, value, guard, .. } = self.settled(builder);
        Self { guard, ..Self::new(if negative { builder.neg(value) } else { value }) }
    }

    /// The node that holds the term as it stands, if there is one.
    pub fn node(self) -> Option<Value> {
        (!self.negative && self.factor.is_none()).then_some(self.value)
    }

    fn unguarded(self, builder: &mut Builder) -> Self {
        let Some(guard) = self.guard else { return self };
        let term = self.settled(builder);
        let zero = builder.float(0.0);
        Self { value: builder.select(guard, term.value, zero), guard: None, ..term }
    }

    /// The same term with its guard, and with a value that is zero where that fails.
    pub fn zeroed(self, builder: &mut Builder) -> Self {
        Self { guard: self.guard, ..self.unguarded(builder) }
    }

    /// The term as an ordinary value.
    pub fn total(builder: &mut Builder, term: Option<Self>) -> Value {
        match term {
            Some(term) => term.plain(builder).unguarded(builder).value,
            None => builder.float(0.0),
        }
    }

    pub fn sum(builder: &mut Builder, a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        if a.guard == b.guard {
            return a.plus(builder, b);
        }
        let p = a.guard_value(builder);
        let q = b.guard_value(builder);
        let negates = |p: Value, q| builder.function()[p].op == Op::Unary(Unary::Not, q);
        if negates(p, q) || negates(q, p) {
            let bare = |term| Some(Self { guard: None, ..term });
            return Self::select(builder, p, bare(a), bare(b));
        }
        let either = builder.binary(Binary::Or, p, q);
        let a = a.unguarded(builder);
        let b = b.unguarded(builder);
        a.plus(builder, b)?.with_guard(builder, either)
    }

    /// The sum of two terms that have one guard.
    fn plus(self, builder: &mut Builder, other: Self) -> Option<Self> {
        if self.negative && !other.negative {
            return other.plus(builder, self);
        }
        let op = if self.negative == other.negative { Binary::Add } else { Binary::Sub };
        if self.value == other.value {
            let one = builder.float(1.0);
            let a = self.factor.unwrap_or(one);
            let b = other.factor.unwrap_or(one);
            if op == Binary::Sub && a == b {
                return None;
            }
            let factor = builder.binary(op, a, b);
            return Self { factor: None, ..self }.scaled(builder, factor);
        }
        let (a, b) = if self.factor == other.factor {
            (self, other)
        } else {
            (self.settled(builder), other.settled(builder))
        };
        let value = builder.binary(op, a.value, b.value);
        (!builder.is_zero(value)).then_some(Self { value, ..a })
    }

    /// `if condition { a } else { b }`.
    pub fn select(
        builder: &mut Builder,
        condition: Value,
        a: Option<Self>,
        b: Option<Self>,
    ) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => {
                let a = a.plain(builder);
                let b = b.plain(builder);
                let p = a.guard_value(builder);
                let q = b.guard_value(builder);
                let guard = builder.select(condition, p, q);
                Self::new(builder.select(condition, a.value, b.value)).with_guard(builder, guard)
            }
            (Some(a), None) => a.only_if(builder, condition),
            (None, b) => {
                let otherwise = builder.unary(Unary::Not, condition);
                b?.only_if(builder, otherwise)
            }
        }
    }

    /// Runs one of two arms, and gives its region's results and its terms.
    pub fn branch(
        builder: &mut Builder,
        condition: Value,
        mut arms: [Arm; 2],
    ) -> (Vec<Value>, Vec<Option<Self>>) {
        let own = arms[0].region.results.len();
        let count = arms[0].terms.len();
        let present: Vec<_> =
            (0..count).filter(|&i| arms.iter().any(|arm| arm.terms[i].is_some())).collect();
        for arm in &mut arms {
            for &i in &present {
                arm.region.results.extend(match arm.terms[i] {
                    Some(term) => [term.value, term.guard_value(builder)],
                    None => [builder.float(0.0), builder.bool(false)],
                });
            }
        }
        let yields = arms.each_ref().map(|arm| arm.region.results.clone());
        let [then, otherwise] = arms.map(|arm| arm.region);
        let mut results = builder.branch(condition, then, otherwise);
        let mut terms = vec![None; count];
        for (slot, &i) in (own..).step_by(2).zip(&present) {
            let p = yields[0][slot + 1];
            let q = yields[1][slot + 1];
            let both_known = builder.known(p).and(builder.known(q)).is_some();
            let guard =
                if both_known { builder.select(condition, p, q) } else { results[slot + 1] };
            terms[i] = Self::new(results[slot]).with_guard(builder, guard);
        }
        results.truncate(own);
        (results, terms)
    }
}
