//! The entries behind one run of every element's nodes, laid out for generated code.
//!
//! Each batch has a base entry and a pattern: its lanes' offsets from that base, then any masks and
//! coefficients, a byte for each node and lane. Batches with equal patterns share one, so on a mesh
//! with any regularity few offsets are read from memory.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use quadrille_device::Restriction;
use quadrille_device::plugin::parallel::{self, Classes};
use quadrille_device::plugin::{Addressing, Nodal, Transform};
use rustc_hash::FxHashMap;

use super::BLOCK;
use super::runs::Runs;
use crate::program::WORD;

/// A window of fewer nodes is made again sooner than it is found.
const FEWEST_SHARED: usize = 1 << 12;

/// What has an offset of its own in each lane. Nodes that share one are a node stride apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slots {
    Nodes,
    /// Lines of nodes in the first direction.
    Lines,
    Elements,
    /// Nothing, since no node has an entry.
    None,
}

pub(crate) struct Window {
    pub restriction: Restriction,
    first: usize,
    shape: [usize; 3],
    pub lanes: usize,
    pub slots: Slots,
    /// The nodes that the tables hold before the run and after it: 1 if a transform mixes neighbours.
    pub margin: usize,
    /// The bytes in an offset.
    pub width: u8,
    /// Where in a pattern the mask of the nodes that are not constrained starts.
    pub free: Option<usize>,
    /// Likewise for the nodes that have a prescribed value.
    pub given: Option<usize>,
    /// Likewise for the transform: a sign mask, or three coefficients for each node.
    pub transform: Option<usize>,
    /// The bytes in a pattern.
    pub size: usize,
    pub patterns: Vec<u8>,
    /// The length of each pattern's list of entries, which has one in most cache lines that it reaches.
    pub lines: usize,
    lists: Vec<u32>,
    /// Each batch's base entry and pattern.
    batches: Vec<(usize, usize)>,
    /// What each pattern reaches, if offsets have 4 bytes.
    runs: Runs,
}

/// The distinct patterns of some consecutive batches.
#[derive(Default)]
struct Part {
    patterns: Vec<u8>,
    hashes: Vec<u64>,
    /// Each batch's base entry, and its pattern among these.
    batches: Vec<(usize, usize)>,
}

/// The windows that are in use, so that plans on the same offsets share them.
static WINDOWS: Mutex<Vec<Weak<Window>>> = Mutex::new(Vec::new());

impl Window {
    /// The window for a run of a field's nodes. It is made on the threads of the caller's pool.
    pub fn get(nodal: &Nodal, first: usize, shape: [usize; 3], lanes: usize) -> Arc<Self> {
        if nodal.restriction.elements() * nodal.restriction.nodes() < FEWEST_SHARED {
            return Arc::new(Self::new(nodal, first, shape, lanes));
        }
        let windows = || WINDOWS.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |window: &Arc<Self>| {
            let has_unused_mask = window.given.is_some() && nodal.prescribed.is_none();
            window.lanes == lanes && !has_unused_mask && window.serves(nodal, first, shape)
        };
        let known = windows().iter().filter_map(Weak::upgrade).find(fits);
        known.unwrap_or_else(|| {
            let window = Arc::new(Self::new(nodal, first, shape, lanes));
            let mut windows = windows();
            windows.retain(|window| window.strong_count() > 0);
            windows.push(Arc::downgrade(&window));
            window
        })
    }

    fn new(nodal: &Nodal, first: usize, shape: [usize; 3], lanes: usize) -> Self {
        let addressing = nodal.restriction.addressing();
        let margin = usize::from(matches!(addressing.transform, Some(Transform::Tridiagonal(_))));
        let is_narrow = u32::try_from(nodal.restriction.vector_len()).is_ok();
        let mut window = Self {
            restriction: nodal.restriction.clone(),
            first,
            shape,
            lanes,
            slots: Slots::None,
            margin,
            width: if is_narrow { 4 } else { 8 },
            free: None,
            given: None,
            transform: None,
            size: 0,
            patterns: Vec::new(),
            lines: 0,
            lists: Vec::new(),
            runs: Runs::default(),
            batches: Vec::new(),
        };
        if let Some(stand_in) = window.some_entry(0..nodal.restriction.elements()) {
            window.slots = window.choose_slots();
            window.lay_out(nodal.prescribed.is_some());
            window.find_patterns(stand_in);
            window.list_lines();
        }
        window
    }

