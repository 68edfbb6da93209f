//! Spaces on parts of a mesh, and other spaces on the same points.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Block, Points, Scattered, Space};
use crate::error::checked_product;
use crate::launch::ElementNumbers;
use crate::parallel::Border;
use crate::{Basis, Cell, Element, Error, Layout, Mapping, Quadrature, Restriction, Result};

/// Some elements of one block: their places in it, and in the user's list.
#[derive(Default)]
struct Selection {
    elements: Vec<usize>,
    ranks: Vec<usize>,
}

impl Space {
    /// The same functions on the listed elements only, as for one material. The elements are counted
    /// through this space's blocks, and keep their order within each.
    pub fn subset(&self, elements: &[usize]) -> Result<Self> {
        let groups = self.select(elements.iter().map(|&element| (element, ())))?;
        let blocks = groups
            .iter()
            .map(|(&(block, ()), selection)| self.blocks[block].subset(&selection.elements));
        Ok(self.with_blocks(blocks.collect::<Result<_>>()?))
    }

    /// The same functions on the listed (element, face) pairs, with the points that `rule` gives for
    /// each shape of face. Fields there have their volume gradients, and a `Normal`.
    ///
    /// The new space has an element for each pair, sorted by block and then by face.
    pub fn faces(
        &self,
        faces: &[(usize, usize)],
        mut rule: impl FnMut(Cell) -> Result<Quadrature>,
    ) -> Result<Self> {
        let mut blocks = Vec::new();
        for ((block, face), selection) in self.select(faces.iter().copied())? {
            let element = self.blocks[block].element("a space on faces")?;
            let basis = Basis::new(element, &face_rule(element.cell(), face, &mut rule)?)?;
            blocks.push(Block {
                points: Points::Basis(basis),
                ..self.blocks[block].subset(&selection.elements)?
            });
        }
        Ok(self.with_blocks(blocks))
    }

    /// The same functions at any points, each given by an element and reference coordinates (padded
    /// with zeros), as for probes and particles. An output is the transpose of evaluation: it has no weights.
    ///
    /// The new space has an element for each point. [`Space::point_values`] and
    /// [`PointData`](crate::PointData) keep the order of the list.
    pub fn at_points(&self, points: &[(usize, [f64; 3])]) -> Result<Self> {
        // A point may have strayed a little, but one that is further off is in other coordinates.
        let is_near = |position: &[f64; 3]| position.iter().all(|x| (-1.0..=2.0).contains(x));
        if let Some(rank) = points.iter().position(|(_, position)| !is_near(position)) {
            return Err(Error::invalid(format!(
                "point {rank} lies at {:?}, which is not finite or is far from its cell; give reference \
                 coordinates, which run from 0 to 1",
                points[rank].1
            )));
        }
        let mut blocks = Vec::new();
        for ((block, ()), Selection { elements, ranks }) in
            self.select(points.iter().map(|point| (point.0, ())))?
        {
            let element = self.blocks[block].element("evaluation at points")?.clone();
            let positions = ranks.iter().map(|&rank| points[rank].1).collect();
            let points = Points::Scattered(Arc::new(Scattered { element, positions }));
            blocks.push(Block {
                points,
                ranks: Some(ranks.into()),
                ..self.blocks[block].subset(&elements)?
            });
        }
        Ok(self.with_blocks(blocks))
    }

    /// The space with no basis that holds `components` values at each of this one's points (a Q-vector),
    /// ordered by element, then point, then component.
    pub fn point_values(&self, components: usize) -> Result<Self> {
        let points =
            self.blocks.iter().map(|block| block.elements().saturating_mul(block.point_count()));
        let points = points.fold(0, usize::saturating_add);
        let len = checked_product(
            "the length of a Q-vector",
            &[points, components],
            isize::MAX as usize,
        )?;
        let mut first = 0;
        let space = self.map_blocks(|block| {
            let (elements, count) = (block.elements(), block.point_count());
            let restriction = match &block.ranks {
                Some(ranks) => {
                    checked_product("the number of points", &[points], Restriction::MAX_NODES)?;
                    let ranks: Vec<_> = ranks.iter().map(|&rank| rank as u32).collect();
                    Restriction::new(ranks, 1, Layout::interleaved(points, components))?
                }
                _ => {
                    let layout = Layout::interleaved(elements * count, components);
                    Restriction::strided(elements, count, count * components, layout)?
                        .embedded(first, len)
                }
            };
            first += elements * count * components;
            Ok(Block { restriction, points: Points::Nodes, ..block.clone() })
        })?;
        Ok(space.over(len, components))
    }

