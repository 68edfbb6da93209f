//! What a Gmsh file lists, in terms that are common to its versions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::kinds::ElementType;
use crate::Result;

#[derive(Default)]
pub(super) struct Contents {
    /// The index into `points` of each node tag.
    pub(super) node_indices: FxHashMap<u64, u32>,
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

impl Elements {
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
    /// Reads the tag of a new node. Nodes get their points in the same order as their tags.
    pub(super) fn read_node_tag(&mut self, cursor: &mut Cursor) -> Result<()> {
        let tag = cursor.size("a node tag")?;
        let index = self.node_indices.len() as u32;
        match self.node_indices.insert(tag, index) {
            None => Ok(()),
            Some(_) => Err(cursor.fault(format!("node {tag} is defined twice"))),
        }
    }

    pub(super) fn read_point(&mut self, cursor: &mut Cursor) -> Result<()> {
        let mut point = [0.0; 3];
        for x in &mut point {
            *x = cursor.float("a coordinate")?;
            if !x.is_finite() {
                return Err(cursor.fault(format!("a node has the coordinate {x}")));
            }
        }
        self.points.push(point);
        Ok(())
    }

    /// Reads the tag of a node that is already defined.
    fn read_node(&self, cursor: &mut Cursor, element: u64) -> Result<u32> {
        let tag = cursor.size("a node tag")?;
        self.node_indices.get(&tag).copied().ok_or_else(|| {
            cursor.fault(format!("element {element} uses node {tag}, which $Nodes has not defined"))
        })
    }

    /// Reads an element type, and returns its index in `elements`.
    pub(super) fn read_kind(&mut self, cursor: &mut Cursor) -> Result<usize> {
        let code = cursor.int("an element type")?;
        if let Some(index) = self.elements.iter().position(|list| list.kind.code == code) {
            return Ok(index);
        }
        let kind = ElementType::new(code).ok_or_else(|| {
            cursor.fault(format!(
                "element type {code} is not supported; use Lagrange points, lines, triangles, \
                 quadrangles, tetrahedra, hexahedra, prisms or pyramids"
            ))
        })?;
        self.elements.push(Elements {
            kind,
            tags: Default::default(),
            nodes: Default::default(),
            owners: Default::default(),
            offsets: Default::default(),
        });
        Ok(self.elements.len() - 1)
    }

    /// Reads the nodes of an element, and adds it to `elements[list]`.
    pub(super) fn read_element(
        &mut self,
        cursor: &mut Cursor,
        list: usize,
        tag: u64,
        owner: i32,
    ) -> Result<()> {
        self.elements[list].offsets.push(cursor.last());
        self.elements[list].tags.push(tag);
        self.elements[list].owners.push(owner);
        for _ in 0..self.elements[list].kind.places.len() {
            let node = self.read_node(cursor, tag)?;
            self.elements[list].nodes.push(node);
        }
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
