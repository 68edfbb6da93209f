//! The derivatives of a root, by the implicit function theorem.
//!
//! Pass by pass, the derivative of an iteration lags behind its value, and from a converged guess it
//! never starts. So a loop that ends on a small residual ([`iteration`]) gets a model: its unknowns
//! are the root of that residual, and its other results follow from them. `find_root` names its
//! residual itself. Where the residual does not decide a result, further passes do ([`continuation`]).

mod continuation;
mod exits;
mod implicit;
mod iteration;
mod passes;
mod residual;

use std::collections::BTreeMap;

use super::model::{Moving, with_rule};
use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, Loop, Op, Region, Rule, Scalar, Type, Value};
use iteration::{Convergence, Exit, Iteration};

/// The helper behind `find_root`. It takes a root, and the residual that was computed from it.
const MARKER: &str = "root_with_its_residual";

/// Part of a function, as a function of some unknowns and then of the values that it reads.
struct Slice {
    function: Function,
    reads: Vec<Value>,
}

impl Function {
    pub(super) fn with_roots(self, moving: &Moving) -> Self {
        let is_marker = |value: Value| matches!(&self[value].op, Op::Call(call) if &*call.callee.name == MARKER);
        if !self.values().any(|value| is_marker(value) || matches!(self[value].op, Op::Loop(_))) {
            return self;
        }
        let moves = moving.values(&self);
        let loops = self.values().filter(|value| moves[value.index()]);
        let iterations: BTreeMap<_, _> = loops
            .filter_map(|node| Some((node, Iteration::recognize(&self, node, &moves)?)))
            .collect();
        if iterations.is_empty() && !self.values().any(is_marker) {
            return self;
        }
        let hook = |builder: &mut Builder, replay: &Replay, node: Value, results| match (
            &self[node].op,
            iterations.get(&node),
        ) {
            (Op::Loop(repeat), Some(iteration)) => {
                self.model_loop(builder, replay, repeat, iteration, results)
            }
            (Op::Call(call), _) if is_marker(node) => {
                let residual = self.marked_residual(node, call.arguments[0], call.arguments[1]);
                root(builder, replay, &residual, &call.arguments[..1])
            }
            _ => results,
        };
        let (builder, arguments) = self.restart();
        let mut replay = Replay::new(&self);
        replay.result_hook = Some(&hook);
        for (node, iteration) in &iterations {
            replay.sealed[node.index()] =
                iteration.exits.iter().any(|exit| exit.remainder.is_some());
            replay.exposed[node.index()] = true;
        }
        replay.finish(builder, &arguments)
    }

    /// The statements between a root and its marker, as a function of the root.
    fn marked_residual(&self, marker: Value, root: Value, residual: Value) -> Slice {
        let mut regions = self.nodes.iter().flat_map(|node| node.op.regions());
        let region =
            regions.find(|region| region.statements.contains(&marker)).unwrap_or(&self.body);
        // A result goes with the statement that makes it, which may make the root too.
        let is_between = |&value: &Value| match self[value].op {
            Op::Result(node, _) => root < node && node < marker,
            _ => root < value && value < marker,
        };
        let statements = region.statements.iter().copied().filter(is_between);
        self.slice(
            &Region { statements: statements.collect(), results: vec![residual] },
            &[vec![root]],
        )
    }

    /// A region as a function of its own. Each unknown stands in for all of its values.
    fn slice(&self, region: &Region, unknowns: &[Vec<Value>]) -> Slice {
        let mut builder = Builder::like(self);
        let mut replay = Replay::new(self);
        for values in unknowns {
            let input = builder.input("unknown", Type::Float);
            for value in values {
                replay.copies[value.index()] = Some(input);
            }
        }
        let outside = self.read_by(region);
        let is_given =
            |value: Value| replay.copies[value.index()].is_some() || outside.contains(&value);
        let needed = self.graph().cone(&region.results, is_given);
        let mut reads = Vec::new();
        for value in outside {
            let node = &self[value];
            replay.copies[value.index()].get_or_insert_with(|| match node.op {
                Op::Constant(scalar) => builder.constant(scalar),
                _ if needed.contains(&value) => {
                    reads.push(value);
                    builder.input("given", node.ty)
                }
                _ => builder.constant(Scalar::from_word(node.ty, 0)),
            });
        }
        for result in replay.region(&mut builder, region) {
            builder.output("result", result);
        }
        Slice { function: builder.finish(), reads }
    }

