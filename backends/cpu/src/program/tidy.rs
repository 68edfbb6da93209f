//! Removing dead operations, and fusing multiplications with the additions that use them.

use smallvec::smallvec;

use super::{Binary, Fused, Node, Op, Program, Value};

impl Program {
    pub(super) fn tidy(&mut self) {
        let uses = self.drop_dead_nodes();
        if self.target.has_fma && !self.target.strict {
            self.fuse(&uses);
            self.drop_dead_nodes();
        }
    }

    /// Gives the number of uses of each value that remains.
    fn drop_dead_nodes(&mut self) -> Vec<u32> {
        let mut uses = vec![0; self.nodes.len()];
        let mut kept = Vec::with_capacity(self.order.len());
        for &value in self.order.iter().rev() {
            let Node { op, operands } = &self[value];
            let has_effect = !op.has_result() || matches!(op, Op::Serve { has_effect: true, .. });
            if has_effect || uses[value.index()] > 0 {
                for operand in operands {
                    uses[operand.index()] += 1;
                }
                kept.push(value);
            }
        }
        kept.reverse();
        self.order = kept;
        uses
    }

    pub(super) fn drop_dead_pointers(&mut self) {
        let live = self.live_pointers();
        let nodes = &self.nodes;
        self.order.retain(|value| match nodes[value.index()].op {
            Op::Locate(pointer) => live[pointer.index()],
            _ => true,
        });
    }

    /// Only a product with one use is fused, so no value is ever seen both rounded and unrounded.
    fn fuse(&mut self, uses: &[u32]) {
        for position in 0..self.order.len() {
            let value = self.order[position];
            let (multiply, left, right) = match self[value].op {
                Op::Binary(Binary::Add) => (Binary::Mul, Fused::Add, Fused::Add),
                Op::Binary(Binary::Sub) => (Binary::Mul, Fused::Sub, Fused::SubFrom),
                Op::Binary(Binary::SingleAdd) => {
                    (Binary::SingleMul, Fused::SingleAdd, Fused::SingleAdd)
                }
                Op::Binary(Binary::SingleSub) => {
                    (Binary::SingleMul, Fused::SingleSub, Fused::SingleSubFrom)
                }
                _ => continue,
            };
            let is_product = |x: Value| uses[x.index()] == 1 && self[x].op == Op::Binary(multiply);
            let a = self[value].operands[0];
            let b = self[value].operands[1];
            let (signs, product, addend) = match (is_product(a), is_product(b)) {
                (_, true) => (right, b, a),
                (true, false) => (left, a, b),
                (false, false) => continue,
            };
            let operands = smallvec![self[product].operands[0], self[product].operands[1], addend];
            self.nodes[value.index()] = Node { op: Op::Fused(signs), operands };
        }
    }
}
