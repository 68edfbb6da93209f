//! The sparse direct solver, between an operator and the factorisation of its matrix.

mod gather;

use std::sync::Arc;

use quadrille_core::{HostMatrix, Norm, Operator, Vector, ensure_host_memory, ensure_node_memory};
use quadrille_direct::{Inverse, Kind, Matrix, Summary};

use self::gather::Gather;
use super::choice::RESTART;
use super::convergence::Components;
use super::problem::ensure_solvable;
use super::{Krylov, LinearOperator, Preconditioner, Report, ensure_lengths};
use crate::{Error, Result};

/// A matrix whose scaled pivots are all above this is not singular.
const SUSPECT_PIVOT: f64 = 1e-6;

/// What is added to the scaled diagonal of an operator that leaves gradients, or curls, free.
const GAUGE_SHIFT: f64 = 1e-8;

/// The iterations that refine a solution. More than two or three are needed only for modes whose digits
/// the matrix has lost.
pub(super) const REFINEMENTS: usize = 100;

/// The factors of a linear operator's sparse matrix: Cholesky, symmetric indefinite or LU, whichever is
/// the cheapest that suits, in complex numbers if the operator is complex.
///
/// The matrix is assembled where the backend computes, and factored by the host's threads. On several
/// ranks the first one factors it all. The memory is predicted first, and if it cannot be had the error is
/// `OutOfMemory`, with the bytes. [`Preconditioner::update`] factors new values with the old analysis.
///
/// As a [`LinearOperator`] it solves once with the factors, as a preconditioner should. [`Direct::solve`]
/// refines that against the operator itself, since a sum of stiff and soft entries has lost the soft ones'
/// digits before it is factored.
///
/// ```
/// # use quadrille_cpu as _;
/// # use quadrille_core::{Backend, Cell, Operator, field::Grad, qfunction};
/// # use quadrille_fem::{FunctionSpace, Mesh, solve::Direct};
/// # #[qfunction] fn laplace(u: Grad<2>) -> Grad<2> { u }
/// # let backend = Backend::new("/cpu/self")?;
/// let space = FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Triangle, 4)?, 2)?.with_fixed(["xmin"])?;
/// let a = Operator::new(&backend, laplace::Fields { u: &space, out: &space })?;
/// let direct = Direct::new(&a)?;
/// for power in [1, 2] {
///     let exact = move |[x, _, _]: [f64; 3]| x.powi(power);
///     let mut u = space.zeros()?;
///     direct.solve(&a.applied(&space.interpolate(exact)?)?, &mut u)?;
///     assert!(space.l2_error(&u, exact)? < 1e-13);
/// }
/// # Ok::<(), quadrille_fem::Error>(())
/// ```
pub struct Direct {
    operator: Operator,
    components: Arc<Components>,
    /// That of this rank's cells.
    matrix: HostMatrix,
    gather: Option<Gather>,
    /// The component of each unknown that this rank factors.
    groups: Vec<u32>,
    solver: quadrille_direct::Solver,
    /// Absent if the last factorisation failed.
    summary: Option<Summary>,
    is_gauged: bool,
}

impl Direct {
    /// Factors an operator's linear part. If that is singular, the error is [`Error::Singular`].
    pub fn new(operator: &Operator) -> Result<Self> {
        ensure_solvable(operator, None)?;
        let components =
            Components::of(Some(operator), operator.backend(), operator.input_len(), None)?;
        let mut direct = Self::assembled(operator, &components)?;
        direct.factor_regular().map(|()| direct)
    }

    /// Solves A x = b, where A is the operator's linear part, to the default tolerance of [`Krylov`].
    pub fn solve(&self, b: &Vector, x: &mut Vector) -> Result<Report> {
        let mut refinement = Krylov::gmres(RESTART[0]).max_iterations(REFINEMENTS);
        let mut report = refinement.solve(&self.operator, self, b, x)?;
        report.solver = self.to_string();
        Ok(report)
    }

    /// The memory that the factors take, on the rank that has them.
    pub fn bytes(&self) -> usize {
        self.summary.map_or(0, |summary| summary.bytes)
    }

    /// With no factors yet.
    pub(super) fn assembled(operator: &Operator, components: &Arc<Components>) -> Result<Self> {
        let operator = operator.linear_part()?;
        let labels = components.of_entries();
        let (matrix, gather, labels) = match operator.backend().communicator() {
            None => (HostMatrix::new(&operator)?, None, labels),
            Some(world) => {
                let part = operator.rank_part()?;
                let matrix = HostMatrix::new(&part.operator);
                world.agree(matrix.as_ref().map(drop).map_err(Clone::clone))?;
                let gather = Gather::new(world, part, operator.input_len())?;
                let labels = gather.collect(&labels)?;
                (matrix?, Some(gather), labels)
            }
        };
        let groups = labels.into_iter().map(|label| label as u32).collect();
        let components = components.clone();
        Ok(Self {
            operator,
            components,
            matrix,
            gather,
            groups,
            solver: Default::default(),
            summary: None,
            is_gauged: false,
        })
    }

