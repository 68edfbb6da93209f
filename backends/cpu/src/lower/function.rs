//! An IR function as operations on vectors, with a point in each lane.
//!
//! A mask says which lanes are really at a statement. The others compute too, but never call
//! Rust, fail, or keep a loop going.

use std::cell::RefCell;
use std::sync::Arc;

use quadrille_device::ir::{self, Function, If, Loop, Messages, Region, Scalar, Type};

use super::scalar;
use super::term::{SIGN, Term};
use crate::program::{
    Address, Binary, Binding, Builder, Fused, Op, Pointer, Scope, Service, Value,
};

/// An arm that costs no more than this runs whether or not a lane takes it.
const CHEAP_ARM: usize = 12;

/// A vector of points at which to apply a function.
pub(super) struct Points {
    /// Those that the function does not read may be anything.
    pub inputs: Vec<Value>,
    /// The lanes that hold a point.
    pub mask: Value,
    /// Integers by which failures are ordered and reported.
    pub numbers: Value,
}

/// Takes the index of a vector of points, the index of an output, and its value.
pub(super) type Deliver<'a> = dyn FnMut(&mut Builder, usize, usize, Value) + 'a;

/// Roughly how many instructions a node takes.
fn node_cost(node: &ir::Node) -> usize {
    use ir::Binary::{Atan2, Div, Pow, Rem, UDiv, URem};
    match &node.op {
        op if op.is_message() => 0,
        ir::Op::Unary(ir::Unary::Math(_), _) | ir::Op::Binary(Pow | Atan2, ..) => 60,
        ir::Op::Binary(Div | Rem | UDiv | URem, ..) if node.ty == Type::Int => 20,
        ir::Op::If(_) | ir::Op::Loop(_) | ir::Op::Call(_) => 4 * CHEAP_ARM,
        ir::Op::Pick { choices, .. } => 2 * choices.len(),
        ir::Op::Lookup { .. } => 10,
        op => usize::from(!op.is_leaf()),
    }
}

/// Roughly how many instructions a function takes at a point, loads and stores included. It is at least 1.
pub(super) fn cost(function: &Function) -> usize {
    let ports = function.inputs().len() + function.outputs().len();
    function.nodes().iter().map(node_cost).sum::<usize>() + ports.max(1)
}

/// Whether a function has no conditional, loop or call.
pub(super) fn is_straight(function: &Function) -> bool {
    let branches = |op: &ir::Op| matches!(op, ir::Op::If(_) | ir::Op::Loop(_) | ir::Op::Call(_));
    !function.nodes().iter().any(|node| branches(&node.op) && !node.op.is_message())
}

/// Applies `function`, whose only calls are of host closures and messages, at several vectors of points at
/// once, with their statements interleaved. Each output is delivered as soon as it is known.
pub(super) fn lower(
    builder: &mut Builder,
    function: &Function,
    all: &[Points],
    deliver: &mut Deliver<'_>,
) {
    let count = function.outputs().len();
    let showing = function.showing();
    let function = showing.as_ref().map_or(function, |(function, _)| function);
    let messages = showing.as_ref().map(|(_, messages)| messages);
    let statements = &function.body().statements;
    let (statements, only_shown) =
        statements.split_at(statements.len() - messages.map_or(0, |messages| messages.statements));
    let nothing = builder.bits(0);
    let values = vec![nothing; function.nodes().len() * all.len()];
    let mut lowering = Lowering { builder, function, all, values, results: Vec::new() };
    for value in function.values().filter(|&value| function[value].op.is_leaf()) {
        lowering.leaf(value);
    }
    let mut outputs: Vec<_> = function.body().results.iter().copied().zip(0..count).collect();
    outputs.sort_unstable();
    let mut announce = |lowering: &mut Lowering<'_>, value: ir::Value| {
        let first = outputs.partition_point(|&(other, _)| other < value);
        for &(_, output) in outputs[first..].iter().take_while(|&&(other, _)| other == value) {
            for copy in 0..all.len() {
                let value = lowering.get(value, copy);
                deliver(lowering.builder, copy, output, value);
            }
        }
    };
    let masks: Vec<_> = all.iter().map(|points| points.mask).collect();
    for &statement in statements {
        lowering.statement(statement, &masks);
        announce(&mut lowering, statement);
    }
    for value in function.values().filter(|&value| function[value].op.is_leaf()) {
        announce(&mut lowering, value);
    }
    if let Some(messages) = messages {
        lowering.refuse_showing(messages, only_shown);
    } else if let Some(status) = function.status() {
        for (copy, points) in all.iter().enumerate() {
            let status = lowering.get(status, copy);
            let passed = lowering.builder.binary(Binary::IntEq, status, nothing);
            let failed = lowering.builder.binary(Binary::AndNot, passed, points.mask);
            lowering.builder.serve(Service::Refuse, [failed, points.numbers, status, status]);
        }
    }
}

