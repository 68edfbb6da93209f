//! Loops.
//!
//! A loop is unrolled for as long as it is known to go on, so that counters and indices fold. An
//! iteration that turns out to have a data-dependent exit is rolled back, and the rest becomes one
//! loop of the IR. Its variables are the places that the body writes, which only running the body
//! reveals: so the body is recorded again until a pass writes no place that the last one did not.

use quadrille_ir::{self, Binary, Scalar, Type, Unary, Value};
use rustc_hash::FxHashMap;

use super::flow::{Branch, Flow, Scope};
use super::tracer::{Key, Mark, Tracer, Write, with};
use super::twin::compare::{Bool, lt};
use super::twin::integer::{Int, int};
use super::twin::sequence::{Pass, Sequence};

/// The most iterations that are unrolled, and the most values that they may make.
const MOST_ITERATIONS: usize = 4096;
const MOST_VALUES: usize = 100_000;

/// How the body of a `for` loop uses its variable, which decides what unrolling gains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Unused,
    Read,
    /// It indexes an array.
    Index,
    /// It is a `&mut` to an element, which only a known index can give.
    Borrow,
}

impl Counter {
    /// The longest loop that is unrolled, and the longest that is even if it may exit early.
    fn limits(self) -> (usize, usize) {
        match self {
            // Such a loop is an iteration, whose derivative needs it whole.
            Self::Unused => (16, 1),
            Self::Read => (64, 3),
            Self::Index => (MOST_ITERATIONS, 64),
            Self::Borrow => (usize::MAX, usize::MAX),
        }
    }
}

enum Phase {
    /// Between iterations.
    Ready,
    /// In an iteration that is kept whatever it does.
    Unrolling,
    /// In an iteration that is kept unless it may exit. Holds the number of frames around it.
    Trying(usize),
    Recording(Recording),
    Done,
}

/// A loop of any kind. The twin runs its body for as long as `begin` gives true, then calls `end`.
pub struct Loop {
    scope: Scope,
    iteration: Scope,
    stage: Phase,
    start: Mark,
    unrolled: usize,
    /// A `for` loop's length, if it is known.
    length: Option<usize>,
    counter: Counter,
    /// The variable that counts the items of a `for` loop.
    position: Int<usize>,
}

impl Loop {
    /// Starts a `loop` or a `while`.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let position = int(0_usize);
        let scope = Scope::open();
        let start = with(|tracer| tracer.mark());
        with(|tracer| tracer.cell(position.0).name = Some("iteration".into()));
        let stage = Phase::Ready;
        let counter = Counter::Index;
        Self { scope, iteration: scope, stage, start, unrolled: 0, length: None, counter, position }
    }

    /// Starts a `for` loop.
    pub fn over(sequence: &impl Sequence, counter: Counter) -> Self {
        Self::counted(sequence.traced_slots(), counter.max(sequence.counter()))
    }

    fn counted(len: Int<usize>, counter: Counter) -> Self {
        Self { length: len.known(), counter, ..Self::new() }
    }

    /// Ends the last run of the body, and says whether to run it again.
    pub fn begin(&mut self) -> bool {
        let is_alive = matches!(self.stage, Phase::Ready) || self.iteration.close();
        let stage = std::mem::replace(&mut self.stage, Phase::Done);
        self.stage = with(|tracer| match stage {
            _ if tracer.fault.is_some() => Phase::Done,
            Phase::Ready | Phase::Unrolling if is_alive => self.next_iteration(tracer),
            Phase::Trying(depth) => self.judge(tracer, depth),
            Phase::Recording(recording) => {
                // A range with no end has a length too, which no failed point may be left to count up to.
                let is_bounded = self.length.is_some_and(|length| u32::try_from(length).is_ok());
                recording.end_pass(tracer, self.scope, is_bounded)
            }
            _ => Phase::Done,
        });
        self.iteration = Scope::open();
        !matches!(self.stage, Phase::Done)
    }

    fn next_iteration(&mut self, tracer: &mut Tracer) -> Phase {
        if self.length == Some(self.unrolled) {
            return Phase::Done;
        }
        let (longest, longest_with_exits) = self.counter.limits();
        let is_long = self.length.unwrap_or(self.unrolled) > longest;
        let is_large = tracer.spent - self.start.spent > MOST_VALUES;
        self.unrolled += 1;
        if is_long || is_large && self.counter != Counter::Borrow {
            Recording::new(tracer).begin_pass(tracer)
        } else if self.length.is_some_and(|length| length <= longest_with_exits) {
            Phase::Unrolling
        } else {
            tracer.push_frame(None);
            Phase::Trying(tracer.frames.len() - 1)
        }
    }

    /// Keeps an iteration after which all paths agree, and rolls back any other.
    fn judge(&mut self, tracer: &mut Tracer, depth: usize) -> Phase {
        let is_guarded = tracer.frames.len() > depth + 1;
        tracer.close_to(depth + 1);
        let frame = tracer.pop_frame();
        if is_guarded && !tracer.flow.is_dead {
            tracer.flow = Flow::default();
            let mut recording = Recording::new(tracer);
            for write in frame.writes {
                recording.carry(tracer, write, frame.start);
            }
            return recording.begin_pass(tracer);
        }
        for write in frame.writes {
            tracer.log(write);
        }
        if tracer.flow.is_dead { Phase::Done } else { self.next_iteration(tracer) }
    }

    /// Leaves the loop unless `condition` holds, and says whether any path stays.
    pub fn proceed(&self, condition: Bool) -> bool {
        let mut branch = Branch::new(!condition);
        if branch.then() {
            self.exit();
        }
        branch.otherwise();
        branch.end()
    }

    /// The next item of a `for` loop, unless every path has left it.
    pub fn next<S: Sequence>(&self, sequence: &mut S) -> Option<S::Item> {
        sequence.at(self.advance(sequence.traced_slots())?, &mut Pass::new(self))
    }

    fn advance(&self, len: Int<usize>) -> Option<Int<usize>> {
        let index = self.position + int(0);
        self.proceed(lt(index, len)).then(|| {
            let variable = self.position.0;
            let next = (index + int(1)).0;
            with(|tracer| {
                let next = tracer.value(next);
                tracer.update(Key::Variable(variable), variable, Some(next));
            });
            index
        })
    }

    /// `break`.
    pub fn exit(&self) {
        self.scope.exit();
    }

    /// `continue`.
    pub fn skip(&self) {
        self.iteration.exit();
    }

    /// Whether any path goes on past the loop.
    pub fn end(self) -> bool {
        self.scope.close()
    }
}

