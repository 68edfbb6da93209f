//! The pullbacks between reference and physical quantities at a point.

use quadrille_ir::{Binary, Builder, Op, Unary, Value};

use crate::basis::Piola;
use crate::{Mapping, Quantity};

type Matrix = Vec<Vec<Value>>;

/// The derivative of an element's map at a point, and what follows from it. All of it is recorded;
/// what a QFunction does not need is dead code.
pub struct Frame {
    /// `[space][reference]`
    jacobian: Matrix,
    /// `[reference][space]`. Times `reciprocal`, it is the Jacobian's left inverse.
    adjugate: Matrix,
    reciprocal: Value,
    /// Signed if the Jacobian is square.
    determinant: Value,
    /// The same, in a form that may cost less where the Jacobian is not needed.
    lone_determinant: Value,
    weight: Value,
    /// The reference normal, if the point lies on a face.
    face: Option<[f64; 3]>,
}

/// A linear map from a reference quantity to a physical one: a matrix, or the identity, times a factor.
struct Pushforward {
    matrix: Option<Matrix>,
    factor: Factor,
}

#[derive(Clone, Copy)]
enum Factor {
    One,
    Reciprocal,
    InverseDeterminant,
}

impl Frame {
    /// The frame at a point where the map has this Jacobian. `face` is the reference normal, on a face.
    pub fn new(
        ir: &mut Builder,
        jacobian: Matrix,
        lone_determinant: Option<Value>,
        weight: Value,
        face: Option<[f64; 3]>,
    ) -> Self {
        let columns = transpose(&jacobian);
        let (adjugate, divisor, determinant) = if jacobian.len() == columns.len() {
            let (adjugate, determinant) = adjugate(ir, &jacobian);
            (adjugate, determinant, determinant)
        } else if let [s, t] = &columns[..] {
            // The metric's determinant would cancel in a thin triangle, and the cross product does not.
            let normal = cross(ir, s, t);
            let gram = ir.dot(normal.iter().map(|&x| (x, x)));
            let adjugate = vec![cross(ir, t, &normal), cross(ir, &normal, s)];
            (adjugate, gram, ir.unary(Unary::Sqrt, gram))
        } else {
            let metric: Matrix =
                columns.iter().map(|column| multiply(ir, &columns, column)).collect();
            let (inverse, gram) = adjugate(ir, &metric);
            let adjugate = inverse.iter().map(|row| multiply(ir, &jacobian, row)).collect();
            (adjugate, gram, ir.unary(Unary::Sqrt, gram))
        };
        let reciprocal = ir.unary(Unary::Reciprocal, divisor);
        let lone_determinant = lone_determinant.unwrap_or(determinant);
        ir.name(determinant, "det_j");
        ir.name(reciprocal, "inverse_det");
        Self { jacobian, adjugate, reciprocal, determinant, lone_determinant, weight, face }
    }

    fn is_square(&self) -> bool {
        self.jacobian.len() == self.adjugate.len()
    }

    /// The unit normal: outward on a face, and by the right-hand rule on a cell of one dimension less than space.
    pub fn normal(&self, ir: &mut Builder) -> Option<Vec<Value>> {
        let (direction, sign) = match (self.conormal(ir), &transpose(&self.jacobian)[..]) {
            (Some(conormal), _) => (conormal, self.reciprocal),
            (None, [t]) if t.len() == 2 => (vec![t[1], ir.neg(t[0])], self.reciprocal),
            (None, [s, t]) if s.len() == 3 => (cross(ir, s, t), self.reciprocal),
            _ => return None,
        };
        let one = ir.float(1.0);
        let length = length(ir, &direction);
        let scale = ir.div(one, length);
        let scale = ir.binary(Binary::CopySign, scale, sign);
        Some(direction.into_iter().map(|x| ir.mul(x, scale)).collect())
    }

    /// The adjugate's transpose times the reference normal.
    fn conormal(&self, ir: &mut Builder) -> Option<Vec<Value>> {
        let normal = self.face?.map(|x| ir.float(x));
        Some(multiply(ir, &transpose(&self.adjugate), &normal))
    }

    fn pushforward(&self, mapping: Mapping, quantity: Quantity) -> Pushforward {
        let (matrix, factor) = match mapping.piola(quantity, self.adjugate.len()) {
            Piola::None => (None, Factor::One),
            Piola::Covariant => (Some(transpose(&self.adjugate)), Factor::Reciprocal),
            Piola::Contravariant => (Some(self.jacobian.clone()), Factor::InverseDeterminant),
            Piola::Density => (None, Factor::InverseDeterminant),
        };
        Pushforward { matrix, factor }
    }

    /// The number of entries of a physical quantity whose reference one has `entries`.
    pub fn physical_entries(&self, mapping: Mapping, quantity: Quantity, entries: usize) -> usize {
        self.pushforward(mapping, quantity).matrix.map_or(entries, |matrix| matrix.len())
    }

