//! The application's own kernels.

use quadrille::gpu::{Argument, Fill, Gpu, Shape};
use quadrille::{Backend, Error, Vector};

use crate::harness::{Outcome, assert_refused};
use crate::stand_in::Vendor;

for_each_vendor!(
    a_kernel_runs_on_our_vectors,
    a_grid_has_three_directions,
    a_block_can_have_all_the_shared_memory,
    a_shape_beyond_the_limits_is_refused,
    a_rejected_source_is_remembered_with_its_log,
);

pub const SHIFT: &str = r#"
extern "C" __global__ void __launch_bounds__(64) shift(const double* x, double* y, float by, size_t n) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += x[i] + by;
}"#;

/// y += x + 0.5, in the given shape or else the kernel's own.
pub fn shift(gpu: &Gpu, shape: Option<Shape>, x: &Vector, y: &mut Vector) -> quadrille::Result<()> {
    let kernel = gpu.compile(SHIFT, "shift")?;
    let len = x.len().min(y.len());
    let arguments = [x.into(), y.into(), Argument::value(&0.5_f32), Argument::value(&len)];
    // SAFETY: these are the kernel's parameters, and it stops at `len`.
    unsafe { kernel.launch(shape.unwrap_or(kernel.shape_for(len)), arguments) }
}

fn a_kernel_runs_on_our_vectors(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    for len in [0, 1, 64, 1000] {
        let x = Vector::from_fn(gpu.backend(), len, |i| i as f64)?;
        let mut y = Vector::from_fn(gpu.backend(), len, |_| 1.0)?;
        shift(&gpu, None, &x, &mut y)?;
        assert_eq!(y.to_vec()?, (0..len).map(|i| i as f64 + 1.5).collect::<Vec<_>>());
    }
    assert_eq!((gpu.statistics().launches, gpu.compile(SHIFT, "shift")?.max_threads()), (3, 64));
    let host = Vector::zeros(&Backend::new("/cpu/self/ref")?, 1)?;
    let mut y = Vector::zeros(gpu.backend(), 1)?;
    assert_refused(shift(&gpu, None, &host, &mut y), &["another backend", "/cpu/self/ref"]);
    assert_refused(Gpu::new(host.backend()), &["/cpu/self/ref", "no GPU backend"]);
    Ok(())
}

fn a_grid_has_three_directions(vendor: Vendor) -> Outcome {
    let source = r#"extern "C" __global__ void places(int* out) {
      int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
      int z = blockIdx.z * blockDim.z + threadIdx.z;
      out[x + 8 * (y + 9 * z)] = x + 10 * y + 100 * z;
    }"#;
    let gpu = gpu!(vendor);
    let kernel = gpu.compile(source, "places")?;
    let mut out = gpu.buffer::<i32>(720, Fill::Poison)?;
    // SAFETY: the grid has 8 × 9 × 10 threads, one for each entry.
    unsafe { kernel.launch(Shape::new([2, 3, 5], [4, 3, 2]), [(&mut out).into()])? };
    let expected: Vec<_> = (0..720).map(|i| i % 8 + i / 8 % 9 * 10 + i / 72 * 100).collect();
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

fn a_block_can_have_all_the_shared_memory(vendor: Vendor) -> Outcome {
    let source = r#"extern "C" __global__ void reverse(double* x, size_t n) {
      extern __shared__ double staged[];
      for (size_t i = threadIdx.x; i < n; i += blockDim.x) staged[i] = x[i];
      __syncthreads();
      for (size_t i = threadIdx.x; i < n; i += blockDim.x) x[i] = staged[n - 1 - i];
    }"#;
    let gpu = gpu!(vendor);
    let bytes = gpu.device().limit("shared_bytes").ok_or("no such limit")?;
    let kernel = gpu.compile(source, "reverse")?;
    let len = bytes / 8;
    let mut x = Vector::from_fn(gpu.backend(), len, |i| i as f64)?;
    let mut launch = |bytes| {
        let shape = Shape::new([1; 3], [96, 1, 1]).with_shared_bytes(bytes);
        // SAFETY: the vector and the shared memory both hold `len` values.
        unsafe { kernel.launch(shape, [(&mut x).into(), Argument::value(&len)]) }
    };
    launch(bytes)?;
    assert_refused(launch(bytes + 8), &["shared memory", "`reverse`", &bytes.to_string()]);
    assert_eq!(x.to_vec()?, (0..len).rev().map(|i| i as f64).collect::<Vec<_>>());
    assert_eq!(kernel.usage().shared_bytes, bytes);
    Ok(())
}

fn a_shape_beyond_the_limits_is_refused(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let x = Vector::zeros(gpu.backend(), 1)?;
    let mut y = Vector::zeros(gpu.backend(), 1)?;
    let mut launch = |blocks, threads| shift(&gpu, Some(Shape::new(blocks, threads)), &x, &mut y);
    assert_refused(launch([1; 3], [13, 5, 1]), &["threads in a block", "`shift`", "65", "64"]);
    assert_refused(launch([1; 3], [0, 1, 1]), &["empty"]);
    assert_refused(launch([1 << 32, 1, 1], [1; 3]), &["blocks along x", "4294967296"]);
    assert_refused(launch([1, 1, usize::MAX], [1; 3]), &["blocks along z"]);
    assert_eq!((y.to_vec()?, gpu.statistics().launches), (vec![0.0], 0));
    Ok(())
}

fn a_rejected_source_is_remembered_with_its_log(vendor: Vendor) -> Outcome {
    let source = r#"extern "C" __global__ void broken(double* x) { *x = no_such_name; }"#;
    let gpu = gpu!(vendor);
    for _ in 0..2 {
        let Err(Error::Compilation { log, text, options, .. }) = gpu.compile(source, "broken")
        else {
            panic!("it was not rejected");
        };
        assert!(log.contains("no_such_name") && *text == *source, "{log}");
        assert!(options[0].starts_with("--gpu-architecture="));
    }
    assert_eq!(gpu.statistics().compilations, 1);
    assert_refused(gpu.compile(SHIFT, "shaft"), &["no kernel `shaft`"]);
    assert_refused(gpu.compile("\0", "shift"), &["NUL"]);
    Ok(())
}
