//! What is measured, and the line that records it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::suite::Suite;

/// The operator of a case.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fusion {
    /// One of the six bake-off problems.
    Bakeoff(u8),
    /// The scalar Laplacian, with a rule that is exact to twice the order.
    Laplace,
    /// The Jacobian of the gallery's neo-Hookean solid.
    NeoHookean,
}

impl Fusion {
    pub fn components(self) -> usize {
        if matches!(self, Self::Bakeoff(2 | 4 | 6) | Self::NeoHookean) { 3 } else { 1 }
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bakeoff(number) => write!(f, "BP{number}"),
            Self::Laplace => write!(f, "Laplace"),
            Self::NeoHookean => write!(f, "neo-Hookean"),
        }
    }
}

/// The mesh of a case.
#[derive(Clone, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Domain {
    Affine,
    Trilinear,
    Curved,
    /// The vertices of the trilinear mesh, joined into tetrahedra.
    #[value(skip)]
    Tetrahedra,
    /// A Gmsh file of hexahedra, and how many times it is refined.
    #[value(skip)]
    File(PathBuf, usize),
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Affine => write!(f, "affine"),
            Self::Trilinear => write!(f, "trilinear"),
            Self::Curved => write!(f, "curved"),
            Self::Tetrahedra => write!(f, "tetrahedra"),
            Self::File(path, _) => write!(f, "{}", path.file_name().unwrap_or_default().display()),
        }
    }
}

/// What is measured of an operator.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Apply,
    Diagonal,
    /// The values of the sparse matrix, whose pattern is known.
    Matrix,
    /// From the arrays to the end of the first apply.
    First,
    /// What stays allocated between applies.
    Memory,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub form: Fusion,
    pub domain: Domain,
    pub task: Task,
    pub order: usize,
    /// Roughly how many unknowns there are.
    pub size: f64,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { form, domain, order, size, .. } = self;
        write!(f, "{form}, {domain}, p = {order}, about {size:.1e} unknowns")
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Quadrille,
    Libceed,
}

/// One library's result for one case.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub suite: Suite,
    /// The name of the processor.
    pub device: String,
    pub operator: String,
    pub geometry: String,
    pub task: Task,
    pub p: usize,
    pub dofs: usize,
    pub library: Library,
    pub resource: String,
    /// Which of the library's ways of running the case this is.
    pub variant: String,
    /// Seconds for one call, or bytes for [`Task::Memory`].
    pub cost: f64,
    /// The bytes that one apply must move, by `Operator::cost`.
    pub traffic: Option<f64>,
    /// The measured bytes per second of the resource's memory.
    pub bandwidth: Option<f64>,
    /// The largest difference from libCEED's result, over that result's largest entry.
    pub difference: Option<f64>,
    /// The dot product of the input and the result.
    pub energy: Option<f64>,
}

impl Row {
    /// The time that the memory needs for this apply's traffic.
    pub fn roofline_seconds(&self) -> Option<f64> {
        Some(self.traffic? / self.bandwidth?)
    }
}
