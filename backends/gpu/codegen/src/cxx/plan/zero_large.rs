//! Zeroing a large output from inside the kernel that sums into it.
//!
//! A vector that is zeroed beforehand goes to memory, comes back for the additions, and goes again.
//! If each stretch is zeroed just before the first element that reaches it, it stays in cache and
//! goes once. That is possible when elements reach the vector in roughly rising order.
//!
//! The vector is cut into stretches, and every so many blocks one zeroes a stretch that later blocks
//! will need. Two bits for each stretch say whether it is claimed and whether it is done. Before it
//! scatters, a block sees to it that all it needs is done, zeroing any stretch that nobody has
//! claimed. So it waits only on blocks that are running, in whatever order they are started.

use quadrille_element::plan::Nodal;
use quadrille_element::restriction::Addressing;
use quadrille_element::{Restriction, parallel};

use crate::cxx::text::put;
use crate::cxx::unit::{KernelText, Unit};
use crate::{ArgumentSource, Entry, Grid, Step};

/// A block looks at this many words of 32 bits, with a thread for each.
const WINDOW: usize = 32;

/// A vector of fewer entries stays in cache anyway.
const FEWEST_ENTRIES: usize = 1 << 21;

/// At most one block in this many stops to zero a stretch.
const SHORTEST_PERIOD: usize = 4;

/// The zeros that a thread should write. With many more, a stretch takes so long that others wait.
const STORES: usize = 12;

/// The threads on each multiprocessor by which zeroing keeps ahead of need.
const SLACK: usize = 2048;

/// The threads of a block of the kernel that zeroes the first stretches.
const THREADS: usize = 256;

const DEFINITIONS: &str = "
// The output is zeroed in stretches, each just before the blocks that add into it.
struct Stretches {
  double* vector;
  unsigned *done, *claimed;  // a bit for each stretch
  u64 len, parts, part_len;

  __device__ __forceinline__ void zero(unsigned stretch, unsigned thread, unsigned threads) const {
    const u64 begin = stretch * len, end = begin + len < part_len ? begin + len : part_len;
    #pragma unroll 1
    for (u64 part = 0; part < parts; ++part) {
      #pragma unroll 1
      for (u64 i = begin + thread; i < end; i += threads) vector[part * part_len + i] = 0.0;
    }
  }
  __device__ __forceinline__ bool claim(unsigned stretch) const {
    return (atomicOr(&claimed[stretch / 32], 1u << stretch % 32) >> stretch % 32 & 1) == 0;
  }
  // A bit is set only once its zeros are where atomic additions are made, so seeing it is enough.
  __device__ __forceinline__ void publish(unsigned stretch) const {
    __threadfence();
    atomicOr(&done[stretch / 32], 1u << stretch % 32);
  }
  __device__ __forceinline__ unsigned look(int word) const { return ((volatile unsigned*)done)[word]; }
  // The bits of a word that stand for the first `count` stretches.
  static __device__ __forceinline__ unsigned below(unsigned count, int word) {
    return word < count / 32 ? ~0u : word == count / 32 ? (1u << count % 32) - 1 : 0;
  }
  __device__ __forceinline__ void finish(unsigned count, int word, unsigned seen) const {
    for (unsigned missing = below(count, word) & ~seen; missing && (missing &= ~look(word));) {
      const unsigned stretch = 32 * word + __ffs(missing) - 1;
      if (claim(stretch)) {
        zero(stretch, 0, 1);
        publish(stretch);
      }
    }
  }
};";

/// How the zeroing of one vector keeps pace with the blocks.
#[derive(Clone, Copy, Debug, Default)]
struct Pace {
    /// The vector is this many equal parts, one for each component or one for all.
    parts: usize,
    part_len: usize,
    /// The length of a stretch within each part.
    len: usize,
    stretches: usize,
    /// The blocks from one that zeroes to the next, a power of two.
    period: usize,
    /// Block `b` reaches no stretch from `b / period + lead` on, and none below the window that ends there.
    lead: usize,
}

/// The lowest and the highest place within a part that some elements reach, if they reach any.
type Reach = Option<(usize, usize)>;

