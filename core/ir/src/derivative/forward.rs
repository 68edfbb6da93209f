//! Forward mode: a function replayed with tangents, in any number of directions at once.

use quadrille_base::Result;

use super::model::Moving;
use super::term::{Arm, Term};
use super::{partials, refuse};
use crate::{Builder, Call, Function, If, Op, Region, Rule, Scalar, Type, Value};

/// A value and its tangent in each direction. Tangents beyond the end are zero.
#[derive(Clone, Debug)]
pub(super) struct Dual {
    pub value: Value,
    pub tangents: Vec<Option<Term>>,
}

impl Dual {
    pub fn fixed(value: Value) -> Self {
        Self { value, tangents: Vec::new() }
    }

    pub fn tangent(&self, direction: usize) -> Option<Term> {
        self.tangents.get(direction).copied().flatten()
    }

    pub fn moves(&self) -> bool {
        self.tangents.iter().any(Option::is_some)
    }
}

/// How tangents pass through a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loops {
    /// As further loop variables.
    Carry,
    /// The loop finds its own Jacobian, which then multiplies them. No table may be moving.
    Expand,
}

/// A parameter argument of the new function, and the one that holds its only direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockSeed {
    pub block: u32,
    pub direction: Option<u32>,
}

/// What a replay starts from.
pub(super) struct Seeds {
    pub inputs: Vec<Dual>,
    pub blocks: Vec<BlockSeed>,
    pub directions: usize,
    pub loops: Loops,
}

impl Seeds {
    /// Seeds under which nothing moves yet.
    pub fn new(source: &Function, inputs: &[Value], directions: usize, loops: Loops) -> Self {
        let fixed = |block| BlockSeed { block, direction: None };
        Self {
            inputs: inputs.iter().copied().map(Dual::fixed).collect(),
            blocks: source.block_numbers().into_iter().map(fixed).collect(),
            directions,
            loops,
        }
    }

    pub fn moving(&self) -> Moving {
        Moving {
            inputs: self.inputs.iter().map(Dual::moves).collect(),
            blocks: self.blocks.iter().map(|seed| seed.direction.is_some()).collect(),
        }
    }
}

pub(super) struct Forward<'a> {
    pub builder: &'a mut Builder,
    pub source: &'a Function,
    pub seeds: Seeds,
    pub duals: Vec<Option<Dual>>,
    /// The first refusal by a derivative rule so far in the current region, or 0.
    pub refusal: Value,
    /// The values of each `if`, loop and call.
    results: Vec<Vec<Dual>>,
    uses: Vec<u32>,
}

impl<'a> Forward<'a> {
    /// Replays the function that `builder` was modelled on, status included, and gives its outputs.
    pub fn run_whole(builder: &mut Builder, source: &Function, seeds: Seeds) -> Result<Vec<Dual>> {
        let source = &source.prepared(&seeds.moving());
        let (mut results, refusal) = Forward::new(builder, source, seeds).run()?;
        let status = source.status.and_then(|_| results.pop());
        builder.fail_on(status.map(|status| status.value));
        builder.fail_on(Some(refusal));
        Ok(results)
    }

    fn new(builder: &'a mut Builder, source: &'a Function, seeds: Seeds) -> Self {
        let count = source.nodes.len();
        Self {
            refusal: builder.int(0),
            builder,
            source,
            seeds,
            duals: vec![None; count],
            results: vec![Vec::new(); count],
            uses: source.use_counts(),
        }
    }

    /// Gives the outputs followed by the source's own status, and the refusal of any rule.
    fn run(mut self) -> Result<(Vec<Dual>, Value)> {
        for value in self.source.values() {
            match self.source[value].op {
                Op::Input(input) => self.define(value, self.seeds.inputs[input as usize].clone()),
                Op::Constant(_) | Op::Parameter { .. } => self.simple(value),
                _ => {}
            }
        }
        let mut results = self.region(&self.source.body)?;
        results.extend(self.source.status.map(|status| self.get(status).clone()));
        Ok((results, self.refusal))
    }

    pub fn get(&self, value: Value) -> &Dual {
        self.duals[value.index()].as_ref().expect("a value is defined before it is used")
    }

    pub fn all(&self, values: &[Value]) -> Vec<Dual> {
        values.iter().map(|&value| self.get(value).clone()).collect()
    }

