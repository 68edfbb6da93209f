//! The function with each value divided by its scale.

use std::collections::BTreeMap;

use super::classes::Classes;
use super::scales::{Leaf, Monomial, Scales};
use crate::{Binary, Builder, Function, Op, Scalar, Type, Unary, Value};

/// What the kernel reads beside the function's inputs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Float {
    /// A leaf, divided by its scale.
    Leaf(usize),
    /// What brings a term of a sum to the sum's scale. It is at most 1.
    Ratio(Monomial),
}

pub(super) struct Kernel {
    pub function: Function,
    pub floats: Vec<Float>,
    /// The scale of all the outputs.
    pub factor: Monomial,
}

#[derive(Clone)]
struct Scaled {
    value: Value,
    scale: Monomial,
}

impl Kernel {
    pub fn new(function: &Function, classes: &Classes) -> (Self, Scales) {
        let (needed, leaves) = needs(function, classes);
        let mut scales = Scales::new(leaves);
        // The first writing only lists the sums.
        Writer::new(function, classes, &mut scales).write(&needed);
        scales.settle();
        (Writer::new(function, classes, &mut scales).write(&needed), scales)
    }
}

/// The divisor of a quotient, if its reciprocal is stored.
fn stored_divisor(function: &Function, classes: &Classes, value: Value) -> Option<Value> {
    let Op::Binary(Binary::Div, _, divisor) = function[value].op else { return None };
    let is_literal = matches!(function[divisor].op, Op::Constant(_)) && !classes.is_stored(divisor);
    (classes.is_stored_inverted(divisor) && !is_literal).then_some(divisor)
}

fn leaf(classes: &Classes, value: Value, is_inverted: bool) -> Leaf {
    let family = classes.family(value).filter(|_| !is_inverted);
    Leaf { value, is_inverted, is_per_point: !classes.is_steady(value), family }
}

/// Whether the kernel needs each value, and those that it reads.
fn needs(function: &Function, classes: &Classes) -> (Vec<bool>, Vec<Leaf>) {
    let mut needed = vec![false; function.nodes.len()];
    for result in &function.body.results {
        needed[result.index()] = true;
    }
    let mut leaves = Vec::new();
    for value in function.values().rev() {
        if !needed[value.index()] {
            continue;
        }
        if classes.is_stored(value) {
            leaves.push(leaf(classes, value, false));
            continue;
        }
        let mut operands = function[value].op.operands();
        if let Some(divisor) = stored_divisor(function, classes, value) {
            let reciprocal = leaf(classes, divisor, true);
            leaves.extend((!leaves.contains(&reciprocal)).then_some(reciprocal));
            operands.pop();
        }
        for operand in operands {
            needed[operand.index()] = true;
        }
    }
    leaves.reverse();
    (needed, leaves)
}

struct Writer<'a> {
    function: &'a Function,
    classes: &'a Classes<'a>,
    scales: &'a mut Scales,
    builder: Builder,
    arguments: Vec<Value>,
    floats: Vec<Float>,
    read: BTreeMap<Float, Value>,
    values: BTreeMap<Value, Scaled>,
}

impl<'a> Writer<'a> {
    fn new(function: &'a Function, classes: &'a Classes<'a>, scales: &'a mut Scales) -> Self {
        let mut builder = Builder::new(&function.name);
        let arguments = function.inputs.iter().map(|p| builder.input(&p.name, p.ty)).collect();
        Self {
            function,
            classes,
            scales,
            builder,
            arguments,
            floats: Vec::new(),
            read: BTreeMap::new(),
            values: BTreeMap::new(),
        }
    }

    fn write(mut self, needed: &[bool]) -> Kernel {
        let function = self.function;
        for value in function.values().filter(|value| needed[value.index()]) {
            let scaled = self.scaled(value);
            self.values.insert(value, scaled);
        }
        let results: Vec<_> = function.body.results.iter().map(|&v| self.get(v)).collect();
        let factor = self.common(&results);
        for (port, result) in function.outputs.iter().zip(&results) {
            let value = self.rescaled(result, &factor);
            self.builder.output(&port.name, value);
        }
        Kernel { function: self.builder.finish(), floats: self.floats, factor }
    }

    fn get(&self, value: Value) -> Scaled {
        self.values[&value].clone()
    }

    fn read(&mut self, float: Float) -> Value {
        *self.read.entry(float.clone()).or_insert_with(|| {
            let name = if matches!(float, Float::Leaf(_)) { "stored" } else { "ratio" };
            self.floats.push(float);
            self.builder.input(name, Type::Float)
        })
    }

    fn leaf(&mut self, value: Value, is_inverted: bool) -> Scaled {
        let wanted = leaf(self.classes, value, is_inverted);
        let index = self.scales.leaves.iter().position(|other| *other == wanted);
        let index = index.expect("all that is read was listed");
        Scaled {
            value: self.read(Float::Leaf(index)),
            scale: Monomial::of(self.scales.group(index)),
        }
    }

    fn scaled(&mut self, value: Value) -> Scaled {
        if self.classes.is_stored(value) {
            return self.leaf(value, false);
        }
        let unscaled = |value| Scaled { value, scale: Monomial::default() };
        match self.function[value].op {
            Op::Input(input) => unscaled(self.arguments[input as usize]),
            Op::Constant(Scalar::Float(x)) => unscaled(self.builder.float(x)),
            Op::Unary(op, a) => {
                let Scaled { value, scale } = self.get(a);
                let scale = if op == Unary::Reciprocal { scale.inverse() } else { scale };
                Scaled { value: self.builder.unary(op, value), scale }
            }
            Op::Binary(op, a, b) => match stored_divisor(self.function, self.classes, value) {
                Some(divisor) => {
                    let reciprocal = self.leaf(divisor, true);
                    self.binary(Binary::Mul, self.get(a), reciprocal)
                }
                None => self.binary(op, self.get(a), self.get(b)),
            },
            Op::MulAdd(a, b, c) => {
                let product = self.binary(Binary::Mul, self.get(a), self.get(b));
                self.binary(Binary::Add, product, self.get(c))
            }
            ref op => unreachable!("{op:?} is not arithmetic"),
        }
    }

    fn binary(&mut self, op: Binary, a: Scaled, b: Scaled) -> Scaled {
        let scale = match op {
            Binary::Mul => a.scale.times(&b.scale),
            Binary::Div => a.scale.times(&b.scale.inverse()),
            Binary::CopySign => a.scale,
            _ => {
                let terms = [a, b];
                let scale = self.common(&terms);
                let [a, b] = terms.map(|term| self.rescaled(&term, &scale));
                return Scaled { value: self.builder.binary(op, a, b), scale };
            }
        };
        // A product with 0 must stay a known 0, which takes any scale.
        let value = match op {
            Binary::Mul => self.builder.dot([(a.value, b.value)]),
            _ => self.builder.binary(op, a.value, b.value),
        };
        Scaled { value, scale }
    }

    fn common(&mut self, terms: &[Scaled]) -> Monomial {
        let terms = terms.iter().filter(|term| !self.builder.is_zero(term.value));
        let scales = terms.map(|term| term.scale.clone());
        scales.reduce(|a, b| self.scales.common(&a, &b)).unwrap_or_default()
    }

    fn rescaled(&mut self, term: &Scaled, scale: &Monomial) -> Value {
        let ratio = self.scales.ratio(&term.scale, scale);
        if ratio == Monomial::default() || self.builder.is_zero(term.value) {
            return term.value;
        }
        let ratio = self.read(Float::Ratio(ratio));
        self.builder.mul(term.value, ratio)
    }
}
