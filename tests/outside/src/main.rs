//! Defines a QFunction, compares its source with a snapshot, and runs it on each backend that is named
//! on the command line. Then solves one problem there with two materials of its own.
//! With `UPDATE_SNAPSHOTS` set, it rewrites the snapshots.

mod bar;
mod materials;

use std::error::Error;
use std::{env, fs};

use fe::fem::{FunctionSpace, Mesh};
use fe::field::{Grad, Position};
use fe::gpu::Language;
use fe::{Backend, Cell, Operator, qfunction};

use materials::{NeoHooke, SaintVenant};

#[qfunction]
#[derive(Clone)]
struct Layers {
    interface: f64,
    conductivities: [f64; 2],
}

#[qfunction]
fn conduct(temperature: Grad<3>, x: Position<3>, layers: &Layers) -> Grad<3> {
    let conductivity = layers.conductivities[if x[2] < layers.interface { 0 } else { 1 }];
    Grad(temperature.0 * conductivity)
}

fn energy(backend: &Backend) -> Result<f64, Box<dyn Error>> {
    let space = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Hexahedron, 4)?, 2)?;
    let layers = &Layers { interface: 0.25, conductivities: [4.0, 2.0] };
    let operator = Operator::new(
        backend,
        conduct::Fields { temperature: space, x: space, layers, out: space },
    )?;
    let u = space.interpolate(|x| 3.0 * x[0] * x[0])?;
    Ok(operator.applied(&u)?.dot(&u)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (language, file) in [(Language::Cuda, "conduct.cuda.cu"), (Language::Hip, "conduct.hip")] {
        let source = language.source(&conduct::qfunction()?)?;
        let path = format!("{}/snapshots/{file}", env!("CARGO_MANIFEST_DIR"));
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, &source)?;
        }
        assert_eq!(source, fs::read_to_string(&path)?, "{path} is out of date");
    }
    assert!(env::args().len() > 1, "name at least one backend");
    for resource in env::args().skip(1) {
        let backend = &Backend::new(&resource)?;
        // The mean conductivity is 5/2, and the integral of |∇u|² is 12.
        let energy = energy(backend)?;
        assert!((energy - 30.0).abs() < 1e-12, "{resource} gives {energy}");
        // At a stretch s the two laws carry μ (s³ − s) and μ (s − 1/s).
        let lengths = [
            bar::stretched_length(backend, &SaintVenant { shear_modulus: 2.0 }, 1.40625)?,
            bar::stretched_length(backend, &NeoHooke { shear_modulus: 2.0 }, 0.9)?,
        ];
        assert!(
            lengths.iter().all(|length| (length - 1.25).abs() < 1e-7),
            "{resource} gives {lengths:?}"
        );
        println!("{resource}: ok");
    }
    Ok(())
}
