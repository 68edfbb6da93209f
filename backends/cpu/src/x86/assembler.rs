//! Instructions to bytes, with labels, and with addresses resolved to registers.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::Isa;
use super::pointers::{FRAME, Location, Locations, SCRATCH};
use crate::program::{Address, Pointer};

/// A place in the code.
#[derive(Clone, Copy)]
pub(super) struct Label(usize);

pub(super) struct Assembler {
    pub isa: Isa,
    pub locations: Locations,
    encoder: Encoder,
    len: usize,
    labels: Vec<usize>,
    /// Where each jump ends, and where it goes.
    jumps: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn new(isa: Isa, locations: Locations) -> Self {
        Self {
            isa,
            locations,
            encoder: Encoder::new(64),
            len: 0,
            labels: Vec::new(),
            jumps: Vec::new(),
        }
    }

    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let encode = |instruction| self.encoder.encode(&instruction, self.len as u64);
        self.len += instruction.and_then(encode).expect("only valid instructions are formed");
    }

    pub fn bare(&mut self, code: Code) {
        self.emit(Ok(Instruction::with(code)));
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.len;
    }

    /// A jump or call with a 32-bit distance.
    pub fn jump(&mut self, code: Code, label: Label) {
        self.emit(Instruction::with_branch(code, 0));
        self.jumps.push((self.len, label));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut code = self.encoder.take_buffer();
        for (end, label) in self.jumps {
            let distance = self.labels[label.0] as i32 - end as i32;
            code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        code
    }

    /// Copies a pointer or a counter to a register.
    pub fn copy(&mut self, to: Register, from: Location) {
        match from {
            Location::Register(from) => self.emit(Instruction::with2(Code::Mov_r64_rm64, to, from)),
            Location::Frame(at) => {
                self.emit(Instruction::with2(Code::Mov_r64_rm64, to, in_frame(at)))
            }
            Location::Nowhere => self.emit(Instruction::with2(Code::Mov_rm64_imm32, to, 0)),
        }
    }

    /// The register that holds a pointer, which is `scratch` if it has none of its own.
    pub fn register(&mut self, pointer: Pointer, scratch: Register) -> Register {
        match self.locations.pointer(pointer) {
            Location::Register(register) => register,
            location => {
                self.copy(scratch, location);
                scratch
            }
        }
    }

    /// An address as an operand, for the next instruction. It may take the first scratch register.
    pub fn memory(&mut self, address: Address) -> MemoryOperand {
        let base = self.register(address.pointer, SCRATCH[0]);
        MemoryOperand::with_base_displ(base, address.offset.into())
    }

    /// The operand `offset` bytes beyond `base`, plus as many words as the `width` bytes at `index`
    /// say. It takes the first scratch register.
    pub fn indexed(
        &mut self,
        base: Register,
        offset: i32,
        index: Address,
        width: u8,
    ) -> MemoryOperand {
        let index = self.memory(index);
        self.emit(match width {
            4 => Instruction::with2(Code::Mov_r32_rm32, Register::EAX, index),
            _ => Instruction::with2(Code::Mov_r64_rm64, SCRATCH[0], index),
        });
        let size = u32::from(offset != 0);
        MemoryOperand::with_base_index_scale_displ_size(base, SCRATCH[0], 8, offset.into(), size)
    }
}

/// An address in the frame as an operand.
pub(super) fn in_frame(address: Address) -> MemoryOperand {
    debug_assert_eq!(address.pointer, Pointer::FRAME);
    MemoryOperand::with_base_displ(FRAME, address.offset.into())
}