    /// The space of functions that are constant over all this one's elements, at the same points.
    /// A `Value` output bound to it is integrated, or summed over scattered points, into a vector of
    /// `components` entries.
    /// If this space is distributed, every rank gets the whole integral.
    pub fn constants(&self, components: usize) -> Result<Self> {
        let border = self.constraints.border.as_ref();
        let space = self.map_blocks(|block| {
            let restriction =
                Restriction::strided(block.elements(), 1, 0, Layout::interleaved(1, components))?;
            let restriction = restriction.marked(border.is_some());
            if block.ranks.is_some() {
                return Ok(Block { restriction, points: Points::Nodes, ..block.clone() });
            }
            let basis = block
                .basis()
                .ok_or_else(|| Error::invalid("an integral needs a space with a basis"))?;
            let (rule, cell) = (basis.quadrature(), basis.cell());
            let basis = match cell.is_tensor() && basis.is_tensor() {
                true => Basis::new(&Element::discontinuous(cell, 0)?, rule)?,
                false => {
                    Basis::from_tables(rule, Mapping::Identity, 1, &vec![1.0; rule.len()], None)?
                }
            };
            Ok(Block { restriction, points: Points::Basis(basis), ..block.clone() })
        })?;
        let space = space.over(components, components);
        Ok(match border {
            Some(border) => space.with_border(Border::replicated(&border.world, components)),
            None => space,
        })
    }

    /// The block on the `count` elements that have these numbers, and this shape.
    pub(crate) fn numbered(
        &self,
        numbers: &ElementNumbers,
        count: usize,
        cell: Cell,
    ) -> Result<Block> {
        let wanted = || (0..count).map(|element| numbers.get(element));
        let is_same = |block: &&Block| {
            block.basis().is_none_or(|basis| basis.cell() == cell)
                && wanted().eq((0..block.elements()).map(|element| block.numbers.get(element)))
        };
        if let Some(block) = self.blocks.iter().find(is_same) {
            return Ok(block.clone());
        }
        match &*self.subset(&wanted().collect::<Vec<_>>())?.blocks {
            [block] if is_same(&block) => Ok(block.clone()),
            _ => Err(Error::invalid(
                "the coarse space does not hold the operator's elements; give it the whole mesh",
            )),
        }
    }

    /// Sorts elements, which are counted through the blocks, by block and then by key.
    fn select<K: Ord>(
        &self,
        elements: impl Iterator<Item = (usize, K)>,
    ) -> Result<BTreeMap<(usize, K), Selection>> {
        let mut starts = vec![0];
        self.blocks
            .iter()
            .for_each(|block| starts.push(starts[starts.len() - 1] + block.elements()));
        let mut groups = BTreeMap::<_, Selection>::new();
        for (rank, (element, key)) in elements.enumerate() {
            let block = starts.partition_point(|&start| start <= element) - 1;
            if block == self.blocks.len() {
                let count = starts[block];
                return Err(Error::invalid(format!(
                    "there is no element {element}: the space has {count}, counted from 0"
                )));
            }
            let selection = groups.entry((block, key)).or_default();
            selection.elements.push(element - starts[block]);
            selection.ranks.push(rank);
        }
        Ok(groups)
    }
}

impl Block {
    fn subset(&self, elements: &[usize]) -> Result<Self> {
        if self.ranks.is_some() {
            return Err(Error::invalid(
                "a space at scattered points cannot be cut up; pass fewer points to `at_points`",
            ));
        }
        if elements.iter().copied().eq(0..self.elements()) {
            return Ok(self.clone());
        }
        Ok(Self {
            restriction: self.restriction.subset(elements)?,
            points: self.points.clone(),
            ranks: None,
            geometry: self
                .geometry
                .as_ref()
                .map(|geometry| geometry.subset(elements))
                .transpose()?,
            numbers: ElementNumbers::Listed(
                elements.iter().map(|&element| self.numbers.get(element)).collect(),
            ),
        })
    }
}

/// The rule that `rule` gives for a face's shape, placed on that face.
pub(super) fn face_rule(
    cell: Cell,
    face: usize,
    rule: impl FnOnce(Cell) -> Result<Quadrature>,
) -> Result<Quadrature> {
    let count = cell.faces().len();
    let missing =
        || Error::invalid(format!("a {cell} has no face {face}: it has {count}, counted from 0"));
    rule(cell.face_cell(face).ok_or_else(missing)?)?.on_face(cell, face)
}
