//! Replaying a function with its `if`s opened up, or with some of its values given.

use super::{Binary, Builder, Function, If, Loop, Op, Region, Scalar, Type, Value};

/// Offers a value in place of a statement that has no region.
pub(super) type Hook<'a> = &'a dyn Fn(&mut Builder, &Replay, Value) -> Option<Value>;

/// Gives the values to use in place of the results of a loop or a call.
pub(super) type ResultHook<'a> = &'a dyn Fn(&mut Builder, &Replay, Value, Vec<Value>) -> Vec<Value>;

/// Copies a function into a builder that has the same parameter arguments.
pub(super) struct Replay<'a> {
    source: &'a Function,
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

    /// Replays the function, and gives its outputs.
    pub fn run(&mut self, builder: &mut Builder, arguments: &[Value]) -> Vec<Value> {
        for (node, copy) in self.source.nodes.iter().zip(&mut self.copies) {
            match node.op {
                _ if copy.is_some() => {}
                Op::Input(input) => *copy = Some(arguments[input as usize]),
                Op::Constant(_) | Op::Parameter { .. } => {
                    *copy = Some(builder.emit(node.op.clone(), node.ty));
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
                op => match op.map_values(|operand| self.get(operand)) {
                    Op::Call(call) => {
                        let results = builder.call_results(*call);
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

impl Function {
    /// The statements of a region and of the `if`s within it that have a value of their own.
    pub(super) fn visible_in(&self, region: &Region) -> Vec<Value> {
        let within = |&value: &Value| match &self[value].op {
            op @ Op::If(_) => op.regions().flat_map(|arm| self.visible_in(arm)).collect(),
            Op::Loop(_) | Op::Call(_) => Vec::new(),
            _ => vec![value],
        };
        region.statements.iter().flat_map(within).collect()
    }
}
