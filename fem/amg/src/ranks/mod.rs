//! Coarsening a matrix whose rows are shared out between ranks.
//!
//! Each rank aggregates its own nodes, and the prolongation is smoothed across ranks.

mod rows;

use quadrille_base::Result;
use quadrille_comm::Halo;
use quadrille_sparse::Pattern;

pub use self::rows::{Numbers, Rows};
use crate::hierarchy::{NO_ENERGY, ensure_room, least_share};
use crate::product::{diagonal_energies, galerkin};
use crate::prolongation::{piecewise, smoothed};
use crate::strength::Strength;
use crate::{Modes, Singular};

/// The step from one level that spans ranks to the next.
pub struct Coarsening {
    /// The smoothed prolongation P.
    pub prolongation: Rows,
    /// PᵀAP.
    pub coarse: Rows,
    /// Those of this rank's coarse unknowns.
    pub modes: Modes,
}

/// `halo` is that of the matrix's columns, and `radius` the spectral radius of D⁻¹A. Collective.
pub fn coarsen(
    fine: &Rows,
    halo: &Halo,
    modes: &Modes,
    radius: f64,
) -> Result<Result<Coarsening, Singular>> {
    let world = &fine.columns.world;
    ensure_room(&fine.matrix)?;
    let diagonal = fine.matrix.diagonal()?;
    let strength = Strength::new(&fine.matrix, &diagonal, modes, |_| Ok(radius), Some(halo))?;
    let (matrix, modes) = piecewise(&strength, modes)?;
    let columns = Numbers::new(world, matrix.pattern.width)?;
    let Rows { matrix, columns } = Rows { matrix, columns }.with_ghost_rows(&fine.columns)?;
    let prolongation = Rows { matrix: smoothed(&strength, &matrix)?, columns };
    drop((strength, matrix));

    let extended = prolongation.with_ghost_rows(&fine.columns)?;
    let all = &extended.matrix.pattern;
    let starts = all.starts[..=fine.matrix.height()].to_vec();
    let columns = all.columns[..starts[starts.len() - 1]].to_vec().into();
    let transpose = Pattern { width: all.width, starts: starts.into(), columns }.transposed()?;
    let part = galerkin(&fine.matrix, &extended.matrix, &transpose)?;
    let coarse =
        Rows::sum(&part, &|index| Some(extended.columns.global(index)), &extended.columns)?;

    let energies = diagonal_energies(&extended.matrix, &transpose, &diagonal)?;
    let energies = extended.halo()?.sum(&energies, modes.count)?;
    let mut is_loose = [f64::from(least_share(&coarse.matrix.diagonal()?, &energies) < NO_ENERGY)];
    world.max(&mut is_loose)?;
    Ok(if is_loose == [0.0] {
        Ok(Coarsening { prolongation, coarse, modes })
    } else {
        Err(Singular)
    })
}
