//! The matrix of a few functions on each group of cells.

use nalgebra::DMatrix;
use quadrille_core::custom::{self, Active, End, Term};
use quadrille_core::ir::Value;
use quadrille_core::{
    Backend, Basis, Cell, Element, Factors, Layout, Operator, Precision, Quadrature, Restriction,
    Result, Shared, Space, Vector,
};

/// QᵀKQ for each group of consecutive cells, where K holds the cells' matrices at order 1, with no constraints,
/// and the columns of Q are the same few functions on every group, taken for each component in turn.
///
/// No K is formed. With the cells taken apart, so that they share no node, one apply gives a column of every
/// group's matrix. That takes 8 applies for a scalar on hexahedra, in the kernel that the operator runs anyway.
pub struct LocalMatrices {
    /// The operator on cells that share no node.
    apart: Operator,
    /// Repeats one function on every group.
    repeat: Operator,
    components: usize,
    blocks: Vec<BlockMatrices>,
}

struct BlockMatrices {
    groups: usize,
    /// The number of cells in a group.
    cells: usize,
    /// A row for each vertex of each cell of a group.
    functions: DMatrix<f64>,
    /// Multiplies by Qᵀ.
    project: Operator,
    /// One column of every group's matrix in each.
    columns: Vec<Shared<Vector>>,
}

impl LocalMatrices {
    /// The matrices of a linear `operator` on `space`, whose values are still to be found. `functions` gives Q for
    /// each shape of cell, and its number of rows says how many cells make a group.
    pub fn new(
        operator: &Operator,
        space: &Space,
        functions: impl Fn(Cell) -> Result<DMatrix<f64>>,
    ) -> Result<Self> {
        let backend = operator.backend();
        let components = space.components();
        let mut shapes = Vec::new();
        for (restriction, element) in custom::blocks(space)? {
            shapes.push((
                restriction.elements(),
                Element::lagrange(element.cell(), 1)?,
                functions(element.cell())?,
            ));
        }
        let len = components
            * shapes.iter().map(|(cells, element, _)| cells * element.len()).sum::<usize>();
        let pattern_len =
            components * shapes.iter().map(|(.., functions)| functions.nrows()).sum::<usize>();

        let mut spaces = Vec::new();
        let mut repeats = Vec::new();
        let mut blocks = Vec::new();
        let mut start = 0;
        let mut pattern_start = 0;
        for (cells, element, functions) in shapes {
            let own =
                Restriction::elementwise(cells, element.len(), components)?.embedded(start, len);
            spaces.push(Space::new(
                own,
                Basis::new(&element, &Quadrature::exact_to(element.cell(), 1)?)?,
            )?);

            let group_cells = functions.nrows() / element.len();
            let groups = cells / group_cells;
            let width = components * functions.nrows();
            let whole = Restriction::elementwise(groups, width, 1)?.embedded(start, len);
            let pattern = Restriction::strided(groups, width, 0, Layout::scalar(width))?;
            let mut repeat = Term::new("repeat", groups, [width, 1, 1]);
            let value = repeat.read(Active::Nodes(&pattern.embedded(pattern_start, pattern_len)));
            repeat.write(Active::Nodes(&whole), &value);
            repeats.push(repeat);

            blocks.push(BlockMatrices::new(backend, &whole, group_cells, components, functions)?);
            start += groups * width;
            pattern_start += width;
        }
        let mut apart = operator
            .with_coarse_basis(space, &Space::join(spaces)?)?
            .with_precision(Precision::Double);
        // A scalar takes too few applies to repay storing anything.
        if components == 1 {
            apart = apart.with_factors(Factors::Recomputed);
        }
        let repeat = custom::operator(backend, repeats, End::Free(pattern_len), End::Free(len));
        for operator in
            [&apart, &repeat].into_iter().chain(blocks.iter().map(|block| &block.project))
        {
            operator.prepare()?;
        }
        Ok(Self { apart, repeat, components, blocks })
    }

