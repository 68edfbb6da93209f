//! The scale of each component, and the weights that make a residual a pure number.

use std::sync::{Arc, OnceLock};

use quadrille_core::Vector;

use super::couplings::Couplings;
use super::{Components, Correction};
use crate::Result;
use crate::solve::LinearOperator;

/// A component counts as no smaller than this share of its reach. One that is truly zero, as the velocity
/// of water at rest is, could otherwise never converge.
const FLOOR: f64 = 1e-4;

/// A row's load counts for at most this many times the terms of a soft row. Soft rows are about a hundred
/// times smaller than typical ones by chance alone, so this leaves an ordinary load whole.
const CLIP: f64 = 1e3;

/// Scales within this factor of each other are as good as the same.
const ALIKE: f64 = 10.0;

/// The rounding error of an operator, as a share of its response to noise of the solution's size.
const ROUNDING: f64 = 100.0 * f64::EPSILON;

/// The scales of the system A x = b at some x.
///
/// Each component's rows are divided by the size of the terms in them, which removes the units. The load
/// is then clipped, so that the huge rows of a penalty cannot make the others look small. With one field
/// and no penalty, the scaled residual is the familiar |r| / |b|.
pub(in crate::solve) struct Scales {
    pub components: Arc<Components>,
    couplings: Couplings,
    /// The greatest load in each component.
    loads: Vec<f64>,
    /// The greatest value of each component.
    pub values: Vec<f64>,
    /// The same, or a share of its reach if that is more.
    sizes: Vec<f64>,
    /// The same for how much it varies, if that is less. An offset, such as 273 K, says nothing of accuracy.
    spreads: Vec<f64>,
    pub reach: Vec<f64>,
    /// For each component, what the weights divide its residual by, or 0 if nothing acts on it.
    pub forces: Vec<f64>,
    /// The weight of each component's rows, unless the load in some row exceeds the component's force.
    common_weights: Option<Vec<f64>>,
    /// The weight of each row. Where there are common ones, it is made only if someone asks.
    weights: OnceLock<Vector>,
}

impl Scales {
    pub fn new(components: &Arc<Components>) -> Result<Self> {
        let zeros = vec![0.0; components.count()];
        Ok(Self {
            components: components.clone(),
            couplings: Couplings::default(),
            loads: zeros.clone(),
            values: zeros.clone(),
            sizes: zeros.clone(),
            spreads: zeros.clone(),
            reach: zeros.clone(),
            forces: zeros.clone(),
            common_weights: Some(zeros),
            weights: OnceLock::new(),
        })
    }

    /// Takes in a new system. [`Scales::weigh`] must follow.
    pub fn probe(
        &mut self,
        a: &dyn LinearOperator,
        b: &Vector,
        scratch: [&mut Vector; 2],
    ) -> Result<()> {
        self.couplings = Couplings::new(a, &self.components, scratch)?;
        self.loads = self.components.sizes(b)?;
        self.forces.fill(0.0);
        Ok(())
    }

    /// The greatest entry of the load, in any units.
    pub fn greatest_load(&self) -> f64 {
        self.loads.iter().copied().fold(0.0, f64::max)
    }

    /// Takes in a new x, and leaves the weights as they are.
    pub fn measure(&mut self, x: &Vector) -> Result<()> {
        let components = &self.components;
        let ranges = components.ranges(x)?;
        self.values = ranges.iter().map(|[least, greatest]| greatest.max(-least)).collect();
        self.reach = self.couplings.reach(components, &self.values, &vec![0.0; components.count()]);
        self.sizes = self
            .values
            .iter()
            .zip(&self.reach)
            .map(|(value, reach)| value.max(FLOOR * reach))
            .collect();
        // Only the load can tell of a component that nothing has moved yet.
        let loaded = self.couplings.reach(components, &self.values, &self.loads);
        for (own, loaded) in loaded.into_iter().enumerate() {
            if self.sizes[own] == 0.0 {
                self.sizes[own] = loaded;
                self.reach[own] = loaded;
            }
            let [least, greatest] = ranges[own];
            self.spreads[own] =
                (greatest - least).max(FLOOR * self.reach[own]).min(self.sizes[own]);
        }
        Ok(())
    }

