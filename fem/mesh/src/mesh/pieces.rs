//! The connected pieces of a mesh.

use super::Mesh;
use crate::Result;

impl Mesh {
    /// The number of cells in each connected piece, the largest first. Cells are connected through the
    /// vertices that they share and through periodic links. Bodies that only touch are separate pieces.
    pub fn pieces(&self) -> Result<Vec<usize>> {
        self.ensure_whole("a count of connected pieces")?;
        let mut sizes = vec![0; self.cell_count()];
        for piece in self.piece_numbers() {
            sizes[piece] += 1;
        }
        sizes.retain(|&size| size > 0);
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        Ok(sizes)
    }

    /// For each cell, the lowest cell of its piece.
    pub(super) fn piece_numbers(&self) -> Vec<usize> {
        let mut forest = Forest((0..self.cell_count()).collect());
        let mut first_users = vec![None; self.node_count()];
        for block in self.blocks.iter() {
            for (index, cell) in block.range().enumerate() {
                for &vertex in &block.vertices(index)[..block.corners().len()] {
                    forest.join(cell, *first_users[vertex as usize].get_or_insert(cell));
                }
            }
        }
        for [copy, original] in self.periodic.iter().flat_map(|link| link.faces()) {
            forest.join(copy.cell(), original.cell());
        }
        (0..self.cell_count()).map(|cell| forest.root(cell)).collect()
    }
}

/// Disjoint sets, as the parent of each member. A set's root is its lowest member.
struct Forest(Vec<usize>);

impl Forest {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [self.root(a), self.root(b)];
        self.0[a.max(b)] = a.min(b);
    }
}
