//! The triangles that show a field: on the cells, on a solid's boundary, and across a cut.

use nalgebra::Vector3;
use quadrille_core::{Cell, ensure_host_memory};
use quadrille_fem::{Mesh, Result};
use quadrille_mesh::mesh::{CellBlock, bounds};
use rayon::prelude::*;

use super::canvas::{BACKGROUND, Corner, Triangle};
use super::{EYE, Plot};

/// About how many pieces of cells are drawn between checks of memory.
const BATCH: usize = 1 << 12;

pub(super) fn triangles(plot: &Plot) -> Result<Vec<Triangle>> {
    let mesh = plot.source.space.mesh();
    let mut outer_faces = vec![0_u8; mesh.cell_count()];
    if mesh.dimension() == 3 {
        mesh.ensure_working_memory()?;
        for face in &mesh.outer_faces() {
            outer_faces[face.cell()] |= 1 << face.local();
        }
    }
    let mut triangles = Vec::new();
    for block in 0..mesh.blocks().len() {
        add_block(plot, block, &outer_faces, &mut triangles)?;
    }
    if mesh.space_dimension() == 1 {
        scale_graph(&mut triangles);
    }
    Ok(triangles)
}

/// A sampled point, and how far it lies from the cut on the side that is removed.
#[derive(Clone, Copy)]
struct Node {
    corner: Corner,
    beyond: f64,
}

fn add_block(
    plot: &Plot,
    number: usize,
    outer_faces: &[u8],
    triangles: &mut Vec<Triangle>,
) -> Result<()> {
    let source = &plot.source;
    let mesh = plot.source.space.moved_mesh()?;
    let block = &mesh.blocks()[number];
    // Enough pieces for some 200 across the mesh, so that a coarse one looks smooth.
    let across = (mesh.cell_count() as f64).powf(1.0 / mesh.dimension() as f64);
    let refinements = ((200.0 / across).log2() as usize).min(3);
    let threads = source.space.backend().threads();
    let pieces = threads.install_if(false, || Pieces::new(block.cell(), refinements))?;
    let points: Vec<_> =
        (0..pieces.mesh.node_count() as u32).map(|n| pieces.mesh.point(n)).collect();
    let sampler = source.sampler(number, block.cell(), &points)?;
    let field = source.values.read()?;
    let motion = plot.displacement.as_ref().map(|(source, scale)| -> Result<_> {
        Ok((source.sampler(number, block.cell(), &points)?, source.values.read()?, scale))
    });
    let motion = motion.transpose()?;
    let cut = plot.cut.filter(|_| mesh.dimension() == 3);
    let beyond = |x: [f64; 3]| cut.map_or(-1.0, |(axis, at)| (x[axis] - at) * EYE[axis]);

    let draw = |index: usize| {
        let cell = block.range().start + index;
        let reach = block.cell_nodes(index).iter().map(|&node| [beyond(mesh.point(node)); 3]);
        let [[low, ..], [high, ..]] = bounds(reach);
        let near_cut = (low + high).abs() <= 2.0 * (high - low);
        if mesh.dimension() == 3 && !near_cut && (outer_faces[cell] == 0 || low > 0.0) {
            return Ok(Vec::new());
        }
        let values = sampler.sample(index, source.quantity, &field)?;
        let node = |(x, value): ([f64; 3], &[f64])| {
            let length = || value.iter().map(|part| part * part).sum::<f64>().sqrt();
            let value = if value.len() == 1 { value[0] } else { length() };
            Node { corner: Corner { position: x.into(), value }, beyond: beyond(x) }
        };
        let positions = sampler.positions(index)?.into_iter();
        let mut nodes: Vec<_> = positions.zip(values.chunks(source.width())).map(node).collect();
        if let Some((sampler, field, scale)) = &motion {
            let moves = sampler.sample(index, source.quantity, field)?;
            let d = mesh.space_dimension();
            for at in 0..moves.len() {
                nodes[at / d].corner.position[at % d] += *scale * moves[at];
            }
        }
        Ok(pieces.triangles(&nodes, cell, outer_faces[cell], mesh.space_dimension()))
    };
    let size = (BATCH / pieces.mesh.cell_count()).max(threads.count());
    threads.install(|| {
        for first in (0..block.len()).step_by(size) {
            let cells = (first..block.len().min(first + size)).into_par_iter();
            let drawn = cells.map(draw).collect::<Result<Vec<_>>>()?;
            let count = triangles.len() + drawn.iter().map(Vec::len).sum::<usize>();
            if count > triangles.capacity() {
                ensure_host_memory((2 * count * size_of::<Triangle>()) as u128)?;
                triangles.reserve_exact(2 * count - triangles.len());
            }
            triangles.extend(drawn.into_iter().flatten());
        }
        Ok(())
    })
}

/// A reference cell, cut into pieces that are small enough to draw flat.
struct Pieces {
    mesh: Mesh,
    /// For each face of a solid, the vertices of the pieces' faces on it.
    faces: Vec<Vec<Vec<u32>>>,
}

