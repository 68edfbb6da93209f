//! What the generator hands over: source text, and a recipe for running it.

use std::sync::Arc;

use quadrille_element::plan::Fault;
use quadrille_ir::{Messages, Prologue, Refusal};

/// The low bits of the status word, which hold a function's status.
pub(super) const STATUS_BITS: u32 = 16;

/// The pieces of that many bits in which a word of a message is sent.
pub(super) const PIECES: usize = (u64::BITS / STATUS_BITS) as usize;

/// One translation unit and how to run it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The text, which needs no header. It depends on no count of elements or of a map's points, on
    /// no vector's length and on no parameter's value.
    pub source: String,
    /// The same kernels for a run that adds into memory of the application's, if they differ.
    pub source_for_any_memory: Option<String>,
    /// The `extern "C"` kernels of the source.
    pub entries: Vec<Entry>,
    /// What one run does, in order, on one stream.
    pub steps: Vec<Step>,
    /// Arrays that the kernels read, to be uploaded once.
    pub constants: Vec<Constant>,
    /// The size in bytes, never 0, of each work array. An array is filled with zeros when it is
    /// allocated, and belongs to this program from then on.
    pub scratch: Vec<usize>,
    /// Computes, from a launch's parameters, one more parameter argument that follows them.
    pub prologue: Option<Prologue>,
    /// If a point can be refused, how many points an element has (`usize::MAX` for a map).
    pub status: Option<usize>,
    /// The messages that show values, if there are any.
    pub messages: Option<Messages>,
    /// Why a plan runs in stages although one kernel was asked for.
    pub unfused: Option<String>,
}

/// One kernel of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its symbol.
    pub name: String,
    /// The threads of a block, along x. The kernel's launch bounds promise that this many fit.
    pub threads: u32,
    /// The dynamic shared memory of a block, in bytes.
    pub shared_bytes: u32,
}

/// One thing that a run does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Fills an argument with zeros if its access is `Overwrite`, and otherwise does nothing.
    Zero {
        /// The index into the launch's arguments.
        argument: usize,
    },
    /// Launches a kernel.
    Launch {
        /// The index into [`Program::entries`].
        entry: usize,
        /// The blocks, along x.
        grid: Grid,
        /// The kernel's arguments, each of eight bytes.
        slots: Vec<ArgumentSource>,
    },
}

/// The number of blocks of a launch, which is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// This many.
    Blocks(u64),
    /// Enough for the points of a map.
    Points {
        /// How many points a block takes.
        per_block: u64,
        /// A cap, past which the blocks take more.
        most: u64,
    },
}

impl Grid {
    /// The number of blocks, given the launch's number of points.
    pub fn blocks(self, points: usize) -> u64 {
        match self {
            Self::Blocks(blocks) => blocks,
            Self::Points { per_block, most } => (points as u64).div_ceil(per_block).min(most),
        }
    }
}

/// Where the eight bytes of a kernel's argument come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentSource {
    /// These bits.
    Word(u64),
    /// The launch's number of points.
    Points,
    /// The address of one of the launch's arguments.
    Argument(usize),
    /// 1 if that argument's access is `Update`, and otherwise 0.
    Updates(usize),
    /// The address of one of [`Program::constants`].
    Constant(usize),
    /// The address of one of [`Program::scratch`].
    Scratch(usize),
    /// One word of a parameter argument, by value.
    Parameter {
        /// The parameter argument.
        block: usize,
        /// The word within it.
        word: usize,
    },
    /// The address of a copy of a parameter argument's words, when they are too many to pass by value.
    Words(usize),
    /// The address of a copy of a parameter argument's table, which may be null if that is empty.
    Table(usize),
    /// The number of words in that table.
    TableLen(usize),
    /// The address of the [status words](Program::status_words), which are [`Program::PASSED`] before the run.
    Status,
}

/// An array that kernels only read. It is never empty.
#[derive(Clone, Debug)]
pub enum Constant {
    /// Offsets or other indices. Programs that hold the same `Arc` can share one copy.
    Indices(Arc<Vec<u32>>),
    /// Orientation signs.
    Signs(Arc<Vec<i8>>),
    /// Rows of tridiagonal transforms.
    Rows(Arc<Vec<[i8; 3]>>),
    /// The entries of a table.
    Floats(Arc<Vec<f64>>),
    /// The same in single precision.
    Singles(Arc<Vec<f32>>),
}

impl Constant {
    /// Its contents, whose address identifies it for as long as it lives.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Indices(indices) => bytemuck::cast_slice(indices),
            Self::Signs(signs) => bytemuck::cast_slice(signs),
            Self::Rows(rows) => bytemuck::cast_slice(rows),
            Self::Floats(floats) => bytemuck::cast_slice(floats),
            Self::Singles(floats) => bytemuck::cast_slice(floats),
        }
    }
}

impl Program {
    /// The status word of a run that refused no point. A refusal lowers it, by an atomic minimum,
    /// to `(element * points + point) << 16 | status`.
    pub const PASSED: u64 = u64::MAX;

    /// The number of words that a run reports in: the status word, then each piece of each word of its
    /// `messages`, which takes the place of the status in a word of its own.
    pub fn status_words(messages: Option<&Messages>) -> usize {
        1 + messages.map_or(0, |messages| PIECES * messages.words)
    }

    /// Decodes the status words of a program whose [`Program::status`] is `Some(points)`.
    pub fn fault(words: &[u64], points: usize, messages: Option<&Messages>) -> Option<Fault> {
        if words[0] == Self::PASSED {
            return None;
        }
        let low = |word: u64| word % (1 << STATUS_BITS);
        let join = |pieces: &[u64]| {
            pieces.iter().rfold(0, |word, &piece| word << STATUS_BITS | low(piece))
        };
        let shown: Vec<_> = words[1..].chunks(PIECES).map(join).collect();
        let status = low(words[0]) as u32;
        let refusal = messages.map_or(Refusal::Status(status), |it| it.refusal(status, &shown));
        let place = (words[0] >> STATUS_BITS) as usize;
        Some(Fault { element: place / points, point: place % points, refusal })
    }
}
