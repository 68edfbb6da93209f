//! A matrix that is wanted on the host, as by a direct solver or algebraic multigrid.
//!
//! The backend computes the element matrices, a piece of the mesh at a time, and the host's threads add them
//! up by rows. Unlike a [`CsrMatrix`](super::CsrMatrix), it never searches for the place of an entry.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Result, checked_product, ensure_host_memory};
use quadrille_sparse::{ABSENT, Array, ElementMatrices, ElementSum, Pattern, Reach, Share};

use super::coupling::{Bilinear, unknowns};
use super::pairing::{MatrixForm, Pairing};
use crate::operator::{ActiveVector, ActiveVectors};
use crate::space::Constraints;
use crate::{Backend, Operator, Restriction, Vector};

/// A term's element matrices come in up to this many pieces, unless they take less than `PIECE_BYTES` each.
const PIECES: usize = 4;
const PIECE_BYTES: usize = 64 << 20;

/// The pattern of a linear operator's matrix, and the means to compute its values again and again.
#[doc(hidden)]
pub struct HostMatrix {
    /// The blocks that the matrix has.
    pub pattern: Arc<Pattern>,
    /// The rows of a block, and its columns.
    size: usize,
    terms: Vec<Term>,
    /// The rows of the identity, in rising order.
    ones: Vec<usize>,
    /// Brings passive fields' ghosts up to date, once for all of a rank's pieces.
    exchange: Option<Operator>,
    backend: Backend,
}

struct Term {
    bilinear: Bilinear,
    sum: ElementSum,
    pieces: Vec<Range<usize>>,
    /// Computes the element matrices, if they are one piece. Others copy stored data, so they are not kept.
    whole: Option<Operator>,
}

impl HostMatrix {
    /// Finds the pattern, with rising columns. A matrix too large for the memory is refused before it is
    /// allocated.
    pub fn new(operator: &Operator) -> Result<Self> {
        Self::build(operator, None)
    }

    /// The same for a square operator, in square blocks of a `size` that divides its own. A row of the pattern
    /// starts with its diagonal block, and the rest are in no order.
    pub fn in_blocks(operator: &Operator, size: usize) -> Result<Self> {
        Self::build(operator, Some(size))
    }

    fn build(operator: &Operator, blocks: Option<usize>) -> Result<Self> {
        let (input, output) = operator.both_sides("assembly")?;
        let longer = input.len.max(output.len);
        checked_product("the size of a matrix", &[longer], Restriction::MAX_NODES)?;
        let bilinears = Bilinear::terms(operator)?;
        let len: u128 = bilinears.iter().map(values_of).sum();
        // Some of the element matrices, and about half as many entries with their columns.
        ensure_host_memory(8 * len)?;

        let backend = operator.backend();
        let size = blocks.unwrap_or(1);
        let term = |bilinear| Term::new(backend, bilinear, [output, input], size);
        let terms: Vec<_> = bilinears.into_iter().map(term).collect::<Result<_>>()?;
        let sides_with_ones = operator.sides().identity_rows().into_iter();
        let mut ones: Vec<_> =
            sides_with_ones.flat_map(|side| side.constraints.entries()).collect();
        ones.sort_unstable();
        let sums: Vec<_> = terms.iter().map(|term| &term.sum).collect();
        let shape = [output.len / size, input.len / size];
        let has_diagonal = |row| blocks.is_some() || ones.binary_search(&row).is_ok();
        let pattern = || ElementSum::pattern(&sums, shape, &has_diagonal, blocks.is_none());
        let pattern = Arc::new(backend.threads().install(pattern)?);
        let what = "the number of entries in a matrix";
        checked_product(what, &[pattern.columns.len()], Restriction::MAX_NODES)?;
        let ghost_copies = operator.sides().ghost_copies.clone();
        let exchange = (!ghost_copies.is_empty()).then(|| {
            let sides = ActiveVectors { ghost_copies, ..writing(1) };
            Operator::from_forms(backend, Vec::new(), sides)
        });
        Ok(Self { pattern, size, terms, ones, exchange, backend: backend.clone() })
    }

