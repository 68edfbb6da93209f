//! The entries that each pattern of a window reaches, as a few runs.

use quadrille_device::plugin::parallel;

use super::BLOCK;

const STEP: u32 = BLOCK as u32;

/// The first and the last entry of a run. It may pass over fewer entries in a row than a block has, so it
/// holds no block that is not reached, however blocks are aligned.
type Run = (u32, u32);

/// For each pattern, its runs in rising order. No two of them share a block.
#[derive(Default)]
pub(super) struct Runs {
    /// The patterns in each part.
    part_len: usize,
    parts: Vec<Part>,
}

struct Part {
    runs: Vec<Run>,
    /// Where each pattern's runs start, and where the last one's end.
    starts: Vec<usize>,
}

/// Collects the runs of one pattern.
pub(super) struct Merger {
    runs: Vec<Run>,
    /// By a hash of its block, a run that may start there. Joining those as they come leaves few to sort.
    recent: [u32; 512],
}

impl Merger {
    #[inline]
    pub fn add(&mut self, first: u32, last: u32) {
        let block = first / STEP;
        let recent = &mut self.recent[(block.wrapping_mul(0x9e37_79b9) >> 23) as usize];
        match self.runs.get_mut(*recent as usize) {
            Some(run) if run.0 / STEP == block => *run = (run.0.min(first), run.1.max(last)),
            _ => {
                *recent = self.runs.len() as u32;
                self.runs.push((first, last));
            }
        }
    }

    fn drain_into(&mut self, merged: &mut Vec<Run>) {
        self.runs.sort_unstable_by_key(|run| run.0);
        let mut runs = self.runs.drain(..).peekable();
        while let Some((first, mut last)) = runs.next() {
            while let Some((_, further)) =
                runs.next_if(|&(next, _)| next <= last.saturating_add(STEP))
            {
                last = last.max(further);
            }
            merged.push((first, last));
        }
    }
}

impl Runs {
    /// The runs of `count` patterns, each of which `list` adds to a merger. A task takes `part_len` of them.
    pub fn of(count: usize, part_len: usize, list: impl Fn(usize, &mut Merger) + Sync) -> Self {
        let parts = parallel::map(parallel::ranges(count, part_len), |patterns| {
            let mut merger = Merger { runs: Vec::new(), recent: [0; 512] };
            let mut part = Part { runs: Vec::new(), starts: vec![0] };
            for pattern in patterns {
                list(pattern, &mut merger);
                merger.drain_into(&mut part.runs);
                part.starts.push(part.runs.len());
            }
            part.runs.shrink_to_fit();
            part
        });
        Self { part_len, parts }
    }

    pub fn get(&self, pattern: usize) -> &[Run] {
        let Part { runs, starts } = &self.parts[pattern / self.part_len];
        let own = pattern % self.part_len;
        &runs[starts[own]..starts[own + 1]]
    }

    /// Entries that between them lie in every cache line of a pattern's runs, however those are aligned.
    pub fn cover(&self, pattern: usize) -> impl Iterator<Item = u32> {
        self.get(pattern)
            .iter()
            .flat_map(|&(first, last)| (first..last).step_by(BLOCK).chain([last]))
    }
}
