//! High-order finite elements on every CPU core, or in fused GPU kernels.
//!
//! The physics is a [`qfunction`]: a Rust function of one point, whose arguments are the types of
//! [`field`]. An [`Operator`] binds each argument to a [`Space`] or to data, and applies, linearises
//! or assembles the result on a [`Backend`].
//!
//! ```
//! use quadrille::prelude::*;
//!
//! /// −div grad u = 1, as the weak form's ∇v · ∇u − v.
//! #[qfunction]
//! fn poisson(u: Grad<2>) -> (Value, Grad<2>) {
//!     (Value(-1.0), u)
//! }
//!
//! let backend = Backend::new("/cpu/self")?; // or "/gpu/cuda", "/gpu/hip"
//! let mesh = Mesh::unit_box(Cell::Quadrilateral, 4)?;
//! let space = FunctionSpace::h1(&backend, &mesh, 4)?.with_fixed(["boundary"])?;
//! let u = Solver::new(&poisson::on(&space)?, &space).solve()?;
//! assert!((space.probe([[0.5, 0.5]])?.values(&u)?[0] - 0.07367).abs() < 1e-5);
//! # Ok::<(), quadrille::fem::Error>(())
//! ```
//!
//! # Where to go
//!
//! | To | Start at |
//! |---|---|
//! | import the usual names at once | [`prelude`] |
//! | solve a problem on a mesh file | [`fem`]: [`fem::Mesh`], [`fem::FunctionSpace`], [`fem::solve`] |
//! | use a mesh and numbering of your own | [`Restriction`], [`Basis`], [`Geometry`], [`Space`] |
//! | apply a QFunction to plain arrays | [`Pointwise`] |
//! | take ready-made physics | [`gallery`] |
//! | run on several processes | [`Communicator`], [`Backend::across`], [`fem::Mesh::distributed`] |
//! | share memory, streams or kernels with your own GPU code | [`gpu`] |
//! | tell one fault from another | [`Error`], [`fem::Error`] |
//! | write a backend | [`plugin`], [`ir`], and the crate `quadrille-conformance` to test it |
//!
//! The manual is the `docs` folder of this crate's sources. `tutorial.md` solves a nonlinear problem,
//! `language.md` says what a QFunction may contain, and `architecture.md` what will stay stable.
//!
//! # Cargo features
//!
//! No feature is needed for a GPU: the vendor's libraries are loaded when its backend is asked for.
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `cli` | yes | the `quadrille` tool; a library's user can turn it off |
//! | `cudarc` | yes | NVIDIA's libraries looked for under cudarc's names too; turn it off to choose cudarc's features yourself |
//! | `mpi` | | the `mpi` module, and meshes cut by METIS; it needs an MPI library, a C compiler and libclang |
//! | `faer` | | assembled matrices and matrix-free operators as faer's |
//! | `nalgebra-sparse` | | assembled matrices as nalgebra-sparse's |
//! | `cranelift` | | `/cpu/self:isa=cranelift` on x86-64; 64-bit ARM always has it |
//! | `hip-sys` | | ROCm's runtime linked, instead of loaded |

pub mod cpu;
pub mod fem;
pub mod gpu;
#[cfg(feature = "mpi")]
pub mod mpi;
pub mod prelude;

// By name, since through a glob rustdoc would copy the plumbing and all of nalgebra into these pages.
#[cfg(feature = "faer")]
pub use quadrille_core::FaerOperator;
#[cfg(feature = "faer")]
#[doc(no_inline)]
pub use quadrille_core::faer;
#[doc(no_inline)]
pub use quadrille_core::nalgebra;
#[cfg(feature = "nalgebra-sparse")]
#[doc(no_inline)]
pub use quadrille_core::nalgebra_sparse;
#[doc(inline)]
pub use quadrille_core::tensor;
#[doc(hidden)]
pub use quadrille_core::{__private, ensure_host_memory};
pub use quadrille_core::{
    Argument, Assembler, Backend, Basis, Bind, Binding, BorrowedVector, Cell, Communicator, Cost,
    CsrMatrix, Delegation, DenseMatrices, DeviceView, DeviceViewMut, Element, Error, Expression,
    Factors, Field, Fields, Geometry, Halo, Layout, Mapping, Mode, Norm, Operator, OtherError,
    ParameterSource, Part, PointData, PointState, Pointwise, Precision, QFunction, Quadrature,
    Quantity, RankPart, Restriction, Result, Role, Shared, SharedMut, SharedRef, Space,
    SparseIndex, Tabulation, Tie, Vector, Vectors, View, ViewMut, field, plugin, qfunction,
    register_backend,
};

#[doc(inline)]
pub use quadrille_core::ir;
#[doc(inline)]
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
        libceed: "../docs/libceed.md",
        limits: "../docs/limits.md",
        meshes: "../docs/meshes.md",
        operators: "../docs/operators.md",
        output: "../docs/output.md",
        parallel: "../docs/parallel.md",
        solvers: "../docs/solvers.md",
        spaces: "../docs/spaces.md",
        tutorial: "../docs/tutorial.md",
    }
}
