//! The arithmetic of numbers that are split into a mantissa and a scale.

use std::sync::{Arc, LazyLock};

use crate::derivative::model::with_rule;
use crate::derivative::partials::{is_zero, sign};
use crate::{Binary, Builder, Callee, Math, Rule, Scalar, Type, Unary, Value};

/// `mantissa * scale`. The mantissa has all the derivatives. The scale counts as a constant, and is
/// anywhere from 0 to infinity.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub mantissa: Value,
    pub scale: Value,
}

impl Scaled {
    pub fn plain(builder: &mut Builder, value: Value) -> Self {
        Self { mantissa: value, scale: builder.float(1.0) }
    }

    /// A value of any size whose making is not known. It has no derivative once it has overflowed.
    pub fn opaque(builder: &mut Builder, value: Value) -> Self {
        let size = builder.unary(Unary::Abs, value);
        let infinity = builder.float(f64::INFINITY);
        let has_overflowed = builder.binary(Binary::Eq, size, infinity);
        let sign = sign(builder, value);
        let mantissa = builder.select(has_overflowed, sign, value);
        Self::plain(builder, mantissa).normalized(builder, value)
    }

    /// `value`, which is `eˣ`.
    pub fn exponential(builder: &mut Builder, x: Value, value: Value) -> Self {
        let one = builder.float(1.0);
        Self { mantissa: growing(builder, x, [one, one])[0], scale: value }
    }

    /// `value`, which is `eˣ − 1`.
    pub fn exp_m1(builder: &mut Builder, x: Value, value: Value) -> Self {
        let one = builder.float(1.0);
        let scale = builder.binary(Binary::Max, value, one);
        let exponential = builder.unary(Unary::Math(Math::Exp), x);
        let slope = ratio(builder, exponential, scale);
        let model = growing(builder, x, [slope, slope])[0];
        let mantissa = builder.binary(Binary::Min, value, one);
        Self { mantissa: builder.modelled(mantissa, model), scale }
    }

    /// `cosh x` and `sinh x`.
    pub fn hyperbolic(builder: &mut Builder, x: Value) -> [Self; 2] {
        let one = builder.float(1.0);
        let [scale, tanh] =
            [Math::Cosh, Math::Tanh].map(|math| builder.unary(Unary::Math(math), x));
        growing(builder, x, [one, tanh]).map(|mantissa| Self { mantissa, scale })
    }

    /// The number itself, with its derivatives.
    pub fn product(self, builder: &mut Builder) -> Value {
        let scale = builder.held(self.scale);
        builder.mul(self.mantissa, scale)
    }

    /// The same number, which is `value`, with a mantissa of ±1 unless that is 0.
    pub fn normalized(self, builder: &mut Builder, value: Value) -> Self {
        let vanishes = is_zero(builder, self.mantissa);
        let one = builder.float(1.0);
        let [size, scale] = [self.mantissa, value].map(|x| builder.unary(Unary::Abs, x));
        let size = builder.select(vanishes, one, size);
        let size = builder.held(size);
        let model = builder.div(self.mantissa, size);
        let sign = sign(builder, self.mantissa);
        let mantissa = builder.select(vanishes, self.mantissa, sign);
        Self {
            mantissa: builder.modelled(mantissa, model),
            scale: builder.select(vanishes, self.scale, scale),
        }
    }

    /// The mantissas of two numbers in the greater of their scales, and that scale.
    pub fn aligned(self, builder: &mut Builder, other: Self) -> ([Value; 2], Value) {
        if self.scale == other.scale {
            return ([self.mantissa, other.mantissa], self.scale);
        }
        let greater = builder.binary(Binary::Max, self.scale, other.scale);
        let mantissas = [(self, other), (other, self)].map(|(own, other)| {
            let scale = if is_one(builder, other.scale) {
                builder.binary(Binary::Min, own.scale, other.scale)
            } else {
                ratio(builder, own.scale, greater)
            };
            Self { scale, ..own }.product(builder)
        });
        (mantissas, greater)
    }

