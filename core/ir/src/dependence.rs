//! What depends on what.

use std::collections::BTreeSet;

use smallvec::{SmallVec, smallvec};

use super::{Binary, Function, Op, Region, Scalar, Unary, Value};

/// The values that each value needs, down to single results of an `if` and single variables of a
/// loop. These are the values that pruning keeps for it.
pub(super) struct Graph<'a> {
    function: &'a Function,
    needs: Vec<SmallVec<[Value; 3]>>,
}

impl Graph<'_> {
    pub fn needs(&self, value: Value) -> &[Value] {
        &self.needs[value.index()]
    }

    /// Marks every value that needs a marked one.
    pub fn spread(&self, marked: &mut [bool]) {
        self.spread_through(marked, |_| true);
    }

    /// As [`Graph::spread`], but only values that `passes` accepts take the mark and hand it on.
    pub fn spread_through(&self, marked: &mut [bool], passes: impl Fn(Value) -> bool) {
        // Only a loop's variables point forwards, so a few passes are enough.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (value, needs) in self.function.values().zip(&self.needs) {
                let index = value.index();
                if !marked[index] && needs.iter().any(|need| marked[need.index()]) && passes(value)
                {
                    (marked[index], changed) = (true, true);
                }
            }
        }
    }

    /// The `values` and all that they need. The walk includes those that `stops` accepts, and ends there.
    pub fn cone(&self, values: &[Value], stops: impl Fn(Value) -> bool) -> BTreeSet<Value> {
        let mut cone = BTreeSet::new();
        let mut work = values.to_vec();
        while let Some(value) = work.pop() {
            if cone.insert(value) && !stops(value) {
                work.extend(self.needs(value));
            }
        }
        cone
    }

    /// Whether each value depends on one of the chosen inputs.
    pub fn reached_from_inputs(&self, chosen: impl Fn(usize) -> bool) -> Vec<bool> {
        let nodes = self.function.nodes.iter();
        let mut marked: Vec<_> = nodes
            .map(|node| matches!(node.op, Op::Input(input) if chosen(input as usize)))
            .collect();
        self.spread(&mut marked);
        marked
    }
}

/// How a value depends on some inputs. With no part it is zero.
#[derive(Clone, Copy, Default, PartialEq)]
struct Degree {
    constant: bool,
    linear: bool,
    nonlinear: bool,
}

impl Degree {
    const ZERO: Self = Self { constant: false, linear: false, nonlinear: false };
    const CONSTANT: Self = Self { constant: true, linear: false, nonlinear: false };
    const LINEAR: Self = Self { constant: false, linear: true, nonlinear: false };
    const OTHER: Self = Self { constant: true, linear: true, nonlinear: true };

    fn plus(self, other: Self) -> Self {
        Self {
            constant: self.constant || other.constant,
            linear: self.linear || other.linear,
            nonlinear: self.nonlinear || other.nonlinear,
        }
    }

    fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::ZERO, _) | (_, Self::ZERO) => Self::ZERO,
            (Self::CONSTANT, degree) | (degree, Self::CONSTANT) => degree,
            _ => Self::OTHER,
        }
    }

    /// The degree of an arbitrary function of the value.
    fn opaque(self) -> Self {
        if self.linear { Self::OTHER } else { Self::CONSTANT }
    }
}

