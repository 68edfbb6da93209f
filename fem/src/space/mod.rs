//! Function spaces: elements laid over a mesh, with unknowns that neighbouring cells share.
//!
//! An element's nodes are sorted onto the cell's vertices, edges and faces (`pattern`), those are
//! numbered through the mesh (`entities`), and together they give each node a global number
//! (`numbering`). The result (`nodes`) needs no backend. A [`FunctionSpace`] adds components,
//! quadrature, geometry and constraints, and hands operators a core space.

mod binding;
mod components;
mod constraints;
mod directions;
mod entities;
mod exchange;
mod integration;
mod interpolate;
pub(crate) mod mass;
mod motion;
mod nodes;
mod norms;
mod null_space;
mod numbering;
mod pattern;
mod point_load;
mod probe;
mod project;
mod ranks;
mod reaction;
mod sample;

use std::sync::Arc;

use quadrille_core::{Backend, Element, Mapping, Quantity, Space, Vector};
use quadrille_mesh::error::ensure_size;
use quadrille_mesh::mesh::GroupId;

use constraints::Constraints;
pub use integration::Integration;
pub use interpolate::PointValue;
use motion::Geometries;
use nodes::{Family, Nodes};
pub use null_space::NullSpace;
pub use probe::Probe;
pub use sample::Sampler;

use crate::{Error, Mesh, Result};

/// The piecewise polynomials of one family and order on a mesh. Clones share their data.
///
/// A field is a [`Vector`] with the components of each node side by side. Nodes are numbered in the
/// order in which cells first touch them. The space is periodic across the mesh's periodic links.
/// A reference to it binds to a QFunction's field, as an active field over all the cells.
///
/// ```
/// # use quadrille_cpu as _;
/// use quadrille_core::{Backend, Cell};
/// use quadrille_fem::{FunctionSpace, Mesh};
///
/// let mesh = Mesh::unit_box(Cell::Triangle, 4)?;
/// let space = FunctionSpace::h1(&Backend::new("/cpu/self")?, &mesh, 2)?.with_fixed(["xmin"])?;
/// assert_eq!((space.len(), space.fixed_entries().len()), (81, 9));
///
/// let u = space.interpolate(|[x, y, _]| x * y)?;
/// assert!(space.derivative_error(&u, |[x, y, _]| [y, x])? < 1e-14);
/// # Ok::<(), quadrille_fem::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "DoF", alias = "DoFHandler")]
pub struct FunctionSpace {
    pub(crate) backend: Backend,
    nodes: Arc<Nodes>,
    components: usize,
    integration: Integration,
    constraints: Constraints,
    null_space: Option<NullSpace>,
    geometries: Arc<Geometries>,
    /// The cells from which faces are seen, if not those that their groups choose.
    side: Option<GroupId>,
    /// What all the above amounts to.
    space: Space,
}

impl FunctionSpace {
    /// Continuous Lagrange functions of `order` ≥ 1, on any mix of shapes but pyramids.
    pub fn h1(backend: &Backend, mesh: &Mesh, order: usize) -> Result<Self> {
        Self::new(backend, mesh, Family::H1, order)
    }

    /// Nédélec vector fields of `order` ≥ 1, whose tangential components are continuous.
    pub fn hcurl(backend: &Backend, mesh: &Mesh, order: usize) -> Result<Self> {
        Self::new(backend, mesh, Family::HCurl, order)
    }

    /// Raviart-Thomas vector fields of `order` ≥ 1, whose normal components are continuous.
    pub fn hdiv(backend: &Backend, mesh: &Mesh, order: usize) -> Result<Self> {
        Self::new(backend, mesh, Family::HDiv, order)
    }

    /// Functions that are polynomials of `order` ≥ 0 in each cell, and may jump between cells.
    pub fn discontinuous(backend: &Backend, mesh: &Mesh, order: usize) -> Result<Self> {
        Self::new(backend, mesh, Family::Discontinuous, order)
    }

    fn new(backend: &Backend, mesh: &Mesh, family: Family, order: usize) -> Result<Self> {
        if backend.communicator() != mesh.distribution().map(|whole| &whole.world) {
            return Err(Error::wrong_ranks(
                "the backend and the mesh do not span the same ranks; pass that backend to \
                 `Mesh::distributed`, after any other change to the mesh's cells",
            ));
        }
        let nodes = Arc::new(backend.threads().install(|| Nodes::new(mesh, family, order))?);
        Self::on_nodes(backend, nodes, Arc::new(Geometries::new(backend, mesh)?))
    }