    /// Computes them from the operator's current data.
    pub fn refill(&self) -> Result<()> {
        let backend = self.apart.backend();
        let mut x = Vector::blank(backend, self.apart.input_len())?;
        let mut y = Vector::blank(backend, self.apart.input_len())?;
        for column in 0..self.blocks.iter().map(|block| block.columns.len()).max().unwrap_or(0) {
            let pattern: Vec<_> = self
                .blocks
                .iter()
                .flat_map(|block| block.pattern(column, self.components))
                .collect();
            self.repeat.apply(&Vector::from_slice(backend, &pattern)?, &mut x)?;
            self.apart.apply(&x, &mut y)?;
            for block in self.blocks.iter().filter(|block| column < block.columns.len()) {
                block.project.apply(&y, &mut *block.columns[column].write()?)?;
            }
        }
        Ok(())
    }

    /// One entry of the matrix of each group of a block, in a term that runs over those groups.
    pub(crate) fn entry(&self, term: &mut Term, block: usize, row: usize, column: usize) -> Value {
        let columns = &self.blocks[block].columns;
        term.stored(&columns[column], columns.len(), row)
    }

    /// The matrices of about `count` groups of each block, evenly spaced. Only those come to the host.
    pub(crate) fn samples(&self, count: usize) -> Result<Vec<DMatrix<f64>>> {
        let backend = self.apart.backend();
        let mut samples = Vec::new();
        for block in &self.blocks {
            let size = block.columns.len();
            let layout = backend.device().point_layout([1; 3], size);
            // An odd step meets every child of a refined cell.
            let groups = (0..block.groups).step_by((block.groups / count) | 1);
            let entries =
                groups.flat_map(|group| (0..size).map(move |row| layout.index(group, 0, row)));
            let entries: Vec<_> =
                entries.map(|entry| u32::try_from(entry).unwrap_or(Restriction::ABSENT)).collect();
            let picked = entries.len();
            let len = layout.len(block.groups);
            let mut term = Term::new("pick", picked, [1; 3]);
            let value =
                term.read(Active::Nodes(&Restriction::new(entries, 1, Layout::scalar(len))?));
            term.write(Active::Nodes(&Restriction::elementwise(picked, 1, 1)?), &value);
            let pick = custom::operator(backend, vec![term], End::Free(len), End::Free(picked));
            let columns =
                block.columns.iter().map(|column| pick.applied(&*column.read()?)?.to_vec());
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let matrix = |sample: usize| {
                DMatrix::from_fn(size, size, |row, column| columns[column][sample * size + row])
            };
            samples.extend((0..picked / size).map(matrix));
        }
        Ok(samples)
    }
}

impl BlockMatrices {
    /// `whole` takes the values of a group as one element: by cell, then component, then vertex.
    fn new(
        backend: &Backend,
        whole: &Restriction,
        cells: usize,
        components: usize,
        functions: DMatrix<f64>,
    ) -> Result<Self> {
        let groups = whole.elements();
        let size = components * functions.ncols();
        let mut term = Term::new("project", groups, [1; 3]);
        let values = term.read(Active::Whole(whole));
        let mut sums = Vec::new();
        for row in 0..size {
            let weights = pattern(&functions, cells, components, row);
            let terms: Vec<_> = weights
                .zip(&values)
                .map(|(weight, &value)| (term.ir().float(weight), value))
                .collect();
            sums.push(term.ir().dot(terms));
        }
        term.write(Active::Stored(size), &sums);
        let len = backend.device().point_layout([1; 3], size).len(groups);
        let project =
            custom::operator(backend, vec![term], End::Free(whole.vector_len()), End::Free(len));
        let columns = (0..size)
            .map(|_| Vector::zeros(backend, len).map(Shared::new))
            .collect::<Result<_>>()?;
        Ok(Self { groups, cells, functions, project, columns })
    }

    fn pattern(&self, column: usize, components: usize) -> impl Iterator<Item = f64> {
        pattern(&self.functions, self.cells, components, column)
    }
}

/// One column of Q on a group, which is zero if there is no such column.
fn pattern(
    functions: &DMatrix<f64>,
    cells: usize,
    components: usize,
    column: usize,
) -> impl Iterator<Item = f64> {
    let vertices = functions.nrows() / cells;
    let component = column / functions.ncols();
    let function = column % functions.ncols();
    (0..cells * components * vertices).map(move |at| {
        let cell = at / (components * vertices);
        if at / vertices % components == component {
            functions[(cell * vertices + at % vertices, function)]
        } else {
            0.0
        }
    })
}
