//! Zeroing a small output in the launch that sums into it.
//!
//! A small apply takes about as long as a launch, so a fill beforehand would double its cost. Instead
//! a few extra blocks lead the grid, and each zeroes a share while the others are still sweeping.
//! Shares are handed out by a counter. Before it scatters, a block waits until all are done, and takes
//! any that are left. So it waits only on blocks that are running, in whatever order they are started.

use quadrille_element::plan::Nodal;

use crate::ArgumentSource;
use crate::cxx::text::put;
use crate::cxx::unit::{KernelText, Unit};

/// The zeros that a thread writes.
const STORES: usize = 8;

const DEFINITIONS: &str = "
// The first blocks zero the output, a share each, and the others wait for that before they add into it.
struct Clearing {
  double* vector;
  unsigned* counts;  // the shares that are taken, those that are done, and the blocks that have passed
  unsigned len, share_len, shares;

  __device__ __forceinline__ unsigned take() const { return atomicAdd(&counts[0], 1u); }
  __device__ __forceinline__ void zero(unsigned share, unsigned thread, unsigned threads) const {
    const unsigned begin = share * share_len, end = begin + share_len < len ? begin + share_len : len;
    #pragma unroll 1
    for (unsigned i = begin + thread; i < end; i += threads) vector[i] = 0.0;
  }
  // A share counts only once its zeros are where atomic additions are made, so seeing it is enough.
  __device__ __forceinline__ void publish() const {
    __threadfence();
    atomicAdd(&counts[1], 1u);
  }
  __device__ __forceinline__ unsigned done() const { return ((volatile unsigned*)counts)[1]; }
  __device__ __forceinline__ void wait() const {
    while (done() < shares) {
      const unsigned share = ((volatile unsigned*)counts)[0] < shares ? take() : shares;
      if (share >= shares) continue;
      zero(share, 0, 1);
      publish();
    }
  }
  // The last block to pass leaves the counts as the next launch needs them.
  __device__ __forceinline__ unsigned pass() const { return atomicAdd(&counts[2], 1u); }
  __device__ __forceinline__ void leave(unsigned passed) const {
    if (passed + 1 == gridDim.x) counts[0] = counts[1] = counts[2] = 0;
  }
};";

/// The zeroing of one output.
pub(super) struct Clearing {
    argument: usize,
    len: usize,
    threads: usize,
    counts: ArgumentSource,
}

impl Clearing {
    pub fn new(unit: &mut Unit, nodal: &Nodal, threads: usize) -> Self {
        unit.code.line(DEFINITIONS);
        let len = nodal.restriction.vector_len();
        Self { argument: nodal.argument, len, threads, counts: unit.scratch(2) }
    }

    /// The blocks that lead the grid.
    pub fn blocks(&self) -> usize {
        self.len.div_ceil(STORES * self.threads)
    }

    /// Writes all that a leading block does, and returns the number of any other among the rest.
    /// `spare` is a value of shared memory that nothing else uses.
    pub fn begin(&self, unit: &Unit, kernel: &mut KernelText, spare: usize) -> &'static str {
        let vector = unit.vector(kernel, self.argument);
        kernel.bind("unsigned*", "clear_counts", self.counts);
        kernel.word("clear_len", self.len);
        kernel.word("clear_blocks", self.blocks());
        kernel.bind("u64", "clear_kept", ArgumentSource::Updates(self.argument));
        let text = &mut kernel.text;
        let threads = self.threads;
        let sizes = format!("(unsigned)clear_len, {}, (unsigned)clear_blocks", STORES * threads);
        put!(text, "const Clearing clearing{{{vector}, clear_counts, {sizes}}};");
        text.line("const bool clears = threadIdx.x == 0 && !clear_kept;");
        text.open("if (blockIdx.x < clear_blocks)");
        text.line("if (clear_kept) return;");
        put!(text, "if (clears) shared[{spare}] = clearing.take();");
        text.line("__syncthreads();");
        put!(text, "const unsigned share = shared[{spare}];");
        put!(text, "if (share < clear_blocks) clearing.zero(share, threadIdx.x, {threads});");
        text.line("__syncthreads();");
        text.line("if (clears && share < clear_blocks) clearing.publish();");
        // Without it, this block could be counted as passed ahead of its share as done.
        text.line("if (clears) __threadfence();");
        text.line("if (clears) clearing.leave(clearing.pass());");
        text.line("return;");
        text.close();
        "(blockIdx.x - clear_blocks)"
    }

    /// Writes a look at what is done, whose answer is on its way during the phase that follows.
    pub fn look(kernel: &mut KernelText) {
        kernel.text.line("const unsigned cleared = clears ? clearing.done() : ~0u;");
    }

    /// Writes what a block does before the barrier that precedes its first scatter.
    pub fn finish(kernel: &mut KernelText) {
        kernel.text.line("if (cleared < clear_blocks) clearing.wait();");
        kernel.text.line("const unsigned passed = clears ? clearing.pass() : 0;");
    }

    /// Writes what it does last.
    pub fn end(kernel: &mut KernelText) {
        kernel.text.line("if (clears) clearing.leave(passed);");
    }
}
