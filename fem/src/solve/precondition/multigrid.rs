//! Multigrid over polynomial orders, and what it does when its short cuts do not serve.

use parking_lot::Mutex;
use quadrille_core::{Operator, Precision, Vector};

use super::hierarchy::{Hierarchy, OrderOne};
use crate::solve::convergence::on_all_ranks;
use crate::solve::{LinearOperator, Preconditioner, ensure_lengths, ensure_on};
use crate::{Error, FunctionSpace, Result};

/// An exact cycle M gives an x = M b with xᵀA x ≤ xᵀb. One that exceeds this multiple is not close to it.
const MOST_OVERSHOOT: f64 = 3.0;

/// From this cycle on the solve is a slow one, and the least overshoot that is more than rounding counts. At a contrast of
/// 10¹⁰, one of a few per cent comes with twenty times the iterations.
const SLOW_CYCLES: usize = 8;
const MOST_LATE_OVERSHOOT: f64 = 1.01;

/// How often an update goes back to the short cuts after a failed check. Newton's method may pass through a state that
/// they do not suit, such as one near buckling, on its way to one that they do.
const RETRIES: usize = 2;

/// One V-cycle of multigrid, for a symmetric positive definite operator on an H¹ space.
///
/// The order is halved from level to level, and each level is matrix-free. It is smoothed before and after by
/// [`Chebyshev`](super::Chebyshev), over the diagonal or, on stretched cells, over [`Schwarz`](super::Schwarz). Below
/// order 1 come the parents of a refined mesh's cells, and then algebraic multigrid, which takes a field with one
/// component for each coordinate to be a displacement. A source or prescribed values in the operator play no part.
///
/// For speed, the levels run in single precision, and with no more quadrature points than their orders need. From time
/// to time a cycle's result is checked against the operator itself. If it is off, as it is at a very high contrast or
/// with a coefficient that those points miss, the levels are made again as Pᵀ A P in double precision.
#[doc(alias = "AMG", alias = "p-multigrid")]
pub struct Multigrid {
    /// The linear part of the finest operator, in double precision.
    operator: Operator,
    /// From the finest down to order 1.
    spaces: Vec<FunctionSpace>,
    /// The caller's operator for each space, if they gave any.
    given: Option<Vec<Operator>>,
    state: Mutex<State>,
}

struct State {
    /// Absent only if making it has failed.
    hierarchy: Option<Hierarchy>,
    is_exact: bool,
    /// How many more updates may leave the exact cycle.
    retries: usize,
    /// The cycles since it was made or updated.
    cycles: usize,
}

