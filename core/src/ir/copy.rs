//! Replaying one function into another, which is how functions are composed and rewritten.

use super::{Builder, Call, Function, Loop, Op, Outcome, Region, Scalar, Type, Value};

/// Offers another value in place of an operation that has no region.
type Hook<'h> = dyn FnMut(&mut Builder, &Op, Type) -> Option<Value> + 'h;

/// Whether calls that have a body are replaced by it.
#[derive(Clone, Copy, PartialEq)]
enum Calls {
    Keep,
    Inline,
    InlineButForRules,
}

struct Copier<'a, 'h> {
    source: &'a Function,
    arguments: &'a [Value],
    blocks: &'a [u32],
    calls: Calls,
    hook: &'a mut Hook<'h>,
    copies: Vec<Option<Value>>,
    /// The values of each `if`, loop and call.
    results: Vec<Vec<Value>>,
}

impl<'a, 'h> Copier<'a, 'h> {
    fn new(
        source: &'a Function,
        arguments: &'a [Value],
        blocks: &'a [u32],
        calls: Calls,
        hook: &'a mut Hook<'h>,
    ) -> Self {
        assert_eq!((arguments.len(), blocks.len()), (source.inputs.len(), source.blocks.len()));
        let nodes = source.nodes.len();
        Self {
            source,
            arguments,
            blocks,
            calls,
            hook,
            copies: vec![None; nodes],
            results: vec![Vec::new(); nodes],
        }
    }

    /// Copies the whole function. Its status keeps the source's numbering.
    fn run(mut self, builder: &mut Builder) -> Outcome {
        for value in self.source.values() {
            self.copies[value.index()] = match self.source[value].op {
                Op::Input(input) => Some(self.arguments[input as usize]),
                Op::Constant(_) | Op::Parameter { .. } => Some(self.simple(builder, value)),
                _ => None,
            };
        }
        let outputs = self.region(builder, &self.source.body);
        Outcome { outputs, status: self.source.status.map(|status| self.get(status)) }
    }

    fn get(&self, value: Value) -> Value {
        self.copies[value.index()].expect("a value is defined before it is used")
    }

    fn all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn region(&mut self, builder: &mut Builder, region: &Region) -> Vec<Value> {
        for &value in &region.statements {
            self.statement(builder, value);
        }
        self.all(&region.results)
    }

    fn nested(&mut self, builder: &mut Builder, region: &Region) -> Region {
        builder.open();
        let results = self.region(builder, region);
        builder.close(results)
    }

    fn statement(&mut self, builder: &mut Builder, value: Value) {
        self.results[value.index()] = match &self.source[value].op {
            Op::If(branch) => match builder.known(self.get(branch.condition)) {
                Some(Scalar::Bool(true)) => self.region(builder, &branch.then),
                Some(_) => self.region(builder, &branch.otherwise),
                None => {
                    let then = self.nested(builder, &branch.then);
                    let otherwise = self.nested(builder, &branch.otherwise);
                    builder.branch(self.get(branch.condition), then, otherwise)
                }
            },
            Op::Loop(repeat) => self.repeat(builder, repeat),
            Op::Call(call) => self.call(builder, call),
            op => {
                let copy = match *op {
                    Op::Result(node, index) => self.results[node.index()][index as usize],
                    _ => self.simple(builder, value),
                };
                return self.define(builder, value, copy);
            }
        };
    }

    fn define(&mut self, builder: &mut Builder, value: Value, copy: Value) {
        self.copies[value.index()] = Some(copy);
        if let Some(name) = &self.source[value].name {
            builder.name(copy, name);
        }
    }

    fn simple(&mut self, builder: &mut Builder, value: Value) -> Value {
        let node = &self.source[value];
        let mut op = node.op.map_values(|operand| self.get(operand));
        if let Op::Parameter { block, .. } | Op::Lookup { block, .. } = &mut op {
            *block = self.blocks[*block as usize];
        }
        (self.hook)(builder, &op, node.ty).unwrap_or_else(|| builder.emit(op, node.ty))
    }

    fn repeat(&mut self, builder: &mut Builder, repeat: &Loop) -> Vec<Value> {
        for &variable in &repeat.carried {
            let copy = builder.carried(self.source[variable].ty);
            self.define(builder, variable, copy);
        }
        let body = self.nested(builder, &repeat.body);
        let carried = self.all(&repeat.carried);
        let initial = self.all(&repeat.initial);
        builder.repeat(Loop { carried, initial, body, repeat: self.get(repeat.repeat) })
    }

    fn call(&mut self, builder: &mut Builder, call: &Call) -> Vec<Value> {
        let arguments = self.all(&call.arguments);
        let blocks: Vec<_> = call.blocks.iter().map(|&block| self.blocks[block as usize]).collect();
        let is_inlined = match self.calls {
            Calls::Keep => false,
            Calls::Inline => true,
            Calls::InlineButForRules => call.callee.rule.is_none(),
        };
        match &call.callee.body {
            Some(body) if is_inlined => {
                let outcome = Copier::new(body, &arguments, &blocks, self.calls, &mut *self.hook)
                    .run(builder);
                outcome.outputs.into_iter().chain(outcome.status).collect()
            }
            _ => builder.call_results(Call { callee: call.callee.clone(), arguments, blocks }),
        }
    }
}

impl Builder {
    /// Repeats the statements of `function` here. `blocks` names the parameter argument that stands
    /// for each of its own.
    pub fn inline(&mut self, function: &Function, arguments: &[Value], blocks: &[u32]) -> Outcome {
        let outcome =
            Copier::new(function, arguments, blocks, Calls::Keep, &mut |_, _, _| None).run(self);
        Outcome {
            outputs: outcome.outputs,
            status: outcome.status.map(|status| self.adopt(function, status)),
        }
    }
}

impl Function {
    /// The function with every call replaced by its body. Only calls of host closures remain.
    #[must_use]
    pub fn inlined(&self) -> Self {
        self.rewritten(|_, _, _| None)
    }

    /// As [`Function::inlined`], but `hook` sees each operation that has no region, with operands in
    /// the new function, and may give a value to use instead.
    #[must_use]
    pub(crate) fn rewritten(
        &self,
        mut hook: impl FnMut(&mut Builder, &Op, Type) -> Option<Value>,
    ) -> Self {
        self.copied(Calls::Inline, &mut hook)
    }

    /// As [`Function::inlined`], but a call that has a derivative rule remains too.
    pub(super) fn inlined_but_for_rules(&self) -> Self {
        self.copied(Calls::InlineButForRules, &mut |_, _, _| None)
    }

    fn copied(&self, calls: Calls, hook: &mut Hook) -> Self {
        let mut builder = Builder::like(self);
        let arguments: Vec<_> =
            self.inputs.iter().map(|port| builder.input(&port.name, port.ty)).collect();
        let blocks: Vec<_> = (0..self.blocks.len() as u32).collect();
        let outcome = Copier::new(self, &arguments, &blocks, calls, hook).run(&mut builder);
        for (port, value) in self.outputs.iter().zip(outcome.outputs) {
            builder.output(&port.name, value);
        }
        builder.fail_on(outcome.status);
        builder.finish()
    }

    /// The name of a host closure that the function calls, if there is one.
    pub fn host_closure(&self) -> Option<&str> {
        self.nodes.iter().find_map(|node| match &node.op {
            Op::Call(call) => {
                call.callee.body.as_ref().map_or(Some(&*call.callee.name), Self::host_closure)
            }
            _ => None,
        })
    }
}