    /// The value of each entry, from the operator's data as it is now.
    #[track_caller]
    pub fn values(&self) -> Result<Vec<f64>> {
        let len = self.pattern.columns.len() * self.size * self.size;
        ensure_host_memory(len as u128 * size_of::<f64>() as u128)?;
        let mut values = vec![0.0; len];
        self.fill(&mut values).map(|()| values)
    }

    /// Writes each block by rows to `values`, which must be zero.
    #[track_caller]
    pub fn fill(&self, values: &mut [f64]) -> Result<()> {
        let Self { pattern, size, backend, .. } = self;
        self.exchange.as_ref().map_or(Ok(()), |exchange| exchange.evaluate()?.check())?;
        for term in &self.terms {
            let mut matrices = Vector::blank(backend, 0)?;
            // The last piece lives until the next has run, so that its kernels stay loaded.
            let mut _last = None;
            for elements in &term.pieces {
                let operator = match &term.whole {
                    Some(whole) => whole.clone(),
                    None => {
                        let form =
                            term.bilinear.form.piece(backend, &Vec::from_iter(elements.clone()))?;
                        element_matrices(backend, &Bilinear { form, ..term.bilinear.clone() })?
                    }
                };
                if matrices.len() != operator.output_len() {
                    drop(matrices);
                    matrices = Vector::blank(backend, operator.output_len())?;
                }
                operator.run(None, Some(&mut matrices), crate::plugin::Access::Overwrite)?;
                _last = Some(operator);
                let matrices = &*matrices.read()?;
                let add = || term.sum.add(elements.clone(), matrices, pattern, *size, values);
                backend.threads().install(add);
            }
        }
        for &one in &self.ones {
            values[pattern.starts[one / size] * size * size + one % size * (size + 1)] = 1.0;
        }
        Ok(())
    }
}

/// The number of entries in a term's element matrices.
fn values_of(bilinear: &Bilinear) -> u128 {
    let pairs = bilinear.couplings().iter().map(|own| Pairing::count(own) as u128).sum::<u128>();
    pairs * bilinear.form.domain.elements as u128
}

fn writing(len: usize) -> ActiveVectors {
    ActiveVectors { output: Some(ActiveVector::free(len)), ..ActiveVectors::default() }
}

/// The operator that computes the matrices of every coupling's elements, one coupling after another.
fn element_matrices(backend: &Backend, bilinear: &Bilinear) -> Result<Operator> {
    let len = values_of(bilinear) as usize;
    let mut forms = Vec::new();
    let mut first = 0;
    for row in super::by_rows(bilinear.couplings()) {
        let mut form = MatrixForm::new(bilinear, "element_matrix");
        for coupling in &row {
            let pairing = Pairing::all(coupling)?;
            let own = Restriction::elementwise(coupling.test.elements(), pairing.pairs.len(), 1)?;
            form.write(&pairing, own.embedded(first, len));
            first += own.vector_len();
        }
        forms.push(form.finish());
    }
    Ok(Operator::from_forms(backend, forms, writing(len)))
}

