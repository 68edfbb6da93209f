//! What a Gmsh file lists, in terms that are common to its versions.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::kinds::ElementType;
use crate::Result;

#[derive(Default)]
pub(super) struct Contents {
    pub(super) node_indices: NodeIndices,
    pub(super) points: Vec<[f64; 3]>,
    pub(super) elements: Vec<Elements>,
    /// The name of a physical group, by dimension and tag.
    pub(super) names: BTreeMap<(usize, i32), String>,
    /// The physical groups of an [`Elements::owners`] entry, by dimension and owner. A negative tag
    /// turns the elements over.
    pub(super) physicals: FxHashMap<(usize, i32), Vec<i32>>,
    pub(super) links: Vec<Link>,
    /// Whether an element is listed again for each further group that holds it.
    pub(super) repeats_elements: bool,
}

/// The index into [`Contents::points`] of each node tag.
#[derive(Default)]
pub(super) struct NodeIndices {
    /// The first tags, as far as they are consecutive. In most files all are.
    leading: Range<u64>,
    others: FxHashMap<u64, u32>,
}

impl NodeIndices {
    pub(super) fn get(&self, tag: u64) -> Option<u32> {
        if self.leading.contains(&tag) {
            Some((tag - self.leading.start) as u32)
        } else {
            self.others.get(&tag).copied()
        }
    }

    /// Gives the next index to a tag, which stands at `offset` in the file.
    pub(super) fn add(&mut self, cursor: &Cursor, tag: u64, offset: usize) -> Result<()> {
        if self.get(tag).is_some() {
            return Err(cursor.fault_at(offset, format!("node {tag} is defined twice")));
        }
        let count = (self.leading.end - self.leading.start) as usize + self.others.len();
        if count == 0 {
            self.leading = tag..tag;
        }
        if self.others.is_empty() && tag == self.leading.end && tag < u64::MAX {
            self.leading.end += 1;
        } else {
            self.others.insert(tag, count as u32);
        }
        Ok(())
    }
}

/// The elements of one type.
pub(super) struct Elements {
    pub(super) kind: ElementType,
    pub(super) tags: Vec<u64>,
    /// Indices into [`Contents::points`], in the file's order.
    pub(super) nodes: Vec<u32>,
    /// What decides each element's groups: its entity, or in version 2 its physical tag.
    pub(super) owners: Vec<i32>,
    /// Where in the file each element stands.
    pub(super) offsets: Vec<usize>,
}

/// The index in `lists` of the list for a type of element, which is added if there is none.
fn list_for(
    lists: &mut Vec<Elements>,
    code: i32,
    kind: impl FnOnce() -> Result<ElementType>,
) -> Result<usize> {
    if let Some(index) = lists.iter().position(|list| list.kind.code == code) {
        return Ok(index);
    }
    lists.push(Elements::new(kind()?));
    Ok(lists.len() - 1)
}

/// Reads an element type, and returns its index in `lists`.
pub(super) fn read_kind(cursor: &mut Cursor, lists: &mut Vec<Elements>) -> Result<usize> {
    let code = cursor.int("an element type")?;
    let unknown = || {
        cursor.fault(format!(
            "element type {code} is not supported; use Lagrange points, lines, triangles, \
             quadrangles, tetrahedra, hexahedra, prisms or pyramids"
        ))
    };
    list_for(lists, code, || ElementType::new(code).ok_or_else(unknown))
}

pub(super) fn read_point(cursor: &mut Cursor) -> Result<[f64; 3]> {
    let mut point = [0.0; 3];
    for x in &mut point {
        *x = cursor.float("a coordinate")?;
        if !x.is_finite() {
            return Err(cursor.fault(format!("a node has the coordinate {x}")));
        }
    }
    Ok(point)
}

impl Elements {
    pub(super) fn new(kind: ElementType) -> Self {
        Self { kind, tags: Vec::new(), nodes: Vec::new(), owners: Vec::new(), offsets: Vec::new() }
    }

