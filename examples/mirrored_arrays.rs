//! Applies a QFunction to an application's own host arrays, through their mirrors on a GPU.
//! Nothing crosses the bus unless the program says so.

use quadrille::Pointwise;
use quadrille::gpu::{Gpu, Mirrors};
use quadrille::prelude::*;

/// The pressure of an ideal gas.
#[qfunction]
fn pressure(density: Stored<f64>, energy: Stored<f64>, gamma: &f64) -> Stored<f64> {
    Stored((*gamma - 1.0) * density.0 * energy.0)
}

const POINTS: usize = 1000;

pub(crate) fn main() -> Result<()> {
    let gpu = Gpu::new(&Backend::new("/gpu")?)?;
    let law = Pointwise::new(gpu.backend(), &pressure::qfunction()?)?;

    // The application keeps all its densities, then all its energies, in one array.
    let mut state = [[2.0; POINTS], [3.0; POINTS]].concat();
    let mut pressures = vec![0.0; POINTS];
    let mirrors = Mirrors::new(&gpu);
    let _mapped = [mirrors.map(&state)?, mirrors.map(&pressures)?];
    mirrors.update_device(&state)?;

    for step in 0..10 {
        state[POINTS] = f64::from(step);
        mirrors.update_device(&state[POINTS..=POINTS])?;
        let (densities, energies) = state.split_at(POINTS);
        mirrors.with_vectors([densities, energies, &pressures], |[density, energy, out]| {
            law.apply(pressure::Vectors { density, energy, gamma: &1.5, out })
        })?;
    }
    mirrors.update_host(&mut pressures)?;
    assert_eq!(pressures, [&[9.0][..], &[3.0; POINTS - 1]].concat());

    let counts = gpu.statistics();
    assert_eq!((counts.uploads, counts.uploaded_bytes), (1 + 10, 8 * (2 * POINTS + 10)));
    assert_eq!((counts.downloads, counts.downloaded_bytes), (1, 8 * POINTS));
    println!("{}", gpu.summary()?);
    Ok(())
}
