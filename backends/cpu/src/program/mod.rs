//! What lowering produces and a code generator consumes: a list of operations on SIMD vectors.
//!
//! Every [`Value`] is a vector of 64-bit lanes, which an operation may read as floats, integers or
//! masks (all ones or all zeros). Values are in SSA form, and are visible to the end of the
//! [`Scope`] that defines them; whatever must leave a scope, or pass round a loop, goes through memory.
//!
//! Memory is reached through [`Pointer`]s, which derive from two roots: the frame, which belongs to
//! one thread and starts with a [`Header`], and the program's constant data.

mod builder;
mod prefetch;
mod tidy;

use std::sync::Arc;

use quadrille_device::ir;
use smallvec::SmallVec;

pub(crate) use builder::{Builder, Index};
pub(crate) use prefetch::Stream;

/// The most lanes that any target has.
pub(crate) const MAX_LANES: usize = 8;
/// The bytes in a lane.
pub(crate) const WORD: usize = 8;
/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;

/// What lowering needs to know of the processor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub lanes: usize,
    pub registers: usize,
    /// Whether a multiplication and an addition must be rounded separately.
    pub strict: bool,
    /// Whether an [`Op::Fused`] is one instruction. Without that it is as exact, but slow.
    pub has_fma: bool,
}

impl Target {
    /// The bytes in a vector.
    pub fn vector(self) -> usize {
        self.lanes * WORD
    }
}

/// The start of every frame.
#[repr(C)]
pub(crate) struct Header {
    /// The operands of an [`Op::Serve`], whose last is replaced by its result.
    pub exchange: [[u64; MAX_LANES]; 4],
    /// Its index into [`Program::services`].
    pub service: usize,
    /// The function that performs it, given the frame.
    pub server: usize,
    /// That function's state.
    pub context: *mut (),
    /// The first batch to run.
    pub first: usize,
    /// How many batches to run, at least one.
    pub count: usize,
    /// The batch whose data is fetched while the first one runs.
    pub ahead: usize,
}

/// A word of the frame that is filled in before each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binding {
    /// The address of one of the launch's vectors.
    Argument(usize),
    /// One word of a parameter.
    Word { block: u32, word: u32 },
    /// The address of a parameter's table.
    Table(u32),
    /// The length of a parameter's table.
    TableLen(u32),
    /// A word whose meaning the kernel and its lowering agree on.
    Own(usize),
}

/// Work that generated code hands back to Rust, one lane at a time.
#[derive(Clone, Debug)]
pub(crate) enum Service {
    Unary(ir::Unary),
    Binary(ir::Binary, ir::Type),
    /// Notes that the point numbered by the first operand has the second as its status.
    Refuse,
    /// The same, with the words of its message in vectors of the frame, from `cells` bytes on.
    RefuseShowing {
        messages: ir::Messages,
        cells: usize,
    },
    /// Calls a host closure at the point numbered by the first operand. Its inputs and then its
    /// outputs are vectors in the frame, from `cells` bytes on.
    Closure {
        call: Arc<ir::Call>,
        cells: usize,
    },
}

/// The name of a [`Node`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);

/// The name of a [`Derivation`]. Pointers also serve as plain integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pointer(u32);

/// The name of a counted loop. An inner loop has a greater one than those around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Counter(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Pointer {
    pub const FRAME: Self = Self(0);
    pub const DATA: Self = Self(1);
    pub const NULL: Self = Self(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Counter {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A number of bytes beyond a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub pointer: Pointer,
    pub offset: i32,
}

impl Address {
    /// Displacements stay below this, which leaves room to step through a few vectors.
    pub const REACH: usize = 1 << 30;

    pub fn frame(offset: usize) -> Self {
        Self { pointer: Pointer::FRAME, offset: 0 }.plus(offset)
    }

    /// The address a few bytes further on.
    pub fn plus(self, bytes: usize) -> Self {
        let offset = i32::try_from(self.offset as usize + bytes);
        Self { offset: offset.expect("frames and displacements are bounded"), ..self }
    }
}

/// Where a pointer's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Derivation {
    Root,
    /// `parent + bytes`, computed by an [`Op::Locate`].
    Offset {
        parent: Pointer,
        bytes: usize,
    },
    /// `parent + step * the word at index`, computed by an [`Op::Locate`].
    Indexed {
        parent: Pointer,
        index: Address,
        step: usize,
    },
    /// `parent + step * the passes that a loop has completed`.
    Cursor {
        parent: Pointer,
        counter: Counter,
        step: usize,
    },
}

