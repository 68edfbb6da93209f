//! Laws with a history, and von Mises plasticity at small strain.

use quadrille_core::field::{Data, State, VectorGrad};
use quadrille_core::nalgebra::SMatrix;
use quadrille_core::qfunction;
use quadrille_core::tensor::Sym;

use crate::solids::Elastic;

const MOST_STEPS: usize = 40;
/// The last Newton step, relative to the elastic trial strain.
const TOLERANCE: f64 = 1e-13;

/// A law whose stress depends on its past.
#[qfunction]
pub trait Inelastic {
    /// What it remembers at each point, which starts as zeros.
    type History: Data;

    /// The first Piola-Kirchhoff stress at the displacement gradient `H = ∇u`. It is given the history
    /// at the start of the step, and leaves that at the end.
    fn update<const D: usize>(
        &self,
        h: &SMatrix<f64, D, D>,
        history: &mut Self::History,
    ) -> SMatrix<f64, D, D>;
}

/// `∫ ∇v : P`, for any law with a history. Its derivative is the consistent tangent.
#[qfunction]
pub fn inelastic_solid<L: Inelastic, const D: usize>(
    u: VectorGrad<D, D>,
    history: &mut State<L::History>,
    material: &L,
) -> VectorGrad<D, D> {
    VectorGrad(material.update(&u.0, &mut history.0))
}

/// An elastic-plastic material with Voce's hardening: after an accumulated plastic strain `a`, it
/// yields at `σ₀ + H a + Q (1 − exp(−b a))`.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plastic {
    /// Its response before it yields.
    pub elastic: Elastic,
    /// `σ₀`, the von Mises stress at which it first yields.
    pub yield_stress: f64,
    /// `H`, the modulus of linear hardening.
    pub hardening: f64,
    /// `Q`, the further stress at which the exponential hardening saturates.
    pub saturation: f64,
    /// `b`, the rate at which it does.
    pub rate: f64,
}

/// What a plastic material remembers. It starts as zeros.
#[qfunction]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PlasticHistory {
    /// The plastic strain, which has three dimensions in plane strain too.
    pub strain: Sym<3>,
    /// The accumulated equivalent plastic strain.
    pub accumulated: f64,
}

#[qfunction]
impl Plastic {
    /// A perfectly plastic material: one that does not harden.
    pub const fn new(elastic: Elastic, yield_stress: f64) -> Self {
        Self { elastic, yield_stress, hardening: 0.0, saturation: 0.0, rate: 0.0 }
    }

    /// The same material with linear hardening of modulus `H`.
    #[must_use]
    pub const fn with_hardening(mut self, hardening: f64) -> Self {
        self.hardening = hardening;
        self
    }

    /// The same material with exponential hardening, which nears `Q` at the rate `b`.
    #[must_use]
    pub const fn with_saturation(mut self, saturation: f64, rate: f64) -> Self {
        self.saturation = saturation;
        self.rate = rate;
        self
    }

    /// The yield stress after an accumulated plastic strain, and its slope.
    pub fn strength(&self, accumulated: f64) -> (f64, f64) {
        let remaining = self.saturation * (-self.rate * accumulated).exp();
        let stress = self.yield_stress + self.hardening * accumulated + self.saturation - remaining;
        (stress, self.hardening + self.rate * remaining)
    }

    /// The plastic strain `γ` that solves `trial − 3μγ = strength(accumulated + γ)`.
    fn flow(&self, trial: f64, accumulated: f64) -> f64 {
        let stiffness = 3.0 * self.elastic.mu();
        let mut flow = 0.0;
        for _ in 0..MOST_STEPS {
            let (strength, slope) = self.strength(accumulated + flow);
            let step = (trial - stiffness * flow - strength) / (stiffness + slope);
            flow += step;
            if stiffness * step.abs() <= TOLERANCE * trial {
                return flow;
            }
        }
        panic!("the return mapping did not converge; take a smaller step, or soften less");
    }
}

#[qfunction]
impl Inelastic for Plastic {
    type History = PlasticHistory;

    fn update<const D: usize>(
        &self,
        h: &SMatrix<f64, D, D>,
        history: &mut PlasticHistory,
    ) -> SMatrix<f64, D, D> {
        let planar = Sym::from_matrix(h);
        let strain = Sym::<3>::from_fn(|i, j| if j < D { planar[(i, j)] } else { 0.0 });
        let mut stress = self.elastic.stress(&(strain - history.strain));
        let deviator = stress.deviator();
        let von_mises = (1.5 * deviator.norm_squared()).sqrt();
        if von_mises > self.strength(history.accumulated).0 {
            let flow = self.flow(von_mises, history.accumulated);
            let slip = 1.5 * flow / von_mises * deviator;
            stress -= 2.0 * self.elastic.mu() * slip;
            history.strain += slip;
            history.accumulated += flow;
        }
        SMatrix::from_fn(|i, j| stress[(i, j)])
    }
}

/// `∫ ∇v : σ`, with the stress and the new history from a radial return. Its derivative is the
/// consistent tangent.
#[qfunction]
pub fn j2_plasticity<const D: usize>(
    u: VectorGrad<D, D>,
    history: &mut State<PlasticHistory>,
    material: &Plastic,
) -> VectorGrad<D, D> {
    inelastic_solid(u, history, material)
}
