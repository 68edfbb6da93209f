//! A kernel that finds the handedness of most cells, so that the host need only look at the rest.
//!
//! It is the first test of [`MapBounds`]: with A the Jacobian at the centre, and E a bound on each entry
//! of A⁻¹J − I over the cell, J is nowhere singular if I − E is an M-matrix.

use quadrille_base::{Error, Result};
use quadrille_element::map::{ColumnWeights, MapBounds};
use quadrille_ir::{Binary, Builder, Unary, Value};

use super::geometry::each_node;
use super::{Domain, FormBuilder, Nodes};
use crate::operator::run::stage::Computed;
use crate::space::Data;
use crate::{Geometry, Quantity, Restriction, Shared, Vector};
use quadrille_element::map::frame::adjugate;

/// With fewer cells than this, the host is done before a kernel would be compiled.
const FEWEST_CELLS: usize = 1000;

/// With more nodes than this, a cell is too much for one thread's registers.
const MOST_NODES: usize = 27;

impl Geometry {
    /// Refuses coordinates under which a cell is tangled.
    #[doc(hidden)]
    pub fn ensure_untangled(&self) -> Result<()> {
        let Some((element, message)) = self.tangled_cell(signs)? else { return Ok(()) };
        Err(Error::bad_geometry(format!("at element {element}, {message}")))
    }
}

/// For each cell, the sign of its Jacobian determinant, or 0 if that is in doubt. It follows the
/// coordinates. There is none where the host would do as well.
pub(crate) fn signs(
    coordinates: &Shared<Vector>,
    restriction: &Restriction,
    bounds: &mut MapBounds,
) -> Result<Option<Data>> {
    let cells = restriction.elements();
    let count = restriction.nodes();
    if cells < FEWEST_CELLS || count > MOST_NODES {
        return Ok(None);
    }
    let columns = bounds.column_weights();
    if columns.len() != restriction.components() {
        return Ok(None);
    }
    let data = Data::Shared(coordinates.clone(), "the coordinates".into());
    let nodes = Nodes::new(data, restriction.clone(), each_node(count));
    let mut form = FormBuilder::new("handedness", Domain::new(cells, [1; 3]));
    let mut origin = Vec::new();
    let mut offsets = Vec::new();
    for axis in 0..columns.len() {
        let read = |node| form.read(nodes.scalar(axis, Quantity::Value, node), "x");
        let row: Vec<_> = (0..count).map(read).collect();
        origin.push(row[0]);
        offsets.push(row[1..].iter().map(|&x| form.ir.sub(x, row[0])).collect());
    }
    let sign = sign(&mut form.ir, &columns, &origin, &offsets);
    let output = Nodes::plain(Data::Active, Restriction::elementwise(cells, 1, 1)?, [1; 3]);
    form.write(output.scalar(0, Quantity::Value, 0), "sign", sign);
    Ok(Some(Computed::of(form.finish())))
}

/// `offsets` has a row for each coordinate, of the other nodes less the first, which is at `origin`.
fn sign(
    ir: &mut Builder,
    columns: &[ColumnWeights],
    origin: &[Value],
    offsets: &[Vec<Value>],
) -> Value {
    let at_centre =
        |row: &Vec<Value>| columns.iter().map(|own| weigh(ir, &own.centre, row)).collect();
    let centre = offsets.iter().map(at_centre).collect();
    let (cofactors, determinant) = adjugate(ir, &centre);
    let reciprocal = ir.unary(Unary::Reciprocal, determinant);
    let zero = ir.float(0.0);
    let one = ir.float(1.0);
    let mut comparison = Vec::new();
    let mut noise = zero;
    for (row, cofactor) in cofactors.iter().enumerate() {
        let inverse: Vec<_> = cofactor.iter().map(|&x| ir.mul(x, reciprocal)).collect();
        for (&entry, &coordinate) in inverse.iter().zip(origin) {
            let product = ir.mul(entry, coordinate);
            let size = ir.unary(Unary::Abs, product);
            noise = ir.add(noise, size);
        }
        let along = |node: usize| ir.dot(inverse.iter().zip(offsets).map(|(&a, x)| (a, x[node])));
        let local: Vec<_> = (0..offsets[0].len()).map(along).collect();
        let mut entries = Vec::new();
        for (column, weights) in columns.iter().enumerate() {
            let identity = if row == column { one } else { zero };
            let mut bound = zero;
            for coefficient in &weights.coefficients {
                let value = weigh(ir, coefficient, &local);
                let excess = ir.sub(value, identity);
                let size = ir.unary(Unary::Abs, excess);
                bound = ir.binary(Binary::Max, bound, size);
            }
            entries.push(ir.sub(identity, bound));
        }
        comparison.push(entries);
    }
    // A cell that is hardly thicker than the rounding of its coordinates is left to the host. So is
    // one that is flat or not finite, since this comparison then fails too.
    let limit = ir.float(0.01 / f64::EPSILON);
    let mut conditions = vec![ir.binary(Binary::Lt, noise, limit)];
    for size in 1..=columns.len() {
        let leading = comparison[..size].iter().map(|row| row[..size].to_vec()).collect();
        let minor = adjugate(ir, &leading).1;
        conditions.push(ir.binary(Binary::Lt, zero, minor));
    }
    let sign = ir.binary(Binary::CopySign, one, determinant);
    conditions.into_iter().fold(sign, |sign, holds| ir.select(holds, sign, zero))
}

/// `Σ weights[i] values[i]`, without the terms whose weight is only rounding.
fn weigh(ir: &mut Builder, weights: &[f64], values: &[Value]) -> Value {
    let terms = weights.iter().zip(values).filter(|(weight, _)| weight.abs() > 1e-13);
    let terms: Vec<_> = terms.map(|(&weight, &value)| (ir.float(weight), value)).collect();
    ir.dot(terms)
}
