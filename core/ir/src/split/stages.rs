//! Choosing the stored values of one form of a function, and writing its two parts.

use super::Supply;
use super::flow::{Network, UNCUTTABLE};
use crate::build::replay::Replay;
use crate::dependence::Graph;
use crate::{Binary, Builder, Function, Op, Region, Scalar, Type, Unary, Value};

/// Capacities are whole numbers of this fraction of a flop.
const RESOLUTION: f64 = 256.0;

/// Where the checks of fixed values are made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    /// Once, before the store.
    Early,
    /// In each apply, among the others.
    Late,
}

/// A function with no calls but of host closures, and what is known of its values.
pub(super) struct Stages<'a> {
    pub function: &'a Function,
    supplies: &'a [Supply],
    graph: Graph<'a>,
    /// Whether each value must wait for an apply.
    pub varying: Vec<bool>,
    /// What each value must be at a point that `before` has not refused.
    pub facts: Vec<Option<Scalar>>,
    checks: Checks,
}

impl<'a> Stages<'a> {
    pub fn new(function: &'a Function, supplies: &'a [Supply], checks: Checks) -> Self {
        let graph = function.graph();
        let seeds = graph.reached_from_inputs(|input| supplies[input] == Supply::Varying);
        let varying = varying_values(function, &graph, seeds);
        let facts = vec![None; varying.len()];
        let mut stages = Self { function, supplies, graph, varying, facts, checks };
        if checks == Checks::Early {
            stages.assume_success();
        }
        stages
    }

    /// The functions before and after the store.
    pub fn separate(&self, price: f64) -> (Function, Function) {
        let stored = self.stored(price);
        let before = self.before(&stored);
        let after = self.after(&stored, &before);
        (before, after)
    }

    /// What `after` needs to compute a value, given the facts.
    fn needs(&self, value: Value) -> Vec<Value> {
        match self.function.choice(value) {
            _ if self.facts[value.index()].is_some() => Vec::new(),
            Some((condition, a, b)) if self.facts[condition.index()].is_some() => {
                vec![if self.facts[condition.index()] == Some(Scalar::Bool(true)) { a } else { b }]
            }
            _ => self.graph.needs(value).to_vec(),
        }
    }

    /// Each value has two vertices, which lie on the source's side if `after` has the value, and if
    /// it computes it. Having without computing cuts the edge between them, at the price of storage.
    pub fn stored(&self, price: f64) -> Vec<Value> {
        let function = self.function;
        let has = |v: Value| 2 * v.index();
        let computes = |v: Value| 2 * v.index() + 1;
        let source = 2 * function.nodes.len();
        let sink = 2 * function.nodes.len() + 1;
        let capacity = |flops: f64| ((flops * RESOLUTION) as u64).min(UNCUTTABLE / 4);
        let storable = self.storable();
        let costs = function.node_costs(self.supplies, price);
        let mut network = Network::new(sink + 1);
        for &result in function.body.results.iter().chain(&function.status) {
            network.connect(source, has(result), UNCUTTABLE);
        }
        for value in function.values().filter(|value| self.facts[value.index()].is_none()) {
            let floats = floats_to_hold(function, value) as f64;
            let unpacking =
                if function[value].ty == Type::Float { 0.0 } else { 3.0 * floats - 2.0 };
            // The extra unit settles a tie in favour of saving the memory.
            let storage = capacity(floats * price + unpacking) + 1;
            let storage = if storable[value.index()] { storage } else { UNCUTTABLE };
            let work = if costs[value.index()].is_finite() {
                capacity(costs[value.index()])
            } else {
                UNCUTTABLE
            };
            network.connect(has(value), computes(value), storage);
            if !self.varying[value.index()] {
                network.connect(computes(value), sink, work);
            }
            for need in self.needs(value) {
                network.connect(computes(value), has(need), UNCUTTABLE);
            }
        }
        let side = network.minimum_cut(source, sink);
        let kept = |&value: &Value| storable[value.index()] && side[has(value)];
        function.values().filter(kept).filter(|&value| !side[computes(value)]).collect()
    }

    /// Whether each value is fixed, differs between points, and has just one value at a point.
    fn storable(&self) -> Vec<bool> {
        let function = self.function;
        let pointwise = self.graph.reached_from_inputs(|_| true);
        let inputs = function.values().filter(|&value| matches!(function[value].op, Op::Input(_)));
        // A stored status would lose the values of its message.
        let has_values = function.statuses_with_values(&self.graph);
        let mut storable = vec![false; pointwise.len()];
        for index in inputs.chain(function.visible_in(&function.body)).map(Value::index) {
            storable[index] = pointwise[index]
                && !self.varying[index]
                && !has_values[index]
                && self.facts[index].is_none();
        }
        storable
    }

