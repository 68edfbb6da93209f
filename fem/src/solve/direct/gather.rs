//! Bringing a matrix and its vectors to the first rank. Every call is collective, and the other ranks get
//! a matrix with no rows.

use quadrille_core::{Communicator, HostMatrix, RankPart, ensure_node_memory};
use quadrille_direct::{Error, Kind, Summary};
use quadrille_mesh::error::ensure_limit;

use crate::Result;

/// The bytes that the first rank holds for each entry while it sorts them.
const BYTES_FOR_AN_ENTRY: u128 = 48;

pub(super) struct Gather {
    world: Communicator,
    /// The global number of each rank's first entry, and then the total.
    starts: Vec<u64>,
    /// The global number of each row of this rank's part, or −1.
    rows: Vec<i64>,
    columns: Vec<i64>,
}

impl Gather {
    /// For vectors of which this rank has `len` entries.
    pub(super) fn new(world: &Communicator, part: RankPart, len: usize) -> Result<Self> {
        let starts = world.starts(len)?;
        ensure_limit(
            "the number of unknowns to factor",
            starts[world.size()].into(),
            i32::MAX as usize,
        )?;
        Ok(Self { world: world.clone(), starts, rows: part.rows, columns: part.columns })
    }

    pub(super) fn agree(&self, outcome: quadrille_core::Result<()>) -> Result<()> {
        Ok(self.world.agree(outcome)?)
    }

    /// The whole of a vector.
    pub(super) fn collect(&self, own: &[f64]) -> Result<Vec<f64>> {
        let words = self.to_first(own.iter().map(|value| value.to_bits()).collect())?;
        Ok(words.into_iter().flatten().map(f64::from_bits).collect())
    }

    /// This rank's part of a whole vector.
    pub(super) fn distribute(&self, whole: &[f64]) -> Result<Vec<f64>> {
        let part = |ends: &[u64]| match self.world.rank() {
            0 => whole[ends[0] as usize..ends[1] as usize]
                .iter()
                .map(|value| value.to_bits())
                .collect(),
            _ => Vec::new(),
        };
        let received = self.world.all_to_all(self.starts.windows(2).map(part).collect())?;
        Ok(received[0].iter().copied().map(f64::from_bits).collect())
    }

    /// The starts, columns and values of the sum of the ranks' parts.
    pub(super) fn matrix(&self, part: &HostMatrix) -> Result<(Vec<usize>, Vec<u32>, Vec<f64>)> {
        let own = part.values();
        self.agree(own.as_ref().map(drop).map_err(Clone::clone))?;
        let mut entries = [part.pattern.columns.len() as f64];
        self.world.sum(&mut entries)?;
        ensure_limit(
            "the number of matrix entries to factor",
            entries[0] as u128,
            i32::MAX as usize,
        )?;
        let is_first = self.world.rank() == 0;
        let held = if is_first { entries[0] as u128 } else { part.pattern.columns.len() as u128 };
        let mut fits = [ensure_node_memory(BYTES_FOR_AN_ENTRY * held).map_or(1.0, |()| 0.0)];
        self.world.max(&mut fits)?;
        if fits != [0.0] {
            let bytes = BYTES_FOR_AN_ENTRY * entries[0] as u128;
            return Err(quadrille_core::Error::OutOfMemory { bytes, place: "host".into() }.into());
        }
        let mut words = Vec::with_capacity(2 * part.pattern.columns.len());
        let rows = part
            .pattern
            .starts
            .windows(2)
            .enumerate()
            .flat_map(|(row, ends)| std::iter::repeat_n(row, ends[1] - ends[0]));
        for ((row, &column), value) in rows.zip(&*part.pattern.columns).zip(own?) {
            if let (Ok(row), Ok(column)) =
                (u64::try_from(self.rows[row]), u64::try_from(self.columns[column as usize]))
            {
                words.extend([row << 32 | column, value.to_bits()]);
            }
        }
        let mut words = self.to_first(words)?.concat();
        let entries = words.as_chunks_mut::<2>().0;
        entries.sort_unstable();

        let height = if is_first { self.starts[self.world.size()] as usize } else { 0 };
        let mut starts = vec![0; height + 1];
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for terms in entries.chunk_by(|a, b| a[0] == b[0]) {
            starts[(terms[0][0] >> 32) as usize + 1] += 1;
            columns.push(terms[0][0] as u32);
            values.push(terms.iter().map(|term| f64::from_bits(term[1])).sum());
        }
        for row in 0..height {
            starts[row + 1] += starts[row];
        }
        Ok((starts, columns, values))
    }

    /// The first rank's outcome.
    pub(super) fn share(&self, own: Result<Summary, Error>) -> Result<Result<Summary, Error>> {
        const KINDS: [Kind; 3] = [Kind::Cholesky, Kind::Indefinite, Kind::Lu];
        let numbers = match own {
            _ if self.world.rank() > 0 => Vec::new(),
            Err(Error::NotFinite) => Vec::new(),
            Err(Error::OutOfMemory(bytes)) => vec![bytes as f64],
            Ok(Summary { kind, is_complex, bytes, negative, least_pivot }) => {
                let kind = KINDS.iter().position(|&other| other == kind).unwrap_or(0);
                let negative = negative.map_or(-1.0, |count| count as f64);
                vec![kind as f64, f64::from(is_complex), bytes as f64, negative, least_pivot]
            }
        };
        Ok(match self.world.concatenate(&numbers)?[..] {
            [kind, is_complex, bytes, negative, least_pivot] => Ok(Summary {
                kind: KINDS[kind as usize],
                is_complex: is_complex != 0.0,
                bytes: bytes as usize,
                negative: (negative >= 0.0).then_some(negative as usize),
                least_pivot,
            }),
            [bytes] => Err(Error::OutOfMemory(bytes as u128)),
            _ => Err(Error::NotFinite),
        })
    }

    /// Each rank's words, on the first rank.
    fn to_first(&self, words: Vec<u64>) -> Result<Vec<Vec<u64>>> {
        let mut lists = vec![Vec::new(); self.world.size()];
        lists[0] = words;
        Ok(self.world.all_to_all(lists)?)
    }
}
