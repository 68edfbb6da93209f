//! A material trait, and two laws. Both have a Poisson's ratio of 0.

use fe::nalgebra::Matrix3;
use fe::qfunction;

/// A material at finite strain.
#[qfunction]
pub trait Material {
    /// The second Piola-Kirchhoff stress, from the right Cauchy-Green tensor.
    fn second_piola(&self, c: &Matrix3<f64>) -> Result<Matrix3<f64>, &'static str>;

    /// The first Piola-Kirchhoff stress, from the deformation gradient.
    fn first_piola(&self, f: &Matrix3<f64>) -> Result<Matrix3<f64>, &'static str> {
        Ok(f * self.second_piola(&(f.transpose() * f))?)
    }
}

#[qfunction]
pub struct SaintVenant {
    pub shear_modulus: f64,
}

#[qfunction]
impl Material for SaintVenant {
    fn second_piola(&self, c: &Matrix3<f64>) -> Result<Matrix3<f64>, &'static str> {
        Ok(self.shear_modulus * (c - Matrix3::identity()))
    }
}

#[qfunction]
pub struct NeoHooke {
    pub shear_modulus: f64,
}

#[qfunction]
impl Material for NeoHooke {
    fn second_piola(&self, c: &Matrix3<f64>) -> Result<Matrix3<f64>, &'static str> {
        let inverse = c.try_inverse().ok_or("the material has collapsed")?;
        Ok(self.shear_modulus * (Matrix3::identity() - inverse))
    }
}