    fn on_nodes(backend: &Backend, nodes: Arc<Nodes>, geometries: Arc<Geometries>) -> Result<Self> {
        let integration = Integration::ForOrder(nodes.order);
        Ok(Self {
            space: binding::unconstrained(&nodes, &geometries, 1, integration)?,
            backend: backend.clone(),
            nodes,
            components: 1,
            integration,
            constraints: Constraints::default(),
            null_space: None,
            geometries,
            side: None,
        })
    }

    /// The same space with other quadrature. All the spaces of one operator need the same.
    pub fn with_integration(self, integration: Integration) -> Result<Self> {
        let mut space = Self { integration, ..self };
        // Operators on the two spaces then share the offsets in which the fixed nodes are marked.
        space.space = space.free_space()?.with_constraints_of(&space.space)?;
        space.with_null_modes()
    }

    /// The same space at another order, with zero in place of any prescribed values. Quadrature
    /// follows the order unless it was chosen. [Ties](Self::with_ties) go only to a lower order.
    pub fn with_order(&self, order: usize) -> Result<Self> {
        let follows = self.integration == Integration::ForOrder(self.order());
        let number = || Nodes::new(self.mesh(), self.nodes.family, order);
        let nodes = self.backend.threads().install(number)?;
        Self {
            nodes: Arc::new(if self.nodes.images.is_some() {
                nodes.split_at_seams()?
            } else {
                nodes
            }),
            integration: if follows { Integration::ForOrder(order) } else { self.integration },
            ..self.clone()
        }
        .constrained_like(self)
    }

    /// Brings what is derived up to date with the other fields.
    fn rebuilt(mut self) -> Result<Self> {
        self.space = self.constrained_space()?;
        self.with_null_modes()
    }

    /// The backend on which the space makes its vectors.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The mesh as it was given, wherever [`coordinates`](Self::coordinates) have since moved the space.
    pub fn mesh(&self) -> &Mesh {
        &self.nodes.mesh
    }

    /// The order of the elements.
    pub fn order(&self) -> usize {
        self.nodes.order
    }

    /// The number of values at each node.
    pub fn components(&self) -> usize {
        self.components
    }

    /// How the space integrates.
    pub fn integration(&self) -> Integration {
        self.integration
    }

    /// The length of a field's vector: the number of unknowns that this rank owns, fixed ones included.
    #[doc(alias = "DoF", alias = "degrees of freedom")]
    pub fn len(&self) -> usize {
        self.space.len()
    }

    /// Whether there are no unknowns, as on a mesh with no cells.
    pub fn is_empty(&self) -> bool {
        self.space.is_empty()
    }

    /// The element on a block of the mesh, or `None` if there is no such block.
    pub fn element(&self, block: usize) -> Option<&Element> {
        Some(&self.nodes.blocks.get(block)?.element)
    }

    /// The field that is zero everywhere.
    pub fn zeros(&self) -> Result<Vector> {
        Ok(Vector::zeros(&self.backend, self.len())?)
    }

    /// Whether fields are continuous in every component.
    #[doc(hidden)]
    pub fn is_continuous(&self) -> bool {
        self.nodes.family == Family::H1
    }

    #[doc(hidden)]
    pub fn mapping(&self) -> Mapping {
        self.nodes.blocks[0].element.mapping()
    }

    /// How many numbers a physical quantity of a field has at one point.
    #[doc(hidden)]
    pub fn width(&self, quantity: Quantity) -> usize {
        let of_one_component = match quantity {
            Quantity::Value if self.mapping() == Mapping::Identity => 1,
            Quantity::Value | Quantity::Gradient => self.mesh().space_dimension(),
            Quantity::Curl if self.mesh().dimension() == 3 => 3,
            _ => 1,
        };
        of_one_component * self.components
    }

    #[doc(hidden)]
    pub fn check_len(&self, field: &Vector) -> Result<()> {
        ensure_size("the length of the field", field.len(), "its space has", self.len())
    }
}

impl std::fmt::Debug for FunctionSpace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FunctionSpace")
            .field("family", &self.nodes.family)
            .field("order", &self.order())
            .field("components", &self.components)
            .field("unknowns", &self.len())
            .field("fixed", &self.fixed_entries().len())
            .finish_non_exhaustive()
    }
}
