mod elements;
mod rules;
mod sweeps;

use crate::Cell;

const CELLS: [Cell; 7] = [
    Cell::Line,
    Cell::Triangle,
    Cell::Quadrilateral,
    Cell::Tetrahedron,
    Cell::Hexahedron,
    Cell::Prism,
    Cell::Pyramid,
];

const VECTOR_CELLS: [Cell; 4] =
    [Cell::Triangle, Cell::Quadrilateral, Cell::Tetrahedron, Cell::Hexahedron];

fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{case:?}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "{case:?}, {index}: {found} vs {expected}");
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: quadrille_base::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