impl Term {
    /// `sides` are those of the rows and of the columns.
    fn new(
        backend: &Backend,
        bilinear: Bilinear,
        sides: [&ActiveVector; 2],
        size: usize,
    ) -> Result<Self> {
        let elements = bilinear.form.domain.elements;
        let count = (values_of(&bilinear) as usize * size_of::<f64>() / PIECE_BYTES).min(PIECES);
        let is_cut = count > 1 && bilinear.form.can_be_cut(backend);
        let step = match is_cut {
            true => elements.div_ceil(count).next_multiple_of(bilinear.form.grain(backend)),
            false => elements.max(1),
        };
        let pieces = (0..elements).step_by(step).map(|first| first..elements.min(first + step));
        let whole = (!is_cut).then(|| element_matrices(backend, &bilinear)).transpose()?;

        let mut distinct: Vec<Nodes> = Vec::new();
        let mut matrices = Vec::new();
        let mut before = 0;
        for coupling in super::by_rows(bilinear.couplings()).iter().flatten() {
            let nodes = [(&coupling.test, sides[0]), (&coupling.trial, sides[1])]
                .map(|(restriction, side)| Nodes::new(restriction, side, bilinear.is_tied, size));
            let components = nodes.each_ref().map(|nodes| nodes.component.unwrap_or(0));
            let reaches = nodes.map(|nodes| {
                distinct.iter().position(|other| other.is(&nodes)).unwrap_or_else(|| {
                    distinct.push(nodes);
                    distinct.len() - 1
                })
            });
            let trial_nodes = coupling.trial.nodes();
            let mut places = vec![ABSENT; coupling.test.nodes() * trial_nodes];
            for (place, (test, trial)) in (0..).zip(Pairing::pairs(coupling)) {
                places[test * trial_nodes + trial] = place;
            }
            let len = Pairing::count(coupling);
            matrices
                .push((reaches, ElementMatrices { before, len, places, trial_nodes, components }));
            before += len;
        }
        let sum = backend.threads().install(|| {
            let reaches = distinct.iter().map(|nodes| nodes.reach(size));
            ElementSum::new(reaches.collect::<Result<_>>()?, matrices)
        })?;
        Ok(Self { pieces: pieces.collect(), bilinear, sum, whole })
    }
}

/// A scalar restriction of one side of a matrix.
struct Nodes<'a> {
    restriction: Restriction,
    constraints: &'a Constraints,
    blocks: usize,
    /// If each node is one entry with a weight of 1, and always this one of its block.
    component: Option<usize>,
}

impl<'a> Nodes<'a> {
    fn new(restriction: &Restriction, side: &'a ActiveVector, is_tied: bool, size: usize) -> Self {
        let addressing = restriction.addressing();
        let strides = [addressing.node_stride, addressing.element_stride];
        let is_plain = !is_tied
            && addressing.transform.is_none()
            && strides.iter().all(|stride| stride.is_multiple_of(size));
        Self {
            restriction: restriction.clone(),
            constraints: &side.constraints,
            blocks: side.len / size,
            component: is_plain.then_some(addressing.first % size),
        }
    }

    /// Whether the two have the same [`Reach`].
    fn is(&self, other: &Self) -> bool {
        let key = |nodes: &Self| {
            let addressing = nodes.restriction.addressing();
            let strides = [addressing.node_stride, addressing.element_stride];
            let first = addressing.first - nodes.component?;
            Some((addressing.offsets.map(Arc::as_ptr), strides, first, nodes.restriction.nodes()))
        };
        let is_tied_alike =
            || self.restriction.is(&other.restriction) && self.constraints == other.constraints;
        self.blocks == other.blocks
            && key(self).map_or_else(is_tied_alike, |own| key(other) == Some(own))
    }

    fn reach(&self, size: usize) -> Result<Reach> {
        let restriction = &self.restriction;
        let shape = [restriction.elements(), self.blocks];
        let per_entry = usize::from(self.component.is_none());
        let (blocks, shares): (_, Array<Share>) = Pattern::from_rows(
            shape,
            per_entry,
            || (),
            |(), elements, rows| {
                for element in elements {
                    for node in 0..restriction.nodes() {
                        if self.component.is_some() {
                            let entry = restriction.entry(element, node, 0);
                            rows.columns
                                .push(entry.map_or(ABSENT, |entry| entry as u32 / size as u32));
                            continue;
                        }
                        unknowns(
                            restriction,
                            self.constraints,
                            element,
                            node,
                            |unknown, weight| {
                                let component = (unknown % size) as u32;
                                rows.columns.push((unknown / size) as u32);
                                rows.values.push(Share { node: node as u32, component, weight });
                            },
                        );
                    }
                    rows.end_row();
                }
            },
        )?;
        Ok(Reach { blocks, shares: self.component.is_none().then_some(shares) })
    }
}
