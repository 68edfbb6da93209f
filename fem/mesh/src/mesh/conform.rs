//! Refusing cells that meet without matching, which would leave a crack that nothing shows.

use std::cell::LazyCell;

use quadrille_core::Quantity;
use quadrille_core::vectors::{Point, cross, dot, length, magnitude, minus, unit};

use super::topology::key;
use super::{CellBlock, Entity, Mesh};
use crate::{Error, Result};

/// Faces agree if they are this near, for their size.
const TOLERANCE: f64 = 1e-6;

/// Three vertices of a face that only one cell has.
struct Triple {
    vertices: [u32; 3],
    face: Entity,
    is_triangle: bool,
}

impl Mesh {
    /// Checks that cells which meet at a face have the same vertices there, and the same shape.
    pub(super) fn ensure_conforming(&self) -> Result<()> {
        if self.dimension() == 3 {
            let triples = self.lone_triples();
            if let Some(pair) = self.partly_shared(&triples).or_else(|| self.crossed(&triples)) {
                let [first, second] = pair.map(|face| self.tag(face.cell()));
                return Err(Error::bad_mesh(format!(
                    "the cells tagged {first} and {second} meet at faces that do not match, which \
                     leaves a crack; mesh the domain again so that neighbours share whole faces"
                )));
            }
        }
        if self.dimension() > 1 && self.highest_order() > 1 {
            self.ensure_curved_alike()?;
        }
        Ok(())
    }

    /// Every triple of every face on the outside, sorted.
    fn lone_triples(&self) -> Vec<Triple> {
        let mut triples = Vec::new();
        for face in self.outer_faces() {
            let all = key(self.entity_vertices(2, face));
            let is_triangle = all[3] == u32::MAX;
            for omitted in if is_triangle { 3..4 } else { 0..4 } {
                let vertices = [0, 1, 2].map(|at| all[at + usize::from(at >= omitted)]);
                if vertices[0] < vertices[1] && vertices[1] < vertices[2] {
                    triples.push(Triple { vertices, face, is_triangle });
                }
            }
        }
        triples.sort_unstable_by_key(|triple| (triple.vertices, triple.face));
        triples
    }

    /// Two faces with three vertices in common, unless they lie side by side on cells that are neighbours.
    fn partly_shared(&self, triples: &[Triple]) -> Option<[Entity; 2]> {
        let numbers = |cell: usize| {
            let locals = 0..self.cell(cell).0.cell().faces().len();
            locals.map(move |local| self.face_number(Entity::new(cell, local)))
        };
        let alike = triples.array_windows().filter(|[a, b]| a.vertices == b.vertices);
        alike.map(|[a, b]| [a.face, b.face]).find(|[a, b]| {
            !numbers(a.cell()).any(|own| numbers(b.cell()).any(|other| own == other))
        })
    }

    /// A triangle from each side of a quadrilateral that the two sides cut along different diagonals.
    /// The four triangles close up as a tetrahedron does, but one that is nearly flat.
    fn crossed(&self, triples: &[Triple]) -> Option<[Entity; 2]> {
        let mut hinges = Vec::new();
        for triple in triples.iter().filter(|triple| triple.is_triangle) {
            let [a, b, c] = triple.vertices;
            hinges.extend([([a, b], c), ([a, c], b), ([b, c], a)].map(|own| (own, triple.face)));
        }
        hinges.sort_unstable();
        // Each edge between just two triangles, with their other vertices.
        let pairs = hinges.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(|around| match *around {
            [((edge, first), a), ((_, second), b)] => Some((edge, [first, second], [a, b])),
            _ => None,
        });
        let pairs: Vec<_> = pairs.collect();
        let pieces = LazyCell::new(|| {
            let pieces = self.piece_numbers();
            let mut sizes = vec![0_usize; self.cell_count()];
            for triple in triples {
                sizes[pieces[triple.face.cell()]] += 1;
            }
            (pieces, sizes)
        });
        pairs.iter().find_map(|&(edge, tips, [near, next])| {
            let (_, ends, [far, _]) =
                pairs[pairs.binary_search_by_key(&tips, |pair| pair.0).ok()?];
            let is_flat = || self.is_open_wide(edge, tips) && self.is_open_wide(tips, edge);
            // A cell, or a whole body, may have that shape.
            let is_solid = || {
                near.cell() == next.cell() && near.cell() == far.cell()
                    || pieces.1[pieces.0[near.cell()]] == 4
            };
            (ends == edge && is_flat() && !is_solid()).then_some([near, far])
        })
    }

    /// Whether the triangles from an edge to two tips make an angle of over 120°.
    fn is_open_wide(&self, edge: [u32; 2], tips: [u32; 2]) -> bool {
        let from_start = |node| minus(self.point(node), self.point(edge[0]));
        let [a, b] = tips.map(|tip| unit(cross(unit(from_start(edge[1])), from_start(tip))));
        dot(a, b) < -0.5
    }

