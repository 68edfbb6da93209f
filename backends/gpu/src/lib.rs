//! Quadrille's GPU backend, generic over a vendor's driver.
//!
//! This is a part of the crate `quadrille`, whose module `gpu` holds all of it that is stable.
//!
//! [`codegen`] turns a plan or a map into source and a recipe. The rest runs it:
//!
//! | Scope | Holds |
//! |---|---|
//! | the process | compiled code, made once for each source |
//! | a device (`Context`) | loaded modules, and the pool of idle memory |
//! | a backend (`Queue`) | one stream, its settings, its counts, and one copy of each constant array |

pub mod driver;

mod application;
mod compile;
mod config;
mod counters;
mod device;
mod run;
mod runtime;
mod setting;

pub use application::{
    Argument, Bandwidth, Buffer, Fill, Gpu, Kernel, Mirror, Mirrors, Selection, Transfer,
};

pub use bytemuck;
pub use compile::usage;
pub use compile::{CacheContents, KernelCache};
pub use counters::Statistics;
pub use device::{open, planning_profile};
pub use driver::Usage;
pub use quadrille_codegen as codegen;
pub use runtime::module::Shape;
pub use runtime::observe::{KernelReport, Summary};
pub use runtime::pinned::Pinned;
pub use runtime::stream::Event;
