//! What fields are bound to: spaces of functions, their geometry, and data at their points.

mod constraints;
mod distributed;
mod geometry;
mod identity;
mod parts;
mod point_data;
mod typed;

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};
use quadrille_device::vector::launch::ElementNumbers;

pub use geometry::Geometry;
pub(crate) use geometry::GeometryCheck;
use identity::Identity;
pub use identity::NullModes;
pub use point_data::{PointData, PointState};
pub(crate) use quadrille_comm::numbering::{GlobalNumbering, distinct, merged};
pub use quadrille_constraints::Tie;
pub(crate) use quadrille_constraints::{Constraints, Data, Refresh, StackedPart, Total};

use crate::{Backend, Basis, Element, Quadrature, Restriction};

/// How the entries of a vector make a function on some elements, and where on them it is evaluated.
///
/// A space is a list of blocks of like elements, each with a restriction, a basis and perhaps a
/// geometry. An operator is the sum over the blocks of its spaces, which must match one for one.
/// Bound to a field, a space makes it active: read from the operator's input, or added to its output.
/// It is cheap to clone.
#[derive(Clone, Debug)]
#[must_use = "a space is never changed in place"]
pub struct Space {
    pub(crate) len: usize,
    /// Its own entries, if its vector holds other spaces' too.
    pub(crate) stacked: Option<Range<usize>>,
    components: usize,
    pub(crate) blocks: Arc<[ElementBlock]>,
    pub(crate) constraints: Arc<Constraints>,
    pub(crate) identity: Identity,
    /// Where its geometry lies, once it has one.
    pub(crate) backend: Option<Backend>,
}

#[derive(Clone, Debug)]
pub(crate) struct ElementBlock {
    pub restriction: Restriction,
    pub points: Points,
    pub geometry: Option<Geometry>,
    pub numbers: ElementNumbers,
    /// The place of each of its elements in the space, unless they follow those of the blocks before it.
    pub places: Option<Arc<[usize]>>,
}

/// Where a block's functions are evaluated.
#[derive(Clone, Debug)]
pub(crate) enum Points {
    /// The nodes are the points.
    Nodes,
    Basis(Basis),
    /// One point in each element of the block, which may repeat the space's elements.
    Scattered(Arc<Scattered>),
}

#[derive(Debug)]
pub(crate) struct Scattered {
    pub element: Element,
    pub positions: Vec<[f64; 3]>,
}

impl ElementBlock {
    pub(crate) fn elements(&self) -> usize {
        self.restriction.elements()
    }

    /// The block behind `shift` other elements.
    fn shifted(mut self, shift: usize) -> Self {
        if let ElementNumbers::From(first) = &mut self.numbers {
            *first += shift;
        }
        self.places = self.places.map(|places| places.iter().map(|at| at + shift).collect());
        self
    }

    pub(crate) fn basis(&self) -> Option<&Basis> {
        match &self.points {
            Points::Basis(basis) => Some(basis),
            _ => None,
        }
    }

    /// The local number of the face that its points lie on, if they lie on one.
    pub(crate) fn face(&self) -> Option<usize> {
        self.basis()?.quadrature().face()
    }

    pub(crate) fn point_shape(&self) -> [usize; 3] {
        match &self.points {
            Points::Nodes => [self.restriction.nodes(), 1, 1],
            Points::Basis(basis) => basis.point_shape(),
            Points::Scattered(_) => [1; 3],
        }
    }

    pub(crate) fn point_count(&self) -> usize {
        self.point_shape().iter().product()
    }

    /// The block's shape functions, unless it has only tables or no basis.
    pub(crate) fn shape_functions(&self) -> Option<&Element> {
        match &self.points {
            Points::Nodes => None,
            Points::Basis(basis) => basis.element(),
            Points::Scattered(scattered) => Some(&scattered.element),
        }
    }

    /// The block's shape functions, which `purpose` needs.
    pub(crate) fn element(&self, purpose: &str) -> Result<&Element> {
        self.shape_functions().ok_or_else(|| {
            Error::bad_space(format!(
                "{purpose} needs shape functions, so make the space's basis with `Basis::new`"
            ))
        })
    }
}

impl Space {
    /// The functions that `basis` makes of each element's nodes.
    pub fn new(restriction: Restriction, basis: Basis) -> Result<Self> {
        let reason = format_args!("the basis ({basis}) has");
        ensure_size(
            "the restriction's number of nodes per element",
            restriction.nodes(),
            reason,
            basis.nodes(),
        )?;
        Ok(Self::single(restriction, Points::Basis(basis)))
    }

    /// The space with no basis, whose nodes are the points. A field of any mode reads or adds to the
    /// nodal values as they are, with no mapping and no weights.
    pub fn nodal(restriction: Restriction) -> Self {
        Self::single(restriction, Points::Nodes)
    }

    fn single(restriction: Restriction, points: Points) -> Self {
        let len = restriction.vector_len();
        let components = restriction.components();
        let block = ElementBlock {
            restriction,
            points,
            geometry: None,
            numbers: ElementNumbers::From(0),
            places: None,
        };
        Self {
            len,
            stacked: None,
            components,
            blocks: [block].into(),
            backend: None,
            constraints: Arc::default(),
            identity: Identity::new(),
        }
    }

