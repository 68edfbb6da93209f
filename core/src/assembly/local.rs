//! The small dense matrices of single elements and single points.

use quadrille_base::{Result, checked_product};

use super::coupling::Bilinear;
use super::pairing::{MatrixForm, Pairing};
use super::routing::scatter_map;
use crate::operator::{ActiveVector, ActiveVectors, Form, Nodes, ScalarRef};
use crate::space::Data;
use crate::{Layout, Operator, Quantity, Restriction, Vector};

/// Matrices of one size, one after another, each stored by rows.
#[derive(Debug)]
#[non_exhaustive]
pub struct DenseMatrices {
    /// How many there are.
    pub count: usize,
    /// The number of rows of each.
    pub rows: usize,
    /// The number of columns of each.
    pub columns: usize,
    /// Their entries.
    pub values: Vector,
}

impl Operator {
    /// The matrix BᵀDB of each element, for each block of a linear operator. A space on faces has a block
    /// for each shape of cell and local face, in rising order.
    ///
    /// Rows and columns run fastest over nodes, then components, then the active fields' distinct spaces
    /// in the order of the QFunction's arguments. Restrictions' transforms and constraints are not applied.
    pub fn element_matrices(&self) -> Result<Vec<DenseMatrices>> {
        self.both_sides("assembly")?;
        self.planned().iter().map(|form| self.element_block(&Bilinear::new(form)?)).collect()
    }

    fn element_block(&self, bilinear: &Bilinear) -> Result<DenseMatrices> {
        let tests = components(&bilinear.form.outputs);
        let trials = components(&bilinear.form.inputs);
        let start = |all: &[Restriction], one: Option<&Restriction>| -> usize {
            all.iter()
                .take_while(|other| one.is_none_or(|one| !other.is(one)))
                .map(Restriction::nodes)
                .sum()
        };
        let count = bilinear.form.domain.elements;
        let rows = start(&tests, None);
        let columns = start(&trials, None);
        let len = checked_product(
            "the size of the element matrices",
            &[count, rows, columns],
            isize::MAX as usize,
        )?;
        let mut forms = Vec::new();
        for couplings in super::by_rows(bilinear.couplings()) {
            let mut form = MatrixForm::new(bilinear, "element_matrix");
            for coupling in &couplings {
                let pairing = Pairing::all(coupling)?;
                let corner =
                    (start(&tests, Some(&coupling.test)), start(&trials, Some(&coupling.trial)));
                let place = |element, (i, j)| {
                    Ok(Some((element * rows + corner.0 + i) * columns + corner.1 + j))
                };
                let offsets = scatter_map(self.backend(), count, &pairing.pairs, len, place)?;
                form.write(
                    &pairing,
                    Restriction::new(offsets, pairing.pairs.len(), Layout::scalar(len))?,
                );
            }
            forms.push(form.finish());
        }
        Ok(DenseMatrices { count, rows, columns, values: self.values_of(forms, len)? })
    }

    /// The matrix D at each point of each element, for each block of a linear operator.
    ///
    /// It acts on reference quantities, so it includes the pullbacks and weights. Rows follow the active
    /// outputs and columns the active inputs: by field, then mode, then component, then entry.
    pub fn pointwise_matrices(&self) -> Result<Vec<DenseMatrices>> {
        self.both_sides("assembly")?;
        self.planned().iter().map(|form| self.pointwise_block(&Bilinear::new(form)?)).collect()
    }

    fn pointwise_block(&self, bilinear: &Bilinear) -> Result<DenseMatrices> {
        let domain = &bilinear.form.domain;
        let rows = bilinear.entries.len();
        let columns = bilinear.form.active_inputs().len();
        let points = domain.points.iter().product::<usize>();
        let size = rows * columns;
        let count = domain.elements * points;
        let len = checked_product(
            "the size of the pointwise matrices",
            &[count, size],
            isize::MAX as usize,
        )?;
        let mut form = MatrixForm::new(bilinear, "pointwise_matrix");
        let restriction = Restriction::strided(
            domain.elements,
            points,
            points * size,
            Layout::interleaved(count, size),
        )?;
        let nodes = Nodes::plain(Data::Active, restriction, domain.points);
        for (component, &entry) in bilinear.entries.iter().flatten().enumerate() {
            let value = form.sum(&[(1.0, entry)]);
            form.builder.write(nodes.scalar(component, Quantity::Value, 0), "entry", value);
        }
        Ok(DenseMatrices {
            count,
            rows,
            columns,
            values: self.values_of(vec![form.finish()], len)?,
        })
    }

    fn values_of(&self, forms: Vec<Form>, len: usize) -> Result<Vector> {
        Self::from_forms(
            self.backend(),
            forms,
            ActiveVectors {
                output: Some(ActiveVector::free(len)),
                ghost_copies: self.sides().ghost_copies.clone(),
                ..ActiveVectors::default()
            },
        )
        .evaluate()
    }
}

/// The restriction of each component of each active field among `scalars`.
fn components(scalars: &[ScalarRef]) -> Vec<Restriction> {
    let mut all: Vec<Restriction> = Vec::new();
    for Nodes { restriction, .. } in
        scalars.iter().filter(|scalar_ref| scalar_ref.is_active()).filter_map(ScalarRef::nodes)
    {
        if !all.iter().any(|other| other.is(&restriction.component(0))) {
            all.extend(
                (0..restriction.components()).map(|component| restriction.component(component)),
            );
        }
    }
    all
}
