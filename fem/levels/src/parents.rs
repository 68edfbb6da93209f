//! The level below order 1 on a refined mesh: the same operator, on the cells that were refined.

use nalgebra::DMatrix;
use quadrille_core::custom::{self, Active, End, Term};
use quadrille_core::{
    Basis, Cell, Element, Layout, Operator, Quadrature, Quantity, Restriction, Result, Space,
};
use rayon::prelude::*;

use crate::LocalMatrices;

/// How many elements' matrices are looked at to judge them all.
const SAMPLES: usize = 512;

/// The Galerkin product PᵀAP on the parents of an order-1 space's cells, as a matrix for each parent.
///
/// No mesh is needed. The vertices of a family of children are the nodes of their parent at order 2, so
/// families are found from the offsets alone, and P is the interpolation from order 1 to order 2.
pub struct Parents {
    /// Order 1 on the parents.
    pub space: Space,
    /// PᵀAP, once [`Parents::refill`] has run.
    pub operator: Operator,
    /// P.
    pub prolongation: Operator,
    /// The fine node at each of this space's.
    pub nodes: Vec<u32>,
    matrices: LocalMatrices,
}

/// The families of one block.
struct Families {
    linear: Element,
    quadratic: Element,
    /// The value of each vertex's function, in a column, at each node of order 2.
    weights: DMatrix<f64>,
    /// For each parent, the fine nodes at its nodes of order 2.
    lattices: Vec<u32>,
}

impl Parents {
    /// The level below a linear `operator` on `fine`, which is of order 1, on one rank, and has no ties.
    /// `places` lists the vertices of each child of a cell in turn, as nodes of its equispaced element of order 2.
    ///
    /// There is none unless all the cells come in such families, and the parents' fixed nodes imply the children's.
    pub fn find(
        operator: &Operator,
        fine: &Space,
        places: impl Fn(Cell) -> Vec<usize> + Sync,
    ) -> Result<Option<Self>> {
        let backend = operator.backend();
        let components = fine.components();
        let mut blocks = Vec::new();
        for (restriction, element) in custom::blocks(fine)? {
            let Some(families) = backend
                .threads()
                .install(|| Families::find(restriction, element, &places(element.cell())))?
            else {
                return Ok(None);
            };
            blocks.push(families);
        }

        let mut is_vertex = vec![false; fine.len() / components];
        for node in blocks.iter().flat_map(Families::vertices) {
            is_vertex[node as usize] = true;
        }
        let mut is_fixed = vec![false; fine.len()];
        for &entry in fine.fixed_entries() {
            is_fixed[entry] = true;
        }
        if !backend
            .threads()
            .install(|| blocks.iter().all(|block| block.is_nested(&is_vertex, &is_fixed)))
        {
            return Ok(None);
        }
        let nodes: Vec<_> =
            (0..is_vertex.len() as u32).filter(|&node| is_vertex[node as usize]).collect();
        let mut numbers = vec![0; is_vertex.len()];
        for (number, &node) in (0..).zip(&nodes) {
            numbers[node as usize] = number;
        }

        let mut coarse = Vec::new();
        let mut lattices = Vec::new();
        for block in &mut blocks {
            let rule = Quadrature::exact_to(block.linear.cell(), 1)?;
            let on = |offsets: Vec<u32>, element: &Element, nodes| {
                let restriction = Restriction::new(
                    offsets,
                    element.len(),
                    Layout::interleaved(nodes, components),
                )?;
                Space::new(restriction, Basis::new(element, &rule)?)
            };
            coarse.push(on(
                block.vertices().map(|node| numbers[node as usize]).collect(),
                &block.linear,
                nodes.len(),
            )?);
            lattices.push(on(
                std::mem::take(&mut block.lattices),
                &block.quadratic,
                numbers.len(),
            )?);
        }
        let on_vertices =
            fine.fixed_entries().iter().filter(|&entry| is_vertex[entry / components]);
        let fixed = on_vertices
            .map(|entry| numbers[entry / components] as usize * components + entry % components);
        let space = Space::join(coarse)?.with_fixed(&fixed.collect::<Vec<_>>())?;
        let lattice = custom::constrained_like(Space::join(lattices)?, fine);

        let matrices = LocalMatrices::new(operator, fine, |cell| {
            let block = blocks
                .iter()
                .find(|block| block.linear.cell() == cell)
                .expect("each shape has a block");
            Ok(block.weights.select_rows(&places(cell)))
        })?;
        Ok(Some(Self {
            operator: custom::operator(
                backend,
                products(&matrices, &space)?,
                End::Space(&space),
                End::Space(&space),
            ),
            prolongation: Operator::interpolation(backend, &space, &lattice)?,
            space,
            nodes,
            matrices,
        }))
    }

    /// Computes the parents' matrices from the fine operator's current data.
    pub fn refill(&self) -> Result<()> {
        self.matrices.refill()
    }

