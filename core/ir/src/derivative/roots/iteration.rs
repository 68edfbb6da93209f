//! Telling a loop that finds a root from one that does something else.
//!
//! A way out of a loop is a convergence if all of these hold:
//!
//! - It is taken because a residual is small.
//! - The residual reads the loop's variables only through as many unknowns as it has components.
//! - It reads some data too. A loop that halves a number or sums a series has a residual that does not.
//! - The loop seeks its zero. Either the step vanishes with the residual, or it reads all the residual's
//!   data, other than through its norm, and further passes take the residual to zero.
//!
//! Results that no convergence gives come from those passes ([`Continuation`]), if a norm ends the loop.

use std::collections::BTreeSet;

use super::Slice;
use super::continuation::Continuation;
use super::exits::{Case, Exits, agree};
use super::passes::{Pass, Passes};
use super::residual::{Reader, Residual};
use crate::dependence::Graph;
use crate::{Binary, Function, Loop, Op, Region, Type, Value};

/// The most ways out of a loop that are looked at.
const MOST_EXITS: usize = 32;
/// The most unknowns. Their elimination is unrolled, and takes the cube of this in values.
const MOST_UNKNOWNS: usize = 48;

/// A loop of which at least one way out is a convergence, or may be one.
pub(super) struct Iteration {
    pub exits: Vec<Exit>,
}

pub(super) struct Exit {
    pub case: Case,
    /// The variables that may no longer have their initial values.
    pub written: Vec<usize>,
    pub convergence: Option<Convergence>,
    /// The variables whose results are read and do not follow from a root, and the passes that give them.
    pub remainder: Option<(Vec<usize>, Continuation)>,
}

pub(super) struct Convergence {
    pub tests: Vec<Test>,
    /// The passes that must confirm it, unless the step vanishes with the residual.
    pub confirmation: Option<Continuation>,
    /// The values of the last pass that are nearest to the root.
    pub roots: Vec<Value>,
    pub residual: Slice,
    /// The variables whose results follow from the root, and a function that gives them.
    pub slots: Vec<usize>,
    pub results: Slice,
}

/// A comparison that finds `measure` to be at most `bound`, or with no bound, two values to be equal.
#[derive(Clone)]
pub(super) struct Test {
    pub atom: Value,
    /// What the comparison gives when the test passes.
    pub holds: bool,
    pub measure: Value,
    pub bound: Option<Value>,
    /// Whether the measure has a sign, and so may be far below its bound.
    pub is_one_sided: bool,
    residual: Residual,
    /// The same residual in both passes.
    in_both_passes: Residual,
}

/// Where in the two passes the residual may read its unknowns, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum ReadPoint {
    /// The iterates that the last pass makes.
    NewIterates,
    /// The iterates that it starts from.
    Iterates,
    /// The variables that the previous pass starts from.
    OldVariables,
    /// Any variables that the last pass starts from, such as the middle of a bracket.
    Variables,
    /// What the loop gives.
    Results,
}

struct Unknown {
    /// Its value where the residual reads it, and in each later place.
    values: Vec<Value>,
    slot: usize,
}

struct Analysis<'a> {
    source: &'a Function,
    repeat: &'a Loop,
    exits: &'a Exits<'a>,
    passes: &'a Passes,
    graph: Graph<'a>,
    reader: Reader<'a>,
    moves: &'a [bool],
    /// The float variables whose results are read.
    read: Vec<usize>,
}

impl Iteration {
    pub fn recognize(source: &Function, node: Value, moves: &[bool]) -> Option<Self> {
        let Op::Loop(repeat) = &source[node].op else { return None };
        let exits = &Exits::new(source, repeat)?;
        let compares_floats =
            |&atom: &Value| source[atom].op.operands().iter().any(|&a| source[a].ty == Type::Float);
        if exits.leaving.len() > MOST_EXITS || !exits.atoms.iter().any(compares_floats) {
            return None;
        }
        let passes = &Passes::new(source, node, repeat, exits)?;
        let slot = |value: Value| match source[value].op {
            Op::Result(owner, slot) if owner == node && source[value].ty == Type::Float => {
                Some(slot as usize)
            }
            _ => None,
        };
        let uses = source.use_counts();
        let analysis = Analysis {
            moves,
            read: source
                .values()
                .filter(|value| uses[value.index()] > 0)
                .filter_map(slot)
                .collect(),
            source,
            repeat,
            exits,
            passes,
            graph: passes.function.graph(),
            reader: Reader::new(passes),
        };
        let exits: Vec<_> = exits.leaving.iter().map(|case| analysis.exit(case)).collect();
        exits
            .iter()
            .any(|exit| exit.convergence.is_some() || exit.remainder.is_some())
            .then_some(Self { exits })
    }
}