    /// Gives a loop's results their models. The values of its last pass are visible.
    fn model_loop(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        repeat: &Loop,
        iteration: &Iteration,
        results: Vec<Value>,
    ) -> Vec<Value> {
        // A result keeps the loop's own tangent only if some way out leaves it with no other.
        let mut models = results.clone();
        let state = replay.all(&repeat.carried);
        let mut converged = Vec::new();
        let mut needs_loop = vec![false; results.len()];
        for exit in &iteration.exits {
            let mut modelled: &[usize] = &[];
            let is_taken = is_taken(builder, replay, exit);
            if let Some((slots, continuation)) = &exit.remainder {
                let own = slots.iter().map(|&slot| models[slot]).collect();
                let settled = continuation.settled(builder, replay, &state, is_taken, own);
                for (&slot, model) in slots.iter().zip(settled) {
                    models[slot] = model;
                }
            }
            if let Some(convergence) = &exit.convergence {
                let is_near = is_near_root(builder, replay, convergence, &state);
                if builder.known(is_near) == Some(Scalar::Bool(true)) {
                    modelled = &convergence.slots;
                }
                converged.push((builder.binary(Binary::And, is_near, is_taken), convergence));
            }
            for &slot in exit.written.iter().filter(|slot| !modelled.contains(slot)) {
                needs_loop[slot] = true;
            }
        }
        for &slot in converged.iter().flat_map(|(_, convergence)| &convergence.slots) {
            if !needs_loop[slot] {
                models[slot] = replay.get(repeat.initial[slot]);
            }
        }
        for (condition, convergence) in converged {
            builder.open();
            let mut arguments = root(builder, replay, &convergence.residual, &convergence.roots);
            arguments.extend(replay.all(&convergence.results.reads));
            let function = &convergence.results.function;
            let function = function.clone().with_roots(&Moving::everything(function));
            let values = builder.inline(&function, &arguments, &function.block_numbers()).outputs;
            let then = builder.close(values);
            let otherwise = convergence.slots.iter().map(|&slot| models[slot]).collect();
            let chosen = builder.branch(
                condition,
                then,
                Region { statements: Vec::new(), results: otherwise },
            );
            for (&slot, model) in convergence.slots.iter().zip(chosen) {
                models[slot] = model;
            }
        }
        results
            .into_iter()
            .zip(models)
            .map(|(result, model)| builder.modelled(result, model))
            .collect()
    }
}

/// Whether the loop ended by this way out.
fn is_taken(builder: &mut Builder, replay: &Replay, exit: &Exit) -> Value {
    let mut all = builder.bool(true);
    for (&atom, &holds) in &exit.case {
        let is_false = builder.bool(!holds);
        let literal = builder.binary(Binary::Xor, replay.get(atom), is_false);
        all = builder.binary(Binary::And, all, literal);
    }
    all
}

/// What must hold, beyond the tests themselves, for the last pass's `state` to count as a root.
fn is_near_root(
    builder: &mut Builder,
    replay: &Replay,
    convergence: &Convergence,
    state: &[Value],
) -> Value {
    let mut all = match &convergence.confirmation {
        Some(continuation) => continuation.converges(builder, replay, state),
        None => builder.bool(true),
    };
    for test in convergence.tests.iter().filter(|test| test.is_one_sided) {
        let Some(bound) = test.bound else { continue };
        let least = builder.neg(replay.get(bound));
        let is_within = builder.binary(Binary::Le, least, replay.get(test.measure));
        all = builder.binary(Binary::And, all, is_within);
    }
    all
}

/// The values `roots`, which make `residual` zero, with the derivatives that follow from that.
fn root(builder: &mut Builder, replay: &Replay, residual: &Slice, roots: &[Value]) -> Vec<Value> {
    let (mut body, inputs) = residual.function.restart();
    for &input in &inputs[..roots.len()] {
        body.output("root", input);
    }
    let callee = with_rule(body.finish(), Rule::Root(residual.function.clone()));
    let arguments = [replay.all(roots), replay.all(&residual.reads)].concat();
    builder.call(&callee, &arguments, &residual.function.block_numbers()).outputs
}
