//! Branches, early exits and failure.
//!
//! The IR has no jumps, so an exit is a flag. When some paths through a branch have exited and
//! others have not, what follows is recorded in a *guard*: the second arm of a branch on those
//! flags, which stays open until the exit's target, or the enclosing arm, ends.

use quadrille_ir::{Binary, Region, Scalar, Type, Unary, Value};
use rustc_hash::FxHashMap;

use super::missing::Host;
use super::traceable::{Leaves, Traced, leaves, undefined};
use super::tracer::{Key, Mark, Tracer, Write, with};
use super::twin::compare::Bool;

/// How many times one function may be running before it is taken to be recursive. A closure can
/// lead back into the helper that calls it, so once is too few.
const MOST_NESTED_CALLS: usize = 6;

/// Where the paths through the current frame have gone.
#[derive(Default)]
pub(super) struct Flow {
    /// Whether every path has exited or failed.
    pub is_dead: bool,
    /// The scopes that are being left, each with the condition under which it is.
    pub exits: Vec<(usize, Value)>,
}

/// An arm that has been traced, and whose writes have been undone.
pub(super) struct Arm {
    start: Mark,
    region: Region,
    /// Each write, with the value that it left.
    writes: Vec<(Write, Option<Value>)>,
    flow: Flow,
}

/// A value of each arm, `None` where it does not matter.
type Pair = (Option<Value>, Option<Value>);

impl Tracer {
    fn open_arm(&mut self, first_arm: Option<(Value, Arm)>) {
        self.builder.open();
        self.push_frame(first_arm);
    }

    /// Ends the innermost frame. Gives its arm, and the arm that came before it, if any.
    fn close_arm(&mut self) -> (Arm, Option<(Value, Arm)>) {
        let frame = self.pop_frame();
        let mut writes = Vec::new();
        for write in frame.writes {
            if self.may_predate(&write, frame.start) {
                let after = std::mem::replace(&mut self.cell(write.latest).value, write.before);
                writes.push((write, after));
            }
        }
        let region = self.builder.close(Vec::new());
        let flow = std::mem::take(&mut self.flow);
        (Arm { start: frame.start, region, writes, flow }, frame.first_arm)
    }

    /// Ends second arms, merging each with its first, until `depth` frames are left.
    pub(super) fn close_to(&mut self, depth: usize) {
        while self.frames.len() > depth {
            let (otherwise, first) = self.close_arm();
            let (condition, then) = first.expect("only a second arm can be left open");
            self.merge(condition, then, otherwise);
        }
    }

    fn merge(&mut self, condition: Value, then: Arm, otherwise: Arm) {
        let writes = pair_writes(&then, &otherwise);
        let mut scopes: Vec<_> =
            then.flow.exits.iter().chain(&otherwise.flow.exits).map(|e| e.0).collect();
        scopes.sort_unstable();
        scopes.dedup();
        let mut pairs: Vec<_> =
            writes.iter().map(|&(write, pair)| (pair, self.cell(write.latest).ty)).collect();
        for &scope in &scopes {
            pairs.push((
                (self.flag(&then.flow, scope), self.flag(&otherwise.flow, scope)),
                Type::Bool,
            ));
        }
        self.flow.is_dead = then.flow.is_dead && otherwise.flow.is_dead;
        let mut merged = self.emit_branch(condition, then, otherwise, &pairs).into_iter();
        for ((write, _), value) in writes.into_iter().zip(&mut merged) {
            self.set(write.latest, value);
            self.log(write);
        }
        self.flow.exits = scopes.into_iter().zip(merged.flatten()).collect();
    }

    /// Whether an arm leaves `scope`. That does not matter for one that always fails.
    fn flag(&mut self, flow: &Flow, scope: usize) -> Option<Value> {
        match flow.exits.iter().find(|exit| exit.0 == scope) {
            Some(&(_, flag)) => Some(flag),
            None if flow.is_dead && flow.exits.is_empty() => None,
            None => Some(self.builder.bool(false)),
        }
    }

