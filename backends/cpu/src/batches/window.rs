//! The entries behind one run of every element's nodes, laid out for generated code.
//!
//! Each batch has a base entry and a pattern: its lanes' offsets from that base, then any masks and
//! coefficients, a byte for each node and lane. Batches with equal patterns share one, so on a mesh
//! with any regularity few offsets are read from memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use quadrille_device::Restriction;
use quadrille_device::plugin::{Addressing, Nodal, Transform};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::BLOCK;
use crate::program::WORD;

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
}

impl Window {
    pub fn new(nodal: &Nodal, first: usize, shape: [usize; 3], lanes: usize) -> Self {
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
            batches: Vec::new(),
        };
        if let Some(stand_in) = window.some_entry() {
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
            let sizes = [restriction.nodes(), restriction.components(), restriction.vector_len()];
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

    fn some_entry(&self) -> Option<usize> {
        let entry = self.entries();
        let nodes = self.restriction.nodes();
        (0..self.restriction.elements())
            .find_map(|element| (0..nodes).find_map(|node| entry(element, node)))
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

    fn find_patterns(&mut self, mut stand_in: usize) {
        let mut patterns = Vec::new();
        let mut batches = Vec::new();
        let mut known = FxHashMap::<u64, usize>::default();
        let mut pattern = vec![0; self.size];
        let mut entries = vec![0; self.division().0 * self.lanes];
        for start in (0..self.restriction.elements()).step_by(self.lanes) {
            self.fill_entries(start, &mut entries, &mut stand_in);
            let base = entries.iter().copied().min().unwrap_or(0);
            for (bytes, entry) in pattern.chunks_exact_mut(self.width.into()).zip(&entries) {
                match self.width {
                    4 => bytes.copy_from_slice(&((entry - base) as u32).to_ne_bytes()),
                    _ => bytes.copy_from_slice(&((entry - base) as u64).to_ne_bytes()),
                }
            }
            if self.free.or(self.transform).is_some() {
                self.fill_bytes(start, &mut pattern);
            }
            let next = patterns.len() / self.size;
            let index = known.entry(FxBuildHasher.hash_one(&pattern)).or_insert(next);
            if patterns.get(*index * self.size..(*index + 1) * self.size) != Some(&pattern) {
                patterns.extend_from_slice(&pattern);
                *index = next;
            }
            batches.push((base, *index));
        }
        patterns.shrink_to_fit();
        (self.patterns, self.batches) = (patterns, batches);
    }

    /// The element in a lane of the batch that begins with `start`.
    fn element(&self, start: usize, lane: usize) -> usize {
        if start + lane < self.restriction.elements() { start + lane } else { start }
    }

    /// A node that has no entry is masked, and borrows the latest one seen.
    fn fill_entries(&self, start: usize, entries: &mut [usize], stand_in: &mut usize) {
        let entry = self.entries();
        let (slots, nodes) = self.division();
        for lane in 0..self.lanes {
            let element = self.element(start, lane);
            for slot in 0..slots {
                *stand_in = entry(element, self.node(slot * nodes)).unwrap_or(*stand_in);
                entries[slot * self.lanes + lane] = *stand_in;
            }
        }
    }

    fn fill_bytes(&self, start: usize, pattern: &mut [u8]) {
        let addressing = self.restriction.addressing();
        let entry = self.entries();
        let lanes = self.lanes;
        let (slots, nodes) = self.division();
        let mask = |is_set: bool| if is_set { u8::MAX } else { 0 };
        for lane in 0..lanes {
            let element = self.element(start, lane);
            for place in 0..slots * nodes {
                let node = self.node(place);
                let at = place * lanes + lane;
                let index = element * self.restriction.nodes() + node;
                let is_free =
                    addressing.offsets.is_none_or(|all| all[index] < Addressing::CONSTRAINED);
                if let Some(free) = self.free {
                    pattern[free + at] = mask(is_free);
                }
                if let Some(given) = self.given {
                    pattern[given + at] = mask(!is_free && entry(element, node).is_some());
                }
                match (self.transform, addressing.transform) {
                    (Some(to), Some(Transform::Signs(signs))) => {
                        pattern[to + at] = mask(signs[index] < 0)
                    }
                    (Some(to), Some(Transform::Tridiagonal(rows))) => {
                        for (band, &coefficient) in rows[index].iter().enumerate() {
                            pattern[to + (3 * place + band) * lanes + lane] = coefficient as u8;
                        }
                    }
                    _ => {}
                }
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

    /// Gives `visit` each block that a batch reaches, perhaps many times.
    pub fn visit_blocks(&self, batch: usize, mut visit: impl FnMut(usize)) {
        if let Some(&(base, pattern)) = self.batches.get(batch) {
            self.visit_pattern(pattern, |start, len| {
                for block in (base + start) / BLOCK..(base + start + len).div_ceil(BLOCK) {
                    visit(block);
                }
            });
        }
    }

    /// Every list is cut or padded to a little over the usual length.
    fn list_lines(&mut self) {
        if self.width != 4 {
            return;
        }
        let mut runs = Vec::new();
        let list = |pattern| {
            runs.clear();
            self.visit_pattern(pattern, |start, len| {
                runs.push((start as u32, (start + len - 1) as u32))
            });
            cover(&mut runs)
        };
        let lists: Vec<_> = (0..self.patterns.len() / self.size).map(list).collect();
        let mut lengths: Vec<_> =
            self.batches.iter().map(|&(_, pattern)| lists[pattern].len()).collect();
        self.lines = *lengths.select_nth_unstable(self.batches.len() * 3 / 4).1;
        for mut list in lists {
            list.resize(self.lines, list[0]);
            self.lists.extend(list);
        }
    }
}

/// Entries that between them lie in every cache line of some inclusive runs, however those are aligned.
fn cover(runs: &mut [(u32, u32)]) -> Vec<u32> {
    const STEP: u32 = BLOCK as u32;
    runs.sort_unstable();
    let mut entries = Vec::new();
    let mut runs = runs.iter().copied().peekable();
    while let Some((start, mut last)) = runs.next() {
        while let Some((_, further)) = runs.next_if(|&(next, _)| next <= last.saturating_add(STEP))
        {
            last = last.max(further);
        }
        entries.extend((start..last).step_by(BLOCK).chain([last]));
    }
    entries
}
