//! Fields at physical points.

use parking_lot::{Mutex, MutexGuard};
use quadrille_core::vectors::just_inside;
use quadrille_core::{Quadrature, Quantity, Space, Vector};
use quadrille_mesh::mesh::{Hit, Location, Locator, Margin};

use super::{FunctionSpace, Sampler};
use crate::{Error, Mesh, Result};

/// The weight of a cell whose map is singular at a point, so that it counts only where no other has it.
const SINGULAR_WEIGHT: f64 = 1e-40;

/// Points of a mesh, found once, at which any field of a space can be read.
///
/// A point in the ghost vector of several cells gets the mean of what they give. The points stay where they
/// are in space, and are found again if the space's coordinates change. On several ranks, all give the
/// same points and get all the values, and each call is collective.
pub struct Probe {
    space: FunctionSpace,
    points: Vec<Vec<f64>>,
    reach: Margin,
    found: Mutex<Found>,
}

/// Where the points lie under one version of the coordinates.
struct Found {
    version: u64,
    /// Each of this rank's cells that has a point.
    readers: Vec<Reader>,
    /// For each point, the sum of its readers' weights on all ranks.
    totals: Vec<f64>,
    /// One place for each point that this rank gives to operators.
    own: Vec<Location>,
}

struct Reader {
    point: usize,
    location: Location,
    sampler: Sampler,
    /// The cell's index in the sampler's block.
    index: usize,
    weight: f64,
}

impl FunctionSpace {
    /// Finds the cells that hold `points`, each of which has a number for each coordinate of the mesh.
    ///
    /// Curved cells only approximate a shape, so a point just outside one is read at the mesh's nearest
    /// point. It may be out by a fifth of the cell's bulge, up to 1/500 of the cell's size.
    pub fn probe(&self, points: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Probe> {
        Probe::new(self, points, Margin::Curvature)
    }

    /// As [`probe`](Self::probe), for points that may lie up to `distance` outside the mesh, in its own units.
    pub fn probe_within(
        &self,
        points: impl IntoIterator<Item = impl AsRef<[f64]>>,
        distance: f64,
    ) -> Result<Probe> {
        if !(0.0..f64::INFINITY).contains(&distance) {
            return Err(Error::invalid(format!(
                "a probe's distance is {distance}, but must be finite and at least 0"
            )));
        }
        Probe::new(self, points, Margin::Distance(distance))
    }
}

impl Probe {
    fn new(
        space: &FunctionSpace,
        points: impl IntoIterator<Item = impl AsRef<[f64]>>,
        reach: Margin,
    ) -> Result<Self> {
        let points: Vec<_> = points.into_iter().map(|point| point.as_ref().to_vec()).collect();
        let found = Mutex::new(Found::new(space, &points, reach)?);
        Ok(Self { space: space.clone(), points, reach, found })
    }

    /// The components of `field` at each point in turn, computed on the host.
    pub fn values(&self, field: &Vector) -> Result<Vec<f64>> {
        self.read(Quantity::Value, field)
    }

    /// The same for each component's gradient, or in H(curl) and H(div) its curl or divergence.
    pub fn derivatives(&self, field: &Vector) -> Result<Vec<f64>> {
        self.read(self.space.mapping().derivative(), field)
    }

    /// The space at these points, for operators: they can read fields there without leaving the
    /// device, or add point sources. On several ranks it has the points that this one reads.
    ///
    /// It has each point in one cell, the lowest that holds it, and there the point moves with the mesh.
    pub fn space(&self) -> Result<Space> {
        let points: Vec<_> = self.current()?.own.iter().map(|at| (at.cell, at.reference)).collect();
        Ok(self.space.space().at_points(&points)?)
    }

    fn current(&self) -> Result<MutexGuard<'_, Found>> {
        let mut found = self.found.lock();
        let mut has_moved = [f64::from(found.version != self.space.coordinates_version()?)];
        self.space.backend.communicator().map(|world| world.max(&mut has_moved)).transpose()?;
        if has_moved != [0.0] {
            let find = || Found::new(&self.space, &self.points, self.reach);
            *found = self.space.backend.threads().install_apart(false, find)?;
        }
        Ok(found)
    }

