//! The last two passes of a loop, as a function with no loop around them.
//!
//! A test may read the iterate that its pass starts from, the one that it makes, or a residual that the
//! pass before it stored. With two passes laid end to end, all of these are plain statements.

use std::collections::BTreeMap;

use super::exits::Exits;
use crate::build::replay::Replay;
use crate::{Binary, Builder, Function, Loop, Op, Type, Value};

/// One of the two passes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Previous,
    Last,
}

pub(super) struct Passes {
    /// Its inputs are the loop's variables before the previous pass, and then `outside`.
    pub function: Function,
    /// The values of the source that the loop reads.
    pub outside: Vec<Value>,
    /// What the source gives each variable in a pass after which the loop goes on.
    pub updates: Vec<Value>,
    /// The variables before the previous pass, and then before the last.
    pub variables: Vec<Value>,
    /// For each of the loop's atoms that tests two floats for equality, their difference in each pass.
    pub differences: BTreeMap<Value, [Option<Value>; 2]>,
    /// The copy of each of the source's values in each pass.
    copies: Vec<Vec<Option<Value>>>,
}

impl Passes {
    pub fn new(source: &Function, node: Value, repeat: &Loop, exits: &Exits) -> Option<Self> {
        let updates: Vec<_> = repeat
            .body
            .results
            .iter()
            .map(|&next| exits.resolve(next, &exits.continuing))
            .collect();
        let mut builder = Builder::like(source);
        let mut state: Vec<_> = repeat
            .carried
            .iter()
            .map(|&variable| builder.input("state", source[variable].ty))
            .collect();
        let mut given = vec![None; source.nodes.len()];
        let mut outside = Vec::new();
        for value in source.read_by_loop(node) {
            given[value.index()] = Some(match source[value].op {
                Op::Constant(scalar) => builder.constant(scalar),
                _ => {
                    outside.push(value);
                    builder.input("given", source[value].ty)
                }
            });
        }
        // Whatever the exits guard is computed anyway, and so can be read from anywhere.
        let is_exit = |value: Value| matches!(&source[value].op, Op::If(branch) if value < node && exits.governs(branch.condition));
        let flattened: Vec<_> = source.values().map(is_exit).collect();
        let mut copies = Vec::new();
        let mut variables = Vec::new();
        for _ in [Pass::Previous, Pass::Last] {
            let mut replay = Replay::new(source);
            replay.copies.clone_from(&given);
            replay.flattened.clone_from(&flattened);
            for (variable, &value) in repeat.carried.iter().zip(&state) {
                replay.copies[variable.index()] = Some(value);
            }
            variables.extend(&state);
            replay.region(&mut builder, &repeat.body);
            state = updates
                .iter()
                .map(|update| replay.copies[update.index()])
                .collect::<Option<_>>()?;
            copies.push(replay.copies);
        }
        let mut differences = BTreeMap::new();
        for &atom in &exits.atoms {
            if let Op::Binary(Binary::Eq | Binary::Ne, a, b) = source[atom].op
                && source[a].ty == Type::Float
            {
                let difference = |pass: usize| {
                    Some(builder.sub(copies[pass][a.index()]?, copies[pass][b.index()]?))
                };
                differences.insert(atom, [0, 1].map(difference));
            }
        }
        Some(Self {
            function: builder.unpruned(),
            outside,
            updates,
            variables,
            differences,
            copies,
        })
    }

    /// The copy of one of the source's values, unless that pass is known not to reach it.
    pub fn copy(&self, pass: Pass, value: Value) -> Option<Value> {
        self.copies[pass as usize][value.index()]
    }

    /// Whether a value is one of the variables before the previous pass.
    pub fn is_state(&self, value: Value) -> bool {
        matches!(self.function[value].op, Op::Input(input) if (input as usize) < self.updates.len())
    }

    /// The value of the source that an input stands for, unless it is a variable.
    pub fn origin(&self, value: Value) -> Option<Value> {
        let Op::Input(input) = self.function[value].op else { return None };
        Some(self.outside[(input as usize).checked_sub(self.updates.len())?])
    }
}
