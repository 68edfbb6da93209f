//! Rewriting a function where the chain rule alone would give a wrong derivative.
//!
//! A rewritten value keeps its bits, so the derivative takes the branches that the function does. It
//! gains a *model*: other code for the same real function near this point, from which its derivatives
//! of every order come. A function that needs no model is left exactly as it was.

use std::sync::{Arc, LazyLock};

use crate::build::replay::{Hook, Replay};
use crate::{Builder, Callee, Function, Op, Rule, Type, Value};

/// Which inputs and parameter arguments have a tangent.
pub(super) struct Moving {
    pub inputs: Vec<bool>,
    pub blocks: Vec<bool>,
}

impl Moving {
    pub fn everything(function: &Function) -> Self {
        Self {
            inputs: vec![true; function.inputs.len()],
            blocks: vec![true; function.blocks.len()],
        }
    }

    /// Whether each value depends on something that moves.
    pub fn values(&self, function: &Function) -> Vec<bool> {
        let moves = |value: Value| match function[value].op {
            Op::Input(input) => self.inputs[input as usize],
            Op::Parameter { block, .. } | Op::Lookup { block, .. } => self.blocks[block as usize],
            _ => false,
        };
        let mut marked: Vec<_> = function.values().map(moves).collect();
        function.graph().spread(&mut marked);
        marked
    }
}

impl Function {
    /// The function in the form that forward mode takes. Only calls that have a rule or no body remain.
    pub(super) fn prepared(&self, moving: &Moving) -> Self {
        self.inlined_but_for_rules()
            .with_roots(moving)
            .with_kinks(moving)
            .with_poles(moving)
            .with_scales(moving)
            .regrouped()
    }

    /// The function with the values that `hook` offers in place of its own.
    pub(super) fn replayed(&self, hook: Hook) -> Self {
        let (builder, arguments) = self.restart();
        let mut replay = Replay::new(self);
        replay.hook = Some(hook);
        replay.finish(builder, &arguments)
    }

    /// The model of a value that [`Builder::modelled`] gave.
    pub(super) fn model(&self, value: Value) -> Option<Value> {
        let Op::Result(node, _) = self[value].op else { return None };
        self[node].op.is_model().then(|| self[node].op.operands()[1])
    }
}

impl Op {
    /// Whether this is the call behind [`Builder::modelled`].
    pub(super) fn is_model(&self) -> bool {
        matches!(self, Self::Call(call) if matches!(call.callee.rule, Some(Rule::Model)))
    }
}

impl Builder {
    /// `value`, with the derivatives of `model`. It costs nothing once calls are inlined.
    #[doc(hidden)]
    pub fn modelled(&mut self, value: Value, model: Value) -> Value {
        static CALLEE: LazyLock<Arc<Callee>> = LazyLock::new(|| {
            let mut body = Builder::new("modelled");
            let [value, _] = ["value", "model"].map(|name| body.input(name, Type::Float));
            body.output("value", value);
            with_rule(body.finish(), Rule::Model)
        });
        if value == model || self.known(value).and(self.known(model)).is_some() {
            return value;
        }
        self.call(&CALLEE, &[value, model], &[]).outputs[0]
    }

    /// `value`, with no derivative.
    pub(super) fn held(&mut self, value: Value) -> Value {
        let zero = self.float(0.0);
        self.modelled(value, zero)
    }
}

/// A callee whose outputs are floats.
pub(super) fn with_rule(body: Function, rule: Rule) -> Arc<Callee> {
    let outputs = vec![Type::Float; body.outputs.len()];
    Arc::new(Callee {
        name: body.name.clone(),
        outputs,
        body: Some(body),
        native: None,
        rule: Some(rule),
    })
}
