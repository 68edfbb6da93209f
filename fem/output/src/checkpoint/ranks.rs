//! Between the values on a rank's cells and the arrays of a checkpoint, which cover the whole mesh.
//! No rank holds such an array whole.

use std::ops::Range;

use quadrille_fem::{Mesh, Result};

use super::npz::{Array, Held, Kind};

/// The most numbers of an array that pass through a rank at once.
const WINDOW: usize = 1 << 19;

/// The parts of an array that belong to this rank's cells.
pub(super) struct Runs {
    /// Rising.
    pub(super) own: Vec<Range<usize>>,
    /// The length of the array.
    pub(super) total: usize,
    is_whole: bool,
}

impl Runs {
    /// From the place in the order of tags, and the length, of each of this rank's runs. Places rise.
    /// Collective.
    pub(super) fn new(mesh: &Mesh, own: impl Iterator<Item = [usize; 2]>) -> Result<Self> {
        let Some(whole) = mesh.distribution() else {
            let total = own.map(|[_, len]| len).sum();
            return Ok(Self { own: std::iter::once(0..total).collect(), total, is_whole: true });
        };
        // A family's runs lie side by side, so one entry serves for them all.
        let mut families = Vec::<[f64; 3]>::new();
        let rank = whole.world.rank() as f64;
        for [place, len] in own {
            let family = (place / whole.family) as f64;
            match families.last_mut().filter(|last| last[0] == family) {
                Some(last) => last[1] += len as f64,
                None => families.push([family, len as f64, rank]),
            }
        }
        let mut all = whole.world.concatenate(families.as_flattened())?;
        let families: &mut [[f64; 3]] = all.as_chunks_mut().0;
        families.sort_unstable_by_key(|family| family[0] as u64);
        let mut runs = Self { own: Vec::new(), total: 0, is_whole: false };
        for stretch in families.chunk_by(|a, b| a[2] == b[2]) {
            let start = runs.total;
            runs.total += stretch.iter().map(|family| family[1] as usize).sum::<usize>();
            runs.own.extend((stretch[0][2] == rank).then_some(start..runs.total));
        }
        Ok(runs)
    }

    /// A run for each cell, whose length `len` gives from its block. Collective.
    pub(super) fn of_cells(mesh: &Mesh, len: impl Fn(usize) -> usize) -> Result<Self> {
        let places = mesh.tag_places();
        let run = |(block, index): (usize, usize)| {
            [places[mesh.blocks()[block].range().start + index], len(block)]
        };
        Self::new(mesh, mesh.cells_by_tag().into_iter().map(run))
    }

    /// The array whose runs hold `bits`. It is flat, or has rows of `width`.
    pub(super) fn array(self, kind: Kind, width: Option<usize>, bits: Vec<u64>) -> Array {
        let shape = width.map_or(vec![self.total], |width| vec![self.total / width, width]);
        Array {
            kind,
            shape,
            bits,
            held: if self.is_whole { Held::Whole } else { Held::Parts(self.own) },
        }
    }
}

/// Passes the parts that ranks hold of an array to `take`, in order and a window at a time. Collective.
pub(super) fn stream(
    mesh: &Mesh,
    array: &Array,
    parts: &[Range<usize>],
    mut take: impl FnMut(&[u64]),
) -> Result<()> {
    let Some(whole) = mesh.distribution() else { return Ok(()) };
    let mut parts = parts.iter().cloned().peekable();
    let mut rest = &array.bits[..];
    for start in (0..array.len()).step_by(WINDOW) {
        let end = array.len().min(start + WINDOW);
        let mut own = Vec::new();
        while let Some(part) = parts.peek_mut().filter(|part| part.start < end) {
            let len = part.end.min(end) - part.start;
            own.extend([(part.start - start) as u64, len as u64]);
            own.extend_from_slice(rest.split_off(..len).unwrap_or_default());
            part.start += len;
            parts.next_if(Range::is_empty);
        }
        let all = whole.world.concatenate(bytemuck::cast_slice(&own))?;
        let mut words = bytemuck::cast_slice::<_, u64>(&all);
        let mut window = vec![0; end - start];
        while let [at, len, others @ ..] = words {
            let (bits, others) = others.split_at(*len as usize);
            window[*at as usize..][..bits.len()].copy_from_slice(bits);
            words = others;
        }
        take(&window);
    }
    Ok(())
}
