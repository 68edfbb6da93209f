//! A status word for every run of a kernel that can refuse a point, followed by the words of its message.
//!
//! Words come in slabs, which are reset with one fill and read with one copy. So a run costs no
//! more than its launch, and asking after many runs costs no more than asking after one.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_codegen::Program;
use quadrille_device::Result;
use quadrille_device::ir::Messages;
use quadrille_device::plugin::{Fault, Pending};

use crate::runtime::pool::Allocation;
use crate::runtime::queue::Queue;

const RUNS: usize = 512;
const PASSED_BYTE: u8 = 0xff;
const _: () = assert!(Program::PASSED == u64::from_ne_bytes([PASSED_BYTE; 8]));

struct Slab {
    block: Allocation,
    /// The number of words of each run.
    stride: usize,
    messages: Option<Messages>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The runs up to here have been queued in full.
    queued: usize,
    /// The final values of the first words.
    read: Vec<u64>,
}

/// The words of one kernel.
pub(super) struct StatusWords {
    points: usize,
    messages: Option<Messages>,
    /// The last is being handed out.
    slabs: Vec<Arc<Slab>>,
    used: usize,
}

impl StatusWords {
    pub fn new(points: usize, messages: Option<Messages>) -> Self {
        Self { points, messages, slabs: Vec::new(), used: RUNS }
    }

    /// A word that holds [`Program::PASSED`].
    pub fn next(&mut self, queue: &Arc<Queue>) -> Result<StatusWord> {
        if self.used == RUNS {
            let block = match self.slabs.iter().position(|slab| Arc::strong_count(slab) == 1) {
                Some(index) => {
                    Arc::into_inner(self.slabs.swap_remove(index)).map(|slab| slab.block)
                }
                None => None,
            };
            let messages = self.messages.clone();
            let stride = Program::status_words(messages.as_ref());
            let block =
                block.map_or_else(|| queue.allocate(RUNS * stride * size_of::<u64>()), Ok)?;
            block.fill(PASSED_BYTE)?;
            self.slabs.push(Arc::new(Slab { block, stride, messages, progress: Mutex::default() }));
            self.used = 0;
        }
        let slab = self.slabs[self.slabs.len() - 1].clone();
        self.used += 1;
        Ok(StatusWord { slab, index: self.used - 1, points: self.points })
    }
}

/// The word of one run.
pub(super) struct StatusWord {
    slab: Arc<Slab>,
    index: usize,
    points: usize,
}

impl StatusWord {
    pub fn address(&self) -> usize {
        self.slab.block.address + self.index * self.slab.stride * size_of::<u64>()
    }

    /// Notes that the run is on the stream, so that a copy queued from now on sees its verdict.
    pub fn queued(self) -> Self {
        self.slab.progress.lock().queued = self.index + 1;
        self
    }
}

impl Pending for StatusWord {
    fn wait(&mut self) -> Result<Option<Fault>> {
        let mut progress = self.slab.progress.lock();
        let known = progress.read.len();
        let Slab { stride, ref messages, .. } = *self.slab;
        let first = self.index * stride;
        if first >= known {
            let mut words = vec![0; progress.queued * stride - known];
            self.slab.block.read(known * size_of::<u64>(), bytemuck::cast_slice_mut(&mut words))?;
            progress.read.append(&mut words);
        }
        Ok(Program::fault(&progress.read[first..][..stride], self.points, messages.as_ref()))
    }
}
