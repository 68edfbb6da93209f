//! The rigid motions behind periodic links.

use nalgebra::{Matrix3, Vector3};

use super::{Entity, Mesh, PeriodicLink};

/// Rotations whose matrices differ by less than this are the same one, seen through rounded coordinates.
const SAME_TURN: f64 = 1e-4;

/// x ↦ `to` + `turn` (x − `from`).
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct LinkMotion {
    /// A rotation or a reflection. For a translation it is exactly the identity.
    pub turn: Matrix3<f64>,
    from: Vector3<f64>,
    to: Vector3<f64>,
    /// Whether the mesh shows the turn. A straight seam of a surface that bends there does not.
    pub is_known: bool,
    /// How far apart the matrices of two turns may be that count as one.
    tolerance: f64,
}

impl LinkMotion {
    pub fn apply(&self, x: &Vector3<f64>) -> Vector3<f64> {
        self.to + self.turn * (x - self.from)
    }

    pub fn turns_like(&self, turn: &Matrix3<f64>) -> bool {
        (self.turn - turn).amax() < self.tolerance
    }

    pub fn is_translation(&self) -> bool {
        self.turns_like(&Matrix3::identity())
    }

    fn inverse(&self) -> Self {
        Self { turn: self.turn.transpose(), from: self.to, to: self.from, ..*self }
    }
}

impl Mesh {
    /// The motion that takes the originals of each periodic link to its copies, in the whole mesh.
    #[doc(hidden)]
    pub fn link_motions(&self) -> Vec<LinkMotion> {
        if let Some(whole) = self.distribution() {
            return whole.motions.clone();
        }
        let links = self.periodic_links().iter().filter(|link| !link.faces().is_empty());
        links.map(|link| self.motion_of(link)).collect()
    }

    /// Motions that take any point to each of its periodic images, the identity first. A point lies on
    /// three seams at most.
    #[doc(hidden)]
    pub fn periodic_images(&self) -> Vec<LinkMotion> {
        let steps = Vec::from_iter(self.link_motions().into_iter().flat_map(|m| [m, m.inverse()]));
        let [low, high] = self.bounds().map(Vector3::from);
        let tolerance = steps.iter().map(|step| step.tolerance).fold(SAME_TURN, f64::min);
        let mut images = vec![LinkMotion {
            turn: Matrix3::identity(),
            from: low,
            to: low,
            is_known: true,
            tolerance,
        }];
        let mut latest = 0..1;
        for _ in 0..3 {
            for index in latest.clone() {
                for step in &steps {
                    let to = step.apply(&images[index].to);
                    let turn = step.turn * images[index].turn;
                    let is_same = |other: &LinkMotion| {
                        other.turns_like(&turn)
                            && (other.to - to).amax() <= 1e-6 * (high - low).amax()
                    };
                    if !images.iter().any(is_same) {
                        images.push(LinkMotion { turn, to, ..images[0] });
                    }
                }
            }
            latest = latest.end..images.len();
        }
        images
    }

    /// The faces on both sides of every periodic link.
    #[doc(hidden)]
    pub fn linked_faces(&self) -> Vec<Entity> {
        let own = self.periodic_links().iter().flat_map(|link| link.faces().as_flattened());
        own.chain(self.distribution().iter().flat_map(|whole| &whole.periodic)).copied().collect()
    }

    /// The unit normal of each of those.
    #[doc(hidden)]
    pub fn linked_normals(&self) -> Vec<Vector3<f64>> {
        let normal = |face| {
            let vertices = self.entity_vertices(self.dimension() - 1, face);
            self.outward(
                face,
                &Vec::from_iter(vertices.map(|node| Vector3::from(self.point(node)))),
            )
        };
        self.linked_faces().into_iter().map(normal).collect()
    }

