//! The numbers and the struct of `cuda.h` that are needed. They are the same from CUDA 12.0 on.

use std::ffi::c_void;

use quadrille_gpu::driver::Handle;

pub(crate) const BLOCK_THREADS: i32 = 1;
pub(crate) const BLOCK_X: i32 = 2;
pub(crate) const GRID_X: i32 = 5;
pub(crate) const WARP: i32 = 10;
pub(crate) const MULTIPROCESSORS: i32 = 16;
pub(crate) const CAPABILITY_MAJOR: i32 = 75;
pub(crate) const CAPABILITY_MINOR: i32 = 76;
pub(crate) const SHARED_BYTES: i32 = 97;
/// An attribute of a function, where the others are a device's.
pub(crate) const DYNAMIC_SHARED_BYTES: i32 = 8;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub(crate) struct KernelNode {
    pub function: Handle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: *mut *mut c_void,
    /// Other ways to give the arguments and the function.
    pub unused: [Handle; 3],
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use cudarc::driver::sys::CUdevice_attribute::*;
    use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS as Theirs, CUfunction_attribute};

    use super::*;

    #[test]
    fn they_agree_with_the_bindings_of_cudarc() {
        for (ours, theirs) in [
            (BLOCK_THREADS, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            (BLOCK_X, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
            (GRID_X, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
            (WARP, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
            (MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            (CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            (CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            (SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        ] {
            assert_eq!(ours, theirs as i32, "{theirs:?}");
        }
        let dynamic = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        assert_eq!(DYNAMIC_SHARED_BYTES, dynamic as i32);
        assert_eq!(size_of::<KernelNode>(), size_of::<Theirs>());
        assert_eq!(offset_of!(KernelNode, function), offset_of!(Theirs, func));
        assert_eq!(offset_of!(KernelNode, blocks), offset_of!(Theirs, gridDimX));
        assert_eq!(offset_of!(KernelNode, threads), offset_of!(Theirs, blockDimX));
        assert_eq!(offset_of!(KernelNode, shared_bytes), offset_of!(Theirs, sharedMemBytes));
        assert_eq!(offset_of!(KernelNode, arguments), offset_of!(Theirs, kernelParams));
    }
}
