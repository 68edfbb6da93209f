//! The core spaces through which operators see a function space, whole or in part.

use quadrille_core::{Basis, Bind, Binding, Field, Geometry, Layout, Shared, Space, Vector};
use quadrille_mesh::mesh::{Entity, GroupKey};

use super::nodes::Nodes;
use super::{FunctionSpace, Integration};
use crate::Result;

impl FunctionSpace {
    /// The space over all the cells, with its constraints. Its elements are the mesh's cells.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The space on a group of cells only, as for one material. Its elements are the group's entities.
    pub fn on_cells(&self, group: impl GroupKey) -> Result<Space> {
        let cells = self.mesh().cell_group(group)?.entities().iter().map(|entity| entity.cell());
        Ok(self.space.subset(&cells.collect::<Vec<_>>())?)
    }

    /// The space on a group of faces, where fields have their volume gradients and a `Normal`. Its
    /// elements are the group's entities.
    ///
    /// A face inside the mesh has the normal that it was given in the file or in
    /// [`Mesh::with_group`](crate::Mesh::with_group), and is seen from the cell behind it, unless
    /// [`seen_from`](Self::seen_from) says otherwise.
    pub fn on_faces(&self, group: impl GroupKey) -> Result<Space> {
        let mesh = self.mesh();
        let faces = self.mesh().face_group(group)?;
        match self.side {
            Some(cells) => self.on_entities(&mesh.faces_seen_from(faces, mesh.cell_group(cells)?)?),
            None => self.on_entities(faces.entities()),
        }
    }

    /// The same space, whose [`on_faces`](Self::on_faces) sees each face from a group of cells: fields
    /// are those of the cells, and normals point out of them. Elements then come in the order of those
    /// cells, and on several ranks `on_faces` is collective.
    ///
    /// ```
    /// # use quadrille_cpu as _;
    /// use quadrille_core::{Backend, Cell};
    /// use quadrille_fem::{FunctionSpace, Mesh};
    ///
    /// let mesh = Mesh::unit_box(Cell::Line, 2)?.with_group("joint", Cell::Point, &[1])?;
    /// let space = FunctionSpace::h1(&Backend::new("/cpu/self")?, &mesh.with_cell_group("right", [1])?, 1)?;
    /// assert!(space.on_faces("joint")?.element_numbers().eq([0]));
    /// assert!(space.seen_from("right")?.on_faces("joint")?.element_numbers().eq([1]));
    /// # Ok::<(), quadrille_fem::Error>(())
    /// ```
    pub fn seen_from(&self, cells: impl GroupKey) -> Result<Self> {
        Ok(Self { side: Some(self.mesh().cell_group(cells)?.id()), ..self.clone() })
    }

    /// The space on every face that belongs to one cell only and is not periodic.
    pub fn on_boundary(&self) -> Result<Space> {
        self.mesh().ensure_working_memory()?;
        self.on_entities(&self.mesh().boundary())
    }

    /// A passive field over all the cells: the function that `values` holds in this space.
    pub fn field(&self, values: &Shared<Vector>) -> Field {
        self.space.field(values)
    }

    fn on_entities(&self, faces: &[Entity]) -> Result<Space> {
        let faces: Vec<_> = faces.iter().map(|face| (face.cell(), face.local())).collect();
        Ok(self.space.faces(&faces, |cell| self.integration.rule(self.mesh(), cell))?)
    }
}

/// A function space serves wherever its [`space`](FunctionSpace::space) over all the cells does.
impl std::ops::Deref for FunctionSpace {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.space
    }
}

impl Bind for FunctionSpace {
    fn binding(&self) -> Binding {
        self.space.binding()
    }
}

/// The space over all the cells with nothing fixed.
pub(super) fn unconstrained(
    nodes: &Nodes,
    geometries: &[Geometry],
    components: usize,
    integration: Integration,
) -> Result<Space> {
    let layout = Layout::interleaved(nodes.count, components);
    let blocks = nodes.blocks.iter().zip(geometries).map(|(block, geometry)| {
        let rule = integration.rule(&nodes.mesh, block.element.cell())?;
        let basis = Basis::new(&block.element, &rule)?;
        Space::new(block.restriction.with_layout(layout)?, basis)?.with_geometry(geometry)
    });
    let local = Space::join(blocks.collect::<quadrille_core::Result<Vec<_>>>()?)?;
    // Every second block of a share may touch other ranks, whether or not this family's nodes do.
    let distributed = |local: Space, halo| local.distributed_with(halo, |block| block % 2 == 1);
    Ok(nodes.halo.iter().try_fold(local, distributed)?)
}