/// A loop of the IR, whose variables are being discovered.
struct Recording {
    depth: usize,
    /// Where the current pass began.
    start: Mark,
    /// The places that the body is known to write.
    places: Vec<Write>,
    index: FxHashMap<Key, usize>,
    /// The loop variable of each, in the current pass.
    variables: Vec<Value>,
}

impl Recording {
    fn new(tracer: &Tracer) -> Self {
        let depth = tracer.frames.len();
        let start = tracer.mark();
        Self {
            depth,
            start,
            places: Vec::new(),
            index: FxHashMap::default(),
            variables: Vec::new(),
        }
    }

    /// Takes note of a write of the pass that began at `start`.
    fn carry(&mut self, tracer: &Tracer, write: Write, start: Mark) {
        match self.index.get(&write.key).map(|&index| &mut self.places[index]) {
            Some(place) if place.latest == write.replaced => place.latest = write.latest,
            None if tracer.may_predate(&write, start) => {
                self.index.insert(write.key, self.places.len());
                self.places.push(write);
            }
            // A variable of the body's own.
            _ => {}
        }
    }

    fn begin_pass(mut self, tracer: &mut Tracer) -> Phase {
        self.start = tracer.mark();
        self.variables.clear();
        for place in &self.places {
            let ty = tracer.cell(place.latest).ty;
            let variable = tracer.builder.carried(ty);
            tracer.set(place.latest, Some(variable));
            self.variables.push(variable);
        }
        tracer.builder.open();
        tracer.push_frame(None);
        Phase::Recording(self)
    }

    fn end_pass(mut self, tracer: &mut Tracer, scope: Scope, is_bounded: bool) -> Phase {
        tracer.close_to(self.depth + 1);
        for write in tracer.pop_frame().writes {
            self.carry(tracer, write, self.start);
        }
        let flow = std::mem::take(&mut tracer.flow);
        if self.places.len() > self.variables.len() {
            tracer.builder.close(Vec::new());
            return self.begin_pass(tracer);
        }
        let repeat = repeats(tracer, &flow, is_bounded);
        let (breaks, outer): (Vec<_>, Vec<_>) =
            flow.exits.iter().partition(|exit| exit.0 == scope.id);
        let exits = self.emit(tracer, repeat, &outer);
        tracer.flow = Flow { is_dead: breaks.is_empty() && !exits.is_empty(), exits };
        tracer.resume();
        Phase::Done
    }

    /// Records the loop. `exits` leave more than the loop, so their flags are handed out of it.
    fn emit(
        self,
        tracer: &mut Tracer,
        repeat: Value,
        exits: &[(usize, Value)],
    ) -> Vec<(usize, Value)> {
        let mut carried = self.variables;
        let mut initial = Vec::new();
        let mut next = Vec::new();
        for place in &self.places {
            let ty = tracer.cell(place.latest).ty;
            initial.push(tracer.or_zero(place.before, ty));
            next.push(tracer.value(place.latest));
        }
        for &(_, flag) in exits {
            carried.push(tracer.builder.carried(Type::Bool));
            initial.push(tracer.builder.bool(false));
            next.push(flag);
        }
        // A place that is only ever given its own value keeps what is known about it.
        let is_kept: Vec<_> = carried.iter().zip(&next).map(|(old, new)| old == new).collect();
        let body = tracer.builder.close(next);
        let mut results = tracer
            .builder
            .repeat(quadrille_ir::Loop { carried, initial, body, repeat })
            .into_iter();
        for ((place, is_kept), result) in self.places.into_iter().zip(is_kept).zip(&mut results) {
            tracer.set(place.latest, if is_kept { place.before } else { Some(result) });
            tracer.log(place);
        }
        exits.iter().map(|exit| exit.0).zip(results).collect()
    }
}

/// Whether the loop goes round again. A point that has failed holds values that mean nothing, and
/// must not keep it going.
fn repeats(tracer: &mut Tracer, flow: &Flow, is_bounded: bool) -> Value {
    let has_left = tracer.any(&flow.exits);
    let mut repeat = tracer.builder.unary(Unary::Not, has_left);
    if !is_bounded {
        tracer.has_open_loop = true;
        let is_fine = tracer.is_fine();
        repeat = tracer.builder.binary(Binary::And, repeat, is_fine);
    }
    if tracer.builder.known(repeat) == Some(Scalar::Bool(true)) {
        tracer.give_up("it has a loop that never ends; give the loop a way out");
    }
    repeat
}

/// Runs `body` on each item of `sequence`, for the library's own loops.
pub(super) fn for_each<S: Sequence>(mut sequence: S, mut body: impl FnMut(S::Item, &Loop)) {
    let mut repeat = Loop::over(&sequence, Counter::Index);
    while repeat.begin() {
        if let Some(item) = repeat.next(&mut sequence) {
            body(item, &repeat);
        }
    }
    repeat.end();
}