    /// For a sample of the parents: the energy of the softest function beyond the `modes` that
    /// have none, as a share of its diagonal.
    ///
    /// That is how well a point smoother reaches what the parents miss. It is about 0.5 on a cube, and falls with the
    /// square of the aspect ratio, of the cell or of its coefficient.
    pub fn softness(&self, modes: usize) -> Result<Vec<f64>> {
        let samples = self.matrices.samples(SAMPLES)?;
        Ok(samples.into_iter().map(|matrix| last_pivot(matrix, modes)).collect())
    }
}

impl Families {
    fn find(restriction: &Restriction, linear: &Element, places: &[usize]) -> Result<Option<Self>> {
        let offsets = restriction.addressing().offsets;
        let Some(offsets) = offsets.filter(|offsets| offsets.len() % places.len() == 0) else {
            return Ok(None);
        };
        let quadratic = Element::lagrange_equispaced(linear.cell(), 2)?;
        let mut lattices = vec![0; offsets.len() / places.len() * quadratic.len()];
        let families =
            lattices.par_chunks_mut(quadratic.len()).zip(offsets.par_chunks(places.len()));
        let all_fit = families.with_min_len(1024).all(|(lattice, nodes)| {
            for (&place, &node) in places.iter().zip(nodes) {
                lattice[place] = node;
            }
            places.iter().zip(nodes).all(|(&place, &node)| lattice[place] == node)
        });
        let values = linear.tabulate(Quantity::Value, quadratic.nodes())?;
        // The weights are 0, 1, and halves, quarters and eighths.
        let exact = values.as_slice().iter().map(|weight| (8.0 * weight).round() / 8.0);
        let weights = DMatrix::from_row_iterator(quadratic.len(), linear.len(), exact);
        Ok(all_fit.then(|| Self { linear: linear.clone(), quadratic, weights, lattices }))
    }

    /// The node of order 2 at each vertex.
    fn corners(&self) -> Vec<usize> {
        self.weights.column_iter().map(|column| column.imax()).collect()
    }

    /// The fine nodes at the vertices of each parent in turn.
    fn vertices(&self) -> impl Iterator<Item = u32> {
        let corners = self.corners();
        let size = self.quadratic.len();
        let parents = self.lattices.len() / size;
        (0..parents * corners.len())
            .map(move |at| self.lattices[at / corners.len() * size + corners[at % corners.len()]])
    }

    /// Whether no parent's vertex hangs on another parent, and each fixed entry lies between fixed vertices.
    fn is_nested(&self, is_vertex: &[bool], is_fixed: &[bool]) -> bool {
        let components = is_fixed.len() / is_vertex.len().max(1);
        let corners = self.corners();
        let between: Vec<_> =
            (0..self.quadratic.len()).filter(|place| !corners.contains(place)).collect();
        self.lattices.par_chunks(self.quadratic.len()).with_min_len(1024).all(|lattice| {
            between.iter().all(|&place| {
                let is_held = |place: usize, component| {
                    is_fixed[lattice[place] as usize * components + component]
                };
                let is_implied = |component| {
                    let mut corners = corners.iter().enumerate();
                    corners.all(|(vertex, &corner)| {
                        self.weights[(place, vertex)] == 0.0 || is_held(corner, component)
                    })
                };
                !is_vertex[lattice[place] as usize]
                    && (0..components)
                        .all(|component| !is_held(place, component) || is_implied(component))
            })
        })
    }
}

/// For each block of `space`, the term that multiplies an element's nodes by its matrix.
fn products(matrices: &LocalMatrices, space: &Space) -> Result<Vec<Term>> {
    let mut terms = Vec::new();
    for (block, (restriction, _)) in custom::blocks(space)?.into_iter().enumerate() {
        let mut term = Term::new("element_product", restriction.elements(), [1; 3]);
        let x = term.read(Active::Whole(restriction));
        let mut y = Vec::new();
        for row in 0..x.len() {
            let pairs: Vec<_> = (0..x.len())
                .map(|column| (matrices.entry(&mut term, block, row, column), x[column]))
                .collect();
            y.push(term.ir().dot(pairs));
        }
        term.write(Active::Whole(restriction), &y);
        terms.push(term);
    }
    Ok(terms)
}

/// The last pivot but `modes` of Cholesky's method with pivoting, on a matrix scaled to a unit diagonal. A matrix
/// with a diagonal entry that is not positive gives 0.
fn last_pivot(matrix: DMatrix<f64>, modes: usize) -> f64 {
    let roots = matrix.diagonal().map(f64::sqrt);
    if !roots.iter().all(|&root| root > 0.0) {
        return 0.0;
    }
    let mut matrix =
        matrix.map_with_location(|row, column, entry| entry / roots[row] / roots[column]);
    let mut pivot = 1.0;
    for _ in modes..matrix.nrows() {
        let largest = matrix.diagonal().imax();
        pivot = matrix[(largest, largest)];
        if pivot <= 0.0 {
            return 0.0;
        }
        let column = matrix.column(largest).into_owned();
        matrix.ger(-pivot.recip(), &column, &column, 1.0);
    }
    pivot
}
