//! Regrouping a function's products before it is differentiated.
//!
//! Tensor formulas scale every entry by one number, often several times over, as in
//! `w (μ F + p (cof F / J))`. Each such scaling costs its tangent three operations an entry. Merged
//! into the other scalars, as `(w μ) F + (w p / J) cof F`, it costs them once.

use std::collections::{BTreeMap, BTreeSet};

use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, Node, Op, Region, Type, Unary, Value};

/// Each round merges one more level of scalings.
const MOST_ROUNDS: usize = 4;
/// How many times fewer products a merge must leave.
const LEAST_GAIN: usize = 3;

/// A product, `scale * rest`.
struct Merge {
    scale: Value,
    rest: Value,
}

/// What may be regrouped in a function.
struct Survey<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    /// The region of each statement whose rounding decides no condition, integer or call.
    free: Vec<Option<usize>>,
}

impl Function {
    /// The same function as real numbers, which takes the same branches bit for bit.
    pub(super) fn regrouped(self) -> Self {
        let mut function = self;
        if let Some(shared) = Survey::new(&function).share_reciprocals() {
            function = shared;
        }
        for _ in 0..MOST_ROUNDS {
            match Survey::new(&function).merge_scalings() {
                Some(merged) => function = merged,
                None => break,
            }
        }
        function
    }
}

impl<'a> Survey<'a> {
    fn new(function: &'a Function) -> Self {
        let mut free = vec![None; function.nodes.len()];
        let mut regions: Vec<&Region> = vec![&function.body];
        let mut number = 0;
        while let Some(region) = regions.pop() {
            for statement in &region.statements {
                free[statement.index()] = Some(number);
                regions.extend(function[*statement].op.regions());
            }
            number += 1;
        }
        let jumps = |op: &Op| {
            matches!(op, Op::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc, _))
                || matches!(op, Op::Binary(Binary::Rem, ..))
        };
        let decides = |&value: &Value| {
            let Node { op, ty, .. } = &function[value];
            *ty != Type::Float && !op.is_model() || jumps(op)
        };
        let graph = function.graph();
        let mut seen = vec![false; free.len()];
        let mut work: Vec<_> = function.values().filter(decides).collect();
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut seen[value.index()], true) {
                free[value.index()] = None;
                work.extend(graph.needs(value));
            }
        }
        Self { function, uses: function.use_counts(), free }
    }

    /// Each free statement of one kind, with its region and operands.
    fn binaries(&self, kind: Binary) -> impl Iterator<Item = (Value, usize, [Value; 2])> {
        self.function.values().filter_map(move |value| match self.function[value].op {
            Op::Binary(op, a, b) if op == kind => Some((value, self.free[value.index()]?, [a, b])),
            _ => None,
        })
    }

    /// Makes `a / b` into `a * (1 / b)` where others divide by `b` too.
    fn share_reciprocals(&self) -> Option<Function> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (value, region, [a, b]) in self.binaries(Binary::Div) {
            groups.entry((region, b)).or_default().push((value, [a, b]));
        }
        let quotients: BTreeMap<_, _> =
            groups.into_values().filter(|group| group.len() > 1).flatten().collect();
        let hook = |builder: &mut Builder, replay: &Replay, value| {
            let [a, b] = quotients.get(&value)?.map(|x| replay.get(x));
            let one = builder.float(1.0);
            let reciprocal = builder.div(one, b);
            Some(builder.mul(a, reciprocal))
        };
        (!quotients.is_empty()).then(|| self.function.replayed(&hook))
    }

    /// The operation of a value that only one statement of its own region reads.
    fn private(&self, value: Value, region: usize) -> Option<&Op> {
        let is_private = self.free[value.index()] == Some(region) && self.uses[value.index()] == 1;
        is_private.then(|| &self.function[value].op)
    }

    /// The products that a value is the sum of, if it is nothing else. A term that others read too, such
    /// as a pressure on a diagonal, counts as a product that takes the scale itself.
    fn products(&self, value: Value, region: usize) -> Option<Vec<(Value, [Value; 2])>> {
        let mut work = vec![value];
        let mut products = Vec::new();
        self.private(value, region)?;
        while let Some(value) = work.pop() {
            match self.private(value, region) {
                Some(&Op::Binary(Binary::Mul, a, b)) => products.push((value, [a, b])),
                Some(&Op::Binary(Binary::Add | Binary::Sub, a, b)) => work.extend([a, b]),
                Some(&Op::Unary(Unary::Neg, a)) => work.push(a),
                None if self.uses[value.index()] > 1 => products.push((value, [value, value])),
                _ => return None,
            }
        }
        Some(products)
    }

    /// Moves each common scale into the factors that the scaled sums have in common.
    fn merge_scalings(&self) -> Option<Function> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (value, region, [a, b]) in self.binaries(Binary::Mul) {
            for (scale, rest) in [(a, b), (b, a)] {
                if let Some(products) = self.products(rest, region) {
                    groups.entry((region, scale)).or_default().push((value, rest, products));
                }
            }
        }
        // `carriers` holds the factor of each inner product that takes the scale.
        let mut merges = BTreeMap::new();
        let mut carriers = BTreeMap::new();
        for ((_, scale), members) in groups {
            let chosen =
                commoner_factors(members.iter().flat_map(|member| member.2.clone()).collect());
            if LEAST_GAIN * BTreeSet::from_iter(chosen.values()).len() <= members.len() {
                merges
                    .extend(members.iter().map(|&(value, rest, _)| (value, Merge { scale, rest })));
                carriers.extend(chosen);
            }
        }
        let hook = |builder: &mut Builder, replay: &Replay, value| {
            let &Merge { scale, rest } = merges.get(&value)?;
            Some(self.scaled(builder, replay, &carriers, replay.get(scale), rest))
        };
        (!merges.is_empty()).then(|| self.function.replayed(&hook))
    }

    fn scaled(
        &self,
        builder: &mut Builder,
        replay: &Replay,
        carriers: &BTreeMap<Value, Value>,
        scale: Value,
        sum: Value,
    ) -> Value {
        match self.function[sum].op {
            _ if self.uses[sum.index()] > 1 => builder.mul(scale, replay.get(sum)),
            Op::Binary(Binary::Mul, a, b) => {
                let (carrier, other) = if carriers[&sum] == a { (a, b) } else { (b, a) };
                let merged = builder.mul(scale, replay.get(carrier));
                builder.mul(merged, replay.get(other))
            }
            Op::Binary(op, a, b) => {
                let [a, b] = [a, b].map(|x| self.scaled(builder, replay, carriers, scale, x));
                builder.binary(op, a, b)
            }
            Op::Unary(op, a) => {
                let a = self.scaled(builder, replay, carriers, scale, a);
                builder.unary(op, a)
            }
            _ => unreachable!("`products` accepts nothing else"),
        }
    }
}

/// For each product, the factor that more of them have.
fn commoner_factors(products: Vec<(Value, [Value; 2])>) -> BTreeMap<Value, Value> {
    let mut counts = BTreeMap::new();
    for factor in products.iter().flat_map(|product| product.1) {
        *counts.entry(factor).or_insert(0) += 1;
    }
    let commoner = |(value, [a, b]): (Value, [Value; 2])| {
        (value, if counts[&a] >= counts[&b] { a } else { b })
    };
    products.into_iter().map(commoner).collect()
}
