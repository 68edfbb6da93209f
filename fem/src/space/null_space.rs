//! Fields that a problem leaves undetermined.

use std::sync::Arc;

use nalgebra::DMatrix;
use quadrille_core::{NullModes, Quantity, Vector};

use super::FunctionSpace;
use super::mass::mass;
use super::nodes::Family;
use crate::{Error, Result};

/// What a field is known only up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NullSpace {
    /// A constant in each component, as for the pressure in a closed vessel.
    Constants,
    /// The translations and rotations of a floating body.
    RigidMotions,
}

/// A turn about the middle of the mesh, which moves its farthest points by about 1.
pub(crate) struct Rotation<'a> {
    space: &'a FunctionSpace,
    /// It takes the first of these axes towards the second.
    plane: [usize; 2],
    middle: [f64; 3],
    size: f64,
}

impl Rotation<'_> {
    fn at<const D: usize>(&self, position: [f64; 3]) -> [f64; D] {
        let [a, b] = self.plane;
        let mut velocity = [0.0; D];
        velocity[a] = (self.middle[b] - position[b]) / self.size;
        velocity[b] = (position[a] - self.middle[a]) / self.size;
        velocity
    }

    pub fn interpolate(&self) -> Result<Vector> {
        match self.space.components {
            2 => self.space.interpolate(|x| self.at::<2>(x)),
            _ => self.space.interpolate(|x| self.at::<3>(x)),
        }
    }

    /// The field, if the space holds it exactly. Across a periodic link it may not.
    fn exact(&self) -> Result<Option<Vector>> {
        let distance = |field: &Vector| match self.space.components {
            2 => self.space.l2_error(field, |x| self.at::<2>(x)),
            _ => self.space.l2_error(field, |x| self.at::<3>(x)),
        };
        let field = self.interpolate()?;
        Ok((distance(&field)? <= 1e-7 * distance(&self.space.zeros()?)?).then_some(field))
    }
}

impl FunctionSpace {
    /// Declares that problems on this space determine a field only up to `null_space`, as far as the
    /// constraints leave that free. Solvers then return the answer with no mean value, or no mean
    /// translation and rotation. It goes with the space into a stack.
    ///
    /// The loads must balance. An imbalance of up to 1%, as quadrature leaves, is spread evenly over the
    /// mesh, and a larger one is an error.
    #[doc(alias = "floating", alias = "inertia relief", alias = "mean zero")]
    pub fn with_null_space(self, null_space: NullSpace) -> Result<Self> {
        Self { null_space: Some(null_space), ..self }.rebuilt()
    }

    pub(crate) fn has_null_space(&self) -> bool {
        self.null_space.is_some()
    }

    /// For each component, the field that is 1 in that one.
    pub(crate) fn constants(&self) -> Vec<Vec<f64>> {
        let constant =
            |own| (0..self.len()).map(|entry| f64::from(entry % self.components == own)).collect();
        (0..self.components).map(constant).collect()
    }

    /// One for each pair of axes, if the field has a component for each coordinate. Collective.
    pub(crate) fn rotations(&self) -> Result<Vec<Rotation<'_>>> {
        let dimension = self.mesh().space_dimension();
        if self.components != dimension {
            return Ok(Vec::new());
        }
        let [low, high] = self.moved_bounds()?;
        let middle = std::array::from_fn(|axis| (low[axis] + high[axis]) / 2.0);
        let size = (0..3).map(|axis| high[axis] - middle[axis]).fold(0.0, f64::max);
        let planes = (0..dimension).flat_map(|b| (0..b).map(move |a| [a, b]));
        Ok(planes.map(|plane| Rotation { space: self, plane, middle, size }).collect())
    }

    /// Lets operators on the space pass its null space on to solvers.
    pub(super) fn with_null_modes(mut self) -> Result<Self> {
        let Some(null_space) = self.null_space else { return Ok(self) };
        if !matches!(self.nodes.family, Family::H1 | Family::Discontinuous) {
            return Err(Error::bad_space(
                "a null space is for H¹ and discontinuous spaces; a gauge needs none",
            ));
        }
        if null_space == NullSpace::RigidMotions && self.components != self.mesh().space_dimension()
        {
            return Err(Error::bad_space(
                "rigid motions need a component for each coordinate; call `with_vector_components` first",
            ));
        }
        let plain = self.clone();
        let modes = move || Ok(plain.null_modes(null_space)?);
        self.space = self.space.with_null_modes(NullModes {
            make: Arc::new(modes),
            has_rotations: null_space == NullSpace::RigidMotions,
        });
        Ok(self)
    }

    /// The modes that the constraints allow, each with its image under the mass matrix. Both are zero at the
    /// fixed and tied entries.
    fn null_modes(&self, null_space: NullSpace) -> Result<Vec<[Vector; 2]>> {
        let constants =
            self.constants().into_iter().map(|values| Vector::from_slice(&self.backend, &values));
        let mut candidates = constants.collect::<quadrille_core::Result<Vec<_>>>()?;
        if null_space == NullSpace::RigidMotions {
            for rotation in self.rotations()? {
                candidates.extend(rotation.exact()?);
            }
        }
        let mass = mass(&self.backend, &self.space, self.width(Quantity::Value))?.linear_part()?;

        // The combinations that break no constraint are the null vectors of this Gram matrix.
        let mut breaches = Vec::new();
        for candidate in &candidates {
            let mut breach = candidate.try_clone()?;
            mass.complete(&mut breach)?;
            breach.axpy(-1.0, candidate)?;
            breaches.push(breach);
        }
        let products = breaches.iter().flat_map(|a| breaches.iter().map(|b| a.dot(b)));
        let products = products.collect::<quadrille_core::Result<_>>()?;
        let eigen =
            DMatrix::from_vec(candidates.len(), candidates.len(), products).symmetric_eigen();
        let negligible = 1e-13 * candidates[0].dot(&candidates[0])?;

        let mut modes = Vec::new();
        for (weights, _) in eigen
            .eigenvectors
            .column_iter()
            .zip(&eigen.eigenvalues)
            .filter(|pair| *pair.1 <= negligible)
        {
            let mut mode = self.zeros()?;
            for (&weight, candidate) in weights.iter().zip(&candidates) {
                mode.axpy(weight, candidate)?;
            }
            let mut values = mode.read_write()?;
            for entry in mass.unknowns().constrained() {
                values[entry] = 0.0;
            }
            let dual = mass.applied(&mode)?;
            modes.push([mode, dual]);
        }
        Ok(modes)
    }
}
