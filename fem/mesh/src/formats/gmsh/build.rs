//! From the lists of a file to a mesh.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_core::parallel::Classes;
use quadrille_core::plugin::Threads;
use quadrille_core::vectors::{magnitude, minus};
use quadrille_core::{ensure_host_memory, parallel};
use rustc_hash::{FxHashMap, FxHashSet};

use super::contents::{Contents, Elements, Link};
use super::cursor::Cursor;
use super::serendipity;
use crate::mesh::orient::mirror_swaps;
use crate::mesh::topology::key;
use crate::mesh::{CellBlock, Entity, Group, Mesh, PeriodicLink, bounds, lattice};
use crate::{Error, Result};

const UNUSED: u32 = u32::MAX;

/// Numbers nodes as the cells first use them, so the file's own order and tags leave no trace.
pub(super) struct Builder<'a> {
    contents: &'a Contents,
    cursor: &'a Cursor<'a>,
    /// The mesh's number for each of the file's nodes.
    numbers: Vec<u32>,
    points: Vec<[f64; 3]>,
    members: BTreeMap<(usize, i32), Vec<Entity>>,
    cell_count: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn new(contents: &'a Contents, cursor: &'a Cursor<'a>) -> Self {
        let numbers = vec![UNUSED; contents.points.len()];
        Self {
            contents,
            cursor,
            numbers,
            points: Vec::new(),
            members: BTreeMap::new(),
            cell_count: 0,
        }
    }

    /// The elements of the highest dimension become cells; the others only define groups.
    pub(super) fn mesh(&mut self) -> Result<Mesh> {
        let mut lists: Vec<_> = self.contents.elements.iter().collect();
        lists.retain(|list| !list.tags.is_empty());
        lists.sort_by_key(|list| (list.kind.cell, list.kind.order));
        let dimension = lists.last().map_or(0, |list| list.kind.cell.dimension());
        if dimension == 0 {
            return Err(self.cursor.fault_of_file(
                "there are no cells: the file was cut short, or saved before it was meshed",
            ));
        }
        for list in &lists {
            self.check_vertices(list)?;
        }
        self.check_memory(&lists)?;
        let (cells, parts): (Vec<&Elements>, Vec<_>) =
            lists.into_iter().partition(|list| list.kind.cell.dimension() == dimension);
        self.check_tags(&cells)?;
        let blocks = cells.iter().map(|list| self.block(list)).collect::<Result<_>>()?;
        let space_dimension = self.space_dimension(dimension);
        let coordinates = self.points.iter().flat_map(|x| &x[..space_dimension]).copied().collect();
        let mut mesh = Mesh::new(space_dimension, coordinates, blocks)
            .map_err(|error| self.place(error, &cells))?;
        for list in parts {
            self.add_parts(&mesh, list)?;
        }

        let group = |((dimension, tag), entities)| {
            let name = self.contents.names.get(&(dimension, tag)).cloned().unwrap_or_default();
            Group::new(dimension, tag, name, entities)
        };
        mesh.groups = Arc::new(std::mem::take(&mut self.members).into_iter().map(group).collect());
        Ok(mesh)
    }

    fn fault(&self, list: &Elements, element: usize, cause: &str) -> Error {
        let cause = format!("element {}, a {}, {cause}", list.tags[element], list.kind.cell);
        self.cursor.fault_at(list.offsets[element], cause)
    }

    /// Adds the file's name to an error, and the place of the cell that it names.
    fn place(&self, error: Error, cells: &[&Elements]) -> Error {
        let mut places = cells.iter().flat_map(|list| list.tags.iter().zip(&list.offsets));
        let is_named = |own| matches!(error, Error::TangledCell { tag, .. } if tag == own);
        match places.find(|&(&tag, _)| is_named(tag)) {
            Some((_, &offset)) => self.cursor.fault_at(offset, error.to_string()),
            None => self.cursor.fault_of_file(error.to_string()),
        }
    }

    /// A short file can put many elements in many groups each, and serendipity cells gain nodes.
    fn check_memory(&self, lists: &[&Elements]) -> Result<()> {
        let bytes = |list: &&Elements| {
            let elements = 0..list.tags.len();
            let members: u128 = elements.map(|at| self.physicals(list, at).len() as u128).sum();
            let gained =
                lattice::points(list.kind.cell, list.kind.order).len() - list.kind.places.len();
            2 * size_of::<Entity>() as u128 * members + 80 * (gained * list.tags.len()) as u128
        };
        ensure_host_memory(lists.iter().map(bytes).sum())
            .map_err(|error| self.cursor.fault_of_file(error.to_string()))
    }

    fn check_vertices(&self, list: &Elements) -> Result<()> {
        let repeats = |v: &[u32]| (1..v.len()).any(|at| v[..at].contains(&v[at]));
        match (0..list.tags.len()).find(|&element| repeats(list.vertices(element))) {
            Some(element) => Err(self.fault(list, element, "has one node at two of its vertices")),
            None => Ok(()),
        }
    }

    /// Checkpoints and errors know cells by their tags, so different cells cannot share one.
    fn check_tags(&self, cells: &[&Elements]) -> Result<()> {
        if cells.iter().flat_map(|list| &list.tags).is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut seen = FxHashMap::default();
        for list in cells {
            for (element, &tag) in list.tags.iter().enumerate() {
                let vertices = list.vertices(element);
                let is_other = |other| other != vertices || !self.contents.repeats_elements;
                if seen.insert(tag, vertices).is_some_and(is_other) {
                    return Err(self.fault(list, element, "has the tag of another cell"));
                }
            }
        }
        Ok(())
    }

    fn join_group(&mut self, list: &Elements, tag: i32, entity: Entity) {
        let group = (list.kind.cell.dimension(), tag.saturating_abs());
        self.members.entry(group).or_default().push(entity);
    }

    fn physicals(&self, list: &Elements, element: usize) -> &'a [i32] {
        let owner = (list.kind.cell.dimension(), list.owners[element]);
        self.contents.physicals.get(&owner).map_or(&[], Vec::as_slice)
    }

    fn block(&mut self, list: &Elements) -> Result<CellBlock> {
        let cell = list.kind.cell;
        let order = list.kind.order;
        let places = &list.kind.places;
        let missing = serendipity::missing_nodes(cell, order, places);
        let swaps = mirror_swaps(cell, order);
        let mut own = vec![0; lattice::points(cell, order).len()];
        let mut nodes = parallel::reserved(list.tags.len() * own.len());
        let mut tags = parallel::reserved(list.tags.len());
        let firsts = if self.contents.repeats_elements { first_listings(list) } else { Vec::new() };
        let mut numbers = Vec::with_capacity(firsts.len());
        for element in 0..list.tags.len() {
            let earlier = firsts.get(element).and_then(|&first| numbers.get(first));
            let number = earlier.copied().unwrap_or(self.cell_count);
            numbers.extend(self.contents.repeats_elements.then_some(number));
            for &tag in self.physicals(list, element) {
                self.join_group(list, tag, Entity::new(number, 0));
            }
            if number < self.cell_count {
                continue;
            }
            for (&place, &node) in places.iter().zip(list.element_nodes(element)) {
                own[place] = self.number(node);
            }
            for (place, weights) in &missing {
                own[*place] = self.add_blend(&own, weights);
            }
            // A cell has one direction, which its first group gives.
            if self.physicals(list, element).first().is_some_and(|&tag| tag < 0) {
                for &(a, b) in &swaps {
                    own.swap(a, b);
                }
            }
            nodes.extend_from_slice(&own);
            tags.push(list.tags[element]);
            self.cell_count += 1;
        }
        CellBlock::new(cell, order, nodes)?.with_tags(tags)
    }

    fn number(&mut self, node: u32) -> u32 {
        let number = &mut self.numbers[node as usize];
        if *number == UNUSED {
            *number = self.points.len() as u32;
            self.points.push(self.contents.points[node as usize]);
        }
        *number
    }

    fn add_blend(&mut self, nodes: &[u32], weights: &[(usize, f64)]) -> u32 {
        // Steps from the node of the greatest weight keep exactly a coordinate that all of them share.
        let at = |place: usize| self.points[nodes[place] as usize];
        let base =
            weights.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or([0.0; 3], |own| at(own.0));
        let point = std::array::from_fn(|axis| {
            let steps = weights.iter().map(|&(place, w)| w * (at(place)[axis] - base[axis]));
            base[axis] + steps.sum::<f64>()
        });
        self.points.push(point);
        self.points.len() as u32 - 1
    }

    /// Gmsh always writes three coordinates. Those that are zero throughout are dropped.
    fn space_dimension(&self, dimension: usize) -> usize {
        let [low, high] = bounds(self.points.iter().copied());
        let reach = [0, 1, 2].map(|axis| low[axis].abs().max(high[axis].abs()));
        let rounding = 2e-13 * magnitude(minus(high, low)) + 4.0 * f64::EPSILON * magnitude(reach);
        (dimension..3).rfind(|&axis| reach[axis] > rounding).map_or(dimension, |axis| axis + 1)
    }

    /// Finds the faces, edges or vertices that elements of a lower dimension stand for.
    fn add_parts(&mut self, mesh: &Mesh, list: &Elements) -> Result<()> {
        let dimension = list.kind.cell.dimension();
        let grouped: Vec<_> =
            (0..list.tags.len()).filter(|&at| !self.physicals(list, at).is_empty()).collect();
        let vertices = |numbers: &[u32], element: usize| {
            let own = list.vertices(element);
            [0, 1, 2, 3].map(|at| own.get(at).map_or(UNUSED, |&node| numbers[node as usize]))
        };
        let keys: Vec<_> = grouped.iter().map(|&at| key(vertices(&self.numbers, at))).collect();
        let mut seen = FxHashSet::default();
        for (element, sides) in grouped.into_iter().zip(mesh.find_sides(dimension, &keys)) {
            // Points such as the centres of arcs belong to the model, but to no cell.
            if sides == [None; 2] && dimension > 0 {
                let cause = "is in a physical group but is no part of any cell; embed it in \
                    the mesh, or put the region that it bounds in a physical group too";
                return Err(self.fault(list, element, cause));
            }
            for &tag in self.physicals(list, element) {
                // A face that a group lists in both directions keeps the first.
                if (sides.contains(&None) || seen.insert((tag.saturating_abs(), sides)))
                    && let Some(entity) =
                        mesh.facing(sides, &vertices(&self.numbers, element), tag < 0)
                {
                    self.join_group(list, tag, entity);
                }
            }
        }
        Ok(())
    }

    /// One link for each motion. Gmsh may list the rim of a face only under its edges and corners.
    pub(super) fn periodic_links(&self, mesh: &Mesh) -> Result<Vec<PeriodicLink>> {
        let reach = mesh.bounds().map(magnitude).into_iter().fold(0.0, f64::max);
        let same = |a: &Link, b: &Link| std::ptr::eq(a, b) || a.moves_like(b, reach);
        let mut leaders: Vec<&Link> = Vec::new();
        for link in self.contents.links.iter().filter(|l| l.dimension + 1 == mesh.dimension()) {
            if !leaders.iter().any(|leader| same(leader, link)) {
                leaders.push(link);
            }
        }
        let number = |tag: u64| {
            let index = self.contents.node_indices.get(tag)?;
            Some(self.numbers[index as usize]).filter(|&number| number != UNUSED)
        };
        let in_mesh = |&[copy, original]: &[u64; 2]| Some([number(copy)?, number(original)?]);
        let mut links = Vec::new();
        for leader in leaders {
            let alike = self.contents.links.iter().filter(|link| same(leader, link));
            let pairs = alike.flat_map(|link| &link.nodes).filter_map(in_mesh);
            let link = PeriodicLink::new(mesh, pairs.collect());
            if !link.faces().is_empty() {
                links.push(link);
            } else if leader.nodes.iter().all(|pair| in_mesh(pair).is_some()) {
                // One that reaches beyond the mesh is of a part of the model that was not saved.
                return Err(self
                    .cursor
                    .fault_at(leader.offset, "this link pairs no boundary faces"));
            }
        }
        if links.is_empty() {
            return Err(self.cursor.fault_of_file("no $Periodic section links faces of the mesh"));
        }
        Ok(links)
    }
}

/// For each element, the first that has the same vertices.
fn first_listings(list: &Elements) -> Vec<usize> {
    let count = list.tags.len();
    let sorted = |element: usize| {
        let mut vertices = [UNUSED; 8];
        vertices[..list.kind.cell.vertices().len()].copy_from_slice(list.vertices(element));
        vertices.sort_unstable();
        vertices
    };
    let classes = || {
        Classes::of(&parallel::from_fn(count, |element| parallel::hash(&sorted(element))), count)
    };
    let Classes { numbers, firsts } = Threads::shared()
        .install_if(count > parallel::TASK / 8, classes)
        .expect("no class is empty");
    let mut others = FxHashMap::default();
    let first = |(element, &class): (usize, &u32)| match firsts[class as usize] as usize {
        first if first == element || sorted(first) == sorted(element) => first,
        // Two sets of vertices may have one hash.
        _ => *others.entry(sorted(element)).or_insert(element),
    };
    numbers.iter().enumerate().map(first).collect()
}