    pub fn define(&mut self, value: Value, mut dual: Dual) {
        let name = self.source[value].name.as_deref();
        if let Some(name) = name {
            self.builder.name(dual.value, name);
        }
        for term in dual.tangents.iter_mut().flatten() {
            if self.uses[value.index()] > 1 {
                *term = term.settled(self.builder);
            }
            if let Some((name, node)) = name.zip(term.node()) {
                self.builder.name(node, &format!("d{name}"));
            }
        }
        self.duals[value.index()] = Some(dual);
    }

    pub fn region(&mut self, region: &Region) -> Result<Vec<Dual>> {
        for &value in &region.statements {
            match &self.source[value].op {
                Op::If(branch) => self.results[value.index()] = self.branch(branch)?,
                Op::Loop(repeat) => self.results[value.index()] = self.repeat(value, repeat)?,
                Op::Call(call) => self.results[value.index()] = self.call(value, call)?,
                &Op::Result(node, slot) => {
                    self.define(value, self.results[node.index()][slot as usize].clone());
                }
                _ => self.simple(value),
            }
        }
        Ok(self.all(&region.results))
    }

    fn simple(&mut self, value: Value) {
        let node = &self.source[value];
        let mut op = node.op.map_values(|operand| self.get(operand).value);
        let mut direction = None;
        if let Op::Parameter { block, .. } | Op::Lookup { block, .. } = &mut op {
            let seed = self.seeds.blocks[*block as usize];
            (*block, direction) = (seed.block, seed.direction);
        }
        let mut dual = Dual::fixed(partials::simplified(self.builder, op.clone(), node.ty));
        let operands = node.op.operands();
        if node.ty != Type::Float {
            // Integers and bools are constant wherever they have a derivative.
        } else if let Some(direction) = direction {
            if let Op::Parameter { block, .. } | Op::Lookup { block, .. } = &mut op {
                *block = direction;
            }
            dual.tangents.push(Some(Term::new(self.builder.emit(op, Type::Float))));
        } else if operands.iter().any(|&operand| self.get(operand).moves()) {
            for direction in 0..self.seeds.directions {
                let terms: Vec<_> =
                    operands.iter().map(|&operand| self.get(operand).tangent(direction)).collect();
                dual.tangents.push(partials::tangent(self.builder, &op, dual.value, &terms));
            }
        }
        self.define(value, dual);
    }

    fn branch(&mut self, branch: &If) -> Result<Vec<Dual>> {
        let condition = self.get(branch.condition).value;
        if let Some(Scalar::Bool(taken)) = self.builder.known(condition) {
            return self.region(if taken { &branch.then } else { &branch.otherwise });
        }
        let arms = [self.arm(&branch.then)?, self.arm(&branch.otherwise)?];
        let (mut values, terms) = Term::branch(self.builder, condition, arms);
        self.refusal = values.pop().expect("each arm yields its refusal last");
        let count = self.seeds.directions;
        let dual =
            |(slot, value)| Dual { value, tangents: terms[slot * count..][..count].to_vec() };
        Ok(values.into_iter().enumerate().map(dual).collect())
    }

    fn arm(&mut self, region: &Region) -> Result<Arm> {
        let outer = self.refusal;
        self.builder.open();
        let duals = self.region(region)?;
        let mut terms = Vec::new();
        for dual in &duals {
            for direction in 0..self.seeds.directions {
                terms.push(dual.tangent(direction).map(|term| term.plain(self.builder)));
            }
        }
        let refusal = std::mem::replace(&mut self.refusal, outer);
        let results = duals.iter().map(|dual| dual.value).chain([refusal]).collect();
        Ok(Arm { region: self.builder.close(results), terms })
    }

    fn call(&mut self, node: Value, call: &Call) -> Result<Vec<Dual>> {
        let callee = &call.callee;
        let inputs = self.all(&call.arguments);
        let blocks: Vec<_> =
            call.blocks.iter().map(|&block| self.seeds.blocks[block as usize]).collect();
        let parameter_moves = (0..).zip(&blocks).any(|(block, seed)| {
            seed.direction.is_some() && callee.body.as_ref().is_none_or(|f| f.reads_floats(block))
        });
        let moves = parameter_moves || inputs.iter().any(Dual::moves);
        match (&callee.body, &callee.rule) {
            (_, Some(Rule::Model)) => {
                let mut results = self.keep(call, &inputs, &blocks);
                // A model's factors are of a size with its own tangent, and could underflow with later ones.
                let settled = |term: &Option<Term>| term.map(|term| term.settled(self.builder));
                results[0].tangents = inputs[1].tangents.iter().map(settled).collect();
                Ok(results)
            }
            (_, Some(Rule::Root(residual))) => {
                let roots = self.keep(call, &inputs, &blocks);
                self.implicitly(residual, roots, &inputs, &blocks)
            }
            (_, Some(_)) if parameter_moves => Err(refuse(
                &callee.name,
                "its derivative rule has no tangent for the tables that it reads; look the numbers \
                 up outside the helper, and pass them to it",
            )),
            (_, Some(Rule::Tangent(rule))) if moves => {
                let mut results = self.keep(call, &inputs, &blocks);
                self.separate_eigenvalues(node, &mut results);
                self.apply_rule(call, rule, &inputs, &blocks, &mut results)?;
                Ok(results)
            }
            (Some(body), None) if moves => self.enter(body, inputs, blocks),
            (None, None) if moves => Err(refuse(
                &callee.name,
                "a host closure has no derivative; write it as a `#[qfunction]`",
            )),
            _ => Ok(self.keep(call, &inputs, &blocks)),
        }
    }

