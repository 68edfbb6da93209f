//! The tangent of a root `y` of `r(y, p)`: `dy = −(∂r/∂y)⁻¹ (∂r/∂p) dp`.

use quadrille_base::Result;

use crate::derivative::forward::{BlockSeed, Dual, Forward, Loops, Seeds};
use crate::derivative::partials::{is_zero, over_unless_zero, simplified};
use crate::derivative::term::Term;
use crate::{Binary, Builder, Function, Math, Op, Type, Unary, Value};

/// Stands for an infinite slope. It outweighs any other, and its product with 0 is 0.
const STEEP: f64 = 1e100;

impl Function {
    /// A residual in which each power below 1 of the first `count` inputs is steep at 0. Elsewhere such
    /// a power is given no slope there, but a root's slope divides by it.
    fn with_steep_powers(self, count: usize) -> Self {
        let reads_root = self.graph().reached_from_inputs(|input| input < count);
        self.replayed(&|builder, replay, value| {
            let op = &self[value].op;
            let [zero, half, one, steep] = [0.0, 0.5, 1.0, STEEP].map(|x| builder.float(x));
            let (base, exponent) = match *op {
                Op::Unary(Unary::Sqrt | Unary::Math(Math::Cbrt), base) => (base, half),
                Op::Binary(Binary::Pow, base, exponent) => (base, replay.get(exponent)),
                _ => return None,
            };
            if !reads_root[base.index()] {
                return None;
            }
            let mut is_steep = is_zero(builder, replay.get(base));
            for (low, high) in [(zero, exponent), (exponent, one)] {
                let is_below = builder.binary(Binary::Lt, low, high);
                is_steep = builder.binary(Binary::And, is_steep, is_below);
            }
            let plain = builder.emit(op.map_values(|operand| replay.get(operand)), Type::Float);
            let line = builder.mul(steep, replay.get(base));
            Some(builder.select(is_steep, line, plain))
        })
    }
}

impl Forward<'_> {
    /// Gives `roots` their tangents. They are the results of a call with these inputs, and so meet
    /// this rule again in a second derivative.
    pub(in crate::derivative) fn implicitly(
        &mut self,
        residual: &Function,
        mut roots: Vec<Dual>,
        inputs: &[Dual],
        blocks: &[BlockSeed],
    ) -> Result<Vec<Dual>> {
        let count = roots.len();
        let inputs = [&roots, &inputs[count..]].concat();
        let by_data = Seeds { inputs, blocks: blocks.to_vec(), ..self.seeds };
        let mut moving = by_data.moving();
        if !moving.inputs.contains(&true) && !moving.blocks.contains(&true) {
            return Ok(roots);
        }
        moving.inputs[..count].fill(true);
        let residual = &residual.prepared(&moving).with_steep_powers(count);

        let mut by_roots = Seeds {
            inputs: by_data.inputs.iter().map(|input| Dual::fixed(input.value)).collect(),
            blocks: blocks.iter().map(|&seed| BlockSeed { direction: None, ..seed }).collect(),
            directions: count,
            loops: Loops::Carry,
        };
        for (direction, input) in by_roots.inputs[..count].iter_mut().enumerate() {
            input.tangents = vec![None; count];
            input.tangents[direction] = Some(Term::new(self.builder.float(1.0)));
        }
        let rows = self.enter_with(residual, by_roots)?;
        let changes = self.enter_with(residual, by_data)?;
        let builder = &mut *self.builder;
        let row = |row: &Dual| (0..count).map(|j| Term::total(builder, row.tangent(j))).collect();
        let jacobian = rows.iter().map(row).collect();
        for (root, row) in roots.iter_mut().zip(inverse(builder, jacobian)) {
            for direction in 0..self.seeds.directions {
                let mut sum = None;
                for (change, &entry) in changes.iter().zip(&row) {
                    let term = change
                        .tangent(direction)
                        .and_then(|term| term.negated().scaled(builder, entry));
                    sum = Term::sum(builder, sum, term);
                }
                root.tangents.push(sum);
            }
        }
        Ok(roots)
    }
}

/// The inverse of a matrix, by Gauss-Jordan elimination with row pivoting. Where it is singular a root
/// has no finite slope, and is given none, as a square root is at 0.
fn inverse(builder: &mut Builder, mut rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
    let count = rows.len();
    for (i, row) in rows.iter_mut().enumerate() {
        row.extend((0..count).map(|j| builder.float(f64::from(i == j))));
    }
    let apply =
        |builder: &mut Builder, op, a, b| simplified(builder, Op::Binary(op, a, b), Type::Float);
    for pivot in 0..count {
        for other in pivot + 1..count {
            if builder.is_zero(rows[other][pivot]) {
                continue;
            }
            let [current, candidate] =
                [pivot, other].map(|row| builder.unary(Unary::Abs, rows[row][pivot]));
            let swaps = builder.binary(Binary::Lt, current, candidate);
            for column in pivot..2 * count {
                let [upper, lower] = [pivot, other].map(|row| rows[row][column]);
                rows[pivot][column] = builder.select(swaps, lower, upper);
                rows[other][column] = builder.select(swaps, upper, lower);
            }
        }
        let reciprocal = over_unless_zero(builder, 1.0, rows[pivot][pivot]);
        for column in pivot + 1..2 * count {
            let scaled = apply(builder, Binary::Mul, rows[pivot][column], reciprocal);
            rows[pivot][column] = scaled;
            for other in (0..count).filter(|&other| other != pivot) {
                let share = apply(builder, Binary::Mul, rows[other][pivot], scaled);
                rows[other][column] = apply(builder, Binary::Sub, rows[other][column], share);
            }
        }
    }
    rows.into_iter().map(|mut row| row.split_off(count)).collect()
}
