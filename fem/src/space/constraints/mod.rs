//! Essential conditions: fixed and prescribed values, ties, and slip.

mod maps;
mod nodal;
mod seam;
mod slip;

use quadrille_core::{Mapping, Operator, Quantity, Shared, Space, Tie, Vector, ensure_host_memory};
use quadrille_mesh::error::ensure_size;
use quadrille_mesh::mesh::{GroupId, GroupKey};

pub(super) use seam::{SeamNode, has_turning_link};
pub(super) use slip::wall_directions;

use super::interpolate::Function;
use super::nodes::Nodes;
use super::ranks::to_owners;
use super::{FunctionSpace, PointValue};
use crate::{Error, Result};

/// What is fixed in a space.
#[derive(Clone, Default)]
pub(super) struct Constraints {
    /// Each group, with its one fixed component or `None` for all of them.
    groups: Vec<(GroupId, Option<usize>)>,
    /// A field that is zero but at the entries that they fix.
    prescribed: Option<Shared<Vector>>,
    /// A space that has the constraints which were given by entry, and no others.
    by_entry: Option<Space>,
    /// Whether those are all that the space has, the ties of periodic links included.
    is_all_by_entry: bool,
    /// The groups of faces that nothing crosses.
    slip: Vec<GroupId>,
}

impl Constraints {
    /// Refuses to change the components under conditions that depend on them.
    pub fn ensure_free_of_components(&self) -> Result<()> {
        let is_by_group =
            self.prescribed.is_none() && self.by_entry.is_none() && self.slip.is_empty();
        if !is_by_group || self.groups.iter().any(|(_, one)| one.is_some()) {
            return Err(Error::bad_constraint(
                "call `with_components` before prescribing values, fixing single components, or adding \
                 ties or slip",
            ));
        }
        Ok(())
    }

    /// `free`, which is on `nodes`, with the groups fixed.
    fn fixed(&self, free: &Space, nodes: &Nodes) -> Result<Space> {
        let components = free.components();
        let len = if self.groups.is_empty() { 0 } else { nodes.count * components };
        ensure_host_memory(len as u128 / 8)?;
        let mut bits = vec![0_u64; len.div_ceil(64)];
        for &(key, component) in &self.groups {
            let fixed = component.map_or(0..components, |one| one..one + 1);
            nodes.visit_group(nodes.mesh.group(key)?, |block, index, own| {
                let offsets = nodes.blocks[block].offsets(index);
                for first in own.iter().map(|&node| offsets[node] as usize * components) {
                    for entry in first + fixed.start..first + fixed.end {
                        bits[entry / 64] |= 1 << (entry % 64);
                    }
                }
                Ok(())
            })?;
        }
        let count: usize = bits.iter().map(|word| word.count_ones() as usize).sum();
        // The list is made with a value beside each entry, and then copied twice without.
        ensure_host_memory(4 * count as u128 * size_of::<usize>() as u128)?;
        let mut entries = Vec::with_capacity(count);
        for (word, mut rest) in bits.into_iter().enumerate() {
            while rest != 0 {
                entries.push((64 * word + rest.trailing_zeros() as usize, 0.0));
                rest &= rest - 1;
            }
        }
        let entries = to_owners(nodes, components, &entries)?;
        let fixed = free.with_fixed(&entries.iter().map(|entry| entry.0).collect::<Vec<_>>())?;
        Ok(match &self.prescribed {
            Some(values) => fixed.with_prescribed(values)?,
            None => fixed,
        })
    }
}

impl FunctionSpace {
    /// Holds the field at zero on the named groups, which may be of any dimension. In H(curl) this
    /// fixes the tangential part, and in H(div) the normal part. Where groups meet, the last call counts.
    ///
    /// Like every call that fixes more, it gives the new space its own copy of any prescribed values.
    #[doc(alias = "Dirichlet", alias = "essential")]
    pub fn with_fixed(self, groups: impl IntoIterator<Item = impl GroupKey>) -> Result<Self> {
        let keys = self.exact_keys(groups)?;
        self.zeroing(&keys, None)
    }

