//! The data: functions, their nodes, and the operations that those do.

pub(crate) mod call;
mod catch;
mod display;
pub(crate) mod op;

use std::sync::Arc;

use crate::{Binary, Op, Type, Unary};

/// The name of a node within its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    /// The node's place in [`Function::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One operation and the type of its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// Its type. An `if`, loop or call has no value of its own, and says `Bool`.
    pub ty: Type,
    /// What the user called it. Any text may appear here, and names need not be distinct.
    pub name: Option<Arc<str>>,
}

/// A sequence of statements, and the values that it yields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The nodes, in the order in which they run.
    pub statements: Vec<Value>,
    /// The values that leave the region.
    pub results: Vec<Value>,
}

/// A named scalar: an input, an output or a word of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// The user's name for it, such as `u_0`.
    pub name: Arc<str>,
    /// Its type.
    pub ty: Type,
}

/// The layout of one parameter argument.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// The argument's name.
    pub name: Arc<str>,
    /// What each of [`Parameters::words`] holds.
    pub words: Vec<Port>,
}

/// The value of one parameter argument. A word holds a float's bits, an integer, or 0 or 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// The part of fixed size, which [`Op::Parameter`] reads.
    pub words: Vec<u64>,
    /// The contents of its run-time tables, end to end, which [`Op::Lookup`] reads.
    pub table: Vec<u64>,
    /// The version of `table`. While it stays the same, a backend need not look at the table again.
    pub stamp: u64,
}

/// A way in which a function can refuse a point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The function that refuses.
    pub function: Arc<str>,
    /// The user's message. In [`Function::failures`], one that shows values has its placeholders instead.
    pub message: Arc<str>,
}

/// A function of one point, holding no dead code.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) name: Arc<str>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) body: Region,
    pub(crate) status: Option<Value>,
    pub(crate) failures: Vec<Failure>,
}

impl Function {
    /// The user's name for the function.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every node, operands before their users.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The names of [`Function::nodes`], in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    /// What [`Op::Input`] refers to.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The names and types of the body's results.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The parameter arguments.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The outermost region, whose results are the outputs.
    pub fn body(&self) -> &Region {
        &self.body
    }

    /// An integer that is 0 on success, and otherwise 1 + an index into [`Function::failures`].
    /// A function that cannot fail has none.
    pub fn status(&self) -> Option<Value> {
        self.status
    }

    /// What each nonzero status means.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// Whether each input is read at all.
    pub fn used_inputs(&self) -> Vec<bool> {
        let mut used = vec![false; self.inputs.len()];
        for node in &self.nodes {
            if let Op::Input(input) = node.op {
                used[input as usize] = true;
            }
        }
        used
    }

    /// Floating-point operations at a point, counting both arms of an `if`, a loop's body once,
    /// and a math function as twenty.
    pub fn flops(&self) -> usize {
        let cost = |node: &Node| match &node.op {
            Op::Call(call) => call.callee.body.as_ref().map_or(0, Self::flops),
            _ if node.ty != Type::Float => 0,
            Op::Unary(Unary::Math(_), _) => 20,
            Op::Binary(Binary::Pow | Binary::Atan2 | Binary::Hypot, ..) => 20,
            Op::MulAdd(..) => 2,
            Op::Unary(Unary::Sqrt | Unary::Reciprocal, _) | Op::Binary(..) => 1,
            _ => 0,
        };
        self.nodes.iter().map(cost).sum()
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}
