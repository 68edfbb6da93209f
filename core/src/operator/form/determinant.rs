//! The determinant of a trilinear map, for operators that need no more of the Jacobian.
//!
//! If the map is Σ mₖ ξ^eₖ, then by the Cauchy–Binet formula its determinant is the sum, over all
//! triples of terms, of det(mᵢ, mⱼ, mₖ) det(eᵢ, eⱼ, eₖ) ξ^(eᵢ + eⱼ + eₖ − 1). That has 20 coefficients,
//! and is a quadratic along each line: two multiply-adds a point, where the Jacobian takes fifteen.

use std::collections::BTreeMap;

use quadrille_ir::Value;

use super::geometry::{horner, per_element, reference_coordinate};
use super::{FormBuilder, ScalarRef, Source};
use crate::space::Data;
use crate::{Basis, Cell, Geometry, Quantity};
use quadrille_element::map::frame::adjugate;

/// What marks a geometry's scalar as its determinant.
pub(crate) const QUANTITY: Quantity = Quantity::Divergence;

/// The number of coefficients.
pub(crate) const TERMS: usize = 20;

/// The determinant as a scalar of its own, if `jacobian` was read from a trilinear map.
pub(super) fn beside(form: &mut FormBuilder, jacobian: &[Vec<Value>]) -> Option<Value> {
    let source = form.read_from(*jacobian.first()?.first()?)?.source.clone();
    let Source::Geometry { geometry, .. } = &source else { return None };
    let is_trilinear = geometry.element().cell() == Cell::Hexahedron && geometry.is_multilinear();
    is_trilinear.then(|| form.read(ScalarRef { quantity: QUANTITY, ..source.scalar(0) }, "det_j"))
}

/// The determinant at the points of `basis`, from coefficients that are kept for each element.
pub(super) fn evaluate(form: &mut FormBuilder, geometry: &Geometry, basis: &Basis) -> Value {
    let data = geometry.determinant(|| coefficients(geometry)).clone();
    let source = Source::Stored { data, scalars: TERMS, per_element: true };
    let mut values = vec![form.ir.float(0.0); 27];
    for (index, place) in triples().into_keys().enumerate() {
        values[place] = form.read(source.scalar(index), &format!("det_{index}"));
    }
    for direction in 0..3 {
        let t = reference_coordinate(form, basis.quadrature(), direction);
        values = values.chunks(3).map(|line| horner(&mut form.ir, line, t)).collect();
    }
    values[0]
}

fn coefficients(geometry: &Geometry) -> Data {
    per_element(geometry, "element_determinant", |ir, map| {
        let mut term = |(factor, triple): &(f64, [usize; 3])| {
            let matrix = map.iter().map(|row| triple.map(|term| row[term]).into()).collect();
            (ir.float(*factor), adjugate(ir, &matrix).1)
        };
        let sums: Vec<Vec<_>> =
            triples().values().map(|triples| triples.iter().map(&mut term).collect()).collect();
        sums.into_iter().map(|terms| ir.dot(terms)).collect()
    })
}

/// For each monomial of the determinant, numbered by its exponents in base 3, the triples of the
/// map's terms that give it and their factors. A term's number has a bit for each of its coordinates.
fn triples() -> BTreeMap<usize, Vec<(f64, [usize; 3])>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let pairs = (1..8).flat_map(|i| (i + 1..8).map(move |j| (i, j)));
    for triple in pairs.flat_map(|(i, j)| (j + 1..8).map(move |k| [i, j, k])) {
        let e = |term: usize, direction: usize| (triple[term] >> (direction % 3) & 1) as i32;
        let minor = |d| e(0, d) * (e(1, d + 1) * e(2, d + 2) - e(1, d + 2) * e(2, d + 1));
        let factor: i32 = (0..3).map(minor).sum();
        if factor != 0 {
            let exponent = |d| (e(0, d) + e(1, d) + e(2, d) - 1) as usize;
            let place = exponent(0) + 3 * exponent(1) + 9 * exponent(2);
            all.entry(place).or_default().push((factor.into(), triple));
        }
    }
    all
}
