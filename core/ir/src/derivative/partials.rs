//! The derivative of each operation.
//!
//! At a tie, `min` and `max` take the mean of their operands' derivatives. `abs` takes the sign of its
//! zero. `sqrt` and `hypot` have derivative 0 where they are 0, so that `|v| v` has its true
//! derivative at `v = 0`.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::term::Term;
use crate::{Binary, Builder, Math, Op, Type, Unary, Value};

/// Adds an operation, less any product with or sum of a known zero.
pub(super) fn simplified(builder: &mut Builder, op: Op, ty: Type) -> Value {
    let zero = |value| builder.is_zero(value);
    match op {
        Op::Binary(Binary::Add | Binary::Sub, a, b) if zero(b) => a,
        Op::Binary(Binary::Add, a, b) if zero(a) => b,
        Op::Binary(Binary::Sub, a, b) if zero(a) => builder.neg(b),
        Op::Binary(Binary::Mul, a, b) if zero(a) || zero(b) => builder.float(0.0),
        Op::MulAdd(a, b, c) if zero(a) || zero(b) => c,
        _ => builder.emit(op, ty),
    }
}

/// The tangent of `result = op`, from the tangents of its operands in order.
pub(super) fn tangent(
    builder: &mut Builder,
    op: &Op,
    result: Value,
    operands: &[Option<Term>],
) -> Option<Term> {
    match *op {
        Op::Unary(Unary::Neg, _) => operands[0].map(Term::negated),
        Op::Unary(op, x) => {
            let dx = operands[0]?;
            let slope = slope(builder, op, x, result)?;
            dx.scaled(builder, slope)
        }
        Op::Binary(op, a, b) => binary(builder, op, [a, b], result, [operands[0], operands[1]]),
        Op::MulAdd(a, b, _) => {
            let product = binary(builder, Binary::Mul, [a, b], result, [operands[0], operands[1]]);
            Term::sum(builder, product, operands[2])
        }
        Op::Select(condition, ..) => Term::select(builder, condition, operands[1], operands[2]),
        Op::Pick { index, .. } => {
            let choices: Vec<_> =
                operands[1..].iter().map(|&choice| Term::total(builder, choice)).collect();
            let picked = builder.pick(index, &choices);
            (!builder.is_zero(picked)).then(|| Term::new(picked))
        }
        _ => None,
    }
}

/// `dy/dx` for `y = op x`, unless that is zero wherever it exists.
fn slope(builder: &mut Builder, op: Unary, x: Value, y: Value) -> Option<Value> {
    match op {
        Unary::Abs => Some(sign(builder, x)),
        Unary::Sqrt => Some(over_unless_zero(builder, 0.5, y)),
        Unary::Reciprocal => {
            let square = builder.mul(y, y);
            Some(builder.neg(square))
        }
        Unary::Math(math) => Some(math_slope(builder, math, x, y)),
        _ => None,
    }
}

fn math_slope(builder: &mut Builder, math: Math, x: Value, y: Value) -> Value {
    let one = builder.float(1.0);
    let of_x = |builder: &mut Builder, math| builder.unary(Unary::Math(math), x);
    let (numerator, denominator) = match math {
        Math::Exp => return y,
        Math::Exp2 => {
            let ln_2 = builder.float(LN_2);
            return builder.mul(ln_2, y);
        }
        // `y + 1` would lose every digit where x is far below 0.
        Math::ExpM1 => return of_x(builder, Math::Exp),
        Math::Sin => return of_x(builder, Math::Cos),
        Math::Cos => {
            let sine = of_x(builder, Math::Sin);
            return builder.neg(sine);
        }
        Math::Tan => return builder.dot([(one, one), (y, y)]),
        Math::Sinh => return of_x(builder, Math::Cosh),
        Math::Cosh => return of_x(builder, Math::Sinh),
        Math::Tanh => return one_less_square(builder, y),
        Math::Cbrt => {
            let square = builder.mul(y, y);
            return over_unless_zero(builder, 1.0 / 3.0, square);
        }
        Math::Ln => (1.0, x),
        Math::Ln1p => (1.0, builder.add(one, x)),
        Math::Log2 => (LOG2_E, x),
        Math::Log10 => (LOG10_E, x),
        Math::Asin | Math::Acos => {
            let square = one_less_square(builder, x);
            (if math == Math::Asin { 1.0 } else { -1.0 }, builder.unary(Unary::Sqrt, square))
        }
        Math::Atan => (1.0, builder.dot([(one, one), (x, x)])),
        Math::Asinh => (1.0, builder.binary(Binary::Hypot, x, one)),
        Math::Acosh => {
            let opposite = one_less_square(builder, x);
            let square = builder.neg(opposite);
            (1.0, builder.unary(Unary::Sqrt, square))
        }
        Math::Atanh => (1.0, one_less_square(builder, x)),
    };
    over(builder, numerator, denominator)
}

