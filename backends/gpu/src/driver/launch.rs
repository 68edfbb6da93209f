//! Launches as the vendors take them, alone or chained in a graph.

use std::ffi::c_void;

use quadrille_device::Result;

use super::{Call, Handle, Runtime};

/// A kernel and a shape that is within its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel.
    pub function: Handle,
    /// The blocks of the grid.
    pub blocks: [u32; 3],
    /// The threads of a block.
    pub threads: [u32; 3],
    /// The dynamic shared memory of a block.
    pub shared_bytes: u32,
}

impl Launch {
    /// # Safety
    /// The function's device must be selected, `arguments` must point to a value for each of its
    /// parameters, and it must touch only memory that this stream may use.
    pub(crate) unsafe fn queue(
        self,
        runtime: &Runtime,
        stream: Handle,
        arguments: &mut [*mut c_void],
    ) -> Call {
        let Self { function, blocks: [gx, gy, gz], threads: [x, y, z], shared_bytes: shared } =
            self;
        let arguments = arguments.as_mut_ptr();
        let extra = std::ptr::null_mut();
        // SAFETY: the caller vouches for all of it.
        unsafe { runtime.launch(function, gx, gy, gz, x, y, z, shared, stream, arguments, extra) }
    }
}

/// A vendor's way to queue many launches with one call. Each method needs the device to be selected.
pub trait Graphs: Send + Sync {
    /// A graph that runs some launches one after another. Their arguments are copied.
    ///
    /// # Safety
    /// Each pointer must lead to the address of a value for each of its kernel's parameters.
    unsafe fn build(&self, chain: &[(Launch, *mut *mut c_void)]) -> Result<Handle>;

    /// Queues a graph.
    ///
    /// # Safety
    /// Each of its launches must be sound to queue.
    unsafe fn launch(&self, graph: Handle, stream: Handle) -> Result<()>;

    /// Frees a graph, once its launches are done.
    ///
    /// # Safety
    /// It must come from [`Graphs::build`], and not be used again.
    unsafe fn destroy(&self, graph: Handle) -> Result<()>;
}