    /// Reads the nodes of an element, and adds it.
    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor,
        nodes: &NodeIndices,
        tag: u64,
        owner: i32,
    ) -> Result<()> {
        self.offsets.push(cursor.last());
        self.tags.push(tag);
        self.owners.push(owner);
        for _ in 0..self.kind.places.len() {
            let node = cursor.size("a node tag")?;
            self.nodes.push(nodes.get(node).ok_or_else(|| {
                cursor
                    .fault(format!("element {tag} uses node {node}, which $Nodes has not defined"))
            })?);
        }
        Ok(())
    }
    pub(super) fn element_nodes(&self, element: usize) -> &[u32] {
        &self.nodes[element * self.kind.places.len()..][..self.kind.places.len()]
    }

    /// Gmsh lists the vertices first.
    pub(super) fn vertices(&self, element: usize) -> &[u32] {
        &self.element_nodes(element)[..self.kind.cell.vertices().len()]
    }
}

/// An entity that is a copy of another.
pub(super) struct Link {
    pub(super) dimension: usize,
    /// The 4 × 4 matrix of the motion; empty if the file omits it.
    pub(super) motion: Vec<f64>,
    /// Node tags, as `[copy, original]`. They may be those of a part of the model that was not saved.
    pub(super) nodes: Vec<[u64; 2]>,
    pub(super) offset: usize,
}

impl Link {
    /// Whether both are known to have the same motion, in a mesh whose coordinates go up to `reach`.
    pub(super) fn moves_like(&self, other: &Self, reach: f64) -> bool {
        // The last column is a translation, in the mesh's units. The other entries have none.
        let shifts = [self, other]
            .into_iter()
            .flat_map(|link| link.motion.iter().skip(3).step_by(4).take(3));
        let shift = shifts.fold(0.0_f64, |longest, x| longest.max(x.abs()));
        let is_close = |(at, (x, y)): (usize, (&f64, &f64))| {
            let is_length = at % 4 == 3 && at < 12;
            (x - y).abs()
                <= if is_length { 1e-9 * shift + 16.0 * f64::EPSILON * reach } else { 1e-9 }
        };
        !self.motion.is_empty()
            && self.motion.len() == other.motion.len()
            && self.motion.iter().zip(&other.motion).enumerate().all(is_close)
    }
}

impl Contents {
    pub(super) fn add_elements(&mut self, more: Elements) -> Result<()> {
        let index = list_for(&mut self.elements, more.kind.code, || Ok(more.kind))?;
        let list = &mut self.elements[index];
        list.tags.extend(more.tags);
        list.nodes.extend(more.nodes);
        list.owners.extend(more.owners);
        list.offsets.extend(more.offsets);
        Ok(())
    }

    /// Reads `$PhysicalNames`, which is text in every file.
    pub(super) fn read_names(&mut self, cursor: &mut Cursor) -> Result<()> {
        for _ in 0..cursor.count("the number of names")? {
            let group = (cursor.dimension()?, cursor.int("a physical tag")?.saturating_abs());
            let line = cursor.rest_of_line();
            let name = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
            let name = name.unwrap_or(line);
            self.names.insert(group, String::from_utf8_lossy(name).into_owned());
        }
        Ok(())
    }

    /// Reads `$Periodic`. `motion_len` reads what comes before a link's matrix.
    pub(super) fn read_links(
        &mut self,
        cursor: &mut Cursor,
        motion_len: fn(&mut Cursor) -> Result<usize>,
    ) -> Result<()> {
        for _ in 0..cursor.count("the number of periodic links")? {
            let dimension = cursor.dimension()?;
            let offset = cursor.last();
            cursor.int("an entity tag")?;
            cursor.int("an entity tag")?;
            let motion = (0..motion_len(cursor)?).map(|_| cursor.float("a matrix entry"));
            let motion = motion.collect::<Result<_>>()?;
            let count = cursor.count("the number of periodic nodes")?;
            let mut node = || cursor.size("a node tag");
            let nodes = (0..count).map(|_| Ok([node()?, node()?])).collect::<Result<_>>()?;
            self.links.push(Link { dimension, motion, nodes, offset });
        }
        Ok(())
    }
}
