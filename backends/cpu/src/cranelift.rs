//! From a [`Program`] to machine code by way of Cranelift, for processors whose vectors have two lanes.

use std::mem::offset_of;
use std::sync::Mutex;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64X2, I8, I32, I64, I64X2};
use cranelift_codegen::ir::{
    AbiParam, Block, Endianness, InstBuilder, MemFlags, Signature, Type, Value,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::program::{
    self, Address, Binary, Count, Deposit, Derivation, Entries, Fused, Header, MAX_LANES, Node, Op,
    Pointer, Program, Scope, Target, Unary, WORD,
};

pub(crate) fn target(strict: bool) -> Target {
    let registers = if cfg!(target_arch = "x86_64") { 16 } else { 32 };
    #[cfg(target_arch = "x86_64")]
    let has_fma = std::arch::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    let has_fma = true;
    Target { lanes: 2, registers, strict, has_fma }
}

/// The pages that hold a function.
pub(crate) struct Pages(Mutex<Option<JITModule>>);

impl Drop for Pages {
    fn drop(&mut self) {
        if let Ok(Some(module)) = self.0.get_mut().map(Option::take) {
            // SAFETY: the function's address is kept only beside these pages, and is dropped with them.
            unsafe { module.free_memory() };
        }
    }
}

/// The address of a function of a frame and of constant data, and the pages that it lies in.
pub(crate) fn generate(
    program: &Program,
) -> Result<(*const u8, Pages), Box<dyn std::error::Error>> {
    let flags = [
        // The program is already simplified, and checking it would double the time to compile it.
        ("opt_level", "none"),
        ("enable_verifier", "false"),
        // Spills can take many pages, and must not step over the stack's guard page.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    let mut pages = Pages(Mutex::new(None));
    let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
    let module = pages.0.get_mut().expect("the lock is new").insert(module);
    let mut context = module.make_context();
    let native = module.isa().default_call_conv();
    context.func.signature =
        signature(2, if cfg!(target_arch = "x86_64") { CallConv::SystemV } else { native });
    let mut scratch = FunctionBuilderContext::new();
    Translator::run(FunctionBuilder::new(&mut context.func, &mut scratch), program, native);
    let id = module.declare_anonymous_function(&context.func.signature)?;
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    Ok((module.get_finalized_function(id), pages))
}

/// The signature of a function of some pointers that returns nothing.
fn signature(pointers: usize, convention: CallConv) -> Signature {
    Signature { params: vec![AbiParam::new(I64); pointers], returns: vec![], call_conv: convention }
}

/// The flags of an access that is in range, and perhaps not aligned.
fn valid() -> MemFlags {
    MemFlags::new().with_notrap()
}

/// A scope that is being translated.
struct Open {
    top: Block,
    exit: Block,
    /// The variables that each pass of a counted loop adds to: its cursors, and last the passes left.
    moving: Vec<(Variable, i64)>,
}

struct Translator<'a> {
    out: FunctionBuilder<'a>,
    program: &'a Program,
    native: CallConv,
    /// Each node's value, as integers.
    values: Vec<Option<Value>>,
    pointers: Vec<Option<Value>>,
    cursors: Vec<Vec<(Pointer, Pointer, usize)>>,
    open: Vec<Open>,
}

impl<'a> Translator<'a> {
    fn run(mut out: FunctionBuilder<'a>, program: &'a Program, native: CallConv) {
        let entry = out.create_block();
        out.append_block_params_for_function_params(entry);
        out.switch_to_block(entry);
        let mut pointers = vec![None; program.pointers.len()];
        pointers[Pointer::FRAME.index()] = Some(out.block_params(entry)[0]);
        pointers[Pointer::DATA.index()] = Some(out.block_params(entry)[1]);
        pointers[Pointer::NULL.index()] = Some(out.ins().iconst(I64, 0));
        let values = vec![None; program.nodes.len()];
        let cursors = program.cursors();
        let mut translator =
            Self { out, program, native, values, pointers, cursors, open: Vec::new() };
        for &value in &program.order {
            translator.values[value.index()] = translator.node(&program[value]);
        }
        translator.out.ins().return_(&[]);
        translator.out.seal_all_blocks();
        translator.out.finalize();
    }

    fn pointer(&self, pointer: Pointer) -> Value {
        self.pointers[pointer.index()].expect("a pointer is located before it is used")
    }

    /// Constants and words that never change are made afresh at each use, rather than spilled.
    fn get(&mut self, value: program::Value) -> Value {
        match self.program[value].op {
            Op::Constant(bits) => {
                let bytes = [bits.to_le_bytes(); 2];
                let constant = self.out.func.dfg.constants.insert(bytes.as_flattened().into());
                self.out.ins().vconst(I64X2, constant)
            }
            Op::Broadcast(address) => {
                let word = self.load(I64, address);
                self.out.ins().splat(I64X2, word)
            }
            _ => self.values[value.index()].expect("a value is defined before it is used"),
        }
    }

    fn load(&mut self, ty: Type, address: Address) -> Value {
        let base = self.pointer(address.pointer);
        self.out.ins().load(ty, valid(), base, address.offset)
    }

    fn store(&mut self, address: Address, value: Value) {
        let base = self.pointer(address.pointer);
        self.out.ins().store(valid(), value, base, address.offset);
    }

    fn cast(&mut self, ty: Type, value: Value) -> Value {
        self.out.ins().bitcast(ty, MemFlags::new().with_endianness(Endianness::Little), value)
    }

    fn by_lanes(&mut self, mut lane: impl FnMut(&mut Self, u8) -> Value) -> Value {
        let first = lane(self, 0);
        let second = lane(self, 1);
        let both = self.out.ins().splat(I64X2, first);
        self.out.ins().insertlane(both, second, 1)
    }

    fn node(&mut self, node: &Node) -> Option<Value> {
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.get(operand)).collect();
        match node.op {
            Op::Constant(_) | Op::Broadcast(_) | Op::Prefetch { .. } => {}
            Op::Store(address) => self.store(address, operands[0]),
            Op::Scatter(entries, how) => self.scatter(entries, how, operands[0]),
            Op::Locate(pointer) => self.locate(pointer),
            Op::Begin(scope) => self.begin(scope, &operands),
            Op::End(scope) => self.end(scope, &operands),
            _ => return Some(self.result(node, &operands)),
        }
        None
    }

    fn result(&mut self, node: &Node, operands: &[Value]) -> Value {
        match node.op {
            Op::Load(address) | Op::BroadcastPair(address) => self.load(I64X2, address),
            Op::Bytes(address) => self.by_lanes(|this, lane| {
                let byte = this.load(I8, address.plus(lane.into()));
                this.out.ins().sextend(I64, byte)
            }),
            Op::Splat(pointer) => self.by_lanes(|this, _| this.pointer(pointer)),
            Op::Gather(entries) => self.gather(entries),
            Op::Lookup(table) => self.lookup(table, operands[0], operands[1]),
            Op::Binary(op) => self.binary(op, node, operands[0], operands[1]),
            Op::Select => self.out.ins().bitselect(operands[0], operands[1], operands[2]),
            Op::Serve { service, .. } => self.serve(service, operands),
            op => self.on_floats(op, operands),
        }
    }

    fn on_floats(&mut self, op: Op, operands: &[Value]) -> Value {
        let mut x: Vec<_> = operands.iter().map(|&operand| self.cast(F64X2, operand)).collect();
        match op {
            Op::Fused(Fused::Sub) => x[2] = self.out.ins().fneg(x[2]),
            Op::Fused(Fused::SubFrom) => x[0] = self.out.ins().fneg(x[0]),
            _ => {}
        }
        let out = self.out.ins();
        let result = match op {
            Op::Unary(Unary::Sqrt) => out.sqrt(x[0]),
            Op::Unary(Unary::Floor) => out.floor(x[0]),
            Op::Unary(Unary::Ceil) => out.ceil(x[0]),
            Op::Unary(Unary::Trunc) => out.trunc(x[0]),
            Op::Fused(_) => out.fma(x[0], x[1], x[2]),
            Op::Binary(Binary::Add) => out.fadd(x[0], x[1]),
            Op::Binary(Binary::Sub) => out.fsub(x[0], x[1]),
            Op::Binary(Binary::Mul) => out.fmul(x[0], x[1]),
            Op::Binary(Binary::Div) => out.fdiv(x[0], x[1]),
            Op::Binary(Binary::Eq) => return out.fcmp(FloatCC::Equal, x[0], x[1]),
            Op::Binary(Binary::Ne) => return out.fcmp(FloatCC::NotEqual, x[0], x[1]),
            Op::Binary(Binary::Lt) => return out.fcmp(FloatCC::LessThan, x[0], x[1]),
            Op::Binary(Binary::Le) => return out.fcmp(FloatCC::LessThanOrEqual, x[0], x[1]),
            _ => unreachable!("{op:?} is not an operation on floats"),
        };
        self.cast(I64X2, result)
    }

    fn binary(&mut self, op: Binary, node: &Node, a: Value, b: Value) -> Value {
        match op {
            Binary::And => self.out.ins().band(a, b),
            Binary::AndNot => self.out.ins().band_not(b, a),
            Binary::Or => self.out.ins().bor(a, b),
            Binary::Xor => self.out.ins().bxor(a, b),
            Binary::IntAdd => self.out.ins().iadd(a, b),
            Binary::IntSub => self.out.ins().isub(a, b),
            Binary::IntEq => self.out.ins().icmp(IntCC::Equal, a, b),
            Binary::IntGt => self.out.ins().icmp(IntCC::SignedGreaterThan, a, b),
            Binary::Min | Binary::Max => {
                let order = if op == Binary::Min { [a, b] } else { [b, a] };
                let takes_first = self.on_floats(Op::Binary(Binary::Lt), &order);
                self.out.ins().bitselect(takes_first, a, b)
            }
            Binary::ZipEven | Binary::ZipOdd => self.by_lanes(|this, lane| {
                this.out
                    .ins()
                    .extractlane([a, b][usize::from(lane)], u8::from(op == Binary::ZipOdd))
            }),
            Binary::HalfMul => self.by_lanes(|this, lane| {
                let [a, b] = [a, b].map(|vector| {
                    let word = this.out.ins().extractlane(vector, lane);
                    this.out.ins().band_imm(word, i64::from(u32::MAX))
                });
                this.out.ins().imul(a, b)
            }),
            Binary::Shl | Binary::Shr => self.shift(op, a, b, self.program[node.operands[1]].op),
            _ => self.on_floats(Op::Binary(op), &[a, b]),
        }
    }

    fn shift(&mut self, op: Binary, a: Value, counts: Value, source: Op) -> Value {
        let shift = |this: &mut Self, x, count| match op {
            Binary::Shl => this.out.ins().ishl(x, count),
            _ => this.out.ins().ushr(x, count),
        };
        if let Op::Constant(count @ ..64) = source {
            let count = self.out.ins().iconst(I32, count as i64);
            return shift(self, a, count);
        }
        self.by_lanes(|this, lane| {
            let [word, count] = [a, counts].map(|vector| this.out.ins().extractlane(vector, lane));
            let shifted = shift(this, word, count);
            let zero = this.pointer(Pointer::NULL);
            let is_within = this.out.ins().icmp_imm(IntCC::UnsignedLessThan, count, 64);
            this.out.ins().select(is_within, shifted, zero)
        })
    }

    /// The address `index` words beyond a pointer.
    fn word_at(&mut self, base: Pointer, index: Value) -> Value {
        let base = self.pointer(base);
        let bytes = self.out.ins().ishl_imm(index, i64::from(WORD.ilog2()));
        self.out.ins().iadd(base, bytes)
    }

    /// A lane that is masked reads the frame instead.
    fn lookup(&mut self, table: Pointer, mask: Value, indices: Value) -> Value {
        let words = self.by_lanes(|this, lane| {
            let [is_set, index] =
                [mask, indices].map(|vector| this.out.ins().extractlane(vector, lane));
            let wanted = this.word_at(table, index);
            let harmless = this.pointer(Pointer::FRAME);
            let address = this.out.ins().select(is_set, wanted, harmless);
            this.out.ins().load(I64, valid(), address, 0)
        });
        self.out.ins().band(words, mask)
    }

    /// The address of a lane's entry, less the displacement of the base.
    fn entry(&mut self, entries: Entries, lane: u8) -> Value {
        let address = entries.offsets.plus(usize::from(lane * entries.width));
        let mut offset = self.load(if entries.width == 4 { I32 } else { I64 }, address);
        if entries.width == 4 {
            offset = self.out.ins().uextend(I64, offset);
        }
        self.word_at(entries.base.pointer, offset)
    }

    fn gather(&mut self, entries: Entries) -> Value {
        let load = |this: &mut Self, ty, lane| {
            let entry = this.entry(entries, lane);
            this.out.ins().load(ty, valid(), entry, entries.base.offset)
        };
        match entries.pairs {
            Some(lane) => load(self, I64X2, lane),
            None => self.by_lanes(|this, lane| load(this, I64, lane)),
        }
    }

    fn scatter(&mut self, entries: Entries, how: Deposit, value: Value) {
        let floats = self.cast(F64X2, value);
        let parts = match entries.pairs {
            Some(lane) => vec![(lane, floats)],
            None => [1, 0].map(|lane| (lane, self.out.ins().extractlane(floats, lane))).into(),
        };
        for (lane, mut part) in parts {
            let entry = self.entry(entries, lane);
            let offset = entries.base.offset;
            if how == Deposit::Add {
                let ty = self.out.func.dfg.value_type(part);
                let old = self.out.ins().load(ty, valid(), entry, offset);
                part = self.out.ins().fadd(part, old);
            }
            self.out.ins().store(valid(), part, entry, offset);
        }
    }

    fn locate(&mut self, pointer: Pointer) {
        let (parent, bytes) = match self.program.pointers[pointer.index()] {
            Derivation::Offset { parent, bytes } => {
                (parent, self.out.ins().iconst(I64, bytes as i64))
            }
            Derivation::Indexed { parent, index, step } => {
                let index = self.load(I64, index);
                (parent, self.out.ins().imul_imm(index, step as i64))
            }
            other => unreachable!("{other:?} is not located"),
        };
        let parent = self.pointer(parent);
        self.pointers[pointer.index()] = Some(self.out.ins().iadd(parent, bytes));
    }

    fn variable(&mut self, initial: Value) -> Variable {
        let variable = self.out.declare_var(self.out.func.dfg.value_type(initial));
        self.out.def_var(variable, initial);
        variable
    }

    /// Goes to `then` if `condition`, an integer or a mask, is not all zeros.
    fn branch(&mut self, mut condition: Value, then: Block, otherwise: Block) {
        if self.out.func.dfg.value_type(condition).is_vector() {
            condition = self.out.ins().vany_true(condition);
        }
        self.out.ins().brif(condition, then, &[], otherwise, &[]);
    }

    fn begin(&mut self, scope: Scope, operands: &[Value]) {
        let top = self.out.create_block();
        let exit = self.out.create_block();
        let mut moving = Vec::new();
        let mut cursors = Vec::new();
        match scope {
            Scope::Repeat(counter, count) => {
                cursors = std::mem::take(&mut self.cursors[counter.index()]);
                moving.extend(
                    cursors.iter().map(|&(_, parent, step)| {
                        (self.variable(self.pointer(parent)), step as i64)
                    }),
                );
                let count = match count {
                    Count::Fixed(count) => self.out.ins().iconst(I64, count as i64),
                    Count::Stored(address) => self.load(I64, address),
                };
                moving.push((self.variable(count), -1));
                self.branch(count, top, exit);
            }
            Scope::When => self.branch(operands[0], top, exit),
            Scope::While => drop(self.out.ins().jump(top, &[])),
        }
        self.out.switch_to_block(top);
        for ((cursor, ..), &(variable, _)) in cursors.into_iter().zip(&moving) {
            self.pointers[cursor.index()] = Some(self.out.use_var(variable));
        }
        self.open.push(Open { top, exit, moving });
    }

    fn end(&mut self, scope: Scope, operands: &[Value]) {
        let Open { top, exit, moving } = self.open.pop().expect("scopes nest");
        let mut again = operands.first().copied().filter(|_| scope == Scope::While);
        for (variable, step) in moving {
            let old = self.out.use_var(variable);
            let new = self.out.ins().iadd_imm(old, step);
            self.out.def_var(variable, new);
            again = Some(new);
        }
        match again {
            Some(again) => self.branch(again, top, exit),
            None => drop(self.out.ins().jump(exit, &[])),
        }
        self.out.switch_to_block(exit);
    }

    fn serve(&mut self, service: u32, operands: &[Value]) -> Value {
        let exchange =
            |slot| Address::frame(offset_of!(Header, exchange) + slot * MAX_LANES * WORD);
        let detour = self.out.create_block();
        let exit = self.out.create_block();
        let result = self.variable(operands[3]);
        self.branch(operands[0], detour, exit);
        self.out.set_cold_block(detour);
        self.out.switch_to_block(detour);
        for (slot, &operand) in operands.iter().enumerate() {
            self.store(exchange(slot), operand);
        }
        let service = self.out.ins().iconst(I64, i64::from(service));
        self.store(Address::frame(offset_of!(Header, service)), service);
        let server = self.load(I64, Address::frame(offset_of!(Header, server)));
        let signature = self.out.import_signature(signature(1, self.native));
        let frame = self.pointer(Pointer::FRAME);
        self.out.ins().call_indirect(signature, server, &[frame]);
        let served = self.load(I64X2, exchange(3));
        self.out.def_var(result, served);
        self.out.ins().jump(exit, &[]);
        self.out.switch_to_block(exit);
        self.out.use_var(result)
    }
}
