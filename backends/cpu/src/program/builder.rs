//! Recording a program, with equal operations shared and invariant ones moved out of counted loops.

use quadrille_device::plugin::Precision;
use quadrille_device::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Address, Binary, Binding, Count, Counter, Derivation, Header, LINE, Node, Op, Pointer, Program,
    Scope, Service, Stream, Target, Value, WORD,
};

/// A position along one direction: `offset`, plus `scale` for each pass that a loop has completed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Index {
    counter: Option<Counter>,
    scale: usize,
    pub offset: usize,
}

impl Index {
    pub fn fixed(offset: usize) -> Self {
        Self { offset, ..Self::default() }
    }

    pub fn is_fixed(self) -> bool {
        self.counter.is_none()
    }

    pub fn plus(self, count: usize) -> Self {
        Self { offset: self.offset + count, ..self }
    }

    pub fn times(self, factor: usize) -> Self {
        Self { scale: self.scale * factor, offset: self.offset * factor, ..self }
    }
}

/// A scope that is being recorded.
struct Open {
    /// Tells it from the other scopes that have been at its depth.
    serial: usize,
    scope: Option<Scope>,
    order: Vec<Value>,
}

pub(crate) struct Builder {
    program: Program,
    open: Vec<Open>,
    scopes: usize,
    /// The depth and serial number of each node's scope.
    defined_in: Vec<(usize, usize)>,
    pointer_depths: Vec<usize>,
    counter_depths: Vec<usize>,
    nodes: FxHashMap<Node, Value>,
    pointers: FxHashMap<Derivation, Pointer>,
    bindings: FxHashMap<Binding, usize>,
    streams: Vec<Stream>,
}

impl Builder {
    pub fn new(target: Target) -> Self {
        let program = Program {
            target,
            is_single: false,
            nodes: Vec::new(),
            order: Vec::new(),
            pointers: vec![Derivation::Root; 3],
            counters: 0,
            data: Vec::new(),
            frame: size_of::<Header>(),
            bindings: Vec::new(),
            services: Vec::new(),
        };
        Self {
            program,
            open: vec![Open { serial: 0, scope: None, order: Vec::new() }],
            scopes: 1,
            defined_in: Vec::new(),
            pointer_depths: vec![0; 3],
            counter_depths: Vec::new(),
            nodes: FxHashMap::default(),
            pointers: FxHashMap::default(),
            bindings: FxHashMap::default(),
            streams: Vec::new(),
        }
    }

    /// Starts a program whose sweeps and function may be in single precision.
    pub fn in_precision(target: Target, precision: Precision) -> Self {
        let mut builder = Self::new(target);
        builder.program.is_single = precision == Precision::Single;
        builder
    }

    pub fn is_single(&self) -> bool {
        self.program.is_single
    }

    /// A lane that is full of `x`, in the program's precision.
    pub fn real_bits(&self, x: f64) -> u64 {
        if self.is_single() { u64::from((x as f32).to_bits()) * (1 << 32 | 1) } else { x.to_bits() }
    }

    /// A constant in the program's precision.
    pub fn real(&mut self, x: f64) -> Value {
        self.bits(self.real_bits(x))
    }

    /// A sum, difference, product or quotient in the program's precision.
    pub fn arithmetic(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let op = match op {
            _ if !self.is_single() => op,
            Binary::Add => Binary::SingleAdd,
            Binary::Sub => Binary::SingleSub,
            Binary::Mul => Binary::SingleMul,
            Binary::Div => Binary::SingleDiv,
            _ => unreachable!("{op:?} is not arithmetic"),
        };
        self.binary(op, a, b)
    }

    pub fn target(&self) -> Target {
        self.program.target
    }

    /// Ends the program. `name` is the function that an error blames.
    pub fn finish(mut self, name: &str) -> Result<Program> {
        let bytes = self.program.frame.max(self.program.data.len() * WORD);
        if bytes >= Address::REACH {
            let what = format!("the memory in bytes that `{name}` needs for one batch of elements");
            return Err(Error::Limit { what, found: bytes as u128, limit: Address::REACH as u128 });
        }
        self.program.order = self.open.swap_remove(0).order;
        self.program.tidy();
        self.program.spread(&self.streams);
        self.program.drop_dead_pointers();
        Ok(self.program)
    }

    fn place(&mut self, op: Op, operands: &[Value], depth: usize) -> Value {
        let value = self.program.add_node(op, operands);
        self.defined_in.push((depth, self.open[depth].serial));
        self.open[depth].order.push(value);
        value
    }

    /// Adds an operation that must run just here: it has an effect, or reads memory that changes.
    pub fn here(&mut self, op: Op, operands: &[Value]) -> Value {
        self.place(op, operands, self.open.len() - 1)
    }