    fn read(&self, quantity: Quantity, field: &Vector) -> Result<Vec<f64>> {
        let field = self.space.local_values(field)?;
        let width = self.space.width(quantity);
        let found = self.current()?;
        let mut values = vec![0.0; self.points.len() * width];
        for Reader { point, sampler, index, weight, .. } in &found.readers {
            let sample = sampler.sample(*index, quantity, &field)?;
            for (sum, value) in values[point * width..].iter_mut().zip(sample) {
                *sum += weight / found.totals[*point] * value;
            }
        }
        self.space.backend.communicator().map(|world| world.sum(&mut values)).transpose()?;
        Ok(values)
    }
}

impl Found {
    fn new(space: &FunctionSpace, points: &[Vec<f64>], reach: Margin) -> Result<Self> {
        let version = space.coordinates_version()?;
        let mesh = space.sound_mesh()?;
        let world = space.backend.communicator();
        let mut readers = Vec::new();
        for (point, hits) in nearest_cells(&mesh, points, reach)?.into_iter().enumerate() {
            for hit in hits {
                readers.push(Reader::new(space, point, hit.location)?);
            }
        }
        // Of the ranks that have a point, the lowest bids the most.
        let rank_bid = world.map_or(1.0, |world| (world.size() - world.rank()) as f64);
        let mut totals = vec![0.0; points.len()];
        let mut bids = vec![0.0_f64; points.len()];
        for reader in &readers {
            totals[reader.point] += reader.weight;
            bids[reader.point] = bids[reader.point].max(rank_bid * reader.weight);
        }
        if let Some(world) = world {
            world.sum(&mut totals)?;
            world.max(&mut bids)?;
        }
        let winners = readers.chunk_by(|a, b| a.point == b.point).filter_map(|around| {
            around.iter().find(|reader| rank_bid * reader.weight == bids[reader.point])
        });
        let own = winners.map(|reader| reader.location).collect();
        Ok(Self { version, readers, totals, own })
    }
}

/// For each point, this rank's cells among those that are nearest to it. Collective.
fn nearest_cells(mesh: &Mesh, points: &[Vec<f64>], reach: Margin) -> Result<Vec<Vec<Hit>>> {
    mesh.together(mesh.ensure_working_memory())?;
    let locator = Locator::new(mesh)?;
    let found = points.iter().map(|point| locator.nearest(point, reach));
    let mut found = found.collect::<Result<Vec<_>>>()?;
    let nearness =
        |hits: &Vec<Hit>| hits.iter().fold(f64::MIN, |best, hit| best.max(-hit.distance));
    let mut nearness: Vec<_> = found.iter().map(nearness).collect();
    mesh.distribution().map(|whole| whole.world.max(&mut nearness)).transpose()?;
    if let Some(index) = nearness.iter().position(|&best| best == f64::MIN) {
        let point = &points[index];
        let bounds = mesh.bounds();
        let [low, high] = bounds.each_ref().map(|corner| &corner[..point.len()]);
        return Err(Error::outside_mesh(format!(
            "point {index} of the probe, {point:?}, is in no cell; the mesh lies between {low:?} and \
             {high:?}, and `probe_within` reads points at a given distance from it"
        )));
    }
    for (hits, best) in found.iter_mut().zip(nearness) {
        hits.retain(|hit| hit.ties(-best));
    }
    Ok(found)
}

impl Reader {
    fn new(space: &FunctionSpace, point: usize, mut location: Location) -> Result<Self> {
        let mesh = space.mesh();
        let (block, index) = mesh.block_of(location.cell).expect("the cell is the mesh's own");
        let cell = mesh.blocks()[block].cell();
        let place = Quadrature::from_points(cell, &[location.reference], &[1.0])?;
        let sampler = Sampler::new(space, block, &place)?;
        let mut weight = 1.0;
        if sampler.is_singular(index)? {
            weight = SINGULAR_WEIGHT;
            location.reference = just_inside(cell, location.reference);
        }
        Ok(Self { point, location, sampler, index, weight })
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Probe").field("points", &self.points).finish_non_exhaustive()
    }
}
