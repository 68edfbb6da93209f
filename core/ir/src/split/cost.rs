//! What a node costs, in flops.

use super::Supply;
use crate::{Binary, Function, Op, Region, Unary};

/// The passes that a loop is taken to make, with the wait for its slowest lane.
const PASSES: f64 = 16.0;
const DIVISION: f64 = 8.0;
const MATH_FUNCTION: f64 = 30.0;
const HOST_CALL: f64 = 1000.0;

pub(super) fn operation_cost(op: &Op) -> f64 {
    match op {
        Op::Constant(_) | Op::Input(_) | Op::Parameter { .. } | Op::Carried => 0.0,
        Op::Unary(Unary::Neg, _) => 0.0,
        Op::Unary(Unary::Math(_), _) | Op::Binary(Binary::Atan2 | Binary::Hypot, ..) => {
            MATH_FUNCTION
        }
        Op::Binary(Binary::Pow | Binary::Rem | Binary::URem | Binary::UDiv, ..) => {
            2.0 * MATH_FUNCTION
        }
        Op::Unary(Unary::Sqrt | Unary::Reciprocal, _)
        | Op::Binary(Binary::Div, ..)
        | Op::Lookup { .. } => DIVISION,
        Op::MulAdd(..) | Op::If(_) | Op::Loop(_) => 2.0,
        Op::Pick { choices, .. } => 2.0 * choices.len() as f64,
        Op::Call(_) if op.is_message() => 0.0,
        Op::Call(_) => HOST_CALL,
        Op::Unary(..) | Op::Binary(..) | Op::Select(..) | Op::Result(..) => 1.0,
    }
}

impl Function {
    /// The cost of each node, counting both arms of an `if` and nothing for work on parameters
    /// alone. An input beyond `supplies` is a stored float.
    pub(super) fn node_costs(&self, supplies: &[Supply], price: f64) -> Vec<f64> {
        let input_cost = |input: u32| match supplies.get(input as usize) {
            Some(Supply::Varying) => 0.0,
            Some(&Supply::Fixed { cost }) => cost,
            None => price,
        };
        let mut costs: Vec<_> = (self.nodes.iter())
            .map(|node| if let Op::Input(input) = node.op { input_cost(input) } else { 0.0 })
            .collect();
        let pointwise = self.graph().reached_from_inputs(|_| true);
        let mut regions: Vec<(&Region, f64)> = vec![(&self.body, 1.0)];
        while let Some((region, runs)) = regions.pop() {
            for &value in &region.statements {
                let op = &self[value].op;
                let runs = if matches!(op, Op::Loop(_)) { runs * PASSES } else { runs };
                regions.extend(op.regions().map(|inner| (inner, runs)));
                if pointwise[value.index()] {
                    costs[value.index()] = runs * operation_cost(op);
                }
            }
        }
        costs
    }

    pub(super) fn cost(&self, supplies: &[Supply], price: f64) -> f64 {
        self.node_costs(supplies, price).iter().sum()
    }
}
