//! Which rank takes each cell.

use quadrille_core::Communicator;

use super::Mesh;
use crate::{Error, Result};

impl Mesh {
    /// The rank of each cell of a reordered mesh, which every rank has. Collective.
    pub(super) fn partition(&self, world: &Communicator) -> Result<Vec<u32>> {
        let sizes = world.concatenate(&[self.cell_count() as f64, self.node_count() as f64])?;
        if let Some(other) = sizes.chunks(2).position(|size| size != &sizes[..2]) {
            return Err(Error::wrong_ranks(format!(
                "ranks 0 and {other} distribute different meshes; every rank must pass the whole one"
            )));
        }
        // One rank decides, so that all agree whatever their random numbers.
        let owners = if world.rank() == 0 { self.best_cut(world.size()) } else { Vec::new() };
        let owners = world.concatenate(&owners.into_iter().map(f64::from).collect::<Vec<_>>())?;
        Ok(owners.into_iter().map(|owner| owner as u32).collect())
    }

    /// METIS's cut, unless equal runs of the Hilbert curve are as good, as on a box of like cells.
    fn best_cut(&self, ranks: usize) -> Vec<u32> {
        let runs = |len: usize| (0..len).map(move |index| (((index + 1) * ranks - 1) / len) as u32);
        let curve: Vec<_> = self.blocks.iter().flat_map(|block| runs(block.len())).collect();
        #[cfg(feature = "metis")]
        if let Some(better) = graph::Graph::new(self).and_then(|graph| graph.improve(&curve, ranks))
        {
            return better;
        }
        curve
    }
}

#[cfg(feature = "metis")]
mod graph {
    use parking_lot::Mutex;

    use crate::Mesh;

    /// With fewer cells than this for each rank, METIS may leave a rank none, and says so on the terminal.
    const LEAST_CELLS: usize = 8;

    /// Cells, joined where they share a face or a periodic link.
    pub(super) struct Graph {
        starts: Vec<i32>,
        neighbours: Vec<i32>,
        /// A cell's work, taken to go with its number of vertices.
        weights: Vec<i32>,
    }

    impl Graph {
        /// `None` if it outgrows METIS's 32-bit integers.
        pub(super) fn new(mesh: &Mesh) -> Option<Self> {
            i32::try_from(8 * mesh.cell_count()).ok()?;
            let faces = mesh.numbering(mesh.dimension() - 1);
            let mut last = vec![None; faces.count];
            let mut pairs = Vec::new();
            let mut weights = Vec::new();
            for (block, numbers) in mesh.blocks().iter().zip(&faces.blocks) {
                weights.resize(block.range().end, block.corners().len() as i32);
                for (at, &face) in numbers.iter().enumerate() {
                    let cell = (block.first + at / block.cell().faces().len()) as i32;
                    pairs.extend(last[face as usize].replace(cell).map(|other| [cell, other]));
                }
            }
            let links = mesh.periodic_links().iter().flat_map(|link| link.faces());
            pairs.extend(links.map(|faces| faces.map(|face| face.cell() as i32)));
            pairs.retain(|[a, b]| a != b);
            pairs.extend(pairs.clone().into_iter().map(|[a, b]| [b, a]));
            pairs.sort_unstable();
            pairs.dedup();
            let start = |cell| pairs.partition_point(|pair| (pair[0] as usize) < cell) as i32;
            let starts = (0..=weights.len()).map(start).collect();
            Some(Self { starts, neighbours: pairs.iter().map(|pair| pair[1]).collect(), weights })
        }

        /// METIS's owners, if they cut fewer faces than `rival`'s and load no rank a twentieth more.
        pub(super) fn improve(&self, rival: &[u32], ranks: usize) -> Option<Vec<u32>> {
            /// METIS keeps its random numbers in globals.
            static ALONE: Mutex<()> = Mutex::new(());
            if self.weights.len() < LEAST_CELLS * ranks || self.neighbours.is_empty() {
                return None;
            }
            let mut owners = vec![0; self.weights.len()];
            let _alone = ALONE.lock();
            let graph = metis::Graph::new(1, ranks as i32, &self.starts, &self.neighbours).ok()?;
            graph.set_vwgt(&self.weights).part_recursive(&mut owners).ok()?;
            let owners: Vec<_> = owners.into_iter().map(|owner| owner as u32).collect();
            let [(cut, load), (rival_cut, rival_load)] =
                [&owners[..], rival].map(|owners| (self.cut(owners), self.load(owners, ranks)));
            (cut < rival_cut && 20 * load <= 21 * rival_load).then_some(owners)
        }

        /// The number of faces between ranks.
        fn cut(&self, owners: &[u32]) -> usize {
            let cut = |(&[start, end], own): (&[i32; 2], &u32)| {
                let others = self.neighbours[start as usize..end as usize].iter();
                others.filter(|&&other| owners[other as usize] < *own).count()
            };
            self.starts.array_windows().zip(owners).map(cut).sum()
        }

        /// The greatest weight on a rank.
        fn load(&self, owners: &[u32], ranks: usize) -> i64 {
            let mut loads = vec![0; ranks];
            for (&at, &w) in owners.iter().zip(&self.weights) {
                loads[at as usize] += i64::from(w);
            }
            loads.into_iter().max().unwrap_or(0)
        }
    }
}
