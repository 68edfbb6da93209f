//! Named sets of cells, faces, edges or vertices: Gmsh's physical groups.

use std::sync::Arc;

use quadrille_core::Cell;
use rustc_hash::FxHashSet;

use self::sealed::Query;
use super::topology::key;
use super::{Entity, Mesh};
use crate::{Error, Result};

/// Entities of one dimension that share a tag, and perhaps a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    dimension: usize,
    tag: i32,
    name: String,
    entities: Vec<Entity>,
    /// Whether it was made from the mesh's boundary, and so gives up faces that become periodic.
    is_boundary: bool,
}

impl Group {
    pub(crate) fn new(dimension: usize, tag: i32, name: String, mut entities: Vec<Entity>) -> Self {
        entities.sort_unstable();
        entities.dedup();
        Self { dimension, tag, name, entities, is_boundary: false }
    }

    /// This group, in a mesh where its members have other numbers.
    pub(super) fn with_members(&self, entities: impl Iterator<Item = Entity>) -> Self {
        let group = Self::new(self.dimension, self.tag, self.name.clone(), entities.collect());
        Self { is_boundary: self.is_boundary, ..group }
    }

    /// Drops the faces of a periodic seam, given as two sorted sides, from a group of boundary faces.
    /// One that lies within a side is a name for the seam, and stays.
    pub(super) fn leave_seam(&mut self, sides: [&[Entity]; 2]) {
        let is_on = |side: &[Entity], face: &Entity| side.binary_search(face).is_ok();
        let is_within = |side: &&[Entity]| self.entities.iter().all(|face| is_on(side, face));
        if self.is_boundary && !sides.iter().any(is_within) {
            self.entities.retain(|face| !sides.iter().any(|side| is_on(side, face)));
        }
    }

    #[doc(hidden)]
    pub fn id(&self) -> GroupId {
        GroupId(self.dimension, self.tag)
    }

    /// The dimension of the members: that of the mesh for cells, one less for faces.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The group's number, which is unique within its dimension.
    pub fn tag(&self) -> i32 {
        self.tag
    }

    /// The group's name; empty if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The members in rising order. One that several cells share appears once, as a part of one.
    /// A face's normal points out of that cell.
    pub fn entities(&self) -> &[Entity] {
        &self.entities
    }
}

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "{} ({}D)", self.tag, self.dimension),
            name => {
                let name = name.replace(char::is_control, " ");
                write!(f, "`{name}` (tag {}, {}D)", self.tag, self.dimension)
            }
        }
    }
}

/// A way to ask for a group: a name, a tag, or the [`Group`] itself.
///
/// A string that is no group's name is read as a tag in digits.
pub trait GroupKey: sealed::Key {}

impl<K: sealed::Key + ?Sized> GroupKey for K {}

mod sealed {
    #[derive(Clone, Copy)]
    pub enum Query<'a> {
        Name(&'a str),
        /// In any dimension.
        Tag(i32),
        Exact {
            dimension: usize,
            tag: i32,
            /// Another mesh may give the tag to another group.
            name: Option<&'a str>,
        },
    }

    #[diagnostic::on_unimplemented(
        message = "a group is asked for by a string, an `i32` tag or a `Group`"
    )]
    pub trait Key {
        fn query(&self) -> Query<'_>;
    }

    impl Key for str {
        fn query(&self) -> Query<'_> {
            Query::Name(self)
        }
    }

    impl Key for String {
        fn query(&self) -> Query<'_> {
            Query::Name(self)
        }
    }

    impl Key for i32 {
        fn query(&self) -> Query<'_> {
            Query::Tag(*self)
        }
    }

    impl Key for super::Group {
        fn query(&self) -> Query<'_> {
            Query::Exact { dimension: self.dimension, tag: self.tag, name: Some(&self.name) }
        }
    }

    impl Key for super::GroupId {
        fn query(&self) -> Query<'_> {
            Query::Exact { dimension: self.0, tag: self.1, name: None }
        }
    }

    impl<K: Key + ?Sized> Key for &K {
        fn query(&self) -> Query<'_> {
            K::query(self)
        }
    }
}

