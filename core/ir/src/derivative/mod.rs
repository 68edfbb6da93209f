//! Derivatives of a function.
//!
//! Forward mode ([`forward`]) is the only pass that knows calculus. It leaves a function that is
//! linear in its directions and made of sums, scalings and choices, which [`reverse`] transposes
//! and whose matrix [`jacobian`] reads off.
//!
//! The chain rule alone goes wrong where code iterates, passes through a kink or nears overflow. So
//! the function is first rewritten in those places ([`model`]).
//!
//! A derivative has no plain Rust twin to match bit for bit, so these passes use algebra: they drop
//! `x * 0` and `x + 0`, and regroup products.

mod eigen;
mod fingerprint;
mod forward;
mod jacobian;
mod kinks;
mod loops;
mod model;
mod overflow;
mod partials;
mod poles;
mod regroup;
mod reverse;
mod roots;
mod term;
#[cfg(test)]
mod tests;

pub use jacobian::Entry;

use super::{Block, Builder, Function, Op, Port, Type, Value};
use crate::build::replay::Replay;
use forward::{Dual, Forward, Loops, Seeds};
use quadrille_base::{Error, Result};
use term::Term;

impl Function {
    /// The Jacobian-vector product with respect to some float inputs and parameter arguments.
    ///
    /// After the function's own inputs comes a direction for each of `inputs`, and after its own
    /// parameter arguments a direction, laid out alike, for each of `blocks`. The outputs are the
    /// tangents of the function's. It refuses wherever the function does.
    ///
    /// # Errors
    /// If a tangent reaches a host closure, or a helper whose rule cannot carry it.
    #[doc(hidden)]
    pub fn tangent(&self, inputs: &[usize], blocks: &[u32]) -> Result<Self> {
        self.tangent_with(inputs, blocks, Loops::Carry)
    }

    fn tangent_with(&self, inputs: &[usize], blocks: &[u32], loops: Loops) -> Result<Self> {
        let (mut builder, arguments) = self.restart();
        let mut seeds = Seeds::new(self, &arguments, 1, loops);
        for &input in inputs {
            let port = &self.inputs[input];
            assert_eq!(port.ty, Type::Float, "only a float has a tangent");
            let direction = builder.input(&format!("d{}", port.name), Type::Float);
            seeds.inputs[input].tangents = vec![Some(Term::new(direction))];
        }
        for &block in blocks {
            let Block { name, words } = &self.blocks[block as usize];
            let direction = Block { name: format!("d{name}").into(), words: words.clone() };
            seeds.blocks[block as usize].direction = Some(builder.block(direction));
        }
        let outputs = Forward::run_whole(&mut builder, self, seeds)?;
        for (port, output) in self.outputs.iter().zip(outputs) {
            let tangent = Term::total(&mut builder, output.tangent(0));
            builder.output(&format!("d{}", port.name), tangent);
        }
        Ok(builder.finish())
    }

    /// The product of the transposed Jacobian, with respect to some float inputs, and a vector.
    ///
    /// After the function's own inputs comes a weight for each of its outputs, and there is an
    /// output for each of `inputs`. A function that is linear in them no longer reads them, so this
    /// is then its transpose. With one output and a weight of 1, it is the gradient.
    ///
    /// # Errors
    /// As [`Function::tangent`].
    #[doc(hidden)]
    pub fn adjoint(&self, inputs: &[usize]) -> Result<Self> {
        let tangent = self.tangent_with(inputs, &[], Loops::Expand)?;
        let (mut builder, arguments) = self.restart();
        let weights: Vec<_> = (self.outputs.iter())
            .map(|port| builder.input(&format!("d{}", port.name), Type::Float))
            .collect();
        let results = reverse::transpose(&mut builder, &tangent, &arguments, &weights);
        for (&input, result) in inputs.iter().zip(results) {
            builder.output(&format!("d{}", self.inputs[input].name), result);
        }
        Ok(builder.finish())
    }

    /// As [`Function::adjoint`], with a further output for each float word of each of `blocks`.
    #[doc(hidden)]
    pub fn adjoint_with_parameters(&self, inputs: &[usize], blocks: &[u32]) -> Result<Self> {
        if blocks.is_empty() {
            return self.adjoint(inputs);
        }
        let linear = self.tangent_by_words(inputs, blocks)?;
        let adjoint = linear.adjoint(&Vec::from_iter(self.inputs.len()..linear.inputs.len()))?;
        let (mut builder, mut arguments) = self.restart();
        arguments.resize(linear.inputs.len(), builder.float(0.0));
        arguments.extend(linear.outputs.iter().map(|port| builder.input(&port.name, Type::Float)));
        Ok(Replay::new(&adjoint).finish(builder, &arguments))
    }

    /// As [`Function::tangent`], but each float word of `blocks` has an input for its direction,
    /// and tables do not move.
    #[doc(hidden)]
    pub fn tangent_by_words(&self, inputs: &[usize], blocks: &[u32]) -> Result<Self> {
        let tangent = self.tangent(inputs, blocks)?;
        let (mut builder, mut arguments) = self.restart();
        let directions = &tangent.inputs[self.inputs.len()..];
        arguments.extend(directions.iter().map(|port| builder.input(&port.name, port.ty)));
        let zero = builder.float(0.0);
        let mut direction = |word: &Port| match word.ty {
            Type::Float => builder.input(&word.name, Type::Float),
            _ => zero,
        };
        let words: Vec<Vec<_>> = (tangent.blocks[self.blocks.len()..].iter())
            .map(|block| block.words.iter().map(&mut direction).collect())
            .collect();
        let moving = |block: u32| (block as usize).checked_sub(self.blocks.len());
        let mut replay = Replay::new(&tangent);
        for (node, copy) in tangent.nodes.iter().zip(&mut replay.copies) {
            *copy = match node.op {
                Op::Parameter { block, word } => moving(block).map(|b| words[b][word as usize]),
                Op::Lookup { block, .. } => moving(block).map(|_| zero),
                _ => None,
            };
        }
        Ok(replay.finish(builder, &arguments))
    }

    /// A function that is linear in `inputs`, rewritten so that they pass through no loop and
    /// meet each run of scalings as one.
    pub(super) fn linear_form(&self, inputs: &[usize]) -> Result<Self> {
        let (mut builder, arguments) = self.restart();
        let mut seeds = Seeds::new(self, &arguments, 1, Loops::Expand);
        for &input in inputs {
            let tangents = vec![Some(Term::new(arguments[input]))];
            seeds.inputs[input] = Dual { value: builder.float(0.0), tangents };
        }
        let outputs = Forward::run_whole(&mut builder, self, seeds)?;
        for (port, output) in self.outputs.iter().zip(outputs) {
            let value = Term::total(&mut builder, output.tangent(0));
            builder.output(&port.name, value);
        }
        Ok(builder.finish())
    }

    /// Starts a function with the same name, inputs, parameter arguments and failures.
    pub(super) fn restart(&self) -> (Builder, Vec<Value>) {
        let mut builder = Builder::like(self);
        let inputs = self.inputs.iter().map(|port| builder.input(&port.name, port.ty)).collect();
        (builder, inputs)
    }

    /// The number of each parameter argument, in order.
    #[doc(hidden)]
    pub fn block_numbers(&self) -> Vec<u32> {
        (0..self.blocks.len() as u32).collect()
    }
}

fn refuse(function: &str, reason: &str) -> Error {
    Error::translation(function.into(), reason.into())
}
