//! Saad's flexible GMRES, with modified Gram-Schmidt and Givens rotations.
//!
//! It minimises the scaled residual, so its basis holds residuals times their weights.

use quadrille_core::field::Stored;
use quadrille_core::{Backend, Norm, Pointwise, Vector, qfunction};

use super::pass::{Next, Pass};
use super::{System, is_like};
use crate::{Error, Result};

/// Where no more than this share of a new vector lies outside the basis, it is orthogonalised again. The basis
/// would otherwise lose its independence under a strong preconditioner, and the residual would stop falling.
const CANCELLED: f64 = 0.01;

/// The share of a new vector that must lie outside the basis for the pass to go on.
const SPANNED: f64 = 1e-13;

/// Vectors are made as iterations first need them.
pub(super) struct Gmres {
    restart: usize,
    /// The orthonormal basis.
    basis: Vec<Vector>,
    /// Its preconditioned vectors, in whose span the correction lies.
    directions: Vec<Vector>,
    unweigh: Option<(Backend, Pointwise)>,
}

impl Gmres {
    pub(super) fn new(restart: usize) -> Self {
        Self { restart, basis: Vec::new(), directions: Vec::new(), unweigh: None }
    }

    pub(super) fn run(
        &mut self,
        system: System,
        vectors: &mut [Vector; 3],
        x: &mut Vector,
        pass: &mut Pass,
    ) -> Result<()> {
        if self.restart == 0 {
            return Err(Error::invalid("GMRES cannot restart every 0 iterations; 30 is usual"));
        }
        self.basis.retain(|vector| is_like(vector, system.b));
        self.directions.retain(|vector| is_like(vector, system.b));
        let [r, scratch, _] = vectors;
        if let Some(weights) = pass.weights()? {
            r.multiply(weights)?;
        }
        loop {
            slot(&mut self.basis, 0, r)?.copy_from(r)?;
            let mut length = r.norm(Norm::Two)?;
            let mut problem = LeastSquares::new(length);
            // The weights of the directions that x has taken in so far.
            let mut taken = Vec::new();
            while problem.len() < self.restart {
                self.basis[problem.len()].scale(length.recip())?;
                let column = self.extend(system, pass.weights()?, problem.len(), scratch)?;
                length = column[problem.len() + 1];
                // What is left of the new vector would be rounding, and not orthogonal to the others.
                let is_spanned = length <= SPANNED * norm(&column);
                let next = pass.look(1, problem.push(column));
                if next == Next::ShowStep {
                    self.add(&mut taken, problem.solution(problem.len() - 1), x)?;
                    scratch.fill(0.0)?;
                    self.add(&mut taken, problem.solution(problem.len()), scratch)?;
                    x.axpy(1.0, scratch)?;
                    if pass.accepts(x, 1.0, scratch)? || is_spanned {
                        return Ok(());
                    }
                } else if next == Next::Stop || is_spanned {
                    return self.add(&mut taken, problem.solution(problem.len()), x);
                }
            }
            self.add(&mut taken, problem.solution(problem.len()), x)?;
            // The recurrence's own residual, since the true one would bring fresh rounding into each cycle.
            self.basis[self.restart].scale(length.recip())?;
            r.fill(0.0)?;
            for (weight, vector) in problem.residual().into_iter().zip(&self.basis) {
                r.axpy(weight, vector)?;
            }
        }
    }

    /// Adds to `x` what the directions give with these `weights` beyond those that were `taken`.
    fn add(&self, taken: &mut Vec<f64>, weights: Vec<f64>, x: &mut Vector) -> Result<()> {
        taken.resize(weights.len(), 0.0);
        for ((new, old), direction) in weights.iter().zip(&*taken).zip(&self.directions) {
            if new != old {
                x.axpy(new - old, direction)?;
            }
        }
        *taken = weights;
        Ok(())
    }

