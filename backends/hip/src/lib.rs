//! Quadrille's HIP driver, which registers `/gpu/hip/gen` and `/gpu/hip/ref`.
//!
//! ROCm is loaded at run time. With the feature `hip-sys`, its runtime is linked instead.

mod libraries;
#[cfg(feature = "hip-sys")]
mod linked;
mod log;

use quadrille_device::plugin::{INTERFACE_VERSION, Registration};
use quadrille_device::{Error, Result, register_backend};
use quadrille_gpu::codegen::{Dialect, Fusion};
use quadrille_gpu::driver::{
    self, Attribute, Compiler, DebugInformation, Driver, Flags, Handle, Runtime, Usage,
};

use libraries::{loaded, runtime};

register_backend! {
    Registration::new("/gpu/hip/gen", INTERFACE_VERSION, |options| quadrille_gpu::open(&Hip, Fusion::Fused, options))
        .priority(35)
        .aliases(&["/gpu/hip/shared", "/gpu/hip/magma", "/gpu/hip/magma/det"])
}

register_backend! {
    Registration::new("/gpu/hip/ref", INTERFACE_VERSION, |options| quadrille_gpu::open(&Hip, Fusion::Staged, options))
        .priority(15)
}

/// AMD's HIP runtime and hipRTC.
#[derive(Clone, Copy, Debug)]
pub struct Hip;

// SAFETY: `libraries` fills the tables from AMD's libraries, and each method is one of their calls.
unsafe impl Driver for Hip {
    fn name(&self) -> &'static str {
        "hip"
    }

    fn dialect(&self) -> Dialect {
        Dialect::HIP
    }

    fn runtime(&self) -> Result<&'static Runtime, String> {
        runtime().map(|tables| &tables.common)
    }

    fn compiler(&self, architecture: &str, _runtime: Option<i32>) -> Result<Compiler> {
        let rtc = loaded(libraries::compiler())?;
        libraries::ensure_known(architecture)?;
        // `hiprtcVersion` has said 9.0 through several releases, so the runtime's version stands for it.
        let mut version = 0;
        // SAFETY: the call writes one integer.
        unsafe { loaded(self.runtime())?.version(&mut version)? };
        let options = vec![
            format!("--gpu-architecture={architecture}"),
            "-std=c++17".into(),
            "-Rpass-analysis=kernel-resource-usage".into(),
        ];
        Ok(Compiler {
            rtc,
            name: format!("hipRTC of {}", self.version_name(version)),
            options,
            for_generated: Vec::new(),
        })
    }

    fn version_name(&self, version: i32) -> String {
        format!("HIP {}.{}.{}", version / 10_000_000, version / 100_000 % 100, version % 100_000)
    }

    // The numbers of `hipDeviceAttribute_t`, from ROCm 5.2 on.
    fn attribute(&self, attribute: Attribute) -> i32 {
        match attribute {
            Attribute::BlockExtent(axis) => 26 + axis as i32,
            Attribute::GridExtent(axis) => 29 + axis as i32,
            Attribute::BlockThreads => 56,
            Attribute::Multiprocessors => 63,
            Attribute::SharedBytes => 74,
            Attribute::Warp => 87,
        }
    }

    fn grid_threads(&self) -> u64 {
        u32::MAX.into()
    }

    // The struct of properties changes between releases. In each it opens with a name of 256 bytes,
    // and the architecture is the only later text that starts with `gfx`.
    fn architecture(&self, device: i32) -> Result<String> {
        let mut properties = [0_u64; 1024];
        // SAFETY: the buffer is aligned, and over five times the size of the struct.
        unsafe { loaded(runtime())?.own.properties(properties.as_mut_ptr(), device)? };
        let bytes: Vec<_> =
            properties.iter().flat_map(|word| word.to_ne_bytes()).skip(256).collect();
        let is_name = |at: &[u8]| at.starts_with(b"gfx") && at[3].is_ascii_digit();
        let start = bytes.windows(4).position(is_name).ok_or_else(|| Error::Driver {
            call: "hipGetDeviceProperties".into(),
            message: "the device names no `gfx` architecture".into(),
        })?;
        Ok(driver::text(&bytes[start..]))
    }

    fn options(&self, flags: Flags) -> Vec<&'static str> {
        let mut options = Vec::from_iter(flags.strict.then_some("-ffp-contract=off"));
        options.extend(match flags.debug {
            DebugInformation::None => &["-O3"][..],
            DebugInformation::Lines => &["-O3", "-gline-tables-only"],
            DebugInformation::Full => &["-O0", "-g"],
        });
        options
    }

    fn usage(&self, log: &str) -> Vec<Usage> {
        log::usage(log)
    }

    fn retain(&self, device: i32) -> Result<usize> {
        Ok(device as usize)
    }

    unsafe fn release(&self, _device: i32) -> Result<()> {
        Ok(())
    }

    fn selected(&self) -> Result<Option<usize>> {
        let mut device = 0;
        // SAFETY: the call writes one integer.
        unsafe { loaded(runtime())?.own.current(&mut device)? };
        Ok(Some(device as usize))
    }

    unsafe fn select(&self, device: usize) -> Result<()> {
        // SAFETY: the runtime checks the number.
        Ok(unsafe { loaded(runtime())?.own.make_current(device as i32) }?)
    }

    // Every kernel may have all the shared memory that a block can.
    unsafe fn allow_shared(&self, _function: Handle, _bytes: i32) -> Result<()> {
        Ok(())
    }

    fn profiler(&self) -> (&'static [&'static str], [&'static str; 2]) {
        let libraries = &["librocprofiler-sdk-roctx.so", "libroctx64.so", "libroctx64.so.4"];
        (libraries, ["roctxRangePushA", "roctxRangePop"])
    }
}
