//! Encoding the frame of a function: its entry and exit, loops, pointers, and calls back into Rust.

use std::mem::offset_of;

use iced_x86::Register::{R8, R9, R10, R11, R12, R13, R14, R15, RBP, RBX, RDI, RDX, RSI};
use iced_x86::{Code, Instruction as X86, Register};

use super::Isa;
use super::assembler::{Assembler, Label, in_frame};
use super::pointers::{DATA, FRAME, Location, Locations, SCRATCH};
use super::registers::{Instruction, Operand, Place, Step};
use crate::program::{
    Address, Count, Counter, Derivation, Header, MAX_LANES, Op, Pointer, Program, Scope, WORD,
};

const CALLEE_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];
const CALLER_SAVED: [Register; 7] = [RDX, RSI, RDI, R8, R9, R10, R11];

/// A call into Rust, which lies after the function's end, out of the usual path's way.
struct Detour<'a> {
    instruction: &'a Instruction,
    service: u32,
    entry: Label,
    exit: Label,
}

struct Control<'a> {
    out: Assembler,
    program: &'a Program,
    cursors: Vec<Vec<(Pointer, Pointer, usize)>>,
    /// The top and the exit of each open scope.
    open: Vec<(Label, Label)>,
    detours: Vec<Detour<'a>>,
}

pub(super) fn encode(
    program: &mut Program,
    isa: Isa,
    steps: &[Step],
    locations: Locations,
) -> Vec<u8> {
    let saved = program.frame.next_multiple_of(program.target.vector());
    program.frame = saved + program.target.registers * program.target.vector();
    let control_word = program.is_single.then(|| Address::frame(program.frame));
    program.frame += WORD * usize::from(program.is_single);
    let out = Assembler::new(isa, locations);
    let cursors = program.cursors();
    let mut control = Control { out, program, cursors, open: Vec::new(), detours: Vec::new() };
    for register in CALLEE_SAVED {
        control.out.emit(X86::with1(Code::Push_r64, register));
    }
    control.out.copy(FRAME, Location::Register(RDI));
    control.out.copy(DATA, Location::Register(RSI));
    if let Some(word) = control_word {
        control.out.flush_subnormals(word);
    }
    for step in steps {
        control.step(step);
    }
    if let Some(word) = control_word {
        control.out.keep_subnormals(word);
    }
    control.out.bare(Code::VEX_Vzeroupper);
    for register in CALLEE_SAVED.into_iter().rev() {
        control.out.emit(X86::with1(Code::Pop_r64, register));
    }
    control.out.bare(Code::Retnq);
    control.detours(Address::frame(saved));
    control.out.finish()
}

impl<'a> Control<'a> {
    fn step(&mut self, step: &'a Step) {
        let instruction = match step {
            Step::Move { to, from } => return self.out.fill(*to, *from),
            Step::Run(instruction) => instruction,
        };
        match instruction.op {
            Op::Locate(pointer) => self.locate(pointer),
            Op::Begin(scope) => self.begin(scope, instruction),
            Op::End(scope) => self.end(scope, instruction),
            Op::Serve { service, .. } => {
                let entry = self.out.label();
                let exit = self.out.label();
                self.out.test(instruction.operands[0]);
                self.out.jump(Code::Jne_rel32_64, entry);
                self.out.fill(instruction.result, instruction.operands[3]);
                self.out.bind(exit);
                self.detours.push(Detour { instruction, service, entry, exit });
            }
            Op::Prefetch { address, index } => {
                let line = match index {
                    Some(index) => {
                        let base = self.out.register(address.pointer, SCRATCH[1]);
                        self.out.indexed(base, address.offset, index, 4)
                    }
                    None => self.out.memory(address),
                };
                self.out.emit(X86::with1(Code::Prefetcht1_m8, line));
            }
            _ => self.out.vector(instruction),
        }
    }

    /// Gives `location` the value that `compute` leaves in the register that it is handed.
    fn set(&mut self, location: Location, compute: impl FnOnce(&mut Assembler, Register)) {
        match location {
            Location::Register(register) => compute(&mut self.out, register),
            Location::Frame(at) => {
                compute(&mut self.out, SCRATCH[1]);
                self.out.emit(X86::with2(Code::Mov_rm64_r64, in_frame(at), SCRATCH[1]));
            }
            Location::Nowhere => unreachable!("whatever is set has a location"),
        }
    }

    fn advance(&mut self, location: Location, bytes: i64) {
        let near = i32::try_from(bytes);
        if near.is_err() {
            self.out.emit(X86::with2(Code::Mov_r64_imm64, SCRATCH[0], bytes));
        }
        self.out.emit(match (location, near) {
            (Location::Register(to), Ok(bytes)) => X86::with2(Code::Add_rm64_imm32, to, bytes),
            (Location::Frame(at), Ok(bytes)) => {
                X86::with2(Code::Add_rm64_imm32, in_frame(at), bytes)
            }
            (Location::Register(to), _) => X86::with2(Code::Add_rm64_r64, to, SCRATCH[0]),
            (Location::Frame(at), _) => X86::with2(Code::Add_rm64_r64, in_frame(at), SCRATCH[0]),
            (Location::Nowhere, _) => unreachable!("whatever moves has a location"),
        });
    }

