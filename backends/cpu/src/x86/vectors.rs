//! Encoding operations on vectors. Masks live in vector registers on AVX-512 too, and pass through `k1`.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, K1};
use iced_x86::{IcedError, Instruction as X86, MemoryOperand};

use super::Isa;
use super::assembler::Assembler;
use super::pointers::SCRATCH;
use super::registers::{Instruction, Operand, Place};
use crate::program::{Address, Binary, Deposit, Entries, Fused, Op, Pointer, Unary};

/// An instruction's AVX2 form and its AVX-512 form.
pub(super) type Forms = [Code; 2];

pub(super) fn xmm(register: u8) -> Register {
    Register::XMM0 + u32::from(register)
}

pub(super) fn ymm(register: u8) -> Register {
    Register::YMM0 + u32::from(register)
}

fn number(operand: Operand) -> u8 {
    match operand {
        Operand::Register(register) => register,
        Operand::Memory(_) => unreachable!("this operand is always given a register"),
    }
}

fn masked(instruction: Result<X86, IcedError>) -> Result<X86, IcedError> {
    instruction.map(|mut instruction| {
        instruction.set_op_mask(K1);
        instruction
    })
}

fn arithmetic(op: Binary) -> Forms {
    match op {
        Binary::Add => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::Sub => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::Mul => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::Div => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::SingleAdd => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::SingleSub => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::SingleMul => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::SingleDiv => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::Lows | Binary::Highs => {
            [VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8]
        }
        Binary::Join => unreachable!("a join takes several instructions"),
        Binary::Min => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        Binary::Max => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le => {
            [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae]
        }
        Binary::And => [VEX_Vandpd_ymm_ymm_ymmm256, EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64],
        Binary::AndNot => [VEX_Vandnpd_ymm_ymm_ymmm256, EVEX_Vandnpd_zmm_k1z_zmm_zmmm512b64],
        Binary::Or => [VEX_Vorpd_ymm_ymm_ymmm256, EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64],
        Binary::Xor => [VEX_Vxorpd_ymm_ymm_ymmm256, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64],
        Binary::IntAdd => [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64],
        Binary::IntSub => [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
        Binary::HalfMul => [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64],
        Binary::Shl => [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
        Binary::Shr => [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
        Binary::IntEq => [VEX_Vpcmpeqq_ymm_ymm_ymmm256, EVEX_Vpcmpeqq_kr_k1_zmm_zmmm512b64],
        Binary::IntGt => [VEX_Vpcmpgtq_ymm_ymm_ymmm256, EVEX_Vpcmpgtq_kr_k1_zmm_zmmm512b64],
        Binary::ZipEven => [VEX_Vunpcklpd_ymm_ymm_ymmm256, EVEX_Vunpcklpd_zmm_k1z_zmm_zmmm512b64],
        Binary::ZipOdd => [VEX_Vunpckhpd_ymm_ymm_ymmm256, EVEX_Vunpckhpd_zmm_k1z_zmm_zmmm512b64],
    }
}

/// The forms 132, 213 and 231 of a multiply-add.
fn multiply_add(signs: Fused) -> [Forms; 3] {
    match signs {
        Fused::Add => [
            [VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        Fused::Sub => [
            [VEX_Vfmsub132pd_ymm_ymm_ymmm256, EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfmsub213pd_ymm_ymm_ymmm256, EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfmsub231pd_ymm_ymm_ymmm256, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        Fused::SingleAdd => [
            [VEX_Vfmadd132ps_ymm_ymm_ymmm256, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        ],
        Fused::SingleSub => [
            [VEX_Vfmsub132ps_ymm_ymm_ymmm256, EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfmsub213ps_ymm_ymm_ymmm256, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfmsub231ps_ymm_ymm_ymmm256, EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er],
        ],
        Fused::SingleSubFrom => [
            [VEX_Vfnmadd132ps_ymm_ymm_ymmm256, EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfnmadd213ps_ymm_ymm_ymmm256, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        ],
        Fused::SubFrom => [
            [VEX_Vfnmadd132pd_ymm_ymm_ymmm256, EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfnmadd213pd_ymm_ymm_ymmm256, EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
            [VEX_Vfnmadd231pd_ymm_ymm_ymmm256, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        ],
    }
}

impl Assembler {
    pub fn form(&self, forms: Forms) -> Code {
        forms[usize::from(self.isa == Isa::Avx512)]
    }

    /// A register at its full width.
    pub fn full(&self, register: u8) -> Register {
        match self.isa {
            Isa::Avx2 => ymm(register),
            Isa::Avx512 => Register::ZMM0 + u32::from(register),
        }
    }

    /// Forms an instruction of one or two registers, an operand, and perhaps an immediate byte.
    fn with_operand(
        &mut self,
        forms: Forms,
        registers: &[Register],
        last: Operand,
        byte: Option<u32>,
    ) -> Result<X86, IcedError> {
        let code = self.form(forms);
        macro_rules! form {
            ($last:expr) => {
                match (registers, byte) {
                    (&[a], None) => X86::with2(code, a, $last),
                    (&[a], Some(byte)) => X86::with3(code, a, $last, byte),
                    (&[a, b], None) => X86::with3(code, a, b, $last),
                    (&[a, b], Some(byte)) => X86::with4(code, a, b, $last, byte),
                    _ => unreachable!("an instruction has one or two leading registers"),
                }
            };
        }
        match last {
            Operand::Register(register) => form!(self.full(register)),
            Operand::Memory(place) => {
                let mut memory = self.memory(place.address());
                memory.is_broadcast = matches!(place, Place::Word(_));
                form!(memory)
            }
        }
    }

    pub fn compute(
        &mut self,
        forms: Forms,
        registers: &[Register],
        last: Operand,
        byte: Option<u32>,
    ) {
        let instruction = self.with_operand(forms, registers, last, byte);
        self.emit(instruction);
    }

    /// Copies or loads a vector.
    pub fn fill(&mut self, to: u8, from: Operand) {
        let (forms, from) = match from {
            Operand::Register(from) if from == to => return,
            Operand::Memory(Place::Word(address)) => (
                [VEX_Vbroadcastsd_ymm_m64, EVEX_Vbroadcastsd_zmm_k1z_xmmm64],
                Operand::Memory(Place::Vector(address)),
            ),
            _ => ([VEX_Vmovupd_ymm_ymmm256, EVEX_Vmovupd_zmm_k1z_zmmm512], from),
        };
        self.compute(forms, &[self.full(to)], from, None);
    }

    pub fn store(&mut self, address: Address, value: Operand) {
        let code = self.form([VEX_Vmovupd_ymmm256_ymm, EVEX_Vmovupd_zmmm512_k1z_zmm]);
        let memory = self.memory(address);
        self.emit(X86::with2(code, memory, self.full(number(value))));
    }

    /// Sets the zero flag if no lane of a mask is set.
    pub fn test(&mut self, mask: Operand) {
        let mask = self.full(number(mask));
        if self.isa == Isa::Avx2 {
            return self.emit(X86::with2(VEX_Vtestpd_ymm_ymmm256, mask, mask));
        }
        self.emit(X86::with2(EVEX_Vpmovq2m_kr_zmm, K1, mask));
        self.emit(X86::with2(VEX_Kortestb_kr_kr, K1, K1));
    }

    pub fn vector(&mut self, instruction: &Instruction) {
        let Instruction { op, result, ref operands, temporaries } = *instruction;
        let to = self.full(result);
        match op {
            Op::Unary(Unary::Narrow) => self.narrow(result, operands[0]),
            Op::Unary(Unary::Widen(group)) => self.widen(result, operands[0], group),
            Op::Binary(Binary::Join) => {
                self.join(result, self.full(number(operands[0])), operands[1])
            }
            Op::Unary(op) => self.unary(op, to, operands[0]),
            Op::Binary(op) => self.binary(op, to, self.full(number(operands[0])), operands[1]),
            Op::Fused(signs) => self.fused(signs, result, operands),
            Op::Select => self.select(to, operands),
            Op::Store(address) => self.store(address, operands[0]),
            Op::BroadcastPair(address) => {
                let forms = [VEX_Vbroadcastf128_ymm_m128, EVEX_Vbroadcastf64x2_zmm_k1z_m128];
                self.compute(forms, &[to], Operand::Memory(Place::Vector(address)), None);
            }
            Op::Bytes(address) => {
                let forms = [VEX_Vpmovsxbq_ymm_xmmm32, EVEX_Vpmovsxbq_zmm_k1z_xmmm64];
                self.compute(forms, &[to], Operand::Memory(Place::Vector(address)), None);
            }
            Op::Splat(pointer) => {
                let from = self.register(pointer, SCRATCH[0]);
                let code = self.form([VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64]);
                self.emit(X86::with2(code, xmm(result), from));
                let code = self.form([VEX_Vbroadcastsd_ymm_xmm, EVEX_Vbroadcastsd_zmm_k1z_xmmm64]);
                self.emit(X86::with2(code, to, xmm(result)));
            }
            Op::Lookup(table) => self.lookup(table, to, operands, temporaries[0]),
            Op::Gather(entries) => self.gather(entries, result, temporaries),
            Op::Scatter(entries, how) => {
                self.scatter(entries, how, number(operands[0]), temporaries)
            }
            _ => unreachable!("{op:?} is not an operation on vectors"),
        }
    }

    fn unary(&mut self, op: Unary, to: Register, a: Operand) {
        const QUIETLY: u32 = 8;
        let round = [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae];
        let (forms, mode) = match op {
            Unary::Sqrt => ([VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er], None),
            Unary::Floor => (round, Some(QUIETLY | 1)),
            Unary::Ceil => (round, Some(QUIETLY | 2)),
            Unary::Trunc => (round, Some(QUIETLY | 3)),
            Unary::Narrow | Unary::Widen(_) => unreachable!("{op:?} changes the width"),
        };
        self.compute(forms, &[to], a, mode);
    }

    fn binary(&mut self, op: Binary, to: Register, a: Register, b: Operand) {
        let predicate = match op {
            Binary::Eq => Some(0),
            Binary::Lt => Some(1),
            Binary::Le => Some(2),
            Binary::Ne => Some(4),
            _ => None,
        };
        let compares = predicate.is_some() || matches!(op, Binary::IntEq | Binary::IntGt);
        if compares && self.isa == Isa::Avx512 {
            self.compute(arithmetic(op), &[K1, a], b, predicate);
            self.emit(X86::with2(EVEX_Vpmovm2q_zmm_kr, to, K1));
        } else {
            let byte = match op {
                Binary::Lows => Some(0b10_00_10_00),
                Binary::Highs => Some(0b11_01_11_01),
                _ => predicate,
            };
            self.compute(arithmetic(op), &[to, a], b, byte);
        }
    }

    fn fused(&mut self, signs: Fused, result: u8, operands: &[Operand]) {
        let [form132, form213, form231] = multiply_add(signs);
        let a = operands[0];
        let b = operands[1];
        let c = operands[2];
        let own = Operand::Register(result);
        let factor = if a == own { b } else { a };
        let (forms, second, last) = match (a, c) {
            (Operand::Memory(_), _) if c == own => (form231, b, a),
            _ if c == own => (form231, a, b),
            (_, Operand::Memory(_)) => (form213, factor, c),
            _ => (form132, c, factor),
        };
        self.compute(forms, &[self.full(result), self.full(number(second))], last, None);
    }

    fn select(&mut self, to: Register, operands: &[Operand]) {
        let mask = self.full(number(operands[0]));
        let otherwise = self.full(number(operands[2]));
        if self.isa == Isa::Avx512 {
            self.emit(X86::with2(EVEX_Vpmovq2m_kr_zmm, K1, mask));
            let forms = [INVALID, EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64];
            let blend = self.with_operand(forms, &[to, otherwise], operands[1], None);
            return self.emit(masked(blend));
        }
        let code = VEX_Vblendvpd_ymm_ymm_ymmm256_ymm;
        let blend = match operands[1] {
            Operand::Register(then) => X86::with4(code, to, otherwise, ymm(then), mask),
            Operand::Memory(place) => {
                X86::with4(code, to, otherwise, self.memory(place.address()), mask)
            }
        };
        self.emit(blend);
    }

    fn lookup(&mut self, table: Pointer, to: Register, operands: &[Operand], spare: u8) {
        let base = self.register(table, SCRATCH[0]);
        let words = MemoryOperand::with_base_index_scale(base, self.full(number(operands[1])), 8);
        self.emit(X86::with3(self.form(arithmetic(Binary::Xor)), to, to, to));
        if self.isa == Isa::Avx2 {
            self.fill(spare, operands[0]);
            return self.emit(X86::with3(VEX_Vgatherqpd_ymm_vm64y_ymm, to, words, ymm(spare)));
        }
        self.emit(X86::with2(EVEX_Vpmovq2m_kr_zmm, K1, self.full(number(operands[0]))));
        self.emit(masked(X86::with2(EVEX_Vgatherqpd_zmm_k1_vm64z, to, words)));
    }

    /// The 128-bit quarters or halves of a vector.
    fn parts(&self) -> u8 {
        if self.isa == Isa::Avx2 { 2 } else { 4 }
    }

    fn entry(&mut self, entries: Entries, base: Register, lane: u8) -> MemoryOperand {
        let offset = entries.offsets.plus(usize::from(lane * entries.width));
        self.indexed(base, entries.base.offset, offset, entries.width)
    }

    /// Plain loads are as fast as the gather instructions on the processors where those are fast.
    fn gather(&mut self, entries: Entries, result: u8, [spare, _]: [u8; 2]) {
        let base = self.register(entries.base.pointer, SCRATCH[1]);
        let to = self.full(result);
        let insert = self.form([
            VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
            EVEX_Vinsertf64x2_zmm_k1z_zmm_xmmm128_imm8,
        ]);
        for part in 0..self.parts() {
            let first = self.entry(entries, base, 2 * part + entries.pairs.unwrap_or(0));
            let pair = xmm(if part == 0 { result } else { spare });
            match (entries.pairs, part) {
                (Some(_), 0) => {
                    let code = self.form([VEX_Vmovupd_xmm_xmmm128, EVEX_Vmovupd_xmm_k1z_xmmm128]);
                    self.emit(X86::with2(code, pair, first));
                }
                (Some(_), _) => self.emit(X86::with4(insert, to, to, first, u32::from(part))),
                (None, _) => {
                    let code = self.form([VEX_Vmovsd_xmm_m64, EVEX_Vmovsd_xmm_k1z_m64]);
                    self.emit(X86::with2(code, pair, first));
                    let second = self.entry(entries, base, 2 * part + 1);
                    let code = self.form([VEX_Vmovhpd_xmm_xmm_m64, EVEX_Vmovhpd_xmm_xmm_m64]);
                    self.emit(X86::with3(code, pair, pair, second));
                    if part > 0 {
                        self.emit(X86::with4(insert, to, to, pair, u32::from(part)));
                    }
                }
            }
        }
    }

    fn scatter(&mut self, entries: Entries, how: Deposit, value: u8, [spare, sum]: [u8; 2]) {
        let base = self.register(entries.base.pointer, SCRATCH[1]);
        let extract =
            self.form([VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf64x2_xmmm128_k1z_zmm_imm8]);
        let of_pair = [
            [VEX_Vaddpd_xmm_xmm_xmmm128, EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64],
            [VEX_Vmovupd_xmmm128_xmm, EVEX_Vmovupd_xmmm128_k1z_xmm],
        ];
        let of_single = [
            [VEX_Vaddsd_xmm_xmm_xmmm64, EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er],
            [VEX_Vmovsd_m64_xmm, EVEX_Vmovsd_m64_k1_xmm],
        ];
        let deposit = |out: &mut Self, [add, store]: [Forms; 2], lane, mut from| {
            let entry = out.entry(entries, base, lane);
            if how == Deposit::Add {
                out.emit(X86::with3(out.form(add), xmm(sum), from, entry));
                from = xmm(sum);
            }
            out.emit(X86::with2(out.form(store), entry, from));
        };
        for part in (0..self.parts()).rev() {
            let pair = xmm(if part == 0 { value } else { spare });
            if part > 0 {
                self.emit(X86::with3(extract, pair, self.full(value), u32::from(part)));
            }
            if let Some(parity) = entries.pairs {
                deposit(self, of_pair, 2 * part + parity, pair);
            } else {
                let code = self
                    .form([VEX_Vunpckhpd_xmm_xmm_xmmm128, EVEX_Vunpckhpd_xmm_k1z_xmm_xmmm128b64]);
                self.emit(X86::with3(code, xmm(sum), pair, pair));
                deposit(self, of_single, 2 * part + 1, xmm(sum));
                deposit(self, of_single, 2 * part, pair);
            }
        }
    }
}