/// How many passes a counted loop makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    /// At least one.
    Fixed(usize),
    /// As many as a word says, perhaps none.
    Stored(Address),
}

/// A stretch of operations between an [`Op::Begin`] and an [`Op::End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Repeat(Counter, Count),
    /// Runs if any lane of the mask at its beginning is set.
    When,
    /// Runs once, and again while any lane of the mask at its end is set.
    While,
}

/// An entry of a vector for each lane: lane `l` has the one `offsets[l]` words beyond `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entries {
    pub base: Address,
    pub offsets: Address,
    /// The bytes in an offset: 4 or 8.
    pub width: u8,
    /// If given, only the offsets of even (0) or odd (1) lanes count, and each of them names two
    /// consecutive entries, which fill two consecutive lanes.
    pub pairs: Option<u8>,
}

/// What a scatter does to an entry. Lanes go one by one, the highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Deposit {
    Add,
    Store,
}

/// Operations on one vector of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// The nearest `f32` of each lane, side by side in the lower half.
    Narrow,
    /// The doubles of the first (0) or the second (1) vector of a [`Binary::Join`].
    Widen(u8),
}

/// Operations on two vectors, `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// `if a < b { a } else { b }`
    Min,
    /// `if a > b { a } else { b }`
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    And,
    /// `!a & b`
    AndNot,
    Or,
    Xor,
    IntAdd,
    IntSub,
    /// The product of the unsigned low halves.
    HalfMul,
    /// By a count of 64 or more, it gives 0.
    Shl,
    /// Fills with zeros. By a count of 64 or more, it gives 0.
    Shr,
    IntEq,
    IntGt,
    /// `a0 b0 a2 b2 …`
    ZipEven,
    /// `a1 b1 a3 b3 …`
    ZipOdd,
    /// Arithmetic on the two `f32` in each lane.
    SingleAdd,
    SingleSub,
    SingleMul,
    SingleDiv,
    /// The `f32` in the lower halves of the two vectors: `a0 a1 b0 b1 a2 a3 b2 b3 …`
    Join,
    /// The `f32` in the low half of each lane, in that order.
    Lows,
    /// Those in the high halves.
    Highs,
}

impl Binary {
    pub fn commutes(self) -> bool {
        use Binary::{Add, And, Eq, HalfMul, IntAdd, IntEq, Mul, Ne, Or, Xor};
        matches!(self, Add | Mul | Eq | Ne | And | Or | Xor | IntAdd | HalfMul | IntEq)
            || matches!(self, Self::SingleAdd | Self::SingleMul)
    }
}

/// The signs in a multiply-add of `a`, `b` and `c`, which is rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fused {
    /// `a * b + c`
    Add,
    /// `a * b - c`
    Sub,
    /// `c - a * b`
    SubFrom,
    /// The same on the two `f32` in each lane.
    SingleAdd,
    SingleSub,
    SingleSubFrom,
}

/// What a node does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// These bits in every lane.
    Constant(u64),
    /// A vector. Memory that is stored to while this value is live has only this address.
    Load(Address),
    /// A word that never changes, in every lane.
    Broadcast(Address),
    /// Two words that never change, in every pair of lanes.
    BroadcastPair(Address),
    /// A signed byte for each lane, as an integer.
    Bytes(Address),
    /// A pointer's value in every lane.
    Splat(Pointer),
    Gather(Entries),
    /// Of a mask and an index: that word of a table, or 0 where the mask is clear.
    Lookup(Pointer),
    Unary(Unary),
    Binary(Binary),
    Fused(Fused),
    /// Of a mask, the value where it is set, and the value elsewhere.
    Select,
    /// Of a mask, two arguments and a default: the service's result where the mask is set.
    Serve {
        service: u32,
        has_effect: bool,
    },
    Store(Address),
    Scatter(Entries, Deposit),
    /// Asks for the cache line at an address, plus as many words as a 32-bit index says.
    Prefetch {
        address: Address,
        index: Option<Address>,
    },
    Locate(Pointer),
    Begin(Scope),
    End(Scope),
}

