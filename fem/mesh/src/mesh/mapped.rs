//! Curving a mesh by a map of space.

use std::sync::Arc;

use quadrille_core::plugin::Threads;
use quadrille_core::{Cell, ensure_host_memory};

use super::conform::FaceMarks;
use super::{CellBlock, Entity, LatticeNodes, MAX_ENTITIES, Mesh, PeriodicLink, check_coordinates};
use crate::error::ensure_limit;
use crate::{Error, Result};

impl Mesh {
    /// The same cells, groups and links at a geometric `order`, with every node moved to its image under
    /// `map`. Points are padded with zeros, and the padding of an image is ignored, so a shell is first
    /// [`embedded`](Self::embedded). The map must keep handedness, and keep periodic faces alike.
    pub fn mapped(&self, order: usize, map: impl Fn([f64; 3]) -> [f64; 3]) -> Result<Self> {
        let (mut coordinates, blocks) = self.at_order(order)?;
        for point in coordinates.chunks_mut(self.space_dimension) {
            let image = map([0, 1, 2].map(|axis| point.get(axis).copied().unwrap_or(0.0)));
            point.copy_from_slice(&image[..self.space_dimension]);
        }
        check_coordinates(self.space_dimension, &coordinates)?;
        let mut mesh = Self::from_checked(self.space_dimension, coordinates, blocks);
        let as_mapped = Arc::clone(&mesh.blocks);
        Threads::shared().install(|| mesh.orient())?;
        if mesh.blocks != as_mapped || self.dimension() < self.space_dimension {
            mesh.ensure_unfolded()?;
        }
        if mesh.blocks != as_mapped {
            return Err(Error::bad_mesh(
                "the map turns cells inside out; exchange two coordinates of its result",
            ));
        }
        let periodic = Arc::new(self.links_in(&mesh)?);
        Ok(Self { groups: self.groups.clone(), periodic, ..mesh })
    }

    /// The periodic links in a mesh of the same cells on other nodes, whose faces must still be alike.
    fn links_in(&self, mapped: &Self) -> Result<Vec<PeriodicLink>> {
        if self.periodic.is_empty() {
            return Ok(Vec::new());
        }
        let mut numbers = vec![u32::MAX; self.node_count()];
        for (old, new) in self.blocks.iter().zip(mapped.blocks.iter()) {
            for index in 0..old.len() {
                let pairs = old.vertices(index).into_iter().zip(new.vertices(index));
                for (vertex, image) in pairs.take(old.corners().len()) {
                    numbers[vertex as usize] = image;
                }
            }
        }
        let links: Vec<_> =
            self.periodic.iter().map(|link| link.renumbered(|face| face, &numbers)).collect();
        if mapped.unlike_periodic_face(&links)?.is_some() {
            return Err(Error::bad_mesh(
                "the map gives periodic faces different shapes; map the mesh first, and then link \
                 the sides that are still alike",
            ));
        }
        Ok(links)
    }

    /// A face that one of `links` makes a copy of a face of another shape.
    #[doc(hidden)]
    pub fn unlike_periodic_face(&self, links: &[PeriodicLink]) -> Result<Option<Entity>> {
        let marks = FaceMarks::new(self)?;
        for link in links {
            for &[copy, original] in link.faces() {
                let marked = marks.of(copy, |vertex| link.original(vertex).unwrap_or(vertex));
                if !marked.is_congruent(&marks.of(original, |vertex| vertex)) {
                    return Ok(Some(copy));
                }
            }
        }
        Ok(None)
    }

    /// The same cells, groups and links in a space of more dimensions, whose new coordinates are zero.
    pub fn embedded(&self, space_dimension: usize) -> Result<Self> {
        self.ensure_whole("an embedded mesh")?;
        if !(self.space_dimension..=3).contains(&space_dimension) {
            return Err(Error::bad_mesh(format!(
                "a mesh with {0} coordinates can be embedded in {0} to 3 dimensions, not {space_dimension}",
                self.space_dimension
            )));
        }
        let point = |node| self.point(node).into_iter().take(space_dimension);
        let coordinates = (0..self.node_count() as u32).flat_map(point).collect();
        let mesh = Self::from_checked(space_dimension, coordinates, self.blocks.to_vec());
        Ok(Self { groups: self.groups.clone(), periodic: self.periodic.clone(), ..mesh })
    }

    /// The coordinates and blocks of the mesh interpolated at `order`.
    fn at_order(&self, order: usize) -> Result<(Vec<f64>, Vec<CellBlock>)> {
        if self.blocks.iter().any(|block| block.cell() == Cell::Pyramid) {
            return Err(Error::bad_mesh("pyramids cannot be mapped; mesh the domain without them"));
        }
        let mut listed = 0;
        let mut blocks = Vec::new();
        for block in self.blocks.iter() {
            let empty = CellBlock::new(block.cell(), order, Vec::new())?;
            listed += block.len() as u128 * empty.nodes_per_cell() as u128;
            blocks.push(empty);
        }
        ensure_limit("the number of nodes that the cells list", listed, MAX_ENTITIES)?;
        ensure_host_memory(32 * listed)?;
        let mut nodes = LatticeNodes::new(self, order);
        for (number, block) in blocks.iter_mut().enumerate() {
            block.nodes = nodes.list(number, &(0..block.nodes_per_cell()).collect::<Vec<_>>())?;
            block.tags = self.blocks[number].tags.clone();
        }
        Ok((nodes.coordinates, blocks))
    }
}
