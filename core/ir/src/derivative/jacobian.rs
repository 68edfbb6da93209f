//! The whole Jacobian at a point, with each distinct entry computed once.

use quadrille_base::Result;
use rustc_hash::FxHashMap;

use super::fingerprint::{Residue, fingerprints};
use super::forward::{Forward, Loops, Seeds};
use super::term::Term;
use crate::{Function, Scalar};

/// One entry of a `Jacobian`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Entry {
    /// Zero at every point.
    Zero,
    /// The same number, not zero, at every point.
    Constant(f64),
    /// An output of `Jacobian::function`.
    Output {
        /// Which output.
        index: usize,
        /// Whether the entry is its opposite.
        negated: bool,
    },
}

/// The derivative of each output of a function with respect to each of some inputs.
#[derive(Clone, Debug)]
pub struct Jacobian {
    /// Computes the distinct entries. It has the original's inputs, parameters and status.
    pub function: Function,
    /// A row for each output, with an entry for each chosen input.
    pub entries: Vec<Vec<Entry>>,
}

impl Function {
    /// The Jacobian with respect to some float inputs. If the function is linear in them, this is
    /// its matrix, which does not read them.
    ///
    /// Entries that are equal or opposite as identities of real numbers are merged, so symmetry is
    /// found however the function was written.
    ///
    /// # Errors
    /// As [`Function::tangent`].
    #[doc(hidden)]
    pub fn jacobian(&self, inputs: &[usize]) -> Result<Jacobian> {
        let (mut builder, arguments) = self.restart();
        // Expanded, a loop hides only its own partial derivatives from the search for identities.
        let mut seeds = Seeds::new(self, &arguments, inputs.len(), Loops::Expand);
        for (direction, &input) in inputs.iter().enumerate() {
            let tangents = &mut seeds.inputs[input].tangents;
            tangents.resize(inputs.len(), None);
            tangents[direction] = Some(Term::new(builder.float(1.0)));
        }
        let rows: Vec<Vec<_>> = (Forward::run_whole(&mut builder, self, seeds)?.iter())
            .map(|row| {
                (0..inputs.len()).map(|k| Term::total(&mut builder, row.tangent(k))).collect()
            })
            .collect();

        let prints = fingerprints(builder.function());
        let mut distinct = FxHashMap::from_iter([(Residue::ZERO, Entry::Zero)]);
        let mut entries = vec![Vec::new(); rows.len()];
        for (i, row) in rows.iter().enumerate() {
            for (&value, &input) in row.iter().zip(inputs) {
                let print = prints[value.index()];
                let entry = match (distinct.get(&print), builder.known(value)) {
                    (Some(Entry::Zero), _) => Entry::Zero,
                    (_, Some(Scalar::Float(x))) => Entry::Constant(x),
                    (Some(&entry), _) => entry,
                    (None, _) => {
                        let index = builder.function().outputs.len();
                        let name =
                            format!("d{}_d{}", self.outputs[i].name, self.inputs[input].name);
                        builder.output(&name, value);
                        distinct.insert(-print, Entry::Output { index, negated: true });
                        distinct.insert(print, Entry::Output { index, negated: false });
                        distinct[&print]
                    }
                };
                entries[i].push(entry);
            }
        }
        Ok(Jacobian { function: builder.finish(), entries })
    }

    /// A function that is linear in `inputs`, rewritten to form its matrix and multiply by it.
    pub(crate) fn matrix_form(&self, inputs: &[usize]) -> Result<Self> {
        let Jacobian { function, entries } = self.jacobian(inputs)?;
        let (mut builder, arguments) = self.restart();
        let matrix = builder.inline(&function, &arguments, &self.block_numbers());
        builder.fail_on(matrix.status);
        for (port, row) in self.outputs.iter().zip(entries) {
            let mut sum = None;
            for (entry, &input) in row.into_iter().zip(inputs) {
                let term = Term::new(arguments[input]);
                let (term, factor) = match entry {
                    Entry::Zero => continue,
                    Entry::Constant(x) => (term, builder.float(x)),
                    Entry::Output { index, negated: false } => (term, matrix.outputs[index]),
                    Entry::Output { index, negated: true } => {
                        (term.negated(), matrix.outputs[index])
                    }
                };
                let term = term.scaled(&mut builder, factor);
                sum = Term::sum(&mut builder, sum, term);
            }
            let sum = Term::total(&mut builder, sum);
            builder.output(&port.name, sum);
        }
        Ok(builder.finish())
    }
}
