//! Making a function, with constants folded and equal nodes shared.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::fold::{Folded, fold, known};
use crate::{
    Binary, Block, Call, Callee, Failure, Function, If, Loop, Node, Op, Port, Region, Scalar, Type,
    Unary, Value,
};

/// What a function gives at a point.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Its outputs.
    pub outputs: Vec<Value>,
    /// Its status, numbered as the function being built numbers its failures.
    pub status: Option<Value>,
}

/// Records a [`Function`]. Its methods panic on operands of the wrong type.
#[derive(Debug)]
#[doc(hidden)]
pub struct Builder {
    function: Function,
    /// The statements of each open region, outermost first.
    open: Vec<Vec<Value>>,
    /// The nodes that are in scope.
    interned: FxHashMap<(Op, Type), Value>,
}

impl Builder {
    /// Starts an empty function.
    pub fn new(name: &str) -> Self {
        let function = Function {
            name: name.into(),
            nodes: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            blocks: Vec::new(),
            body: Region::default(),
            status: None,
            failures: Vec::new(),
        };
        Self { function, open: vec![Vec::new()], interned: FxHashMap::default() }
    }

    /// Starts a function with the name, parameter arguments and failures of `model`, and no inputs.
    pub fn like(model: &Function) -> Self {
        let mut builder = Self::new(&model.name);
        builder.function.blocks.clone_from(&model.blocks);
        builder.function.failures.clone_from(&model.failures);
        builder
    }

    /// The function so far. Its body is filled in by [`Builder::finish`].
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// A value's constant, if it is one.
    pub fn known(&self, value: Value) -> Option<Scalar> {
        known(&self.function.nodes, value)
    }

    /// Gives a statement or loop variable the user's name, unless it has one.
    pub fn name(&mut self, value: Value, name: &str) {
        let node = &mut self.function.nodes[value.index()];
        if node.name.is_none() && (node.op == Op::Carried || !node.op.is_leaf()) {
            node.name = Some(name.into());
        }
    }

    /// Adds the next input.
    pub fn input(&mut self, name: &str, ty: Type) -> Value {
        self.function.inputs.push(Port { name: name.into(), ty });
        self.emit(Op::Input(self.function.inputs.len() as u32 - 1), ty)
    }

    /// Adds the next output.
    pub fn output(&mut self, name: &str, value: Value) {
        self.function.outputs.push(Port { name: name.into(), ty: self.ty(value) });
        self.function.body.results.push(value);
    }

    /// Adds the next parameter argument, and gives its number.
    pub fn block(&mut self, block: Block) -> u32 {
        self.function.blocks.push(block);
        self.function.blocks.len() as u32 - 1
    }

    /// A word of a parameter argument.
    pub fn parameter(&mut self, block: u32, word: u32) -> Value {
        let ty = self.function.blocks[block as usize].words[word as usize].ty;
        self.emit(Op::Parameter { block, word }, ty)
    }

    /// A word of a parameter argument's table.
    pub fn lookup(&mut self, block: u32, index: Value, ty: Type) -> Value {
        assert_eq!(self.ty(index), Type::Int);
        self.emit(Op::Lookup { block, index }, ty)
    }

    /// A constant.
    pub fn constant(&mut self, scalar: Scalar) -> Value {
        self.emit(Op::Constant(scalar), scalar.ty())
    }

    /// A float constant.
    pub fn float(&mut self, x: f64) -> Value {
        self.constant(Scalar::Float(x))
    }

    /// An integer constant.
    pub fn int(&mut self, i: i64) -> Value {
        self.constant(Scalar::Int(i))
    }

    /// A bool constant.
    pub fn bool(&mut self, b: bool) -> Value {
        self.constant(Scalar::Bool(b))
    }

