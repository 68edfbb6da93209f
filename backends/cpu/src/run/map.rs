//! Running a map, in chunks whose ends depend only on the number of points.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use quadrille_device::Result;
use quadrille_device::plugin::{Kernel, Launch, Map, Verdict};

use super::worker::{Shared, Shift, Worker, hire, verdict};
use super::{Code, Generator, Pool};
use crate::lower::map::{FILLED, Lowered, STRIDE, Total, lower, uniform_argument};
use crate::program::{Binding, WORD};

/// The instructions in a chunk, against which handing it out costs little.
const CHUNK_WORK: usize = 1 << 15;
/// Each thread that is woken has at least this many chunks.
const CHUNKS_EACH: usize = 4;

/// An argument with values at each point, and its place among the copies that the last few points get.
struct Column {
    argument: usize,
    components: usize,
    is_written: bool,
    start: usize,
}

pub(crate) struct MapKernel {
    code: Code,
    pool: Arc<Pool>,
    workers: Vec<Worker>,
    /// The points in a pass of the code's loop, and in a chunk.
    width: usize,
    chunk: usize,
    columns: Vec<Column>,
    /// The copies of the points that do not fill a pass.
    tail: Vec<f64>,
    totals: Vec<Total>,
    /// The bits of each total over each chunk.
    partials: Vec<AtomicU64>,
}

impl MapKernel {
    pub fn new(map: &Map, generator: Generator, pool: Arc<Pool>) -> Result<Self> {
        let Lowered { program, width, work, totals } = lower(map, generator.target())?;
        let code = generator.generate(program, map.function.name())?;
        let read = map
            .inputs
            .iter()
            .filter(|input| !input.uniform)
            .map(|i| (i.argument, i.components, false));
        let written = map
            .outputs
            .iter()
            .filter(|o| o.reduction.is_none())
            .map(|o| (o.argument, o.components, true));
        let mut wanted: Vec<_> = read.chain(written).collect();
        wanted.sort_unstable_by(|a, b| b.cmp(a));
        wanted.dedup_by_key(|&mut (argument, ..)| argument);
        let mut columns = Vec::new();
        let mut start = 0;
        for (argument, components, is_written) in wanted {
            columns.push(Column { argument, components, is_written, start });
            start += components * width;
        }
        let chunk = CHUNK_WORK.div_ceil(work) * width;
        let tail = vec![0.0; start];
        Ok(Self {
            code,
            pool,
            workers: Vec::new(),
            width,
            chunk,
            columns,
            tail,
            totals,
            partials: Vec::new(),
        })
    }

    /// Runs the points that do not fill a pass, on copies, so that nothing beyond a vector is touched.
    ///
    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn run_tail(&mut self, launch: &Launch<'_>, points: Range<usize>, chunk: usize) {
        let width = self.width;
        let tail = self.tail.as_mut_ptr();
        let copy = |column: &Column, is_out: bool| {
            for component in 0..column.components {
                // SAFETY: the component has `launch.points` entries, and its copy has `width`.
                unsafe {
                    let own = launch.arguments[column.argument]
                        .address
                        .add(component * launch.points + points.start);
                    let spare = tail.add(column.start + component * width);
                    let (from, to) = if is_out { (spare, own) } else { (own, spare) };
                    to.copy_from_nonoverlapping(from, points.len());
                }
            }
        };
        for column in &self.columns {
            copy(column, false);
        }
        let mut shift = shift(&mut self.workers[0], &self.code, launch, width, points.len());
        shift.rebind(|binding| {
            let column =
                self.columns.iter().find(|column| binding == Binding::Argument(column.argument))?;
            Some(tail.wrapping_add(column.start) as u64)
        });
        // SAFETY: one pass stays within the copies.
        unsafe { shift.call(points.start, 1, 0) };
        collect(&mut shift, &self.totals, width, &self.partials[chunk * self.totals.len()..]);
        for column in self.columns.iter().filter(|column| column.is_written) {
            copy(column, true);
        }
    }
}

fn shift<'a>(
    worker: &'a mut Worker,
    code: &'a Code,
    launch: &'a Launch<'a>,
    stride: usize,
    filled: usize,
) -> Shift<'a> {
    Shift::new(worker, code, launch, |binding| match binding {
        STRIDE => stride,
        FILLED => filled,
        uniform => launch.arguments[uniform_argument(uniform)].address as usize,
    })
}

/// Combines what a call has left for each total.
fn collect(shift: &mut Shift<'_>, totals: &[Total], width: usize, results: &[AtomicU64]) {
    for (total, result) in totals.iter().zip(results) {
        let partials = shift.words(total.partials..total.partials + width * WORD);
        result.store(total.combine(partials.iter().copied()).to_bits(), Relaxed);
    }
}

impl Kernel for MapKernel {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        let width = self.width;
        let chunk = self.chunk;
        let whole = launch.points / self.width * self.width;
        let chunks = whole.div_ceil(chunk);
        let results = (chunks + usize::from(whole < launch.points)) * self.totals.len();
        self.partials.resize_with(results, AtomicU64::default);
        let threads = self.pool.threads().min(chunks / CHUNKS_EACH).max(1);
        let workers = hire(&mut self.workers, threads, &self.code)?;
        let shared = Shared::new(launch);
        let taken = AtomicUsize::new(0);
        // A thread takes several chunks at a time, which lets the processor fetch ahead.
        let share = chunks.div_ceil(threads * CHUNKS_EACH).max(1);
        self.pool.run(&mut workers[..threads.min(chunks)], |worker| {
            let launch = shared.launch();
            let mut shift = shift(worker, &self.code, launch, launch.points, width);
            let shares = std::iter::repeat_with(|| taken.fetch_add(share, Relaxed));
            for index in
                shares.flat_map(|first| first..first + share).take_while(|&index| index < chunks)
            {
                let start = index * chunk;
                shift.rebind(|binding| match binding {
                    Binding::Argument(argument) => {
                        Some(launch.arguments[argument].address.wrapping_add(start) as u64)
                    }
                    _ => None,
                });
                // SAFETY: the chunk is within the vectors, and no other thread has taken it.
                unsafe { shift.call(start, chunk.min(whole - start) / width, 0) };
                collect(
                    &mut shift,
                    &self.totals,
                    width,
                    &self.partials[index * self.totals.len()..],
                );
            }
        });
        if whole < launch.points {
            // SAFETY: our caller makes the same promise.
            unsafe { self.run_tail(launch, whole..launch.points, chunks) };
        }
        for (index, total) in self.totals.iter().enumerate() {
            let partials = self.partials.iter().skip(index).step_by(self.totals.len());
            let value = total.combine(partials.map(|bits| bits.load(Relaxed)));
            // SAFETY: a reduced output has an entry for each component, and is ours to write.
            unsafe { *launch.arguments[total.argument].address.add(total.component) = value };
        }
        Ok(verdict(&mut self.workers, usize::MAX))
    }
}
