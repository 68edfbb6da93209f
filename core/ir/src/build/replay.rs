//! The one copier of functions. As it copies, it can inline calls, open up `if`s, or take some values as given.

use crate::{Binary, Builder, Call, Function, If, Loop, Op, Outcome, Region, Scalar, Type, Value};

/// Offers a value in place of a statement that has no region.
pub(crate) type Hook<'a> = &'a dyn Fn(&mut Builder, &Replay, Value) -> Option<Value>;

/// Gives the values to use in place of the results of a loop or a call.
pub(super) type ResultHook<'a> = &'a dyn Fn(&mut Builder, &Replay, Value, Vec<Value>) -> Vec<Value>;

/// Whether calls that have a body are replaced by it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Calls {
    Keep,
    Inline,
    InlineButForRules,
    InlineButForMessages,
}

/// Copies a function into a builder.
pub(crate) struct Replay<'a> {
    source: &'a Function,
    /// The builder's parameter argument for each of the source's, unless it has the same ones.
    blocks: Option<&'a [u32]>,
    calls: Calls,
    /// The copy of each value. One that is filled in beforehand stands in for its node.
    pub copies: Vec<Option<Value>>,
    /// The `if`s that run both arms and select.
    pub flattened: Vec<bool>,
    /// Whether every value in an arm stays visible after its `if`, as zero if it was not reached.
    /// Pruning drops those that nothing reads.
    pub exports: bool,
    /// The loops after which the variables and values of the last pass stay visible likewise.
    pub exposed: Vec<bool>,
    /// The loops whose conditions are [sealed](Builder::sealed).
    pub sealed: Vec<bool>,
    /// The passes after which any loop is cut short.
    pub most_passes: Option<i64>,
    pub hook: Option<Hook<'a>>,
    pub result_hook: Option<ResultHook<'a>>,
    /// The values of each `if`, loop and call.
    results: Vec<Vec<Value>>,
}

impl<'a> Replay<'a> {
    pub fn new(source: &'a Function) -> Self {
        let count = source.nodes.len();
        Self {
            source,
            blocks: None,
            calls: Calls::Keep,
            copies: vec![None; count],
            flattened: vec![false; count],
            exports: false,
            exposed: vec![false; count],
            sealed: vec![false; count],
            most_passes: None,
            hook: None,
            result_hook: None,
            results: vec![Vec::new(); count],
        }
    }

    /// The copier of a function as a caller sees it, whose parameter arguments are the caller's `blocks`.
    pub fn called(source: &'a Function, blocks: &'a [u32], calls: Calls) -> Self {
        assert_eq!(blocks.len(), source.blocks.len());
        Self { blocks: Some(blocks), calls, ..Self::new(source) }
    }

    /// Replays the function. Its status keeps the source's numbering.
    pub fn outcome(mut self, builder: &mut Builder, arguments: &[Value]) -> Outcome {
        assert_eq!(arguments.len(), self.source.inputs.len());
        let outputs = self.run(builder, arguments);
        Outcome { outputs, status: self.source.status.map(|status| self.get(status)) }
    }

    /// Replays the function, and gives its outputs.
    pub fn run(&mut self, builder: &mut Builder, arguments: &[Value]) -> Vec<Value> {
        for (node, copy) in self.source.nodes.iter().zip(&mut self.copies) {
            match node.op {
                _ if copy.is_some() => {}
                Op::Input(input) => *copy = Some(arguments[input as usize]),
                Op::Constant(_) | Op::Parameter { .. } => {
                    *copy = Some(builder.emit(in_blocks(node.op.clone(), self.blocks), node.ty));
                }
                _ => {}
            }
        }
        self.region(builder, &self.source.body)
    }

    /// Replays the function with its outputs and status, and ends it.
    pub fn finish(mut self, mut builder: Builder, arguments: &[Value]) -> Function {
        let outputs = self.run(&mut builder, arguments);
        for (port, value) in self.source.outputs.iter().zip(outputs) {
            builder.output(&port.name, value);
        }
        let status = self.source.status.map(|status| builder.adopt(self.source, self.get(status)));
        builder.fail_on(status);
        builder.finish()
    }

    pub fn get(&self, value: Value) -> Value {
        self.copies[value.index()].expect("a value is defined before it is used")
    }

    pub fn all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn define(&mut self, builder: &mut Builder, value: Value, copy: Value) {
        self.copies[value.index()] = Some(copy);
        if let Some(name) = &self.source[value].name {
            builder.name(copy, name);
        }
    }

    pub fn region(&mut self, builder: &mut Builder, region: &Region) -> Vec<Value> {
        for &value in &region.statements {
            let node = &self.source[value];
            match &node.op {
                _ if self.copies[value.index()].is_some() => {}
                Op::If(branch) => self.results[value.index()] = self.branch(builder, value, branch),
                Op::Loop(repeat) => {
                    let results = self.repeat(builder, value, repeat);
                    self.set_results(builder, value, results);
                }
                &Op::Result(owner, slot) => {
                    self.define(builder, value, self.results[owner.index()][slot as usize]);
                }
                op => match in_blocks(op.map_values(|operand| self.get(operand)), self.blocks) {
                    Op::Call(call) => {
                        let results = self.call(builder, *call);
                        self.set_results(builder, value, results);
                    }
                    op => {
                        let offered = self.hook.and_then(|hook| hook(builder, self, value));
                        let copy = offered.unwrap_or_else(|| builder.emit(op, node.ty));
                        self.define(builder, value, copy);
                    }
                },
            }
        }
        self.all(&region.results)
    }

