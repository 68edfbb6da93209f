//! Pictures of a field, for a first look with no other program.

mod canvas;
mod surface;

use std::path::Path;

use nalgebra::{Matrix3, Vector3};
use quadrille_core::{Quantity, Vector};
use quadrille_fem::space::FunctionSpace;
use quadrille_fem::{Error, Result};

use self::canvas::{Canvas, Triangle};
use super::{Source, atomic};

/// A PNG picture of a field, coloured by its value or, for a vector, by its length.
///
/// A solid or a surface is seen from above at an angle, with z upwards; a plane mesh from the front;
/// and a field on an interval as its graph. The colour bar spans the values that are drawn.
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot<'a> {
    source: Source<'a>,
    displacement: Option<(Source<'a>, f64)>,
    cut: Option<(usize, f64)>,
    width: usize,
}

impl<'a> Plot<'a> {
    /// A picture 1200 pixels wide.
    pub fn new(space: &'a FunctionSpace, values: &'a Vector) -> Self {
        let source = Source { space, values, quantity: Quantity::Value };
        Self { source, displacement: None, cut: None, width: 1200 }
    }

    /// Moves each point by `scale` times a displacement field.
    pub fn displaced(mut self, space: &'a FunctionSpace, values: &'a Vector, scale: f64) -> Self {
        self.displacement = Some((Source { space, values, quantity: Quantity::Value }, scale));
        self
    }

    /// Opens a solid along the plane where coordinate `axis` (0, 1 or 2) is `position`, and removes
    /// the part nearer the eye. Other meshes have no inside, and are drawn whole.
    pub fn cut(mut self, axis: usize, position: f64) -> Self {
        self.cut = Some((axis, position));
        self
    }

    /// Sets the width in pixels, from 200 to 4000. The height follows from the mesh's shape.
    pub fn width(mut self, pixels: usize) -> Self {
        self.width = pixels;
        self
    }

    /// Draws the picture and writes it.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check()?;
        atomic::ensure_replaceable(path.as_ref())?;
        let mut triangles = surface::triangles(self)?;
        let mut corners = triangles.iter().flat_map(|triangle| &triangle.corners);
        if triangles.is_empty() || corners.any(|c| !(c.value + c.position.sum()).is_finite()) {
            return Err(Error::bad_output(
                "there is nothing to plot: the field is not finite, or the cut removes the mesh",
            ));
        }
        self.turn_to_eye(&mut triangles);
        let canvas = Canvas::draw(&triangles, self.width)?;
        atomic::write(path.as_ref(), |file| canvas.write_png(file))
    }

    fn check(&self) -> Result<()> {
        let mesh = self.source.space.mesh();
        mesh.ensure_whole("a plot")?;
        self.source.check(mesh)?;
        if !(200..=4000).contains(&self.width) || self.cut.is_some_and(|(axis, _)| axis > 2) {
            return Err(Error::bad_output(
                "a plot is 200 to 4000 pixels wide, and cut on axis 0, 1 or 2",
            ));
        }
        let Some((displacement, _)) = &self.displacement else { return Ok(()) };
        if displacement.width() != mesh.space_dimension() {
            return Err(Error::bad_output(format!(
                "a displacement in {}D needs as many components, not {}",
                mesh.space_dimension(),
                displacement.width()
            )));
        }
        displacement.check(mesh)
    }

    fn turn_to_eye(&self, triangles: &mut [Triangle]) {
        if self.source.space.mesh().space_dimension() == 3 {
            let right = Vector3::z().cross(&EYE).normalize();
            let towards = EYE.normalize();
            let turn = Matrix3::from_columns(&[right, towards.cross(&right), towards]).transpose();
            let corners = triangles.iter_mut().flat_map(|triangle| &mut triangle.corners);
            for corner in corners {
                corner.position = turn * corner.position;
            }
        }
    }
}

/// The direction from a solid to the eye.
const EYE: Vector3<f64> = Vector3::new(0.5, -1.0, 0.5);
