//! How fast a device copies.

use quadrille_device::Result;

use super::{Fill, Gpu, Selection};

const REPEATS: usize = 5;

/// Copy rates, in bytes per second.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bandwidth {
    /// Within the device, counting the bytes that are read and those that are written.
    pub device: f64,
    /// From pinned host memory to the device.
    pub upload: f64,
    /// From the device to pinned host memory.
    pub download: f64,
}

impl Gpu {
    /// Times copies of `bytes` on the device's clock, and gives the best of five of each kind.
    pub fn bandwidth(&self, bytes: usize) -> Result<Bandwidth> {
        let mut source = self.buffer::<u8>(bytes, Fill::Poison)?;
        let mut target = self.buffer(bytes, Fill::Zero)?;
        let mut host = self.pinned(bytes)?;
        let all = Selection::range(0..bytes);
        let rate = |copy: &mut dyn FnMut() -> Result<()>| {
            let mut best = f64::INFINITY;
            for _ in 0..REPEATS {
                let start = self.record()?;
                copy()?;
                best = best.min(self.record()?.duration_since(&start)?.as_secs_f64());
            }
            Result::<f64>::Ok(bytes as f64 / best)
        };
        Ok(Bandwidth {
            device: 2.0 * rate(&mut || target.copy_from(&all, &source, &all))?,
            upload: rate(&mut || source.write(0, &host))?,
            download: rate(&mut || source.read(0, &mut host))?,
        })
    }
}
