//! Giving general registers to the pointers and loop counters that are used most, and words of the
//! frame to the rest.

use iced_x86::Register;

use super::lifetime::Scopes;
use super::registers::{Operand, Step};
use crate::program::{Address, Count, Counter, Op, Pointer, Program, Scope, WORD};

pub(super) const FRAME: Register = Register::RBX;
pub(super) const DATA: Register = Register::RBP;
/// Registers that no step keeps anything in.
pub(super) const SCRATCH: [Register; 2] = [Register::RAX, Register::RCX];

const AVAILABLE: [Register; 11] = {
    use Register::{R8, R9, R10, R11, R12, R13, R14, R15, RDI, RDX, RSI};
    [RDX, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15]
};

/// The guess at the passes of a loop whose count is not known.
const TYPICAL_PASSES: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Location {
    Register(Register),
    Frame(Address),
    /// Of the null pointer, and of those that are not needed.
    Nowhere,
}

pub(super) struct Locations {
    /// The pointers' locations, and then the counters'.
    locations: Vec<Location>,
    pointers: usize,
}

impl Locations {
    pub fn pointer(&self, pointer: Pointer) -> Location {
        self.locations[pointer.index()]
    }

    pub fn counter(&self, counter: Counter) -> Location {
        self.locations[self.pointers + counter.index()]
    }
}

/// When a pointer or counter is live, and how often it is used.
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    end: usize,
    weight: f64,
}

pub(super) fn allocate(program: &mut Program, steps: &[Step]) -> Locations {
    let spans = spans(program, steps);
    let mut locations = vec![Location::Nowhere; spans.len()];
    locations[Pointer::FRAME.index()] = Location::Register(FRAME);
    locations[Pointer::DATA.index()] = Location::Register(DATA);
    let derived = Pointer::NULL.index() + 1..spans.len();
    let mut wanted: Vec<_> = derived.filter(|&item| spans[item].weight > 0.0).collect();
    wanted.sort_by(|&a, &b| spans[b].weight.total_cmp(&spans[a].weight));
    let mut taken: [Vec<Span>; AVAILABLE.len()] = Default::default();
    for item in wanted {
        let span = spans[item];
        let is_clear = |other: &Span| other.end < span.start || span.end < other.start;
        locations[item] = if let Some(free) = taken.iter().position(|all| all.iter().all(is_clear))
        {
            taken[free].push(span);
            Location::Register(AVAILABLE[free])
        } else {
            program.frame += WORD;
            Location::Frame(Address::frame(program.frame - WORD))
        };
    }
    Locations { locations, pointers: program.pointers.len() }
}

fn spans(program: &Program, steps: &[Step]) -> Vec<Span> {
    let mut spans = vec![Span::default(); program.pointers.len() + program.counters];
    let mut scopes = Scopes::new(steps.iter().map(Step::op));
    let cursors = program.cursors();
    let mut frequencies = vec![1.0];
    let mut used = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let frequency = frequencies[frequencies.len() - 1];
        let operands = match step {
            Step::Move { from, .. } => std::slice::from_ref(from),
            Step::Run(instruction) => &instruction.operands,
        };
        for operand in operands {
            if let Operand::Memory(place) = operand {
                used.push(place.address().pointer);
            }
        }
        let mut weight = frequency;
        used.extend(step.op().into_iter().flat_map(Op::pointers).flatten());
        match step.op() {
            Some(Op::Locate(pointer)) => {
                used.extend(program.pointers[pointer.index()].sources().into_iter().flatten());
                spans[pointer.index()] = Span { start: position, end: position, weight };
            }
            Some(Op::Begin(Scope::Repeat(counter, count))) => {
                let passes = if let Count::Fixed(n) = count { n as f64 } else { TYPICAL_PASSES };
                frequencies.push(frequency * passes);
                let end = scopes.end_of(position);
                let span = Span { start: position, end, weight: 2.0 * frequency * passes };
                spans[program.pointers.len() + counter.index()] = span;
                for &(cursor, parent, _) in &cursors[counter.index()] {
                    spans[cursor.index()] = span;
                    used.push(parent);
                }
            }
            Some(Op::End(Scope::Repeat(..))) => drop(frequencies.pop()),
            Some(Op::Gather(_) | Op::Scatter(..)) => weight *= program.target.lanes as f64,
            _ => {}
        }
        for pointer in used.drain(..) {
            let span = &mut spans[pointer.index()];
            span.end = span.end.max(scopes.needed_until(span.start, position));
            span.weight += weight;
        }
        if let Some(op) = step.op() {
            scopes.pass(position, op);
        }
    }
    spans
}
