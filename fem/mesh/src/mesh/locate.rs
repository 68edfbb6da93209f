//! Finding the cells that hold a point.

use quadrille_core::vectors::{Point, magnitude, minus};
use quadrille_core::{Element, MapBounds};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::nearest::PointSearch;
use super::{CellBlock, Mesh, bounds};
use crate::{Error, Result};

/// How far outside a cell a point may lie and still be in it, relative to the cell's size.
const TOLERANCE: f64 = 1e-9;

/// How far outside a curved cell the shape that it approximates may lie: a share of the cell's bulge,
/// and at most a share of its size.
const CURVED_REACH: [f64; 2] = [0.2, 0.002];

/// A point of a mesh, as a cell and coordinates in its reference cell.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The cell, numbered through the mesh's blocks.
    pub cell: usize,
    /// The reference coordinates, padded with zeros.
    pub reference: [f64; 3],
}

/// How far outside a cell a point is sought, beyond rounding.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Margin {
    /// As far as a curved cell may be from the shape that it approximates.
    Curvature,
    Distance(f64),
}

/// The nearest point of one cell.
#[doc(hidden)]
pub struct Hit {
    pub location: Location,
    pub distance: f64,
    /// How much of that distance may be rounding.
    rounding: f64,
}

impl Hit {
    /// Whether it is as near as the nearest, which is at `least`.
    #[doc(hidden)]
    pub fn ties(&self, least: f64) -> bool {
        self.distance <= least + self.rounding
    }
}

/// A search tree over the cells of a mesh, for finding many points.
pub struct Locator {
    mesh: Mesh,
    /// For each block, its element and that of order 1.
    elements: Vec<[Element; 2]>,
    boxes: RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>,
}

impl Locator {
    /// Builds the tree, in a time of order n log n for n cells.
    pub fn new(mesh: &Mesh) -> Result<Self> {
        let mut elements = Vec::new();
        let mut boxes = Vec::with_capacity(mesh.cell_count());
        for block in mesh.blocks() {
            let element = block.element()?;
            let mut map = MapBounds::new(&element, mesh.space_dimension)?;
            for (index, cell) in block.range().enumerate() {
                let nodes = block.cell_nodes(index).iter().map(|&node| mesh.point(node));
                // A curved cell can bulge beyond its nodes.
                let ([low, high], slack) = match block.order() {
                    1 => (bounds(nodes), TOLERANCE),
                    _ => (bounds(map.hull(nodes)), CURVED_REACH[1]),
                };
                let margin = slack * magnitude(minus(high, low));
                let corners =
                    Rectangle::from_corners(low.map(|x| x - margin), high.map(|x| x + margin));
                boxes.push(GeomWithData::new(corners, cell));
            }
            elements.push([element, Element::lagrange_equispaced(block.cell(), 1)?]);
        }
        Ok(Self { mesh: mesh.clone(), elements, boxes: RTree::bulk_load(boxes) })
    }

    /// The lowest cell that holds `point`, which has one number for each coordinate of the mesh and
    /// perhaps zeros up to three; or `None` if it lies outside the mesh.
    pub fn locate(&self, point: &[f64]) -> Result<Option<Location>> {
        Ok(self.nearest(point, Margin::Distance(0.0))?.first().map(|hit| hit.location))
    }

    /// The cells that are nearest to a point, in rising order, unless they are out of reach.
    #[doc(hidden)]
    pub fn nearest(&self, point: &[f64], reach: Margin) -> Result<Vec<Hit>> {
        let point = self.padded(point)?;
        let rounding = 4.0 * f64::EPSILON * magnitude(point);
        let given = if let Margin::Distance(distance) = reach { distance } else { 0.0 };
        let slack = |search: &PointSearch| TOLERANCE * search.size + 4.0 * rounding;
        let margin = 4.0 * rounding;
        let around = AABB::from_corners(point.map(|x| x - margin), point.map(|x| x + margin));
        let mut found = Vec::new();
        for candidate in self.boxes.locate_in_envelope_intersecting(around) {
            let search = self.search(candidate.data, point);
            found.push((candidate.data, search.descend_from_centre()?, search));
        }
        if found.iter().all(|(_, own, search)| own.distance > slack(search)) {
            // The point is outside, or in a much curved cell. Boxes are tried from the nearest outwards.
            found.clear();
            let mut limit = given + margin;
            for (candidate, square) in self.boxes.nearest_neighbor_iter_with_distance_2(point) {
                if square.sqrt() > limit {
                    break;
                }
                let search = self.search(candidate.data, point);
                let own = search.improve(search.descend_from_centre()?)?;
                limit = limit.min(own.distance + slack(&search));
                found.push((candidate.data, own, search));
            }
        }
        let mut hits = Vec::new();
        for (cell, own, search) in &found {
            let excess = own.distance - slack(search);
            let is_near = excess <= given
                || matches!(reach, Margin::Curvature)
                    && self.is_curved_enough(*cell, search, excess)?;
            if is_near {
                let location = Location { cell: *cell, reference: own.reference };
                let rounding = rounding + 1e-12 * search.size;
                hits.push(Hit { location, distance: own.distance, rounding });
            }
        }
        let least = hits.iter().fold(f64::INFINITY, |least, hit| least.min(hit.distance));
        hits.retain(|hit| hit.ties(least));
        hits.sort_unstable_by_key(|hit| hit.location.cell);
        Ok(hits)
    }

    fn padded(&self, point: &[f64]) -> Result<Point> {
        let padding = point.get(self.mesh.space_dimension..).filter(|_| point.len() <= 3);
        if !padding.is_some_and(|rest| rest.iter().all(|&x| x == 0.0))
            || !point.iter().all(|x| x.is_finite())
        {
            return Err(Error::invalid(format!(
                "a point of this mesh has {} finite coordinates, unlike {point:?}",
                self.mesh.space_dimension
            )));
        }
        Ok(std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0)))
    }

    fn search(&self, cell: usize, point: Point) -> PointSearch<'_> {
        let (block, [element, _], index) = self.parts(cell);
        let nodes = block.cell_nodes(index).iter().map(|&node| self.mesh.point(node));
        PointSearch::new(element, nodes.collect(), point)
    }

    /// Whether a point this far outside a cell may lie on the shape that the cell approximates.
    fn is_curved_enough(&self, cell: usize, search: &PointSearch, distance: f64) -> Result<bool> {
        let (block, [_, linear], _) = self.parts(cell);
        Ok(distance <= CURVED_REACH[1] * search.size
            && distance <= CURVED_REACH[0] * search.bulge(linear, block.corners())?)
    }

    fn parts(&self, cell: usize) -> (&CellBlock, &[Element; 2], usize) {
        let (block, index) = self.mesh.block_of(cell).expect("the tree holds the mesh's cells");
        (&self.mesh.blocks[block], &self.elements[block], index)
    }
}

impl std::fmt::Debug for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Locator").field("mesh", &self.mesh).finish_non_exhaustive()
    }
}
