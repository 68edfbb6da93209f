//! Quadrille's CUDA driver, which registers `/gpu/cuda/gen` and `/gpu/cuda/ref`.
//!
//! The libraries are loaded at run time. An application's own CUDA code shares the primary context.

mod abi;
mod compilers;
mod graphs;
mod libraries;
mod log;

use quadrille_device::plugin::{INTERFACE_VERSION, Registration};
use quadrille_device::{Result, register_backend};
use quadrille_gpu::codegen::{Dialect, Fusion};
use quadrille_gpu::driver::{
    Attribute, Compiler, DebugInformation, Driver, Flags, Graphs, Handle, Runtime, Usage,
};

use libraries::{loaded, runtime};

register_backend! {
    Registration::new("/gpu/cuda/gen", INTERFACE_VERSION, |options| quadrille_gpu::open(&Cuda, Fusion::Fused, options))
        .priority(40)
        .aliases(&["/gpu/cuda/shared", "/gpu/cuda/magma", "/gpu/cuda/magma/det"])
}

register_backend! {
    Registration::new("/gpu/cuda/ref", INTERFACE_VERSION, |options| quadrille_gpu::open(&Cuda, Fusion::Staged, options))
        .priority(20)
}

/// NVIDIA's driver and NVRTC.
#[derive(Clone, Copy, Debug)]
pub struct Cuda;

// SAFETY: `libraries` fills the tables from NVIDIA's libraries, and each method is one of their calls.
unsafe impl Driver for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn dialect(&self) -> Dialect {
        Dialect::CUDA
    }

    fn runtime(&self) -> Result<&'static Runtime, String> {
        runtime().map(|(common, _)| common)
    }

    fn compiler(&self, architecture: &str, runtime: Option<i32>) -> Result<Compiler> {
        compilers::choose(architecture, runtime)
    }

    fn version_name(&self, version: i32) -> String {
        format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
    }

    fn attribute(&self, attribute: Attribute) -> i32 {
        match attribute {
            Attribute::BlockThreads => abi::BLOCK_THREADS,
            Attribute::BlockExtent(axis) => abi::BLOCK_X + axis as i32,
            Attribute::GridExtent(axis) => abi::GRID_X + axis as i32,
            Attribute::SharedBytes => abi::SHARED_BYTES,
            Attribute::Warp => abi::WARP,
            Attribute::Multiprocessors => abi::MULTIPROCESSORS,
        }
    }

    fn grid_threads(&self) -> u64 {
        u64::MAX
    }

    fn architecture(&self, device: i32) -> Result<String> {
        let runtime = loaded(self.runtime())?;
        let mut major = 0;
        let mut minor = 0;
        for (value, attribute) in
            [(&mut major, abi::CAPABILITY_MAJOR), (&mut minor, abi::CAPABILITY_MINOR)]
        {
            // SAFETY: the call writes one integer.
            unsafe { runtime.device_attribute(value, attribute, device)? };
        }
        Ok(format!("sm_{major}{minor}"))
    }

    fn options(&self, flags: Flags) -> Vec<&'static str> {
        let debug = match flags.debug {
            DebugInformation::None => None,
            DebugInformation::Lines => Some("--generate-line-info"),
            DebugInformation::Full => Some("--device-debug"),
        };
        flags.strict.then_some("--fmad=false").into_iter().chain(debug).collect()
    }

    fn usage(&self, log: &str) -> Vec<Usage> {
        log::usage(log)
    }

    fn retain(&self, device: i32) -> Result<usize> {
        let mut context = 0;
        // SAFETY: the call writes one handle.
        unsafe { loaded(runtime())?.1.retain(&mut context, device)? };
        Ok(context)
    }

    unsafe fn release(&self, device: i32) -> Result<()> {
        // SAFETY: the caller has retained the context, and is done with it.
        Ok(unsafe { loaded(runtime())?.1.release(device) }?)
    }

    fn selected(&self) -> Result<Option<usize>> {
        let mut context = 0;
        // SAFETY: the call writes one handle.
        unsafe { loaded(runtime())?.1.current(&mut context)? };
        Ok((context != 0).then_some(context))
    }

    unsafe fn select(&self, context: usize) -> Result<()> {
        // SAFETY: the caller vouches for the context.
        Ok(unsafe { loaded(runtime())?.1.make_current(context) }?)
    }

    unsafe fn allow_shared(&self, function: Handle, bytes: i32) -> Result<()> {
        // SAFETY: the caller vouches for the function.
        Ok(unsafe {
            loaded(runtime())?.1.set_attribute(function, abi::DYNAMIC_SHARED_BYTES, bytes)
        }?)
    }

    fn graphs(&self) -> Option<&'static dyn Graphs> {
        Some(&Self)
    }

    fn profiler(&self) -> (&'static [&'static str], [&'static str; 2]) {
        let libraries = &["libnvtx3interop.so.1", "libnvToolsExt.so.1", "libnvToolsExt.so"];
        (libraries, ["nvtxRangePushA", "nvtxRangePop"])
    }
}