fn binary(
    builder: &mut Builder,
    op: Binary,
    operands: [Value; 2],
    result: Value,
    [da, db]: [Option<Term>; 2],
) -> Option<Term> {
    let [a, b] = operands;
    if matches!(op, Binary::Min | Binary::Max) {
        return extreme(builder, operands, result, [da, db]);
    }
    let da = da.and_then(|da| through_first(builder, op, operands, da));
    let db = db.and_then(|db| through_second(builder, op, operands, result, db));
    let sum = Term::sum(builder, da, db)?;
    let common = match op {
        Binary::Div => over(builder, 1.0, b),
        Binary::Hypot => over_unless_zero(builder, 1.0, result),
        Binary::Atan2 => {
            let square = builder.dot([(a, a), (b, b)]);
            over(builder, 1.0, square)
        }
        _ => return Some(sum),
    };
    sum.scaled(builder, common)
}

/// The tangent of the least or the greatest of two values.
fn extreme(
    builder: &mut Builder,
    [a, b]: [Value; 2],
    result: Value,
    [da, db]: [Option<Term>; 2],
) -> Option<Term> {
    let [half, one] = [0.5, 1.0].map(|x| builder.float(x));
    let is_tie = builder.binary(Binary::Eq, a, b);
    let (operand, tangent) = match (da, db) {
        (Some(da), Some(db)) => {
            let [da, db] = [da, db].map(|term| Some(term.settled(builder)));
            let mean = Term::sum(builder, da, db).and_then(|sum| sum.scaled(builder, half));
            let is_first = builder.binary(Binary::Eq, result, a);
            let chosen = Term::select(builder, is_first, da, db);
            return Term::select(builder, is_tie, mean, chosen);
        }
        (Some(da), None) => (a, da),
        (None, db) => (b, db?),
    };
    let is_chosen = builder.binary(Binary::Eq, result, operand);
    let share = builder.select(is_tie, half, one);
    tangent.scaled(builder, share)?.only_if(builder, is_chosen)
}

/// The share of `a` in the tangent of `a op b`, less the factor that it has in common with `b`.
fn through_first(builder: &mut Builder, op: Binary, [a, b]: [Value; 2], da: Term) -> Option<Term> {
    let slope = match op {
        Binary::Add | Binary::Sub | Binary::Div | Binary::Rem => return Some(da),
        Binary::Mul | Binary::Atan2 => b,
        Binary::Hypot => a,
        Binary::CopySign => {
            let old = sign(builder, a);
            let new = sign(builder, b);
            builder.mul(old, new)
        }
        Binary::Pow => {
            let one = builder.float(1.0);
            let lowered = builder.sub(b, one);
            let power = builder.binary(Binary::Pow, a, lowered);
            // At a = 0 a power below 1 has no finite slope, and is given none, as a square root is.
            let vanishes = is_zero(builder, a);
            let is_low = builder.binary(Binary::Lt, b, one);
            let constant = builder.binary(Binary::And, vanishes, is_low);
            let zero = builder.float(0.0);
            let slope = builder.mul(b, power);
            builder.select(constant, zero, slope)
        }
        _ => return None,
    };
    da.scaled(builder, slope)
}

/// The share of `b`, likewise.
fn through_second(
    builder: &mut Builder,
    op: Binary,
    [a, b]: [Value; 2],
    result: Value,
    db: Term,
) -> Option<Term> {
    match op {
        Binary::Add => Some(db),
        Binary::Sub => Some(db.negated()),
        Binary::Mul => db.scaled(builder, a),
        Binary::Div => db.negated().scaled(builder, result),
        Binary::Atan2 => db.negated().scaled(builder, a),
        Binary::Hypot => db.scaled(builder, b),
        Binary::Rem => {
            let whole = builder.sub(a, result);
            let quotient = builder.div(whole, b);
            db.negated().scaled(builder, quotient)
        }
        Binary::Pow => {
            let logarithm = builder.unary(Unary::Math(Math::Ln), a);
            let zero = builder.float(0.0);
            let slope = builder.mul(result, logarithm);
            let [base_vanishes, vanishes] = [a, result].map(|x| is_zero(builder, x));
            let vanishes = builder.binary(Binary::Or, base_vanishes, vanishes);
            let slope = builder.select(vanishes, zero, slope);
            db.scaled(builder, slope)
        }
        _ => None,
    }
}

pub(super) fn sign(builder: &mut Builder, x: Value) -> Value {
    let one = builder.float(1.0);
    builder.binary(Binary::CopySign, one, x)
}

pub(super) fn is_zero(builder: &mut Builder, x: Value) -> Value {
    let zero = builder.float(0.0);
    builder.binary(Binary::Eq, x, zero)
}

fn over(builder: &mut Builder, numerator: f64, x: Value) -> Value {
    let numerator = builder.float(numerator);
    builder.div(numerator, x)
}

pub(super) fn over_unless_zero(builder: &mut Builder, numerator: f64, x: Value) -> Value {
    let vanishes = is_zero(builder, x);
    let quotient = over(builder, numerator, x);
    let zero = builder.float(0.0);
    builder.select(vanishes, zero, quotient)
}

/// `1 - x²`, in the form that keeps its digits near `x = ±1`.
fn one_less_square(builder: &mut Builder, x: Value) -> Value {
    let one = builder.float(1.0);
    let below = builder.sub(one, x);
    let above = builder.add(one, x);
    builder.mul(below, above)
}
