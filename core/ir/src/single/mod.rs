//! Rewriting a linear function so that `f32` holds all its values, whatever their units.
//!
//! Each value becomes a number of about 1, which the kernel computes, times a scale that is constant on
//! each element. Scales multiply as their values do, and the terms of a sum are brought to a common one
//! (`scales`). All that concerns scales is done beforehand in `f64`, and so is whatever could cancel or is
//! not plain arithmetic (`classes`). The kernel reads the results as floats, and its outputs are to be
//! multiplied by one factor for each element.

mod classes;
mod kernel;
mod packing;
mod scales;
mod units;

pub use classes::Origin;

use crate::{Binary, Builder, Function, Port, Type, Unary, Value};
use classes::Classes;
use kernel::{Float, Kernel};
use scales::{Monomial, Scales, Symbol};

/// A linear function in four parts. Each has the function's inputs, and then some more.
#[derive(Clone, Debug)]
pub struct Normalized {
    /// The size at a point of each group of values that are stored there.
    pub sizes: Function,
    /// From the mean of each size on an element: its factor, and then its floats, two to an output.
    pub per_element: Function,
    /// From the same: the floats of a point, two to an output.
    pub per_point: Function,
    /// What runs in `f32`. It has no parameter and no status, and only does arithmetic.
    pub kernel: Function,
    /// The kernel's further inputs.
    pub floats: Vec<StoredFloat>,
}

/// A float's place among those of its element, where the factor takes the first two, or of its point.
#[derive(Clone, Copy, Debug)]
pub enum StoredFloat {
    /// Among those of [`Normalized::per_element`].
    Element(usize),
    /// Among those of [`Normalized::per_point`].
    Point(usize),
}

impl Function {
    /// Whether another function has the same operations in the same order, whatever their names.
    #[doc(hidden)]
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.nodes.iter().map(|node| &node.op).eq(other.nodes.iter().map(|node| &node.op))
            && (&self.body, self.status, &self.failures)
                == (&other.body, other.status, &other.failures)
    }

    /// The parts that do this function's work in single precision, given where each input comes from.
    /// There are none unless it is linear in the active inputs.
    #[doc(hidden)]
    pub fn normalized(&self, origins: &[Origin]) -> Option<Normalized> {
        let active = Vec::from_iter((0..origins.len()).filter(|&i| origins[i] == Origin::Active));
        let mut function = self.inlined();
        if function.host_closure().is_some() || !function.is_linear_in(&active) {
            return None;
        }
        if !Classes::new(&function, origins).is_arithmetic() {
            function = function.matrix_form(&active).ok()?;
        }
        let classes = Classes::new(&function, origins);
        if !classes.is_arithmetic() {
            return None;
        }
        let (kernel, scales) = Kernel::new(&function, &classes);
        let refusal = self.has_messages().then(|| self.refusal(&active));
        let reads_points = |refusal: &Function| {
            let mut inputs = origins.iter().zip(refusal.used_inputs());
            inputs.any(|(origin, used)| used && matches!(origin, Origin::Point | Origin::Unitless))
        };
        let refuses_points = function.status.is_some_and(|status| !classes.is_steady(status))
            || refusal.as_ref().is_some_and(reads_points);
        let setup = Setup { function: &function, scales: &scales, refusal, refuses_points };
        if refuses_points && setup.groups_per_point().next().is_none() {
            return None;
        }
        let mut places = [1, 0];
        let place = |float: &Float| match float {
            Float::Leaf(leaf) if scales.leaves[*leaf].is_per_point => {
                places[1] += 1;
                StoredFloat::Point(places[1] - 1)
            }
            _ => {
                places[0] += 1;
                StoredFloat::Element(places[0])
            }
        };
        Some(Normalized {
            sizes: setup.sizes(),
            per_element: setup.per_element(&kernel),
            per_point: setup.per_point(&kernel),
            floats: kernel.floats.iter().map(place).collect(),
            kernel: kernel.function,
        })
    }

    /// The status alone, with the values that its messages show. The `active` inputs are taken to be zero.
    fn refusal(&self, active: &[usize]) -> Self {
        let function = self.inlined_but_for_messages();
        let (mut builder, mut arguments) = function.restart();
        for &input in active {
            arguments[input] = builder.float(0.0);
        }
        let outcome = builder.inline(&function, &arguments, &function.block_numbers());
        builder.fail_on(outcome.status);
        builder.finish()
    }
}

/// Writes the parts that run in `f64`.
struct Setup<'a> {
    function: &'a Function,
    scales: &'a Scales,
    /// What gives the status in place of `function`, if messages have values.
    refusal: Option<Function>,
    /// Whether the status or its message varies within an element, so that the sizes must report it.
    refuses_points: bool,
}

