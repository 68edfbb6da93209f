//! The state of a trace, and how it follows writes.
//!
//! A twin's values are `Copy`, so reads are invisible to the tracer; writes all pass through
//! [`Tracer::assign`]. Each write puts a leaf with a *new* cell into the place, so that earlier
//! copies keep their value, and is logged in the innermost [`OpenRegion`] under the place's address.
//!
//! That lets the tracer change what a place holds without touching it, by changing its latest cell:
//! back to the old value when an arm ends, to the merged value after an `if`, and to a loop variable
//! before a loop's body. No list of variables is needed, and writes through references, in helpers
//! and in closures are all alike. A copy of a changed cell cannot be in use, since it was made
//! within the frame that has ended, and could only have left it by another write.
//!
//! Addresses are only compared. A place that outlives a frame has its address to itself throughout;
//! entries for places that do not may be wrong, but nothing reads them, and they are pruned.

use std::cell::RefCell;
use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_ir::{Binary, Builder, Failure, Scalar, Type, Unary, Value};
use rustc_hash::FxHashMap;

use super::flow::{Arm, Flow};
use super::seal::Seal;
use super::twin::subslice::SlicedArray;

/// How many scalar values a trace may make, folded ones included. A run-time index counts as one
/// for each value that it chooses among.
const BUDGET: usize = 4_000_000;

thread_local! {
    static CURRENT: RefCell<Option<Tracer>> = const { RefCell::new(None) };
}

/// A traced scalar: the index of a cell of the current trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf(u32);

impl Leaf {
    /// Fills a value that is built only to learn its layout.
    pub(crate) const UNUSED: Self = Self(u32::MAX);

    pub(crate) fn constant(scalar: Scalar) -> Self {
        with(|tracer| tracer.make(|builder| builder.constant(scalar)))
    }

    pub(crate) fn known(self) -> Option<Scalar> {
        with(|tracer| {
            let value = tracer.value(self);
            tracer.builder.known(value)
        })
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        compute([self], |builder, [a]| builder.unary(op, a))
    }

    pub(crate) fn binary(self, op: Binary, other: Self) -> Self {
        compute([self, other], |builder, [a, b]| builder.binary(op, a, b))
    }

    pub(crate) fn select(self, a: Self, b: Self) -> Self {
        compute([self, a, b], |builder, [condition, a, b]| builder.select(condition, a, b))
    }

    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// The leaf for an operation on the values of `leaves`.
pub(crate) fn compute<const N: usize>(
    leaves: [Leaf; N],
    operation: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Leaf {
    with(|tracer| {
        let values = leaves.map(|leaf| tracer.value(leaf));
        tracer.make(|builder| operation(builder, values))
    })
}

/// Runs `action` on this thread's tracer.
pub(crate) fn with<R>(action: impl FnOnce(&mut Tracer) -> R) -> R {
    CURRENT.with_borrow_mut(|current| action(current.as_mut().expect("a twin runs within a trace")))
}

/// Runs `twin` with `tracer` as this thread's tracer, and hands it back.
pub(crate) fn record<R>(tracer: Tracer, twin: impl FnOnce() -> R) -> (Tracer, R) {
    struct Restore(Option<Tracer>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _outer = Restore(CURRENT.replace(Some(tracer)));
    let result = twin();
    (CURRENT.take().expect("inner traces restore the tracer"), result)
}

/// The current value of the leaves that name it.
pub(super) struct LeafCell {
    /// `None` until something is assigned.
    pub value: Option<Value>,
    pub ty: Type,
    /// The variable that holds it.
    pub name: Option<Arc<str>>,
}

/// What a write is logged under.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The address of a leaf in the twin's memory.
    Place(usize),
    /// The address of a shared reference, and the number of a leaf of what it refers to.
    Referent(usize, usize),
    /// A cell of the tracer's own, which is updated in place.
    Variable(Leaf),
}

/// The net effect of a frame on one place.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub key: Key,
    /// What the place held when the frame began, and its value then.
    pub replaced: Leaf,
    pub before: Option<Value>,
    /// What it holds now.
    pub latest: Leaf,
}

/// A point in a trace, which tells what came before it from what came after.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    nodes: usize,
    pub cells: usize,
    pub spent: usize,
}

