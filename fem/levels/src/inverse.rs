//! The inverse of a tensor element's matrix, nearly, by fast diagonalisation (Lynch, Rice and Thomas).

use nalgebra::{DMatrix, DVector};
use quadrille_core::custom::{self, Active, End, Term};
use quadrille_core::ir::{Binary, Value};
use quadrille_core::{
    Backend, Basis, Cell, Element, Error, Operator, Precision, Quadrature, Quantity, Result, Space,
};

use crate::LocalMatrices;

/// How many elements are looked at to judge them all.
const SAMPLES: usize = 4096;

/// What an element's own stiffness and mass at an end node are multiplied by, to stand for its neighbour. A like
/// neighbour whose other nodes are held would double both. One that gives way, as it does in a smooth error, adds less
/// stiffness and more mass, and these take an eighth fewer iterations on skewed cells.
const END_STIFFNESS: f64 = 1.3;
const END_MASS: f64 = 3.0;

/// How stiff each component is on each element: along each reference direction, and against a constant. These are
/// the energies of linear functions, so they take in the element's shape and the operator's coefficients alike.
pub struct Stiffness {
    /// Of the functions 1, and ξ − ½ for each reference coordinate.
    energies: LocalMatrices,
    dimension: usize,
}

impl Stiffness {
    /// That of a linear `operator` on `space`, whose cells are all lines, all quadrilaterals or all hexahedra.
    /// It has no values until it is refilled.
    pub fn new(operator: &Operator, space: &Space, dimension: usize) -> Result<Self> {
        let energies = LocalMatrices::new(operator, space, |cell| {
            let linear = Element::lagrange(cell, 1)?;
            let value = |vertex: usize, function: usize| {
                if function == 0 { 1.0 } else { linear.nodes()[vertex][function - 1] - 0.5 }
            };
            Ok(DMatrix::from_fn(linear.len(), 1 + dimension, value))
        })?;
        Ok(Self { energies, dimension })
    }

    /// Measures it from the operator's current data.
    pub fn refill(&self) -> Result<()> {
        self.energies.refill()
    }

    /// For a sample of the elements, the ratio of the stiffest direction to the softest, over all components together.
    pub fn anisotropies(&self) -> Result<Vec<f64>> {
        let ratio = |matrix: DMatrix<f64>| {
            let diagonal = matrix.diagonal();
            let along = |direction: usize| {
                diagonal.iter().skip(1 + direction).step_by(1 + self.dimension).sum()
            };
            let stiffness =
                DVector::<f64>::from_fn(self.dimension, |direction, _| along(direction));
            stiffness.max() / stiffness.min()
        };
        Ok(self.energies.samples(SAMPLES)?.into_iter().map(ratio).collect())
    }

    /// The weights of the mass matrix and then of each direction's stiffness matrix, in the model of one component on
    /// the elements of a block. They sum to about 1, which keeps units out of the model.
    fn weights(&self, term: &mut Term, block: usize, component: usize) -> Vec<Value> {
        let first = component * (1 + self.dimension);
        let energies: Vec<_> = (first..=first + self.dimension)
            .map(|at| self.energies.entry(term, block, at, at))
            .collect();
        let ir = term.ir();
        let [zero, one, twelfth, least] = [0.0, 1.0, 1.0 / 12.0, 1e-12].map(|x| ir.float(x));
        let total = ir.dot(energies.iter().map(|&energy| (energy, one)));
        let is_positive = ir.binary(Binary::Lt, zero, total);
        // The mass term adds a twelfth of its weight to the energy of each ξ − ½.
        let of_mass = ir.mul(energies[0], twelfth);
        let mut weights = Vec::new();
        for (function, &energy) in energies.iter().enumerate() {
            let own = if function == 0 { energy } else { ir.sub(energy, of_mass) };
            let share = ir.div(own, total);
            let share = ir.binary(Binary::Max, share, least);
            // An element that no term covers has a mass matrix for its model.
            weights.push(ir.select(is_positive, share, if function == 0 { one } else { zero }));
        }
        weights
    }
}

/// Σ Rᵀ Ã⁻¹ R over the elements. R takes all of an element's nodes, so neighbours overlap in their shared ones,
/// which are weighted to count once. Ã is a separable model of the operator there, amid like neighbours:
///
/// m M⊗M⊗M + a₀ K⊗M⊗M + a₁ M⊗K⊗M + a₂ M⊗M⊗K.
///
/// The eigenvectors of K against M make that diagonal, so its inverse costs two sweeps in each direction.
pub struct ElementInverse {
    /// The sum, with rows of the identity for constrained entries.
    pub operator: Operator,
    /// Gives the same sum of the inverses of the models' diagonals, or 0 at a constrained entry. Against the true
    /// diagonal, it says how the sum must be scaled at each node.
    pub inverse_diagonal: Operator,
}