/// One of those parts, with the value of each leaf, and of each symbol that is in use.
struct Part {
    builder: Builder,
    leaves: Vec<Value>,
    symbols: Vec<Value>,
    status: Option<Value>,
}

impl Setup<'_> {
    fn start(&self) -> Part {
        let mut source = self.function.clone();
        source.body.results = self.scales.leaves.iter().map(|leaf| leaf.value).collect();
        source.outputs =
            vec![Port { name: "leaf".into(), ty: Type::Float }; source.body.results.len()];
        let (mut builder, arguments) = source.restart();
        let outcome = builder.inline(&source, &arguments, &source.block_numbers());
        let status = match &self.refusal {
            Some(refusal) => builder.inline(refusal, &arguments, &source.block_numbers()).status,
            None => outcome.status,
        };
        let one = builder.float(1.0);
        let mut leaves = outcome.outputs;
        for (value, _) in leaves.iter_mut().zip(&self.scales.leaves).filter(|(_, l)| l.is_inverted)
        {
            *value = builder.div(one, *value);
        }
        let mut symbols = vec![builder.float(0.0); leaves.len()];
        for (leaf, &value) in leaves.iter().enumerate() {
            let size = builder.unary(Unary::Abs, value);
            let sum = &mut symbols[self.scales.group(leaf)];
            *sum = builder.dot([(*sum, one), (size, one)]);
        }
        Part { builder, leaves, symbols, status }
    }

    fn groups_per_point(&self) -> impl Iterator<Item = Symbol> {
        let leaves = self.scales.leaves.iter().enumerate();
        leaves.filter(|(i, leaf)| leaf.is_per_point && self.scales.group(*i) == *i).map(|(i, _)| i)
    }

    fn sizes(&self) -> Function {
        let mut part = self.start();
        for group in self.groups_per_point() {
            part.builder.output("size", part.symbols[group]);
        }
        part.builder.fail_on(part.status.filter(|_| self.refuses_points));
        part.builder.finish()
    }

    fn with_scales(&self) -> Part {
        let mut part = self.start();
        for group in self.groups_per_point() {
            let mut scale = part.builder.input("size", Type::Float);
            if self.scales.unitless.contains(&group) {
                let one = part.builder.float(1.0);
                scale = part.builder.add(scale, one);
            }
            part.symbols[group] = scale;
        }
        for terms in &self.scales.sums {
            let [a, b] = terms.each_ref().map(|term| part.product(term));
            part.symbols.push(part.builder.add(a, b));
        }
        part
    }

    fn per_element(&self, kernel: &Kernel) -> Function {
        let mut part = self.with_scales();
        let factor = part.product(&kernel.factor);
        part.builder.output("factor", factor);
        part.builder.fail_on(part.status.filter(|_| !self.refuses_points));
        self.store(part, kernel, false)
    }

    fn per_point(&self, kernel: &Kernel) -> Function {
        self.store(self.with_scales(), kernel, true)
    }

    fn store(&self, mut part: Part, kernel: &Kernel, per_point: bool) -> Function {
        let mut floats = Vec::new();
        for float in &kernel.floats {
            match *float {
                Float::Leaf(leaf) if self.scales.leaves[leaf].is_per_point == per_point => floats
                    .push(part.quotient(part.leaves[leaf], part.symbols[self.scales.group(leaf)])),
                Float::Ratio(ref ratio) if !per_point => floats.push(part.product(ratio)),
                _ => {}
            }
        }
        for pair in floats.chunks(2) {
            let packed = packing::pack(&mut part.builder, pair);
            part.builder.output("floats", packed);
        }
        part.builder.finish()
    }
}

impl Part {
    /// A scale is 0 only where all that it measures is, and then so is the quotient.
    fn quotient(&mut self, value: Value, scale: Value) -> Value {
        let zero = self.builder.float(0.0);
        let is_zero = self.builder.binary(Binary::Eq, scale, zero);
        let quotient = self.builder.div(value, scale);
        self.builder.select(is_zero, zero, quotient)
    }

    fn product(&mut self, monomial: &Monomial) -> Value {
        let mut sides = [self.builder.float(1.0); 2];
        for (symbol, exponent) in monomial.powers() {
            let side = &mut sides[usize::from(exponent < 0)];
            for _ in 0..exponent.abs() {
                *side = self.builder.mul(*side, self.symbols[symbol]);
            }
        }
        self.quotient(sides[0], sides[1])
    }
}
