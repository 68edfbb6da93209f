//! The functions of NVIDIA's driver. Every one exists from CUDA 12.0 on.
//!
//! cudarc's own wrappers panic on a missing symbol, and return an enum that cannot hold the codes
//! of a newer driver. So it only suggests names for the libraries, and the tables are filled here.
//!
//! It is optional because a build can hold only one of its CUDA versions and one of its ways to link:
//! ours would rule out any other that the application's own cudarc needs.

use std::ffi::{CStr, OsString, c_char};
use std::sync::OnceLock;

use quadrille_device::{Error, Result};
use quadrille_gpu::driver::{Handle, Library, Runtime, RuntimeNames, loaded_once};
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

/// Names the one driver library to use.
const VARIABLE: &str = "QUADRILLE_LIBCUDA";

/// The files to try for a library: the one that `variable` names, or else `ours` and then cudarc's.
pub(crate) fn candidates(variable: &str, stem: &str, ours: Vec<String>) -> Vec<OsString> {
    if let Some(file) = std::env::var_os(variable).filter(|file| !file.is_empty()) {
        return vec![file];
    }
    #[cfg(feature = "cudarc")]
    let others = cudarc::get_lib_name_candidates(stem);
    #[cfg(not(feature = "cudarc"))]
    let others = [format!("lib{stem}.so")];
    let others = others.iter().filter(|name| !ours.contains(name));
    ours.iter().chain(others).map(OsString::from).collect()
}

pub(crate) fn runtime() -> Result<&'static (Runtime, OwnRuntime), String> {
    static TABLES: OnceLock<(Runtime, OwnRuntime)> = OnceLock::new();
    // SAFETY: the library is NVIDIA's, whose functions of these names have these signatures.
    loaded_once(&TABLES, || unsafe {
        // `libcuda.so` comes later, since it may be the toolkit's stub, which serves only for linking.
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let library = Library::open("libcuda", candidates(VARIABLE, "cuda", vec![name.into()]))
            .map_err(|reason| {
                format!("{reason}; install NVIDIA's driver, or set {VARIABLE} to its {name}")
            })?;
        let find = |name: &str| library.symbol(name);
        Ok((
            Runtime::load(RUNTIME, describe, &find)?,
            OwnRuntime::load(OWN_RUNTIME, describe, &find)?,
        ))
    })
}

pub(crate) fn unavailable(reason: String) -> Error {
    Error::Unavailable { resource: "/gpu/cuda".into(), reason }
}

pub(crate) fn loaded<T>(tables: Result<T, String>) -> Result<T> {
    tables.map_err(unavailable)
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