impl Function {
    pub(super) fn graph(&self) -> Graph<'_> {
        let mut needs: Vec<_> = self.nodes.iter().map(|node| node.op.operands()).collect();
        for value in self.values() {
            match &self[value].op {
                Op::Loop(repeat) => {
                    needs[value.index()] = smallvec![repeat.repeat];
                    for (slot, variable) in repeat.carried.iter().enumerate() {
                        needs[variable.index()] =
                            smallvec![value, repeat.initial[slot], repeat.body.results[slot]];
                    }
                }
                &Op::Result(node, slot) => match &self[node].op {
                    Op::Loop(repeat) => needs[value.index()].push(repeat.carried[slot as usize]),
                    op => needs[value.index()]
                        .extend(op.regions().map(|arm| arm.results[slot as usize])),
                },
                _ => {}
            }
        }
        Graph { function: self, needs }
    }

    /// The condition and the two alternatives, if a value is a select or a result of an `if`.
    pub(super) fn choice(&self, value: Value) -> Option<(Value, Value, Value)> {
        match self[value].op {
            Op::Select(condition, a, b) => Some((condition, a, b)),
            Op::Result(node, slot) => match &self[node].op {
                Op::If(branch) => {
                    let result = |arm: &Region| arm.results[slot as usize];
                    Some((branch.condition, result(&branch.then), result(&branch.otherwise)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The values that a region reads and does not define.
    pub(super) fn read_by(&self, region: &Region) -> BTreeSet<Value> {
        let mut read = BTreeSet::new();
        let mut defined = BTreeSet::new();
        let mut regions = vec![region];
        while let Some(region) = regions.pop() {
            read.extend(&region.results);
            for &statement in &region.statements {
                let op = &self[statement].op;
                defined.insert(statement);
                read.extend(op.operands());
                regions.extend(op.regions());
                if let Op::Loop(repeat) = op {
                    read.insert(repeat.repeat);
                    defined.extend(&repeat.carried);
                }
            }
        }
        &read - &defined
    }

    /// The values that a loop reads and does not define.
    pub(super) fn read_by_loop(&self, node: Value) -> BTreeSet<Value> {
        self.read_by(&Region { statements: vec![node], results: Vec::new() })
    }

    /// For each output, whether it may depend on each input, through a condition or otherwise.
    #[cfg(test)]
    pub(crate) fn dependence(&self) -> Vec<Vec<bool>> {
        let function = self.inlined();
        let graph = function.graph();
        let columns: Vec<_> = (0..self.inputs.len())
            .map(|input| graph.reached_from_inputs(|other| other == input))
            .collect();
        let row = |output: &Value| columns.iter().map(|column| column[output.index()]).collect();
        function.body.results.iter().map(row).collect()
    }

    /// Whether the function only adds, scales and chooses among `inputs`, with factors, conditions
    /// and a status that do not depend on them. An affine function is not linear.
    #[doc(hidden)]
    pub fn is_linear_in(&self, inputs: &[usize]) -> bool {
        let (function, degrees) = self.degrees(inputs);
        function.body.results.iter().all(|output| !degrees[output.index()].constant)
            && function.status.is_none_or(|status| !degrees[status.index()].linear)
    }

    /// Whether each output is, by the way it is written, a linear function of `inputs` plus a constant.
    #[doc(hidden)]
    pub fn is_affine_in(&self, inputs: &[usize]) -> bool {
        let (function, degrees) = self.degrees(inputs);
        function.body.results.iter().all(|output| !degrees[output.index()].nonlinear)
    }

    /// Whether a point's refusal depends on `inputs`.
    #[doc(hidden)]
    pub fn may_fail_on(&self, inputs: &[usize]) -> bool {
        let (function, degrees) = self.degrees(inputs);
        function.status.is_some_and(|status| degrees[status.index()].linear)
    }

    /// The function with its calls inlined, and the degree of each of its nodes.
    fn degrees(&self, inputs: &[usize]) -> (Self, Vec<Degree>) {
        let function = self.inlined();
        let graph = function.graph();
        let mut degrees = vec![Degree::ZERO; function.nodes.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for value in function.values() {
                let degree = function.degree(value, inputs, graph.needs(value), &degrees);
                changed |= std::mem::replace(&mut degrees[value.index()], degree) != degree;
            }
        }
        (function, degrees)
    }

    fn degree(&self, value: Value, inputs: &[usize], needs: &[Value], known: &[Degree]) -> Degree {
        let of = |value: Value| known[value.index()];
        let sum = |values: &[Value]| values.iter().fold(Degree::ZERO, |sum, &v| sum.plus(of(v)));
        match self[value].op {
            Op::Constant(Scalar::Float(0.0)) => Degree::ZERO,
            Op::Input(input) if inputs.contains(&(input as usize)) => Degree::LINEAR,
            Op::Unary(Unary::Neg, _) | Op::Binary(Binary::Add | Binary::Sub, ..) => sum(needs),
            Op::Binary(Binary::Mul, a, b) => of(a).times(of(b)),
            Op::Binary(Binary::Div, a, b) => of(a).times(of(b).opaque()),
            Op::MulAdd(a, b, c) => of(a).times(of(b)).plus(of(c)),
            // The first need decides among the others. A call's result has no others.
            Op::Select(..) | Op::Pick { .. } | Op::Carried | Op::Result(..) if needs.len() > 1 => {
                sum(&needs[1..]).times(of(needs[0]).opaque())
            }
            _ => sum(needs).opaque(),
        }
    }
}

impl Op {
    /// The regions that the node holds.
    pub(super) fn regions(&self) -> impl Iterator<Item = &Region> {
        let regions = match self {
            Self::If(branch) => [Some(&branch.then), Some(&branch.otherwise)],
            Self::Loop(repeat) => [Some(&repeat.body), None],
            _ => [None, None],
        };
        regions.into_iter().flatten()
    }
}
