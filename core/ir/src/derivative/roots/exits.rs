//! The ways in which a loop goes on and ends, as cases of its comparisons.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Binary, Function, Loop, Op, Scalar, Unary, Value};

/// The most work, in conditions visited, that goes into the cases of one condition.
const MOST_STEPS: usize = 20_000;

/// What some atoms must be. An atom is a bool that is not made from others, such as a comparison.
pub(super) type Case = BTreeMap<Value, bool>;

impl Function {
    /// The cases, no two of which overlap, in which a condition is `wanted`.
    pub(super) fn cases(&self, condition: Value, wanted: bool) -> Option<Vec<Case>> {
        let outcomes = self.outcomes(condition, Case::new(), &mut { MOST_STEPS })?;
        Some(
            outcomes
                .into_iter()
                .filter(|outcome| outcome.1 == wanted)
                .map(|outcome| outcome.0)
                .collect(),
        )
    }

    /// Each way of extending a case until it decides a condition, and what it decides.
    fn outcomes(
        &self,
        condition: Value,
        case: Case,
        steps: &mut usize,
    ) -> Option<Vec<(Case, bool)>> {
        *steps = steps.checked_sub(1)?;
        // An operand that is `None` has the value of the first.
        let (first, then, otherwise) = match (self.choice(condition), &self[condition].op) {
            (Some((first, then, otherwise)), _) => (first, Some(then), Some(otherwise)),
            (_, &Op::Binary(Binary::And, a, b)) => (a, Some(b), None),
            (_, &Op::Binary(Binary::Or, a, b)) => (a, None, Some(b)),
            (_, &Op::Unary(Unary::Not, a)) => {
                let outcomes = self.outcomes(a, case, steps)?;
                return Some(outcomes.into_iter().map(|(case, holds)| (case, !holds)).collect());
            }
            (_, &Op::Constant(Scalar::Bool(holds))) => return Some(vec![(case, holds)]),
            _ => {
                let values = case.get(&condition).map_or(vec![true, false], |&holds| vec![holds]);
                let extended =
                    |holds| (case.clone().into_iter().chain([(condition, holds)]).collect(), holds);
                return Some(values.into_iter().map(extended).collect());
            }
        };
        let mut outcomes = Vec::new();
        for (case, holds) in self.outcomes(first, case, steps)? {
            match if holds { then } else { otherwise } {
                Some(next) => outcomes.extend(self.outcomes(next, case, steps)?),
                None => outcomes.push((case, holds)),
            }
        }
        Some(outcomes)
    }
}

/// The cases of a loop's last test.
pub(super) struct Exits<'a> {
    function: &'a Function,
    pub continuing: Vec<Case>,
    pub leaving: Vec<Case>,
    /// The atoms that decide between them, in this pass or through a flag from the last.
    pub atoms: BTreeSet<Value>,
}

impl<'a> Exits<'a> {
    pub fn new(function: &'a Function, repeat: &Loop) -> Option<Self> {
        let continuing = function.cases(repeat.repeat, true)?;
        let leaving = function.cases(repeat.repeat, false)?;
        let mut atoms: BTreeSet<_> =
            leaving.iter().chain(&continuing).flat_map(Case::keys).copied().collect();
        for (variable, &next) in repeat.carried.iter().zip(&repeat.body.results) {
            if atoms.contains(variable) {
                atoms.extend(function.cases(next, true)?.iter().flat_map(Case::keys));
            }
        }
        Some(Self { function, continuing, leaving, atoms })
    }

    /// Whether a condition is made of the loop's atoms alone.
    pub fn governs(&self, condition: Value) -> bool {
        let cases = self.function.cases(condition, true);
        cases.is_some_and(|cases| {
            cases.iter().flat_map(Case::keys).all(|atom| self.atoms.contains(atom))
        })
    }

    /// What a value is in all of some cases, once the choices that they decide are made.
    pub fn resolve(&self, mut value: Value, cases: &[Case]) -> Value {
        while let Some((condition, then, otherwise)) = self.function.choice(value) {
            let may_be = |wanted| {
                let own = self.function.cases(condition, wanted);
                own.is_none_or(|own| {
                    own.iter().any(|own| cases.iter().any(|case| agree(own, case)))
                })
            };
            value = match (may_be(true), may_be(false)) {
                (true, false) if self.governs(condition) => then,
                (false, true) if self.governs(condition) => otherwise,
                _ => break,
            };
        }
        value
    }
}

/// Whether two cases can hold at once.
pub(super) fn agree(a: &Case, b: &Case) -> bool {
    a.iter().all(|(atom, holds)| b.get(atom).is_none_or(|other| other == holds))
}
