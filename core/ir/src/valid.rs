//! The rules of a [`Function`], checked, so that passes and code generators may assume them.

use quadrille_base::{Error, Result};

use crate::{Call, Function, If, Loop, Op, Region, Type, Value};

/// The rule that a function breaks, if any.
type Checked<T = ()> = std::result::Result<T, String>;

impl Function {
    /// Checks that each value is defined once, before its uses and where they can see it; that each operation
    /// has operands of the types that it takes; and that inputs, parameters and results exist.
    ///
    /// # Errors
    /// If it breaks a rule, which is a fault of whatever made it.
    pub fn validate(&self) -> Result<()> {
        Validator::new(self).function().map_err(|rule| Error::internal(&self.name, rule))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Unseen,
    Visible,
    /// The region that defined it has ended.
    Ended,
}

struct Validator<'a> {
    function: &'a Function,
    scopes: Vec<Scope>,
}

impl<'a> Validator<'a> {
    fn new(function: &'a Function) -> Self {
        Self { function, scopes: vec![Scope::Unseen; function.nodes.len()] }
    }

    fn function(mut self) -> Checked {
        let function = self.function;
        for value in function.values() {
            let op = &function[value].op;
            if op.is_leaf() && *op != Op::Carried {
                self.define(value)?;
            }
        }
        self.statements(&function.body)?;
        let outputs: Vec<_> = function.outputs.iter().map(|port| port.ty).collect();
        self.expect("the outputs", &function.body.results, &outputs)?;
        if let Some(status) = function.status {
            self.expect("the status", &[status], &[Type::Int])?;
        }
        match self.scopes.iter().position(|&scope| scope == Scope::Unseen) {
            Some(index) => Err(format!("node {index} belongs to no region or loop")),
            None => Ok(()),
        }
    }

    /// The type of a value that is about to be used.
    fn read(&self, value: Value) -> Checked<Type> {
        match self.scopes.get(value.index()) {
            Some(Scope::Visible) => Ok(self.function[value].ty),
            _ => Err(format!("node {} is used where it is not defined", value.index())),
        }
    }

    fn types(&self, values: &[Value]) -> Checked<Vec<Type>> {
        values.iter().map(|&value| self.read(value)).collect()
    }

    fn expect(&self, what: &str, values: &[Value], expected: &[Type]) -> Checked {
        let found = self.types(values)?;
        if found != expected {
            return Err(format!("{what} should have the types {expected:?}, not {found:?}"));
        }
        Ok(())
    }

    fn statements(&mut self, region: &Region) -> Checked {
        for &value in &region.statements {
            if self.function.nodes.get(value.index()).is_none_or(|node| node.op.is_leaf()) {
                return Err(format!("node {} cannot be a statement", value.index()));
            }
            self.define(value)?;
        }
        Ok(())
    }

    fn end(&mut self, values: &[Value]) {
        for value in values {
            self.scopes[value.index()] = Scope::Ended;
        }
    }

    fn define(&mut self, value: Value) -> Checked {
        let index = value.index();
        let node = &self.function[value];
        if self.scopes[index] != Scope::Unseen {
            return Err(format!("node {index} is defined twice"));
        }
        if node.op.operands().iter().any(|&operand| operand >= value) {
            return Err(format!("node {index} comes before one of its operands"));
        }
        if self.result_type(&node.op, node.ty)? != Some(node.ty) {
            return Err(format!("node {index}, {:?}, gives no {:?}", node.op, node.ty));
        }
        self.scopes[index] = Scope::Visible;
        Ok(())
    }