/// The dimension and tag of a group.
#[derive(Clone, Copy, PartialEq)]
#[doc(hidden)]
pub struct GroupId(usize, i32);

impl Mesh {
    /// Every group, by rising dimension and tag.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The group with a name or tag. Gmsh lets groups of several dimensions share either; then
    /// faces come before edges, edges before vertices, and cells last.
    pub fn group(&self, key: impl GroupKey) -> Result<&Group> {
        let rank = |group: &&Group| (group.dimension + 1) % (self.dimension() + 1);
        let first = self.matching(key.query())?.into_iter().max_by_key(rank);
        self.group_of(key.query(), first.expect("there is a match").dimension, "members")
    }

    /// The group of cells with a name or tag.
    pub fn cell_group(&self, key: impl GroupKey) -> Result<&Group> {
        self.group_of(key.query(), self.dimension(), "cells")
    }

    /// The group of faces with a name or tag.
    pub fn face_group(&self, key: impl GroupKey) -> Result<&Group> {
        self.group_of(key.query(), self.dimension() - 1, "faces")
    }

    fn group_of(&self, key: Query, dimension: usize, members: &str) -> Result<&Group> {
        let matches = self.matching(key)?;
        let mut fitting = matches.iter().filter(|group| group.dimension == dimension);
        Err(Error::bad_group(match (fitting.next(), fitting.next()) {
            (Some(group), None) => return Ok(group),
            (Some(one), Some(other)) => {
                format!("the groups {one} and {other} share a name; give their tags instead")
            }
            _ => format!(
                "group {} does not hold {members}, which in this mesh are {dimension}D",
                matches[0]
            ),
        }))
    }

    /// The groups that a key fits, of which there is at least one.
    fn matching(&self, key: Query) -> Result<Vec<&Group>> {
        let named = |name: &str| !name.is_empty() && self.groups.iter().any(|g| g.name == name);
        let fits = |group: &&Group| match key {
            Query::Name(name) if named(name) => group.name == name,
            Query::Name(name) if named(name.trim()) => group.name == name.trim(),
            Query::Name(digits) => digits.trim().parse() == Ok(group.tag),
            Query::Tag(tag) => group.tag == tag,
            Query::Exact { dimension, tag, name } => {
                (group.dimension, group.tag) == (dimension, tag)
                    && name.is_none_or(|name| name == group.name)
            }
        };
        let matches: Vec<_> = self.groups.iter().filter(fits).collect();
        if matches.is_empty() { Err(self.unknown_group(key)) } else { Ok(matches) }
    }

    fn unknown_group(&self, key: Query) -> Error {
        let name = match key {
            Query::Name(name) => name.to_owned(),
            Query::Exact { name: Some(name), tag, .. } => format!("{name} (tag {tag})"),
            Query::Tag(tag) | Query::Exact { tag, .. } => tag.to_string(),
        };
        let likeness = |other: &str| strsim::jaro(&name.to_lowercase(), &other.to_lowercase());
        let nearest = (self.groups.iter().map(Group::name))
            .filter(|other| !other.is_empty() && likeness(other) > 0.7)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .map(str::to_owned);
        let groups = self.groups.iter().map(Group::to_string).collect();
        Error::UnknownGroup { name, nearest, groups }
    }

    /// Adds a group of cells, given by their numbers.
    pub fn with_cell_group(
        self,
        name: &str,
        cells: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let count = self.cell_count();
        let entity = |cell| match cell < count {
            true => Ok(Entity::new(cell, 0)),
            false => Err(Error::bad_group(format!(
                "group `{name}` lists cell {cell}, but there are {count}, counted from 0"
            ))),
        };
        let entities = cells.into_iter().map(entity).collect::<Result<_>>()?;
        let dimension = self.dimension();
        self.with_entities(name, dimension, entities)
    }