    /// Records the branch, and gives the merged value of each pair. Only what an arm has computed
    /// becomes a result of the `if`; the rest is a select, which can fold.
    fn emit_branch(
        &mut self,
        condition: Value,
        mut then: Arm,
        mut otherwise: Arm,
        pairs: &[(Pair, Type)],
    ) -> Vec<Option<Value>> {
        let mut slots = FxHashMap::default();
        let mut chosen = Vec::new();
        for &((a, b), ty) in pairs {
            let is_outer = a.is_none_or(|a| self.is_visible(a, then.start))
                && b.is_none_or(|b| self.is_visible(b, otherwise.start));
            chosen.push((!is_outer).then(|| {
                let a = self.or_zero(a, ty);
                let b = self.or_zero(b, ty);
                *slots.entry((a, b)).or_insert_with(|| {
                    then.region.results.push(a);
                    otherwise.region.results.push(b);
                    then.region.results.len() - 1
                })
            }));
        }
        let results = if slots.is_empty() {
            Vec::new()
        } else if then.region.statements.is_empty() {
            let opposite = self.builder.unary(Unary::Not, condition);
            self.builder.branch(opposite, otherwise.region, then.region)
        } else {
            self.builder.branch(condition, then.region, otherwise.region)
        };
        let merge = |(&(pair, _), slot): (&(Pair, Type), Option<usize>)| match (slot, pair) {
            (Some(slot), _) => Some(results[slot]),
            (None, (Some(a), Some(b))) => Some(self.builder.select(condition, a, b)),
            (None, (a, b)) => a.or(b),
        };
        pairs.iter().zip(chosen).map(merge).collect()
    }

    /// Whether any of `exits` is taken.
    pub(super) fn any(&mut self, exits: &[(usize, Value)]) -> Value {
        let none = self.builder.bool(false);
        exits.iter().fold(none, |any, &(_, flag)| self.builder.binary(Binary::Or, any, flag))
    }

    /// Opens a guard if some paths have exited and others go on.
    pub(super) fn resume(&mut self) {
        if self.flow.is_dead || self.flow.exits.is_empty() {
            return;
        }
        let mut exits = std::mem::take(&mut self.flow.exits);
        let has_left = self.any(&exits);
        if let [(_, flag)] = &mut exits[..] {
            *flag = self.builder.bool(true);
        }
        let flow = Flow { is_dead: true, exits };
        match self.builder.known(has_left) {
            Some(Scalar::Bool(true)) => self.flow = flow,
            Some(_) => {}
            None => {
                let left =
                    Arm { start: self.mark(), region: Region::default(), writes: Vec::new(), flow };
                self.open_arm(Some((has_left, left)));
            }
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.flow.is_dead && self.fault.is_none()
    }
}

/// The net effect of two arms on each place, with the value that each leaves there.
fn pair_writes(then: &Arm, otherwise: &Arm) -> Vec<(Write, Pair)> {
    let mut writes: Vec<_> =
        then.writes.iter().map(|&(write, after)| (write, (after, write.before))).collect();
    let index: FxHashMap<_, _> =
        writes.iter().enumerate().map(|(i, (write, _))| (write.key, i)).collect();
    for &(write, after) in &otherwise.writes {
        match index.get(&write.key).map(|&i| &mut writes[i]) {
            Some((first, pair)) if first.latest == write.replaced => {
                (first.latest, pair.1) = (write.latest, after);
            }
            _ => writes.push((write, (write.before, after))),
        }
    }
    writes
}

/// A two-way branch. The twin calls `then`, `otherwise` and `end`, in that order, and runs an arm
/// after each of the first two that gives true.
pub struct Branch {
    condition: Value,
    known: Option<bool>,
    /// The number of frames around the branch.
    depth: usize,
    /// Whether the first arm always exits, so that the second can serve as the guard.
    stays_open: bool,
}

impl Branch {
    pub fn new(condition: Bool) -> Self {
        with(|tracer| {
            let condition = tracer.value(condition.0);
            let known = tracer.builder.known(condition).map(|known| known == Scalar::Bool(true));
            Self { condition, known, depth: tracer.frames.len(), stays_open: false }
        })
    }

    pub fn then(&mut self) -> bool {
        with(|tracer| {
            if self.known.is_none() {
                tracer.open_arm(None);
            }
            tracer.fault.is_none() && self.known != Some(false)
        })
    }

    pub fn otherwise(&mut self) -> bool {
        with(|tracer| {
            if self.known.is_none() && tracer.fault.is_none() {
                tracer.close_to(self.depth + 1);
                let (then, _) = tracer.close_arm();
                self.stays_open = then.flow.is_dead && !then.flow.exits.is_empty();
                tracer.open_arm(Some((self.condition, then)));
            }
            tracer.fault.is_none() && self.known != Some(true)
        })
    }

    /// Whether any path goes on past the branch.
    pub fn end(self) -> bool {
        with(|tracer| {
            if self.known.is_none() && !self.stays_open && tracer.fault.is_none() {
                tracer.close_to(self.depth);
                tracer.resume();
            }
            tracer.is_alive()
        })
    }
}

/// Something that an exit can leave: a function, a labelled block, a loop or one iteration.
#[derive(Clone, Copy)]
pub struct Scope {
    pub(super) id: usize,
    /// The number of frames around it.
    depth: usize,
}

impl Scope {
    pub fn open() -> Self {
        with(|tracer| {
            tracer.targeted.push(false);
            Self { id: tracer.targeted.len() - 1, depth: tracer.frames.len() }
        })
    }

