//! NVIDIA's functions. Every one exists from CUDA 12.0 on.
//!
//! cudarc's own wrappers panic on a missing symbol, and return an enum that cannot hold the codes
//! of a newer driver. So it only finds the libraries, and the tables are filled from those.
//!
//! It is optional because a build can hold only one of its CUDA versions and one of its ways to link:
//! ours would rule out any other that the application's own cudarc needs.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use quadrille_core::{Error, Result};
use quadrille_gpu::driver::{Handle, Library, Rtc, RtcNames, Runtime, RuntimeNames, loaded_once};
use quadrille_gpu::function_table;

const RUNTIME: RuntimeNames = RuntimeNames {
    initialize: "cuInit",
    version: "cuDriverGetVersion",
    device_count: "cuDeviceGetCount",
    device: "cuDeviceGet",
    device_name: "cuDeviceGetName",
    device_memory: "cuDeviceTotalMem_v2",
    device_attribute: "cuDeviceGetAttribute",
    device_synchronize: "cuCtxSynchronize",
    memory_info: "cuMemGetInfo_v2",
    allocate: "cuMemAlloc_v2",
    free: "cuMemFree_v2",
    allocate_pinned: "cuMemHostAlloc",
    free_pinned: "cuMemFreeHost",
    upload: "cuMemcpyHtoDAsync_v2",
    download: "cuMemcpyDtoHAsync_v2",
    copy: "cuMemcpyDtoDAsync_v2",
    fill: "cuMemsetD8Async",
    stream_create: "cuStreamCreate",
    stream_destroy: "cuStreamDestroy_v2",
    stream_synchronize: "cuStreamSynchronize",
    stream_wait: "cuStreamWaitEvent",
    event_create: "cuEventCreate",
    event_destroy: "cuEventDestroy_v2",
    event_record: "cuEventRecord",
    event_query: "cuEventQuery",
    event_synchronize: "cuEventSynchronize",
    event_elapsed: "cuEventElapsedTime",
    module_load: "cuModuleLoadData",
    module_unload: "cuModuleUnload",
    module_function: "cuModuleGetFunction",
    function_attribute: "cuFuncGetAttribute",
    launch: "cuLaunchKernel",
};

function_table! {
    /// The driver's calls that HIP does not share.
    pub(crate) struct OwnRuntime named by OwnRuntimeNames {
        fn error_string(code: i32, text: *mut *const c_char);
        fn retain(context: *mut usize, device: i32);
        fn release(device: i32);
        fn current(context: *mut usize);
        fn make_current(context: usize);
        fn set_attribute(function: Handle, attribute: i32, value: i32);
        fn graph_create(graph: *mut Handle, flags: u32);
        fn graph_add(
            node: *mut Handle,
            graph: Handle,
            dependencies: *const Handle,
            dependency_count: usize,
            launch: *const crate::abi::KernelNode
        );
        fn graph_instantiate(executable: *mut Handle, graph: Handle, flags: u64);
        fn graph_destroy(graph: Handle);
        fn executable_launch(executable: Handle, stream: Handle);
        fn executable_destroy(executable: Handle);
    }
}

const OWN_RUNTIME: OwnRuntimeNames = OwnRuntimeNames {
    error_string: "cuGetErrorString",
    retain: "cuDevicePrimaryCtxRetain",
    release: "cuDevicePrimaryCtxRelease_v2",
    current: "cuCtxGetCurrent",
    make_current: "cuCtxSetCurrent",
    set_attribute: "cuFuncSetAttribute",
    graph_create: "cuGraphCreate",
    graph_add: "cuGraphAddKernelNode_v2",
    graph_instantiate: "cuGraphInstantiateWithFlags",
    graph_destroy: "cuGraphDestroy",
    executable_launch: "cuGraphLaunch",
    executable_destroy: "cuGraphExecDestroy",
};

