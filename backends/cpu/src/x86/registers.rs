//! Allocating vector registers in one walk, evicting the value whose next use is farthest.
//!
//! Constants and most loads are left in memory until they are used, and then often become memory
//! operands. No register is live across the ends of a loop.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Isa;
use super::lifetime::Scopes;
use crate::program::{Address, Node, Op, Pointer, Program, Scope, Value, WORD};

/// Memory that holds a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Vector(Address),
    /// One word, which stands for every lane.
    Word(Address),
}

impl Place {
    pub fn address(self) -> Address {
        let (Self::Vector(address) | Self::Word(address)) = self;
        address
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Register(u8),
    Memory(Place),
}

/// An operation with its registers. At most one operand is in memory: the second of a binary
/// operation or a select, or any of the others'. A multiply-add's result replaces one of its operands.
#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub op: Op,
    pub result: u8,
    pub operands: SmallVec<[Operand; 4]>,
    pub temporaries: [u8; 2],
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Move { to: u8, from: Operand },
    Run(Instruction),
}

impl Step {
    pub fn op(&self) -> Option<Op> {
        match self {
            Self::Move { .. } => None,
            Self::Run(instruction) => Some(instruction.op),
        }
    }
}

const NEVER: usize = usize::MAX;

#[derive(Clone, Default)]
struct State {
    /// The positions of the uses that are still to come, the last first.
    uses: SmallVec<[u32; 4]>,
    /// The position until which its memory must stay as it is.
    expiry: usize,
    register: Option<u8>,
    place: Option<Place>,
}

impl State {
    fn next_use(&self) -> usize {
        self.uses.last().map_or(NEVER, |&position| position as usize)
    }
}

struct Allocator<'a> {
    program: &'a mut Program,
    isa: Isa,
    position: usize,
    states: Vec<State>,
    registers: Vec<Option<Value>>,
    /// A bit for each register that the current operation needs.
    locked: u32,
    /// Spill slots, each with the position after which it is free.
    slots: Vec<(Address, usize)>,
    /// The registers at the beginning of each open [`Scope::When`].
    skipped: Vec<Vec<Option<Value>>>,
    steps: Vec<Step>,
}

pub(super) fn allocate(program: &mut Program, isa: Isa) -> Vec<Step> {
    let order = program.order.clone();
    let mut scopes = Scopes::new(order.iter().map(|&value| Some(program[value].op)));
    let states = analyse(program, &mut scopes);
    let mut allocator = Allocator {
        registers: vec![None; program.target.registers],
        program,
        isa,
        position: 0,
        states,
        locked: 0,
        slots: Vec::new(),
        skipped: Vec::new(),
        steps: Vec::with_capacity(order.len()),
    };
    for (position, &value) in order.iter().enumerate() {
        (allocator.position, allocator.locked) = (position, 0);
        allocator.visit(value, &scopes);
    }
    allocator.steps
}

/// Finds each value's uses, and leaves in memory every load that is not overwritten while it is needed.
fn analyse(program: &Program, scopes: &mut Scopes) -> Vec<State> {
    let mut states = vec![State::default(); program.nodes.len()];
    let mut definitions = vec![0; program.nodes.len()];
    for (position, &value) in program.order.iter().enumerate() {
        definitions[value.index()] = position;
        for operand in &program[value].operands {
            let state = &mut states[operand.index()];
            let until = scopes.needed_until(definitions[operand.index()], position);
            state.expiry = state.expiry.max(until);
        }
        scopes.pass(position, program[value].op);
    }
    let mut next_stores = FxHashMap::default();
    for (position, &value) in program.order.iter().enumerate().rev() {
        for operand in &program[value].operands {
            states[operand.index()].uses.push(position as u32);
        }
        let state = &mut states[value.index()];
        match program[value].op {
            Op::Store(address) => drop(next_stores.insert(address, position)),
            Op::Load(address) if next_stores.get(&address).is_none_or(|&at| at >= state.expiry) => {
                state.place = Some(Place::Vector(address));
            }
            Op::Broadcast(address) => state.place = Some(Place::Word(address)),
            _ => {}
        }
    }
    states
}

