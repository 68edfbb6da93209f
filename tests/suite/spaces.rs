//! Function spaces on the host: numbering, continuity, interpolation and constraints.

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::{Backend, Cell};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};
pub use crate::meshes::{mixed_solid, scrambled, scrambled_box, symmetries};

pub type Family = fn(&Backend, &Mesh, usize) -> fem::Result<FunctionSpace>;

pub const SHAPES: [Cell; 4] =
    [Cell::Triangle, Cell::Quadrilateral, Cell::Tetrahedron, Cell::Hexahedron];

pub fn host() -> Backend {
    Backend::new("/cpu/self/ref").unwrap()
}

/// Quadrilaterals beside triangles.
fn mixed_plane() -> Outcome<Mesh> {
    let point = |n: usize| [(n % 3) as f64 / 2.0, (n / 3) as f64];
    let blocks = vec![
        CellBlock::new(Cell::Quadrilateral, 1, vec![0, 1, 3, 4])?,
        CellBlock::new(Cell::Triangle, 1, vec![1, 2, 4, 2, 5, 4])?,
    ];
    scrambled(&Mesh::new(2, (0..6).flat_map(point).collect(), blocks)?.refined(1)?, 6)
}

/// A vector field whose components are polynomials of `degree`, and their gradients.
fn polynomial(degree: usize, x: [f64; 3]) -> ([f64; 3], [[f64; 3]; 3]) {
    let slopes = [[1.0, -0.5, 0.7], [-1.0, 0.8, 0.3], [0.4, 1.0, -0.9]];
    let bases = slopes.map(|s| 0.37 + s[0] * x[0] + s[1] * x[1] + s[2] * x[2]);
    let outer = bases.map(|base| degree as f64 * base.powi(degree.max(1) as i32 - 1));
    (bases.map(|base| base.powi(degree as i32)), [0, 1, 2].map(|i| slopes[i].map(|s| s * outer[i])))
}

fn first<const D: usize>(vector: [f64; 3]) -> [f64; D] {
    std::array::from_fn(|axis| vector[axis])
}

/// Each shared node takes its value from one cell, so this fails if neighbours disagree about it.
fn assert_reproduces_scalars<const D: usize>(space: &FunctionSpace) -> Outcome {
    let degree = space.order();
    let space = space.clone().with_components(3)?;
    let u = space.interpolate(|x| polynomial(degree, x).0)?;
    assert!(space.l2_error(&u, |x| polynomial(degree, x).0)? < 1e-12, "{space:?}");
    let gradients = |x| polynomial(degree, x).1.map(first::<D>);
    assert!(space.derivative_error(&u, gradients)? < 1e-11, "{space:?}");
    Ok(())
}

#[test]
fn scalar_spaces_reproduce_polynomials_in_any_orientation() -> Outcome {
    let mut meshes = vec![mixed_plane()?, mixed_solid()?];
    for cell in [Cell::Line, Cell::Prism].into_iter().chain(SHAPES) {
        meshes.push(scrambled_box(cell, 2)?);
    }
    for mesh in &meshes {
        let cases: [(Family, _); 5] = [
            (FunctionSpace::h1, 1),
            (FunctionSpace::h1, 2),
            (FunctionSpace::h1, 4),
            (FunctionSpace::discontinuous, 0),
            (FunctionSpace::discontinuous, 2),
        ];
        for (family, order) in cases {
            let check = [
                assert_reproduces_scalars::<1>,
                assert_reproduces_scalars::<2>,
                assert_reproduces_scalars::<3>,
            ];
            check[mesh.dimension() - 1](&family(&host(), mesh, order)?)?;
        }
    }
    Ok(())
}

#[test]
fn vector_spaces_reproduce_polynomials_in_any_orientation() -> Outcome {
    let mut meshes = vec![mixed_plane()?];
    for cell in SHAPES {
        meshes.push(scrambled_box(cell, 2)?);
    }
    for (mesh, order) in meshes.iter().flat_map(|mesh| [(mesh, 1), (mesh, 2), (mesh, 3)]) {
        let cell = mesh.blocks()[0].cell();
        let curls = FunctionSpace::hcurl(&host(), mesh, order)?;
        let fluxes = FunctionSpace::hdiv(&host(), mesh, order)?;
        let value = |x| polynomial(order - 1, x).0;
        let slope = |x| polynomial(order - 1, x).1;
        let curl = |g: [[f64; 3]; 3]| [g[2][1] - g[1][2], g[0][2] - g[2][0], g[1][0] - g[0][1]];
        let divergence = |x| (0..cell.dimension()).map(|d| slope(x)[d][d]).sum::<f64>();
        let errors = if cell.dimension() == 2 {
            let value = |x| first::<2>(value(x));
            let u = curls.interpolate(value)?;
            let v = fluxes.interpolate(value)?;
            [
                curls.l2_error(&u, value)?,
                curls.derivative_error(&u, |x| curl(slope(x))[2])?,
                fluxes.l2_error(&v, value)?,
                fluxes.derivative_error(&v, divergence)?,
            ]
        } else {
            let u = curls.interpolate(value)?;
            let v = fluxes.interpolate(value)?;
            [
                curls.l2_error(&u, value)?,
                curls.derivative_error(&u, |x| curl(slope(x)))?,
                fluxes.l2_error(&v, value)?,
                fluxes.derivative_error(&v, divergence)?,
            ]
        };
        assert!(errors.iter().all(|&error| error < 1e-11), "{cell}, order {order}: {errors:?}");
    }
    Ok(())
}