    /// Makes the current path leave the scope.
    pub fn exit(&self) {
        with(|tracer| {
            tracer.targeted[self.id] = true;
            tracer.flow = Flow { is_dead: true, exits: vec![(self.id, tracer.builder.bool(true))] };
        });
    }

    /// Gathers the paths that left the scope. Says whether any path goes on past it.
    pub fn close(self) -> bool {
        with(|tracer| {
            if tracer.targeted[self.id] && tracer.fault.is_none() {
                tracer.close_to(self.depth);
                if let Some(index) = tracer.flow.exits.iter().position(|exit| exit.0 == self.id) {
                    tracer.flow.exits.remove(index);
                    tracer.flow.is_dead = false;
                }
                tracer.resume();
            }
            tracer.is_alive()
        })
    }

    /// Closes a function's scope. Its caller goes on even if every path has failed.
    pub fn close_function(self) {
        self.close();
        with(|tracer| tracer.flow.is_dead = false);
    }
}

/// What a [`Join`] can hold. Were `T` the implementing type, rustc would suggest borrowing a `&mut` again.
#[diagnostic::on_unimplemented(
    message = "a branch, a loop or an early `return` in a QFunction cannot give this kind of value",
    label = "not a number, an array, a struct, a range or a shared reference",
    note = "a `&mut` cannot be chosen at run time; assign inside each arm: `if c {{ a = x }} else {{ b = x }}`",
    note = "nor can a closure, an iterator, or a range within another value; use it inside each arm"
)]
pub trait Joins<T> {
    fn blank() -> T;

    fn leaves(value: &T) -> Leaves;
}

#[diagnostic::do_not_recommend]
impl<T: Traced> Joins<T> for Host {
    fn blank() -> T {
        undefined()
    }

    fn leaves(value: &T) -> Leaves {
        leaves(value)
    }
}

/// The value of a construct that several paths can give: a branch, a loop or a function.
pub struct Join<T> {
    variables: T,
    /// Kept so that only `new` has a bound, and a value of the wrong kind is reported once.
    leaves: fn(&T) -> Leaves,
}

impl<T> Join<T> {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self
    where
        Host: Joins<T>,
    {
        Self { variables: Host::blank(), leaves: Host::leaves }
    }

    pub fn set(&self, value: T) {
        update((self.leaves)(&self.variables), (self.leaves)(&value));
    }

    pub fn get(self) -> T {
        self.variables
    }
}

fn update(variables: Leaves, values: Leaves) {
    with(|tracer| {
        for (variable, value) in variables.into_iter().zip(values) {
            let value = tracer.cell(value).value;
            tracer.update(Key::Variable(variable), variable, value);
        }
    });
}

/// `panic!`: the point fails, and this path ends.
pub fn fail(message: &str) {
    with(|tracer| {
        let status = tracer.failure(message);
        tracer.fail_with(status);
        tracer.flow.is_dead = true;
    });
}

/// `assert!`: the point fails unless `condition` holds. It computes on, with values that mean
/// nothing, which is harmless because every operation is total and loops stop on a failure.
pub fn require(condition: Bool, message: &str) {
    with(|tracer| {
        let condition = tracer.value(condition.0);
        if tracer.builder.known(condition) != Some(Scalar::Bool(true)) {
            let zero = tracer.builder.int(0);
            let failure = tracer.failure(message);
            let status = tracer.builder.select(condition, zero, failure);
            tracer.fail_with(status);
        }
    });
}

/// Marks a twin as running. It has no `Drop`, which would give every call in a twin a landing pad
/// and slow the user's build.
pub struct Call(());

impl Call {
    pub fn enter(name: &'static str) -> Self {
        const REASON: &str = "it calls itself through other functions; write a loop instead";
        let nested = with(|tracer| {
            let nested = tracer.calls.iter().filter(|&&call| call == name).count();
            tracer.calls.push(name);
            if nested == MOST_NESTED_CALLS {
                tracer.give_up(REASON);
            }
            nested
        });
        // Giving up stops every branch, so only a recursion with no way out gets this far.
        assert!(nested < 2 * MOST_NESTED_CALLS, "cannot translate `{name}`: {REASON}");
        Self(())
    }

    pub fn leave<T>(self, result: T) -> T {
        self.pop();
        result
    }

    fn pop(self) {
        with(|tracer| tracer.calls.pop());
    }
}
