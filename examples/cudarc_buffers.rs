//! Applies a QFunction to an application's own cudarc buffers, on its own stream, with no copy.

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use quadrille::Pointwise;
use quadrille::gpu::Gpu;
use quadrille::prelude::*;

/// The kinetic energy of a unit mass.
#[qfunction]
fn kinetic(speed: Stored<f64>) -> Stored<f64> {
    Stored(0.5 * speed.0 * speed.0)
}

const POINTS: usize = 1000;

pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    // This comes first because it reports a missing driver, where cudarc would panic.
    let device = Gpu::new(&Backend::new("/gpu/cuda")?)?;

    let stream = CudaContext::new(device.device().id)?.new_stream()?;
    let host: Vec<_> = (0..POINTS).map(|i| i as f64).collect();
    let speeds = stream.clone_htod(&host)?;
    let mut energies = stream.alloc_zeros::<f64>(POINTS)?;

    // SAFETY: cudarc uses the primary context, and the stream is dropped after the backend.
    let gpu = unsafe { device.on_stream(stream.cu_stream().cast())? };
    let function = Pointwise::new(gpu.backend(), &kinetic::qfunction()?)?;
    {
        let (speeds, _reading) = speeds.device_ptr(&stream);
        let (energies, _writing) = energies.device_ptr_mut(&stream);
        // SAFETY: the buffer holds that many values, and is borrowed for as long as its vector lives.
        let speed = unsafe { gpu.wrap(speeds as *mut f64, POINTS)? };
        // SAFETY: as above.
        let mut out = unsafe { gpu.wrap(energies as *mut f64, POINTS)? };
        function.apply(kinetic::Vectors { speed: &speed, out: &mut out })?;
    }

    // The stream orders this copy after the kernel.
    let found = stream.clone_dtoh(&energies)?;
    stream.synchronize()?;
    assert_eq!(found, host.iter().map(|speed| 0.5 * speed * speed).collect::<Vec<_>>());

    let counts = gpu.statistics();
    assert_eq!(
        [counts.launches, counts.allocations, counts.uploads, counts.downloads],
        [1, 0, 0, 0]
    );
    println!("{}", gpu.summary()?);
    Ok(())
}