impl Analysis<'_> {
    fn exit(&self, case: &Case) -> Exit {
        let resolve = |&next: &Value| self.exits.resolve(next, std::slice::from_ref(case));
        let results: Vec<_> = self.repeat.body.results.iter().map(resolve).collect();
        let is_kept = |slot: usize| {
            [results[slot], self.passes.updates[slot]] == [self.repeat.carried[slot]; 2]
        };
        let tests = self.tests(case, &self.exits.continuing, Pass::Last);
        let alone = tests.chunks(1).filter(|_| tests.len() > 1);
        let convergence = [&tests[..]]
            .into_iter()
            .chain(alone)
            .find_map(|tests| self.convergence(tests, &results));
        Exit {
            case: case.clone(),
            written: (0..results.len()).filter(|&slot| !is_kept(slot)).collect(),
            remainder: self.remainder(tests, &results, convergence.as_ref()),
            convergence,
        }
    }

    fn remainder(
        &self,
        mut tests: Vec<Test>,
        results: &[Value],
        convergence: Option<&Convergence>,
    ) -> Option<(Vec<usize>, Continuation)> {
        tests.retain(|test| test.bound.is_some() && !test.is_one_sided);
        let mut slots = self.read.clone();
        slots.retain(|slot| convergence.is_none_or(|found| !found.slots.contains(slot)));
        if slots.is_empty() || !tests.iter().any(|test| self.moves[test.measure.index()]) {
            return None;
        }
        let results: Vec<_> = slots.iter().map(|&slot| results[slot]).collect();
        Some((slots, Continuation::new(self.passes, &tests, &results)?))
    }

    /// The tests that pass in a case. One that passes in all the `others` too is not why the loop ends.
    fn tests(&self, case: &Case, others: &[Case], pass: Pass) -> Vec<Test> {
        let mut tests = Vec::new();
        for (&atom, &holds) in case {
            if others.iter().all(|other| other.get(&atom) == Some(&holds)) {
                continue;
            }
            match self.repeat.carried.iter().position(|&variable| variable == atom) {
                Some(slot) if pass == Pass::Last => {
                    tests.extend(self.tests_behind(slot, holds).unwrap_or_default())
                }
                _ => tests.extend(self.test(atom, holds, pass)),
            }
        }
        tests
    }

    /// The tests with which the previous pass set a flag.
    fn tests_behind(&self, slot: usize, holds: bool) -> Option<Vec<Test>> {
        let cases = |wanted| {
            let mut cases = self.source.cases(self.repeat.body.results[slot], wanted)?;
            cases.retain(|case| self.exits.continuing.iter().any(|other| agree(case, other)));
            Some(cases)
        };
        let others = cases(!holds)?;
        cases(holds)?
            .iter()
            .map(|case| self.tests(case, &others, Pass::Previous))
            .find(|tests| !tests.is_empty())
    }

    fn test(&self, atom: Value, holds: bool, pass: Pass) -> Option<Test> {
        let Op::Binary(op, a, b) = self.source[atom].op else { return None };
        let (measure, bound) = match (op, holds) {
            _ if self.source[a].ty != Type::Float => return None,
            (Binary::Lt | Binary::Le, true) => (a, Some(b)),
            (Binary::Lt | Binary::Le, false) => (b, Some(a)),
            (Binary::Eq, true) | (Binary::Ne, false) => (a, None),
            _ => return None,
        };
        let copy = |pass: Pass| {
            let copy = match bound {
                Some(_) => self.passes.copy(pass, measure),
                None => self.passes.differences.get(&atom)?[pass as usize],
            };
            copy.filter(|&copy| self.reader.varies(copy))
        };
        let read = |copy| self.reader.of_norm(copy).unwrap_or_else(|| self.reader.of_signed(copy));
        let residual = read(copy(pass)?);
        let is_one_sided = residual.norms.is_empty() && bound.is_some();
        if is_one_sided && pass == Pass::Previous {
            return None;
        }
        let mut in_both_passes = Residual::default();
        for copy in [Pass::Previous, Pass::Last].into_iter().filter_map(copy) {
            in_both_passes.add(&read(copy));
        }
        Some(Test { atom, holds, measure, bound, is_one_sided, residual, in_both_passes })
    }

    /// `results` holds what the source gives each variable on this way out.
    fn convergence(&self, tests: &[Test], results: &[Value]) -> Option<Convergence> {
        let mut residual = Residual::default();
        let mut in_both_passes = Residual::default();
        for test in tests {
            residual.add(&test.residual);
            in_both_passes.add(&test.in_both_passes);
        }
        let components = Vec::from_iter(residual.components);
        if !(1..=MOST_UNKNOWNS).contains(&components.len()) {
            return None;
        }
        let cuts = [
            ReadPoint::NewIterates,
            ReadPoint::Iterates,
            ReadPoint::OldVariables,
            ReadPoint::Variables,
            ReadPoint::Results,
        ];
        let (cut, unknowns) = cuts
            .into_iter()
            .find_map(|cut| Some((cut, self.unknowns(cut, &components, results)?)))?;
        let is_read = |value: Value| unknowns.iter().any(|unknown| unknown.values[0] == value);
        let cone = self.graph.cone(&components, is_read);
        let data = self.data(&cone);
        if data.is_empty()
            && !cone
                .iter()
                .any(|&value| matches!(self.passes.function[value].op, Op::Lookup { .. }))
        {
            return None;
        }
        let is_stationary =
            unknowns.iter().all(|unknown| self.is_stationary(unknown.slot, &in_both_passes));
        let latest: Vec<_> = unknowns.iter().flat_map(|unknown| unknown.values.clone()).collect();
        let steps = self.graph.cone(&latest, |value| in_both_passes.norms.contains(&value));
        if !is_stationary && !data.is_subset(&self.data(&steps)) {
            return None;
        }
        let confirmation = if is_stationary || tests.iter().all(|test| test.bound.is_none()) {
            None
        } else {
            Some(Continuation::new(self.passes, tests, &[])?)
        };

        let root = |unknown: &Unknown| match (cut, self.passes.updates[unknown.slot]) {
            (ReadPoint::Results, _) => results[unknown.slot],
            (_, update) if cut == ReadPoint::NewIterates || results[unknown.slot] == update => {
                update
            }
            _ => self.repeat.carried[unknown.slot],
        };
        let (slots, outputs) = self.following(&latest, results).into_iter().unzip();
        Some(Convergence {
            tests: tests.to_vec(),
            confirmation,
            roots: unknowns.iter().map(root).collect(),
            residual: self.slice(
                components,
                unknowns.iter().map(|unknown| vec![unknown.values[0]]).collect(),
            ),
            slots,
            results: self
                .slice(outputs, unknowns.into_iter().map(|unknown| unknown.values).collect()),
        })
    }

    /// The unknowns at a cut, if the residual reads nothing else of the loop's and has a component for each.
    fn unknowns(
        &self,
        cut: ReadPoint,
        components: &[Value],
        results: &[Value],
    ) -> Option<Vec<Unknown>> {
        let Passes { updates, function, .. } = self.passes;
        let mut unknowns: Vec<Unknown> = Vec::new();
        for (slot, &variable) in self.repeat.carried.iter().enumerate() {
            let is_computed = !self.source[updates[slot]].op.is_leaf();
            let places = [
                (Pass::Previous, variable),
                (Pass::Last, variable),
                (Pass::Last, updates[slot]),
                (Pass::Last, results[slot]),
            ];
            let places = match cut {
                _ if self.source[variable].ty != Type::Float => continue,
                ReadPoint::NewIterates if is_computed && self.is_iterate(slot) => &places[2..3],
                ReadPoint::Iterates if is_computed && self.is_iterate(slot) => &places[1..3],
                ReadPoint::OldVariables => &places[..3],
                ReadPoint::Variables if is_computed => &places[1..3],
                ReadPoint::Results => &places[3..],
                _ => continue,
            };
            let values: Vec<_> = places
                .iter()
                .map(|&(pass, value)| self.passes.copy(pass, value))
                .collect::<Option<_>>()?;
            // A variable that merely stores the residual is no unknown of it.
            let is_stored = matches!(cut, ReadPoint::Variables | ReadPoint::Results)
                && (components.contains(&values[0]) || function[values[0]].op.is_leaf());
            if !is_stored
                && self.reader.varies(values[0])
                && unknowns.iter().all(|other| other.values[0] != values[0])
            {
                unknowns.push(Unknown { values, slot });
            }
        }
        let is_cut = |value: Value| unknowns.iter().any(|unknown| unknown.values[0] == value);
        let cone = self.graph.cone(components, is_cut);
        let is_complete = cone.iter().all(|&value| is_cut(value) || !self.passes.is_state(value));
        unknowns.retain(|unknown| cone.contains(&unknown.values[0]));
        (is_complete && unknowns.len() == components.len()).then_some(unknowns)
    }

    /// Whether a variable feeds the next pass, and is not just worked out from the new values of others that do.
    fn is_iterate(&self, slot: usize) -> bool {
        let copies = |values: &[Value]| -> Vec<_> {
            values.iter().filter_map(|&value| self.passes.copy(Pass::Previous, value)).collect()
        };
        let [variables, updates] =
            [&self.repeat.carried, &self.passes.updates].map(|values| copies(values));
        let changed: Vec<_> = (0..updates.len())
            .filter(|&i| updates[i] != variables[i])
            .map(|i| updates[i])
            .collect();
        let read = self.graph.cone(&changed, |_| false);
        let is_other = |value: Value| {
            value != updates[slot]
                && !self.passes.is_state(value)
                && (0..updates.len()).any(|i| updates[i] == value && read.contains(&variables[i]))
        };
        let own = self.graph.cone(&[updates[slot]], is_other);
        read.contains(&variables[slot]) && own.into_iter().any(|value| self.passes.is_state(value))
    }

    fn is_stationary(&self, slot: usize, residual: &Residual) -> bool {
        [Pass::Previous, Pass::Last].into_iter().any(|pass| {
            let [old, new] = [self.repeat.carried[slot], self.passes.updates[slot]]
                .map(|value| self.passes.copy(pass, value));
            old.zip(new)
                .is_some_and(|(old, new)| self.reader.is_stationary(old, new, &residual.components))
        })
    }

    /// The inputs, parameters and table entries of the source that some values of the two passes need.
    fn data(&self, values: &BTreeSet<Value>) -> BTreeSet<Value> {
        let origins: Vec<_> =
            values.iter().filter_map(|&value| self.passes.origin(value)).collect();
        let mut data = self.source.graph().cone(&origins, |_| false);
        data.retain(|&value| {
            let node = &self.source[value];
            node.ty == Type::Float
                && matches!(node.op, Op::Input(_) | Op::Parameter { .. } | Op::Lookup { .. })
        });
        data
    }

    /// Each variable whose result reads the unknowns and nothing else of the loop's, with that result.
    fn following(&self, unknowns: &[Value], results: &[Value]) -> Vec<(usize, Value)> {
        let follows = |(slot, &result): (usize, &Value)| {
            let copy = self
                .passes
                .copy(Pass::Last, result)
                .filter(|_| self.source[result].ty == Type::Float)?;
            let cone = self.graph.cone(&[copy], |value| unknowns.contains(&value));
            let is_free =
                cone.iter().all(|value| unknowns.contains(value) || !self.passes.is_state(*value));
            (is_free && unknowns.iter().any(|unknown| cone.contains(unknown)))
                .then_some((slot, copy))
        };
        results.iter().enumerate().filter_map(follows).collect()
    }

    fn slice(&self, results: Vec<Value>, unknowns: Vec<Vec<Value>>) -> Slice {
        let function = &self.passes.function;
        let slice = function
            .slice(&Region { statements: function.body.statements.clone(), results }, &unknowns);
        let origin = |read| {
            self.passes
                .origin(read)
                .expect("the unknowns stand for all that it reads of the loop's")
        };
        Slice { reads: slice.reads.into_iter().map(origin).collect(), ..slice }
    }
}