/// An arm, or a pass through a loop's body, that is being traced.
pub(super) struct OpenRegion {
    pub start: Mark,
    pub writes: Vec<Write>,
    index: FxHashMap<Key, usize>,
    /// For the second arm of a branch: the condition, and the first arm.
    pub first_arm: Option<(Value, Arm)>,
}

/// A place that stands for the element of an array that a run-time index picks.
pub(super) struct Proxy {
    pub born: Mark,
    /// Each element's address and cell, and whether it is the one.
    pub targets: Vec<(usize, Leaf, Value)>,
}

pub(crate) struct Tracer {
    pub(crate) builder: Builder,
    /// The QFunction that failures are reported for.
    pub(super) function: Arc<str>,
    pub(super) cells: Vec<LeafCell>,
    /// How much of the budget has gone.
    pub(super) spent: usize,
    pub(super) frames: Vec<OpenRegion>,
    pub(super) proxies: FxHashMap<usize, Proxy>,
    pub(super) sliced_arrays: Vec<SlicedArray>,
    pub(super) flow: Flow,
    /// For each scope, whether an exit has named it.
    pub(super) targeted: Vec<bool>,
    /// The variable that holds the first failure at this point, or 0.
    pub(super) status: Leaf,
    /// Whether a loop has been recorded that only its own condition ends.
    pub(super) has_open_loop: bool,
    /// The innermost code that may write only to its own variables.
    pub(super) seal: Option<Seal>,
    /// The twins that are running, outermost first.
    pub(super) calls: Vec<&'static str>,
    /// Why the trace has been given up. From then on no arm or loop runs, so the twin soon returns.
    pub(super) fault: Option<Error>,
}

impl Tracer {
    pub(crate) fn new(builder: Builder, function: Arc<str>) -> Self {
        let mut tracer = Self {
            builder,
            function,
            cells: Vec::new(),
            spent: 0,
            frames: Vec::new(),
            proxies: FxHashMap::default(),
            sliced_arrays: Vec::new(),
            flow: Flow::default(),
            targeted: Vec::new(),
            status: Leaf::UNUSED,
            has_open_loop: false,
            seal: None,
            calls: Vec::new(),
            fault: None,
        };
        tracer.status = tracer.make(|builder| builder.int(0));
        tracer
    }

