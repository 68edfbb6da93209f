//! Summing element matrices into a matrix of square blocks, a row at a time. Unlike a scatter, that needs
//! no map as large as the element matrices, and no thread waits for another.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use quadrille_base::Result;

use crate::{Array, Pattern, Rows, Transpose, share};

/// A share of one of an element's nodes in a row or a column of blocks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Share {
    /// The node, within its element.
    pub node: u32,
    /// The row or column within the block.
    pub component: u32,
    /// What the node's entries are multiplied by.
    pub weight: f64,
}

// SAFETY: its fields are plain numbers, with no padding between them.
unsafe impl Zeroable for Share {}
// SAFETY: as above.
unsafe impl Pod for Share {}

/// The rows or the columns of blocks that elements add to.
pub struct Reach {
    /// A row for each element.
    pub blocks: Pattern,
    /// What each of those entries stands for. Without them, an element lists its nodes in turn, each with a
    /// weight of 1 or as [`ABSENT`](crate::ABSENT).
    pub shares: Option<Array<Share>>,
}

/// Where the matrices that join one test component to one trial component lie, and where they go.
pub struct ElementMatrices {
    /// How many values each element has in the matrices that come before these.
    pub before: usize,
    /// How many it has in these.
    pub len: usize,
    /// The place among those for each test node and then trial node, or [`ABSENT`](crate::ABSENT).
    pub places: Vec<u32>,
    /// The trial nodes of an element.
    pub trial_nodes: usize,
    /// The row and column within a block, to which those of any [`Share`] add.
    pub components: [usize; 2],
}

/// Element matrices with the same rows and columns of blocks, as the components of one field have.
struct Group {
    test: usize,
    trial: usize,
    members: Vec<ElementMatrices>,
}

/// The element matrices of one term of a matrix.
pub struct ElementSum {
    reaches: Vec<Reach>,
    /// For each reach that is a test one, the elements that add to each row.
    sources: Vec<Option<Transpose>>,
    groups: Vec<Group>,
}

impl ElementSum {
    /// Each of the `matrices` comes with the indices of its test and its trial reach.
    pub fn new(reaches: Vec<Reach>, matrices: Vec<([usize; 2], ElementMatrices)>) -> Result<Self> {
        let mut groups: Vec<Group> = Vec::new();
        for ([test, trial], member) in matrices {
            match groups.iter_mut().find(|group| group.test == test && group.trial == trial) {
                Some(group) => group.members.push(member),
                None => groups.push(Group { test, trial, members: vec![member] }),
            }
        }
        let sources = |(index, reach): (usize, &Reach)| {
            let is_test = groups.iter().any(|group| group.test == index);
            is_test.then(|| reach.blocks.transposed()).transpose()
        };
        let sources = reaches.iter().enumerate().map(sources).collect::<Result<_>>()?;
        Ok(Self { reaches, sources, groups })
    }

    fn sources(&self, group: &Group) -> &Transpose {
        self.sources[group.test].as_ref().expect("a test reach has its sources")
    }

    /// The pattern of the sum of some terms, with a `[height, width]` in blocks. A row starts with its
    /// diagonal if it `has_diagonal`. The other columns are in no order, unless the rows are to be `sorted`.
    pub fn pattern(
        terms: &[&Self],
        shape: [usize; 2],
        has_diagonal: &(dyn Fn(usize) -> bool + Sync),
        sorted: bool,
    ) -> Result<Pattern> {
        let groups = terms.iter().flat_map(|term| {
            let pair =
                |group: &Group| (&term.sources(group).pattern, &term.reaches[group.trial].blocks);
            term.groups.iter().map(pair)
        });
        let groups: Vec<_> = groups.collect();
        // The last flag stands for absent nodes, and is always set.
        let scratch = || {
            let mut is_seen = vec![false; shape[1] + 1];
            is_seen[shape[1]] = true;
            (is_seen, vec![0; 1])
        };
        let fill = |(is_seen, columns): &mut (Vec<bool>, Vec<u32>),
                    range: Range<usize>,
                    rows: &mut Rows<u8>| {
            let is_seen = &mut is_seen[..];
            for row in range {
                let mut len = 0;
                if has_diagonal(row) {
                    columns[0] = row as u32;
                    is_seen[row] = true;
                    len = 1;
                }
                for (sources, trial) in &groups {
                    for &element in sources.row(row) {
                        let reached = trial.row(element as usize);
                        if columns.len() < len + reached.len() {
                            columns.resize(2 * (len + reached.len()), 0);
                        }
                        let columns = &mut columns[..];
                        // No branch could foresee which columns are new.
                        for &column in reached {
                            let flag = &mut is_seen[shape[1].min(column as usize)];
                            columns[len] = column;
                            len += usize::from(!std::mem::replace(flag, true));
                        }
                    }
                }
                for &column in &columns[..len] {
                    is_seen[column as usize] = false;
                }
                if sorted {
                    columns[..len].sort_unstable();
                }
                rows.columns.extend_from_slice(&columns[..len]);
                rows.end_row();
            }
        };
        Ok(Pattern::from_rows(shape, 0, scratch, fill)?.0)
    }