    /// An operation that is applied to the mantissas once they have one scale, as a sum is.
    pub fn combined(self, builder: &mut Builder, op: Binary, other: Self) -> Self {
        let ([a, b], scale) = self.aligned(builder, other);
        Self { mantissa: builder.binary(op, a, b), scale }
    }

    pub fn times(self, builder: &mut Builder, other: Self) -> Self {
        Self {
            mantissa: builder.mul(self.mantissa, other.mantissa),
            scale: builder.mul(self.scale, other.scale),
        }
    }

    pub fn over(self, builder: &mut Builder, other: Self) -> Self {
        Self {
            mantissa: builder.div(self.mantissa, other.mantissa),
            scale: ratio(builder, self.scale, other.scale),
        }
    }

    /// `value`, which is this number, `base`, to a power.
    pub fn power(self, builder: &mut Builder, base: Value, exponent: Value, value: Value) -> Self {
        let vanishes = is_zero(builder, self.mantissa);
        let base = self.normalized(builder, base);
        let one = builder.float(1.0);
        // The scale's power moves with the exponent. Its logarithm is kept finite, since its factor is then 0.
        let [least, greatest] = [f64::MIN_POSITIVE, f64::MAX].map(|x| builder.float(x));
        let finite = builder.binary(Binary::Max, base.scale, least);
        let finite = builder.binary(Binary::Min, finite, greatest);
        let logarithm = builder.unary(Unary::Math(Math::Ln), finite);
        let logarithm = builder.held(logarithm);
        let growth = builder.mul(exponent, logarithm);
        let growth = growing(builder, growth, [one, one])[0];

        // The power of ±1 or of 0 is known from the value, so only its derivative calls `pow`.
        let model = builder.binary(Binary::Pow, base.mantissa, exponent);
        let sign = sign(builder, value);
        let power = builder.select(vanishes, value, sign);
        let power = builder.modelled(power, model);
        let size = builder.unary(Unary::Abs, value);
        let scale_at_zero = if is_one(builder, self.scale) {
            one
        } else {
            builder.binary(Binary::Pow, self.scale, exponent)
        };
        Self {
            mantissa: builder.mul(power, growth),
            scale: builder.select(vanishes, scale_at_zero, size),
        }
    }
}

fn is_one(builder: &Builder, value: Value) -> bool {
    builder.known(value) == Some(Scalar::Float(1.0))
}

/// The quotient of two scales, which is 1 if they are equal, at 0 and at infinity too.
fn ratio(builder: &mut Builder, a: Value, b: Value) -> Value {
    let quotient = builder.div(a, b);
    if is_one(builder, a) || is_one(builder, b) {
        return quotient;
    }
    let are_equal = builder.binary(Binary::Eq, a, b);
    let one = builder.float(1.0);
    builder.select(are_equal, one, quotient)
}

/// Two functions of `x` that have these values here, and are each other's derivative.
fn growing(builder: &mut Builder, x: Value, [even, odd]: [Value; 2]) -> [Value; 2] {
    static CALLEE: LazyLock<Arc<Callee>> = LazyLock::new(|| {
        let mut body = Builder::new("growing");
        let [_, even, odd] = ["x", "even", "odd"].map(|name| body.input(name, Type::Float));
        body.output("even", even);
        body.output("odd", odd);

        let mut rule = Builder::new("growing_derivative");
        let names =
            ["x", "given_even", "given_odd", "even", "odd", "dx", "dgiven_even", "dgiven_odd"];
        let [_, _, _, even, odd, dx, _, _] = names.map(|name| rule.input(name, Type::Float));
        for (name, slope) in [("deven", odd), ("dodd", even)] {
            let change = rule.mul(slope, dx);
            rule.output(name, change);
        }
        with_rule(body.finish(), Rule::Tangent(rule.finish()))
    });
    let outputs = builder.call(&CALLEE, &[x, even, odd], &[]).outputs;
    [outputs[0], outputs[1]]
}
