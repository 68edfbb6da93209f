//! Scales as products of symbols.
//!
//! Stored values of one unit form a group and share a symbol, which spares the kernel a multiplication in
//! each sum of them. The scale of values that are added to 1 is made at least 1. Any other sum gets a new symbol.

use std::collections::{BTreeMap, BTreeSet};

use super::units::units;
use crate::Value;

/// The first leaf of a group, or one of [`Scales::sums`], counting on from the leaves.
pub(super) type Symbol = usize;

/// A product of powers of symbols.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Monomial(BTreeMap<Symbol, i32>);

impl Monomial {
    pub fn of(symbol: Symbol) -> Self {
        Self([(symbol, 1)].into())
    }

    fn from_powers(powers: impl Iterator<Item = (Symbol, i32)>) -> Self {
        let mut exponents = BTreeMap::new();
        for (symbol, exponent) in powers {
            *exponents.entry(symbol).or_insert(0) += exponent;
        }
        exponents.retain(|_, exponent| *exponent != 0);
        Self(exponents)
    }

    pub fn powers(&self) -> impl Iterator<Item = (Symbol, i32)> {
        self.0.iter().map(|(&symbol, &exponent)| (symbol, exponent))
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::from_powers(self.powers().chain(other.powers()))
    }

    pub fn inverse(&self) -> Self {
        Self::from_powers(self.powers().map(|(symbol, exponent)| (symbol, -exponent)))
    }

    fn numerator(&self) -> Self {
        Self::from_powers(self.powers().filter(|&(_, exponent)| exponent > 0))
    }
}

/// A value of the function that is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Leaf {
    pub value: Value,
    /// Whether its reciprocal is what is stored.
    pub is_inverted: bool,
    pub is_per_point: bool,
    pub family: Option<usize>,
}

pub(super) struct Scales {
    pub leaves: Vec<Leaf>,
    groups: Vec<Symbol>,
    /// The groups whose scale is at least 1.
    pub unitless: BTreeSet<Symbol>,
    /// The two terms of each symbol that is a sum.
    pub sums: Vec<[Monomial; 2]>,
    /// Until the groups are known, the ratio of the terms of each sum.
    ratios: Option<Vec<Monomial>>,
}

impl Scales {
    pub fn new(leaves: Vec<Leaf>) -> Self {
        let first = |(index, leaf): (usize, &Leaf)| {
            let is_kin = |other: &Leaf| other.family.is_some() && other.family == leaf.family;
            leaves.iter().position(is_kin).unwrap_or(index)
        };
        let groups = leaves.iter().enumerate().map(first).collect();
        Self {
            leaves,
            groups,
            unitless: BTreeSet::new(),
            sums: Vec::new(),
            ratios: Some(Vec::new()),
        }
    }

    /// Forms the groups, once every sum has been given to [`Scales::common`].
    pub fn settle(&mut self) {
        let ratios = self.ratios.take().unwrap_or_default();
        let units = units(&self.leaves, &ratios);
        let mut firsts = BTreeMap::new();
        for (group, leaf) in self.groups.iter_mut().zip(&self.leaves) {
            *group =
                *firsts.entry((leaf.is_per_point, leaf.family, units[*group])).or_insert(*group);
        }
        for ratio in &ratios {
            if let [(symbol, 1 | -1)] =
                Vec::from_iter(self.ratio(ratio, &Monomial::default()).powers())[..]
                && self.leaves[symbol].is_per_point
            {
                self.unitless.insert(symbol);
            }
        }
    }

    pub fn group(&self, symbol: Symbol) -> Symbol {
        self.groups.get(symbol).copied().unwrap_or(symbol)
    }

    /// `a / b`, in terms of the groups as they are now.
    pub fn ratio(&self, a: &Monomial, b: &Monomial) -> Monomial {
        let ratio = a.times(&b.inverse());
        Monomial::from_powers(ratio.powers().map(|(symbol, power)| (self.group(symbol), power)))
    }

    /// A scale that is no less than either of two.
    pub fn common(&mut self, a: &Monomial, b: &Monomial) -> Monomial {
        let ratio = self.ratio(a, b);
        if let Some(ratios) = &mut self.ratios {
            // The term with more factors stands for the sum, so that like sums give like equations.
            let is_longer = ratio.0.values().sum::<i32>() >= 0;
            ratios.push(if is_longer { ratio } else { ratio.inverse() });
            return if is_longer { a } else { b }.clone();
        }
        let above = ratio.numerator();
        let below = ratio.inverse().numerator();
        if above == below || self.covers(&above, &below) {
            return a.clone();
        }
        if self.covers(&below, &above) {
            return b.clone();
        }
        let shared = self.ratio(a, &above);
        let mut terms = [above, below];
        terms.sort();
        let sum = self.sums.iter().position(|other| *other == terms).unwrap_or_else(|| {
            self.sums.push(terms);
            self.sums.len() - 1
        });
        shared.times(&Monomial::of(self.leaves.len() + sum))
    }

    /// Whether `whole` is known to be no less than `part`.
    fn covers(&self, whole: &Monomial, part: &Monomial) -> bool {
        if part.0.is_empty() && whole.0.keys().all(|symbol| self.unitless.contains(symbol)) {
            return true;
        }
        let [(symbol, 1)] = Vec::from_iter(whole.powers())[..] else { return false };
        let terms = symbol.checked_sub(self.leaves.len()).map(|sum| &self.sums[sum]);
        terms.into_iter().flatten().any(|term| term == part || self.covers(term, part))
    }
}