    /// The space placed in a mesh, so that its fields can be physical. It must have one block.
    pub fn with_geometry(&self, geometry: &Geometry) -> Result<Self> {
        let [block] = &*self.blocks else {
            return Err(Error::bad_space(
                "a geometry describes one block; give each its own before `Space::join`",
            ));
        };
        if matches!(block.numbers, ElementNumbers::Listed(_)) {
            return Err(Error::bad_space(
                "a part of a space takes its geometry from the whole; call `with_geometry` before \
                 `subset`, `faces` or `at_points`",
            ));
        }
        ensure_size(
            "the geometry's number of elements",
            geometry.elements(),
            "the space has",
            block.elements(),
        )?;
        if let Some(basis) = block.basis().filter(|basis| basis.cell() != geometry.element().cell())
        {
            let found = geometry.element().cell();
            let expected = basis.cell();
            return Err(Error::bad_geometry(format!(
                "the geometry's cell is a {found}, but the space's is a {expected}"
            )));
        }
        let block = ElementBlock { geometry: Some(geometry.clone()), ..block.clone() };
        let backend = Some(geometry.coordinates().read()?.backend().clone());
        Ok(Self { backend, ..self.with_blocks(vec![block]) })
    }

    /// One space with the blocks and constraints of several, which share a vector. Elements are
    /// numbered through them in turn.
    pub fn join(spaces: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut spaces = spaces.into_iter();
        let mut whole =
            spaces.next().ok_or_else(|| Error::bad_space("there are no spaces to join"))?;
        for space in spaces {
            ensure_size(
                "the vector length of a joined space",
                space.len,
                "the first has",
                whole.len,
            )?;
            ensure_size(
                "a joined space's number of components",
                space.components,
                "the first has",
                whole.components,
            )?;
            whole.stacked.take_if(|own| space.stacked.as_ref() != Some(own));
            let shift = whole.elements();
            let renumbered = space.blocks.iter().map(|block| block.clone().shifted(shift));
            whole.blocks = whole.blocks.iter().cloned().chain(renumbered).collect();
            whole.constraints = Constraints::merge(&whole.constraints, &space.constraints)?;
        }
        Ok(whole)
    }

    /// The same functions, at the points that `rule` gives for each block's shape of cell, or of face.
    pub fn with_quadrature(
        &self,
        mut rule: impl FnMut(crate::Cell) -> Result<Quadrature>,
    ) -> Result<Self> {
        self.map_blocks(|block| {
            let element = block.element("another quadrature")?;
            let quadrature = match block.face() {
                Some(face) => parts::face_rule(element.cell(), face, &mut rule)?,
                None => rule(element.cell())?,
            };
            Ok(ElementBlock {
                points: Points::Basis(Basis::new(element, &quadrature)?),
                ..block.clone()
            })
        })
    }

    /// The length of its vectors.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether its vectors have no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of values at each node.
    pub fn components(&self) -> usize {
        self.components
    }

    /// The number of elements in all its blocks.
    pub fn elements(&self) -> usize {
        self.blocks.iter().map(ElementBlock::elements).sum()
    }

    /// For each element in turn, its number in the space that this one was cut from, or else its own.
    /// Errors name elements by these numbers.
    pub fn element_numbers(&self) -> impl Iterator<Item = usize> {
        let counts = self.blocks.iter().map(ElementBlock::elements).collect();
        in_order(counts, self.listed_order())
            .map(|(block, element)| self.blocks[block].numbers.get(element))
    }

    /// The block of each element and its index there, if the blocks do not hold them in order.
    fn listed_order(&self) -> Option<Order> {
        self.blocks.iter().find(|block| block.places.is_some())?;
        let mut order: Vec<_> =
            in_order(self.blocks.iter().map(ElementBlock::elements).collect(), None).collect();
        for (index, block) in self.blocks.iter().enumerate() {
            let places = block.places.iter().flat_map(|places| places.iter()).enumerate();
            for (element, &place) in places {
                order[place] = (index, element);
            }
        }
        Some(order.into())
    }

    pub(crate) fn with_blocks(&self, blocks: Vec<ElementBlock>) -> Self {
        Self { blocks: blocks.into(), ..self.clone() }
    }

    pub(crate) fn map_blocks(
        &self,
        change: impl FnMut(&ElementBlock) -> Result<ElementBlock>,
    ) -> Result<Self> {
        Ok(self.with_blocks(self.blocks.iter().map(change).collect::<Result<_>>()?))
    }

    /// Says that the blocks now restrict another vector, on which nothing is constrained.
    pub(crate) fn over(self, len: usize, components: usize) -> Self {
        Self {
            len,
            stacked: None,
            components,
            blocks: self.blocks,
            backend: self.backend,
            constraints: Arc::default(),
            identity: Identity::new(),
        }
    }
}

/// The block of each element in turn, and its place there.
type Order = Arc<[(usize, usize)]>;

/// The elements of blocks with these `counts`: in the `listed` order, or else block by block.
fn in_order(counts: Vec<usize>, listed: Option<Order>) -> impl Iterator<Item = (usize, usize)> {
    let by_block = counts.into_iter().enumerate();
    let by_block =
        by_block.flat_map(|(block, count)| (0..count).map(move |element| (block, element)));
    by_block.enumerate().map(move |(at, own)| listed.as_ref().map_or(own, |listed| listed[at]))
}