    /// The function that has been recorded.
    pub(crate) fn finish(mut self) -> Result<quadrille_ir::Function> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let status = self.value(self.status);
        self.builder.fail_on(Some(status));
        Ok(self.builder.finish())
    }

    /// Gives the trace up, blaming the twin that is running.
    pub(super) fn give_up(&mut self, reason: &str) {
        let function = self.calls.last().copied().unwrap_or(&self.function).to_string();
        self.fault.get_or_insert(Error::translation(function, reason.into()));
    }

    pub(super) fn cell(&mut self, leaf: Leaf) -> &mut LeafCell {
        &mut self.cells[leaf.0 as usize]
    }

    pub(super) fn spend(&mut self, values: usize) {
        self.spent += values;
        if self.spent > BUDGET && self.fault.is_none() {
            self.give_up(&format!(
                "it unrolls to more than {BUDGET} values; use smaller arrays, \
                 or take the bounds of its loops from a parameter"
            ));
        }
    }

    pub(super) fn new_cell(&mut self, value: Option<Value>, ty: Type) -> Leaf {
        self.spend(1);
        self.cells.push(LeafCell { value, ty, name: None });
        Leaf(self.cells.len() as u32 - 1)
    }

    /// A leaf for the value that `operation` gives.
    pub(crate) fn make(&mut self, operation: impl FnOnce(&mut Builder) -> Value) -> Leaf {
        let value = operation(&mut self.builder);
        self.new_cell(Some(value), self.builder.ty(value))
    }

    /// A leaf's value. Only a point that has already failed can read one that is not yet assigned.
    pub(crate) fn value(&mut self, leaf: Leaf) -> Value {
        let LeafCell { value, ty, .. } = *self.cell(leaf);
        self.or_zero(value, ty)
    }

    pub(super) fn or_zero(&mut self, value: Option<Value>, ty: Type) -> Value {
        value.unwrap_or_else(|| self.builder.constant(Scalar::from_word(ty, 0)))
    }

    /// Changes what a leaf stands for, without logging it.
    pub(super) fn set(&mut self, leaf: Leaf, value: Option<Value>) {
        let cell = &mut self.cells[leaf.0 as usize];
        cell.value = value;
        if let (Some(value), Some(name)) = (value, &cell.name) {
            self.builder.name(value, name);
        }
    }

    /// The leaf that the place at `address`, which holds `old`, must hold for it to have `value`.
    pub(super) fn assign(&mut self, address: usize, old: Leaf, value: Option<Value>) -> Leaf {
        let latest = self.renew(address, old);
        self.set(latest, value);
        self.forward(address, latest);
        latest
    }

    /// A leaf with the value of `old` that only the place at `address` holds.
    pub(super) fn renew(&mut self, address: usize, old: Leaf) -> Leaf {
        self.renew_as(Key::Place(address), old)
    }

    pub(super) fn renew_as(&mut self, key: Key, old: Leaf) -> Leaf {
        if let Key::Place(address) | Key::Referent(address, _) = key {
            self.check_seal(address, old.0 as usize);
        }
        let LeafCell { value, ty, ref name } = *self.cell(old);
        let name = name.clone();
        let latest = self.new_cell(value, ty);
        self.cell(latest).name = name;
        self.log(Write { key, replaced: old, before: value, latest });
        latest
    }

    /// Writes to a cell of which there is no other copy.
    pub(super) fn update(&mut self, key: Key, leaf: Leaf, value: Option<Value>) {
        let before = self.cell(leaf).value;
        self.log(Write { key, replaced: leaf, before, latest: leaf });
        self.set(leaf, value);
    }

    /// Passes a write to a proxy on to the elements that it stands for.
    fn forward(&mut self, address: usize, leaf: Leaf) {
        let Some(targets) = self.proxies.get(&address).map(|proxy| proxy.targets.clone()) else {
            return;
        };
        let new = self.value(leaf);
        for (address, element, is_picked) in targets {
            let old = self.value(element);
            let value = self.builder.select(is_picked, new, old);
            self.update(Key::Place(address), element, Some(value));
            self.forward(address, element);
        }
    }

    pub(super) fn log(&mut self, write: Write) {
        let Some(frame) = self.frames.last_mut() else { return };
        let index = *frame.index.entry(write.key).or_insert(frame.writes.len());
        match frame.writes.get_mut(index) {
            Some(earlier) if earlier.latest == write.replaced => earlier.latest = write.latest,
            // The address belonged to a variable that has since gone.
            Some(earlier) => *earlier = write,
            None => frame.writes.push(write),
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark {
            nodes: self.builder.function().nodes().len(),
            cells: self.cells.len(),
            spent: self.spent,
        }
    }

    pub(super) fn push_frame(&mut self, first_arm: Option<(Value, Arm)>) {
        let start = self.mark();
        let index = FxHashMap::default();
        self.frames.push(OpenRegion { start, writes: Vec::new(), index, first_arm });
    }

    pub(super) fn pop_frame(&mut self) -> OpenRegion {
        self.frames.pop().expect("frames are closed in the order in which they were opened")
    }

    /// Whether `value` can be used outside the regions that began at `start`.
    pub(super) fn is_visible(&self, value: Value, start: Mark) -> bool {
        value.index() < start.nodes || self.builder.known(value).is_some()
    }

    /// Whether the place that was written may have existed at `start`.
    pub(super) fn may_predate(&self, write: &Write, start: Mark) -> bool {
        let born = match write.key {
            Key::Variable(leaf) => Some(leaf.0 as usize + 1),
            Key::Referent(..) => None,
            Key::Place(address) => self.proxies.get(&address).map(|proxy| proxy.born.cells),
        };
        born.is_none_or(|cells| cells <= start.cells)
            && write.before.is_none_or(|value| value.index() < start.nodes)
    }

    /// Makes the point fail with `status`, unless that is 0 or the point has already failed.
    pub(super) fn fail_with(&mut self, status: Value) {
        if self.builder.known(status) != Some(Scalar::Int(0)) {
            let earlier = self.value(self.status);
            let is_fine = self.is_fine();
            let first = self.builder.select(is_fine, status, earlier);
            self.update(Key::Variable(self.status), self.status, Some(first));
        }
    }

    /// The status that stands for `message`.
    pub(super) fn failure(&mut self, message: &str) -> Value {
        self.builder.failure(Failure { function: self.function.clone(), message: message.into() })
    }

    /// Whether the point has not failed so far.
    pub(super) fn is_fine(&mut self) -> Value {
        let status = self.value(self.status);
        let zero = self.builder.int(0);
        self.builder.binary(Binary::Eq, status, zero)
    }
}
