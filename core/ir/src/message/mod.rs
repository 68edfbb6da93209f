//! Failures whose message shows values of the refused point.
//!
//! The status of such a failure is the result of a call that takes its code and the values, and gives
//! the code back. So every pass carries the values along, and [`Function::inlined`] drops them, which
//! leaves the message as it was written. A backend that shows them compiles [`Function::showing`].

mod words;

use std::sync::Arc;

use crate::dependence::Graph;
use crate::function::call::Formatter;
use crate::{Builder, Callee, Failure, Function, Op, Refusal, Rule, Type, Value};

/// What the last outputs of a [`Function::showing`] function mean.
#[derive(Clone, Debug)]
pub struct Messages {
    /// The callee of each message.
    callees: Arc<[Arc<Callee>]>,
    /// The number of those outputs, which are integers. The first is 1 + the index of the message, or 0
    /// for one with no values, and the values follow. They mean nothing at a point that passes.
    pub words: usize,
    /// How many statements at the end of the body only those outputs need.
    pub statements: usize,
}

impl Messages {
    /// Why a point was refused, from its status and its words.
    pub fn refusal(&self, status: u32, words: &[u64]) -> Refusal {
        let callee = (words[0] as usize).checked_sub(1).and_then(|index| self.callees.get(index));
        match callee.map(|callee| (&callee.name, &callee.rule)) {
            Some((function, Some(Rule::Message(write)))) => Refusal::Panic(Failure {
                function: function.clone(),
                message: write(&words[1..]).into(),
            }),
            _ => Refusal::Status(status),
        }
    }
}

impl Builder {
    /// The status that stands for a way of failing, whose message `write` makes from `values`.
    pub fn failure_showing(
        &mut self,
        failure: Failure,
        values: &[Value],
        write: Formatter,
    ) -> Value {
        let name = failure.function.clone();
        let mut body = Self::new("message");
        let code = body.input("status", Type::Int);
        for &value in values {
            body.input("shown", self.ty(value));
        }
        body.output("status", code);
        let rule = Some(Rule::Message(write));
        let callee = Arc::new(Callee::new(name, vec![Type::Int], Some(body.finish()), None, rule));
        let arguments = [&[self.failure(failure)], values].concat();
        self.call(&callee, &arguments, &[]).outputs[0]
    }
}

impl Callee {
    pub(crate) fn is_message(&self) -> bool {
        matches!(self.rule, Some(Rule::Message(_)))
    }
}

impl Op {
    /// Whether this is the call behind a message with values. It takes no time.
    #[doc(hidden)]
    pub fn is_message(&self) -> bool {
        matches!(self, Self::Call(call) if call.callee.is_message())
    }
}

impl Function {
    /// Whether any message has values, here or in a callee.
    pub(crate) fn has_messages(&self) -> bool {
        self.nodes.iter().any(|node| match &node.op {
            Op::Call(call) => {
                call.callee.is_message()
                    || call.callee.body.as_ref().is_some_and(Self::has_messages)
            }
            _ => false,
        })
    }

    /// Whether a message shows a value that depends on one of `inputs`.
    #[doc(hidden)]
    pub fn shows(&self, inputs: &[usize]) -> bool {
        if !self.has_messages() {
            return false;
        }
        let function = self.inlined_but_for_messages();
        let reached = function.graph().reached_from_inputs(|input| inputs.contains(&input));
        function.values().any(|value| reached[value.index()] && function[value].op.is_message())
    }

    /// Whether a value is the status that the call of a message gives.
    pub(crate) fn is_message_status(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Result(node, _) if self[node].op.is_message())
    }

    /// Whether each value is a status that may come from a message with values.
    pub(crate) fn statuses_with_values(&self, graph: &Graph) -> Vec<bool> {
        let mut marked: Vec<_> = self.values().map(|value| self.is_message_status(value)).collect();
        graph.spread_through(&mut marked, |value| {
            let node = &self[value];
            node.ty == Type::Int
                && matches!(
                    node.op,
                    Op::Select(..) | Op::Pick { .. } | Op::Result(..) | Op::Carried
                )
        });
        marked
    }
}
