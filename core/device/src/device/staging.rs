//! What a device adds to the exchange between ranks.

use std::ops::Range;

use quadrille_base::Result;

/// Pinned host memory, through which parts of a device's vectors pass.
///
/// # Safety
/// [`Staging::host`] must address as many values as were asked for, which never move.
pub unsafe trait Staging: Send {
    /// The first value.
    fn host(&self) -> *mut f64;

    /// Fills `part` from the device, once earlier work is done.
    ///
    /// # Safety
    /// `part` must exist and be otherwise unused, and `source` must address as many values.
    unsafe fn download(&self, part: Range<usize>, source: *const f64) -> Result<()>;

    /// Copies `part` to the device beside the work that is queued, and waits for the copy alone.
    ///
    /// # Safety
    /// As for `download`, and no queued work may touch `target`.
    unsafe fn upload(&self, part: Range<usize>, target: *mut f64) -> Result<()>;

    /// Does `work` with the device current on this thread, as a GPU-aware MPI needs.
    fn while_current(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()>;
}
