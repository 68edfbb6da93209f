//! What a block does to its elements, as data.
//!
//! Every tensor has five axes: three directions, the component and the element. A [`Task`] holds
//! some axes in each thread's registers and spreads the rest over the threads. Tasks that need
//! nothing from one another make a phase, and a barrier or the end of a kernel parts the phases.

use std::ops::Range;

/// The axis of components, after the three directions.
pub(crate) const COMPONENT: usize = 3;

/// The axis of a block's elements, which is always spread.
pub(crate) const ELEMENT: usize = 4;

/// The index variable of each axis.
pub(crate) const AXES: [&str; 5] = ["x", "y", "z", "c", "e"];

/// Values on each element.
pub(crate) struct Tensor {
    pub name: String,
    /// In each direction, and the number of components.
    pub extents: [usize; 4],
}

/// A tensor with a table, or the identity, applied to its lines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Term {
    pub source: usize,
    pub table: Option<usize>,
}

/// Makes a tensor the sum of some terms.
pub(crate) struct Sweep {
    pub direction: usize,
    pub terms: Vec<Term>,
    pub target: usize,
}

/// Something that is done to one line, or to one entry if its pass has no direction.
pub(crate) enum Op {
    /// Reads the nodes of one of the input runs.
    Gather {
        run: usize,
        target: usize,
    },
    Sweep(Sweep),
    /// Applies the function at each point.
    Function,
    /// Adds into the nodes of one of the output runs.
    Scatter {
        run: usize,
        source: usize,
    },
}

/// Operations that a thread does to each line of its tile in turn.
pub(crate) struct Pass {
    pub direction: Option<usize>,
    /// The extents of its tensors, which differ only along its direction.
    pub extents: [usize; 3],
    pub ops: Vec<Op>,
}

/// Work in straight-line code on tiles in registers.
pub(crate) struct Task {
    /// Whether a tile holds all of each axis.
    pub held: [bool; 4],
    /// The other axes and their extents, the one that neighbouring threads differ in first.
    pub spread: Vec<(usize, usize)>,
    pub passes: Vec<Pass>,
}

/// One part of a phase.
pub(crate) enum Work {
    Task(Task),
    /// Sweeps of one direction and one shape, as loops over tables in memory.
    Contraction(Vec<Sweep>),
}

/// The tensor of each channel of each field, or `None` where there is none.
pub(super) type Channels = Vec<Vec<Option<usize>>>;

/// The work of one block.
#[derive(Default)]
pub(crate) struct Schedule {
    pub tensors: Vec<Tensor>,
    pub phases: Vec<Vec<Work>>,
    /// What the function reads.
    pub inputs: Channels,
    /// What it writes.
    pub outputs: Channels,
}

/// The tensors that one operation reads and those that it writes.
pub(crate) struct Access {
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}

impl Sweep {
    fn access(&self) -> Access {
        let reads = self.terms.iter().map(|term| term.source).collect();
        Access { reads, writes: vec![self.target] }
    }
}

impl Task {
    /// The number of tiles in a block.
    pub fn tiles(&self) -> usize {
        self.spread.iter().map(|(_, extent)| extent).product()
    }

    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.passes.iter().flat_map(|pass| &pass.ops)
    }

    /// Whether it only sweeps, and so touches no vector.
    pub fn is_inner(&self) -> bool {
        self.ops().all(|op| matches!(op, Op::Sweep(_)))
    }

    pub fn has_function(&self) -> bool {
        self.ops().any(|op| matches!(op, Op::Function))
    }
}

impl Work {
    pub fn scatters(&self) -> bool {
        matches!(self, Self::Task(task) if task.ops().any(|op| matches!(op, Op::Scatter { .. })))
    }
}

impl Schedule {
    /// What each operation of some work touches, in order.
    pub fn accesses(&self, work: &Work) -> Vec<Access> {
        match work {
            Work::Task(task) => task.ops().map(|op| self.access(op)).collect(),
            Work::Contraction(sweeps) => sweeps.iter().map(Sweep::access).collect(),
        }
    }

    pub fn access(&self, op: &Op) -> Access {
        let all = |channels: &Channels| channels.iter().flatten().flatten().copied().collect();
        match op {
            Op::Gather { target, .. } => Access { reads: Vec::new(), writes: vec![*target] },
            Op::Sweep(sweep) => sweep.access(),
            Op::Function => Access { reads: all(&self.inputs), writes: all(&self.outputs) },
            Op::Scatter { source, .. } => Access { reads: vec![*source], writes: Vec::new() },
        }
    }

    /// For each tensor, the phases from the one that writes it to the last that reads it, which is
    /// the range's end. The range is empty if the tensor never leaves its thread.
    pub fn lifetimes(&self) -> Vec<Range<usize>> {
        let mut lifetimes = vec![0..0; self.tensors.len()];
        for (phase, works) in self.phases.iter().enumerate() {
            for access in works.iter().flat_map(|work| self.accesses(work)) {
                for &tensor in &access.reads {
                    lifetimes[tensor].end = phase;
                }
                for &tensor in &access.writes {
                    lifetimes[tensor] = phase..phase;
                }
            }
        }
        lifetimes
    }

    /// The task that applies the function.
    pub fn innermost(&self) -> &Task {
        self.tasks().find(|task| task.has_function()).expect("every schedule has a function")
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.phases.iter().flatten().filter_map(|work| match work {
            Work::Task(task) => Some(task),
            Work::Contraction(_) => None,
        })
    }
}