    /// Adds a group of the boundary faces whose vertices all satisfy `holds`, which is given a position
    /// that is padded with zeros. There must be such a face, on some rank; so this is collective.
    ///
    /// A periodic seam is no boundary. A later link takes its faces out of the group, unless that lies
    /// wholly on one side of the link.
    pub fn with_boundary_group(self, name: &str, holds: impl Fn([f64; 3]) -> bool) -> Result<Self> {
        let dimension = self.dimension() - 1;
        let mut faces = self.boundary();
        faces.retain(|&face| {
            self.entity_vertices(dimension, face).all(|node| holds(self.point(node)))
        });
        let mut count = [faces.len() as f64];
        self.distribution().map(|whole| whole.world.sum(&mut count)).transpose()?;
        if count == [0.0] {
            let [low, high] = self.bounds();
            return Err(Error::bad_group(format!(
                "no boundary face has all its vertices in group `{name}`; the mesh lies between {low:?} \
                 and {high:?}, a test of its coordinates should allow for rounding, and periodic \
                 faces are no boundary"
            )));
        }
        self.with_boundary_faces(name, faces)
    }

    pub(super) fn with_boundary_faces(self, name: &str, faces: Vec<Entity>) -> Result<Self> {
        let group = self.new_group(name, self.dimension() - 1, faces)?;
        Ok(self.with_new_group(Group { is_boundary: true, ..group }))
    }

    /// Adds a group of faces, edges or points of one shape. `vertices` lists the nodes at the
    /// vertices of each in turn, in any order.
    ///
    /// The order gives a face inside the mesh its normal: by the right-hand rule on its first three
    /// vertices, or in 2D to the right of the edge. In 1D it is along x, and on the boundary outward.
    pub fn with_group(self, name: &str, shape: Cell, vertices: &[u32]) -> Result<Self> {
        self.ensure_whole("a group by its vertices")?;
        let dimension = shape.dimension();
        let count = shape.vertices().len();
        if dimension >= self.dimension() || !vertices.len().is_multiple_of(count) {
            return Err(Error::bad_group(format!(
                "group `{name}` needs a shape below {}D, and {count} vertices for each {shape}",
                self.dimension()
            )));
        }
        let keys: Vec<_> = vertices.chunks(count).map(|own| key(own.iter().copied())).collect();
        let mut entities = Vec::new();
        let mut seen = FxHashSet::default();
        for (own, sides) in vertices.chunks(count).zip(self.find_sides(dimension, &keys)) {
            let entity = self.facing(sides, own, false).ok_or_else(|| {
                Error::bad_group(format!(
                    "group `{name}` lists a {shape} with vertices {own:?}, which no cell has"
                ))
            })?;
            if seen.insert(sides) {
                entities.push(entity);
            }
        }
        self.with_entities(name, dimension, entities)
    }

    pub(super) fn with_entities(
        self,
        name: &str,
        dimension: usize,
        entities: Vec<Entity>,
    ) -> Result<Self> {
        let group = self.new_group(name, dimension, entities)?;
        Ok(self.with_new_group(group))
    }

    /// A group under the lowest tag that is free in every dimension.
    fn new_group(&self, name: &str, dimension: usize, entities: Vec<Entity>) -> Result<Group> {
        if let Some(twin) = self.groups.iter().find(|group| group.name == name && !name.is_empty())
        {
            return Err(Error::bad_group(format!("the mesh already has the group {twin}")));
        }
        let free = |tag: &i32| self.groups.iter().all(|group| group.tag != *tag);
        let tag = (1..).find(free).expect("there are fewer groups than tags");
        Ok(Group::new(dimension, tag, name.to_owned(), entities))
    }

    fn with_new_group(mut self, group: Group) -> Self {
        let groups = Arc::make_mut(&mut self.groups);
        groups.push(group);
        groups.sort_by_key(|group| (group.dimension, group.tag));
        self
    }
}