    /// Repeats a call as it is.
    fn keep(&mut self, call: &Call, inputs: &[Dual], blocks: &[BlockSeed]) -> Vec<Dual> {
        let results = self.builder.call_results(Call {
            callee: call.callee.clone(),
            arguments: inputs.iter().map(|input| input.value).collect(),
            blocks: blocks.iter().map(|seed| seed.block).collect(),
        });
        results.into_iter().map(Dual::fixed).collect()
    }

    /// Replays another function here, and gives its outputs followed by its own status.
    fn enter(
        &mut self,
        function: &Function,
        inputs: Vec<Dual>,
        blocks: Vec<BlockSeed>,
    ) -> Result<Vec<Dual>> {
        self.enter_with(function, Seeds { inputs, blocks, ..self.seeds })
    }

    pub fn enter_with(&mut self, function: &Function, seeds: Seeds) -> Result<Vec<Dual>> {
        let (results, refusal) = Forward::new(self.builder, function, seeds).run()?;
        self.refusal = self.builder.first_failure(self.refusal, refusal);
        Ok(results)
    }

    /// A rule is linear, so it equals its own derivative at zero, which leaves out zero tangents.
    /// The call stays whole, and meets its rule again in a second derivative.
    fn apply_rule(
        &mut self,
        call: &Call,
        rule: &Function,
        inputs: &[Dual],
        blocks: &[BlockSeed],
        results: &mut [Dual],
    ) -> Result<()> {
        let outputs = &mut results[..call.callee.outputs.len()];
        let mut arguments: Vec<_> =
            inputs.iter().chain(&*outputs).map(|dual| Dual::fixed(dual.value)).collect();
        if !rule.is_linear_in(&(arguments.len()..rule.inputs.len()).collect::<Vec<_>>()) {
            return Err(refuse(
                &call.callee.name,
                "its derivative rule must be linear in the tangents: it may add and scale them, \
                 but not multiply two of them, add anything else to them or branch on them",
            ));
        }
        let value = self.builder.float(0.0);
        let floats = inputs.iter().filter(|input| self.builder.ty(input.value) == Type::Float);
        arguments.extend(floats.map(|input| Dual { value, tangents: input.tangents.clone() }));
        let blocks = blocks.iter().map(|&seed| BlockSeed { direction: None, ..seed }).collect();
        let mut tangents = self.enter(rule, arguments, blocks)?;
        if let Some(status) = rule.status.and_then(|_| tangents.pop()) {
            let status = self.builder.adopt(rule, status.value);
            self.refusal = self.builder.first_failure(self.refusal, status);
        }
        let floats = outputs.iter_mut().filter(|dual| self.builder.ty(dual.value) == Type::Float);
        for (output, tangent) in floats.zip(tangents) {
            output.tangents = tangent.tangents;
        }
        Ok(())
    }
}

impl Function {
    /// Whether a float is read from a parameter argument, here or in a callee.
    fn reads_floats(&self, from: u32) -> bool {
        self.nodes.iter().any(|node| match &node.op {
            Op::Parameter { block, .. } | Op::Lookup { block, .. } => {
                *block == from && node.ty == Type::Float
            }
            Op::Call(call) => (0..).zip(&call.blocks).any(|(inner, &block)| {
                block == from && call.callee.body.as_ref().is_none_or(|f| f.reads_floats(inner))
            }),
            _ => false,
        })
    }

    pub(super) fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.nodes.len()];
        let graph = self.graph();
        let operands = self.values().flat_map(|value| graph.needs(value));
        for operand in operands.chain(&self.body.results) {
            uses[operand.index()] += 1;
        }
        uses
    }
}
