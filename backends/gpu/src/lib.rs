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

pub mod codegen;
pub mod driver;

mod application;
mod batch;
mod compile;
mod config;
mod context;
mod device;
mod module;
mod observe;
mod pool;
mod queue;
mod run;
mod staging;
mod stream;

pub use application::{
    Argument, Bandwidth, Buffer, Fill, Gpu, Kernel, Mirror, Mirrors, Pinned, Selection, Transfer,
};
pub use bytemuck;
pub use compile::{CacheContents, KernelCache};
pub use driver::Usage;
pub use module::Shape;
pub use observe::{KernelReport, Statistics, Summary};
pub use stream::Event;
