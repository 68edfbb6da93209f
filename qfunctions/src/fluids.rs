//! Compressible flow of an ideal gas, `∂q/∂t + div F(q) = 0`.
//!
//! The unknown `q` has `N = D + 2` components: density, momentum and total energy, each per volume.
//! The weak form is `∫ v · ∂q/∂t = ∫ ∇v : F − ∮ v · F n`, and these functions give `F` and `F n`.

use quadrille_core::field::{Normal, Value, VectorGrad};
use quadrille_core::nalgebra::{SMatrix, SVector};
use quadrille_core::qfunction;
use quadrille_core::tensor::Sym;

/// An ideal gas with constant transport coefficients.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gas {
    /// The ratio of its specific heats.
    pub gamma: f64,
    /// Its dynamic viscosity. Only [`navier_stokes()`] reads this.
    pub viscosity: f64,
    /// Its Prandtl number, likewise.
    pub prandtl: f64,
}

#[qfunction]
impl Gas {
    /// A gas with this ratio of specific heats, no viscosity, and a Prandtl number of 1.
    pub const fn new(gamma: f64) -> Self {
        Self { gamma, viscosity: 0.0, prandtl: 1.0 }
    }

    /// The same gas with a viscosity, and the Prandtl number that gives its conduction of heat.
    #[must_use]
    pub const fn with_viscosity(mut self, viscosity: f64, prandtl: f64) -> Self {
        self.viscosity = viscosity;
        self.prandtl = prandtl;
        self
    }
}

/// The gas at a point.
#[qfunction]
#[derive(Clone, Copy)]
struct Flow<const D: usize> {
    density: f64,
    velocity: SVector<f64, D>,
    pressure: f64,
    energy: f64,
}

#[qfunction]
impl<const D: usize> Flow<D> {
    fn new<const N: usize>(q: &SVector<f64, N>, gas: &Gas) -> Self {
        const { assert!(N == D + 2, "a gas in D dimensions has D + 2 components") };
        let density = q[0];
        let energy = q[N - 1];
        let momentum = SVector::<f64, D>::from_fn(|i, _| q[1 + i]);
        let velocity = momentum * density.recip();
        let pressure = (gas.gamma - 1.0) * (energy - 0.5 * momentum.dot(&velocity));
        assert!(density > 0.0 && pressure > 0.0, "the density or the pressure is not positive");
        Self { density, velocity, pressure, energy }
    }

    fn sound_speed(&self, gas: &Gas) -> f64 {
        (gas.gamma * self.pressure / self.density).sqrt()
    }

    /// The inviscid flux: entry `(i, j)` carries component `i` along axis `j`.
    fn flux<const N: usize>(&self) -> SMatrix<f64, N, D> {
        let velocity = self.velocity;
        let mass = self.density * self.velocity;
        let mut momentum = Sym::<D>::from_fn(|i, j| mass[i] * velocity[j]);
        for i in 0..D {
            momentum[(i, i)] += self.pressure;
        }
        SMatrix::from_fn(|i, j| match i {
            0 => mass[j],
            _ if i <= D => momentum[(i - 1, j)],
            _ => (self.energy + self.pressure) * velocity[j],
        })
    }
}

/// `∫ ∇v : F`, with the inviscid flux. It refuses a density or a pressure that is not positive.
#[qfunction]
pub fn euler<const D: usize, const N: usize>(
    q: Value<SVector<f64, N>>,
    gas: &Gas,
) -> VectorGrad<N, D> {
    VectorGrad(Flow::<D>::new(&q.0, gas).flux())
}

/// `∫ ∇v : F`, with the inviscid flux, Newtonian stress under Stokes's hypothesis, and Fourier's law.
#[qfunction]
pub fn navier_stokes<const D: usize, const N: usize>(
    q: (Value<SVector<f64, N>>, VectorGrad<N, D>),
    gas: &Gas,
) -> VectorGrad<N, D> {
    let flow = Flow::<D>::new(&q.0.0, gas);
    let gradient = q.1.0;
    let velocity = flow.velocity;
    let volume = flow.density.recip();
    // The gradient of component `i` per mass, whose value per mass is `specific`.
    let per_mass = |i: usize, specific: f64, j: usize| {
        volume * (gradient[(i, j)] - specific * gradient[(0, j)])
    };
    let shear = SMatrix::<f64, D, D>::from_fn(|i, j| per_mass(1 + i, velocity[i], j));
    let total = SVector::<f64, D>::from_fn(|j, _| per_mass(N - 1, volume * flow.energy, j));
    let internal = total - shear.tr_mul(&velocity);

    let dilatation = 2.0 / 3.0 * shear.trace();
    let rate = Sym::<D>::from_fn(|i, j| {
        if i == j { 2.0 * shear[(i, i)] - dilatation } else { shear[(i, j)] + shear[(j, i)] }
    });
    let stress = gas.viscosity * rate;
    let power = stress * velocity + gas.viscosity * gas.gamma / gas.prandtl * internal;

    let mut flux = flow.flux::<N>();
    for j in 0..D {
        for i in 0..D {
            flux[(1 + i, j)] -= stress[(i, j)];
        }
        flux[(N - 1, j)] -= power[j];
    }
    VectorGrad(flux)
}

/// `∮ v · F n`, with the HLLC flux between `q` and the state `outside`, and Davis's wave speeds.
#[qfunction]
pub fn hllc<const D: usize, const N: usize>(
    q: Value<SVector<f64, N>>,
    outside: Value<SVector<f64, N>>,
    normal: Normal<D>,
    gas: &Gas,
) -> Value<SVector<f64, N>> {
    let left = Flow::<D>::new(&q.0, gas);
    let right = Flow::<D>::new(&outside.0, gas);
    let left_speed = left.velocity.dot(&normal.0);
    let right_speed = right.velocity.dot(&normal.0);
    let left_sound = left.sound_speed(gas);
    let right_sound = right.sound_speed(gas);
    let slowest = (left_speed - left_sound).min(right_speed - right_sound);
    let fastest = (left_speed + left_sound).max(right_speed + right_sound);

    // The mass that each outer wave sweeps up, from which the contact between them follows.
    let left_swept = left.density * (slowest - left_speed);
    let right_swept = right.density * (fastest - right_speed);
    let push = right.pressure - left.pressure + left_swept * left_speed - right_swept * right_speed;
    let contact = push / (left_swept - right_swept);
    let pressure = left.pressure + left_swept * (contact - left_speed);

    let (state, upwind, wave) =
        if contact >= 0.0 { (q.0, left, slowest) } else { (outside.0, right, fastest) };
    let flux = upwind.flux::<N>() * normal.0;
    if slowest >= 0.0 || fastest <= 0.0 {
        return Value(flux);
    }
    let by_pressure = SVector::<f64, N>::from_fn(|i, _| match i {
        0 => 0.0,
        _ if i <= D => normal.0[i - 1],
        _ => contact,
    });
    Value(
        (contact * (wave * state - flux) + wave * pressure * by_pressure)
            * (wave - contact).recip(),
    )
}
