//! Vectors of three entries, padded with zeros in fewer dimensions.

pub(super) type Point = [f64; 3];

pub(super) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub(super) fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `Σ weights[i] vectors[i]`.
pub(super) fn combine(vectors: &[Point; 3], weights: Point) -> Point {
    let entry = |axis: usize| dot([vectors[0][axis], vectors[1][axis], vectors[2][axis]], weights);
    [entry(0), entry(1), entry(2)]
}

/// The vectors in the span of `axes` whose dot products with them form the identity, padded with
/// zeros, and the measure of the parallelepiped on the axes, which for three is signed.
pub(super) fn dual_axes(axes: &[Point]) -> ([Point; 3], f64) {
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