    /// Makes the vector after `last`, not yet scaled, and returns the Hessenberg matrix's column.
    fn extend(
        &mut self,
        system: System,
        weights: Option<&Vector>,
        last: usize,
        scratch: &mut Vector,
    ) -> Result<Vec<f64>> {
        slot(&mut self.basis, last + 1, system.b)?;
        let (known, [next, ..]) = self.basis.split_at_mut(last + 1) else {
            unreachable!("the next vector was just made")
        };
        let mut residual = &known[last];
        if let Some(weight) = weights {
            let backend = weight.backend();
            let kernel = match self.unweigh.take().filter(|(own, _)| own == backend) {
                Some(kept) => kept,
                None => (backend.clone(), Pointwise::new(backend, &unweigh::qfunction()?)?),
            };
            self.unweigh.insert(kernel).1.apply(unweigh::Vectors {
                weight,
                v: residual,
                out: scratch,
            })?;
            residual = scratch;
        }
        let direction = slot(&mut self.directions, last, system.b)?;
        match system.m {
            Some(m) => m.apply(residual, direction)?,
            None => direction.copy_from(residual)?,
        }
        system.a.apply(direction, next)?;
        if let Some(weights) = weights {
            next.multiply(weights)?;
        }
        let mut column = vec![0.0; last + 2];
        for _ in 0..2 {
            for (vector, entry) in known.iter().zip(&mut column) {
                let overlap = vector.dot(next)?;
                next.axpy(-overlap, vector)?;
                *entry += overlap;
            }
            column[last + 1] = next.norm(Norm::Two)?;
            if column[last + 1] >= CANCELLED * norm(&column) {
                break;
            }
        }
        Ok(column)
    }
}

fn norm(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| value.hypot(sum))
}

#[qfunction]
fn unweigh(weight: Stored<f64>, v: Stored<f64>) -> Stored<f64> {
    Stored(if weight.0 == 0.0 { 0.0 } else { v.0 / weight.0 })
}

fn slot<'a>(vectors: &'a mut Vec<Vector>, index: usize, like: &Vector) -> Result<&'a mut Vector> {
    if index == vectors.len() {
        vectors.push(Vector::zeros(like.backend(), like.len())?);
    }
    Ok(&mut vectors[index])
}

/// The least |β e₁ − H y|, with H kept triangular by rotations as it gains columns.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    rotations: Vec<(f64, f64)>,
    right: Vec<f64>,
}

fn rotate(pair: &mut [f64], (cos, sin): (f64, f64)) {
    let [a, b] = [pair[0], pair[1]];
    pair[..2].copy_from_slice(&[cos * a + sin * b, cos * b - sin * a]);
}

impl LeastSquares {
    fn new(residual: f64) -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), right: vec![residual] }
    }

    fn len(&self) -> usize {
        self.columns.len()
    }

    /// Adds a column, and returns the new least residual.
    fn push(&mut self, mut column: Vec<f64>) -> f64 {
        for (at, &turn) in self.rotations.iter().enumerate() {
            rotate(&mut column[at..], turn);
        }
        let last = self.len();
        let length = column[last].hypot(column[last + 1]);
        let turn = (column[last] / length, column[last + 1] / length);
        rotate(&mut column[last..], turn);
        self.right.push(0.0);
        rotate(&mut self.right[last..], turn);
        self.rotations.push(turn);
        self.columns.push(column);
        self.right[last + 1].abs()
    }

    /// The best y with only the first `count` columns.
    fn solution(&self, count: usize) -> Vec<f64> {
        let mut y = self.right[..count].to_vec();
        for (at, column) in self.columns[..count].iter().enumerate().rev() {
            y[at] /= column[at];
            for row in 0..at {
                y[row] -= column[row] * y[at];
            }
        }
        y
    }

    /// β e₁ − H y for the best y.
    fn residual(&self) -> Vec<f64> {
        let mut residual = vec![0.0; self.len() + 1];
        residual[self.len()] = self.right[self.len()];
        for (at, &(cos, sin)) in self.rotations.iter().enumerate().rev() {
            rotate(&mut residual[at..], (cos, -sin));
        }
        residual
    }
}