impl Pieces {
    fn new(cell: Cell, refinements: usize) -> Result<Self> {
        let d = cell.dimension();
        let coordinates = cell.vertices().iter().flat_map(|x| &x[..d]).copied().collect();
        let whole = CellBlock::new(cell, 1, (0..cell.vertices().len() as u32).collect())?;
        let mut mesh = Mesh::new(d, coordinates, vec![whole])?;
        for (face, vertices) in cell.faces().iter().enumerate().filter(|_| d == 3) {
            let vertices: Vec<_> = vertices.iter().map(|&vertex| vertex as u32).collect();
            mesh = mesh.with_group("", cell.face_cell(face).unwrap_or(cell), &vertices)?;
        }
        let mesh = mesh.refined(refinements)?;
        let vertices = |&face| mesh.entity_vertices(2, face).collect();
        let faces = mesh.groups().iter().map(|side| side.entities().iter().map(vertices).collect());
        Ok(Self { faces: faces.collect(), mesh })
    }

    fn triangles(&self, nodes: &[Node], cell: usize, outer: u8, dimension: usize) -> Vec<Triangle> {
        let block = &self.mesh.blocks()[0];
        let mut triangles = Vec::new();
        let mut add = |face: usize, ring: Vec<Corner>| {
            let fan = (2..ring.len()).map(|at| [ring[0], ring[at - 1], ring[at]]);
            // A number only has to differ from those of the faces beside it.
            let face = ((8 * cell + face) % BACKGROUND as usize) as u32;
            triangles.extend(fan.map(|corners| Triangle { corners, face }));
        };
        let gather = |own: &[u32]| own.iter().map(|&node| nodes[node as usize]).collect::<Vec<_>>();
        for (face, pieces) in self.faces.iter().enumerate().filter(|(at, _)| outer >> at & 1 == 1) {
            for piece in pieces {
                add(face, clipped(gather(piece)));
            }
        }
        for piece in block.nodes().chunks(block.nodes_per_cell()).map(gather) {
            add(
                7,
                match block.cell().dimension() {
                    1 => ribbon(piece[0].corner, piece[1].corner, dimension),
                    2 => clipped(piece),
                    _ => section(block.cell(), &piece),
                },
            );
        }
        triangles
    }
}

/// Where the segment between two nodes meets the cut, if it does.
fn crossing(a: Node, b: Node) -> Option<Corner> {
    let t = a.beyond / (a.beyond - b.beyond);
    ((a.beyond < 0.0) != (b.beyond < 0.0)).then(|| Corner {
        position: a.corner.position.lerp(&b.corner.position, t),
        value: (1.0 - t) * a.corner.value + t * b.corner.value,
    })
}

/// The part of a triangle or quadrilateral that the cut leaves, as a ring.
fn clipped(mut nodes: Vec<Node>) -> Vec<Corner> {
    let last = nodes.len() - 1;
    nodes.swap(2, last);
    let side = |at: usize| {
        let kept = (nodes[at].beyond < 0.0).then_some(nodes[at].corner);
        kept.into_iter().chain(crossing(nodes[at], nodes[(at + 1) % nodes.len()]))
    };
    (0..nodes.len()).flat_map(side).collect()
}

/// The polygon in which the cut meets a solid piece, as a ring.
fn section(cell: Cell, nodes: &[Node]) -> Vec<Corner> {
    let edges = cell.edges().iter();
    let mut ring: Vec<_> =
        edges.filter_map(|ends| crossing(nodes[ends[0]], nodes[ends[1]])).collect();
    let centre = ring.iter().map(|c| c.position).sum::<Vector3<f64>>() / ring.len() as f64;
    let right = Vector3::z().cross(&EYE);
    let up = EYE.cross(&right);
    let angle =
        |c: &Corner| (c.position - centre).dot(&up).atan2((c.position - centre).dot(&right));
    ring.sort_by(|a, b| angle(a).total_cmp(&angle(b)));
    ring
}

/// A segment, widened so that it shows: on an interval, into the area under the field's graph.
fn ribbon(a: Corner, b: Corner, dimension: usize) -> Vec<Corner> {
    let eye = if dimension == 3 { EYE } else { Vector3::z() };
    let side = |corner: Corner| {
        let across = eye.cross(&(b.position - a.position));
        let step = if dimension == 1 { corner.value * Vector3::y() } else { across };
        Corner { position: corner.position + step, ..corner }
    };
    vec![a, b, side(b), side(a)]
}

/// Makes a graph half as tall as it is wide, whatever its units.
fn scale_graph(triangles: &mut [Triangle]) {
    let [low, high] = bounds(triangles.iter().flat_map(|t| t.corners).map(|c| c.position.into()));
    let height = (high[1] - low[1]).max(f64::MIN_POSITIVE);
    for corner in triangles.iter_mut().flat_map(|triangle| &mut triangle.corners) {
        corner.position.y = corner.position.y / height * 0.5 * (high[0] - low[0]);
    }
}
