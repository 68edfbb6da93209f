//! Spaces on parts of a mesh, and other spaces on the same points.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product};
use quadrille_comm::GhostLayout;
use quadrille_device::vector::launch::ElementNumbers;
use rustc_hash::FxHashMap;

use super::{ElementBlock, Points, Scattered, Space};
use crate::{Basis, Cell, Element, Layout, Mapping, Quadrature, Restriction};

/// Some elements of one block, and their places in the user's list.
#[derive(Default)]
struct BlockPart {
    elements: Vec<usize>,
    places: Vec<usize>,
}

impl Space {
    /// The same functions on the listed elements only, as for one material. The new space's elements,
    /// and so its [`PointData`](crate::PointData), keep the order of the list.
    pub fn subset(&self, elements: &[usize]) -> Result<Self> {
        self.pick(elements.iter().map(|&element| (element, ())), |block, (), _| {
            Ok(block.points.clone())
        })
    }

    /// The same functions on the listed (element, face) pairs, with the points that `rule` gives for
    /// each shape of face. Fields there have their volume gradients, and a `Normal`.
    ///
    /// The new space has an element for each pair, in the order of the list.
    pub fn faces(
        &self,
        faces: &[(usize, usize)],
        mut rule: impl FnMut(Cell) -> Result<Quadrature>,
    ) -> Result<Self> {
        self.pick(faces.iter().copied(), |block, face, _| {
            let element = block.element("a space on faces")?;
            Ok(Points::Basis(Basis::new(element, &face_rule(element.cell(), face, &mut rule)?)?))
        })
    }

    /// The same functions at any points, each given by an element and reference coordinates (padded
    /// with zeros), as for probes and particles. An output is the transpose of evaluation: it has no weights.
    ///
    /// The new space has an element for each point, in the order of the list.
    pub fn at_points(&self, points: &[(usize, [f64; 3])]) -> Result<Self> {
        // A point may have strayed a little, but one that is further off is in other coordinates.
        let is_near = |position: &[f64; 3]| position.iter().all(|x| (-1.0..=2.0).contains(x));
        if let Some(place) = points.iter().position(|(_, position)| !is_near(position)) {
            return Err(Error::bad_space(format!(
                "point {place} lies at {:?}, which is not finite or is far from its cell; give reference \
                 coordinates, which run from 0 to 1",
                points[place].1
            )));
        }
        self.pick(points.iter().map(|point| (point.0, ())), |block, (), places| {
            let element = block.element("evaluation at points")?.clone();
            let positions = places.iter().map(|&place| points[place].1).collect();
            Ok(Points::Scattered(Arc::new(Scattered { element, positions })))
        })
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
        // The first point of each element, where the blocks do not hold them in order.
        let mut starts = vec![0];
        if let Some(order) = self.listed_order() {
            checked_product("the number of points", &[points], Restriction::MAX_NODES)?;
            for &(block, _) in &*order {
                starts.push(starts[starts.len() - 1] + self.blocks[block].point_count() as u32);
            }
        }
        let mut first = 0;
        let space = self.map_blocks(|block| {
            let elements = block.elements();
            let count = block.point_count();
            let restriction = match &block.places {
                Some(places) => {
                    let own = places.iter().flat_map(|&place| starts[place]..starts[place + 1]);
                    let layout = Layout::interleaved(points, components);
                    Restriction::new(own.collect::<Vec<_>>(), count, layout)?
                }
                None => {
                    let layout = Layout::interleaved(elements * count, components);
                    Restriction::strided(elements, count, count * components, layout)?
                        .embedded(first, len)
                }
            };
            first += elements * count * components;
            Ok(ElementBlock { restriction, points: Points::Nodes, ..block.clone() })
        })?;
        Ok(space.over(len, components))
    }

    /// The space of functions that are constant over all this one's elements, at the same points.
    /// A `Value` output bound to it is integrated, or summed over scattered points, into a vector of
    /// `components` entries.
    /// If this space is distributed, every rank gets the whole integral.
    pub fn constants(&self, components: usize) -> Result<Self> {
        let ghost_layout = self.constraints.ghost_layout.as_ref();
        let space = self.map_blocks(|block| {
            let restriction =
                Restriction::strided(block.elements(), 1, 0, Layout::interleaved(1, components))?;
            let restriction = restriction.marked(ghost_layout.is_some());
            if block.basis().is_none() && block.point_count() == 1 {
                return Ok(ElementBlock { restriction, points: Points::Nodes, ..block.clone() });
            }
            let basis = block
                .basis()
                .ok_or_else(|| Error::bad_space("an integral needs a space with a basis"))?;
            let rule = basis.quadrature();
            let cell = basis.cell();
            let basis = match cell.is_tensor() && basis.is_tensor() {
                true => Basis::new(&Element::discontinuous(cell, 0)?, rule)?,
                false => {
                    Basis::from_tables(rule, Mapping::Identity, 1, &vec![1.0; rule.len()], None)?
                }
            };
            Ok(ElementBlock { restriction, points: Points::Basis(basis), ..block.clone() })
        })?;
        let space = space.over(components, components);
        Ok(match ghost_layout {
            Some(ghost_layout) => {
                space.with_ghost_layout(GhostLayout::replicated(&ghost_layout.world, components))
            }
            None => space,
        })
    }