impl Allocator<'_> {
    fn state(&mut self, value: Value) -> &mut State {
        &mut self.states[value.index()]
    }

    fn visit(&mut self, value: Value, scopes: &Scopes) {
        let node = self.program[value].clone();
        match node.op {
            _ if self.state(value).place.is_some() => {}
            Op::Constant(bits) => self.state(value).place = Some(self.constant(bits)),
            Op::Load(address) => {
                let to = self.vacate();
                self.steps.push(Step::Move { to, from: Operand::Memory(Place::Vector(address)) });
                self.assign(value, to);
            }
            Op::Begin(Scope::When) => {
                self.save_those_used_after(scopes.end_of(self.position));
                self.run(value, node);
                self.skipped.push(self.registers.clone());
            }
            Op::End(Scope::When) => {
                let skipped = self.skipped.pop().expect("scopes nest");
                self.forget(|register, value| skipped[register] != Some(value));
                self.run(value, node);
            }
            Op::Begin(_) | Op::End(_) => {
                if matches!(node.op, Op::Begin(_)) {
                    self.save_those_used_after(self.position);
                }
                self.run(value, node);
                self.forget(|_, _| true);
            }
            _ => self.run(value, node),
        }
    }

    /// Adds a constant to the data. AVX2 has no operands that broadcast, so it gets a whole vector.
    fn constant(&mut self, bits: u64) -> Place {
        let copies = if self.isa == Isa::Avx2 { self.program.target.lanes } else { 1 };
        let start = self.program.data.len().next_multiple_of(copies);
        self.program.data.resize(start + copies, bits);
        let address = Address { pointer: Pointer::DATA, offset: 0 }.plus(start * WORD);
        if copies == 1 { Place::Word(address) } else { Place::Vector(address) }
    }

    fn run(&mut self, value: Value, mut node: Node) {
        let folded = self.choose_memory_operand(&mut node);
        for operand in &node.operands {
            self.locked |=
                self.states[operand.index()].register.map_or(0, |register| 1 << register);
        }
        let mut operands = SmallVec::new();
        for (index, &operand) in node.operands.iter().enumerate() {
            operands.push(match self.state(operand).place {
                Some(place) if folded == Some(index) => Operand::Memory(place),
                _ => Operand::Register(self.fetch(operand)),
            });
        }
        let mut instruction = Instruction { op: node.op, result: 0, operands, temporaries: [0; 2] };
        let temporaries = match node.op {
            Op::Gather(_) | Op::Scatter(..) => 2,
            Op::Lookup(_) => 1,
            _ => 0,
        };
        for temporary in 0..temporaries {
            instruction.temporaries[temporary] = self.vacate();
        }
        let freed = self.consume(&node.operands);
        if node.op.has_result() {
            instruction.result = match (node.op, freed) {
                (Op::Lookup(_), _) => self.vacate(),
                (_, Some(register)) => register,
                (Op::Fused(_), None) => self.copy_of_an_operand(&mut instruction.operands),
                (_, None) => self.vacate(),
            };
            self.assign(value, instruction.result);
        }
        self.steps.push(Step::Run(instruction));
    }

    /// The operand, if any, that is better read from memory than loaded for its later uses.
    fn choose_memory_operand(&self, node: &mut Node) -> Option<usize> {
        let candidates: &[usize] = match node.op {
            Op::Unary(_) => &[0],
            Op::Binary(op) if op.commutes() => &[0, 1],
            Op::Binary(_) | Op::Select => &[1],
            Op::Fused(_) => &[2, 0, 1],
            _ => &[],
        };
        let reuse = |&index: &usize| {
            let state = &self.states[node.operands[index].index()];
            let after = state.uses.len().checked_sub(2).map_or(NEVER, |at| state.uses[at] as usize);
            let can_fold = self.isa == Isa::Avx512 || matches!(state.place, Some(Place::Vector(_)));
            (state.register.is_none() && can_fold && after > self.position)
                .then_some((after, index))
        };
        let (reuse, index) = candidates.iter().filter_map(reuse).max_by_key(|&(after, _)| after)?;
        let is_expendable = |held: &Option<Value>| {
            held.map(|value| &self.states[value.index()])
                .is_none_or(|state| state.place.is_some() && state.next_use() > reuse)
        };
        if reuse != NEVER && self.registers.iter().filter(|held| is_expendable(held)).count() > 1 {
            return None;
        }
        if matches!(node.op, Op::Binary(_)) {
            node.operands.swap(index, 1);
            return Some(1);
        }
        Some(index)
    }

    /// Moves past a use of each operand, and gives the register of the last that is no longer needed.
    fn consume(&mut self, operands: &[Value]) -> Option<u8> {
        let mut freed = None;
        for &operand in operands {
            let state = self.state(operand);
            state.uses.pop();
            if state.uses.is_empty()
                && let Some(register) = state.register.take()
            {
                self.registers[usize::from(register)] = None;
                freed = Some(register);
            }
        }
        freed
    }

    /// A register that a multiply-add may overwrite, when all its operands are needed again.
    fn copy_of_an_operand(&mut self, operands: &mut [Operand]) -> u8 {
        let in_memory = operands.iter().position(|operand| matches!(operand, Operand::Memory(_)));
        let to = self.vacate();
        let from = std::mem::replace(&mut operands[in_memory.unwrap_or(2)], Operand::Register(to));
        self.steps.push(Step::Move { to, from });
        to
    }

    fn assign(&mut self, value: Value, register: u8) {
        if !self.state(value).uses.is_empty() {
            self.registers[usize::from(register)] = Some(value);
            self.state(value).register = Some(register);
        }
    }

    /// The register that holds `value`, which is loaded if need be.
    fn fetch(&mut self, value: Value) -> u8 {
        self.state(value).register.unwrap_or_else(|| {
            let to = self.vacate();
            let place = self.state(value).place.expect("a live value is somewhere");
            self.steps.push(Step::Move { to, from: Operand::Memory(place) });
            self.assign(value, to);
            to
        })
    }

    /// Empties and locks a register. A value that needs no store counts as twice as far away.
    fn vacate(&mut self) -> u8 {
        let mut best = 0;
        let mut farthest = 0;
        for register in 0..self.registers.len() {
            let distance = match self.registers[register] {
                _ if self.locked >> register & 1 == 1 => continue,
                None => NEVER,
                Some(value) => {
                    let state = &self.states[value.index()];
                    (state.next_use() - self.position + 1) << u32::from(state.place.is_some())
                }
            };
            if distance > farthest {
                (best, farthest) = (register, distance);
            }
            if distance == NEVER {
                break;
            }
        }
        if let Some(value) = self.registers[best] {
            self.save(value);
            self.state(value).register = None;
        }
        self.registers[best] = None;
        self.locked |= 1 << best;
        best as u8
    }

    /// Makes sure that a value in a register is in memory too.
    fn save(&mut self, value: Value) {
        let State { place: None, register: Some(register), expiry, .. } = *self.state(value) else {
            return;
        };
        let free = self.slots.iter().position(|&(_, until)| until < self.position);
        let slot = free.unwrap_or_else(|| {
            let vector = self.program.target.vector();
            let offset = self.program.frame.next_multiple_of(vector);
            self.program.frame = offset + vector;
            self.slots.push((Address::frame(offset), 0));
            self.slots.len() - 1
        });
        self.slots[slot].1 = expiry;
        let address = self.slots[slot].0;
        self.state(value).place = Some(Place::Vector(address));
        let operands = SmallVec::from_slice(&[Operand::Register(register)]);
        let store =
            Instruction { op: Op::Store(address), result: 0, operands, temporaries: [0; 2] };
        self.steps.push(Step::Run(store));
    }

    fn save_those_used_after(&mut self, position: usize) {
        for value in self.registers.clone().into_iter().flatten() {
            if self.state(value).expiry > position {
                self.save(value);
            }
        }
    }

    fn forget(&mut self, is_lost: impl Fn(usize, Value) -> bool) {
        for (register, held) in self.registers.iter_mut().enumerate() {
            if let Some(value) = held.take_if(|value| is_lost(register, *value)) {
                self.states[value.index()].register = None;
            }
        }
    }
}