#[test]
fn unknowns_are_counted_by_entity() -> Outcome {
    let mesh = scrambled_box(Cell::Hexahedron, 2)?;
    let count = |family: Family| -> Outcome<_> {
        let space = family(&host(), &mesh, 3)?.with_fixed(["boundary"])?;
        Ok((space.len(), space.len() - space.fixed_entries().len()))
    };
    assert_eq!(count(FunctionSpace::h1)?, (7 * 7 * 7, 5 * 5 * 5));
    assert_eq!(count(FunctionSpace::hcurl)?, (3 * 6 * 7 * 7, 3 * 6 * 5 * 5));
    assert_eq!(count(FunctionSpace::hdiv)?, (3 * 7 * 6 * 6, 3 * 5 * 6 * 6));
    // 13 vertices, 26 edges, 10 quadrilaterals and one hexahedron.
    assert_eq!(FunctionSpace::h1(&host(), &mixed_solid()?, 2)?.len(), 13 + 26 + 10 + 1);
    Ok(())
}

fn periodic_box(cell: Cell, n: usize) -> Outcome<Mesh> {
    let mut mesh = scrambled_box(cell, n)?;
    for axis in ["x", "y", "z"].iter().take(cell.dimension()) {
        mesh = mesh.with_periodic(format!("{axis}max"), format!("{axis}min"))?;
    }
    Ok(mesh)
}

#[test]
fn periodic_spaces_join_opposite_faces_however_few_the_cells() -> Outcome {
    let wave = |[x, y, z]: [f64; 3]| {
        let turn = std::f64::consts::TAU;
        [1.0, 2.0, 3.0].map(|k: f64| (turn * (x + y) + k).sin() + (turn * (z - y) - k).cos() + k)
    };
    for (cell, n) in SHAPES.into_iter().flat_map(|cell| [(cell, 1), (cell, 2)]) {
        let open = scrambled_box(cell, n)?;
        let closed = periodic_box(cell, n)?;
        let families: [Family; 3] = [FunctionSpace::h1, FunctionSpace::hcurl, FunctionSpace::hdiv];
        let mut lens = Vec::new();
        for (index, family) in families.into_iter().enumerate() {
            let cell_values = |space: &FunctionSpace| {
                space.export(&match (index, cell.dimension()) {
                    (0, _) => space.interpolate(|x| wave(x)[0]),
                    (_, 2) => space.interpolate(|x| first::<2>(wave(x))),
                    _ => space.interpolate(wave),
                }?)
            };
            let periodic = family(&host(), &closed, 3)?;
            assert_close(
                &cell_values(&periodic)?,
                &cell_values(&family(&host(), &open, 3)?)?,
                1e-13,
            );
            lens.push(periodic.len());
        }
        assert_eq!(lens[0], (3 * n).pow(cell.dimension() as u32), "{cell}");
        // The Euler characteristic of a torus is 0.
        let last = FunctionSpace::discontinuous(&host(), &closed, 2)?.len();
        match cell.dimension() {
            2 => assert_eq!((lens[0] + last, lens[1]), (lens[1], lens[2]), "{cell}"),
            _ => assert_eq!(lens[0] + lens[2], lens[1] + last, "{cell}"),
        }
    }
    Ok(())
}

#[test]
fn a_surface_carries_tangential_fields() -> Outcome {
    let flat = scrambled_box(Cell::Triangle, 2)?;
    let tilted = flat.coordinates().chunks(2).flat_map(|x| [x[0], x[1], x[0]]).collect();
    let mesh = Mesh::new(3, tilted, flat.blocks().to_vec())?;
    let scalars = FunctionSpace::h1(&host(), &mesh, 1)?;
    assert_close(&[scalars.l2_error(&scalars.zeros()?, |_| 1.0)?.powi(2)], &[2_f64.sqrt()], 1e-14);
    let u = scalars.interpolate(|[x, ..]| x)?;
    assert!(scalars.derivative_error(&u, |_| [0.5, 0.0, 0.5])? < 1e-14);
    let vectors = FunctionSpace::hcurl(&host(), &mesh, 2)?;
    let v = vectors.interpolate(|[x, y, _]| [2.0 * y, x, 0.0])?;
    assert!(vectors.l2_error(&v, |[x, y, _]| [y, x, y])? < 1e-14);
    assert_refused(FunctionSpace::hdiv(&host(), &mesh, 1), &["surface"]);
    Ok(())
}