impl Op {
    pub fn has_result(self) -> bool {
        use Op::{Begin, End, Locate, Prefetch, Scatter, Store};
        !matches!(self, Store(_) | Scatter(..) | Prefetch { .. } | Locate(_) | Begin(_) | End(_))
    }

    /// The pointers that it reads, apart from those that a [`Derivation`] names.
    pub fn pointers(self) -> [Option<Pointer>; 2] {
        match self {
            Self::Load(at)
            | Self::Broadcast(at)
            | Self::BroadcastPair(at)
            | Self::Bytes(at)
            | Self::Store(at) => [Some(at.pointer), None],
            Self::Begin(Scope::Repeat(_, Count::Stored(at))) => [Some(at.pointer), None],
            Self::Splat(pointer) | Self::Lookup(pointer) => [Some(pointer), None],
            Self::Gather(entries) | Self::Scatter(entries, _) => {
                [Some(entries.base.pointer), Some(entries.offsets.pointer)]
            }
            Self::Prefetch { address, index } => {
                [Some(address.pointer), index.map(|index| index.pointer)]
            }
            _ => [None; 2],
        }
    }
}

impl Derivation {
    /// The pointers from which this one is computed.
    pub fn sources(self) -> [Option<Pointer>; 2] {
        match self {
            Self::Root => [None; 2],
            Self::Offset { parent, .. } | Self::Cursor { parent, .. } => [Some(parent), None],
            Self::Indexed { parent, index, .. } => [Some(parent), Some(index.pointer)],
        }
    }
}

/// One operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub operands: SmallVec<[Value; 4]>,
}

/// A function of a frame and of constant data.
#[derive(Debug)]
pub(crate) struct Program {
    pub target: Target,
    /// Whether it has operations on `f32`, which only the x86 generator knows.
    pub is_single: bool,
    pub nodes: Vec<Node>,
    /// The nodes that run, in order.
    pub order: Vec<Value>,
    /// Each pointer's derivation, after those of its sources.
    pub pointers: Vec<Derivation>,
    /// The number of counted loops.
    pub counters: usize,
    pub data: Vec<u64>,
    /// The bytes of the frame that are in use. A code generator may take more.
    pub frame: usize,
    /// Each binding, and its place in the frame.
    pub bindings: Vec<(Binding, usize)>,
    pub services: Vec<Service>,
}

impl Program {
    /// Whether each pointer is needed.
    pub fn live_pointers(&self) -> Vec<bool> {
        let mut live = vec![false; self.pointers.len()];
        for &value in &self.order {
            for pointer in self[value].op.pointers().into_iter().flatten() {
                live[pointer.index()] = true;
            }
        }
        for index in (0..live.len()).rev() {
            for source in self.pointers[index].sources().into_iter().flatten() {
                live[source.index()] |= live[index];
            }
        }
        live
    }

    /// For each counted loop, the cursors that are needed, with their parents and steps.
    pub fn cursors(&self) -> Vec<Vec<(Pointer, Pointer, usize)>> {
        let mut cursors = vec![Vec::new(); self.counters];
        for (index, live) in self.live_pointers().into_iter().enumerate() {
            if let (true, Derivation::Cursor { parent, counter, step }) =
                (live, self.pointers[index])
            {
                cursors[counter.index()].push((Pointer(index as u32), parent, step));
            }
        }
        cursors
    }

    fn add_node(&mut self, op: Op, operands: &[Value]) -> Value {
        self.nodes.push(Node { op, operands: SmallVec::from_slice(operands) });
        Value(self.nodes.len() as u32 - 1)
    }

    fn add_pointer(&mut self, derivation: Derivation) -> Pointer {
        self.pointers.push(derivation);
        Pointer(self.pointers.len() as u32 - 1)
    }
}

impl std::ops::Index<Value> for Program {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}