impl Multigrid {
    /// The cycle for `operator`, whose terms and data it takes to every level.
    pub fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        Self::unbuilt(operator, space)?.built(Precision::Single)
    }

    /// The same, but in double precision from the start, and with the coarse operators Pᵀ A P. It is then linear and
    /// symmetric to rounding, as a method that is less forgiving than conjugate gradients may need.
    pub fn exact(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        Self::unbuilt(operator, space)?.built(Precision::Double)
    }

    /// The [exact](Self::exact) cycle, with order 1 solved by [`Direct`](crate::solve::Direct). That takes more memory,
    /// and copes with what algebraic multigrid does not, such as a very high contrast.
    pub fn with_direct_coarse(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        let mut multigrid = Self::unbuilt(operator, space)?;
        multigrid.state.get_mut().hierarchy = Some(multigrid.exact_hierarchy(OrderOne::Direct)?);
        Ok(multigrid)
    }

    /// The cycle whose coarse operators `discretize` makes on the spaces that it is given.
    pub fn rediscretized(
        operator: &Operator,
        space: &FunctionSpace,
        mut discretize: impl FnMut(&FunctionSpace) -> Result<Operator>,
    ) -> Result<Self> {
        let mut multigrid = Self::unbuilt(operator, space)?;
        let mut given = vec![operator.clone()];
        for space in &multigrid.spaces[1..] {
            let coarse = discretize(space)?;
            ensure_on(&coarse, space)?;
            given.push(coarse);
        }
        multigrid.given = Some(given);
        multigrid.built(Precision::Single)
    }

    /// Whether the cycle is the [exact](Self::exact) one, as it is once a check has failed.
    pub fn is_exact(&self) -> bool {
        self.state.lock().is_exact
    }

    fn unbuilt(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        if !space.is_continuous() {
            return Err(Error::bad_space(
                "multigrid needs an H¹ space; use `Jacobi` or `Chebyshev`",
            ));
        }
        ensure_on(operator, space)?;
        // The operator's constraints may be more than the space's own.
        let mut spaces = vec![space.constrained_as(operator)?];
        while let Some(fine) = spaces.last().filter(|space| space.order() > 1) {
            spaces.push(fine.with_order(fine.order().div_ceil(2))?);
        }
        let operator = operator.linear_part()?.with_precision(Precision::Double);
        Ok(Self {
            operator,
            spaces,
            given: None,
            state: Mutex::new(State { hierarchy: None, is_exact: true, retries: 0, cycles: 0 }),
        })
    }

    fn built(self, precision: Precision) -> Result<Self> {
        let mut state = self.state.lock();
        if precision == Precision::Single {
            state.retries = RETRIES;
            self.make_quick(&mut state)?;
        } else {
            self.make_exact(&mut state)?;
        }
        drop(state);
        Ok(self)
    }

    fn make_quick(&self, state: &mut State) -> Result<()> {
        state.hierarchy = None;
        let quick = self.operators(true).and_then(|operators| {
            Hierarchy::new(&operators, &self.spaces, OrderOne::Multigrid, Precision::Single)
        });
        match quick {
            Err(error) if may_be_a_short_cuts_fault(&error) => self.make_exact(state),
            quick => {
                state.hierarchy = Some(quick?);
                state.is_exact = false;
                Ok(())
            }
        }
    }

    fn exact_hierarchy(&self, order_one: OrderOne) -> Result<Hierarchy> {
        Hierarchy::new(&self.operators(false)?, &self.spaces, order_one, Precision::Double)
    }

    fn make_exact(&self, state: &mut State) -> Result<()> {
        tracing::debug!(target: "quadrille::solve", "making the exact multigrid cycle");
        state.hierarchy = None;
        state.is_exact = true;
        state.hierarchy = Some(self.exact_hierarchy(OrderOne::Multigrid)?);
        Ok(())
    }

    /// The operator on each space: at the points that its order needs if `has_fewer_points`, or else Pᵀ A P.
    fn operators(&self, has_fewer_points: bool) -> Result<Vec<Operator>> {
        if let Some(given) = &self.given {
            return Ok(given.clone());
        }
        let fine = &self.spaces[0];
        let mut operators = Vec::new();
        for space in &self.spaces {
            let mut operator =
                if has_fewer_points { self.operator.with_points_for(space.order())? } else { None };
            // A rank with none of a term's cells may judge otherwise.
            if on_all_ranks(fine.backend(), [f64::from(operator.is_none())])? != [0.0] {
                operator = None;
            }
            let operator = operator.as_ref().unwrap_or(&self.operator);
            operators.push(if space.order() == fine.order() {
                operator.clone()
            } else if fine.is_constrained_by_entry() {
                operator.coarsen_nearly(fine.space(), space.space())?
            } else {
                operator.with_coarse_basis(fine.space(), space.space())?
            });
        }
        Ok(operators)
    }

    /// Whether `x`, which a cycle has made of `b`, has no more energy than an exact cycle could give it.
    fn is_plausible(
        &self,
        hierarchy: &Hierarchy,
        cycle: usize,
        b: &Vector,
        x: &Vector,
    ) -> Result<bool> {
        // A spoilt b has spoilt x, which says so where it is used.
        let work = match x.dot(b) {
            Err(quadrille_core::Error::PointFailure { .. }) => return Ok(true),
            work => work?,
        };
        let energy = match hierarchy.smoothers().next() {
            Some(smoother) => smoother.energy(&self.operator, x)?,
            None => x.dot(&self.operator.applied(x)?)?,
        };
        tracing::debug!(target: "quadrille::solve", energy, work, "checked a multigrid cycle");
        Ok(energy <= work * if cycle < SLOW_CYCLES { MOST_OVERSHOOT } else { MOST_LATE_OVERSHOOT })
    }
}

/// Whether the exact cycle might not meet this error.
fn may_be_a_short_cuts_fault(error: &Error) -> bool {
    matches!(
        error,
        Error::Singular
            | Error::NotPositiveDefinite
            | Error::Core(quadrille_core::Error::PointFailure { .. })
    )
}

fn failed_earlier() -> Error {
    Error::invalid("the last update of this `Multigrid` failed; update it again first")
}

impl LinearOperator for Multigrid {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        let state = &mut *self.state.lock();
        state.cycles += 1;
        let hierarchy = state.hierarchy.as_ref().ok_or_else(failed_earlier)?;
        hierarchy.apply(b, x)?;
        // Rounding shows more as the residual gets smoother, so the check is repeated, at cycles 1, 2, 4 and so on.
        let is_due = state.cycles.is_power_of_two();
        if state.is_exact || !is_due || self.is_plausible(hierarchy, state.cycles, b, x)? {
            return Ok(());
        }
        // A worker of the caller's pool would take other applies while it waits, and meet its own lock.
        self.operator.backend().threads().install_apart(false, || self.make_exact(state))?;
        state.hierarchy.as_ref().ok_or_else(failed_earlier)?.apply(b, x)
    }

    fn revision(&self) -> usize {
        usize::from(self.is_exact())
    }
}

impl Preconditioner for Multigrid {
    fn update(&mut self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.cycles = 0;
        if state.is_exact && state.retries > 0 {
            state.retries -= 1;
            return self.make_quick(state);
        }
        match state.hierarchy.as_mut().map(Hierarchy::update) {
            Some(Err(error)) if !state.is_exact && may_be_a_short_cuts_fault(&error) => {
                self.make_exact(state)
            }
            Some(outcome) => outcome,
            None => self.make_exact(state),
        }
    }
}

impl std::fmt::Debug for Multigrid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let state = self.state.lock();
        let smoothers: Vec<_> = state.hierarchy.iter().flat_map(Hierarchy::smoothers).collect();
        f.debug_struct("Multigrid")
            .field("is_exact", &state.is_exact)
            .field("smoothers", &smoothers)
            .finish_non_exhaustive()
    }
}