    /// Holds one component at zero on the named groups, as on a roller or a plane of symmetry.
    pub fn with_fixed_component(
        self,
        groups: impl IntoIterator<Item = impl GroupKey>,
        component: usize,
    ) -> Result<Self> {
        self.ensure_component(component)?;
        let keys = self.exact_keys(groups)?;
        self.zeroing(&keys, Some(component))
    }

    /// Holds the field at the values of `function` on the named groups. Where groups meet, the last
    /// call counts.
    #[doc(alias = "Dirichlet", alias = "essential")]
    pub fn with_prescribed<V: PointValue>(
        self,
        groups: impl IntoIterator<Item = impl GroupKey>,
        function: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<Self> {
        let keys = self.exact_keys(groups)?;
        let space = self.fixing(&keys, None).with_changing_values()?;
        space.prescribe(keys, function)?;
        Ok(space)
    }

    /// Holds one component at the values of `function` on the named groups, and leaves the others as they
    /// are, as under a punch with no friction.
    pub fn with_prescribed_component<V: PointValue>(
        self,
        groups: impl IntoIterator<Item = impl GroupKey>,
        component: usize,
        function: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<Self> {
        self.ensure_component(component)?;
        let width = self.width(Quantity::Value) / self.components;
        ensure_size("the size of the function's result", V::LEN, "one component has", width)?;
        let keys = self.exact_keys(groups)?;
        let space = self.fixing(&keys, Some(component)).with_changing_values()?;
        let whole = |position, value: &mut [f64]| {
            value[component * width..][..width].copy_from_slice(function(position).flat());
        };
        space.prescribe_erased(&keys, Some(component), &whole)?;
        Ok(space)
    }

    /// Lets the field slide along the named groups of faces, flat or curved, with no motion across them.
    /// It must be an H¹ field with a component for each coordinate.
    ///
    /// At each node one component is [tied](Self::with_ties) to the others, so that no flow crosses the wall
    /// and a uniform pressure moves nothing along it. Faces whose normals differ by more than 41° are
    /// different walls, and a node where those meet crosses none of them. What is fixed or tied otherwise
    /// stays so. The normals are those of the [`coordinates`](Self::coordinates) now. The mesh may move
    /// later, but an apply fails if that has turned the wall.
    ///
    /// ```
    /// # use quadrille_cpu as _;
    /// use quadrille_core::{Backend, Cell};
    /// use quadrille_fem::{FunctionSpace, Mesh};
    ///
    /// let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?.mapped(1, |[x, y, _]| [x, y + x, 0.0])?;
    /// let space = FunctionSpace::h1(&Backend::new("/cpu/self")?, &mesh, 2)?.with_vector_components()?;
    /// let space = space.with_slip(["ymin"])?;
    ///
    /// let mut u = space.interpolate(|[x, y, _]| [1.0 + x, 3.0 * y])?;
    /// space.space().complete(&mut u)?;
    /// let on_wall = space.probe([[0.3, 0.3]])?.values(&u)?;
    /// assert!((on_wall[0] - on_wall[1]).abs() < 1e-14);
    /// # Ok::<(), quadrille_fem::Error>(())
    /// ```
    #[doc(alias = "roller", alias = "symmetry", alias = "no penetration")]
    pub fn with_slip(mut self, groups: impl IntoIterator<Item = impl GroupKey>) -> Result<Self> {
        let mesh = self.mesh();
        let dimension = self.mesh().space_dimension();
        if self.mapping() == Mapping::Contravariant {
            return Err(Error::bad_constraint(
                "in H(div), `with_fixed` is the call that stops flow across faces",
            ));
        }
        if !self.is_continuous() || self.components != dimension || mesh.dimension() != dimension {
            return Err(Error::bad_constraint(
                "slip needs an H¹ space with a component for each coordinate, on cells that fill their \
                 space; call `with_vector_components` first, or impose the condition weakly",
            ));
        }
        let keys = groups.into_iter().map(|key| Ok(mesh.face_group(key)?.id()));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        self.constraints.slip.extend(keys);
        self.rebuilt()
    }

    /// Makes entries weighted sums of others, as [`Space::with_ties`] does. On several ranks, each gives
    /// entries of its own part, and all make the call.
    ///
    /// A space of lower order keeps them as far as it has nodes for them: an entry there is tied if all
    /// that it is interpolated from are.
    #[doc(alias = "MPC", alias = "hanging node")]
    pub fn with_ties(self, ties: &[Tie]) -> Result<Self> {
        self.tying(|space| space.with_ties(ties))
    }

    /// The same for entries of any rank, as [`Space::with_global_ties`] numbers them.
    pub fn with_global_ties(self, ties: &[Tie]) -> Result<Self> {
        self.tying(|space| space.with_global_ties(ties))
    }

    fn tying(mut self, tie: impl FnOnce(&Space) -> quadrille_core::Result<Space>) -> Result<Self> {
        let earlier = self.constraints.by_entry.take().map_or_else(|| self.free_space(), Ok)?;
        self.constraints.by_entry = Some(tie(&earlier)?);
        self.rebuilt()
    }

    /// Lets [`prescribe`](Self::prescribe) give values to what is fixed. The new space has its own
    /// copy of any earlier values.
    pub fn with_changing_values(mut self) -> Result<Self> {
        let values = match &self.constraints.prescribed {
            Some(earlier) => earlier.read()?.try_clone()?,
            None => self.zeros()?,
        };
        self.constraints.prescribed = Some(Shared::new(values));
        self.rebuilt()
    }

    /// Changes the values of the fixed unknowns on the named groups to those of `function`. Clones
    /// of the space, and operators that were built on it, see the change.
    ///
    /// It also changes those that other groups share, such as a lid's corners. To keep the walls'
    /// values there, prescribe the walls afterwards.
    pub fn prescribe<V: PointValue>(
        &self,
        groups: impl IntoIterator<Item = impl GroupKey>,
        function: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<()> {
        self.prescribe_erased(
            &self.exact_keys(groups)?,
            None,
            &self.erase(Quantity::Value, function)?,
        )
    }

    /// The same space with no essential conditions, as for a mass matrix or for reactions.
    pub fn unconstrained(&self) -> Result<Self> {
        Self { constraints: Constraints::default(), null_space: None, ..self.clone() }.rebuilt()
    }

    /// The indices of the fixed unknowns, in rising order.
    pub fn fixed_entries(&self) -> &[usize] {
        self.space.fixed_entries()
    }

    /// A field that has the prescribed values at the fixed unknowns and is zero elsewhere, or `None`
    /// if the space has no values of its own.
    pub fn prescribed(&self) -> Option<&Shared<Vector>> {
        self.constraints.prescribed.as_ref()
    }

    /// The core's space under all the constraints. Collective.
    pub(super) fn constrained_space(&self) -> Result<Space> {
        let Constraints { by_entry, is_all_by_entry, slip, .. } = &self.constraints;
        let mut space = self.constraints.fixed(&self.free_space()?, &self.nodes)?;
        if let Some(other) = by_entry {
            space = space.with_constraints_of(other)?;
        }
        if slip.is_empty() && (self.nodes.images.is_none() || *is_all_by_entry) {
            return Ok(space);
        }
        let coordinates = self.coordinates().read()?;
        let expected = self.mesh().coordinates().len();
        ensure_size("the number of coordinates", coordinates.len(), "the mesh has", expected)?;
        let walls = slip::face_normals(&self.nodes, &coordinates.read()?, slip)?;
        self.geometries.directions.lock().add_walls(&self.nodes, &coordinates.read()?, slip)?;
        nodal::tied(&space, &self.nodes, &walls)
    }

    /// This space under the conditions of one of another order, with zero prescribed.
    pub(super) fn constrained_like(mut self, other: &Self) -> Result<Self> {
        self.constraints =
            Constraints { prescribed: None, by_entry: None, ..other.constraints.clone() };
        if let Some(finer) = &other.constraints.by_entry {
            if self.order() > other.order() {
                return Err(Error::bad_constraint(
                    "ties say nothing of the further nodes of a higher order; call `with_order` before `with_ties`",
                ));
            }
            self.constraints.by_entry =
                Some(self.free_space()?.with_constraints_from_finer(finer)?);
        }
        self.rebuilt()
    }

    /// This space under the constraints of an operator on it, in place of its own. Collective.
    pub(crate) fn constrained_as(&self, operator: &Operator) -> Result<Self> {
        let space = match operator.constrained_space(&self.space)? {
            Some(space) => space,
            None if self.is_constrained_by_entry() => self.space.clone(),
            None => return Ok(self.clone()),
        };
        let by_entry = Some(space.clone());
        let constraints = Constraints { by_entry, is_all_by_entry: true, ..Constraints::default() };
        Ok(Self { constraints, space, ..self.clone() })
    }

    /// Whether some constraints name entries, so that a lower order does not have quite the same.
    pub(crate) fn is_constrained_by_entry(&self) -> bool {
        self.constraints.by_entry.is_some()
    }

    pub(super) fn free_space(&self) -> Result<Space> {
        super::binding::unconstrained(
            &self.nodes,
            &self.geometries,
            self.components,
            self.integration,
        )
    }

    fn ensure_component(&self, component: usize) -> Result<()> {
        if component >= self.components {
            return Err(Error::bad_constraint(format!(
                "there is no component {component} to fix: the space has {}, counted from 0",
                self.components
            )));
        }
        Ok(())
    }

    /// Changes the values of one `component`, or of all.
    fn prescribe_erased(
        &self,
        keys: &[GroupId],
        component: Option<usize>,
        function: &Function,
    ) -> Result<()> {
        let prescribed = self.prescribed().ok_or_else(|| {
            Error::bad_constraint(
                "this space holds its fixed unknowns at zero for good; build it with \
                 `with_prescribed` or `with_changing_values`",
            )
        })?;
        let mut changes = Vec::new();
        for &key in keys {
            let group = self.mesh().group(key)?;
            let mut own = self.interpolate_group(group, function)?;
            own.retain(|(entry, _)| component.is_none_or(|one| entry % self.components == one));
            let mut own = to_owners(&self.nodes, self.components, &own)?.into_owned();
            let mut counts = [own.len() as f64, 0.0];
            own.retain(|(entry, _)| self.fixed_entries().binary_search(entry).is_ok());
            counts[1] = own.len() as f64;
            self.backend.communicator().map(|world| world.sum(&mut counts)).transpose()?;
            if counts[0] > 0.0 && counts[1] == 0.0 {
                return Err(Error::bad_constraint(format!(
                    "nothing is fixed on group {group}; name it in `with_prescribed` first"
                )));
            }
            changes.append(&mut own);
        }
        let mut vector = prescribed.write()?;
        self.check_len(&vector)?;
        let mut values = vector.read_write()?;
        for (entry, value) in changes {
            values[entry] = value;
        }
        Ok(())
    }

    fn exact_keys(&self, groups: impl IntoIterator<Item = impl GroupKey>) -> Result<Vec<GroupId>> {
        groups.into_iter().map(|key| Ok(self.mesh().group(key)?.id())).collect()
    }

    /// Fixes groups at zero, whatever was prescribed there before.
    fn zeroing(self, keys: &[GroupId], component: Option<usize>) -> Result<Self> {
        if self.prescribed().is_none() {
            return self.fixing(keys, component).rebuilt();
        }
        let free = Self { constraints: Constraints::default(), ..self.clone() };
        let added = free.fixing(keys, component).rebuilt()?;
        let space = self.fixing(keys, component).with_changing_values()?;
        if let Some(values) = space.prescribed() {
            let mut values = values.write()?;
            let mut values = values.read_write()?;
            for &entry in added.fixed_entries() {
                values[entry] = 0.0;
            }
        }
        Ok(space)
    }

    fn fixing(mut self, keys: &[GroupId], component: Option<usize>) -> Self {
        self.constraints.groups.extend(keys.iter().map(|&key| (key, component)));
        self
    }
}
