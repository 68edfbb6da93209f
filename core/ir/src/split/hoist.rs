//! Taking work on parameters alone out of the loop over points.

use super::stages::varying_values;
use crate::build::replay::Replay;
use crate::{Block, Builder, Evaluator, Function, Op, Parameters, Port, Scalar, Value};

/// Computes the words of the last parameter argument of a [`Function::hoisted`] function.
#[derive(Clone, Debug)]
pub struct Prologue {
    function: Function,
    /// The words and the table's version of each parameter that `result` was computed from.
    seen: Option<Vec<(Vec<u64>, u64)>>,
    result: Parameters,
}

impl Prologue {
    /// The last parameter, given the others. It is computed again only if they have changed.
    pub fn evaluate(&mut self, parameters: &[&Parameters]) -> &Parameters {
        let current = parameters.iter().map(|parameter| (&parameter.words, parameter.stamp));
        let seen =
            self.seen.as_ref().map(|seen| seen.iter().map(|(words, version)| (words, *version)));
        if !seen.is_some_and(|seen| seen.eq(current.clone())) {
            // The evaluator hands over the word of any type as the bits of a float.
            let mut words = vec![0.0; self.function.outputs.len()];
            let outcome = Evaluator::new(&self.function, parameters).run(&[], &mut words);
            outcome.expect("a prologue has no status and calls nothing");
            self.result.words = words.into_iter().map(f64::to_bits).collect();
            self.seen = Some(current.map(|(words, version)| (words.clone(), version)).collect());
        }
        &self.result
    }
}

impl Function {
    /// The function with its calls inlined, and whatever depends on parameters alone read from one
    /// more parameter argument, which the [`Prologue`] computes. If nothing does, there is neither.
    #[doc(hidden)]
    pub fn hoisted(&self) -> (Self, Option<Prologue>) {
        let function = self.inlined_but_for_messages();
        let graph = function.graph();
        let is_pointwise = |op: &Op| matches!(op, Op::Input(_) | Op::Call(_));
        let seeds = function.nodes.iter().map(|node| is_pointwise(&node.op)).collect();
        let varying = varying_values(&function, &graph, seeds);

        let mut can_leave = vec![false; varying.len()];
        for value in function.visible_in(&function.body) {
            can_leave[value.index()] = !varying[value.index()];
        }
        let mut work: Vec<_> =
            function.body.results.iter().copied().chain(function.status).collect();
        let mut reached = vec![false; varying.len()];
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut reached[value.index()], true) && !can_leave[value.index()] {
                work.extend(graph.needs(value));
            }
        }
        let leaves = |value: &Value| reached[value.index()] && can_leave[value.index()];
        let hoisted: Vec<_> = function.values().filter(leaves).collect();
        if hoisted.is_empty() {
            return (function, None);
        }
        let prologue = function.prologue(&hoisted, varying);
        (function.reading(&hoisted, prologue.function.outputs.clone()), Some(prologue))
    }

    fn prologue(&self, hoisted: &[Value], varying: Vec<bool>) -> Prologue {
        let mut builder = Builder::like(self);
        let unused = |port: &Port| builder.constant(Scalar::from_word(port.ty, 0));
        let arguments: Vec<_> = self.inputs.iter().map(unused).collect();
        let mut replay = Replay::new(self);
        (replay.flattened, replay.exports) = (varying, true);
        replay.run(&mut builder, &arguments);
        for (word, &value) in hoisted.iter().enumerate() {
            let name = self[value].name.as_deref().unwrap_or("term");
            builder.output(&format!("{name}_{word}"), replay.get(value));
        }
        Prologue { function: builder.finish(), seen: None, result: Parameters::default() }
    }

    fn reading(&self, hoisted: &[Value], words: Vec<Port>) -> Self {
        let (mut builder, arguments) = self.restart();
        let block = builder.block(Block { name: "hoisted".into(), words });
        let mut replay = Replay::new(self);
        for (word, value) in (0..).zip(hoisted) {
            replay.copies[value.index()] = Some(builder.parameter(block, word));
        }
        replay.finish(builder, &arguments)
    }
}
