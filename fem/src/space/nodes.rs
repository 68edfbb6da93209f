//! A family of elements laid over a mesh: everything about a space that needs no backend.

use std::collections::BTreeMap;

use quadrille_core::plugin::Transform;
use quadrille_core::{Element, Halo, Layout, Restriction};
use quadrille_mesh::mesh::{Group, local_count};

use super::constraints::SeamNode;
use super::numbering::{BlockNodes, Numbering};
use super::pattern::{UNCHANGED, closure};
use crate::{Error, Mesh, Result};

/// What is continuous between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    H1,
    HCurl,
    HDiv,
    Discontinuous,
}

/// The global nodes of a mesh. Whatever has several components at a node holds them side by side.
pub(super) struct Nodes {
    pub mesh: Mesh,
    pub family: Family,
    pub order: usize,
    pub count: usize,
    /// One for each block of the mesh.
    pub blocks: Vec<NodeBlock>,
    /// If the mesh is a rank's share.
    pub halo: Option<Halo>,
    /// The nodes on periodic links, if they were split so that a vector can turn there.
    pub images: Option<BTreeMap<usize, SeamNode>>,
}

/// The element of a block of cells, and its restriction for one component.
pub(super) struct NodeBlock {
    pub element: Element,
    pub restriction: Restriction,
}

impl Nodes {
    pub fn new(mesh: &Mesh, family: Family, order: usize) -> Result<Self> {
        if family == Family::HDiv && mesh.dimension() < mesh.space_dimension() {
            return Err(Error::bad_space(
                "an H(div) space needs cells that fill their space; on a surface use H(curl), \
                 whose fields are the same ones turned by a right angle",
            ));
        }
        let new_element = match family {
            Family::H1 => Element::lagrange,
            Family::HCurl => Element::nedelec,
            Family::HDiv => Element::raviart_thomas,
            Family::Discontinuous => Element::discontinuous,
        };
        let elements = mesh.blocks().iter().map(|cells| new_element(cells.cell(), order));
        let elements = elements.collect::<quadrille_core::Result<Vec<_>>>()?;
        let mut numbering = Numbering::new(mesh, &elements)?;
        let halo = super::ranks::halo(mesh, &elements, &mut numbering)?;
        let Numbering { count, blocks } = numbering;
        let blocks = elements.into_iter().zip(blocks);
        let blocks = blocks.map(|(element, nodes)| NodeBlock::new(element, nodes, count));
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        Ok(Self { mesh: mesh.clone(), family, order, count, blocks, halo, images: None })
    }

    /// Calls `visit` with the block, the index in it, and the element's nodes on each member of
    /// `group`.
    pub fn visit_group(
        &self,
        group: &Group,
        mut visit: impl FnMut(usize, usize, &[usize]) -> Result<()>,
    ) -> Result<()> {
        let closures = |block: &NodeBlock| -> Vec<_> {
            let locals = 0..local_count(block.element.cell(), group.dimension());
            locals.map(|local| closure(&block.element, group.dimension(), local)).collect()
        };
        let closures: Vec<_> = self.blocks.iter().map(closures).collect();
        if closures.iter().flatten().all(Vec::is_empty) {
            return Err(Error::bad_group(format!(
                "group {group} holds no node of {}; impose that condition weakly, or use a group \
                 of higher dimension",
                self.blocks[0].element
            )));
        }
        for entity in group.entities() {
            let (block, index) =
                self.mesh.block_of(entity.cell()).expect("groups lie in their mesh");
            visit(block, index, &closures[block][entity.local()])?;
        }
        Ok(())
    }
}

impl NodeBlock {
    fn new(
        element: Element,
        BlockNodes { offsets, rows }: BlockNodes,
        count: usize,
    ) -> Result<Self> {
        let mut restriction =
            Restriction::new_in_parallel(offsets, element.len(), Layout::scalar(count))?;
        if rows.iter().any(|&[before, _, after]| before != 0 || after != 0) {
            restriction = restriction.with_tridiagonal(rows)?;
        } else if rows.iter().any(|&row| row != UNCHANGED) {
            let flips: Vec<_> = rows.iter().map(|row| row[1] < 0).collect();
            restriction = restriction.with_flips(&flips)?;
        }
        Ok(Self { element, restriction })
    }

    /// The global nodes of every cell in turn.
    pub fn all_offsets(&self) -> &[u32] {
        self.restriction.addressing().offsets.expect("the restriction was made from offsets")
    }

    /// The global nodes of one cell.
    pub fn offsets(&self, index: usize) -> &[u32] {
        &self.all_offsets()[index * self.element.len()..][..self.element.len()]
    }

    /// The coefficients of a cell's shape functions, ordered `[node][component]`.
    pub fn gather(&self, index: usize, components: usize, global: &[f64]) -> Vec<f64> {
        let mut local = Vec::with_capacity(self.element.len() * components);
        for &node in self.offsets(index) {
            local.extend_from_slice(&global[node as usize * components..][..components]);
        }
        self.transform(index, &mut local, |matrix| matrix);
        local
    }

    /// Turns a cell's coefficients into the values that its nodes have in the global vector.
    pub fn to_global(&self, index: usize, local: &mut [f64]) {
        self.transform(index, local, |[a, b, c, d]| [d, -b, -c, a].map(|x| x / (a * d - b * c)));
    }

    /// Applies a cell's transform, which is made of signs and of 2 × 2 blocks, each block first
    /// passed through `adapt` by rows.
    fn transform(&self, index: usize, local: &mut [f64], adapt: impl Fn([f64; 4]) -> [f64; 4]) {
        let Some(transform) = self.restriction.addressing().transform else { return };
        let nodes = self.element.len();
        let components = local.len() / nodes;
        let row = |node: usize| match transform {
            _ if node == nodes => [0.0; 3],
            Transform::Signs(signs) => [0.0, f64::from(signs[index * nodes + node]), 0.0],
            Transform::Tridiagonal(rows) => rows[index * nodes + node].map(f64::from),
        };
        let mut node = 0;
        while node < nodes {
            let [_, a, b] = row(node);
            let [c, d, _] = row(node + 1);
            let (first, rest) = local[node * components..].split_at_mut(components);
            if b == 0.0 && c == 0.0 {
                for value in first.iter_mut() {
                    *value *= a;
                }
                node += 1;
            } else {
                let [a, b, c, d] = adapt([a, b, c, d]);
                for (x, y) in first.iter_mut().zip(rest) {
                    (*x, *y) = (a * *x + b * *y, c * *x + d * *y);
                }
                node += 2;
            }
        }
    }
}
