//! Where a space's mesh is now.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_core::{Backend, Element, Geometry, Shared, Vector};
use quadrille_mesh::error::ensure_size;
use quadrille_mesh::mesh::bounds;

use super::FunctionSpace;
use super::directions::Directions;
use crate::{Error, Mesh, Result};

/// The geometry of each block of a mesh, over one vector of coordinates.
pub(super) struct Geometries {
    blocks: Vec<Geometry>,
    /// The element of each.
    pub elements: Vec<Element>,
    pub directions: Arc<Mutex<Directions>>,
    /// The mesh under some version of the coordinates, and that version.
    latest: Mutex<(Mesh, u64)>,
}

impl Geometries {
    pub fn new(backend: &Backend, mesh: &Mesh) -> Result<Self> {
        let coordinates = Shared::new(Vector::from_slice(backend, mesh.coordinates())?);
        let maps = backend.threads().install(|| mesh.block_maps())?;
        let elements = maps.iter().map(|(_, element)| element.clone()).collect();
        let directions = Arc::new(Mutex::<Directions>::default());
        let given = mesh.clone();
        let noted = directions.clone();
        let is_periodic = !mesh.linked_faces().is_empty();
        let condition = move |coordinates: &Vector| {
            let directions = noted.lock();
            // Reading the coordinates would bring them from a device to the host.
            if !is_periodic && !directions.has_walls() {
                return Ok(None);
            }
            Ok(directions.defect(&given, &coordinates.read()?)?)
        };
        let blocks = Geometry::of_mesh(
            &coordinates,
            maps,
            mesh.distribution().is_some(),
            Some(Box::new(condition)),
        )?;
        let latest = Mutex::new((mesh.clone(), blocks[0].version()?));
        Ok(Self { blocks, elements, directions, latest })
    }
}

impl std::ops::Deref for Geometries {
    type Target = [Geometry];

    fn deref(&self) -> &[Geometry] {
        &self.blocks
    }
}

impl FunctionSpace {
    /// The space's copy of [`Mesh::coordinates`], through which it can be moved. Operators, interpolation,
    /// norms, probes and output all follow it. Spaces made from this one share it.
    pub fn coordinates(&self) -> &Shared<Vector> {
        self.geometries[0].coordinates()
    }

    /// Gives several spaces on one mesh new `coordinates`, laid out as [`Mesh::coordinates`] are. The
    /// spaces of one operator must move together. On an error, none has moved. Collective.
    ///
    /// ```
    /// # use quadrille_cpu as _;
    /// use quadrille_core::{Backend, Cell};
    /// use quadrille_fem::{FunctionSpace, Mesh};
    ///
    /// let (backend, mesh) = (Backend::new("/cpu/self")?, Mesh::unit_box(Cell::Triangle, 2)?);
    /// let velocity = FunctionSpace::h1(&backend, &mesh, 2)?.with_components(2)?;
    /// let pressure = FunctionSpace::h1(&backend, &mesh, 1)?;
    /// let doubled: Vec<_> = mesh.coordinates().iter().map(|x| 2.0 * x).collect();
    /// FunctionSpace::move_to([&velocity, &pressure], &doubled)?;
    /// assert!((pressure.l2_error(&pressure.zeros()?, |_| 1.0)? - 2.0).abs() < 1e-14);
    /// # Ok::<(), quadrille_fem::Error>(())
    /// ```
    pub fn move_to<'a>(
        spaces: impl IntoIterator<Item = &'a Self>,
        coordinates: &[f64],
    ) -> Result<()> {
        let mut distinct: Vec<&Self> = Vec::new();
        for space in spaces {
            if let Some(first) = distinct.first() {
                first.mesh().ensure_same_cells(space.mesh())?;
            }
            if !distinct.iter().any(|other| std::ptr::eq(other.coordinates(), space.coordinates()))
            {
                distinct.push(space);
            }
        }
        let mut changes = Vec::new();
        for space in distinct {
            space.mesh().together(space.mesh().check_new_coordinates(coordinates))?;
            let vector = space.coordinates().write()?;
            space.check_coordinates_len(&vector)?;
            changes.push(vector);
        }
        for vector in &mut changes {
            vector.write()?.copy_from_slice(coordinates);
        }
        Ok(())
    }

    /// Takes note that this space's components make a vector, which periodic links must carry across.
    pub(super) fn declared_a_vector(self) -> Result<Self> {
        if !self.is_continuous() || self.mesh().link_motions().is_empty() {
            return Ok(self);
        }
        let checked = self.moved_mesh().and_then(|moved| {
            let mut directions = self.geometries.directions.lock();
            let had_vectors = std::mem::replace(&mut directions.has_vectors, true);
            let Some((_, message)) = directions.defect(self.mesh(), moved.coordinates())? else {
                return Ok(());
            };
            directions.has_vectors = had_vectors;
            Err(Error::bad_geometry(message))
        });
        self.mesh().together(checked)?;
        Ok(self)
    }

    /// The mesh under the current coordinates, which may have tangled it.
    #[doc(hidden)]
    pub fn moved_mesh(&self) -> Result<Mesh> {
        let coordinates = self.coordinates().read()?;
        let version = self.coordinates_version()?;
        let mut latest = self.geometries.latest.lock();
        if latest.1 != version {
            self.check_coordinates_len(&coordinates)?;
            *latest = (self.mesh().with_coordinates(&coordinates.read()?)?, version);
        }
        Ok(latest.0.clone())
    }

    /// The same, unless a cell is tangled on any rank. Collective.
    pub(super) fn sound_mesh(&self) -> Result<Mesh> {
        let checked = |mesh| Ok(self.geometries[0].ensure_untangled().map(|()| mesh)?);
        self.mesh().together(self.moved_mesh().and_then(checked))
    }

    /// The lower and upper corners of a box around the nodes of all ranks, where they are now. Collective.
    pub(super) fn moved_bounds(&self) -> Result<[[f64; 3]; 2]> {
        let mesh = self.mesh().together(self.moved_mesh())?;
        let [low, high] = bounds((0..mesh.node_count() as u32).map(|node| mesh.point(node)));
        let mut reach = [low.map(|x| -x), high];
        if let Some(world) = self.backend.communicator() {
            world.max(reach.as_flattened_mut())?;
        }
        Ok([reach[0].map(|x| -x), reach[1]])
    }

    /// `mesh` under the coordinates that all these spaces on it must have. Collective.
    #[doc(hidden)]
    pub fn common_mesh<'a>(mesh: &Mesh, spaces: impl Iterator<Item = &'a Self>) -> Result<Mesh> {
        let common = |meshes: Vec<Mesh>| {
            if meshes.array_windows().any(|[a, b]| a.ensure_same_cells(b).is_err()) {
                return Err(Error::bad_geometry(
                    "the fields are on spaces whose coordinates differ; move them together with \
                     `FunctionSpace::move_to`, or write them apart",
                ));
            }
            Ok(meshes.first().unwrap_or(mesh).clone())
        };
        mesh.together(spaces.map(Self::moved_mesh).collect::<Result<_>>().and_then(common))
    }

    /// A number that changes whenever the coordinates may have.
    pub(crate) fn coordinates_version(&self) -> Result<u64> {
        Ok(self.geometries[0].version()?)
    }

    fn check_coordinates_len(&self, vector: &Vector) -> Result<()> {
        let expected = self.mesh().coordinates().len();
        ensure_size("the length of the coordinates", vector.len(), "the mesh has", expected)
    }
}