    /// What `op` gives, or `None` if it does not take its operands. A table or a loop variable holds
    /// whatever its node has `declared`.
    fn result_type(&mut self, op: &Op, declared: Type) -> Checked<Option<Type>> {
        let function = self.function;
        let block = |block: u32| function.blocks.get(block as usize);
        Ok(match op {
            Op::Constant(scalar) => Some(scalar.ty()),
            Op::Input(input) => function.inputs.get(*input as usize).map(|port| port.ty),
            Op::Parameter { block: index, word } => {
                block(*index).and_then(|block| block.words.get(*word as usize)).map(|port| port.ty)
            }
            Op::Carried => Some(declared),
            Op::Lookup { block: number, index } => {
                (self.read(*index)? == Type::Int && block(*number).is_some()).then_some(declared)
            }
            Op::Unary(op, a) => op.checked_type(self.read(*a)?),
            Op::Binary(op, a, b) => op.checked_type(self.read(*a)?, self.read(*b)?),
            Op::MulAdd(a, b, c) => {
                (self.types(&[*a, *b, *c])? == [Type::Float; 3]).then_some(Type::Float)
            }
            Op::Select(condition, a, b) => (self.types(&[*condition, *a, *b])?
                == [Type::Bool, declared, declared])
            .then_some(declared),
            Op::Pick { index, choices } => {
                let are_alike = self.types(choices)?.iter().all(|&ty| ty == declared);
                (self.read(*index)? == Type::Int && are_alike && !choices.is_empty())
                    .then_some(declared)
            }
            Op::If(branch) => self.branch(branch).map(|()| Some(Type::Bool))?,
            Op::Loop(repeat) => self.repeat(repeat).map(|()| Some(Type::Bool))?,
            Op::Call(call) => self.call(call).map(|()| Some(Type::Bool))?,
            Op::Result(owner, slot) => {
                self.read(*owner).map(|_| self.slot_type(*owner, *slot as usize))?
            }
        })
    }

    /// The type of one result of an `if`, a loop or a call that has been checked.
    fn slot_type(&self, owner: Value, slot: usize) -> Option<Type> {
        let of = |values: &[Value]| values.get(slot).map(|&value| self.function[value].ty);
        match &self.function[owner].op {
            Op::If(branch) => of(&branch.then.results),
            Op::Loop(repeat) => of(&repeat.carried),
            Op::Call(call) => {
                let status =
                    call.callee.body.as_ref().and_then(Function::status).map(|_| Type::Int);
                call.callee.outputs.iter().copied().chain(status).nth(slot)
            }
            _ => None,
        }
    }

    fn branch(&mut self, branch: &If) -> Checked {
        self.expect("the condition of an `if`", &[branch.condition], &[Type::Bool])?;
        self.statements(&branch.then)?;
        let results = self.types(&branch.then.results)?;
        self.end(&branch.then.statements);
        self.statements(&branch.otherwise)?;
        self.expect("the results of an `else`", &branch.otherwise.results, &results)?;
        self.end(&branch.otherwise.statements);
        Ok(())
    }

    fn repeat(&mut self, repeat: &Loop) -> Checked {
        let initial = self.types(&repeat.initial)?;
        for &variable in &repeat.carried {
            if self.function.nodes.get(variable.index()).is_none_or(|node| node.op != Op::Carried) {
                return Err(format!("node {} is no loop variable", variable.index()));
            }
            self.define(variable)?;
        }
        self.expect("the variables of a loop", &repeat.carried, &initial)?;
        self.statements(&repeat.body)?;
        self.expect("the results of a loop", &repeat.body.results, &initial)?;
        self.expect("the condition of a loop", &[repeat.repeat], &[Type::Bool])?;
        self.end(&repeat.body.statements);
        self.end(&repeat.carried);
        Ok(())
    }

