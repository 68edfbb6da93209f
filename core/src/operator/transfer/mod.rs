//! Operators that take a function from one space to another on the same elements.

mod coarse_reads;
mod coarsen;
mod interpolant;
mod multiplicity;

use std::sync::Arc;

use nalgebra::DMatrix;
use quadrille_base::{Error, Result, ensure_size};

use self::multiplicity::multiplicities;
use super::Operator;
use super::density::Density;
use super::form::{Domain, Form, FormBuilder, Nodes, Sweeps};
use super::run::schedule::{ActiveVector, ActiveVectors};
use crate::plugin::Transform;
use crate::space::{Data, ElementBlock, GeometryCheck};
use crate::{Backend, Basis, Cell, Element, Mapping, Quadrature, Quantity, Restriction, Space};

impl Operator {
    /// The operator that interpolates a function of `from` in `to`, averaging where elements disagree.
    /// From a lower order it is multigrid's prolongation, and its transpose is the restriction.
    /// The input's fixed entries read as their prescribed values, and constrained entries of the result are zero.
    pub fn interpolation(backend: &Backend, from: &Space, to: &Space) -> Result<Self> {
        Self::transfer(backend, from, to, false)
    }

    /// The discrete gradient, curl or divergence: the derivative of a function of `from`, interpolated
    /// in `to`, which is the next space of the sequence H¹, H(curl), H(div), L². Into L² it is the
    /// physical value at each node, so a space needs a geometry.
    pub fn derivative(backend: &Backend, from: &Space, to: &Space) -> Result<Self> {
        Self::transfer(backend, from, to, true)
    }

    fn transfer(backend: &Backend, from: &Space, to: &Space, differentiate: bool) -> Result<Self> {
        ensure_alike(from, to)?;
        let blocks = || from.blocks.iter().zip(&*to.blocks);
        let bases = blocks()
            .map(|(from, to)| basis(from, to, differentiate))
            .collect::<Result<Vec<_>>>()?;
        let counts = multiplicities(backend, to, &bases)?;
        let forms = blocks()
            .zip(bases)
            .zip(counts)
            .map(|(((from, to), basis), counts)| form(from, to, basis, &counts, differentiate));
        let input = Some(ActiveVector { len: from.len(), constraints: from.constraints.clone() });
        // A tied entry of the result follows from the others: it must not be added back onto them.
        let constraints = to.constraints.homogeneous().ties_fixed()?;
        let output = Some(ActiveVector { len: to.len(), constraints });
        let sides = ActiveVectors { input, output, zero_rows: true, ..ActiveVectors::default() };
        Ok(Self::from_forms(backend, forms.collect::<Result<_>>()?, sides)
            .with_factors(super::Factors::Recomputed))
    }
}

/// Checks that two spaces have the same elements and components.
pub(super) fn ensure_alike(a: &Space, b: &Space) -> Result<()> {
    let other = "the other has";
    ensure_size("one space's number of components", a.components(), other, b.components())?;
    ensure_size("one space's number of blocks", a.blocks.len(), other, b.blocks.len())?;
    let mut blocks = a.blocks.iter().zip(&*b.blocks);
    blocks.try_for_each(|(a, b)| {
        ensure_size(
            "one space's number of elements in a block",
            a.elements(),
            other,
            b.elements(),
        )?;
        if !a.numbers.agree(&b.numbers) {
            return Err(Error::bad_transfer(
                "the two spaces are on different elements; cut both alike",
            ));
        }
        super::form::sites::ensure_same_mesh(
            a.geometry.as_ref(),
            b.geometry.as_ref(),
            "the two spaces",
        )
    })
}

/// An entry of an interpolation matrix that is smaller than this is a rounded zero.
const ROUNDED_ZERO: f64 = 1e-12;

/// The matrix that takes the nodes of one block's elements to those of another's, by rows.
pub(super) fn matrix(from: &ElementBlock, to: &ElementBlock) -> Result<Vec<f64>> {
    let mut matrix = match from.shape_functions().zip(to.shape_functions()) {
        Some((source, target)) => {
            source.interpolation(Quantity::Value, target)?.as_slice().to_vec()
        }
        None => fitted_matrix(from, to)?,
    };
    for entry in matrix.iter_mut().filter(|entry| entry.abs() < ROUNDED_ZERO) {
        *entry = 0.0;
    }
    Ok(matrix)
}

/// The same where a basis is only tables: the least-squares fit of the values at their points.
fn fitted_matrix(from: &ElementBlock, to: &ElementBlock) -> Result<Vec<f64>> {
    let tables =
        [from, to].into_iter().filter_map(ElementBlock::basis).find(|own| own.element().is_none());
    let tabulated = |block: &ElementBlock| match (
        block.basis().filter(|own| own.element().is_none()),
        tables,
    ) {
        (Some(own), _) => Ok(own.clone()),
        (None, Some(other)) => Basis::new(block.element("interpolation")?, other.quadrature()),
        (None, None) => Err(Error::bad_transfer("interpolation needs spaces that have a basis")),
    };
    let source = tabulated(from)?;
    let target = tabulated(to)?;
    if !have_same_points(&source, &target) || source.mapping() != target.mapping() {
        return Err(Error::bad_transfer(format!(
            "{source} cannot be interpolated in {target}; give tables of one family, at the same points"
        )));
    }
    let (q, r) = values(&target)?.qr().unpack();
    let pivots = r.diagonal().abs();
    let is_regular = r.is_square() && pivots.min() > 1e-10 * pivots.max();
    let projected = q.transpose() * values(&source)?;
    let matrix = is_regular.then(|| r.solve_upper_triangular(&projected)).flatten().ok_or_else(|| {
        Error::bad_transfer(format!(
            "the values at its points do not determine a function of {target}; tabulate it at more points"
        ))
    })?;
    Ok(matrix.transpose().as_slice().to_vec())
}

