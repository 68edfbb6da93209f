//! Transposing what forward mode leaves.

use std::collections::{BTreeMap, BTreeSet};

use super::term::{Arm, Term};
use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, If, Op, Region, Unary, Value};

/// The cotangent so far of each value that has one.
type Cotangents = BTreeMap<Value, Term>;

/// Applies the transpose of `tangent` to `weights`. Its first inputs take `state`; the rest are the
/// directions, which pass through no loop or call, and each of which gets a result.
pub(super) fn transpose(
    builder: &mut Builder,
    tangent: &Function,
    state: &[Value],
    weights: &[Value],
) -> Vec<Value> {
    let directions = state.len()..tangent.inputs.len();
    let mut arguments = state.to_vec();
    arguments.resize(directions.end, builder.float(0.0));
    let mut primal = Replay::new(tangent);
    primal.exports = true;
    primal.run(builder, &arguments);
    let status = tangent.status.map(|status| builder.adopt(tangent, primal.get(status)));
    builder.fail_on(status);

    let linear = tangent.graph().reached_from_inputs(|input| directions.contains(&input));
    let mut reverse = Reverse { builder, source: tangent, primal, linear };
    let weights: Vec<_> = weights.iter().map(|&weight| Some(Term::new(weight))).collect();
    let mut results = vec![None; directions.len()];
    for (value, term) in reverse.region(&tangent.body, &weights) {
        let Op::Input(input) = tangent[value].op else { unreachable!("only inputs are left") };
        results[input as usize - directions.start] = Some(term);
    }
    results.into_iter().map(|term| Term::total(builder, term)).collect()
}

struct Reverse<'a> {
    builder: &'a mut Builder,
    source: &'a Function,
    primal: Replay<'a>,
    linear: Vec<bool>,
}

impl Reverse<'_> {
    /// From the cotangents of a region's results, those of the values that it reads from outside.
    fn region(&mut self, region: &Region, results: &[Option<Term>]) -> Cotangents {
        let mut cotangents = Cotangents::new();
        for (&value, &term) in region.results.iter().zip(results) {
            self.add(&mut cotangents, value, term);
        }
        // The cotangents of the results of the `if` that comes next, going backwards.
        let mut pending = BTreeMap::new();
        for &value in region.statements.iter().rev() {
            match (&self.source[value].op, cotangents.remove(&value)) {
                (&Op::Result(_, slot), Some(term)) => {
                    pending.insert(slot as usize, term.settled(self.builder));
                }
                (Op::If(branch), _) if !pending.is_empty() => {
                    let slots = 0..branch.then.results.len();
                    let results: Vec<_> = slots.map(|slot| pending.remove(&slot)).collect();
                    self.branch(&mut cotangents, branch, &results);
                }
                (op, Some(term)) => self.simple(&mut cotangents, op, term),
                (_, None) => {}
            }
        }
        cotangents
    }

    fn add(&mut self, cotangents: &mut Cotangents, value: Value, term: Option<Term>) {
        if self.linear[value.index()] {
            let sum = Term::sum(self.builder, cotangents.remove(&value), term);
            cotangents.extend(sum.map(|sum| (value, sum)));
        }
    }

    fn simple(&mut self, cotangents: &mut Cotangents, op: &Op, mut term: Term) {
        if op.operands().iter().filter(|operand| self.linear[operand.index()]).count() > 1 {
            term = term.settled(self.builder);
        }
        let shares = match *op {
            Op::Unary(Unary::Neg, a) => vec![(a, Some(term.negated()))],
            Op::Binary(Binary::Add, a, b) => vec![(a, Some(term)), (b, Some(term))],
            Op::Binary(Binary::Sub, a, b) => vec![(a, Some(term)), (b, Some(term.negated()))],
            Op::Binary(Binary::Mul, a, b) => {
                let (linear, factor) = if self.linear[a.index()] { (a, b) } else { (b, a) };
                vec![(linear, term.scaled(self.builder, self.primal.get(factor)))]
            }
            Op::Select(condition, a, b) => {
                let taken = self.primal.get(condition);
                let passed = self.builder.unary(Unary::Not, taken);
                vec![
                    (a, term.only_if(self.builder, taken)),
                    (b, term.only_if(self.builder, passed)),
                ]
            }
            Op::Pick { index, ref choices } => {
                let share = |(place, &choice)| {
                    let op = if place + 1 == choices.len() { Binary::ULe } else { Binary::Eq };
                    let place = self.builder.int(place as i64);
                    let picked = self.builder.binary(op, place, self.primal.get(index));
                    (choice, term.only_if(self.builder, picked))
                };
                choices.iter().enumerate().map(share).collect()
            }
            _ => unreachable!("forward mode does not apply {op:?} to a tangent"),
        };
        for (operand, share) in shares {
            self.add(cotangents, operand, share);
        }
    }

    fn branch(&mut self, cotangents: &mut Cotangents, branch: &If, results: &[Option<Term>]) {
        let arms = [&branch.then, &branch.otherwise].map(|region| {
            self.builder.open();
            let mut leaving = self.region(region, results);
            for term in leaving.values_mut() {
                *term = term.plain(self.builder);
            }
            (self.builder.close(Vec::new()), leaving)
        });
        let outside: BTreeSet<_> = arms.iter().flat_map(|arm| arm.1.keys().copied()).collect();
        let arms = arms.map(|(region, leaving)| Arm {
            region,
            terms: outside.iter().map(|value| leaving.get(value).copied()).collect(),
        });
        let (_, terms) = Term::branch(self.builder, self.primal.get(branch.condition), arms);
        for (value, term) in outside.into_iter().zip(terms) {
            self.add(cotangents, value, term);
        }
    }
}
