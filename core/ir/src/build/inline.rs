//! Inlining: repeating the statements of one function in another.

use super::replay::{Calls, Replay};
use crate::{Builder, Function, Op, Outcome, Value};

impl Builder {
    /// Repeats the statements of `function` here. `blocks` names the parameter argument that stands
    /// for each of its own.
    pub fn inline(&mut self, function: &Function, arguments: &[Value], blocks: &[u32]) -> Outcome {
        let outcome = Replay::called(function, blocks, Calls::Keep).outcome(self, arguments);
        Outcome {
            outputs: outcome.outputs,
            status: outcome.status.map(|status| self.adopt(function, status)),
        }
    }
}

impl Function {
    /// The function with every call replaced by its body. Only calls of host closures remain.
    #[must_use]
    pub fn inlined(&self) -> Self {
        self.with_calls(Calls::Inline)
    }

    /// As [`Function::inlined`], but a call that has a derivative rule remains too.
    pub(crate) fn inlined_but_for_rules(&self) -> Self {
        self.with_calls(Calls::InlineButForRules)
    }

    /// As [`Function::inlined`], but messages keep their values, for [`Function::showing`].
    #[must_use]
    #[doc(hidden)]
    pub fn inlined_but_for_messages(&self) -> Self {
        self.with_calls(Calls::InlineButForMessages)
    }

    fn with_calls(&self, calls: Calls) -> Self {
        let mut builder = Builder::like(self);
        let arguments: Vec<_> =
            self.inputs.iter().map(|port| builder.input(&port.name, port.ty)).collect();
        let blocks: Vec<_> = (0..self.blocks.len() as u32).collect();
        let outcome = Replay::called(self, &blocks, calls).outcome(&mut builder, &arguments);
        for (port, value) in self.outputs.iter().zip(outcome.outputs) {
            builder.output(&port.name, value);
        }
        builder.fail_on(outcome.status);
        builder.finish()
    }

    /// The name of a host closure that the function calls, if there is one.
    pub fn host_closure(&self) -> Option<&str> {
        self.nodes.iter().find_map(|node| match &node.op {
            Op::Call(call) => {
                call.callee.body.as_ref().map_or(Some(&*call.callee.name), Self::host_closure)
            }
            _ => None,
        })
    }
}