    /// The best fit to the link's vertices. The faces' normals settle what a flat seam leaves open.
    fn motion_of(&self, link: &PeriodicLink) -> LinkMotion {
        let dimension = self.dimension();
        let at = |node| Vector3::from(self.point(node));
        let mut copies = Vec::new();
        let mut originals = Vec::new();
        let mut normals = Vec::new();
        for &[copy, original] in link.faces() {
            let start = copies.len();
            for vertex in self.entity_vertices(dimension - 1, copy) {
                copies.push(at(vertex));
                originals.push(at(link.original(vertex).unwrap_or(vertex)));
            }
            let inward = -self.outward(copy, &copies[start..]);
            normals.push([inward, self.outward(original, &originals[start..])]);
        }
        let to = centroid(&copies);
        let from = centroid(&originals);
        let size = copies.iter().map(|x| (x - to).amax()).fold(f64::MIN_POSITIVE, f64::max);
        let product = |(x, y): (&Vector3<f64>, &Vector3<f64>)| {
            (x - to) / size * ((y - from) / size).transpose()
        };
        let mut fit: Matrix3<f64> = copies.iter().zip(&originals).map(product).sum();
        // On a surface they lie in the cells, which may meet at an angle across the seam.
        let fills_space = dimension == self.space_dimension();
        if fills_space {
            fit += normals.iter().map(|[x, y]| x * y.transpose()).sum::<Matrix3<f64>>();
        }
        for axis in self.space_dimension()..3 {
            fit[(axis, axis)] = link.faces().len() as f64;
        }
        let (turn, is_determined) = nearest_turn(fit);
        let is_known = fills_space
            || is_determined
            || normals.iter().all(|[x, y]| (x - turn * y).amax() < SAME_TURN);
        let mut motion = LinkMotion { turn, from, to, is_known, tolerance: SAME_TURN };
        // The slight turn of a thin wedge is real: it opens the gap, and fits far better than a translation.
        let angle = (turn - Matrix3::identity()).amax();
        let misses = copies.iter().zip(&originals).map(|(x, y)| (x - motion.apply(y)).amax());
        let miss = misses.fold(f64::EPSILON * to.amax().max(size), f64::max);
        if angle * size > (1e-3 * (to - from).amax()).max(100.0 * miss) {
            motion.tolerance = SAME_TURN.min(0.1 * angle);
        }
        if motion.is_translation() {
            LinkMotion { turn: Matrix3::identity(), ..motion }
        } else {
            motion
        }
    }

    /// The unit normal, out of its cell, of a face with these `corners`.
    fn outward(&self, face: Entity, corners: &[Vector3<f64>]) -> Vector3<f64> {
        let (block, index) = self.cell(face.cell());
        let vertices = &block.vertices(index)[..block.corners().len()];
        let vertices = Vec::from_iter(vertices.iter().map(|&node| Vector3::from(self.point(node))));
        let side = |corner: usize| (corners[corner] - corners[0]).normalize();
        let away = centroid(corners) - centroid(&vertices);
        let normal = match corners.len() {
            1 => away.normalize(),
            2 => side(1).cross(&away.normalize()).cross(&side(1)).normalize(),
            _ => side(1).cross(&side(2)).normalize(),
        };
        normal * normal.dot(&away).signum()
    }
}

fn centroid(points: &[Vector3<f64>]) -> Vector3<f64> {
    points[0] + points.iter().map(|x| x - points[0]).sum::<Vector3<f64>>() / points.len() as f64
}

/// The orthogonal factor of `fit`, and whether that determines a rotation. If not, it is the smallest.
fn nearest_turn(fit: Matrix3<f64>) -> (Matrix3<f64>, bool) {
    const UNDETERMINED: f64 = 1e-10;
    let sizes = fit.singular_values();
    let is_determined = sizes[1] > UNDETERMINED * sizes[0];
    let nudge = if is_determined { 0.0 } else { 100.0 * UNDETERMINED * sizes[0].max(1.0) };
    let factors = (fit + Matrix3::identity() * nudge).svd(true, true);
    let (mut left, right) = factors.u.zip(factors.v_t).expect("both factors were asked for");
    if sizes[2] <= UNDETERMINED * sizes[0] && (left * right).determinant() < 0.0 {
        left.column_mut(2).neg_mut();
    }
    (left * right, is_determined)
}
