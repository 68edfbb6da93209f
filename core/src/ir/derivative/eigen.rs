//! Derivatives through equal eigenvalues.
//!
//! The tangent of `Σ f(λᵢ) vᵢvᵢᵀ` holds `(f(λᵢ) − f(λⱼ)) / (λᵢ − λⱼ)`. That has a limit where the
//! eigenvalues meet, but the chain rule forms its two factors apart, and one is 0 and the other
//! infinite. So a derivative that follows the eigenvectors is taken where the eigenvalues are a
//! little apart, and the quotient becomes a finite difference with half the digits.

use std::sync::Arc;

use super::forward::Dual;
use crate::ir::{Binary, Builder, Callee, Function, Op, Type, Unary, Value};

/// The helper behind `Sym::eigen`. It gives D ascending values, then D² entries of vectors.
const DECOMPOSITION: &str = "decompose_symmetric_tensor";

/// The least gap, relative to the largest eigenvalue. It balances truncation against rounding.
const GAP: f64 = 1e-8;

impl Function {
    /// The number of eigenvalues, if a call is an eigen-decomposition whose vectors are read by
    /// anything but helpers that have rules of their own.
    pub(super) fn eigenvalues_to_separate(&self, call: Value) -> Option<usize> {
        let Op::Call(found) = &self[call].op else { return None };
        let count = found.callee.outputs.len().isqrt();
        if &*found.callee.name != DECOMPOSITION {
            return None;
        }
        let is_vector = |value: &Value| matches!(self[*value].op, Op::Result(node, slot) if node == call && slot as usize >= count);
        let has_rule = |op: &Op| matches!(op, Op::Call(call) if call.callee.rule.is_some());
        let graph = self.graph();
        let readers = self.values().filter(|&value| !has_rule(&self[value].op));
        let mut read = readers.flat_map(|value| graph.needs(value)).chain(&self.body.results);
        read.any(is_vector).then_some(count)
    }
}

/// Raises each of some ascending values that is too near the last, by a call whose derivative is 1.
pub(super) fn separate(builder: &mut Builder, values: &mut [Dual]) {
    let count = values.len();
    let inputs = |builder: &mut Builder, count| -> Vec<_> {
        (0..count).map(|_| builder.input("value", Type::Float)).collect()
    };
    let mut body = Builder::new("separate");
    let mut raised = inputs(&mut body, count);
    let gap = least_gap(&mut body, raised[0], raised[count - 1]);
    for i in 1..count {
        let floor = body.add(raised[i - 1], gap);
        let is_near = body.binary(Binary::Lt, raised[i], floor);
        raised[i] = body.select(is_near, floor, raised[i]);
    }
    raised.into_iter().for_each(|value| body.output("value", value));

    let mut rule = Builder::new("separate_derivative");
    inputs(&mut rule, 2 * count);
    inputs(&mut rule, count).into_iter().for_each(|tangent| rule.output("dvalue", tangent));

    let callee = Callee {
        name: "separate".into(),
        outputs: vec![Type::Float; count],
        body: Some(body.finish()),
        native: None,
        rule: Some(rule.finish()),
    };
    let arguments: Vec<_> = values.iter().map(|dual| dual.value).collect();
    for (dual, raised) in
        values.iter_mut().zip(builder.call(&Arc::new(callee), &arguments, &[]).outputs)
    {
        dual.value = raised;
    }
}

/// A tensor of zeros has no scale of its own, and is taken to be a strain.
fn least_gap(builder: &mut Builder, least: Value, greatest: Value) -> Value {
    let [zero, one, gap] = [0.0, 1.0, GAP].map(|x| builder.float(x));
    let [a, b] = [least, greatest].map(|value| builder.unary(Unary::Abs, value));
    let scale = builder.binary(Binary::Max, a, b);
    let is_zero = builder.binary(Binary::Eq, scale, zero);
    let scale = builder.select(is_zero, one, scale);
    builder.mul(gap, scale)
}