    /// Takes in a new x, and says whether the weights had to change for it.
    pub fn weigh(&mut self, x: &Vector, b: &Vector) -> Result<bool> {
        self.measure(x)?;
        let mut rows = self.couplings.soft_rows(&self.components, &self.sizes);
        for (row, &load) in rows.iter_mut().zip(&self.loads).filter(|pair| *pair.0 == 0.0) {
            *row = load;
        }
        let rows = self.evened(&rows);
        let factors: Vec<_> =
            rows.iter().map(|&row| if row > 0.0 { row.recip() } else { 0.0 }).collect();
        let level = self.components.clipped_norm(b, &factors, &1.0, &CLIP)?;
        // Where the load vanishes, the terms of the equations are all there is to compare with.
        let level = if level > 0.0 { level } else { 1.0 };
        let forces: Vec<_> = rows.iter().map(|row| level * row).collect();
        let is_alike = |(&new, &old): (&f64, &f64)| new <= ALIKE * old && old <= ALIKE * new;
        if forces.iter().zip(&self.forces).all(is_alike) && self.unit() > 0.0 {
            return Ok(false);
        }
        let is_common = self.loads.iter().zip(&forces).all(|(load, force)| load <= force);
        let weight = |&force: &f64| if force == 0.0 { 0.0 } else { force.recip() };
        self.common_weights = is_common.then(|| forces.iter().map(weight).collect());
        self.weights.take();
        if !is_common {
            let mut weights = Vector::blank(b.backend(), b.len())?;
            self.components.weigh(b, &forces, &mut weights)?;
            self.weights = weights.into();
        }
        self.forces = forces;
        Ok(true)
    }

    /// Gives the components of one field the same size where theirs are alike, as a displacement's are.
    fn evened(&self, rows: &[f64]) -> Vec<f64> {
        let owners = &self.components.owners;
        let even = |(&row, owner): (&f64, &(usize, f64))| {
            let siblings = rows.iter().zip(owners).filter(|(_, other)| other.0 == owner.0);
            siblings.map(|pair| *pair.0).filter(|&other| other <= ALIKE * row).fold(row, f64::max)
        };
        rows.iter().zip(owners).map(even).collect()
    }

    /// What gives a scaled residual the units of the load again. With one field and no penalty it is |b|.
    pub fn unit(&self) -> f64 {
        self.forces.iter().copied().fold(0.0, f64::max)
    }

    /// The scaled residual.
    pub fn norm(&self, r: &Vector) -> Result<f64> {
        self.scaled_norm(1.0, r)
    }

    /// The scaled residual of [`Scales::unit`] · `r`.
    pub fn norm_in_units(&self, r: &Vector) -> Result<f64> {
        self.scaled_norm(self.unit(), r)
    }

    fn scaled_norm(&self, scale: f64, r: &Vector) -> Result<f64> {
        match &self.common_weights {
            Some(weights) => self.components.clipped_norm(r, weights, &scale, &f64::INFINITY),
            None => self.components.weighted_norm(self.weights()?, &scale, r),
        }
    }

    /// The weight of each row in the scaled residual.
    pub fn weights(&self) -> Result<&Vector> {
        if let Some(weights) = self.weights.get() {
            return Ok(weights);
        }
        let mut weights = Vector::blank(self.components.backend(), self.components.len())?;
        weights.fill(1.0)?;
        self.components
            .rescale(self.common_weights.as_deref().unwrap_or_default(), &mut weights)?;
        Ok(self.weights.get_or_init(|| weights))
    }

    /// The size of a change to x, whose components have these greatest `values`.
    pub fn correction(&self, values: &[f64]) -> Correction {
        let ratio = |scales: &[f64]| {
            let moved = values.iter().zip(scales).filter(|pair| *pair.0 > 0.0);
            moved.map(|(value, scale)| value / scale).fold(0.0, f64::max)
        };
        Correction { own: ratio(&self.spreads), coupled: ratio(&self.reach) }
    }

    /// The scaled residual that rounding alone could leave at `x`: that of the load, and of x's last digits.
    pub fn rounding(
        &self,
        a: &dyn LinearOperator,
        x: &Vector,
        [noise, image]: [&mut Vector; 2],
    ) -> Result<f64> {
        self.components.fill_with_noise(noise)?;
        noise.multiply(x)?;
        a.apply(noise, image)?;
        Ok(ROUNDING * (1.0 + self.norm(image)?))
    }
}
