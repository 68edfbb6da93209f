//! Where the tensors that pass between threads lie, in a block's shared or global work memory.

use std::ops::Range;

use quadrille_element::plan::Precision;

use super::banks::{self, Walk};
use super::tasks::{COMPONENT, Schedule, Work};

/// Room for one tensor at a time. A thread may put a line that it made where it found one that it
/// has read, with no barrier, so a chain of sweeps can stay in one buffer.
#[derive(Default)]
pub(crate) struct Buffer {
    pub start: usize,
    /// The distance between neighbours along each axis.
    pub strides: [usize; 5],
    /// The greatest extents of its tensors.
    extents: [usize; 4],
    /// From the phase that first writes it to the last that reads it, which is the end.
    lifetime: Range<usize>,
    /// One for each time that a task reads or writes it.
    walks: Vec<Walk>,
}

/// The work memory of a block.
pub(crate) struct Storage {
    buffers: Vec<Buffer>,
    /// The buffer of each tensor that has one.
    buffer_of: Vec<Option<usize>>,
    /// The number of values in all.
    pub len: usize,
    /// What they are.
    pub precision: Precision,
    /// The eight-byte words that they take, with the scales of single precision.
    pub words: usize,
}

/// The words of each element's scales.
const SCALE_WORDS: usize = 5;

/// Whether strides are padded to avoid bank conflicts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Padding {
    None,
    Banks,
}

impl Storage {
    pub fn new(
        schedule: &Schedule,
        elements: usize,
        padding: Padding,
        precision: Precision,
    ) -> Self {
        let buffer_of = vec![None; schedule.tensors.len()];
        let mut storage = Self { buffers: Vec::new(), buffer_of, len: 0, precision, words: 0 };
        let lifetimes = schedule.lifetimes();
        for (phase, works) in schedule.phases.iter().enumerate() {
            for work in works {
                storage.assign(schedule, &lifetimes, phase, work);
            }
        }
        for index in 0..storage.buffers.len() {
            let extents = storage.buffers[index].extents;
            let like = storage.buffers[..index].iter().find(|other| other.extents == extents);
            storage.buffers[index].strides = match (like, padding) {
                (Some(other), _) => other.strides,
                (None, Padding::None) => banks::strides(extents, elements, [0; 3]),
                (None, Padding::Banks) => {
                    banks::best_strides(extents, elements, &storage.walks(extents), precision)
                }
            };
            storage.buffers[index].start =
                storage.buffers[index].first_fit(&storage.buffers[..index]);
            storage.len = storage.len.max(storage.buffers[index].place().end);
        }
        storage.words = match precision {
            Precision::Single if schedule.phases.len() > 1 => {
                storage.len.div_ceil(2) + SCALE_WORDS * elements
            }
            _ => storage.len,
        };
        storage
    }

    /// The distinct walks over the buffers of some extents, and how often each is made.
    fn walks(&self, extents: [usize; 4]) -> Vec<(Walk, usize)> {
        let mut distinct: Vec<(Walk, usize)> = Vec::new();
        for walk in self.buffers.iter().filter(|b| b.extents == extents).flat_map(|b| &b.walks) {
            match distinct.iter_mut().find(|(other, _)| other == walk) {
                Some((_, times)) => *times += 1,
                None => distinct.push((walk.clone(), 1)),
            }
        }
        distinct
    }

    /// The buffer of a tensor, unless it stays in registers.
    pub fn buffer(&self, tensor: usize) -> Option<&Buffer> {
        self.buffer_of[tensor].map(|buffer_index| &self.buffers[buffer_index])
    }

    /// Finds a buffer for each tensor that `work` hands on.
    fn assign(
        &mut self,
        schedule: &Schedule,
        lifetimes: &[Range<usize>],
        phase: usize,
        work: &Work,
    ) {
        let walk = match work {
            Work::Task(task) => Some(Walk::of(task, self.precision)),
            Work::Contraction(_) => None,
        };
        let mut read = Vec::new();
        let mut vacated = Vec::new();
        for access in schedule.accesses(work) {
            for tensor in access.reads {
                if let (Some(buffer_index), Some(walk)) = (self.buffer_of[tensor], &walk)
                    && lifetimes[tensor].start < phase
                    && !read.contains(&tensor)
                {
                    read.push(tensor);
                    self.buffers[buffer_index].walks.push(walk.clone());
                    vacated.extend((lifetimes[tensor].end == phase).then_some(buffer_index));
                }
            }
            for tensor in access.writes.into_iter().filter(|&tensor| !lifetimes[tensor].is_empty())
            {
                let extents = schedule.tensors[tensor].extents;
                let buffer_index = self.take(&mut vacated, extents, phase);
                let buffer = &mut self.buffers[buffer_index];
                buffer.extents = union(buffer.extents, extents);
                buffer.lifetime.end = lifetimes[tensor].end;
                buffer.walks.extend(walk.clone());
                self.buffer_of[tensor] = Some(buffer_index);
            }
        }
    }

    /// The vacated buffer that must grow least to hold a tensor, or a new one if that is smaller.
    fn take(&mut self, vacated: &mut Vec<usize>, extents: [usize; 4], phase: usize) -> usize {
        let growth = |place: &usize| {
            let old = self.buffers[vacated[*place]].extents;
            (old[COMPONENT] == extents[COMPONENT])
                .then(|| volume(union(old, extents)) - volume(old))
        };
        let fitting =
            (0..vacated.len()).filter(|place| growth(place).is_some_and(|g| g < volume(extents)));
        if let Some(place) = fitting.min_by_key(growth) {
            return vacated.remove(place);
        }
        self.buffers.push(Buffer { lifetime: phase..phase, ..Buffer::default() });
        self.buffers.len() - 1
    }
}

fn union(a: [usize; 4], b: [usize; 4]) -> [usize; 4] {
    std::array::from_fn(|axis| a[axis].max(b[axis]))
}

fn volume(extents: [usize; 4]) -> usize {
    extents.iter().product()
}

impl Buffer {
    fn place(&self) -> Range<usize> {
        self.start..self.start + self.strides[COMPONENT] * self.extents[COMPONENT]
    }

    /// The lowest start at which it meets none of the `others` that live at the same time.
    fn first_fit(&self, others: &[Self]) -> usize {
        let meets = |other: &&Self| {
            other.lifetime.start <= self.lifetime.end && self.lifetime.start <= other.lifetime.end
        };
        let mut taken: Vec<_> = others.iter().filter(meets).map(Self::place).collect();
        taken.sort_by_key(|place| place.start);
        let len = self.place().len();
        taken.iter().fold(
            0,
            |start, place| if start + len <= place.start { start } else { start.max(place.end) },
        )
    }
}
