//! Fields at physical points.

use quadrille_core::{Cell, Quadrature, Quantity, Space, Vector};

use super::{FunctionSpace, Sampler};
use crate::mesh::{Location, Locator};
use crate::{Error, Result};

/// Points of a mesh, found once, at which any field of a space can be read.
///
/// A point on the border of several cells is read in the one with the lowest number.
pub struct Probe {
    space: FunctionSpace,
    locations: Vec<Location>,
    /// For each point: its sampler, and its cell's index in that sampler's block.
    samplers: Vec<(Sampler, usize)>,
}

impl FunctionSpace {
    /// Finds the cells that hold `points`, each of which has a number for each coordinate of the mesh.
    pub fn probe(&self, points: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Probe> {
        self.mesh().ensure_whole("a probe")?;
        let locator = Locator::new(self.mesh())?;
        let mut probe = Probe { space: self.clone(), locations: Vec::new(), samplers: Vec::new() };
        points.into_iter().try_for_each(|point| probe.add(&locator, point.as_ref()))?;
        Ok(probe)
    }
}

impl Probe {
    /// The components of `field` at each point in turn, computed on the host.
    pub fn values(&self, field: &Vector) -> Result<Vec<f64>> {
        self.read(Quantity::Value, field)
    }

    /// The same for each component's gradient, or in H(curl) and H(div) its curl or divergence.
    pub fn derivatives(&self, field: &Vector) -> Result<Vec<f64>> {
        self.read(self.space.mapping().derivative(), field)
    }

    /// The space at these points, for operators: they can read fields there without leaving the
    /// device, or add point sources.
    pub fn space(&self) -> Result<Space> {
        let points: Vec<_> = self.locations.iter().map(|at| (at.cell, at.reference)).collect();
        Ok(self.space.space().at_points(&points)?)
    }

    fn add(&mut self, locator: &Locator, point: &[f64]) -> Result<()> {
        let mesh = self.space.mesh();
        let Some(location) = locator.locate(point)? else {
            let bounds = mesh.bounds();
            let [low, high] = bounds.each_ref().map(|corner| &corner[..point.len()]);
            return Err(Error::invalid(format!(
                "point {} of the probe, {point:?}, is in no cell; the mesh lies between {low:?} and \
                 {high:?}",
                self.locations.len()
            )));
        };
        let (block, index) = mesh.block_of(location.cell).expect("the cell is the mesh's own");
        let cell = mesh.blocks()[block].cell();
        let inside = Quadrature::from_points(cell, &[clamped(cell, location.reference)], &[1.0])?;
        self.samplers.push((Sampler::new(&self.space, block, &inside)?, index));
        self.locations.push(location);
        Ok(())
    }

    fn read(&self, quantity: Quantity, field: &Vector) -> Result<Vec<f64>> {
        self.space.check_len(field)?;
        let (field, mut values) = (field.read()?, Vec::new());
        for (sampler, index) in &self.samplers {
            values.extend(sampler.sample(*index, quantity, &field)?);
        }
        Ok(values)
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Probe").field("locations", &self.locations).finish_non_exhaustive()
    }
}

/// Moves a point that the search accepted just outside its cell onto the cell.
fn clamped(cell: Cell, point: [f64; 3]) -> [f64; 3] {
    let mut point = point.map(|x| x.clamp(0.0, 1.0));
    let simplex = match cell {
        Cell::Triangle | Cell::Prism => &mut point[..2],
        Cell::Tetrahedron => &mut point[..],
        _ => &mut [],
    };
    let sum = simplex.iter().sum::<f64>().max(1.0);
    simplex.iter_mut().for_each(|x| *x /= sum);
    point
}