impl Pace {
    /// The pace for blocks of `elements` elements, if there is one that gains anything.
    fn find(restriction: &Restriction, elements: usize, zeros: usize) -> Option<Self> {
        let addressing = restriction.addressing();
        let whole = restriction.vector_len();
        let components = restriction.components();
        let is_blocked = addressing.component_stride.checked_mul(components) == Some(whole);
        let (parts, spread) = if is_blocked { (components, 0) } else { (1, components - 1) };
        let place = |node: u32| addressing.first + node as usize * addressing.node_stride;
        let reach = |offsets: &[u32]| {
            let extremes = |(low, end): (u32, u32), &offset: &u32| {
                (
                    low.min(offset),
                    end.max(if offset < Addressing::CONSTRAINED { offset + 1 } else { 0 }),
                )
            };
            let (low, end) = offsets.iter().fold((u32::MAX, 0), extremes);
            (end > 0).then(|| (place(low), place(end - 1) + spread * addressing.component_stride))
        };
        let blocks = restriction.elements().div_ceil(elements);
        let mut period = (zeros * blocks / whole).max(SHORTEST_PERIOD).next_power_of_two();
        let turns = addressing.offsets?.chunks(period * elements * restriction.nodes());
        let mut reaches: Vec<Reach> = parallel::map(turns, reach);
        while reaches.len() > 1 {
            let part_len = whole / parts;
            let turns = reaches.len();
            let len = part_len.div_ceil(turns).next_multiple_of(4);
            let pace =
                Self { parts, part_len, len, stretches: part_len.div_ceil(len), period, lead: 0 };
            if let Some(pace) = pace.leading(&reaches) {
                return (4 * pace.lead <= pace.stretches).then_some(pace);
            }
            let union = |pair: &[Reach]| {
                pair.iter().flatten().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            };
            (reaches, period) = (reaches.chunks(2).map(union).collect(), 2 * period);
        }
        None
    }

    /// The pace with the lead that these turns need, if each then lies within its window.
    fn leading(self, reaches: &[Reach]) -> Option<Self> {
        let turns = || (0_usize..).zip(reaches).filter_map(|(turn, reach)| Some((turn, (*reach)?)));
        let lead =
            turns().map(|(turn, (_, high))| (high / self.len + 1).saturating_sub(turn)).max()?;
        let is_seen = |(turn, (low, _))| {
            self.stretches.min(turn + lead) <= low / self.len + 32 * (WINDOW - 1)
        };
        turns().all(is_seen).then_some(Self { lead, ..self })
    }
}

/// Whether blocks of `threads` threads can zero an output in this way.
pub(super) fn suits(nodal: &Nodal, threads: usize) -> bool {
    nodal.restriction.addressing().offsets.is_some() && threads >= WINDOW
}

/// The zeroing of one output, whose code is in a kernel whether or not this plan has a pace.
pub(super) struct Zeroing {
    argument: usize,
    threads: usize,
    pace: Pace,
    /// The stretches between those that a block needs and the one that it zeroes.
    slack: usize,
    /// The bits for done and for claimed, which are null if there is no pace.
    bits: [ArgumentSource; 2],
}

impl Zeroing {
    /// Adds the step that comes before the kernel: zeroing the first stretches, or all of them.
    pub fn new(
        unit: &mut Unit,
        stem: &str,
        nodal: &Nodal,
        elements: usize,
        threads: usize,
    ) -> Self {
        let target = unit.target;
        let restriction = &nodal.restriction;
        let fewest =
            if target.settings.overrides.zero_ahead.is_some() { 1 } else { FEWEST_ENTRIES };
        let is_large = restriction.vector_len() >= fewest;
        let found = is_large.then(|| Pace::find(restriction, elements, STORES * threads));
        let argument = nodal.argument;
        let bits = [ArgumentSource::Word(0); 2];
        let mut zeroing = Self { argument, threads, pace: Pace::default(), slack: 0, bits };
        if let Some(pace) = found.flatten() {
            let blocks = target.limits.multiprocessors * SLACK / threads;
            zeroing.slack = blocks.div_ceil(pace.period).min(pace.stretches / 4).max(1);
            zeroing.bits = [0; 2].map(|_| unit.scratch(pace.stretches / 64 + 1));
            zeroing.pace = pace;
        }
        unit.code.line(DEFINITIONS);
        let start = zeroing.start(unit, stem);
        unit.program.steps.push(if zeroing.slack > 0 { start } else { Step::Zero { argument } });
        zeroing
    }