    /// Whether this is the window for that run of that field's nodes.
    pub fn serves(&self, nodal: &Nodal, first: usize, shape: [usize; 3]) -> bool {
        let key = |restriction: &Restriction| {
            let a = restriction.addressing();
            let transform = a.transform.map(|transform| match transform {
                Transform::Signs(signs) => Arc::as_ptr(signs).addr(),
                Transform::Tridiagonal(rows) => Arc::as_ptr(rows).addr(),
            });
            let sizes = [
                restriction.elements(),
                restriction.nodes(),
                restriction.components(),
                restriction.vector_len(),
            ];
            let strides = [a.first, a.element_stride, a.node_stride, a.component_stride];
            (a.offsets.map(Arc::as_ptr), transform, sizes, strides)
        };
        let has_masks = nodal.prescribed.is_none() || self.free.is_some() == self.given.is_some();
        has_masks
            && (first, shape, key(&nodal.restriction))
                == (self.first, self.shape, key(&self.restriction))
    }

    /// A batch's base in bytes, and the addresses of its pattern and of its list of lines.
    pub fn record(&self, batch: usize) -> [usize; 3] {
        let (base, pattern) = self.batches.get(batch).copied().unwrap_or_default();
        let list = &self.lists[pattern * self.lines..];
        [
            base * WORD,
            self.patterns[pattern * self.size..].as_ptr() as usize,
            list.as_ptr() as usize,
        ]
    }

    /// The number of slots, and the nodes in each.
    fn division(&self) -> (usize, usize) {
        let nodes = self.shape.iter().product::<usize>() + 2 * self.margin;
        match self.slots {
            Slots::Nodes => (nodes, 1),
            Slots::Lines => (nodes / self.shape[0], self.shape[0]),
            Slots::Elements => (1, nodes),
            Slots::None => (0, 0),
        }
    }

    /// The element's node at a place in the tables. A margin that it lacks repeats its end.
    fn node(&self, place: usize) -> usize {
        (self.first + place).saturating_sub(self.margin).min(self.restriction.nodes() - 1)
    }

    /// From an element and a node to the entry of its first component, if it has one.
    fn entries(&self) -> impl Fn(usize, usize) -> Option<usize> {
        let restriction = &self.restriction;
        let a = self.restriction.addressing();
        let reach = (restriction.components() - 1).saturating_mul(a.component_stride);
        let end = restriction.vector_len().saturating_sub(reach);
        let nodes = restriction.nodes();
        let offsets = a.offsets.map(|offsets| offsets.as_slice());
        move |element, node| {
            let number = offsets.map_or(node, |offsets| {
                (offsets[element * nodes + node] & !Addressing::CONSTRAINED) as usize
            });
            let start = a.first + element * a.element_stride;
            Some(start.saturating_add(number.saturating_mul(a.node_stride)))
                .filter(|&entry| entry < end)
        }
    }

    fn some_entry(&self, mut elements: Range<usize>) -> Option<usize> {
        let entry = self.entries();
        let nodes = self.restriction.nodes();
        elements.find_map(|element| (0..nodes).find_map(|node| entry(element, node)))
    }

    fn choose_slots(&self) -> Slots {
        let addressing = self.restriction.addressing();
        let entry = self.entries();
        let line = self.shape[0];
        let nodes = self.shape.iter().product::<usize>();
        let is_run = |element, start| {
            let step = |n: usize| Some(entry(element, start)? + n * addressing.node_stride);
            step(0).is_some() && (1..line).all(|n| entry(element, start + n) == step(n))
        };
        let starts = || (self.first..self.first + nodes).step_by(line);
        match addressing.offsets {
            _ if self.margin > 0 => Slots::Nodes,
            None => Slots::Elements,
            _ if (0..self.restriction.elements()).all(|e| starts().all(|n| is_run(e, n))) => {
                Slots::Lines
            }
            _ => Slots::Nodes,
        }
    }

    fn lay_out(&mut self, is_prescribed: bool) {
        let addressing = self.restriction.addressing();
        let (slots, nodes) = self.division();
        let mut size = slots * self.lanes * usize::from(self.width);
        let mut table = |is_needed: bool, bytes: usize| {
            let start = size;
            size += usize::from(is_needed) * bytes * slots * nodes * self.lanes;
            is_needed.then_some(start)
        };
        self.free = table(addressing.constrained, 1);
        self.given = table(addressing.constrained && is_prescribed, 1);
        self.transform = table(addressing.transform.is_some(), 1 + 2 * self.margin);
        self.size = size;
    }