    /// Adds an operation whose result depends on its operands and pointers alone.
    pub fn pure(&mut self, op: Op, operands: &[Value]) -> Value {
        let mut key = Node { op, operands: SmallVec::from_slice(operands) };
        if matches!(op, Op::Binary(op) if op.commutes()) {
            key.operands.sort_unstable();
        }
        if let Some(&value) = self.nodes.get(&key).filter(|&&value| self.is_visible(value)) {
            return value;
        }
        let mut depth = 0;
        for operand in operands {
            depth = depth.max(self.defined_in[operand.index()].0);
        }
        for pointer in op.pointers().into_iter().flatten() {
            depth = depth.max(self.pointer_depths[pointer.index()]);
        }
        let leaves_a_loop = |open: &Open| matches!(open.scope, Some(Scope::Repeat(..)));
        if !operands.is_empty() && !self.open[depth + 1..].iter().any(leaves_a_loop) {
            depth = self.open.len() - 1;
        }
        let value = self.place(op, operands, depth);
        self.nodes.insert(key, value);
        value
    }

    /// Whether the scope that defines a value is still open.
    pub fn is_visible(&self, value: Value) -> bool {
        let (depth, serial) = self.defined_in[value.index()];
        self.open.get(depth).is_some_and(|open| open.serial == serial)
    }

    /// Whether a value is defined outside the innermost open scope.
    pub fn is_outer(&self, value: Value) -> bool {
        self.defined_in[value.index()].0 + 1 < self.open.len()
    }