    fn factor(&self, ir: &mut Builder, factor: Factor) -> Value {
        match factor {
            Factor::One => ir.float(1.0),
            Factor::Reciprocal => self.reciprocal,
            Factor::InverseDeterminant => ir.unary(Unary::Reciprocal, self.determinant),
        }
    }

    /// A factor times the measure that the point stands for.
    fn weighted(&self, ir: &mut Builder, factor: Factor) -> Value {
        let size = ir.unary(Unary::Abs, self.determinant);
        let density = match self.conormal(ir) {
            Some(conormal) if self.is_square() => length(ir, &conormal),
            Some(conormal) => {
                let length = length(ir, &conormal);
                ir.div(length, size)
            }
            // The determinant cancels, but for its sign.
            None if self.is_square() && !matches!(factor, Factor::One) => {
                return self.signed_weight(ir);
            }
            None => ir.unary(Unary::Abs, self.lone_determinant),
        };
        let measure = ir.mul(self.weight, density);
        let factor = self.factor(ir, factor);
        ir.name(measure, "measure");
        ir.mul(measure, factor)
    }

    /// The physical quantity of a trial function.
    pub fn push(
        &self,
        ir: &mut Builder,
        mapping: Mapping,
        quantity: Quantity,
        reference: &[Value],
    ) -> Vec<Value> {
        let Pushforward { matrix, factor } = self.pushforward(mapping, quantity);
        let factor = self.factor(ir, factor);
        let turned =
            matrix.map_or_else(|| reference.to_vec(), |matrix| multiply(ir, &matrix, reference));
        turned.into_iter().map(|x| ir.mul(x, factor)).collect()
    }

    /// What multiplies a test function's reference quantity, given what multiplies its physical one.
    pub fn pull(
        &self,
        ir: &mut Builder,
        (mapping, quantity): (Mapping, Quantity),
        physical: &[Value],
        is_integrated: bool,
    ) -> Vec<Value> {
        let Pushforward { matrix, factor } = self.pushforward(mapping, quantity);
        let factor =
            if is_integrated { self.weighted(ir, factor) } else { self.factor(ir, factor) };
        let scaled: Vec<_> = physical.iter().map(|&x| self.scale(ir, x, factor)).collect();
        matrix.map_or(scaled.clone(), |matrix| multiply(ir, &transpose(&matrix), &scaled))
    }

    /// `x` times `factor`. If `x` is a pushed quantity as it came, the two factors are multiplied
    /// first, which all its entries share.
    fn scale(&self, ir: &mut Builder, x: Value, factor: Value) -> Value {
        match ir.function()[x].op {
            Op::Binary(Binary::Mul, turned, reciprocal) if reciprocal == self.reciprocal => {
                let both = if factor == self.signed_weight(ir) {
                    let size = ir.unary(Unary::Abs, reciprocal);
                    ir.mul(size, self.weight)
                } else {
                    ir.mul(reciprocal, factor)
                };
                ir.mul(turned, both)
            }
            _ => ir.dot([(x, factor)]),
        }
    }

    fn signed_weight(&self, ir: &mut Builder) -> Value {
        let one = ir.float(1.0);
        let sign = ir.binary(Binary::CopySign, one, self.determinant);
        ir.mul(self.weight, sign)
    }
}

fn transpose(matrix: &Matrix) -> Matrix {
    (0..matrix.first().map_or(0, Vec::len))
        .map(|column| matrix.iter().map(|row| row[column]).collect())
        .collect()
}

fn multiply(ir: &mut Builder, matrix: &Matrix, vector: &[Value]) -> Vec<Value> {
    matrix.iter().map(|row| ir.dot(row.iter().copied().zip(vector.iter().copied()))).collect()
}

fn length(ir: &mut Builder, vector: &[Value]) -> Value {
    let squares = ir.dot(vector.iter().map(|&x| (x, x)));
    ir.unary(Unary::Sqrt, squares)
}

fn cross(ir: &mut Builder, a: &[Value], b: &[Value]) -> Vec<Value> {
    let entry = |(j, k): (usize, usize)| {
        let plus = ir.mul(a[j], b[k]);
        let minus = ir.mul(a[k], b[j]);
        ir.sub(plus, minus)
    };
    [(1, 2), (2, 0), (0, 1)].map(entry).into()
}

/// The adjugate and the determinant of a square matrix of up to three rows.
pub fn adjugate(ir: &mut Builder, matrix: &Matrix) -> (Matrix, Value) {
    let columns = transpose(matrix);
    let adjugate = match &columns[..] {
        [] => return (Vec::new(), ir.float(1.0)),
        [_] => vec![vec![ir.float(1.0)]],
        [a, b] => vec![vec![b[1], ir.neg(b[0])], vec![ir.neg(a[1]), a[0]]],
        [a, b, c, ..] => vec![cross(ir, b, c), cross(ir, c, a), cross(ir, a, b)],
    };
    // Along a line in the last direction, the last column of a multilinear map does not change.
    let last = columns.len() - 1;
    let determinant = ir.dot(adjugate[last].iter().copied().zip(columns[last].iter().copied()));
    (adjugate, determinant)
}
