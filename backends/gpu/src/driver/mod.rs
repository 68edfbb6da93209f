//! What a vendor supplies.
//!
//! CUDA's driver interface and HIP's module interface agree, but for their names, on nearly every
//! call that is needed. Those calls are the tables [`Runtime`] and [`Rtc`], which a vendor fills by
//! naming its symbols. [`Driver`] holds what differs.

mod launch;
mod library;
mod table;

use quadrille_codegen::Dialect;
use quadrille_device::{Error, Result};

pub use launch::{Graphs, Launch};
pub use library::{Library, loaded_once};
pub use table::{Call, Handle, Rtc, RtcNames, Runtime, RuntimeNames, Status};

/// One vendor's libraries. A device is named by the vendor's own number for it.
///
/// # Safety
/// The tables must hold that vendor's functions, and each method must do what it says.
pub unsafe trait Driver: Send + Sync {
    /// The vendor's part of a resource string, as in `cuda`.
    fn name(&self) -> &'static str;

    /// The language of its kernels.
    fn dialect(&self) -> Dialect;

    /// Loads its runtime, or says what is missing and how to supply it.
    fn runtime(&self) -> Result<&'static Runtime, String>;

    /// Loads a compiler for an architecture, or says what is missing and how to supply it. This needs no
    /// device. If the code is to be run, `runtime` is the version of the runtime that must load it.
    fn compiler(&self, architecture: &str, runtime: Option<i32>) -> Result<Compiler>;

    /// The version of the runtime, from the number that [`Runtime::version`] gives.
    fn version_name(&self, version: i32) -> String;

    /// The vendor's number for a property of a device.
    fn attribute(&self, attribute: Attribute) -> i32;

    /// The most threads that a grid may have along one direction.
    fn grid_threads(&self) -> u64;

    /// What the compiler calls a device's architecture.
    fn architecture(&self, device: i32) -> Result<String>;

    /// The compiler's options that ask for `flags`.
    fn options(&self, flags: Flags) -> Vec<&'static str>;

    /// Reads what each kernel uses from the compiler's log.
    fn usage(&self, log: &str) -> Vec<Usage>;

    /// Starts using a device, and returns the token by which a thread selects it.
    fn retain(&self, device: i32) -> Result<usize>;

    /// Undoes one [`Driver::retain`].
    ///
    /// # Safety
    /// Nothing that was made under that token may be used again.
    unsafe fn release(&self, device: i32) -> Result<()>;

    /// The token that this thread has selected, if any.
    fn selected(&self) -> Result<Option<usize>>;

    /// Makes this thread's calls go to a device.
    ///
    /// # Safety
    /// The token must come from [`Driver::retain`] or [`Driver::selected`], and still be valid.
    unsafe fn select(&self, token: usize) -> Result<()>;

    /// Lets a kernel be launched with this much dynamic shared memory.
    ///
    /// # Safety
    /// `function` must belong to a loaded module of the selected device.
    unsafe fn allow_shared(&self, function: Handle, bytes: i32) -> Result<()>;

    /// Its graphs. Without them, a batch is launched kernel by kernel.
    fn graphs(&self) -> Option<&'static dyn Graphs> {
        None
    }

    /// The names of the profiler's library, and of its functions that open and close a range.
    fn profiler(&self) -> (&'static [&'static str], [&'static str; 2]);
}

/// A compiler that has been chosen for one architecture.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// Its functions.
    pub rtc: &'static Rtc,
    /// Its name and version, which must differ whenever its output can.
    pub name: String,
    /// The options of every compilation, among which is the architecture.
    pub options: Vec<String>,
    /// Further options for generated source, which needs little of the vendor's library.
    pub for_generated: Vec<String>,
}

/// A property of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// The most threads in a block.
    BlockThreads,
    /// The most threads of a block along a direction.
    BlockExtent(usize),
    /// The most blocks of a grid along a direction.
    GridExtent(usize),
    /// The most shared memory that a block can ask for.
    SharedBytes,
    /// The threads that run in step.
    Warp,
    /// The number of multiprocessors.
    Multiprocessors,
}

/// How source is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// No multiplication is fused with an addition.
    pub strict: bool,
    /// What is kept for a debugger.
    pub debug: DebugInformation,
}

/// What is kept for a debugger or a profiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DebugInformation {
    /// Nothing.
    #[default]
    None,
    /// Line numbers, with the same code.
    Lines,
    /// Everything, with no optimisation.
    Full,
}

/// What one kernel takes of a multiprocessor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The kernel's symbol.
    pub name: String,
    /// The registers of a thread; on AMD's devices, the vector registers.
    pub registers: usize,
    /// The bytes of a thread's registers that are spilled to memory.
    pub spilled_bytes: usize,
    /// The shared memory of a block, in bytes.
    pub shared_bytes: usize,
}

impl Usage {
    /// The usage of a kernel of which only the name is known so far.
    #[doc(hidden)]
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// The text in a buffer that C has filled, up to its first zero.
pub fn text(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0).unwrap_or(buffer.len());
    String::from_utf8_lossy(&buffer[..end]).into_owned()
}

/// The error of a vendor whose devices cannot be used here.
pub(crate) fn unavailable(driver: &dyn Driver, reason: String) -> Error {
    Error::Unavailable { resource: format!("/gpu/{}", driver.name()), reason }
}

/// Logs a failure to clean up, which has no caller to go to.
pub(crate) fn warn(error: &Error) {
    tracing::warn!(target: "quadrille::device", %error, "cleaning up failed");
}
