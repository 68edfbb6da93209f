//! Turning cheap `if`s into selects.

use super::cost::operation_cost;
use crate::build::replay::Replay;
use crate::{Function, Op, Value};

/// The flops, in both arms together, that cost about as much as a branch.
const CHEAP: f64 = 24.0;

impl Function {
    /// The function with its calls inlined, and both arms of each cheap `if` always run.
    /// No result changes by a bit.
    #[must_use]
    #[doc(hidden)]
    pub fn with_selects(&self) -> Self {
        let function = self.inlined_but_for_messages();
        let mut costs = Vec::with_capacity(function.nodes.len());
        for node in &function.nodes {
            let statements = node.op.regions().flat_map(|arm| &arm.statements);
            costs.push(match node.op {
                Op::If(_) => statements.map(|value: &Value| costs[value.index()]).sum(),
                ref op if op.is_message() => 0.0,
                // A loop that is not reached may never end, and a host closure may panic.
                Op::Loop(_) | Op::Call(_) => f64::INFINITY,
                ref op => operation_cost(op),
            });
        }
        let (builder, arguments) = function.restart();
        let mut replay = Replay::new(&function);
        replay.flattened = costs.into_iter().map(|cost| cost <= CHEAP).collect();
        replay.finish(builder, &arguments)
    }
}