impl ElementInverse {
    /// The one on a Lagrange `space` of any order, on the cells whose `stiffness` was measured. It follows that.
    pub fn new(
        stiffness: &Stiffness,
        backend: &Backend,
        space: &Space,
        precision: Precision,
    ) -> Result<Self> {
        let mut inverses = Vec::new();
        let mut diagonals = Vec::new();
        for (block, (restriction, element)) in custom::blocks(space)?.into_iter().enumerate() {
            let line = Line::new(element.order())?;
            let count = element.order() + 1;
            let modes = line.modes.as_slice();
            let basis = Basis::from_line_tables(
                &Quadrature::gauss(element.cell(), count)?,
                count,
                modes,
                modes,
            )?;
            let ones = vec![1.0; count];

            let mut term =
                Term::new("element_inverse", restriction.elements(), basis.point_shape());
            let mut values = term.read(Active::Basis(restriction, &basis));
            for (component, value) in values.iter_mut().enumerate() {
                let weights = stiffness.weights(&mut term, block, component);
                let eigenvalue = model(&mut term, &weights, &line.eigenvalues, &ones);
                *value = term.ir().div(*value, eigenvalue);
            }
            term.write(Active::Basis(restriction, &basis), &values);
            inverses.push(term);

            let mut term = Term::new("model_diagonal", restriction.elements(), basis.point_shape());
            let mut values = Vec::new();
            for component in 0..restriction.components() {
                let weights = stiffness.weights(&mut term, block, component);
                let diagonal = model(&mut term, &weights, &line.stiffness, &line.mass);
                let one = term.ir().float(1.0);
                values.push(term.ir().div(one, diagonal));
            }
            term.write(Active::Nodes(restriction), &values);
            diagonals.push(term);
        }
        let operator = custom::operator(backend, inverses, End::Space(space), End::Space(space))
            .with_precision(precision);
        let inverse_diagonal = custom::operator(backend, diagonals, End::Absent, End::Space(space));
        operator.prepare()?;
        inverse_diagonal.prepare()?;
        Ok(Self { operator, inverse_diagonal })
    }
}

/// The diagonal of the model at a term's points, given the diagonals of K and of M.
fn model(term: &mut Term, weights: &[Value], stiffness: &[f64], mass: &[f64]) -> Value {
    let mut sum = weights[0];
    let mut masses = term.ir().float(1.0);
    for (direction, &weight) in weights[1..].iter().enumerate() {
        let k = term.axis(direction, stiffness);
        let m = if mass.iter().all(|&entry| entry == 1.0) {
            term.ir().float(1.0)
        } else {
            term.axis(direction, mass)
        };
        let ir = term.ir();
        let along = ir.mul(weight, masses);
        sum = ir.dot([(sum, m), (along, k)]);
        masses = ir.mul(masses, m);
    }
    sum
}

/// The matrices K and M of one element on a line, with what a neighbour adds at each end.
struct Line {
    /// Of K against M.
    eigenvalues: Vec<f64>,
    /// Their eigenvectors, in columns, with the end nodes weighted by √½.
    modes: DMatrix<f64>,
    /// The diagonal of K on a line of like elements, over the squares of those weights.
    stiffness: Vec<f64>,
    /// That of M, likewise.
    mass: Vec<f64>,
}

impl Line {
    fn new(order: usize) -> Result<Self> {
        let rule = Quadrature::gauss(Cell::Line, order + 1)?;
        let element = Element::lagrange(Cell::Line, order)?;
        let ends = [0, order];
        let matrix = |quantity, at_ends: f64| -> Result<_> {
            let table = DMatrix::from_row_slice(
                rule.len(),
                order + 1,
                element.tabulate(quantity, rule.points())?.as_slice(),
            );
            let mut matrix = table.transpose()
                * DMatrix::from_diagonal(&DVector::from_column_slice(rule.weights()))
                * table;
            for end in ends {
                matrix[(end, end)] *= at_ends;
            }
            Ok(matrix)
        };
        let stiffness = matrix(Quantity::Gradient, END_STIFFNESS)?;
        let mass = matrix(Quantity::Value, END_MASS)?;
        let whitening = mass.clone().cholesky().and_then(|factors| factors.l().try_inverse());
        let whitening = whitening.ok_or_else(|| {
            Error::internal("element_inverse", "a mass matrix is singular".into())
        })?;
        let eigen = (&whitening * &stiffness * whitening.transpose()).symmetric_eigen();
        let mut modes = whitening.transpose() * eigen.eigenvectors;
        let mut stiffness: Vec<_> = stiffness.diagonal().as_slice().into();
        let mut mass: Vec<_> = mass.diagonal().as_slice().into();
        for end in ends {
            modes.row_mut(end).scale_mut(0.5_f64.sqrt());
            stiffness[end] *= 4.0 / END_STIFFNESS;
            mass[end] *= 4.0 / END_MASS;
        }
        Ok(Self { eigenvalues: eigen.eigenvalues.as_slice().into(), modes, stiffness, mass })
    }
}
