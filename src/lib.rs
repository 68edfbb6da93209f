//! High-order finite elements on every CPU core, or in fused GPU kernels.

pub mod cpu;
pub mod gpu;
#[cfg(feature = "mpi")]
pub mod mpi;

pub use quadrille_core::*;
pub use quadrille_fem as fem;
pub use quadrille_qfunctions as gallery;

/// Compiles and runs the code in each page of the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident: $path:literal,)*) => {$(
            #[doc = include_str!($path)]
            mod $page {}
        )*};
    }

    pages! {
        readme: "../README.md",
        derivatives: "../docs/derivatives.md",
        elements: "../docs/elements.md",
        gallery: "../docs/gallery.md",
        gpu_runtime: "../docs/gpu-runtime.md",
        language: "../docs/language.md",
        meshes: "../docs/meshes.md",
        operators: "../docs/operators.md",
        output: "../docs/output.md",
        solvers: "../docs/solvers.md",
        spaces: "../docs/spaces.md",
        tutorial: "../docs/tutorial.md",
    }
}