    fn batches_per_task(&self) -> usize {
        parallel::TASK.div_ceil(self.division().0 * self.lanes)
    }

    fn find_patterns(&mut self, stand_in: usize) {
        let count = self.restriction.elements().div_ceil(self.lanes);
        let tasks = parallel::ranges(count, self.batches_per_task());
        let parts = parallel::map(tasks, |batches| self.patterns_of(batches, stand_in));
        let found = Vec::from_iter(parts.iter().flat_map(|part| part.patterns.chunks(self.size)));
        let hashes = Vec::from_iter(parts.iter().flat_map(|part| &part.hashes).copied());
        let Classes { mut numbers, mut firsts } =
            Classes::of(&hashes, usize::MAX).expect("there is no limit");
        // Two patterns may have one hash.
        for (index, number) in (0..).zip(&mut numbers) {
            let first = firsts[*number as usize];
            if first != index && found[first as usize] != found[index as usize] {
                *number = firsts.len() as u32;
                firsts.push(index);
            }
        }
        self.patterns = parallel::zeroed(firsts.len() * self.size);
        parallel::for_each_row(&mut self.patterns, self.size, |number, pattern| {
            pattern.copy_from_slice(found[firsts[number] as usize]);
        });
        self.batches.reserve_exact(count);
        let mut numbers = &numbers[..];
        for part in &parts {
            self.batches
                .extend(part.batches.iter().map(|&(base, own)| (base, numbers[own] as usize)));
            numbers = &numbers[part.hashes.len()..];
        }
    }

    fn patterns_of(&self, batches: Range<usize>, stand_in: usize) -> Part {
        let mut part = Part::default();
        let mut known = FxHashMap::<u64, usize>::default();
        let mut pattern = vec![0; self.size];
        let (slots, nodes) = self.division();
        let places = Vec::from_iter((0..slots * nodes).map(|place| self.node(place)));
        let leaders = Vec::from_iter(places.iter().copied().step_by(nodes));
        let mut entries = vec![0; slots * self.lanes];
        let elements =
            batches.start * self.lanes..self.restriction.elements().min(batches.end * self.lanes);
        let mut stand_in = self.some_entry(elements.clone()).unwrap_or(stand_in);
        for start in elements.step_by(self.lanes) {
            self.fill_entries(start, &leaders, &mut entries, &mut stand_in);
            let base = entries.iter().copied().min().unwrap_or(0);
            if self.width == 4 {
                for (bytes, entry) in pattern.as_chunks_mut().0.iter_mut().zip(&entries) {
                    *bytes = ((entry - base) as u32).to_ne_bytes();
                }
            } else {
                for (bytes, entry) in pattern.as_chunks_mut().0.iter_mut().zip(&entries) {
                    *bytes = ((entry - base) as u64).to_ne_bytes();
                }
            }
            self.fill_bytes(start, &places, &mut pattern);
            let hash = parallel::hash(&pattern);
            let next = part.hashes.len();
            let index = known.entry(hash).or_insert(next);
            if part.patterns.get(*index * self.size..(*index + 1) * self.size) != Some(&pattern) {
                part.patterns.extend_from_slice(&pattern);
                part.hashes.push(hash);
                *index = next;
            }
            part.batches.push((base, *index));
        }
        part
    }

    /// The element in a lane of the batch that begins with `start`.
    fn element(&self, start: usize, lane: usize) -> usize {
        if start + lane < self.restriction.elements() { start + lane } else { start }
    }

    /// `leaders` are the first nodes of the slots. One that has no entry is masked, and borrows the latest one seen.
    fn fill_entries(
        &self,
        start: usize,
        leaders: &[usize],
        entries: &mut [usize],
        stand_in: &mut usize,
    ) {
        let entry = self.entries();
        for lane in 0..self.lanes {
            let element = self.element(start, lane);
            for (slot, &node) in leaders.iter().enumerate() {
                *stand_in = entry(element, node).unwrap_or(*stand_in);
                entries[slot * self.lanes + lane] = *stand_in;
            }
        }
    }

