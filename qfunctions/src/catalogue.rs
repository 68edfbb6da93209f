//! The gallery by name.

use quadrille_core::nalgebra::{Vector2, Vector3};
use quadrille_core::tensor::{Complex, Sym};
use quadrille_core::{Error, ParameterSource, QFunction, Result};

use crate::*;

/// Where the samples of one field lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub field: &'static str,
    /// The centre of each scalar. Those beyond the end centre on 0.
    pub centre: &'static [f64],
    /// How far each scalar strays from its centre.
    pub radius: f64,
}

/// A QFunction of the gallery, with its sizes chosen.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    name: &'static str,
    function: fn() -> Result<QFunction>,
    parameters: fn() -> Vec<Box<dyn ParameterSource>>,
    pub(crate) ranges: &'static [Range],
}

impl Entry {
    /// What [`find`] knows it by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The function.
    pub fn qfunction(&self) -> Result<QFunction> {
        (self.function)()
    }

    /// Its Jacobian-vector product with respect to its first argument.
    pub fn jacobian(&self) -> Result<QFunction> {
        let function = self.qfunction()?;
        function.jacobian(&[&function.arguments()[0].name])
    }

    /// A typical value for each of its parameters.
    pub fn parameters(&self) -> Vec<Box<dyn ParameterSource>> {
        (self.parameters)()
    }
}

/// Every entry. One whose name gives no dimension has three, unless it is for a plane or a cross-section.
pub fn entries() -> &'static [Entry] {
    ENTRIES
}

/// The entry of a name. Case and underscores do not count, so `Poisson3DApply` finds `poisson_3d_apply`.
///
/// ```
/// let entry = quadrille_qfunctions::find("neo_hookean")?;
/// let names: Vec<_> = entry.jacobian()?.arguments().iter().map(|a| a.name.to_string()).collect();
/// assert_eq!(names, ["u", "material", "du", "dout"]);
/// # Ok::<(), quadrille_core::Error>(())
/// ```
///
/// # Errors
/// If there is none; the message offers the nearest name.
pub fn find(name: &str) -> Result<&'static Entry> {
    let bare = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let distance = |entry: &Entry| strsim::levenshtein(&bare(entry.name), &bare(name));
    let nearest = ENTRIES.iter().min_by_key(|entry| distance(entry)).expect("there are entries");
    if distance(nearest) == 0 {
        return Ok(nearest);
    }
    let nearest = nearest.name;
    Err(Error::Invalid {
        message: format!("the gallery has no `{name}`; did you mean `{nearest}`?"),
    })
}

/// Lists entries: a name, a function, its parameters, and the ranges of fields that are not near 0.
macro_rules! catalogue {
    ($($name:literal: $function:expr, [$($parameter:expr),*], [$($range:expr),*];)*) => {
        &[$(Entry {
            name: $name,
            function: $function,
            parameters: || vec![$(Box::new($parameter)),*],
            ranges: &[$($range),*],
        }),*]
    };
}

