//! Results on disk: VTU files and time series for ParaView, pictures, and checkpoints.
//!
//! Every file is written under a hidden name and renamed when it is complete, so a run that is
//! killed leaves either the old file or the new one. Links are followed, a file that is replaced
//! keeps its mode, and one that is read-only is refused.

mod atomic;
mod checkpoint;
mod plot;
mod series;
mod vtu;

use quadrille_core::{Cell, Quadrature, Quantity, Vector};
use quadrille_fem::space::{FunctionSpace, Sampler};
use quadrille_fem::{Mesh, Result};

pub use checkpoint::Checkpoint;
pub use plot::Plot;
pub use series::TimeSeries;
pub use vtu::Vtu;

/// A quantity of a field, to be shown.
#[derive(Clone, Copy, Debug)]
struct Source<'a> {
    space: &'a FunctionSpace,
    values: &'a Vector,
    quantity: Quantity,
}

impl Source<'_> {
    fn check(&self, mesh: &Mesh) -> Result<()> {
        mesh.ensure_same_cells(self.space.mesh())?;
        self.space.check_len(self.values)
    }

    fn width(&self) -> usize {
        self.space.width(self.quantity)
    }

    fn sampler(&self, block: usize, cell: Cell, points: &[[f64; 3]]) -> Result<Sampler> {
        let points = Quadrature::from_points(cell, points, &vec![1.0; points.len()])?;
        Sampler::new(self.space, block, &points)
    }
}