    /// `op a`.
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = op.checked_type(self.ty(a)).expect("an operation takes its operand");
        self.emit(Op::Unary(op, a), ty)
    }

    /// `a op b`.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = op.checked_type(self.ty(a), self.ty(b)).expect("an operation takes its operands");
        self.emit(Op::Binary(op, a, b), ty)
    }

    /// `-a`.
    pub fn neg(&mut self, a: Value) -> Value {
        self.unary(Unary::Neg, a)
    }

    /// `a + b`.
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    /// `a - b`.
    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    /// `a * b`.
    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    /// `a / b`.
    pub fn div(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Div, a, b)
    }

    /// `a * b + c`, rounded once.
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        assert!([a, b, c].iter().all(|&x| self.ty(x) == Type::Float));
        self.emit(Op::MulAdd(a, b, c), Type::Float)
    }

    /// The sum of the products of pairs of floats, leaving out those with a factor known to be 0.
    /// This is algebra, for the library's own formulas: it drops the NaN of `0 * ∞`.
    pub fn dot(&mut self, pairs: impl IntoIterator<Item = (Value, Value)>) -> Value {
        let mut sum = None;
        for (a, b) in pairs {
            if !self.is_zero(a) && !self.is_zero(b) {
                let product = self.mul(a, b);
                sum = Some(match (sum, &self.function[product].op) {
                    (None, _) => product,
                    (Some(sum), &Op::Unary(Unary::Neg, opposite)) => self.sub(sum, opposite),
                    (Some(sum), _) => self.add(sum, product),
                });
            }
        }
        sum.unwrap_or_else(|| self.float(0.0))
    }

    /// Whether a value is known to be a float zero of either sign.
    pub fn is_zero(&self, value: Value) -> bool {
        matches!(self.known(value), Some(Scalar::Float(0.0)))
    }

    /// `if condition { a } else { b }`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        assert_eq!((self.ty(condition), self.ty(a)), (Type::Bool, self.ty(b)));
        self.emit(Op::Select(condition, a, b), self.ty(a))
    }

    /// `choices[index]`.
    pub fn pick(&mut self, index: Value, choices: &[Value]) -> Value {
        let ty = self.ty(choices[0]);
        assert!(self.ty(index) == Type::Int && choices.iter().all(|&choice| self.ty(choice) == ty));
        self.emit(Op::Pick { index, choices: choices.into() }, ty)
    }

    /// Adds any operation that has no region and is not a loop variable, trusting `ty`.
    pub fn emit(&mut self, op: Op, ty: Type) -> Value {
        match fold(&self.function.nodes, &op) {
            Some(Folded::Known(scalar)) => return self.constant(scalar),
            Some(Folded::Same(value)) => return value,
            Some(Folded::Other(op)) => return self.emit(op, ty),
            None => {}
        }
        let key = (canonical(&op), ty);
        if let Some(&value) = self.interned.get(&key) {
            return value;
        }
        let value = self.push(op, ty);
        self.interned.insert(key, value);
        value
    }

    fn push(&mut self, op: Op, ty: Type) -> Value {
        let value = Value(self.function.nodes.len() as u32);
        if !op.is_leaf() {
            self.open.last_mut().expect("the body is always open").push(value);
        }
        self.function.nodes.push(Node { op, ty, name: None });
        value
    }

    /// Starts a region within the current one.
    pub fn open(&mut self) {
        self.open.push(Vec::new());
    }

    /// Ends the current region. Its results may still be changed before it is used.
    pub fn close(&mut self, results: Vec<Value>) -> Region {
        assert!(self.open.len() > 1, "no region is open");
        let statements = self.open.pop().unwrap_or_default();
        for &statement in &statements {
            let node = &self.function[statement];
            let key = (canonical(&node.op), node.ty);
            if self.interned.get(&key) == Some(&statement) {
                self.interned.remove(&key);
            }
        }
        Region { statements, results }
    }

    /// Runs one of two closed regions, and gives its results.
    pub fn branch(&mut self, condition: Value, then: Region, otherwise: Region) -> Vec<Value> {
        let types = |region: &Region| {
            region.results.iter().map(|&value| self.ty(value)).collect::<Vec<_>>()
        };
        assert_eq!((self.ty(condition), types(&then)), (Type::Bool, types(&otherwise)));
        if let Some(Scalar::Bool(taken)) = self.known(condition) {
            let region = if taken { then } else { otherwise };
            self.open.last_mut().expect("the body is always open").extend(region.statements);
            return region.results;
        }
        let pairs: Vec<_> =
            then.results.iter().copied().zip(otherwise.results.iter().copied()).collect();
        if then.statements.is_empty() && otherwise.statements.is_empty() {
            return pairs.into_iter().map(|(a, b)| self.select(condition, a, b)).collect();
        }
        let node = self.push(Op::If(Box::new(If { condition, then, otherwise })), Type::Bool);
        let merge = |(index, (a, b))| {
            if a == b { a } else { self.push(Op::Result(node, index), self.ty(a)) }
        };
        (0..).zip(pairs).map(merge).collect()
    }

    /// A new loop variable, for [`Builder::repeat`]. It may be made while the body is open.
    pub fn carried(&mut self, ty: Type) -> Value {
        self.push(Op::Carried, ty)
    }

    /// Runs a loop, and gives the results of its last pass.
    pub fn repeat(&mut self, repeat: Loop) -> Vec<Value> {
        let types =
            |values: &[Value]| values.iter().map(|&value| self.ty(value)).collect::<Vec<_>>();
        let carried = types(&repeat.carried);
        assert!(carried == types(&repeat.initial) && carried == types(&repeat.body.results));
        assert_eq!(self.ty(repeat.repeat), Type::Bool);
        let node = self.push(Op::Loop(Box::new(repeat)), Type::Bool);
        (0..).zip(carried).map(|(index, ty)| self.push(Op::Result(node, index), ty)).collect()
    }

    /// Calls a function, keeping it whole.
    pub fn call(&mut self, callee: &Arc<Callee>, arguments: &[Value], blocks: &[u32]) -> Outcome {
        let call =
            Call { callee: callee.clone(), arguments: arguments.to_vec(), blocks: blocks.to_vec() };
        let mut outputs = self.call_results(call);
        let failing = callee.body.as_ref().filter(|body| body.status.is_some());
        let status = failing.and_then(|body| outputs.pop().map(|status| self.adopt(body, status)));
        Outcome { outputs, status }
    }

    /// A call's outputs, followed by its status as the callee numbers it.
    pub(crate) fn call_results(&mut self, call: Call) -> Vec<Value> {
        let status = call.callee.body.as_ref().and_then(Function::status).map(|_| Type::Int);
        let types: Vec<_> = call.callee.outputs.iter().copied().chain(status).collect();
        let node = self.emit(Op::Call(Box::new(call)), Type::Bool);
        (0..).zip(types).map(|(index, ty)| self.emit(Op::Result(node, index), ty)).collect()
    }

    /// The status that stands for a way of failing.
    pub fn failure(&mut self, failure: Failure) -> Value {
        let failures = &mut self.function.failures;
        let index = failures.iter().position(|other| *other == failure).unwrap_or_else(|| {
            failures.push(failure);
            failures.len() - 1
        });
        self.int(index as i64 + 1)
    }

    /// Renumbers a status of `other` as this function numbers its failures.
    pub(crate) fn adopt(&mut self, other: &Function, status: Value) -> Value {
        let mut codes = vec![self.int(0)];
        codes.extend(other.failures.iter().map(|failure| self.failure(failure.clone())));
        let unchanged =
            (0..).zip(&codes).all(|(i, &code)| self.known(code) == Some(Scalar::Int(i)));
        if unchanged { status } else { self.pick(status, &codes) }
    }

    /// Makes the function fail wherever `status` is nonzero and no earlier one is.
    /// It must be called outside every region.
    pub fn fail_on(&mut self, status: Option<Value>) {
        assert_eq!(self.open.len(), 1, "a region is still open");
        let zero = self.int(0);
        let status =
            self.first_failure(self.function.status.unwrap_or(zero), status.unwrap_or(zero));
        self.function.status = Some(status).filter(|&status| status != zero);
    }

    /// The status `earlier`, or `later` where that is 0.
    pub(crate) fn first_failure(&mut self, earlier: Value, later: Value) -> Value {
        let zero = self.int(0);
        if later == zero {
            return earlier;
        }
        let fine = self.binary(Binary::Eq, earlier, zero);
        self.select(fine, later, earlier)
    }

    /// Ends the function, dropping whatever its outputs and status do not need.
    pub fn finish(self) -> Function {
        let function = super::prune::prune(&self.unpruned());
        // Every pass ends here.
        if cfg!(debug_assertions)
            && let Err(error) = function.validate()
        {
            panic!("{error}");
        }
        function
    }

    /// Ends the function with its dead code, so that the values that were made keep their names.
    pub(crate) fn unpruned(mut self) -> Function {
        assert_eq!(self.open.len(), 1, "a region is still open");
        self.function.body.statements = self.open.pop().unwrap_or_default();
        self.function
    }
}

/// The form under which an operation is shared, so that `b * a` finds `a * b`.
fn canonical(op: &Op) -> Op {
    match *op {
        Op::Binary(op, a, b) if op.commutes() => Op::Binary(op, a.min(b), a.max(b)),
        Op::If(_) | Op::Loop(_) => Op::Carried,
        _ => op.clone(),
    }
}