struct Lowering<'a> {
    builder: &'a mut Builder,
    function: &'a Function,
    all: &'a [Points],
    /// Each node's value at each vector of points.
    values: Vec<Value>,
    /// The same for the results of the latest conditional, loop or call.
    results: Vec<Value>,
}

impl Lowering<'_> {
    fn get(&self, value: ir::Value, copy: usize) -> Value {
        self.values[value.index() * self.all.len() + copy]
    }

    fn set(&mut self, value: ir::Value, copy: usize, to: Value) {
        self.values[value.index() * self.all.len() + copy] = to;
    }

    /// Each of `values` at each vector of points.
    fn every(&self, values: &[ir::Value]) -> Vec<Value> {
        let copies = |&value| (0..self.all.len()).map(move |copy| self.get(value, copy));
        values.iter().flat_map(copies).collect()
    }

    /// Reports the refused lanes, if there are any, with the words that the function's last `statements` give.
    fn refuse_showing(&mut self, messages: &Messages, statements: &[ir::Value]) {
        let nothing = self.builder.bits(0);
        let statuses = self.every(self.function.status().as_slice());
        let mut failed = Vec::new();
        for (points, &status) in self.all.iter().zip(&statuses) {
            let passed = self.builder.binary(Binary::IntEq, status, nothing);
            failed.push(self.builder.binary(Binary::AndNot, passed, points.mask));
        }
        let any = self.any(&failed);
        self.builder.begin(Scope::When, any);
        for &statement in statements {
            self.statement(statement, &failed);
        }
        let results = &self.function.body().results;
        let vector = self.builder.target().vector();
        let cells = self.builder.reserve(messages.words);
        for (copy, points) in self.all.iter().enumerate() {
            for (index, &word) in results[results.len() - messages.words..].iter().enumerate() {
                let address = self.builder.address(Pointer::FRAME, cells + index * vector, &[]);
                self.builder.store(address, self.get(word, copy));
            }
            let service = Service::RefuseShowing { messages: messages.clone(), cells };
            let status = statuses[copy];
            self.builder.serve(service, [failed[copy], points.numbers, status, status]);
        }
        self.builder.end(None);
    }

    /// A bool in memory is 0 or 1, and becomes a mask.
    fn decode(&mut self, word: Value, ty: Type) -> Value {
        if ty != Type::Bool {
            return word;
        }
        let zero = self.builder.bits(0);
        let ones = self.builder.bits(u64::MAX);
        let is_false = self.builder.binary(Binary::IntEq, word, zero);
        self.builder.binary(Binary::Xor, is_false, ones)
    }

    fn leaf(&mut self, value: ir::Value) {
        for (copy, points) in self.all.iter().enumerate() {
            let leaf = match self.function[value].op {
                ir::Op::Constant(Scalar::Bool(true)) => self.builder.bits(u64::MAX),
                ir::Op::Constant(Scalar::Float(x)) => self.builder.real(x),
                ir::Op::Constant(scalar) => self.builder.bits(scalar.to_word()),
                ir::Op::Input(input) => points.inputs[input as usize],
                ir::Op::Parameter { block, word } => {
                    let address = self.builder.word(Binding::Word { block, word });
                    let word = self.builder.broadcast(address);
                    self.decode(word, self.function[value].ty)
                }
                _ => continue,
            };
            self.set(value, copy, leaf);
        }
    }

    fn statement(&mut self, value: ir::Value, masks: &[Value]) {
        match &self.function[value].op {
            ir::Op::If(branch) => self.results = self.branch(branch, masks),
            ir::Op::Loop(repeat) => self.results = self.repeat(repeat, masks),
            ir::Op::Call(call) => self.results = self.call(call, masks),
            _ => {
                for (copy, &mask) in masks.iter().enumerate() {
                    let result = self.simple(value, copy, mask);
                    self.set(value, copy, result);
                }
            }
        }
    }

    fn simple(&mut self, value: ir::Value, copy: usize, mask: Value) -> Value {
        let function = self.function;
        let node = &self.function[value];
        let operands: smallvec::SmallVec<[Value; 3]> =
            node.op.operands().into_iter().map(|operand| self.get(operand, copy)).collect();
        match node.op {
            ref op if self.builder.is_single() => scalar::single(self.builder, op, &operands),
            ir::Op::Unary(op, a) => {
                let builder = RefCell::new(&mut *self.builder);
                let [x, mask] = [operands[0], mask].map(|value| Term::new(&builder, value));
                scalar::unary(op, function[a].ty, x, mask).value
            }
            ir::Op::Binary(op, a, _) => {
                let builder = RefCell::new(&mut *self.builder);
                let [x, y, mask] = [operands[0], operands[1], mask].map(|v| Term::new(&builder, v));
                scalar::binary(op, function[a].ty, [x, y], mask).value
            }
            ir::Op::MulAdd(..) => self.builder.pure(Op::Fused(Fused::Add), &operands),
            ir::Op::Select(..) => self.builder.select(operands[0], operands[1], operands[2]),
            ir::Op::Pick { .. } => self.pick(operands[0], &operands[1..]),
            ir::Op::Lookup { block, .. } => {
                let len = self.builder.word(Binding::TableLen(block));
                let len = self.builder.broadcast(len);
                let table = self.builder.bound(Binding::Table(block));
                let inside = self.is_below(operands[0], len);
                let word = self.builder.pure(Op::Lookup(table), &[inside, operands[0]]);
                self.decode(word, node.ty)
            }
            ir::Op::Result(_, index) => self.results[index as usize * self.all.len() + copy],
            _ => unreachable!("{:?} is not a simple statement", node.op),
        }
    }

    /// `a < b`, unsigned.
    fn is_below(&mut self, a: Value, b: Value) -> Value {
        let sign = self.builder.bits(SIGN);
        let [a, b] = [a, b].map(|value| self.builder.binary(Binary::Xor, value, sign));
        self.builder.binary(Binary::IntGt, b, a)
    }

    fn pick(&mut self, index: Value, choices: &[Value]) -> Value {
        let (&last, others) = choices.split_last().expect("there is a choice");
        others.iter().zip(0..).fold(last, |rest, (&choice, place)| {
            let place = self.builder.bits(place);
            let is_chosen = self.builder.binary(Binary::IntEq, index, place);
            self.builder.select(is_chosen, choice, rest)
        })
    }

    fn region(&mut self, region: &Region, masks: &[Value]) -> Vec<Value> {
        for &statement in &region.statements {
            self.statement(statement, masks);
        }
        self.every(&region.results)
    }

    fn any(&mut self, masks: &[Value]) -> Option<Value> {
        masks.iter().copied().reduce(|a, b| self.builder.binary(Binary::Or, a, b))
    }

    fn branch(&mut self, branch: &If, masks: &[Value]) -> Vec<Value> {
        let conditions = self.every(&[branch.condition]);
        let [then, otherwise] = [(&branch.then, Binary::And), (&branch.otherwise, Binary::AndNot)]
            .map(|(region, narrow)| {
                let pairs = conditions.iter().zip(masks);
                let masks: Vec<_> =
                    pairs.map(|(&c, &m)| self.builder.binary(narrow, c, m)).collect();
                self.arm(region, &masks)
            });
        let merged = then.into_iter().zip(otherwise).zip(conditions.iter().cycle());
        merged.map(|((a, b), &condition)| self.builder.select(condition, a, b)).collect()
    }

    /// The results of an arm, which mean nothing in the lanes that do not take it.
    fn arm(&mut self, region: &Region, masks: &[Value]) -> Vec<Value> {
        let costs = region.statements.iter().map(|&statement| node_cost(&self.function[statement]));
        if costs.sum::<usize>() <= CHEAP_ARM {
            return self.region(region, masks);
        }
        let taken = self.any(masks);
        self.builder.begin(Scope::When, taken);
        let results = self.region(region, masks);
        let cells: Vec<_> = (results.iter())
            .map(|&result| (!self.builder.is_outer(result)).then(|| self.keep(result)))
            .collect();
        self.builder.end(None);
        let pairs = results.into_iter().zip(cells);
        pairs.map(|(result, cell)| cell.map_or(result, |cell| self.builder.load(cell))).collect()
    }

    fn keep(&mut self, value: Value) -> Address {
        let cell = self.builder.cell();
        self.builder.store(cell, value);
        cell
    }

    fn load_all(&mut self, cells: &[Address]) -> Vec<Value> {
        cells.iter().map(|&cell| self.builder.load(cell)).collect()
    }

    /// A lane that has left the loop keeps its results while the others go on.
    fn repeat(&mut self, repeat: &Loop, masks: &[Value]) -> Vec<Value> {
        let copies = masks.len();
        let cells: Vec<_> = self.every(&repeat.initial).into_iter().map(|x| self.keep(x)).collect();
        let mask_cells: Vec<_> = masks.iter().map(|&mask| self.keep(mask)).collect();
        self.builder.begin(Scope::While, None);
        let carried = self.load_all(&cells);
        let mut masks = self.load_all(&mask_cells);
        for (slot, &value) in carried.iter().enumerate() {
            self.set(repeat.carried[slot / copies], slot % copies, value);
        }
        for (slot, result) in self.region(&repeat.body, &masks).into_iter().enumerate() {
            let next = self.builder.select(masks[slot % copies], result, carried[slot]);
            self.builder.store(cells[slot], next);
        }
        for (copy, again) in self.every(&[repeat.repeat]).into_iter().enumerate() {
            masks[copy] = self.builder.binary(Binary::And, masks[copy], again);
            self.builder.store(mask_cells[copy], masks[copy]);
        }
        let again = self.any(&masks);
        self.builder.end(again);
        self.load_all(&cells)
    }

    fn call(&mut self, call: &ir::Call, masks: &[Value]) -> Vec<Value> {
        let inputs = call.arguments.len();
        let outputs = call.callee.outputs.len();
        let vector = self.builder.target().vector();
        let mut results = vec![masks[0]; outputs * masks.len()];
        for (copy, &mask) in masks.iter().enumerate() {
            let cells = self.builder.reserve(inputs + outputs);
            let cell = |builder: &mut Builder, index| {
                builder.address(Pointer::FRAME, cells + index * vector, &[])
            };
            for (index, &argument) in call.arguments.iter().enumerate() {
                let address = cell(self.builder, index);
                let value = self.get(argument, copy);
                self.builder.store(address, value);
            }
            let service = Service::Closure { call: Arc::new(call.clone()), cells };
            self.builder.serve(service, [mask, self.all[copy].numbers, mask, mask]);
            for output in 0..outputs {
                let address = cell(self.builder, inputs + output);
                results[output * masks.len() + copy] = self.builder.load(address);
            }
        }
        results
    }
}