    /// Writes the masks and coefficients. `places` holds the node at each place of the tables.
    fn fill_bytes(&self, start: usize, places: &[usize], pattern: &mut [u8]) {
        let addressing = self.restriction.addressing();
        let entry = self.entries();
        let lanes = self.lanes;
        let nodes = self.restriction.nodes();
        let mask = |is_set: bool| if is_set { u8::MAX } else { 0 };
        if let Some(free) = self.free {
            pattern[free..][..places.len() * lanes].fill(u8::MAX);
        }
        if let Some(given) = self.given {
            pattern[given..][..places.len() * lanes].fill(0);
        }
        for lane in 0..lanes {
            let element = self.element(start, lane);
            let own = element * nodes..(element + 1) * nodes;
            let places = || places.iter().copied().enumerate();
            if let (Some(free), Some(offsets)) = (self.free, addressing.offsets) {
                let offsets = &offsets[own.clone()];
                for (place, node) in
                    places().filter(|&(_, node)| offsets[node] >= Addressing::CONSTRAINED)
                {
                    pattern[free + place * lanes + lane] = 0;
                    if let Some(given) = self.given {
                        pattern[given + place * lanes + lane] =
                            mask(entry(element, node).is_some());
                    }
                }
            }
            match (self.transform, addressing.transform) {
                (Some(to), Some(Transform::Signs(signs))) => {
                    for (place, node) in places() {
                        pattern[to + place * lanes + lane] = mask(signs[own.start + node] < 0);
                    }
                }
                (Some(to), Some(Transform::Tridiagonal(rows))) => {
                    for (place, node) in places() {
                        for (band, &coefficient) in rows[own.start + node].iter().enumerate() {
                            pattern[to + (3 * place + band) * lanes + lane] = coefficient as u8;
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Gives `visit` runs that cover the entries of a pattern: their starts, from its base, and their lengths.
    fn visit_pattern(&self, pattern: usize, mut visit: impl FnMut(usize, usize)) {
        let addressing = self.restriction.addressing();
        let (slots, nodes) = self.division();
        let mut steps = [
            (addressing.node_stride, nodes),
            (addressing.component_stride, self.restriction.components()),
        ];
        steps.sort_unstable();
        let mut len = 1;
        for (stride, count) in &mut steps {
            if *stride == len {
                len *= std::mem::replace(count, 1);
            }
        }
        let width = usize::from(self.width);
        for bytes in
            self.patterns[pattern * self.size..][..slots * self.lanes * width].chunks_exact(width)
        {
            let offset = match *bytes {
                [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]) as usize,
                _ => u64::from_ne_bytes(bytes.try_into().expect("offsets have 4 or 8 bytes"))
                    as usize,
            };
            for outer in 0..steps[1].1 {
                for inner in 0..steps[0].1 {
                    visit(offset + outer * steps[1].0 + inner * steps[0].0, len);
                }
            }
        }
    }

    /// Gives `visit` ranges of the blocks that a batch reaches. They may overlap.
    pub fn visit_blocks(&self, batch: usize, mut visit: impl FnMut(Range<usize>)) {
        let Some(&(base, pattern)) = self.batches.get(batch) else { return };
        let mut visit =
            |first: usize, last: usize| visit((base + first) / BLOCK..(base + last) / BLOCK + 1);
        if self.width != 4 {
            return self.visit_pattern(pattern, |start, len| visit(start, start + len - 1));
        }
        for &(first, last) in self.runs.get(pattern) {
            visit(first as usize, last as usize);
        }
    }

    /// Every list is cut or padded to a little over the usual length.
    fn list_lines(&mut self) {
        if self.width != 4 {
            return;
        }
        let count = self.patterns.len() / self.size;
        self.runs = Runs::of(count, self.batches_per_task(), |pattern, merger| {
            self.visit_pattern(pattern, |start, len| {
                merger.add(start as u32, (start + len - 1) as u32)
            });
        });
        let lengths = parallel::from_fn(count, |pattern| self.runs.cover(pattern).count());
        let mut lengths = Vec::from_iter(self.batches.iter().map(|&(_, pattern)| lengths[pattern]));
        self.lines = *lengths.select_nth_unstable(self.batches.len() * 3 / 4).1;
        self.lists = parallel::zeroed(count * self.lines);
        parallel::for_each_row(&mut self.lists, self.lines, |pattern, list| {
            list.fill(self.runs.get(pattern)[0].0);
            for (entry, line) in list.iter_mut().zip(self.runs.cover(pattern)) {
                *entry = line;
            }
        });
    }
}