static ENTRIES: &[Entry] = catalogue! {
    "identity": identity::qfunction::<1>, [], [];
    "scale": scale::qfunction::<1>, [], [FACTOR];
    "mass": mass::qfunction, [], [];
    "vector_mass": vector_mass::qfunction::<3>, [], [];
    "laplace": laplace::qfunction::<3>, [], [];
    "vector_laplace": vector_laplace::qfunction::<3, 3>, [], [];
    "load": load::qfunction, [1.0], [];
    "vector_load": vector_load::qfunction::<3>, [Vector3::new(0.0, 0.0, -1.0)], [];

    "mass_1d_build": mass_build::qfunction::<1>, [], [LINE, WEIGHT];
    "mass_2d_build": mass_build::qfunction::<2>, [], [SQUARE, WEIGHT];
    "mass_3d_build": mass_build::qfunction::<3>, [], [CUBE, WEIGHT];
    "surface_mass_build": surface_mass_build::qfunction::<3, 2>, [], [SHEET, WEIGHT];
    "mass_apply": mass_apply::qfunction, [], [FACTOR];
    "vector3_mass_apply": vector_mass_apply::qfunction::<3>, [], [FACTOR];
    "poisson_1d_build": poisson_build::qfunction::<1>, [], [LINE, WEIGHT];
    "poisson_2d_build": poisson_build::qfunction::<2>, [], [SQUARE, WEIGHT];
    "poisson_3d_build": poisson_build::qfunction::<3>, [], [CUBE, WEIGHT];
    "surface_poisson_build": surface_poisson_build::qfunction::<3, 2>, [], [SHEET, WEIGHT];
    "poisson_1d_apply": poisson_apply::qfunction::<1>, [], [FACTOR];
    "poisson_2d_apply": poisson_apply::qfunction::<2>, [], [FACTOR_2D];
    "poisson_3d_apply": poisson_apply::qfunction::<3>, [], [FACTOR_3D];
    "vector3_poisson_1d_apply": vector_poisson_apply::qfunction::<3, 1>, [], [FACTOR];
    "vector3_poisson_2d_apply": vector_poisson_apply::qfunction::<3, 2>, [], [FACTOR_2D];
    "vector3_poisson_3d_apply": vector_poisson_apply::qfunction::<3, 3>, [], [FACTOR_3D];

    "anisotropic_diffusion": anisotropic_diffusion::qfunction::<3>, [], [CONDUCTIVITY];
    "nonlinear_diffusion": nonlinear_diffusion::qfunction::<3>,
        [ExponentialLaw { base: 1.0, growth: 2.0 }], [];
    "p_laplace": p_laplace::qfunction::<3>, [PowerLaw { exponent: 3.0, regularization: 0.01 }], [];
    "advection_diffusion": advection_diffusion::qfunction::<3>,
        [Transport::new(0.1).with_source(1.0)], [SPACING];

    "hcurl_mass": hcurl_mass::qfunction::<3>, [anisotropic()], [];
    "curl_curl": curl_curl::qfunction::<3>, [anisotropic()], [];
    "hdiv_mass": hdiv_mass::qfunction::<3>, [anisotropic()], [];
    "div_div": div_div::qfunction, [2.0], [];
    "helmholtz": helmholtz::qfunction::<3>, [WAVENUMBER], [];
    "absorbing_boundary": absorbing_boundary::qfunction, [WAVENUMBER], [];

    "linear_elasticity": linear_elasticity::qfunction::<3>, [ELASTIC], [];
    "neo_hookean": neo_hookean::qfunction::<3>, [ELASTIC], [];
    "neo_hookean_energy": neo_hookean_energy::qfunction::<3>, [ELASTIC], [];
    "mooney_rivlin": || mooney_rivlin_energy::qfunction::<3>()?.gradient(&["u"]), [MOONEY_RIVLIN], [];
    "mooney_rivlin_energy": mooney_rivlin_energy::qfunction::<3>, [MOONEY_RIVLIN], [];
    "ogden": || ogden_energy::qfunction::<3, 3>()?.gradient(&["u"]), [RUBBER], [];
    "ogden_energy": ogden_energy::qfunction::<3, 3>, [RUBBER], [];
    "j2_plasticity": j2_plasticity::qfunction::<3>, [PLASTIC], [HISTORY];

    "euler": euler::qfunction::<3, 5>, [AIR], [FLOW];
    "navier_stokes": navier_stokes::qfunction::<3, 5>, [AIR], [FLOW];
    "hllc": hllc::qfunction::<3, 5>, [AIR], [FLOW, Range { field: "outside", ..FLOW }, NORMAL];

    "hodgkin_huxley": hodgkin_huxley::qfunction, [Membrane::SQUID, 0.025], [VOLTAGE, GATES];

    "conduction": conduction::qfunction::<3>, [45.0], [];
    "robin": robin::qfunction, [FILM], [Range { field: "u", ..HOT }];
    "radiation": radiation::qfunction, [GREY], [HOT];
    "thermal_strain": thermal_strain::qfunction::<3>, [STEEL, EXPANSION], [HOT];
    "plane_stress": plane_stress::qfunction, [STEEL], [];
    "plane_stress_thermal_strain": plane_stress_thermal_strain::qfunction, [STEEL, EXPANSION], [HOT];
    "pressure": pressure::qfunction::<3>, [1e5], [NORMAL];
    "follower_pressure": follower_pressure::qfunction::<3>, [1e5], [NORMAL];
    "rigid_contact": rigid_contact::qfunction::<3>, [Obstacle::sphere([0.0, 0.0, 1.0], 1.0), 1e13], [];

    "axisymmetric_mass": axisymmetric_mass::qfunction, [], [RING];
    "axisymmetric_load": axisymmetric_load::qfunction, [1.0], [RING];
    "axisymmetric_conduction": axisymmetric_conduction::qfunction, [45.0], [RING];
    "axisymmetric_robin": axisymmetric_robin::qfunction, [FILM], [Range { field: "u", ..HOT }, RING];
    "axisymmetric_radiation": axisymmetric_radiation::qfunction, [GREY], [HOT, RING];
    "axisymmetric_elasticity": axisymmetric_elasticity::qfunction, [STEEL], [RING];
    "axisymmetric_thermal_strain": axisymmetric_thermal_strain::qfunction, [STEEL, EXPANSION], [HOT, RING];
    "axisymmetric_vector_load": axisymmetric_vector_load::qfunction, [Vector2::new(0.0, -77e3)], [RING];
    "axisymmetric_pressure": axisymmetric_pressure::qfunction, [1e5], [near("normal", &[0.6, 0.8], 0.0), RING];
    "axisymmetric_rigid_contact": axisymmetric_rigid_contact::qfunction,
        [Obstacle::plane([0.0, 0.0], [0.0, 1.0]), 1e13], [RING];
};