    /// Adds the `matrices` of some `elements` to the `values` of a `pattern` with blocks of `size`.
    pub fn add(
        &self,
        elements: Range<usize>,
        matrices: &[f64],
        pattern: &Pattern,
        size: usize,
        values: &mut [f64],
    ) {
        let area = size * size;
        let task = |places: &mut Vec<u32>, (rows, values): (Range<usize>, &mut [f64])| {
            let first = pattern.starts[rows.start];
            for row in rows {
                let range = pattern.range(row);
                let sums = &mut values[(range.start - first) * area..(range.end - first) * area];
                let mut is_placed = false;
                for group in &self.groups {
                    let sources = self.sources(group).column(row);
                    for (element, place) in sources.filter(|it| elements.contains(&it.0)) {
                        if !std::mem::replace(&mut is_placed, true) {
                            for (place, &column) in (0..).zip(pattern.row(row)) {
                                places[column as usize] = place;
                            }
                        }
                        let source = Source { element, place, elements: &elements, matrices };
                        self.add_row(group, source, places, size, sums);
                    }
                }
            }
        };
        share(pattern.split(values, area), || vec![0; pattern.width], task);
    }

    /// Adds one row of an element's matrices to `sums`, whose block for each column is at its `places`.
    #[inline(always)]
    fn add_row(
        &self,
        group: &Group,
        source: Source,
        places: &[u32],
        size: usize,
        sums: &mut [f64],
    ) {
        let Source { element, place, elements, matrices } = source;
        let test = &self.reaches[group.test];
        let trial = &self.reaches[group.trial];
        let own = match &test.shares {
            Some(shares) => shares[test.blocks.starts[element] + place],
            None => Share { node: place as u32, component: 0, weight: 1.0 },
        };
        let range = trial.blocks.range(element);
        let columns = &trial.blocks.columns[range.clone()];
        for member in &group.members {
            let first = member.before * elements.len() + (element - elements.start) * member.len;
            let matrix = &matrices[first..][..member.len];
            let pairs = &member.places[own.node as usize * member.trial_nodes..];
            let [i, j] = member.components;
            let corner = (i + own.component as usize) * size + j;
            let Some(shares) = &trial.shares else {
                for (&column, &pair) in columns.iter().zip(pairs) {
                    if let Some(&place) = places.get(column as usize)
                        && let Some(value) = matrix.get(pair as usize)
                    {
                        sums[place as usize * size * size + corner] += own.weight * value;
                    }
                }
                continue;
            };
            for (&column, share) in columns.iter().zip(&shares[range.clone()]) {
                if let Some(value) = matrix.get(pairs[share.node as usize] as usize) {
                    let block = places[column as usize] as usize * size * size;
                    sums[block + corner + share.component as usize] +=
                        own.weight * share.weight * value;
                }
            }
        }
    }
}

/// A place in the test reach of one of the `elements` whose `matrices` are at hand.
struct Source<'a> {
    element: usize,
    place: usize,
    elements: &'a Range<usize>,
    matrices: &'a [f64],
}