    /// The block, and the elements of it, that reach the same entries as those of `restriction`. They are
    /// looked for first under the `numbers` that those have.
    pub(crate) fn locate(
        &self,
        restriction: &Restriction,
        numbers: &ElementNumbers,
    ) -> Option<(usize, Vec<usize>)> {
        let all = 0..restriction.elements();
        let is_alike = |(_, ElementBlock { restriction: own, .. }): &(usize, &ElementBlock)| {
            own.nodes() == restriction.nodes() && own.in_ghost_vector == restriction.in_ghost_vector
        };
        let blocks = self.blocks.iter().enumerate().filter(is_alike);
        let by_number = |(index, block): (usize, &ElementBlock)| {
            if block.restriction.is(restriction) {
                return Some((index, all.clone().collect()));
            }
            let ElementNumbers::From(first) = block.numbers else { return None };
            let twin = |element| {
                let own = numbers
                    .get(element)
                    .checked_sub(first)
                    .filter(|&own| own < block.elements())?;
                let entries = block.restriction.first_entries_of(own);
                entries.eq(restriction.first_entries_of(element)).then_some(own)
            };
            Some((index, all.clone().map(twin).collect::<Option<_>>()?))
        };
        let by_entries = |(index, block): (usize, &ElementBlock)| {
            let key = |of: &Restriction, element| Vec::from_iter(of.first_entries_of(element));
            let known: FxHashMap<_, _> =
                (0..block.elements()).map(|own| (key(&block.restriction, own), own)).collect();
            let twin = |element| known.get(&key(restriction, element)).copied();
            Some((index, all.clone().map(twin).collect::<Option<_>>()?))
        };
        let same = blocks.clone().filter(|(_, block)| block.restriction.is(restriction));
        same.chain(blocks.clone())
            .find_map(by_number)
            .or_else(|| blocks.clone().find_map(by_entries))
    }

    /// The listed elements, in a block for each old block and key. `points` gives a new block's points
    /// from the old block, the key, and the places of its elements in the list.
    fn pick<K: Ord>(
        &self,
        elements: impl Iterator<Item = (usize, K)>,
        mut points: impl FnMut(&ElementBlock, K, &[usize]) -> Result<Points>,
    ) -> Result<Self> {
        let order = self.listed_order();
        let mut starts = vec![0];
        for block in self.blocks.iter() {
            starts.push(starts[starts.len() - 1] + block.elements());
        }
        let count = starts[self.blocks.len()];
        let mut groups = BTreeMap::<_, BlockPart>::new();
        for (place, (element, key)) in elements.enumerate() {
            if element >= count {
                return Err(Error::bad_space(format!(
                    "there is no element {element}: the space has {count}, counted from 0"
                )));
            }
            let block = starts.partition_point(|&start| start <= element) - 1;
            let (block, element) =
                order.as_ref().map_or((block, element - starts[block]), |order| order[element]);
            let selection = groups.entry((block, key)).or_default();
            selection.elements.push(element);
            selection.places.push(place);
        }
        let is_in_order = groups.values().flat_map(|selection| &selection.places).is_sorted();
        let blocks = groups.into_iter().map(|((block, key), BlockPart { elements, places })| {
            let block = &self.blocks[block];
            let part = block.subset(&elements)?;
            let points = points(block, key, &places)?;
            Ok(ElementBlock { points, places: (!is_in_order).then(|| places.into()), ..part })
        });
        Ok(self.with_blocks(blocks.collect::<Result<_>>()?))
    }
}

impl ElementBlock {
    fn subset(&self, elements: &[usize]) -> Result<Self> {
        if matches!(self.points, Points::Scattered(_)) {
            return Err(Error::bad_space(
                "a space at scattered points cannot be cut up; pass fewer points to `at_points`",
            ));
        }
        if elements.iter().copied().eq(0..self.elements()) {
            return Ok(self.clone());
        }
        Ok(Self {
            restriction: self.restriction.subset(elements)?,
            points: self.points.clone(),
            places: None,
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
        || Error::bad_space(format!("a {cell} has no face {face}: it has {count}, counted from 0"));
    rule(cell.face_cell(face).ok_or_else(missing)?)?.on_face(cell, face)
}
