//! The equispaced nodes of a reference cell, as points with integer coordinates.

use quadrille_core::Cell;

/// A node of a cell of order `n`: its reference coordinates times `n`.
#[doc(hidden)]
pub type Point = [usize; 3];

/// The nodes of a complete Lagrange cell, first coordinate fastest.
#[doc(hidden)]
pub fn points(cell: Cell, order: usize) -> Vec<Point> {
    let extent = |axis| if axis < cell.dimension() { order } else { 0 };
    let mut points = Vec::new();
    for k in 0..=extent(2) {
        for j in 0..=extent(1) {
            points.extend((0..=extent(0)).map(|i| [i, j, k]).filter(|&p| contains(cell, order, p)));
        }
    }
    points
}

fn contains(cell: Cell, order: usize, [i, j, k]: Point) -> bool {
    match cell {
        Cell::Triangle | Cell::Prism => i + j <= order,
        Cell::Tetrahedron => i + j + k <= order,
        Cell::Pyramid => i.max(j) + k <= order,
        _ => true,
    }
}

/// Where a vertex of the reference cell lies in the lattice.
pub(crate) fn vertex(cell: Cell, order: usize, vertex: usize) -> Point {
    cell.vertices()[vertex].map(|x| x as usize * order)
}

/// The index of a point among [`points`], which must hold it.
#[doc(hidden)]
pub fn index(points: &[Point], [i, j, k]: Point) -> usize {
    points
        .binary_search_by_key(&[k, j, i], |&[i, j, k]| [k, j, i])
        .expect("the point is in the lattice")
}

/// A point of a smaller cell, in the lattice of a cell that holds it. `frame` is the smaller cell's
/// origin and the ends of its axes, in the holder's lattice at order 1.
pub(crate) fn embed(frame: &[Point], order: usize, point: Point) -> Point {
    std::array::from_fn(|axis| {
        let steps = || frame[1..].iter().zip(point);
        let forward: usize = steps().map(|(end, count)| count * end[axis]).sum();
        let back: usize = steps().map(|(_, count)| count * frame[0][axis]).sum();
        order * frame[0][axis] + forward - back
    })
}

/// Every cell but the pyramid is a product of simplices. This gives, for each factor, the
/// barycentric coordinate of `point` that is `order` at `vertex`.
pub(crate) fn barycentric(
    cell: Cell,
    order: usize,
    point: Point,
    vertex: usize,
) -> impl Iterator<Item = usize> {
    let factors: &[&[usize]] = match cell {
        Cell::Triangle => &[&[0, 1]],
        Cell::Tetrahedron => &[&[0, 1, 2]],
        Cell::Prism => &[&[0, 1], &[2]],
        _ => &[&[0_usize] as &[_], &[1], &[2]][..cell.dimension()],
    };
    factors.iter().map(move |axes| {
        match axes.iter().find(|&&axis| cell.vertices()[vertex][axis] == 1.0) {
            Some(&axis) => point[axis],
            None => order - axes.iter().map(|&axis| point[axis]).sum::<usize>(),
        }
    })
}

/// The vertices of the lowest entity that holds a point, as a set of bits. Not for pyramids.
#[doc(hidden)]
pub fn support(cell: Cell, order: usize, point: Point) -> u8 {
    let weighs = |&vertex: &usize| barycentric(cell, order, point, vertex).all(|share| share > 0);
    (0..cell.vertices().len()).filter(weighs).map(|vertex| 1 << vertex).sum()
}

/// The shape of the entity of a cell that has these vertices, and its frame for [`embed`].
pub(crate) fn entity_frame(cell: Cell, vertices: &[usize]) -> (Cell, Vec<Point>) {
    if vertices.len() == cell.vertices().len() {
        return (cell, vec![[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]);
    }
    let shape = [Cell::Point, Cell::Line, Cell::Triangle, Cell::Quadrilateral][vertices.len() - 1];
    (shape, vertices[..=shape.dimension()].iter().map(|&own| vertex(cell, 1, own)).collect())
}