    /// Defines the kernel that zeroes the first stretches and resets the bits, and gives its launch.
    fn start(&self, unit: &mut Unit, stem: &str) -> Step {
        let mut kernel = KernelText::default();
        self.declare(unit, &mut kernel);
        let text = &mut kernel.text;
        text.line("if (!is_zeroing) return;");
        put!(text, "stretches.zero(blockIdx.x, threadIdx.x, {THREADS});");
        let first = format!("blockIdx.x * {THREADS} + threadIdx.x");
        let step = format!("gridDim.x * {THREADS}");
        text.open(&format!("for (int word = {first}; word <= zero_count / 32; word += {step})"));
        text.line("zero_done[word] = zero_claimed[word] = Stretches::below(gridDim.x, word);");
        text.close();
        let entry =
            Entry { name: format!("{stem}_start"), threads: THREADS as u32, shared_bytes: 0 };
        unit.define(entry, None, kernel).launch(Grid::Blocks((self.pace.lead + self.slack) as u64))
    }

    fn declare(&self, unit: &Unit, kernel: &mut KernelText) {
        let Pace { len, parts, part_len, stretches, .. } = self.pace;
        let mut fields = vec![unit.vector(kernel, self.argument)];
        fields.extend(
            [0, 1]
                .map(|i| kernel.bind("unsigned*", ["zero_done", "zero_claimed"][i], self.bits[i])),
        );
        let sizes = [("zero_len", len), ("zero_parts", parts), ("zero_part_len", part_len)];
        fields.extend(sizes.map(|(name, value)| kernel.word(name, value)));
        kernel.word("zero_count", stretches);
        kernel.bind("u64", "zero_kept", ArgumentSource::Updates(self.argument));
        put!(kernel.text, "const Stretches stretches{{{}}};", fields.join(", "));
        put!(kernel.text, "const bool is_zeroing = zero_done && !zero_kept;");
    }

    /// Writes what a block does first: its turn at zeroing, and a look at what is done.
    /// `spare` is a value of shared memory that nothing else uses.
    pub fn begin(&self, unit: &Unit, kernel: &mut KernelText, spare: usize) {
        self.declare(unit, kernel);
        kernel.word("zero_shift", self.pace.period.max(1).ilog2() as usize);
        kernel.word("zero_lead", self.pace.lead);
        kernel.word("zero_slack", self.slack);
        let text = &mut kernel.text;
        let threads = self.threads;
        text.line("const unsigned turn = blockIdx.x >> zero_shift, count = zero_count;");
        text.line("const unsigned reach = turn + zero_lead, own = reach + zero_slack;");
        text.open("if (is_zeroing && turn << zero_shift == blockIdx.x && own < count)");
        put!(text, "if (threadIdx.x == 0) shared[{spare}] = stretches.claim(own);");
        text.line("__syncthreads();");
        put!(text, "if (shared[{spare}] != 0.0) stretches.zero(own, threadIdx.x, {threads});");
        text.line("__syncthreads();");
        put!(text, "if (threadIdx.x == 0 && shared[{spare}] != 0.0) stretches.publish(own);");
        text.close();
        text.line("const unsigned needed = reach < count ? reach : count;");
        text.line("const int word = needed / 32 - threadIdx.x;");
        let looks = format!("is_zeroing && threadIdx.x < {WINDOW} && word >= 0");
        put!(text, "const unsigned seen = {looks} ? stretches.look(word) : ~0u;");
    }

    /// Writes what a block does before the barrier that precedes its first scatter.
    pub fn finish(&self, kernel: &mut KernelText) {
        kernel.text.line("if (seen != ~0u) stretches.finish(needed, word, seen);");
    }
}