    fn ensure_curved_alike(&self) -> Result<()> {
        let marks = FaceMarks::new(self)?;
        let mut seen = vec![None; self.numbering(self.dimension() - 1).count];
        for (face, number) in self.numbered_faces() {
            let Some(other) = seen[number].replace(face) else { continue };
            let [own, theirs] = [face, other].map(|face| marks.of(face, |vertex| vertex));
            if length(minus(own.mark, theirs.mark)) > own.tolerance() {
                let [first, second] = [other, face].map(|face| self.tag(face.cell()));
                return Err(Error::bad_mesh(format!(
                    "the cells tagged {first} and {second} share the vertices of a face but curve it \
                     differently, which leaves a crack; give them the same nodes there"
                )));
            }
        }
        Ok(())
    }
}

/// Evaluates each face at a point that has no symmetry, so that faces which differ anywhere all but
/// surely differ there.
pub(super) struct FaceMarks<'a> {
    mesh: &'a Mesh,
    /// For each block, local face, first vertex and second vertex: the weights of the cell's nodes.
    weights: Vec<Vec<[[Weights; 2]; 4]>>,
}

type Weights = Vec<(usize, f64)>;

/// A face's first vertex, and relative to that its mark and its vertices.
pub(super) struct Marked {
    origin: Point,
    mark: Point,
    vertices: [Point; 4],
}

impl Marked {
    fn tolerance(&self) -> f64 {
        let size = self.vertices.iter().fold(0.0, |size, &x| magnitude(x).max(size));
        TOLERANCE * size + 16.0 * f64::EPSILON * magnitude(self.origin)
    }

    /// Whether a rigid motion takes it to `other`.
    pub(super) fn is_congruent(&self, other: &Self) -> bool {
        let tolerance = self.tolerance().max(other.tolerance());
        let [own, theirs] = [self, other].map(|face| [&face.vertices[..], &[face.mark]].concat());
        let gap = |a, b| length(minus(own[a], own[b])) - length(minus(theirs[a], theirs[b]));
        (0..own.len()).all(|a: usize| (0..a).all(|b: usize| gap(a, b).abs() <= tolerance))
    }
}

/// The two vertices beside one of a face's. On an edge both are its other end.
fn beside(count: usize, origin: usize) -> [usize; 2] {
    match count {
        4 => [origin ^ 1, origin ^ 2],
        3 => [(origin + 1) % 3, (origin + 2) % 3],
        _ => [count - 1 - origin; 2],
    }
}

impl<'a> FaceMarks<'a> {
    pub(super) fn new(mesh: &'a Mesh) -> Result<Self> {
        let of_block = |block: &CellBlock| {
            let element = block.element()?;
            let of_face = |face: &&[usize]| {
                let corner = |place: usize| block.cell().vertices()[face[place]];
                let mut all: [[Weights; 2]; 4] = Default::default();
                for origin in 0..face.len() {
                    for swap in 0..2 {
                        let ends = beside(face.len(), origin);
                        let [s, t] =
                            [swap, 1 - swap].map(|at| minus(corner(ends[at]), corner(origin)));
                        let point =
                            [0, 1, 2].map(|i| corner(origin)[i] + 0.2713 * s[i] + 0.1571 * t[i]);
                        let values = element.tabulate(Quantity::Value, &[point])?;
                        let weights = values.row(0, 0).iter().copied().enumerate();
                        all[origin][swap] = weights.filter(|(_, w)| w.abs() > 1e-12).collect();
                    }
                }
                Ok(all)
            };
            block.cell().faces().iter().map(of_face).collect::<Result<_>>()
        };
        Ok(Self { mesh, weights: mesh.blocks.iter().map(of_block).collect::<Result<_>>()? })
    }

    /// A face whose vertices are taken in the order of their labels.
    pub(super) fn of(&self, face: Entity, label: impl Fn(u32) -> u32) -> Marked {
        let (number, index) = self.mesh.block_of(face.cell()).expect("faces lie in their own mesh");
        let block = &self.mesh.blocks[number];
        let own = block.cell().faces()[face.local()];
        let nodes = block.cell_nodes(index);
        let node = |place: usize| nodes[block.corners()[own[place]]];
        let mut order = [0, 1, 2, 3];
        order[..own.len()].sort_unstable_by_key(|&place| label(node(place)));
        let [first, second] = beside(own.len(), order[0]).map(|place| label(node(place)));
        let origin = self.mesh.point(node(order[0]));
        let mut marked = Marked { origin, mark: [0.0; 3], vertices: [[0.0; 3]; 4] };
        for at in 1..own.len() {
            marked.vertices[at] = minus(self.mesh.point(node(order[at])), origin);
        }
        for &(place, weight) in
            &self.weights[number][face.local()][order[0]][usize::from(first > second)]
        {
            let offset = minus(self.mesh.point(nodes[place]), origin);
            for axis in 0..3 {
                marked.mark[axis] += weight * offset[axis];
            }
        }
        marked
    }
}
