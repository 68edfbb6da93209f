//! The stand-in notices the faults that it is there to notice.

use quadrille::Vector;
use quadrille::gpu::Shape;

use crate::harness::{Outcome, assert_refused};
use crate::stand_in::Vendor;
use crate::support::lacks_stand_in;

for_each_vendor!(faulty_kernels_are_caught);

const FAULTY: &str = r#"
extern __shared__ double shared[];
extern "C" __global__ void overrun(double* x) { x[threadIdx.x + 1] = 1; }
extern "C" __global__ void shared_overrun(double* x) { shared[threadIdx.x + 1] = 1; }
extern "C" __global__ void diverge(double* x) { if (threadIdx.x > 0) __syncthreads(); }
extern "C" __global__ void race(double* x) { shared[threadIdx.x] = 1; x[threadIdx.x] = shared[3 - threadIdx.x]; }
"#;

fn faulty_kernels_are_caught(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    let run = |name| -> Outcome<Vec<f64>> {
        let gpu = crate::support::open(vendor, "gen")?.ok_or("no backend")?;
        let mut x = Vector::zeros(gpu.backend(), 4)?;
        let shape = Shape::new([1; 3], [4, 1, 1]).with_shared_bytes(32);
        // SAFETY: the stand-in fences both arrays, and stops a kernel at the first step outside them.
        unsafe { gpu.compile(FAULTY, name)?.launch(shape, [(&mut x).into()])? };
        Ok(x.to_vec()?)
    };
    assert_refused(run("overrun"), &["out of bounds in `overrun`", "thread 3"]);
    assert_refused(run("shared_overrun"), &["out of bounds in `shared_overrun`"]);
    assert_refused(run("diverge"), &["barrier", "`diverge`"]);
    let read_too_soon: Vec<_> = run("race")?.iter().map(|value| value.is_nan()).collect();
    let forwards = vendor == Vendor::Cuda;
    assert_eq!(read_too_soon, [forwards, forwards, !forwards, !forwards]);
    Ok(())
}