    fn call(&self, call: &Call) -> Checked {
        let name = &call.callee.name;
        let Some(body) = &call.callee.body else {
            let floats = vec![Type::Float; call.arguments.len()];
            return self.expect("the arguments of a host closure", &call.arguments, &floats);
        };
        let inputs: Vec<_> = body.inputs.iter().map(|port| port.ty).collect();
        self.expect("the arguments of a call", &call.arguments, &inputs)?;
        let words = |block: &crate::Block| Vec::from_iter(block.words.iter().map(|word| word.ty));
        let given =
            call.blocks.iter().map(|&block| self.function.blocks.get(block as usize).map(words));
        if !given.eq(body.blocks.iter().map(|block| Some(words(block)))) {
            return Err(format!("a call of `{name}` gives it other parameters than it takes"));
        }
        if !body.outputs.iter().map(|port| &port.ty).eq(&call.callee.outputs) {
            return Err(format!("`{name}` declares other outputs than its body has"));
        }
        Validator::new(body).function().map_err(|rule| format!("in `{name}`, {rule}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Binary, Builder, Unary};

    /// `if x < 0 { -x } else { x }`, doubled in a loop until it reaches 1.
    fn sound() -> Function {
        let mut ir = Builder::new("sound");
        let x = ir.input("x", Type::Float);
        let zero = ir.float(0.0);
        let one = ir.float(1.0);
        let is_negative = ir.binary(Binary::Lt, x, zero);
        ir.open();
        let opposite = ir.neg(x);
        let then = ir.close(vec![opposite]);
        let otherwise = Region { statements: Vec::new(), results: vec![x] };
        let initial = ir.branch(is_negative, then, otherwise);
        let size = ir.carried(Type::Float);
        ir.open();
        let next = ir.add(size, size);
        let repeat = ir.binary(Binary::Lt, next, one);
        let body = ir.close(vec![next]);
        let last = ir.repeat(Loop { carried: vec![size], initial, body, repeat });
        ir.output("y", last[0]);
        ir.finish()
    }

    fn find(function: &Function, wanted: fn(&Op) -> bool) -> Value {
        function.values().find(|&value| wanted(&function[value].op)).unwrap()
    }

    fn fault(change: impl FnOnce(&mut Function)) -> String {
        let mut function = sound();
        function.validate().unwrap();
        change(&mut function);
        function.validate().unwrap_err().to_string()
    }

    #[test]
    fn a_value_is_not_seen_outside_its_region() {
        let inner: [fn(&Op) -> bool; 3] = [
            |op| matches!(op, Op::Unary(Unary::Neg, _)),
            |op| matches!(op, Op::Binary(Binary::Add, ..)),
            |op| *op == Op::Carried,
        ];
        for wanted in inner {
            let message = fault(|function| function.body.results[0] = find(function, wanted));
            assert!(message.contains("where it is not defined"), "{message}");
        }
    }

    #[test]
    fn each_statement_is_in_one_region() {
        let message = fault(|function| function.body.statements.push(function.body.statements[0]));
        assert!(message.contains("defined twice"), "{message}");
        let message =
            fault(|function| function.nodes.push(function[function.body.statements[0]].clone()));
        assert!(message.contains("no region"), "{message}");
    }

    #[test]
    fn types_inputs_and_results_must_exist_and_agree() {
        let replaced = |wanted: fn(&Op) -> bool, new: fn(&Op) -> Op| {
            fault(|function| {
                let index = find(function, wanted).index();
                function.nodes[index].op = new(&function.nodes[index].op);
            })
        };
        let messages = [
            replaced(|op| matches!(op, Op::Input(_)), |_| Op::Input(1)),
            replaced(|op| matches!(op, Op::Input(_)), |_| Op::Parameter { block: 0, word: 0 }),
            replaced(
                |op| matches!(op, Op::Unary(..)),
                |op| Op::Unary(Unary::Not, op.operands()[0]),
            ),
            replaced(|op| matches!(op, Op::Result(..)), |op| Op::Result(op.operands()[0], 1)),
        ];
        for message in messages {
            assert!(message.contains("gives no Float"), "{message}");
        }
        let message = fault(|function| function.outputs[0].ty = Type::Int);
        assert!(message.contains("the outputs"), "{message}");
    }
}
