//! Saad's flexible GMRES, with modified Gram-Schmidt and Givens rotations.

use quadrille_core::Vector;

use super::inner;
use super::krylov::{System, Watch, is_like};
use crate::{Error, Result};

const SUSPECT: &str = "the operator is singular, or it or the preconditioner gives NaN";

/// Vectors are made as iterations first need them.
pub(super) struct Gmres {
    restart: usize,
    /// The orthonormal basis.
    basis: Vec<Vector>,
    /// Its preconditioned vectors, in whose span the correction lies.
    directions: Vec<Vector>,
}

impl Gmres {
    pub(super) fn new(restart: usize) -> Self {
        Self { restart, basis: Vec::new(), directions: Vec::new() }
    }

    pub(super) fn solve(
        &mut self,
        system: System,
        x: &mut Vector,
        watch: &mut Watch,
    ) -> Result<()> {
        if self.restart == 0 {
            return Err(Error::invalid("GMRES cannot restart every 0 iterations; 30 is usual"));
        }
        self.basis.retain(|vector| is_like(vector, system.b));
        self.directions.retain(|vector| is_like(vector, system.b));
        (0..2).try_for_each(|index| slot(&mut self.basis, index, system.b).map(drop))?;
        system.check(self.basis.first_chunk_mut().expect("two were just made").each_mut())?;
        let mut iteration = 0;
        loop {
            let r = &mut self.basis[0];
            system.residual(x, r)?;
            let mut length = inner::norm(r)?;
            if (iteration == 0 || length == 0.0) && watch.is_done(iteration, length, SUSPECT)? {
                return Ok(());
            }
            let (mut problem, mut is_done) = (LeastSquares::new(length), false);
            while !is_done && problem.len() < self.restart {
                self.basis[problem.len()].scale(length.recip())?;
                let column = self.extend(system, problem.len())?;
                length = column[problem.len() + 1];
                iteration += 1;
                is_done = watch.is_done(iteration, problem.push(column), SUSPECT)?;
            }
            let directions = if system.m.is_some() { &self.directions } else { &self.basis };
            for (weight, direction) in problem.solution().into_iter().zip(directions) {
                x.axpy(weight, direction)?;
            }
            if is_done {
                return Ok(());
            }
        }
    }

    /// Makes the vector after `last`, not yet scaled, and returns the Hessenberg matrix's column.
    fn extend(&mut self, system: System, last: usize) -> Result<Vec<f64>> {
        slot(&mut self.basis, last + 1, system.b)?;
        let (known, [next, ..]) = self.basis.split_at_mut(last + 1) else {
            unreachable!("the next vector was just made")
        };
        match system.m {
            Some(m) => {
                let direction = slot(&mut self.directions, last, system.b)?;
                m.apply(&known[last], direction)?;
                system.a.apply(direction, next)?;
            }
            None => system.a.apply(&known[last], next)?,
        }
        let mut column = Vec::with_capacity(last + 2);
        for vector in &*known {
            let overlap = inner::dot(vector, next)?;
            next.axpy(-overlap, vector)?;
            column.push(overlap);
        }
        column.push(inner::norm(next)?);
        Ok(column)
    }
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

impl LeastSquares {
    fn new(residual: f64) -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), right: vec![residual] }
    }

    fn len(&self) -> usize {
        self.columns.len()
    }

    /// Adds a column, and returns the new least residual.
    fn push(&mut self, mut column: Vec<f64>) -> f64 {
        let rotate = |pair: &mut [f64], (cos, sin): (f64, f64)| {
            (pair[0], pair[1]) = (cos * pair[0] + sin * pair[1], cos * pair[1] - sin * pair[0]);
        };
        self.rotations.iter().enumerate().for_each(|(at, &turn)| rotate(&mut column[at..], turn));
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

    fn solution(mut self) -> Vec<f64> {
        self.right.pop();
        for (at, column) in self.columns.iter().enumerate().rev() {
            self.right[at] /= column[at];
            (0..at).for_each(|row| self.right[row] -= column[row] * self.right[at]);
        }
        self.right
    }
}