#[test]
fn a_field_survives_export_to_a_reordered_mesh() -> Outcome {
    for family in [FunctionSpace::h1 as Family, FunctionSpace::hcurl, FunctionSpace::hdiv] {
        let mesh = scrambled_box(Cell::Tetrahedron, 2)?;
        let one = family(&host(), &mesh.refined(1)?, 2)?.with_components(2)?;
        let other = family(&host(), &mesh.reordered().refined(1)?, 2)?.with_components(2)?;
        let u = seeded(&host(), one.len(), 1)?;
        let moved = other.import(&one.export(&u)?)?;
        assert_ne!(moved.to_vec()?, u.to_vec()?);
        assert_close(&one.import(&other.export(&moved)?)?.to_vec()?, &u.to_vec()?, 1e-15);
        assert_close(&other.export(&moved)?, &one.export(&u)?, 1e-15);
    }
    Ok(())
}

#[test]
fn prescribed_values_are_the_interpolant_at_the_fixed_unknowns() -> Outcome {
    let mesh = scrambled_box(Cell::Tetrahedron, 2)?;
    let lagrange = FunctionSpace::h1(&host(), &mesh, 3)?.with_components(3)?;
    let nedelec = FunctionSpace::hcurl(&host(), &mesh, 3)?;
    for space in [lagrange, nedelec] {
        let space = space.with_prescribed(["xmin", "ymax"], |x| polynomial(1, x).0)?;
        for degree in [1, 2] {
            let whole = space.interpolate(|x| polynomial(degree, x).0)?.to_vec()?;
            let mut expected = vec![0.0; space.len()];
            for &entry in space.fixed_entries() {
                expected[entry] = whole[entry];
            }
            assert_close(&space.prescribed().unwrap().read()?.to_vec()?, &expected, 1e-14);
            space.prescribe(["xmin", "ymax"], |x| polynomial(2, x).0)?;
        }
        assert!(space.with_order(2)?.prescribed().is_none());
    }
    Ok(())
}

#[test]
fn one_component_can_be_fixed_at_any_order() -> Outcome {
    let space = FunctionSpace::h1(&host(), &scrambled_box(Cell::Quadrilateral, 2)?, 1)?;
    let space = space.with_components(2)?.with_fixed_component(["ymax"], 1)?.with_order(3)?;
    let positions = space.interpolate(|[x, y, _]| [x, y + 1.0])?.to_vec()?;
    let on_top: Vec<_> = (0..space.len()).filter(|&entry| positions[entry] == 2.0).collect();
    assert_eq!((space.fixed_entries(), on_top.len()), (&on_top[..], 7));
    Ok(())
}

#[test]
fn a_mesh_with_no_cells_has_an_empty_space() -> Outcome {
    let mesh = Mesh::new(3, Vec::new(), vec![CellBlock::new(Cell::Tetrahedron, 1, Vec::new())?])?;
    let space = FunctionSpace::hcurl(&host(), &mesh, 2)?.with_components(2)?;
    let u = space.interpolate(|x| [x, x])?;
    assert!(space.is_empty() && u.is_empty() && space.export(&u)?.is_empty());
    assert_eq!((space.l2_error(&u, |x| [x, x])?, space.on_boundary()?.elements()), (0.0, 0));
    Ok(())
}

#[test]
fn nodes_are_numbered_as_cells_first_touch_them() -> Outcome {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &[2, 1], &[0.0, 0.0], &[4.0, 2.0])?;
    let digits = FunctionSpace::h1(&host(), &mesh, 2)?.interpolate(|[x, y, _]| 10.0 * y + x)?;
    let expected = [0, 1, 2, 10, 11, 12, 20, 21, 22, 3, 4, 13, 14, 23, 24].map(f64::from);
    assert_close(&digits.read()?, &expected, 1e-15);
    Ok(())
}

#[test]
fn bad_requests_are_refused() -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 1)?;
    let space = || FunctionSpace::h1(&host(), &mesh, 2).unwrap();
    assert_refused(FunctionSpace::h1(&host(), &mesh, 1000), &["1000", "limit of 32"]);
    assert_refused(FunctionSpace::hcurl(&host(), &mixed_solid()?, 1), &["prism"]);
    assert_refused(space().with_components(0), &["0 components"]);
    assert_refused(space().with_components(1 << 40), &["components", "limit of 65536"]);
    assert_refused(space().with_fixed(["xmni"]), &["did you mean `xmin`"]);
    assert_refused(space().with_fixed_component(["xmin"], 1), &["no component 1"]);
    let pieces = FunctionSpace::discontinuous(&host(), &mesh, 1)?;
    assert_refused(pieces.with_fixed(["xmin"]), &["xmin", "weakly"]);
    assert_refused(space().interpolate(|x| x), &["is 3", "has 1"]);
    assert_refused(space().interpolate(|[x, ..]| x.recip()), &["inf", "finite"]);
    assert_refused(space().l2_error(&seeded(&host(), 4, 0)?, |_| 0.0), &["is 4", "has 9"]);
    assert_refused(space().import(&[0.0]), &["is 1", "hold 9"]);
    assert_refused(space().prescribe(["xmin"], |_| 1.0), &["with_prescribed"]);
    let held = space().with_prescribed(["xmin"], |_| 1.0)?;
    assert_refused(held.prescribe(["xmax"], |_| 1.0), &["nothing is fixed", "xmax"]);
    assert_refused(held.with_components(2), &["before prescribing"]);
    Ok(())
}
