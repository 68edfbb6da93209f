//! AMD's functions.

use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use quadrille_device::{Error, Result};
use quadrille_gpu::driver::{Library, Rtc, RtcNames, Runtime, RuntimeNames, loaded_once};
use quadrille_gpu::function_table;

const ADVICE: &str =
    "install ROCm, and put its library directory on LD_LIBRARY_PATH or set ROCM_PATH";

const RUNTIME: RuntimeNames = RuntimeNames {
    initialize: "hipInit",
    version: "hipRuntimeGetVersion",
    device_count: "hipGetDeviceCount",
    device: "hipDeviceGet",
    device_name: "hipDeviceGetName",
    device_memory: "hipDeviceTotalMem",
    device_attribute: "hipDeviceGetAttribute",
    device_synchronize: "hipDeviceSynchronize",
    memory_info: "hipMemGetInfo",
    allocate: "hipMalloc",
    free: "hipFree",
    allocate_pinned: "hipHostMalloc",
    free_pinned: "hipHostFree",
    upload: "hipMemcpyHtoDAsync",
    download: "hipMemcpyDtoHAsync",
    copy: "hipMemcpyDtoDAsync",
    fill: "hipMemsetD8Async",
    stream_create: "hipStreamCreateWithFlags",
    stream_destroy: "hipStreamDestroy",
    stream_synchronize: "hipStreamSynchronize",
    stream_wait: "hipStreamWaitEvent",
    event_create: "hipEventCreateWithFlags",
    event_destroy: "hipEventDestroy",
    event_record: "hipEventRecord",
    event_query: "hipEventQuery",
    event_synchronize: "hipEventSynchronize",
    event_elapsed: "hipEventElapsedTime",
    module_load: "hipModuleLoadData",
    module_unload: "hipModuleUnload",
    module_function: "hipModuleGetFunction",
    function_attribute: "hipFuncGetAttribute",
    launch: "hipModuleLaunchKernel",
};

function_table! {
    /// The runtime's calls that CUDA does not share.
    pub(crate) struct OwnRuntime named by OwnRuntimeNames {
        fn properties(properties: *mut u64, device: i32);
        fn current(device: *mut i32);
        fn make_current(device: i32);
    }
}

const OWN_RUNTIME: OwnRuntimeNames = OwnRuntimeNames {
    properties: "hipGetDeviceProperties",
    current: "hipGetDevice",
    make_current: "hipSetDevice",
};

const RTC: RtcNames = RtcNames {
    version: "hiprtcVersion",
    create: "hiprtcCreateProgram",
    destroy: "hiprtcDestroyProgram",
    compile: "hiprtcCompileProgram",
    log_size: "hiprtcGetProgramLogSize",
    log: "hiprtcGetProgramLog",
    code_size: "hiprtcGetCodeSize",
    code: "hiprtcGetCode",
};

function_table! {
    /// The code object manager, which hipRTC compiles through.
    struct Comgr named by ComgrNames {
        fn count(count: *mut usize);
        fn name(index: usize, name: *mut *const c_char);
    }
}

const COMGR: ComgrNames =
    ComgrNames { count: "amd_comgr_get_isa_count", name: "amd_comgr_get_isa_name" };

type ErrorString = unsafe extern "C" fn(i32) -> *const c_char;

pub(crate) struct Tables {
    pub common: Runtime,
    pub own: OwnRuntime,
    error_string: ErrorString,
}

/// One of ROCm's libraries, from the loader's path or else from ROCm's directory.
fn open(name: &'static str, versions: &[&str]) -> Result<Library, String> {
    let versioned = versions.iter().map(|version| format!("{name}.so.{version}"));
    let files: Vec<_> = [format!("{name}.so")].into_iter().chain(versioned).collect();
    let root = std::env::var_os("ROCM_PATH").filter(|root| !root.is_empty());
    let directory = PathBuf::from(root.unwrap_or_else(|| "/opt/rocm".into())).join("lib");
    let installed = files.iter().map(|file| directory.join(file));
    // SAFETY: these are the names of AMD's libraries, in places that the user has chosen.
    unsafe { Library::open(name, files.iter().map(PathBuf::from).chain(installed)) }
        .map_err(|reason| format!("{reason}; {ADVICE}"))
}

fn open_runtime() -> Result<Library, String> {
    open("libamdhip64", &["7", "6", "5"])
}

pub(crate) fn runtime() -> Result<&'static Tables, String> {
    static TABLES: OnceLock<Tables> = OnceLock::new();
    loaded_once(&TABLES, || {
        #[cfg(feature = "hip-sys")]
        let find = crate::linked::symbol;
        #[cfg(not(feature = "hip-sys"))]
        let find = open_runtime().map(|library| move |name: &str| library.symbol(name))?;
        // SAFETY: AMD's functions of these names have these signatures.
        unsafe {
            Ok(Tables {
                common: Runtime::load(RUNTIME, describe, &find)?,
                own: OwnRuntime::load(OWN_RUNTIME, describe, &find)?,
                error_string: std::mem::transmute::<*const c_void, ErrorString>(find(
                    "hipGetErrorString",
                )?),
            })
        }
    })
}

pub(crate) fn compiler() -> Result<&'static Rtc, String> {
    static TABLE: OnceLock<Rtc> = OnceLock::new();
    loaded_once(&TABLE, || {
        // Early releases keep the compiler within the runtime.
        let library = open("libhiprtc", &["7", "6", "5"])
            .or_else(|reason| open_runtime().map_err(|_| reason))?;
        // SAFETY: AMD's functions of these names have these signatures.
        unsafe { Rtc::load(RTC, |_| "hipRTC refused".into(), &|name| library.symbol(name)) }
    })
}

pub(crate) fn loaded<T>(tables: Result<T, String>) -> Result<T> {
    tables.map_err(|reason| Error::Unavailable { resource: "/gpu/hip".into(), reason })
}

fn describe(code: i32) -> String {
    // SAFETY: the call gives a string that lives as long as the library, or null.
    unsafe {
        match runtime().map(|tables| (tables.error_string)(code)) {
            Ok(text) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".into(),
        }
    }
}

/// Refuses an architecture that the compiler does not know, on which it would end the process.
pub(crate) fn ensure_known(architecture: &str) -> Result<()> {
    static TABLE: OnceLock<Comgr> = OnceLock::new();
    let comgr = loaded(loaded_once(&TABLE, || {
        let library = open("libamd_comgr", &["3", "2"])?;
        // SAFETY: AMD's functions of these names have these signatures.
        unsafe { Comgr::load(COMGR, |_| "comgr refused".into(), &|name| library.symbol(name)) }
    }))?;
    let mut count = 0;
    let mut known = Vec::new();
    // SAFETY: each call writes one value, and a name lives as long as the library.
    unsafe {
        comgr.count(&mut count)?;
        for index in 0..count {
            let mut name = c"".as_ptr();
            comgr.name(index, &mut name)?;
            let name = CStr::from_ptr(name).to_string_lossy();
            known.extend(name.split_once("--").map(|(_, processor)| processor.to_string()));
        }
    }
    let mut parts = architecture.split(':');
    let is_feature = |part| ["sramecc+", "sramecc-", "xnack+", "xnack-"].contains(&part);
    if parts.next().is_some_and(|first| known.iter().any(|it| it == first)) && parts.all(is_feature)
    {
        return Ok(());
    }
    let known = known.join(", ");
    let message = format!(
        "this hipRTC cannot compile for `{architecture}`, only for {known}; install a ROCm that can"
    );
    Err(Error::Invalid { message })
}
