//! The runtime's functions as the linker supplies them, for the feature `hip-sys`.

use std::ffi::c_void;

macro_rules! linked {
    ($($function:ident)*) => {
        /// The address of a function. Calls go through the same table as ever, whose statuses are integers.
        pub(crate) fn symbol(name: &str) -> Result<*const c_void, String> {
            match name {
                $(stringify!($function) => Ok(hip_sys::hiprt::$function as *const c_void),)*
                _ => Err(format!("`{name}` is not linked; build without the feature `hip-sys`")),
            }
        }
    };
}

linked! {
    hipInit hipRuntimeGetVersion hipGetErrorString
    hipGetDeviceCount hipDeviceGet hipDeviceGetName hipDeviceTotalMem hipDeviceGetAttribute
    hipGetDeviceProperties hipGetDevice hipSetDevice hipDeviceSynchronize
    hipMemGetInfo hipMalloc hipFree hipHostMalloc hipHostFree
    hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync hipMemsetD8Async
    hipStreamCreateWithFlags hipStreamDestroy hipStreamSynchronize hipStreamWaitEvent
    hipEventCreateWithFlags hipEventDestroy hipEventRecord hipEventQuery hipEventSynchronize
    hipEventElapsedTime
    hipModuleLoadData hipModuleUnload hipModuleGetFunction hipFuncGetAttribute hipModuleLaunchKernel
}
