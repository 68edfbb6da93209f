//! CUDA graphs. They are built node by node, since capturing a stream would make any other thread's
//! wait for the whole device fail meanwhile.

use std::ffi::c_void;

use quadrille_device::Result;
use quadrille_gpu::driver::{Graphs, Handle, Launch};

use crate::Cuda;
use crate::abi::KernelNode;
use crate::libraries::{loaded, runtime};

impl Graphs for Cuda {
    unsafe fn build(&self, chain: &[(Launch, *mut *mut c_void)]) -> Result<Handle> {
        let (_, own) = loaded(runtime())?;
        let mut graph = Handle::NULL;
        let mut executable = Handle::NULL;
        let mut last = Handle::NULL;
        // SAFETY: each call writes one handle, and the caller vouches for the arguments.
        unsafe {
            own.graph_create(&mut graph, 0)?;
            let built = chain.iter().enumerate().try_for_each(|(index, &(launch, arguments))| {
                let previous = last;
                own.graph_add(&mut last, graph, &previous, index.min(1), &node(launch, arguments))
            });
            let built = built.and_then(|()| own.graph_instantiate(&mut executable, graph, 0));
            // The executable is whole without the description, whether or not that can be freed.
            let _ = own.graph_destroy(graph);
            built?;
        }
        Ok(executable)
    }

    unsafe fn launch(&self, graph: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the caller vouches for the graph.
        Ok(unsafe { loaded(runtime())?.1.executable_launch(graph, stream) }?)
    }

    unsafe fn destroy(&self, graph: Handle) -> Result<()> {
        // SAFETY: the caller vouches for the graph.
        Ok(unsafe { loaded(runtime())?.1.executable_destroy(graph) }?)
    }
}

fn node(launch: Launch, arguments: *mut *mut c_void) -> KernelNode {
    let Launch { function, blocks, threads, shared_bytes } = launch;
    KernelNode { function, blocks, threads, shared_bytes, arguments, unused: [Handle::NULL; 3] }
}
