//! Which values the kernel computes, and which it reads.

use crate::{Binary, Function, Op, Scalar, Unary, Value};

/// Where one of a function's inputs comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The vector that the function is linear in. All such inputs are given one scale.
    Active,
    /// A number of about 1 in any units, such as a reference coordinate.
    Unitless,
    /// It is constant on each element.
    Element,
    /// Likewise, and it shares a unit with the others of this number, as the edges of a cell do.
    Family(usize),
    /// Anything else.
    Point,
}

/// A constant within this factor of 1 needs no scale.
const MODERATE: f64 = 1024.0;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    /// Constant on each element.
    Steady,
    /// Arithmetic on steady and unitless values, as a multilinear map's Jacobian is.
    Smooth,
    /// Any other value that the active inputs do not affect.
    Point,
    Active,
}

pub(super) struct Classes<'a> {
    function: &'a Function,
    origins: &'a [Origin],
    classes: Vec<Class>,
    stored: Vec<bool>,
}

fn is_arithmetic(op: &Op) -> bool {
    use Binary::{Add, CopySign, Div, Mul, Sub};
    matches!(
        op,
        Op::Input(_)
            | Op::Unary(Unary::Neg | Unary::Abs | Unary::Reciprocal, _)
            | Op::Binary(Add | Sub | Mul | Div | CopySign, ..)
            | Op::MulAdd(..)
    )
}

/// The kernel adds no stored values, since they could cancel. It multiplies them where that spares storage.
fn stored(function: &Function, classes: &[Class]) -> Vec<bool> {
    let mut uses = vec![0; classes.len()];
    for operand in function.nodes.iter().flat_map(|node| node.op.operands()) {
        uses[operand.index()] += 1;
    }
    let mut stored: Vec<bool> = Vec::new();
    for (node, class) in function.nodes.iter().zip(classes) {
        let is_replaced = |operand: &Value| {
            let index = operand.index();
            classes[index] == Class::Point && stored[index] && uses[index] == 1
        };
        stored.push(match (class, &node.op) {
            (_, Op::Constant(Scalar::Float(x))) => {
                *x != 0.0 && !(MODERATE.recip()..=MODERATE).contains(&x.abs())
            }
            (Class::Point, Op::Binary(Binary::Mul, ..) | Op::Unary(Unary::Neg, _)) => {
                node.op.operands().iter().any(is_replaced)
            }
            _ => matches!(class, Class::Steady | Class::Point),
        });
    }
    stored
}

impl<'a> Classes<'a> {
    pub fn new(function: &'a Function, origins: &'a [Origin]) -> Self {
        let graph = function.graph();
        let [active, point, unitless] = [Origin::Active, Origin::Point, Origin::Unitless]
            .map(|origin| graph.reached_from_inputs(|input| origins[input] == origin));
        let mut classes: Vec<Class> = Vec::new();
        for (index, node) in function.nodes.iter().enumerate() {
            let is_smooth = |operand: &Value| classes[operand.index()] <= Class::Smooth;
            let class = if active[index] {
                Class::Active
            } else if !point[index] && !unitless[index] {
                Class::Steady
            } else if !point[index]
                && is_arithmetic(&node.op)
                && node.op.operands().iter().all(is_smooth)
            {
                Class::Smooth
            } else {
                Class::Point
            };
            classes.push(class);
        }
        let stored = stored(function, &classes);
        Self { function, origins, classes, stored }
    }

    /// Whether all that is done to the active inputs is arithmetic.
    pub fn is_arithmetic(&self) -> bool {
        let mut nodes = self.function.nodes.iter().zip(&self.classes);
        nodes.all(|(node, &class)| class != Class::Active || is_arithmetic(&node.op))
    }

    pub fn is_steady(&self, value: Value) -> bool {
        self.classes[value.index()] == Class::Steady
    }

    /// Whether the kernel reads a value that it needs.
    pub fn is_stored(&self, value: Value) -> bool {
        self.stored[value.index()]
    }

    /// Whether the kernel reads a divisor's reciprocal, since the divisor may be far below its scale.
    pub fn is_stored_inverted(&self, divisor: Value) -> bool {
        self.classes[divisor.index()] != Class::Smooth
    }

    pub fn family(&self, value: Value) -> Option<usize> {
        let Op::Input(input) = self.function[value].op else { return None };
        let Origin::Family(family) = self.origins[input as usize] else { return None };
        Some(family)
    }
}
