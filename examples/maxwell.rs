//! Finds the lowest resonances of a cylindrical cavity with conducting walls: curl curl E = k² E.
//!
//! With Nédélec elements this is K e = k² M e. Every gradient solves it with k = 0, and nothing else
//! is spurious. Lanczos's method on (K + σM)⁻¹ M finds the least k² first, with no matrix.
//!
//! `cargo run --release --example maxwell [RESOURCE [MESH.msh]]`, for a cylinder about the z axis.

use std::f64::consts::PI;

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::solve::{Jacobi, Krylov};
use quadrille::nalgebra::DMatrix;
use quadrille::prelude::*;

const STEPS: usize = 45;

/// `curl v · curl E + σ v · E`.
#[qfunction]
fn shifted(e: (Value<Vector3<f64>>, Curl), shift: &f64) -> (Value<Vector3<f64>>, Curl) {
    (Value(*shift * e.0.0), e.1)
}

/// A cylinder of radius 1 and height 2: a square column with four blocks around it, made round.
fn cylinder() -> Result<Mesh> {
    let corners = [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];
    let mut coordinates = Vec::new();
    for z in [0.0, 2.0] {
        for size in [0.4, 1.0] {
            coordinates.extend(corners.iter().flat_map(|[x, y]| [size * x, size * y, z]));
        }
    }
    let bases = [[0, 1, 2, 3], [4, 5, 0, 1], [1, 5, 3, 7], [2, 3, 6, 7], [4, 0, 6, 2]];
    let nodes = bases.iter().flat_map(|base| [*base, base.map(|node| node + 8)]).flatten();
    let blocks = vec![CellBlock::new(Cell::Hexahedron, 1, nodes.collect())?];
    Mesh::new(3, coordinates, blocks)?.refined(1)?.mapped(3, |[x, y, z]| {
        let square = x.abs().max(y.abs());
        let blend = (square - 0.4) / 0.6;
        let scale = if blend > 0.0 { 1.0 - blend + blend * square / x.hypot(y) } else { 1.0 };
        [scale * x, scale * y, z]
    })
}

/// The values of k² that have converged after `STEPS` steps, in rising order.
fn eigenvalues(space: &FunctionSpace, shift: f64) -> Result<Vec<f64>> {
    let stiffness = shifted::on(space, &shift)?;
    let mass = gallery::vector_mass::on::<3>(space)?;
    let jacobi = Jacobi::new(&stiffness)?;
    let mut cg = Krylov::cg();

    // The basis is orthonormal in the inner product of M, and keeps each vector's image under M.
    let mut basis: Vec<(Vector, Vector)> = Vec::new();
    let mut projected = DMatrix::zeros(STEPS + 1, STEPS);
    let mut next = space.interpolate(|[x, y, z]| [y + z, z * x, 1.0 + x + z])?;
    space.complete(&mut next)?;
    for step in 0..=STEPS {
        for (row, (vector, image)) in basis.iter().enumerate().rev() {
            projected[(row, step - 1)] = image.dot(&next)?;
            next.axpy(-projected[(row, step - 1)], vector)?;
        }
        let norm = next.dot(&mass.applied(&next)?)?.sqrt();
        if step > 0 {
            projected[(step, step - 1)] = norm;
        }
        next.scale(1.0 / norm)?;
        let image = mass.applied(&next)?;
        let mut solution = space.zeros()?;
        cg.solve(&stiffness, &jacobi, &image, &mut solution)?;
        basis.push((std::mem::replace(&mut next, solution), image));
    }

    let ritz = projected.rows(0, STEPS).symmetric_eigen();
    let residual = |k| (projected[(STEPS, STEPS - 1)] * ritz.eigenvectors[(STEPS - 1, k)]).abs();
    let converged = (0..STEPS).filter(|&k| residual(k) < 1e-4 * ritz.eigenvalues[k]);
    let mut squares: Vec<_> = converged.map(|k| 1.0 / ritz.eigenvalues[k] - shift).collect();
    squares.retain(|&square| square > 1e-3 * shift);
    squares.sort_by(f64::total_cmp);
    Ok(squares)
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let backend = Backend::new(&arguments.next().unwrap_or("/cpu/self".into()))?;
    let mesh = arguments.next().map_or_else(cylinder, Mesh::read)?;
    let mesh = mesh.with_boundary_group("conductor", |_| true)?;
    let space = FunctionSpace::hcurl(&backend, &mesh, 3)?.with_fixed(["conductor"])?;

    let radius = mesh.coordinates().chunks(3).map(|x| x[0].hypot(x[1])).fold(0.0, f64::max);
    let axial = PI / (mesh.bounds()[1][2] - mesh.bounds()[0][2]);
    // The first zeros of the Bessel functions J₀ and J₁′.
    let tm = 2.404_825_557_695_773 / radius;
    let te = 1.841_183_781_340_659 / radius;
    let mut modes = [("TM010", tm), ("TE111", te.hypot(axial)), ("TM011", tm.hypot(axial))];
    modes.sort_by(|a, b| a.1.total_cmp(&b.1));

    let found: Vec<_> = eigenvalues(&space, tm * tm)?.into_iter().map(f64::sqrt).collect();
    println!("{} unknowns on {}", space.len(), backend.resource());
    for (name, exact) in modes {
        let distance = |k: &f64| (k / exact - 1.0).abs();
        let k = found.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(&0.0);
        println!("{name}: k = {k:.6}, exactly {exact:.6}, off by {:.1e}", distance(k));
        assert!(distance(k) < 1e-3);
    }
    assert!(found[0] > 0.999 * modes[0].1, "a spurious mode has k = {}", found[0]);
    Ok(())
}