    fn call(&self, builder: &mut Builder, call: Call) -> Vec<Value> {
        let is_inlined = match self.calls {
            Calls::Keep => false,
            Calls::Inline => true,
            Calls::InlineButForRules => call.callee.rule.is_none(),
            Calls::InlineButForMessages => !call.callee.is_message(),
        };
        match &call.callee.body {
            Some(body) if is_inlined => {
                let outcome = Replay::called(body, &call.blocks, self.calls)
                    .outcome(builder, &call.arguments);
                outcome.outputs.into_iter().chain(outcome.status).collect()
            }
            _ => builder.call_results(call),
        }
    }

    fn set_results(&mut self, builder: &mut Builder, node: Value, results: Vec<Value>) {
        self.results[node.index()] = match self.result_hook {
            Some(hook) => hook(builder, self, node, results),
            None => results,
        };
    }

    fn nested(&mut self, builder: &mut Builder, region: &Region) -> Region {
        builder.open();
        let results = self.region(builder, region);
        builder.close(results)
    }

    fn branch(&mut self, builder: &mut Builder, node: Value, branch: &If) -> Vec<Value> {
        let condition = self.get(branch.condition);
        let arms = [&branch.then, &branch.otherwise];
        if let (Some(Scalar::Bool(taken)), false) = (builder.known(condition), self.exports) {
            return self.region(builder, arms[usize::from(!taken)]);
        }
        if self.flattened[node.index()] {
            let [then, otherwise] = arms.map(|arm| self.region(builder, arm));
            let pairs = then.into_iter().zip(otherwise);
            return pairs.map(|(a, b)| builder.select(condition, a, b)).collect();
        }
        let mut copies = arms.map(|arm| self.nested(builder, arm));
        let mut exported = Vec::new();
        for side in (0..2).filter(|_| self.exports) {
            for value in self.source.visible_in(arms[side]) {
                let zero = builder.constant(Scalar::from_word(self.source[value].ty, 0));
                copies[side].results.push(self.get(value));
                copies[1 - side].results.push(zero);
                exported.push(value);
            }
        }
        let [then, otherwise] = copies;
        let mut results = builder.branch(condition, then, otherwise);
        for (value, copy) in exported.into_iter().zip(results.split_off(branch.then.results.len()))
        {
            self.define(builder, value, copy);
        }
        results
    }

    fn repeat(&mut self, builder: &mut Builder, node: Value, repeat: &Loop) -> Vec<Value> {
        for &variable in &repeat.carried {
            let copy = builder.carried(self.source[variable].ty);
            self.define(builder, variable, copy);
        }
        let is_exposed = self.exposed[node.index()];
        let exports = std::mem::replace(&mut self.exports, is_exposed);
        builder.open();
        let mut next = self.region(builder, &repeat.body);
        self.exports = exports;
        let mut carried = self.all(&repeat.carried);
        let mut initial = self.all(&repeat.initial);
        let mut exported = Vec::new();
        if is_exposed {
            exported = [repeat.carried.clone(), self.source.visible_in(&repeat.body)].concat();
        }
        for &value in &exported {
            let ty = self.source[value].ty;
            carried.push(builder.carried(ty));
            initial.push(builder.constant(Scalar::from_word(ty, 0)));
            next.push(self.get(value));
        }
        let mut again = self.get(repeat.repeat);
        if let Some(most) = self.most_passes {
            let count = builder.carried(Type::Int);
            let [one, most] = [1, most].map(|i| builder.int(i));
            carried.push(count);
            initial.push(one);
            next.push(builder.add(count, one));
            let has_passes_left = builder.binary(Binary::Lt, count, most);
            again = builder.binary(Binary::And, again, has_passes_left);
        }
        if self.sealed[node.index()] {
            again = builder.sealed(again);
        }
        let body = builder.close(next);
        let mut results = builder.repeat(Loop { carried, initial, body, repeat: again });
        for (value, copy) in exported.into_iter().zip(results.split_off(repeat.carried.len())) {
            self.define(builder, value, copy);
        }
        results
    }
}

/// An operation with each parameter argument that it names replaced by its entry in `blocks`.
fn in_blocks(mut op: Op, blocks: Option<&[u32]>) -> Op {
    let Some(blocks) = blocks else { return op };
    let named = match &mut op {
        Op::Parameter { block, .. } | Op::Lookup { block, .. } => std::slice::from_mut(block),
        Op::Call(call) => &mut call.blocks[..],
        _ => &mut [],
    };
    for block in named {
        *block = blocks[*block as usize];
    }
    op
}

impl Function {
    /// The statements of a region and of the `if`s within it that have a value of their own.
    pub(crate) fn visible_in(&self, region: &Region) -> Vec<Value> {
        let within = |&value: &Value| match &self[value].op {
            op @ Op::If(_) => op.regions().flat_map(|arm| self.visible_in(arm)).collect(),
            Op::Loop(_) | Op::Call(_) => Vec::new(),
            _ => vec![value],
        };
        region.statements.iter().flat_map(within).collect()
    }
}
