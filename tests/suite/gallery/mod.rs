//! The gallery, and derivatives of QFunctions.
//!
//! Each entry's plain function is checked against closed forms. Every backend is then checked against
//! the plain function, and every derivative against finite differences.

mod derivatives;
mod engineering;
mod fluids;
mod forms;
mod laws;
mod linearized;
mod methods;
mod natural;
mod small_strain;
mod solids;
mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille::gallery::Entry;
use quadrille::ir::{Block, Parameters};
use quadrille::{Backend, Mode, ParameterSource, Pointwise, QFunction, Role, Vector};

use crate::harness::Outcome;

/// The numbers of each argument by name: a field's in the layout of a `Pointwise`, or a parameter's.
type Data = BTreeMap<String, Vec<f64>>;

/// A parameter that holds nothing but floats, whatever its type.
struct Floats(Block, Vec<f64>);

impl ParameterSource for Floats {
    fn block(&self) -> Block {
        self.0.clone()
    }

    fn encode(&self, encoded: &mut Parameters) -> quadrille::Result<()> {
        encoded.words = self.1.iter().map(|x| x.to_bits()).collect();
        Ok(())
    }

    fn handle(&self) -> Arc<dyn ParameterSource> {
        Arc::new(Self(self.0.clone(), self.1.clone()))
    }
}

fn oracle() -> Outcome<Backend> {
    Ok(Backend::new("/cpu/self/ref")?)
}

/// An entry's sample of everything that it reads.
fn sample(entry: &Entry, points: usize) -> Outcome<Data> {
    let sample = entry.sample(&oracle()?, points)?;
    let mut inputs = sample.inputs.iter();
    let mut outputs = sample.outputs.iter();
    let mut parameters = sample.parameters.iter();
    let mut data = Data::new();
    for argument in entry.qfunction()?.arguments() {
        let values = match argument.role {
            Role::Input => inputs.next().ok_or("an input is missing")?.to_vec()?,
            Role::Parameter => {
                let mut encoded = Parameters::default();
                parameters.next().ok_or("a parameter is missing")?.encode(&mut encoded)?;
                encoded.words.into_iter().map(f64::from_bits).collect()
            }
            _ => outputs.next().ok_or("an output is missing")?.to_vec()?,
        };
        if argument.role != Role::Output {
            data.insert(argument.name.to_string(), values);
        }
    }
    Ok(data)
}

/// Applies a function alone, and gives what it writes.
fn run(backend: &Backend, function: &QFunction, data: &Data, points: usize) -> Outcome<Data> {
    let mut blocks = function.ir().ok_or("it has no IR")?.blocks().iter();
    let mut inputs = Vec::new();
    let mut parameters = Vec::new();
    let mut outputs = Vec::new();
    for argument in function.arguments() {
        let values = || &data[&*argument.name];
        let points =
            if argument.parts.iter().all(|part| part.mode == Mode::Sum) { 1 } else { points };
        match argument.role {
            Role::Input => inputs.push(Vector::from_slice(backend, values())?),
            Role::Parameter => {
                parameters
                    .extend(blocks.next().map(|block| Floats(block.clone(), values().clone())));
            }
            Role::State => outputs.push((&argument.name, Vector::from_slice(backend, values())?)),
            _ => {
                outputs.push((&argument.name, Vector::zeros(backend, points * argument.scalars())?))
            }
        }
    }
    Pointwise::new(backend, function)?.apply_slices(
        &Vec::from_iter(&inputs),
        &Vec::from_iter(parameters.iter().map(|floats| floats as &dyn ParameterSource)),
        &mut Vec::from_iter(outputs.iter_mut().map(|(_, vector)| vector)),
    )?;
    outputs.iter().map(|(name, vector)| Ok((name.to_string(), vector.to_vec()?))).collect()
}

fn data<const N: usize>(arguments: [(&str, &[f64]); N]) -> Data {
    arguments.into_iter().map(|(name, values)| (name.into(), values.into())).collect()
}

/// Asserts that two numbers agree to `tolerance`, relative to the expected one or to 1 if that is 0.
#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let scale = if expected == 0.0 { 1.0 } else { expected.abs() };
    assert!(
        (found - expected).abs() <= tolerance * scale,
        "found {found:e}, expected {expected:e}"
    );
}
