//! Finding two cells of a curve or a surface that lie on one another.

use super::cells::{Cells, nodes, position};
use super::vectors::{Point, dot, length, magnitude, minus, unit};

const NONE: usize = usize::MAX;

/// A cell's face, in the chain of those that have the same lesser end.
struct Face {
    greater_end: usize,
    cell: usize,
    next: usize,
}

/// Two cells of a curve or a surface that leave a common face in the same direction. At any other angle
/// they make a crease. The elements must have nodes at their vertices.
pub fn find_fold(blocks: &[Cells], coordinates: &[f64]) -> Option<[usize; 2]> {
    let (restriction, element) = blocks.first()?;
    if element.cell().dimension() == restriction.components() {
        return None;
    }
    let mut chains = vec![NONE; coordinates.len()];
    let mut faces = Vec::<Face>::new();
    let mut centres = Vec::new();
    for (restriction, element) in blocks {
        let place = |vertex| element.nodes().iter().position(|node| node == vertex);
        let corners: Vec<_> = element.cell().vertices().iter().map(place).collect::<Option<_>>()?;
        for index in 0..restriction.elements() {
            let cell = centres.len();
            centres.push(mean(nodes(restriction, coordinates, index)));
            for face in element.cell().faces() {
                let [start, end] = [corners[face[0]], corners[face[face.len() - 1]]];
                let [a, b] =
                    [restriction.entry(index, start, 0)?, restriction.entry(index, end, 0)?];
                let greater_end = a.max(b);
                let first = &mut chains[a.min(b)];
                let mut at = *first;
                while let Some(other) = faces.get(at) {
                    let place = |node| position(restriction, coordinates, index, node);
                    if other.greater_end == greater_end
                        && leave_alike(
                            [place(start), place(end)],
                            [centres[other.cell], centres[cell]],
                        )
                    {
                        return Some([other.cell, cell]);
                    }
                    at = other.next;
                }
                faces.push(Face { greater_end, cell, next: std::mem::replace(first, faces.len()) });
            }
        }
    }
    None
}

fn mean(mut points: impl Iterator<Item = Point>) -> Point {
    let origin = points.next().unwrap_or_default();
    let mut sum = [0.0; 3];
    let mut count = 1.0;
    for point in points {
        for axis in 0..3 {
            sum[axis] += point[axis] - origin[axis];
        }
        count += 1.0;
    }
    [origin[0] + sum[0] / count, origin[1] + sum[1] / count, origin[2] + sum[2] / count]
}

/// Whether two centres lie in the same direction from a face, to rounding. A point's two ends are one.
fn leave_alike([start, end]: [Point; 2], centres: [Point; 2]) -> bool {
    let along = unit(minus(end, start));
    let across = |centre: Point| {
        let inward = minus(centre, start);
        let share = dot(inward, along);
        minus(inward, [share * along[0], share * along[1], share * along[2]])
    };
    let [a, b] = [across(centres[0]), across(centres[1])];
    if dot(a, b) <= 0.0 {
        return false;
    }
    let rounding =
        4.0 * f64::EPSILON * magnitude(start).max(magnitude(end)) / length(a).min(length(b));
    length(minus(unit(a), unit(b))) <= (1e-10 + rounding).min(0.1)
}