    /// A value's bits, if it is a constant.
    pub fn known(&self, value: Value) -> Option<u64> {
        match self.program[value].op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn bits(&mut self, bits: u64) -> Value {
        self.pure(Op::Constant(bits), &[])
    }

    pub fn float(&mut self, x: f64) -> Value {
        self.bits(x.to_bits())
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        match (op, self.known(a), self.known(b)) {
            (Binary::And, Some(u64::MAX), _) => b,
            (Binary::And, _, Some(u64::MAX)) => a,
            (Binary::Mul, Some(x), Some(y)) => self.float(f64::from_bits(x) * f64::from_bits(y)),
            (Binary::SingleMul, Some(x), Some(y)) => {
                self.real((f32::from_bits(x as u32) * f32::from_bits(y as u32)).into())
            }
            _ => self.pure(Op::Binary(op), &[a, b]),
        }
    }

    pub fn select(&mut self, mask: Value, a: Value, b: Value) -> Value {
        match (self.known(mask), self.known(a), self.known(b)) {
            _ if a == b => a,
            (Some(mask), ..) => [a, b][usize::from(mask == 0)],
            (_, _, Some(0)) => self.binary(Binary::And, mask, a),
            (_, Some(0), _) => self.binary(Binary::AndNot, mask, b),
            _ => self.pure(Op::Select, &[mask, a, b]),
        }
    }

    pub fn load(&mut self, address: Address) -> Value {
        self.here(Op::Load(address), &[])
    }

    pub fn store(&mut self, address: Address, value: Value) {
        self.here(Op::Store(address), &[value]);
    }

    pub fn broadcast(&mut self, address: Address) -> Value {
        self.pure(Op::Broadcast(address), &[])
    }

    /// The integers `0, step, 2 step, …` across the lanes.
    pub fn ramp(&mut self, step: usize) -> Value {
        let address = self.data((0..self.target().lanes).map(|lane| (lane * step) as u64));
        self.pure(Op::Load(address), &[])
    }

    /// Has Rust do something in the lanes of `operands[0]`.
    pub fn serve(&mut self, service: Service, operands: [Value; 4]) -> Value {
        let is_same = |other: &Service| match (&service, other) {
            (Service::Unary(a), Service::Unary(b)) => a == b,
            (Service::Binary(a, x), Service::Binary(b, y)) => (a, x) == (b, y),
            (Service::Refuse, Service::Refuse) => true,
            _ => false,
        };
        let has_effect = !matches!(service, Service::Unary(_) | Service::Binary(..));
        let services = &mut self.program.services;
        let index = services.iter().position(is_same).unwrap_or_else(|| {
            services.push(service);
            services.len() - 1
        });
        let op = Op::Serve { service: index as u32, has_effect };
        if has_effect { self.here(op, &operands) } else { self.pure(op, &operands) }
    }

    /// Adds constant words, starting on a cache line.
    pub fn data(&mut self, words: impl IntoIterator<Item = u64>) -> Address {
        let data = &mut self.program.data;
        let start = data.len().next_multiple_of(LINE / WORD);
        data.resize(start, 0);
        data.extend(words);
        self.address(Pointer::DATA, start * WORD, &[])
    }

    /// Sets aside vectors in the frame, and gives the offset of the first.
    pub fn reserve(&mut self, vectors: usize) -> usize {
        let start = self.program.frame.next_multiple_of(self.target().vector());
        self.program.frame = start + vectors * self.target().vector();
        start
    }

    /// Sets aside one vector in the frame.
    pub fn cell(&mut self) -> Address {
        let offset = self.reserve(1);
        self.address(Pointer::FRAME, offset, &[])
    }

    /// The word of the frame that holds a binding.
    pub fn word(&mut self, binding: Binding) -> Address {
        let program = &mut self.program;
        let offset = *self.bindings.entry(binding).or_insert_with(|| {
            program.bindings.push((binding, program.frame));
            program.frame += WORD;
            program.frame - WORD
        });
        self.address(Pointer::FRAME, offset, &[])
    }

    /// The pointer that a binding holds.
    pub fn bound(&mut self, binding: Binding) -> Pointer {
        let word = self.word(binding);
        self.indexed(Pointer::NULL, word, 1)
    }

    /// `parent + step * the word at index`, which must never change.
    pub fn indexed(&mut self, parent: Pointer, index: Address, step: usize) -> Pointer {
        self.derive(Derivation::Indexed { parent, index, step })
    }

    fn derive(&mut self, derivation: Derivation) -> Pointer {
        if let Some(&pointer) = self.pointers.get(&derivation) {
            return pointer;
        }
        let pointer = self.program.add_pointer(derivation);
        let depth = if let Derivation::Cursor { counter, .. } = derivation {
            self.counter_depths[counter.index()]
        } else {
            let sources = derivation.sources().into_iter().flatten();
            let depth = sources.map(|source| self.pointer_depths[source.index()]).max();
            self.place(Op::Locate(pointer), &[], depth.unwrap_or(0));
            depth.unwrap_or(0)
        };
        self.pointer_depths.push(depth);
        self.pointers.insert(derivation, pointer);
        pointer
    }

    /// The address `bytes` beyond `base`, plus each index times its stride in bytes.
    /// `base` must not change within the indices' loops.
    pub fn address(&mut self, base: Pointer, bytes: usize, terms: &[(Index, usize)]) -> Address {
        let mut bytes = bytes;
        let mut steps = SmallVec::<[(Counter, usize); 4]>::new();
        for &(index, stride) in terms {
            bytes += index.offset * stride;
            if let (Some(counter), 1..) = (index.counter, stride) {
                steps.push((counter, index.scale * stride));
            }
        }
        steps.sort_unstable();
        let mut parent = base;
        let offset = bytes % Address::REACH;
        if offset < bytes {
            parent = self.derive(Derivation::Offset { parent, bytes: bytes - offset });
        }
        for (counter, step) in steps {
            parent = self.derive(Derivation::Cursor { parent, counter, step });
        }
        Address { pointer: parent, offset: offset as i32 }
    }

    /// The integer `base`, plus each index times its stride, in every lane.
    pub fn number(&mut self, base: Pointer, terms: &[(Index, usize)]) -> Value {
        let address = self.address(base, 0, terms);
        let moving = self.pure(Op::Splat(address.pointer), &[]);
        let fixed = self.bits(address.offset as u64);
        self.binary(Binary::IntAdd, moving, fixed)
    }

    /// Has a stream fetched little by little over each pass of the first counted loop.
    pub fn prefetch(&mut self, stream: Stream) {
        self.streams.push(stream);
    }

    /// Opens a scope. `mask` is the operand of a [`Scope::When`].
    pub fn begin(&mut self, scope: Scope, mask: Option<Value>) {
        self.open.push(Open { serial: self.scopes, scope: Some(scope), order: Vec::new() });
        self.scopes += 1;
        self.here(Op::Begin(scope), mask.as_slice());
    }

    /// Opens a counted loop, and gives the number of passes that it has completed.
    pub fn begin_repeat(&mut self, count: Count) -> Index {
        let counter = Counter(self.program.counters as u32);
        self.program.counters += 1;
        self.counter_depths.push(self.open.len());
        self.begin(Scope::Repeat(counter, count), None);
        Index { counter: Some(counter), scale: 1, offset: 0 }
    }

    /// Closes the innermost scope. `mask` is the operand of a [`Scope::While`].
    pub fn end(&mut self, mask: Option<Value>) {
        let scope = self.open.last().and_then(|open| open.scope).expect("a scope is open");
        self.here(Op::End(scope), mask.as_slice());
        let inner = self.open.remove(self.open.len() - 1);
        let depth = self.open.len() - 1;
        self.open[depth].order.extend(inner.order);
    }

    /// Runs `body` for each index below `count`, in a loop if there are several.
    pub fn repeat(&mut self, count: usize, body: impl FnOnce(&mut Self, Index)) {
        match count {
            0 => {}
            1 => body(self, Index::fixed(0)),
            _ => {
                let index = self.begin_repeat(Count::Fixed(count));
                body(self, index);
                self.end(None);
            }
        }
    }

    /// Covers `0..extent` with pieces of `size` and a shorter last one. `body` takes a start and a length.
    pub fn chunks(
        &mut self,
        extent: usize,
        size: usize,
        body: &mut dyn FnMut(&mut Self, Index, usize),
    ) {
        self.repeat(extent / size, |builder, index| body(builder, index.times(size), size));
        if !extent.is_multiple_of(size) {
            body(self, Index::fixed(extent / size * size), extent % size);
        }
    }
}