/// Whether the functions of `coarse` are among those of `fine`, as far as their values at the points show.
pub(super) fn spans(fine: &Basis, coarse: &Basis) -> Result<bool> {
    let span = values(fine)?.qr().q();
    let wanted = values(coarse)?;
    Ok((&span * span.tr_mul(&wanted) - &wanted).amax() <= 1e-8 * wanted.amax())
}

/// The value of each shape function, in a column, at each point.
fn values(basis: &Basis) -> Result<DMatrix<f64>> {
    let table = basis.tabulate(Quantity::Value)?;
    let rows = table.as_slice().len() / basis.nodes();
    Ok(DMatrix::from_row_slice(rows, basis.nodes(), table.as_slice()))
}

pub(super) fn have_same_points(a: &Basis, b: &Basis) -> bool {
    a.points() == b.points() && super::form::sites::same_rule(a.quadrature(), b.quadrature())
}

/// The basis whose value at each of its points is one coefficient of the result.
fn basis(from: &ElementBlock, to: &ElementBlock, differentiate: bool) -> Result<Basis> {
    if differentiate {
        let source = from.element("a derivative")?;
        let target = to.element("a derivative")?;
        let matrix = source.interpolation(source.mapping().derivative(), target)?;
        let nodes =
            Quadrature::from_points(target.cell(), target.nodes(), &vec![1.0; target.len()])?;
        return Basis::from_tables(
            &nodes,
            Mapping::Identity,
            source.len(),
            matrix.as_slice(),
            None,
        );
    }
    if let Some((source, target)) = from.shape_functions().zip(to.shape_functions()) {
        return Basis::interpolation(source, target);
    }
    // Tables do not say where their nodes lie, and nothing here asks.
    let count = to.restriction.nodes();
    let nodes = Quadrature::from_points(Cell::Line, &vec![[0.0; 3]; count], &vec![1.0; count])?;
    Basis::from_tables(
        &nodes,
        Mapping::Identity,
        from.restriction.nodes(),
        &matrix(from, to)?,
        None,
    )
}

fn form(
    from: &ElementBlock,
    to: &ElementBlock,
    basis: Basis,
    counts: &Nodes,
    differentiate: bool,
) -> Result<Form> {
    let mapping =
        |block: &ElementBlock| block.shape_functions().map_or(Mapping::Identity, Element::mapping);
    let shape = basis.point_shape();
    let nodes = basis.quadrature().clone();
    let input = Nodes::new(Data::Active, from.restriction.clone(), Sweeps::Basis(basis));
    let counts = Nodes { is_unitless: true, ..counts.clone() };
    let output = Nodes::plain(Data::Active, dual(&to.restriction)?, shape);
    let mut form = FormBuilder::new(
        "interpolate",
        Domain { numbers: to.numbers.clone(), ..Domain::new(to.elements(), shape) },
    );
    // The other targets map as the derivative does, so their coefficients need no geometry.
    let is_scaled = differentiate && mapping(to) == Mapping::Identity;
    if let (Some(own), Some(other)) = (&from.geometry, &to.geometry)
        && mapping(to) != Mapping::Identity
        && !own.is(other)
    {
        let check = GeometryCheck::new(own, [(other, "the input and the result".into())]);
        check.ensure_agreement()?;
        form.domain.check = Some(check);
    }
    let density = is_scaled.then(|| Density::new(&mut form, from, to, &nodes)).transpose()?;
    for component in 0..to.restriction.components() {
        let mut value = form.read(input.scalar(component, Quantity::Value, 0), "u");
        if let Some(density) = &density {
            value = density.physical(&mut form, component, value);
        }
        let count = form.read(counts.scalar(0, Quantity::Value, 0), "multiplicity");
        let one = form.ir.float(1.0);
        // A fixed node may read a count of 0. This keeps its share finite, and is lost in any other count.
        let tiny = form.ir.float(1e-20);
        let count = form.ir.add(count, tiny);
        let share = form.ir.div(one, count);
        let product = form.ir.mul(value, share);
        form.write(output.scalar(component, Quantity::Value, 0), "v", product);
    }
    Ok(form.finish())
}

/// The restriction whose transposed transform undoes this one's transform.
pub(super) fn dual(restriction: &Restriction) -> Result<Restriction> {
    let Some(Transform::Tridiagonal(rows)) = restriction.addressing().transform else {
        return Ok(restriction.clone());
    };
    let mut inverse = Vec::with_capacity(rows.len());
    let mut node = 0;
    while node < rows.len() {
        let [before, a, b] = rows[node].map(i32::from);
        let next = rows.get(node + 1).map_or([0; 3], |row| row.map(i32::from));
        let is_pair = b != 0 || next[0] != 0;
        let ([c, d, after], size) = if is_pair { (next, 2) } else { ([0, 1, 0], 1) };
        let determinant = a * d - b * c;
        if before != 0
            || after != 0
            || determinant.abs() != 1
            || [a, b, c, d].contains(&i8::MIN.into())
        {
            return Err(Error::bad_transfer(
                "interpolation needs a transform made of 1 × 1 and 2 × 2 blocks, each with determinant 1 or -1",
            ));
        }
        let block =
            [[0, d, -c], [-b, a, 0]].map(|row| row.map(|entry| (entry * determinant) as i8));
        inverse.extend_from_slice(&block[..size]);
        node += size;
    }
    Ok(restriction.with_transform(Some(Transform::Tridiagonal(Arc::new(inverse)))))
}