fn anisotropic() -> Sym<3> {
    Sym::from_fn(|i, j| if i == j { 1.0 + i as f64 } else { 0.25 })
}

const WAVENUMBER: Complex<f64> = Complex::new(6.0, 0.5);
const ELASTIC: Elastic = Elastic { young: 1.0, poisson: 0.3 };
const MOONEY_RIVLIN: MooneyRivlin = MooneyRivlin { mu_1: 0.3, mu_2: 0.1, lambda: 0.6 };
const RUBBER: Ogden<3> =
    Ogden { moduli: [0.63, 0.0012, -0.01], exponents: [1.3, 5.0, -2.0], lambda: 10.0 };
/// It yields at about half of the sample's points.
const PLASTIC: Plastic =
    Plastic::new(ELASTIC, 0.08).with_hardening(0.05).with_saturation(0.04, 20.0);
const AIR: Gas = Gas::new(1.4).with_viscosity(0.01, 0.71);

const STEEL: Elastic = Elastic { young: 210e9, poisson: 0.3 };
const EXPANSION: Expansion = Expansion { coefficient: 12e-6, reference: 293.15 };
const FILM: Film = Film { coefficient: 25.0, ambient: 293.15 };
const GREY: GreyBody = GreyBody { emissivity: 0.8, ambient: 293.15 };

const fn near(field: &'static str, centre: &'static [f64], radius: f64) -> Range {
    Range { field, centre, radius }
}

const WEIGHT: Range = near("weight", &[0.5], 0.4);
const LINE: Range = near("jacobian", &[1.0], 0.2);
const SQUARE: Range = near("jacobian", &[1.0, 0.0, 0.0, 1.0], 0.2);
const SHEET: Range = near("jacobian", &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], 0.2);
const CUBE: Range = near("jacobian", &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], 0.2);
const FACTOR: Range = near("factor", &[1.0], 0.2);
const FACTOR_2D: Range = near("factor", &[1.0; 2], 0.2);
const FACTOR_3D: Range = near("factor", &[1.0; 3], 0.2);
const CONDUCTIVITY: Range = Range { field: "conductivity", ..FACTOR_3D };
const SPACING: Range = near("spacing", &[0.1], 0.05);
const HISTORY: Range = near("history", &[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.02], 0.01);
const FLOW: Range = near("q", &[1.0, 0.1, 0.0, 0.0, 2.5], 0.3);
const NORMAL: Range = near("normal", &[0.48, 0.6, 0.64], 0.0);
const VOLTAGE: Range = near("voltage", &[-30.0], 50.0);
const GATES: Range = near("gates", &[0.5; 3], 0.45);
const HOT: Range = near("temperature", &[500.0], 200.0);
const RING: Range = near("x", &[1.0], 0.2);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_is_found_by_its_name_and_describes_its_own_arguments() -> Result<()> {
        for entry in entries() {
            assert_eq!(find(entry.name)?.name, entry.name);
            let function = entry.qfunction()?;
            let is_argument = |field| function.arguments().iter().any(|a| &*a.name == field);
            assert!(entry.ranges.iter().all(|range| is_argument(range.field)), "{}", entry.name);
            assert!(entry.jacobian()?.arguments().len() > function.arguments().len());
        }
        Ok(())
    }

    #[test]
    fn a_name_may_be_spelt_in_camel_case_and_a_slip_gets_the_nearest() {
        assert_eq!(find("Vector3Poisson3DApply").unwrap().name, "vector3_poisson_3d_apply");
        assert!(find("neohookian").unwrap_err().to_string().contains("`neo_hookean`"));
    }
}
