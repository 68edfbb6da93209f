//! Running a function directly, one point at a time.

use rustc_hash::FxHashMap;

use super::Scalar::{Bool, Float};
use super::{Call, Failure, Function, Loop, Op, Parameters, Plain, Region, Scalar, Value};

/// Why a point was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The function's status, which is not 0.
    Status(u32),
    /// Rust code panicked, or a message has been given its values.
    Panic(Failure),
}

enum JumpTarget<'a> {
    Native { plain: Plain<'a>, inputs: Vec<f64>, outputs: Vec<f64> },
    Body(Evaluator<'a>),
}

/// Runs a function, calling the user's own Rust code wherever a callee has some.
pub struct Evaluator<'a> {
    function: &'a Function,
    parameters: Vec<&'a Parameters>,
    values: Vec<Scalar>,
    /// The values of each `if`, loop and call.
    results: Vec<Vec<Scalar>>,
    inputs: Vec<(Value, usize)>,
    targets: FxHashMap<Value, JumpTarget<'a>>,
}

impl<'a> Evaluator<'a> {
    /// Prepares `function`, with one value for each of its parameter arguments.
    pub fn new(function: &'a Function, parameters: &[&'a Parameters]) -> Self {
        let count = function.nodes.len();
        let mut values = vec![Bool(false); count];
        let mut inputs = Vec::new();
        let mut targets = FxHashMap::default();
        for value in function.values() {
            match function[value].op {
                Op::Constant(scalar) => values[value.index()] = scalar,
                Op::Input(input) => inputs.push((value, input as usize)),
                Op::Parameter { block, word } => {
                    let word = parameters[block as usize].words[word as usize];
                    values[value.index()] = Scalar::from_word(function[value].ty, word);
                }
                Op::Call(ref call) => {
                    drop(targets.insert(value, JumpTarget::new(call, parameters)))
                }
                _ => {}
            }
        }
        Self {
            function,
            parameters: parameters.to_vec(),
            values,
            results: vec![Vec::new(); count],
            inputs,
            targets,
        }
    }

    /// Evaluates a function whose inputs and outputs are all floats.
    pub fn run(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Refusal> {
        self.start(|input| Float(inputs[input])).map_err(Refusal::Panic)?;
        for (output, value) in outputs.iter_mut().zip(&self.function.body.results) {
            *output = self.float(*value);
        }
        match self.function.status.map_or(0, |status| self.get(status).to_word()) {
            0 => Ok(()),
            status => Err(self.refusal(status as u32, inputs)),
        }
    }

    /// Evaluates a refused point again, if its message may show values.
    fn refusal(&self, status: u32, inputs: &[f64]) -> Refusal {
        let Some((showing, messages)) = self.function.showing() else {
            return Refusal::Status(status);
        };
        let mut again = Evaluator::new(&showing, &self.parameters);
        if let Err(failure) = again.start(|input| Float(inputs[input])) {
            return Refusal::Panic(failure);
        }
        let words = &showing.body.results[self.function.outputs.len()..];
        messages.refusal(status, &Vec::from_iter(words.iter().map(|&w| again.get(w).to_word())))
    }

    fn start(&mut self, input: impl Fn(usize) -> Scalar) -> Result<(), Failure> {
        for &(value, index) in &self.inputs {
            self.values[value.index()] = input(index);
        }
        self.statements(&self.function.body)
    }

    fn get(&self, value: Value) -> Scalar {
        self.values[value.index()]
    }

    fn float(&self, value: Value) -> f64 {
        f64::from_bits(self.get(value).to_word())
    }

    fn statements(&mut self, region: &Region) -> Result<(), Failure> {
        for &value in &region.statements {
            let node = &self.function.nodes[value.index()];
            match &node.op {
                Op::If(branch) => {
                    let taken = self.get(branch.condition) == Bool(true);
                    self.region(value, if taken { &branch.then } else { &branch.otherwise })?;
                }
                Op::Loop(repeat) => self.repeat(value, repeat)?,
                Op::Call(call) => self.call(value, call)?,
                _ => self.values[value.index()] = self.simple(value),
            }
        }
        Ok(())
    }

    fn simple(&self, value: Value) -> Scalar {
        let node = &self.function[value];
        match node.op {
            Op::Lookup { block, index } => {
                let word =
                    self.parameters[block as usize].table.get(self.get(index).to_word() as usize);
                Scalar::from_word(node.ty, word.copied().unwrap_or(0))
            }
            Op::Unary(op, a) => op.apply(self.get(a)),
            Op::Binary(op, a, b) => op.apply(self.get(a), self.get(b)),
            Op::MulAdd(a, b, c) => Float(self.float(a).mul_add(self.float(b), self.float(c))),
            Op::Select(condition, a, b) => {
                self.get(if self.get(condition) == Bool(true) { a } else { b })
            }
            Op::Pick { index, ref choices } => {
                self.get(choices[self.get(index).to_word().min(choices.len() as u64 - 1) as usize])
            }
            Op::Result(node, index) => self.results[node.index()][index as usize],
            _ => unreachable!("{:?} is not a simple statement", node.op),
        }
    }

    fn keep(&mut self, owner: Value, values: &[Value]) {
        let results = &mut self.results[owner.index()];
        results.clear();
        results.extend(values.iter().map(|value| self.values[value.index()]));
    }

    fn region(&mut self, owner: Value, region: &Region) -> Result<(), Failure> {
        self.statements(region)?;
        self.keep(owner, &region.results);
        Ok(())
    }

    fn repeat(&mut self, owner: Value, repeat: &Loop) -> Result<(), Failure> {
        self.keep(owner, &repeat.initial);
        loop {
            for (variable, &next) in repeat.carried.iter().zip(&self.results[owner.index()]) {
                self.values[variable.index()] = next;
            }
            self.region(owner, &repeat.body)?;
            if self.get(repeat.repeat) != Bool(true) {
                return Ok(());
            }
        }
    }

    fn call(&mut self, owner: Value, call: &Call) -> Result<(), Failure> {
        let argument = |index: usize| self.values[call.arguments[index].index()];
        let results = &mut self.results[owner.index()];
        results.clear();
        match self.targets.get_mut(&owner).expect("every call has a target") {
            JumpTarget::Native { plain, inputs, outputs } => {
                for (index, input) in inputs.iter_mut().enumerate() {
                    *input = f64::from_bits(argument(index).to_word());
                }
                call.callee.catch(|| plain(inputs, outputs))?;
                results.extend(outputs.iter().map(|&output| Float(output)).chain([Scalar::Int(0)]));
            }
            JumpTarget::Body(inner) => {
                inner.start(argument)?;
                let values = inner.function.body.results.iter().chain(&inner.function.status);
                results.extend(values.map(|&value| inner.get(value)));
            }
        }
        Ok(())
    }
}

impl<'a> JumpTarget<'a> {
    fn new(call: &'a Call, parameters: &[&'a Parameters]) -> Self {
        let parameters: Vec<_> =
            call.blocks.iter().map(|&block| parameters[block as usize]).collect();
        match (&call.callee.native, &call.callee.body) {
            (Some(native), _) => Self::Native {
                plain: native.prepare(&parameters),
                inputs: vec![0.0; call.arguments.len()],
                outputs: vec![0.0; call.callee.outputs.len()],
            },
            (None, Some(body)) => Self::Body(Evaluator::new(body, &parameters)),
            (None, None) => unreachable!("a callee has a body or Rust code"),
        }
    }
}
