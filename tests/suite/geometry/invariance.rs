//! One periodic problem, posed in other units, places and numberings, has one answer.

use std::f64::consts::TAU;

use fastrand::Rng;
use quadrille::Shared;
use quadrille::fem::solve;
use quadrille::field::Grad;
use quadrille::nalgebra::{Matrix3, Rotation3, Vector3};

use super::*;
use crate::harness::assert_close;
use crate::spaces::symmetries;

/// A similarity of space.
#[derive(Debug)]
struct Placement {
    scale: f64,
    turn: Matrix3<f64>,
    shift: Vector3<f64>,
}

impl Placement {
    fn random(rng: &mut Rng, dimension: usize, scale: f64, shift: f64, mirror: bool) -> Self {
        let mut angle = |is_free: bool| if is_free { TAU * rng.f64() } else { 0.0 };
        let [roll, pitch, yaw] = [dimension > 2, dimension > 2, dimension > 1].map(&mut angle);
        let mut turn = Rotation3::from_euler_angles(roll, pitch, yaw).into_inner();
        if mirror {
            turn.set_column(0, &-turn.column(0));
        }
        let shift = Vector3::from_fn(|axis, _| shift * f64::from(axis < dimension));
        Self { scale, turn, shift }
    }

    fn place(&self, x: [f64; 3]) -> [f64; 3] {
        (self.turn * Vector3::from(x) * self.scale + self.shift).into()
    }

    fn undo(&self, x: [f64; 3]) -> [f64; 3] {
        (self.turn.tr_mul(&(Vector3::from(x) - self.shift)) / self.scale).into()
    }
}

fn padded(x: &[f64]) -> [f64; 3] {
    [0, 1, 2].map(|axis| x.get(axis).copied().unwrap_or(0.0))
}

/// Curves the unit box, and keeps its ends in x alike.
fn bend([x, y, z]: [f64; 3], dimension: usize) -> [f64; 3] {
    let wave = 0.03 * (TAU * x).sin();
    padded(&[x + wave + 0.1 * y * y, y + wave + 0.1 * y * z, z - 0.1 * y * y][..dimension])
}

/// The faces of a box's cells in a plane x = `at`, each once, in a random order. A face's vertices start
/// anywhere, and go round so that its normal has the sign of `sense` along x.
fn faces_at(grid: &Mesh, at: f64, sense: f64, rng: &mut Rng) -> (Cell, Vec<u32>) {
    let block = &grid.blocks()[0];
    let d = grid.dimension();
    let point = |node: u32| Vector3::from(padded(&grid.coordinates()[node as usize * d..][..d]));
    let mut shape = Cell::Point;
    let mut faces = Vec::new();
    for nodes in block.nodes().chunks(block.nodes_per_cell()) {
        for (local, face) in block.cell().faces().iter().enumerate() {
            let mut face: Vec<_> = face.iter().map(|&vertex| nodes[vertex]).collect();
            if face.iter().all(|&node| point(node).x == at) {
                shape = block.cell().face_cell(local).unwrap();
                face.sort_unstable();
                faces.push(face);
            }
        }
    }
    faces.sort();
    faces.dedup();
    rng.shuffle(&mut faces);
    for face in faces.iter_mut().filter(|face| face.len() > 1) {
        if face.len() == 4 {
            face.swap(2, 3);
        }
        let turns = rng.usize(..face.len());
        face.rotate_left(turns);
        let second = face.get(2).map_or(Vector3::z(), |&node| point(node) - point(face[0]));
        if (point(face[1]) - point(face[0])).cross(&second).x * sense < 0.0 {
            face.reverse();
        }
    }
    (shape, faces.concat())
}

/// The bent box under a placement, periodic in x, with nodes, cells and their vertices in a random order.
/// The normal of its group `section` is the image of +x.
fn variant(cell: Cell, placement: &Placement, rng: &mut Rng) -> Outcome<Mesh> {
    let d = cell.dimension();
    let grid = Mesh::cuboid(cell, &[4, 2, 2][..d], &[0.0; 3][..d], &[1.0; 3][..d])?;
    let mut numbers: Vec<_> = (0..grid.node_count() as u32).collect();
    rng.shuffle(&mut numbers);
    let mut coordinates = grid.coordinates().to_vec();
    for (x, &number) in grid.coordinates().chunks(d).zip(&numbers) {
        coordinates[number as usize * d..][..d].copy_from_slice(&placement.place(padded(x))[..d]);
    }
    let mut cells: Vec<_> = grid.blocks()[0].nodes().chunks(cell.vertices().len()).collect();
    rng.shuffle(&mut cells);
    let turns = symmetries(cell);
    let mut nodes = Vec::new();
    for own in &cells {
        nodes.extend(turns[rng.usize(..turns.len())].iter().map(|&v| numbers[own[v] as usize]));
    }
    let is_left =
        |own: &[u32]| own.iter().all(|&node| grid.coordinates()[node as usize * d] <= 0.5);
    let mut mesh = Mesh::new(d, coordinates, vec![CellBlock::new(cell, 1, nodes)?])?
        .with_boundary_group("walls", |_| true)?
        .with_cell_group("right", (0..cells.len()).filter(|&at| !is_left(cells[at])))?;
    for (name, at) in [("inlet", 0.0), ("section", 0.5), ("outlet", 1.0)] {
        let (shape, faces) = faces_at(&grid, at, placement.turn.determinant(), rng);
        let faces: Vec<_> = faces.iter().map(|&node| numbers[node as usize]).collect();
        mesh = mesh.with_group(name, shape, &faces)?;
    }
    let mesh = mesh.mapped(2, |x| placement.place(bend(placement.undo(x), d)))?;
    Ok(mesh.with_periodic("outlet", "inlet")?)
}

