//! Essential conditions, by group.

use quadrille_core::{Quantity, Shared, Space, Vector, ensure_host_memory};

use super::interpolate::Function;
use super::nodes::Nodes;
use super::ranks::to_owners;
use super::{FunctionSpace, PointValue};
use crate::mesh::{GroupId, GroupKey};
use crate::{Error, Result};

/// What is fixed in a space.
#[derive(Clone, Default)]
pub(super) struct Constraints {
    /// Each group, with its one fixed component or `None` for all of them.
    groups: Vec<(GroupId, Option<usize>)>,
    /// A field that is zero but at the entries that they fix.
    prescribed: Option<Shared<Vector>>,
}

impl Constraints {
    pub fn homogeneous(&self) -> Self {
        Self { prescribed: None, ..self.clone() }
    }

    /// Refuses to change the number of components under conditions that depend on it.
    pub fn check_components(&self, old: usize, new: usize) -> Result<()> {
        let depends = self.prescribed.is_some() || self.groups.iter().any(|(_, one)| one.is_some());
        if depends && old != new {
            return Err(Error::invalid(
                "call `with_components` before prescribing values or fixing single components",
            ));
        }
        Ok(())
    }

    /// `free`, which is on `nodes`, under these constraints.
    pub fn applied_to(&self, free: &Space, nodes: &Nodes) -> Result<Space> {
        let (mut entries, components) = (Vec::new(), free.components());
        for &(key, component) in &self.groups {
            let fixed = component.map_or(0..components, |one| one..one + 1);
            let (group, mut count) = (nodes.mesh.group(key)?, 0);
            nodes.visit_group(group, |_, _, own| {
                count += own.len() as u128;
                Ok(())
            })?;
            // The list is made with a value beside each entry, and then copied twice without.
            ensure_host_memory(4 * count * (fixed.len() * size_of::<usize>()) as u128)?;
            nodes.visit_group(group, |block, index, own| {
                let offsets = nodes.blocks[block].offsets(index);
                for first in own.iter().map(|&node| offsets[node] as usize * components) {
                    entries.extend(fixed.clone().map(|component| (first + component, 0.0)));
                }
                Ok(())
            })?;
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
        if component >= self.components {
            return Err(Error::invalid(format!(
                "there is no component {component} to fix: the space has {}, counted from 0",
                self.components
            )));
        }
        let keys = self.exact_keys(groups)?;
        self.zeroing(&keys, Some(component))
    }

    /// Holds the field at the values of `function` on the named groups. Where groups meet, the last
    /// call counts.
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
        self.prescribe_erased(&self.exact_keys(groups)?, &self.erase(Quantity::Value, function)?)
    }

    /// The same space with nothing fixed, as for a mass matrix or for reactions.
    pub fn unconstrained(&self) -> Result<Self> {
        Self { constraints: Constraints::default(), ..self.clone() }.rebuilt()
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

    fn prescribe_erased(&self, keys: &[GroupId], function: &Function) -> Result<()> {
        let prescribed = self.prescribed().ok_or_else(|| {
            Error::invalid(
                "this space holds its fixed unknowns at zero for good; build it with \
                 `with_prescribed` or `with_changing_values`",
            )
        })?;
        let mut changes = Vec::new();
        for &key in keys {
            let group = self.mesh().group(key)?;
            let own = self.interpolate_group(group, function)?;
            let mut own = to_owners(&self.nodes, self.components, &own)?.into_owned();
            let mut counts = [own.len() as f64, 0.0];
            own.retain(|(entry, _)| self.fixed_entries().binary_search(entry).is_ok());
            counts[1] = own.len() as f64;
            self.backend.communicator().map(|world| world.sum(&mut counts)).transpose()?;
            if counts[0] > 0.0 && counts[1] == 0.0 {
                return Err(Error::invalid(format!(
                    "nothing is fixed on group {group}; name it in `with_prescribed` first"
                )));
            }
            changes.append(&mut own);
        }
        let mut vector = prescribed.write()?;
        self.check_len(&vector)?;
        let mut values = vector.read_write()?;
        changes.into_iter().for_each(|(entry, value)| values[entry] = value);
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
            added.fixed_entries().iter().for_each(|&entry| values[entry] = 0.0);
        }
        Ok(space)
    }

    fn fixing(mut self, keys: &[GroupId], component: Option<usize>) -> Self {
        self.constraints.groups.extend(keys.iter().map(|&key| (key, component)));
        self
    }
}
