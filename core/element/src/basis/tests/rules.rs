use quadrille_base::Result;

use super::*;
use crate::Quadrature;
use crate::basis::lattice::{check_inside, lattice};

/// The integral of xⁱ yʲ zᵏ over the cell.
fn moment(cell: Cell, [i, j, k]: [usize; 3]) -> f64 {
    let factorial = |n: usize| (1..=n).map(|factor| factor as f64).product::<f64>();
    let line = |n: usize| 1.0 / (n + 1) as f64;
    match cell {
        Cell::Triangle | Cell::Prism => {
            factorial(i) * factorial(j) / factorial(i + j + 2) * line(k)
        }
        Cell::Tetrahedron => factorial(i) * factorial(j) * factorial(k) / factorial(i + j + k + 3),
        Cell::Pyramid => {
            line(i) * line(j) * factorial(k) * factorial(i + j + 2) / factorial(i + j + k + 3)
        }
        _ => line(i) * line(j) * line(k),
    }
}

fn integrate(rule: &Quadrature, powers: [usize; 3]) -> f64 {
    let [i, j, k] = powers.map(|power| power as i32);
    let terms = rule.points().iter().zip(rule.weights());
    terms.map(|([x, y, z], weight)| weight * x.powi(i) * y.powi(j) * z.powi(k)).sum()
}

#[track_caller]
fn assert_exact(rule: &Quadrature, degree: usize) {
    let cell = rule.cell();
    assert!(rule.weights().iter().all(|&weight| weight > 0.0), "{rule}");
    check_inside(cell, rule.points(), "point").unwrap();
    for powers in lattice(if cell == Cell::Pyramid { Cell::Tetrahedron } else { cell }, degree) {
        let error = integrate(rule, powers) / moment(cell, powers) - 1.0;
        assert!(error.abs() < 1e-13, "{rule}, {powers:?}: {error:e}");
    }
}

#[test]
fn rules_are_positive_and_exact_to_their_degree() -> Result<()> {
    for cell in CELLS {
        let highest = match cell {
            Cell::Hexahedron | Cell::Prism | Cell::Pyramid => 8,
            Cell::Tetrahedron => 14,
            _ => 21,
        };
        for degree in 0..=highest {
            assert_exact(&Quadrature::exact_to(cell, degree)?, degree);
        }
        assert_exact(&Quadrature::gauss(cell, 3)?, 5);
    }
    for n in [2, 3, 4, 7, 20, Quadrature::MAX_POINTS_PER_DIRECTION] {
        assert_exact(&Quadrature::gauss(Cell::Line, n)?, 2 * n - 1);
        assert_exact(&Quadrature::lobatto(Cell::Line, n)?, 2 * n - 3);
    }
    assert_exact(&Quadrature::gauss(Cell::Triangle, Quadrature::MAX_POINTS_PER_DIRECTION)?, 12);
    Ok(())
}

#[test]
fn simplex_rules_have_few_points() {
    let counts =
        |cell| [1, 2, 4, 6, 8, 10, 12].map(|d| Quadrature::exact_to(cell, d).unwrap().len());
    assert_eq!(counts(Cell::Triangle), [1, 3, 6, 12, 16, 25, 33]);
    assert_eq!(counts(Cell::Tetrahedron), [1, 4, 14, 24, 46, 81, 128]);
}

#[test]
fn rules_on_faces_satisfy_the_divergence_theorem() -> Result<()> {
    for cell in CELLS {
        let powers = [0, 1, 2].map(|d| if d < cell.dimension() { 1 + d % 2 } else { 0 });
        for direction in 0..cell.dimension() {
            let mut flux = 0.0;
            for face in 0..cell.faces().len() {
                let flat = Quadrature::exact_to(cell.face_cell(face).unwrap(), 4)?;
                let rule = flat.on_face(cell, face)?;
                flux += rule.normal().unwrap()[direction] * integrate(&rule, powers);
            }
            let mut lowered = powers;
            lowered[direction] -= 1;
            let expected = powers[direction] as f64 * moment(cell, lowered);
            assert_close(&[flux], &[expected], 1e-15, (cell, direction));
        }
    }
    Ok(())
}

#[test]
fn a_tensor_rule_on_a_face_is_the_grid_of_its_lines() -> Result<()> {
    for cell in [Cell::Line, Cell::Quadrilateral, Cell::Hexahedron] {
        for face in 0..cell.faces().len() {
            let flat =
                Quadrature::from_line(cell.face_cell(face).unwrap(), &[0.1, 0.7], &[0.3, 0.7])?;
            let rule = flat.on_face(cell, face)?;
            let grid: Vec<_> = crate::basis::lattice::grid(rule.lines().unwrap()).collect();
            assert_eq!((rule.points(), rule.face()), (&grid[..], Some(face)));
        }
    }
    let rule = Quadrature::gauss(Cell::Quadrilateral, 3)?.on_face(Cell::Hexahedron, 4)?;
    assert_eq!((rule.shape(), rule.normal()), ([3, 1, 3], Some([0.0, 1.0, 0.0])));
    Ok(())
}

#[test]
fn bad_rules_are_refused() -> Result<()> {
    assert_refused(Quadrature::gauss(Cell::Line, 0), "1 or more points");
    assert_refused(Quadrature::lobatto(Cell::Line, 1), "2 or more points");
    assert_refused(Quadrature::lobatto(Cell::Triangle, 3), "exact_to");
    assert_refused(Quadrature::gauss(Cell::Hexahedron, usize::MAX), "limit of 64");
    assert_refused(Quadrature::exact_to(Cell::Prism, usize::MAX), "limit of 127");
    assert_refused(Quadrature::from_line(Cell::Line, &[-0.5, 0.5], &[1.0, 1.0]), "from 0 to 1");
    assert_refused(Quadrature::from_line(Cell::Line, &[f64::NAN], &[1.0]), "point 0");
    assert_refused(Quadrature::from_line(Cell::Line, &[0.5], &[f64::NAN]), "weight 0");
    assert_refused(Quadrature::from_points(Cell::Triangle, &[[0.0; 3]], &[]), "weights is 0");
    let line = Quadrature::gauss(Cell::Line, 2)?;
    assert_refused(line.on_face(Cell::Triangle, 3), "no face 3");
    assert_refused(line.on_face(Cell::Prism, 0), "a whole triangle");
    Ok(())
}