#[qfunction]
fn screened<const D: usize>(u: (Value, Grad<D>), k: &f64) -> (Value, Grad<D>) {
    (Value(*k * u.0.0), u.1)
}

#[qfunction]
fn flux<const D: usize>(u: Grad<D>, n: Normal<D>) -> Value {
    Value(u.0.dot(&n.0))
}

/// Sizes of spaces, fluxes, probed values and probed gradients, all in the terms of the unit box.
fn answers<const D: usize>(cell: Cell, at: &Placement, rng: &mut Rng) -> Outcome<[Vec<f64>; 4]> {
    let backend = &Backend::new("/cpu/self")?;
    let mesh = variant(cell, at, rng)?;
    let free = &FunctionSpace::h1(backend, &mesh, 2)?;
    let space = &free.clone().with_fixed(["walls"])?;
    let mut sizes = vec![space.len(), space.fixed_entries().len(), mesh.pieces()?.len()];
    sizes.push(FunctionSpace::h1(backend, &mesh.refined(1)?, 3)?.len());
    if D > 1 && cell != Cell::Prism {
        sizes.push(FunctionSpace::hcurl(backend, &mesh, 2)?.len());
        sizes.push(FunctionSpace::hdiv(backend, &mesh, 2)?.len());
    }

    let k = &at.scale.powi(-2);
    let source = |[x, y, z]: [f64; 3]| k * (2.0 + (TAU * x + 1.0).cos() + y - z * y);
    let source = &free.field(&Shared::new(free.interpolate(|x| source(at.undo(x)))?));
    let load = Operator::new(backend, quadrille::gallery::mass::Fields { u: source, out: space })?;
    let operator = Operator::new(backend, screened::Fields::<D> { u: space, k, out: space })?;
    let u = Shared::new(solve::linear(&operator, space, &load.evaluate()?)?);

    let mut fluxes = Vec::new();
    // A point has no direction of its own to be mirrored.
    let sides = [space.clone(), space.seen_from("right")?];
    for side in &sides[usize::from(D == 1)..] {
        let n = &side.on_faces("section")?;
        let fields = flux::Fields::<D> { u: &n.field(&u), n, out: &n.constants(1)? };
        let total = Operator::new(backend, fields)?.evaluate()?.read()?[0];
        fluxes.push(total * at.scale.powi(2 - D as i32));
    }

    // Inside a cell, at a vertex, on an edge, and on the wall.
    let points = [[0.31, 0.62, 0.23], [0.5, 0.5, 0.5], [0.25, 0.25, 0.5], [0.75, 1.0, 0.5]];
    let points = points.map(|x| at.place(bend(padded(&x[..D]), D)));
    let probe = space.probe(points)?;
    let mut gradients = Vec::new();
    for gradient in probe.derivatives(&*u.read()?)?.chunks(D) {
        gradients
            .extend(at.turn.tr_mul(&Vector3::from(padded(gradient))).iter().map(|x| x * at.scale));
    }
    let values = probe.values(&*u.read()?)?;
    Ok([sizes.iter().map(|&size| size as f64).collect(), fluxes, values, gradients])
}

fn assert_invariant<const D: usize>(cell: Cell) -> Outcome {
    let mut rng = Rng::with_seed(15);
    let plain = Placement { scale: 1.0, turn: Matrix3::identity(), shift: Vector3::zeros() };
    let expected = answers::<D>(cell, &plain, &mut rng)?;
    assert!(expected[1].iter().all(|flux| flux.abs() > 1e-4), "{expected:?}");
    for (scale, shift, mirror) in
        [(1.0, 0.0, true), (5.43e-10, 0.0, false), (1e6, -3e6, true), (20.0, 5e6, false)]
    {
        let placement = Placement::random(&mut rng, D, scale, shift, mirror);
        let found = answers::<D>(cell, &placement, &mut rng)?;
        assert_eq!(found[0], expected[0], "{placement:?}");
        for (found, expected) in found.iter().zip(&expected).skip(1) {
            assert_close(found, expected, 1e-6);
        }
    }
    Ok(())
}

#[test]
fn on_lines() -> Outcome {
    assert_invariant::<1>(Cell::Line)
}

#[test]
fn on_triangles() -> Outcome {
    assert_invariant::<2>(Cell::Triangle)
}

#[test]
fn on_quadrilaterals() -> Outcome {
    assert_invariant::<2>(Cell::Quadrilateral)
}

#[test]
fn on_tetrahedra() -> Outcome {
    assert_invariant::<3>(Cell::Tetrahedron)
}

#[test]
fn on_hexahedra() -> Outcome {
    assert_invariant::<3>(Cell::Hexahedron)
}

#[test]
fn on_prisms() -> Outcome {
    assert_invariant::<3>(Cell::Prism)
}