    fn locate(&mut self, pointer: Pointer) {
        let location = self.out.locations.pointer(pointer);
        match self.program.pointers[pointer.index()] {
            Derivation::Offset { parent, bytes } => {
                self.set(location, |out, to| out.copy(to, out.locations.pointer(parent)));
                self.advance(location, bytes as i64);
            }
            Derivation::Indexed { parent, index, step } => self.set(location, |out, to| {
                let index = out.memory(index);
                if step == 1 {
                    out.emit(X86::with2(Code::Mov_r64_rm64, to, index));
                } else {
                    out.emit(X86::with2(Code::Mov_r64_imm64, to, step as u64));
                    out.emit(X86::with2(Code::Imul_r64_rm64, to, index));
                }
                if parent != Pointer::NULL {
                    let parent = out.register(parent, SCRATCH[0]);
                    out.emit(X86::with2(Code::Add_r64_rm64, to, parent));
                }
            }),
            other => unreachable!("{other:?} is not located"),
        }
    }

    fn begin(&mut self, scope: Scope, instruction: &Instruction) {
        let top = self.out.label();
        let exit = self.out.label();
        match scope {
            Scope::Repeat(counter, count) => self.start_counting(counter, count, exit),
            Scope::When => {
                self.out.test(instruction.operands[0]);
                self.out.jump(Code::Je_rel32_64, exit);
            }
            Scope::While => {}
        }
        self.out.bind(top);
        self.open.push((top, exit));
    }

    fn start_counting(&mut self, counter: Counter, count: Count, exit: Label) {
        self.set(self.out.locations.counter(counter), |out, to| match count {
            Count::Fixed(count) => out.emit(X86::with2(Code::Mov_r64_imm64, to, count as u64)),
            Count::Stored(address) => {
                let count = out.memory(address);
                out.emit(X86::with2(Code::Mov_r64_rm64, to, count));
                out.emit(X86::with2(Code::Test_rm64_r64, to, to));
                out.jump(Code::Je_rel32_64, exit);
            }
        });
        for (cursor, parent, _) in self.cursors[counter.index()].clone() {
            self.set(self.out.locations.pointer(cursor), |out, to| {
                out.copy(to, out.locations.pointer(parent))
            });
        }
    }

    fn end(&mut self, scope: Scope, instruction: &Instruction) {
        let (top, exit) = self.open.pop().expect("scopes nest");
        match scope {
            Scope::Repeat(counter, _) => {
                for (cursor, _, step) in self.cursors[counter.index()].clone() {
                    self.advance(self.out.locations.pointer(cursor), step as i64);
                }
                self.advance(self.out.locations.counter(counter), -1);
                self.out.jump(Code::Jne_rel32_64, top);
            }
            Scope::While => {
                self.out.test(instruction.operands[0]);
                self.out.jump(Code::Jne_rel32_64, top);
            }
            Scope::When => {}
        }
        self.out.bind(exit);
    }

    /// Every detour hands its operands over, and calls one routine that keeps all the registers.
    fn detours(&mut self, saved: Address) {
        if self.detours.is_empty() {
            return;
        }
        let exchange =
            |slot| Address::frame(offset_of!(Header, exchange) + slot * MAX_LANES * WORD);
        let (out, bridge) = {
            let bridge = self.out.label();
            (&mut self.out, bridge)
        };
        for Detour { instruction, service, entry, exit } in self.detours.drain(..) {
            out.bind(entry);
            for (slot, &operand) in instruction.operands.iter().enumerate() {
                out.store(exchange(slot), operand);
            }
            let word = in_frame(Address::frame(offset_of!(Header, service)));
            out.emit(X86::with2(Code::Mov_rm64_imm32, word, service as i32));
            out.jump(Code::Call_rel32_64, bridge);
            out.fill(instruction.result, Operand::Memory(Place::Vector(exchange(3))));
            out.jump(Code::Jmp_rel32_64, exit);
        }
        out.bind(bridge);
        let target = self.program.target;
        let slots =
            (0..target.registers).map(|index| (index as u8, saved.plus(index * target.vector())));
        for (register, slot) in slots.clone() {
            out.store(slot, Operand::Register(register));
        }
        // Two return addresses and an even number of pushes keep the stack aligned to 16 bytes.
        for register in CALLER_SAVED.into_iter().chain([SCRATCH[0]]) {
            out.emit(X86::with1(Code::Push_r64, register));
        }
        out.bare(Code::VEX_Vzeroupper);
        out.copy(RDI, Location::Register(FRAME));
        // Windows passes the argument in another register, and wants four words of stack.
        out.copy(Register::RCX, Location::Register(FRAME));
        out.emit(X86::with2(Code::Sub_rm64_imm8, Register::RSP, 32));
        out.emit(X86::with1(Code::Call_rm64, in_frame(Address::frame(offset_of!(Header, server)))));
        out.emit(X86::with2(Code::Add_rm64_imm8, Register::RSP, 32));
        for register in CALLER_SAVED.into_iter().chain([SCRATCH[0]]).rev() {
            out.emit(X86::with1(Code::Pop_r64, register));
        }
        for (register, slot) in slots {
            out.fill(register, Operand::Memory(Place::Vector(slot)));
        }
        out.bare(Code::Retnq);
    }
}
