//! Vectors of three entries, padded with zeros in fewer dimensions.

use crate::Cell;

/// A position or a direction.
pub type Point = [f64; 3];

/// a · b.
#[inline]
pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// a − b.
#[inline]
pub fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// a × b.
#[inline]
pub fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The Euclidean length.
#[inline]
pub fn length(a: Point) -> f64 {
    dot(a, a).sqrt()
}

/// The greatest magnitude of an entry.
#[inline]
pub fn magnitude(a: Point) -> f64 {
    a[0].abs().max(a[1].abs()).max(a[2].abs())
}

/// The vector of length 1 along `a`, or zero if `a` is.
#[inline]
pub fn unit(a: Point) -> Point {
    let length = length(a).max(f64::MIN_POSITIVE);
    [a[0] / length, a[1] / length, a[2] / length]
}

/// `Σ weights[i] vectors[i]`.
#[inline]
pub fn combine(vectors: &[Point; 3], weights: Point) -> Point {
    let entry = |axis: usize| dot([vectors[0][axis], vectors[1][axis], vectors[2][axis]], weights);
    [entry(0), entry(1), entry(2)]
}

/// The vectors in the span of `axes` whose dot products with them form the identity, padded with
/// zeros, and the measure of the parallelepiped on the axes, which for three is signed.
#[inline]
pub fn dual_axes(axes: &[Point]) -> ([Point; 3], f64) {
    let over = |a: Point, divisor: f64| [a[0] / divisor, a[1] / divisor, a[2] / divisor];
    match *axes {
        [a, b, c] => {
            let volume = dot(a, cross(b, c));
            ([cross(b, c), cross(c, a), cross(a, b)].map(|normal| over(normal, volume)), volume)
        }
        [a, b] => {
            let normal = cross(a, b);
            let square = dot(normal, normal);
            (
                [over(cross(b, normal), square), over(cross(normal, a), square), [0.0; 3]],
                square.sqrt(),
            )
        }
        [a] => ([over(a, dot(a, a)), [0.0; 3], [0.0; 3]], dot(a, a).sqrt()),
        _ => ([[0.0; 3]; 3], 1.0),
    }
}

/// `Σ weights[i] points[i]`.
#[inline]
pub fn blend(points: &[Point], weights: &[f64]) -> Point {
    let mut sum = [0.0; 3];
    for (point, weight) in points.iter().zip(weights) {
        for axis in 0..3 {
            sum[axis] += weight * point[axis];
        }
    }
    sum
}

/// The mean of a reference cell's vertices.
pub fn centre(cell: Cell) -> Point {
    let vertices = cell.vertices();
    [0, 1, 2].map(|axis| vertices.iter().map(|x| x[axis]).sum::<f64>() / vertices.len() as f64)
}

/// A reference point, moved a millionth of the way to its cell's centre. A quotient by the Jacobian
/// determinant can be taken there even if that vanishes at the point itself.
pub fn just_inside(cell: Cell, point: Point) -> Point {
    let centre = centre(cell);
    [0, 1, 2].map(|axis| point[axis] + 1e-6 * (centre[axis] - point[axis]))
}