const RTC: RtcNames = RtcNames {
    version: "nvrtcVersion",
    create: "nvrtcCreateProgram",
    destroy: "nvrtcDestroyProgram",
    compile: "nvrtcCompileProgram",
    log_size: "nvrtcGetProgramLogSize",
    log: "nvrtcGetProgramLog",
    code_size: "nvrtcGetCUBINSize",
    code: "nvrtcGetCUBIN",
};

function_table! {
    /// The compiler's calls that HIP does not share.
    pub(crate) struct OwnRtc named by OwnRtcNames {
        fn architecture_count(count: *mut i32);
        fn architectures(architectures: *mut i32);
    }
}

const OWN_RTC: OwnRtcNames = OwnRtcNames {
    architecture_count: "nvrtcGetNumSupportedArchs",
    architectures: "nvrtcGetSupportedArchs",
};

fn open_driver() -> Result<Library, String> {
    // SAFETY: these are the names of NVIDIA's library, and cudarc is first asked whether it has one.
    unsafe {
        #[cfg(feature = "cudarc")]
        if cudarc::driver::sys::is_culib_present() {
            return Ok(Library::new("libcuda", cudarc::driver::sys::culib()));
        }
        Library::open("libcuda", ["libcuda.so", "libcuda.so.1", "nvcuda.dll"])
    }
}

fn open_compiler() -> Result<Library, String> {
    let unix = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"];
    let windows = ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"];
    // SAFETY: as in `open_driver`.
    unsafe {
        #[cfg(feature = "cudarc")]
        if cudarc::nvrtc::sys::is_culib_present() {
            return Ok(Library::new("libnvrtc", cudarc::nvrtc::sys::culib()));
        }
        Library::open("libnvrtc", unix.into_iter().chain(windows))
    }
}

pub(crate) fn runtime() -> Result<&'static (Runtime, OwnRuntime), String> {
    static TABLES: OnceLock<(Runtime, OwnRuntime)> = OnceLock::new();
    // SAFETY: the library is NVIDIA's, whose functions of these names have these signatures.
    loaded_once(&TABLES, || unsafe {
        let library =
            open_driver().map_err(|reason| format!("{reason}; install NVIDIA's driver"))?;
        let find = |name: &str| library.symbol(name);
        Ok((
            Runtime::load(RUNTIME, describe, &find)?,
            OwnRuntime::load(OWN_RUNTIME, describe, &find)?,
        ))
    })
}

pub(crate) fn compiler() -> Result<&'static (Rtc, OwnRtc), String> {
    static TABLES: OnceLock<(Rtc, OwnRtc)> = OnceLock::new();
    // SAFETY: as in `runtime`.
    loaded_once(&TABLES, || unsafe {
        let advice = "install the CUDA toolkit or the Python package nvidia-cuda-nvrtc, \
                      and put its library directory on LD_LIBRARY_PATH";
        let library = open_compiler().map_err(|reason| format!("{reason}; {advice}"))?;
        let (find, describe) = (|name: &str| library.symbol(name), |_| "NVRTC refused".into());
        Ok((Rtc::load(RTC, describe, &find)?, OwnRtc::load(OWN_RTC, describe, &find)?))
    })
}

pub(crate) fn loaded<T>(tables: Result<T, String>) -> Result<T> {
    tables.map_err(|reason| Error::Unavailable { resource: "/gpu/cuda".into(), reason })
}

fn describe(code: i32) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the call gives a string that lives as long as the library, or leaves the pointer null.
    unsafe {
        match runtime().map(|(_, own)| own.error_string(code, &mut text)) {
            Ok(Ok(())) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".into(),
        }
    }
}

/// The architectures that the compiler knows.
pub(crate) fn architectures() -> Result<Vec<String>> {
    let ((_, own), mut count) = (loaded(compiler())?, 0);
    // SAFETY: the call writes one integer.
    unsafe { own.architecture_count(&mut count)? };
    let mut numbers = vec![0; count.max(0) as usize];
    // SAFETY: the call writes that many.
    unsafe { own.architectures(numbers.as_mut_ptr())? };
    Ok(numbers.iter().map(|number| format!("sm_{number}")).collect())
}
