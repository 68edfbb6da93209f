//! Where the tensors that pass between threads lie, in a block's shared or global work memory.

use std::ops::Range;

use super::schedule::{COMPONENT, ELEMENT, Schedule, Work};

/// The eight-byte banks of shared memory, which is also how many threads are served together.
const BANKS: usize = 16;

/// The threads of a task whose conflicts are counted.
const SAMPLE: usize = 128;

/// The spread axes of a task, with their extents.
type Order = Vec<(usize, usize)>;

/// Room for one tensor at a time. A thread may put a line that it made where it found one that it
/// has read, with no barrier, so a chain of sweeps can stay in one buffer.
#[derive(Default)]
pub(super) struct Buffer {
    pub start: usize,
    /// The distance between neighbours along each axis.
    pub strides: [usize; 5],
    /// The greatest extents of its tensors.
    extents: [usize; 4],
    /// From the phase that first writes it to the last that reads it, which is the end.
    lifetime: Range<usize>,
    /// How each task that touches it deals out its threads.
    orders: Vec<Order>,
}

/// The work memory of a block.
pub(super) struct Storage {
    buffers: Vec<Buffer>,
    /// The buffer of each tensor that has one.
    homes: Vec<Option<usize>>,
    /// The number of values in all.
    pub len: usize,
}

/// Whether strides are padded to avoid bank conflicts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Padding {
    None,
    Banks,
}

impl Storage {
    pub fn new(schedule: &Schedule, elements: usize, padding: Padding) -> Self {
        let mut storage =
            Self { buffers: Vec::new(), homes: vec![None; schedule.tensors.len()], len: 0 };
        let lifetimes = schedule.lifetimes();
        for (phase, works) in schedule.phases.iter().enumerate() {
            works.iter().for_each(|work| storage.assign(schedule, &lifetimes, phase, work));
        }
        for index in 0..storage.buffers.len() {
            let (earlier, [buffer, ..]) = storage.buffers.split_at_mut(index) else {
                unreachable!()
            };
            let is_like = |other: &&Buffer| {
                (other.extents, &other.orders) == (buffer.extents, &buffer.orders)
            };
            buffer.strides = match (padding, earlier.iter().find(is_like)) {
                (_, Some(other)) => other.strides,
                (Padding::None, _) => buffer.padded(elements, [0; 3]),
                (Padding::Banks, _) => buffer.best_strides(elements),
            };
            buffer.start = buffer.first_fit(earlier);
            storage.len = storage.len.max(buffer.place().end);
        }
        storage
    }

    /// The buffer of a tensor, unless it stays in registers.
    pub fn buffer(&self, tensor: usize) -> Option<&Buffer> {
        self.homes[tensor].map(|home| &self.buffers[home])
    }

    /// Finds a buffer for each tensor that `work` hands on.
    fn assign(
        &mut self,
        schedule: &Schedule,
        lifetimes: &[Range<usize>],
        phase: usize,
        work: &Work,
    ) {
        let order = match work {
            Work::Task(task) => Some(&task.spread),
            Work::Contraction(_) => None,
        };
        let (mut read, mut vacated) = (Vec::new(), Vec::new());
        for access in schedule.accesses(work) {
            for tensor in access.reads {
                if let (Some(home), Some(order)) = (self.homes[tensor], order)
                    && lifetimes[tensor].start < phase
                    && !read.contains(&tensor)
                {
                    read.push(tensor);
                    self.buffers[home].orders.push(order.clone());
                    vacated.extend((lifetimes[tensor].end == phase).then_some(home));
                }
            }
            for tensor in access.writes.into_iter().filter(|&tensor| !lifetimes[tensor].is_empty())
            {
                let extents = schedule.tensors[tensor].extents;
                let home = self.take(&mut vacated, extents, phase);
                let buffer = &mut self.buffers[home];
                buffer.extents = union(buffer.extents, extents);
                buffer.lifetime.end = lifetimes[tensor].end;
                buffer.orders.extend(order.cloned());
                self.homes[tensor] = Some(home);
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

    /// The turns that shared memory takes to serve a request, on average; 1 if there is no conflict.
    pub fn conflicts(&self) -> f64 {
        let total: f64 = self.buffers.iter().map(|buffer| buffer.conflicts(buffer.strides)).sum();
        if self.buffers.is_empty() { 1.0 } else { total / self.buffers.len() as f64 }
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

    /// The strides with some values left unused after each row, plane and element.
    fn padded(&self, elements: usize, [row, plane, element]: [usize; 3]) -> [usize; 5] {
        let y = self.extents[0] + row;
        let z = y * self.extents[1] + plane;
        let e = z * self.extents[2] + element;
        [1, y, z, e * elements, e]
    }

    /// Searches the paddings, giving up a fifth more room for a twentieth fewer conflicts.
    fn best_strides(&self, elements: usize) -> [usize; 5] {
        let choices = |extent: usize, most| if extent > 1 { 0..most } else { 0..1 };
        let [_, rows, planes, components] = self.extents;
        let mut best = (f64::INFINITY, [0; 5]);
        for row in choices(rows, 3) {
            for plane in choices(planes, BANKS) {
                for element in choices(elements * components, BANKS) {
                    let strides = self.padded(elements, [row, plane, element]);
                    let room = (strides[ELEMENT] as f64).sqrt().sqrt();
                    if room < best.0 && room * self.conflicts(strides) < best.0 {
                        best = (room * self.conflicts(strides), strides);
                    }
                }
            }
        }
        best.1
    }

    fn conflicts(&self, strides: [usize; 5]) -> f64 {
        let mut distinct: Vec<(&Order, f64)> = Vec::new();
        let mut turns_of = |order| match distinct.iter().find(|(other, _)| *other == order) {
            Some(&(_, turns)) => turns,
            None => distinct.push_mut((order, turns(order, strides))).1,
        };
        let total: f64 = self.orders.iter().map(&mut turns_of).sum();
        if self.orders.is_empty() { 1.0 } else { total / self.orders.len() as f64 }
    }
}

/// The mean over a task's requests of the most threads that want one bank.
fn turns(order: &Order, strides: [usize; 5]) -> f64 {
    let threads = order.iter().map(|(_, extent)| extent).product::<usize>().min(SAMPLE);
    let (mut indices, mut address, mut total) = ([0; 5], 0, 0);
    for first in (0..threads).step_by(BANKS) {
        let (mut wants, mut most) = ([0; BANKS], 0);
        for _ in first..threads.min(first + BANKS) {
            wants[address % BANKS] += 1;
            most = most.max(wants[address % BANKS]);
            for &(axis, extent) in order {
                (indices[axis], address) = (indices[axis] + 1, address + strides[axis]);
                if indices[axis] < extent {
                    break;
                }
                (indices[axis], address) = (0, address - extent * strides[axis]);
            }
        }
        total += most;
    }
    f64::from(total) / threads.div_ceil(BANKS) as f64
}