    /// Factors the matrix as it is now, singular or not.
    pub(super) fn factor(&mut self) -> Result<()> {
        self.summary = None;
        let Self { matrix, gather, groups, solver, .. } = self;
        let shift = if self.is_gauged { GAUGE_SHIFT } else { 0.0 };
        let threads = self.operator.backend().threads();
        let ensure = if gather.is_some() { ensure_node_memory } else { ensure_host_memory };
        let mut factor = |starts: &[usize], columns: &[u32], values: Vec<f64>| {
            let matrix = Matrix { starts, columns, values, groups };
            let fits = |bytes| ensure(bytes).is_ok();
            threads.install(|| solver.factor(matrix, shift, &fits))
        };
        let outcome = match gather {
            None => factor(&matrix.pattern.starts, &matrix.pattern.columns, matrix.values()?),
            Some(gather) => {
                let (starts, columns, values) = gather.matrix(matrix)?;
                gather.share(factor(&starts, &columns, values))?
            }
        };
        self.summary = Some(outcome.map_err(|error| {
            match error {
                quadrille_direct::Error::OutOfMemory(bytes) => {
                    quadrille_core::Error::OutOfMemory { bytes, place: "host".into() }.into()
                }
                quadrille_direct::Error::NotFinite => Report::default()
                    .into_error("the factorisation", "the operator's matrix holds NaN or infinity"),
            }
        })?);
        Ok(())
    }

    /// Factors the matrix, and refuses an operator that is singular beyond its declared null space.
    pub(super) fn factor_regular(&mut self) -> Result<()> {
        self.factor()?;
        if self.is_gauged || !self.is_singular()? {
            return Ok(());
        }
        // A vector potential is only ever known up to a gradient, and any one of them will do.
        let mut fields = self.components.fields();
        self.is_gauged = fields.len() == 1 && fields.all(|field| field.is_vector_element);
        drop(fields);
        if self.is_gauged { self.factor() } else { Err(Error::Singular) }
    }

    /// Whether the operator leaves a gauge free, so that only some right-hand sides have a solution.
    pub(super) fn is_gauged(&self) -> bool {
        self.is_gauged
    }

    /// Whether the matrix is positive definite, if it is real and symmetric.
    pub(super) fn is_definite(&self) -> Option<bool> {
        // A declared null space has pivots of either sign.
        self.summary?
            .negative
            .filter(|_| self.components.null_space.is_none())
            .map(|count| count == 0)
    }

    /// A tiny pivot may belong to a null vector, or to the softest mode of a slender body. The matrix
    /// cannot tell, but the operator can, since it rounds strains and not displacements. For the vector v
    /// that the factors M amplify most, M⁻¹ A v is about v if that mode has any stiffness, and 0 if not.
    fn is_singular(&self) -> Result<bool> {
        const ROUNDS: usize = 4;
        if self.summary.is_none_or(|summary| summary.least_pivot > SUSPECT_PIVOT) {
            return Ok(false);
        }
        let spread = |sizes: Vec<f64>| -> Result<Vector> {
            let own = match &self.gather {
                Some(gather) => gather.distribute(&sizes)?,
                None => sizes,
            };
            Ok(Vector::from_slice(self.operator.backend(), &own)?)
        };
        let [rows, columns] = self.solver.natural_sizes();
        let rows = spread(rows)?;
        let columns = spread(columns)?;
        let size = |v: &Vector| -> Result<f64> {
            let mut scaled = v.try_clone()?;
            scaled.divide(&columns)?;
            Ok(scaled.norm(Norm::Two)?)
        };
        let null_space = self.components.null_space.as_ref();
        let solve = |r: &mut Vector, x: &mut Vector| {
            null_space.map(|null_space| null_space.balance(r)).transpose()?;
            self.apply(r, x)?;
            null_space.map_or(Ok(()), |null_space| null_space.remove(x))
        };
        let [mut r, mut v, mut resolved] =
            [self.components.zeros()?, self.components.zeros()?, self.components.zeros()?];
        self.components.fill_with_noise(&mut r)?;
        r.multiply(&rows)?;
        solve(&mut r, &mut v)?;
        for _ in 0..ROUNDS {
            let before = size(&v)?;
            self.operator.apply(&v, &mut r)?;
            solve(&mut r, &mut resolved)?;
            if size(&resolved)? < 1e-5 * before {
                return Ok(true);
            }
            v.axpy(-1.0, &resolved)?;
            if size(&v)? <= 0.01 * before {
                break;
            }
        }
        Ok(false)
    }

    /// Solves once with the factors, or with their positive definite counterpart.
    pub(super) fn apply_inverse(&self, inverse: Inverse, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        if self.summary.is_none() {
            return Err(Error::invalid(
                "the last update of this `Direct` failed; update it again first",
            ));
        }
        let Some(gather) = &self.gather else {
            let given = b.read()?;
            let mut values = x.write()?;
            values.copy_from_slice(&given);
            self.solver.solve(&mut values, inverse);
            return Ok(());
        };
        gather.agree(b.check())?;
        let mut whole = gather.collect(&b.read()?)?;
        self.solver.solve(&mut whole, inverse);
        x.write()?.copy_from_slice(&gather.distribute(&whole)?);
        Ok(())
    }
}

impl LinearOperator for Direct {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        self.apply_inverse(Inverse::Exact, b, x)
    }
}

impl Preconditioner for Direct {
    fn update(&mut self) -> Result<()> {
        self.is_gauged = false;
        self.factor_regular()
    }
}

/// The kind of the factors, as in "sparse Cholesky factorisation".
impl std::fmt::Display for Direct {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let field =
            if self.summary.is_some_and(|summary| summary.is_complex) { "complex " } else { "" };
        let kind = match self.summary.map(|summary| summary.kind) {
            Some(Kind::Cholesky) => "Cholesky ",
            Some(Kind::Indefinite) => "symmetric indefinite ",
            Some(Kind::Lu) => "LU ",
            None => "",
        };
        write!(f, "sparse {field}{kind}factorisation")
    }
}

impl std::fmt::Debug for Direct {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Direct").field("summary", &self.summary).finish_non_exhaustive()
    }
}