    fn before(&self, stored: &[Value]) -> Function {
        let (mut builder, arguments) = self.function.restart();
        let mut replay = Replay::new(self.function);
        replay.flattened.clone_from(&self.varying);
        replay.exports = true;
        replay.run(&mut builder, &arguments);
        for &value in stored {
            let node = &self.function[value];
            let name = match node.op {
                Op::Input(input) => &self.function.inputs[input as usize].name,
                _ => node.name.as_deref().unwrap_or("stored"),
            };
            for float in pack(&mut builder, replay.get(value), floats_to_hold(self.function, value))
            {
                builder.output(name, float);
            }
        }
        if self.checks == Checks::Early {
            let status = self.early_status(&mut builder, &replay);
            builder.fail_on(status);
        }
        builder.finish()
    }

    fn after(&self, stored: &[Value], before: &Function) -> Function {
        let (mut builder, arguments) = self.function.restart();
        let mut replay = Replay::new(self.function);
        replay.copies = self.facts.iter().map(|fact| fact.map(|f| builder.constant(f))).collect();
        let mut ports = before.outputs.iter();
        for &value in stored {
            let ports = ports.by_ref().take(floats_to_hold(self.function, value));
            let floats: Vec<_> = ports.map(|port| builder.input(&port.name, Type::Float)).collect();
            replay.copies[value.index()] =
                Some(unpack(&mut builder, &floats, self.function[value].ty));
        }
        replay.finish(builder, &arguments)
    }
}

/// The values that cannot be computed until the marked ones are.
pub(super) fn varying_values(
    function: &Function,
    graph: &Graph,
    mut marked: Vec<bool>,
) -> Vec<bool> {
    graph.spread(&mut marked);
    while hold_back(function, &function.body, false, &mut marked) {
        graph.spread(&mut marked);
    }
    marked
}

/// Marks as varying each loop and call that only a varying condition keeps from running, since it
/// might not end where it is not meant to run. Says whether it marked any.
fn hold_back(function: &Function, region: &Region, guarded: bool, varying: &mut [bool]) -> bool {
    let mut changed = false;
    for &value in &region.statements {
        let op = &function[value].op;
        if guarded && matches!(op, Op::Loop(_) | Op::Call(_)) {
            changed |= !std::mem::replace(&mut varying[value.index()], true);
        }
        for inner in op.regions() {
            changed |= hold_back(function, inner, guarded || varying[value.index()], varying);
        }
    }
    changed
}

/// One float holds no more than 53 bits of an integer.
fn floats_to_hold(function: &Function, value: Value) -> usize {
    let narrow = matches!(function[value].op, Op::Unary(Unary::Wrap { .. }, _));
    if function[value].ty == Type::Int && !narrow { 2 } else { 1 }
}

fn pack(builder: &mut Builder, value: Value, floats: usize) -> Vec<Value> {
    match builder.ty(value) {
        Type::Float => vec![value],
        Type::Bool => {
            let one = builder.float(1.0);
            let zero = builder.float(0.0);
            vec![builder.select(value, one, zero)]
        }
        Type::Int if floats == 1 => vec![builder.unary(Unary::IntToFloat, value)],
        Type::Int => {
            let half = builder.int(32);
            let low = builder.unary(Unary::Wrap { bits: 32, signed: false }, value);
            let high = builder.binary(Binary::Shr, value, half);
            [low, high].map(|part| builder.unary(Unary::IntToFloat, part)).into()
        }
    }
}

fn unpack(builder: &mut Builder, floats: &[Value], ty: Type) -> Value {
    match (ty, floats) {
        (Type::Float, _) => floats[0],
        (Type::Bool, _) => {
            let zero = builder.float(0.0);
            builder.binary(Binary::Ne, floats[0], zero)
        }
        (Type::Int, &[low, high]) => {
            let [low, high] = [low, high].map(|part| builder.unary(Unary::FloatToInt, part));
            let half = builder.int(32);
            let high = builder.binary(Binary::Shl, high, half);
            builder.binary(Binary::Or, high, low)
        }
        (Type::Int, _) => builder.unary(Unary::FloatToInt, floats[0]),
    }
}
