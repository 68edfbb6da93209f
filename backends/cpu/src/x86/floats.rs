//! Encoding the operations that turn doubles into floats and back.
//!
//! Floats lie in the order that `vshufps` leaves: two of the first group, two of the second, and so on.

use iced_x86::Code::*;
use iced_x86::{Instruction as X86, Register};

use super::Isa;
use super::assembler::{Assembler, in_frame};

use super::registers::Operand;
use super::vectors::{Forms, xmm, ymm};
use crate::program::Address;

const PERMUTE: Forms = [VEX_Vpermpd_ymm_ymmm256_imm8, EVEX_Vpermpd_zmm_k1z_zmmm512b64_imm8];
const SHUFFLE_QUARTERS: Forms = [INVALID, EVEX_Vshuff64x2_zmm_k1z_zmm_zmmm512b64_imm8];

/// The control that takes four items in the order 0, 2, 1, 3.
const SWAP_MIDDLE: u32 = 0b11_01_10_00;

/// The bit of the control register that makes subnormal results zero.
const FLUSH_TO_ZERO: i32 = 1 << 15;

impl Assembler {
    /// The lower half of a register.
    fn half(&self, register: u8) -> Register {
        if self.isa == Isa::Avx2 { xmm(register) } else { ymm(register) }
    }

    pub fn narrow(&mut self, result: u8, doubles: Operand) {
        let forms = [VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er];
        self.compute(forms, &[self.half(result)], doubles, None);
    }

    pub fn join(&mut self, result: u8, first: Register, second: Operand) {
        let to = self.full(result);
        let own = Operand::Register(result);
        let insert = self.form([
            VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
            EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8,
        ]);
        let instruction = match second {
            Operand::Register(second) => X86::with4(insert, to, first, self.half(second), 1_u32),
            Operand::Memory(place) => {
                X86::with4(insert, to, first, self.memory(place.address()), 1_u32)
            }
        };
        self.emit(instruction);
        if self.isa == Isa::Avx512 {
            self.compute(SHUFFLE_QUARTERS, &[to, to], own, Some(SWAP_MIDDLE));
        }
        self.compute(PERMUTE, &[to], own, Some(SWAP_MIDDLE));
    }

    pub fn widen(&mut self, result: u8, floats: Operand, group: u8) {
        let to = self.full(result);
        let every_other = if group == 0 { 0b10_00 } else { 0b11_01 };
        if self.isa == Isa::Avx512 {
            self.compute(PERMUTE, &[to], floats, Some(SWAP_MIDDLE));
            self.compute(SHUFFLE_QUARTERS, &[to, to], Operand::Register(result), Some(every_other));
        } else {
            self.compute(PERMUTE, &[to], floats, Some(every_other));
        }
        let code = self.form([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae]);
        self.emit(X86::with2(code, to, self.half(result)));
    }

    /// Makes subnormal results zero, since each takes a hundred cycles. `saved` is a word of the frame.
    pub fn flush_subnormals(&mut self, saved: Address) {
        let changed = in_frame(saved.plus(4));
        let scratch = Register::EAX;
        self.emit(X86::with1(VEX_Vstmxcsr_m32, in_frame(saved)));
        self.emit(X86::with2(Mov_r32_rm32, scratch, in_frame(saved)));
        self.emit(X86::with2(Or_rm32_imm32, scratch, FLUSH_TO_ZERO));
        self.emit(X86::with2(Mov_rm32_r32, changed, scratch));
        self.emit(X86::with1(VEX_Vldmxcsr_m32, changed));
    }

    /// Undoes [`Assembler::flush_subnormals`].
    pub fn keep_subnormals(&mut self, saved: Address) {
        self.emit(X86::with1(VEX_Vldmxcsr_m32, in_frame(saved)));
    }
}
