//! Replaying a function with its `if`s opened up, or with some of its values given.

use super::{Builder, Function, If, Loop, Op, Region, Scalar, Value};

/// Offers a value in place of a statement that has no region.
pub(super) type Hook<'a> = &'a dyn Fn(&mut Builder, &Replay, Value) -> Option<Value>;

/// Copies a function into a builder that has the same parameter arguments.
pub(super) struct Replay<'a> {
    source: &'a Function,
    /// The copy of each value. One that is filled in beforehand stands in for its node.
    pub copies: Vec<Option<Value>>,
    /// The `if`s that run both arms and select.
    pub flattened: Vec<bool>,
    /// Whether every value in an arm stays visible after its `if`, as zero if it was not reached.
    /// Pruning drops those that nothing reads. Values within loops never leave them.
    pub exports: bool,
    pub hook: Option<Hook<'a>>,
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
            hook: None,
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

    fn all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn define(&mut self, builder: &mut Builder, value: Value, copy: Value) {
        self.copies[value.index()] = Some(copy);
        if let Some(name) = &self.source[value].name {
            builder.name(copy, name);
        }
    }

    fn region(&mut self, builder: &mut Builder, region: &Region) -> Vec<Value> {
        for &value in &region.statements {
            let node = &self.source[value];
            match &node.op {
                _ if self.copies[value.index()].is_some() => {}
                Op::If(branch) => self.results[value.index()] = self.branch(builder, value, branch),
                Op::Loop(repeat) => self.results[value.index()] = self.repeat(builder, repeat),
                &Op::Result(owner, slot) => {
                    self.define(builder, value, self.results[owner.index()][slot as usize]);
                }
                op => match op.map_values(|operand| self.get(operand)) {
                    Op::Call(call) => self.results[value.index()] = builder.call_results(*call),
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

    fn nested(&mut self, builder: &mut Builder, region: &Region) -> Region {
        builder.open();
        let results = self.region(builder, region);
        builder.close(results)
    }

    fn branch(&mut self, builder: &mut Builder, node: Value, branch: &If) -> Vec<Value> {
        let (condition, arms) = (self.get(branch.condition), [&branch.then, &branch.otherwise]);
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

    fn repeat(&mut self, builder: &mut Builder, repeat: &Loop) -> Vec<Value> {
        for &variable in &repeat.carried {
            let copy = builder.carried(self.source[variable].ty);
            self.define(builder, variable, copy);
        }
        let exports = std::mem::take(&mut self.exports);
        let body = self.nested(builder, &repeat.body);
        self.exports = exports;
        let (carried, initial) = (self.all(&repeat.carried), self.all(&repeat.initial));
        builder.repeat(Loop { carried, initial, body, repeat: self.get(repeat.repeat) })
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
