//! Values that live at quadrature points, or on elements.

use std::sync::Arc;

use quadrille_base::{Reduction, Result, checked_product, ensure_size};
use quadrille_device::vector::launch::ElementNumbers;

use super::{ElementBlock, Geometry, Order, Points, Space, in_order};
use crate::plugin::PointLayout;
use crate::{Backend, Communicator, Quadrature, Shared, Vector};

/// Values at each point of a space, or on each of its elements, laid out as the backend reads them fastest.
///
/// It can be a passive input or output of any operator on those points. Clones refer to the same
/// values, and operators see every change. On the host the values are ordered by element (as in
/// [`Space::element_numbers`]), then point, then scalar.
#[derive(Clone, Debug)]
pub struct PointData {
    pub(crate) scalars: usize,
    pub(crate) per_element: bool,
    pub(crate) blocks: Arc<[DataBlock]>,
    order: Option<Order>,
}

#[derive(Debug)]
pub(crate) struct DataBlock {
    pub values: Shared<Vector>,
    pub elements: usize,
    pub points: usize,
    pub layout: PointLayout,
    pub numbers: ElementNumbers,
    /// Where the values lie, if they are at the points of a basis.
    pub rule: Option<Quadrature>,
    /// Its space's points, unless the values are on elements.
    pub sites: Option<Points>,
    pub face: Option<usize>,
    pub geometry: Option<Geometry>,
}

impl PointData {
    /// `scalars` zeros at each point.
    pub fn zeros(backend: &Backend, space: &Space, scalars: usize) -> Result<Self> {
        Self::new(backend, space, scalars, false)
    }

    /// `scalars` zeros on each element.
    pub fn element_zeros(backend: &Backend, space: &Space, scalars: usize) -> Result<Self> {
        Self::new(backend, space, scalars, true)
    }

    fn new(backend: &Backend, space: &Space, scalars: usize, per_element: bool) -> Result<Self> {
        let block = |block: &ElementBlock| {
            let shape = if per_element { [1; 3] } else { block.point_shape() };
            let elements = block.elements();
            let points = shape.iter().product();
            checked_product(
                "the number of stored values",
                &[elements.max(1), points, scalars],
                usize::MAX >> 10,
            )?;
            let layout = backend.device().point_layout(shape, scalars);
            Ok(DataBlock {
                values: Shared::new(Vector::zeros(backend, layout.len(elements))?),
                elements,
                points,
                layout,
                numbers: block.numbers.clone(),
                geometry: block.geometry.clone(),
                sites: (!per_element).then(|| block.points.clone()),
                face: block.face(),
                rule: block
                    .basis()
                    .filter(|_| !per_element)
                    .map(|basis| basis.quadrature().clone()),
            })
        };
        Ok(Self {
            scalars,
            per_element,
            order: space.listed_order(),
            blocks: space.blocks.iter().map(block).collect::<Result<_>>()?,
        })
    }

    /// The number of values at each point, or on each element.
    pub fn scalars(&self) -> usize {
        self.scalars
    }

    /// The number of values in all.
    pub fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.elements * block.points * self.scalars).sum()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For each element in the host's order: its number, as in [`Space::element_numbers`], and how
    /// many points it has values at.
    pub fn elements(&self) -> impl Iterator<Item = (usize, usize)> {
        self.places().map(|(block, element)| {
            (self.blocks[block].numbers.get(element), self.blocks[block].points)
        })
    }

    /// For each of its [`elements`](Self::elements), the local number of the face that it is on, if any.
    #[doc(hidden)]
    pub fn faces(&self) -> impl Iterator<Item = Option<usize>> {
        self.places().map(|(block, _)| self.blocks[block].face)
    }

    /// For each of its [`elements`](Self::elements), the reference coordinates of its points. Values on
    /// elements or nodes have none.
    #[doc(hidden)]
    pub fn reference_points(&self) -> impl Iterator<Item = &[[f64; 3]]> {
        self.places().map(|(block, element)| match &self.blocks[block].sites {
            Some(Points::Basis(basis)) => basis.quadrature().points(),
            Some(Points::Scattered(scattered)) => &scattered.positions[element..=element],
            _ => &[],
        })
    }

    /// The rules at whose points the values lie. Values on elements, nodes or scattered points have none.
    #[doc(hidden)]
    pub fn quadratures(&self) -> impl Iterator<Item = &Quadrature> {
        self.blocks.iter().filter_map(|block| block.rule.as_ref())
    }

    /// Whether its elements meet as those of a mesh do, which has these `vertices` for each number.
    #[doc(hidden)]
    pub fn meets_like<I: IntoIterator<Item = u32>>(&self, vertices: impl Fn(usize) -> I) -> bool {
        self.blocks.iter().all(|DataBlock { geometry, elements, numbers, .. }| {
            let theirs = (0..*elements).flat_map(|element| vertices(numbers.get(element)));
            geometry.as_ref().is_none_or(|own| own.meets_at(&theirs.collect::<Vec<_>>()))
        })
    }

    /// A copy of the values on the host.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let vectors =
            self.blocks.iter().map(|block| block.values.read()).collect::<Result<Vec<_>>>()?;
        let stored = vectors.iter().map(|vector| vector.read()).collect::<Result<Vec<_>>>()?;
        quadrille_base::ensure_host_memory(8 * self.len() as u128)?;
        let mut all = Vec::with_capacity(self.len());
        for (block, element) in self.places() {
            all.extend(
                self.blocks[block].indices(element, self.scalars).map(|at| stored[block][at]),
            );
        }
        Ok(all)
    }

    /// Replaces all the values.
    pub fn set(&self, values: &[f64]) -> Result<()> {
        ensure_size("the number of values", values.len(), "the data holds", self.len())?;
        let mut vectors =
            self.blocks.iter().map(|block| block.values.write()).collect::<Result<Vec<_>>>()?;
        let mut stored =
            vectors.iter_mut().map(|vector| vector.write()).collect::<Result<Vec<_>>>()?;
        for stored in &mut stored {
            stored.fill(0.0);
        }
        let mut values = values.iter();
        for (block, element) in self.places() {
            let indices = self.blocks[block].indices(element, self.scalars);
            let stored = &mut *stored[block];
            for (at, value) in indices.zip(&mut values) {
                stored[at] = *value;
            }
        }
        Ok(())
    }

    /// The block and element of each, in the host's order.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        in_order(self.blocks.iter().map(|block| block.elements).collect(), self.order.clone())
    }
}

impl DataBlock {
    /// Where an element's values lie, in the host's order.
    fn indices(&self, element: usize, scalars: usize) -> impl Iterator<Item = usize> {
        (0..self.points).flat_map(move |point| {
            (0..scalars).map(move |scalar| self.layout.index(element, point, scalar))
        })
    }
}

/// What a `State` field remembers at each point, such as plastic strain.
///
/// An apply reads the committed copy and writes the trial one. Only [`PointState::commit`] advances
/// it, so a line search or a failed apply leaves it whole.
#[derive(Clone, Debug)]
pub struct PointState {
    committed: PointData,
    trial: PointData,
    world: Option<Communicator>,
}

impl PointState {
    /// `scalars` zeros at each point.
    pub fn zeros(backend: &Backend, space: &Space, scalars: usize) -> Result<Self> {
        let copy = || PointData::zeros(backend, space, scalars);
        Ok(Self { committed: copy()?, trial: copy()?, world: backend.communicator().cloned() })
    }

    /// The copy that applies read.
    pub fn committed(&self) -> &PointData {
        &self.committed
    }

    /// The copy that the last apply wrote.
    pub fn trial(&self) -> &PointData {
        &self.trial
    }

    /// Replaces both copies, as at the start or on a restart.
    pub fn set(&self, values: &[f64]) -> Result<()> {
        self.committed.set(values)?;
        self.trial.set(values)
    }

    /// Accepts the trial copy. If the last apply failed, this gives its error and changes nothing.
    /// On several ranks it is collective, and a failure on any stops all.
    pub fn commit(&self) -> Result<()> {
        let outcome = self.trial.blocks.iter().try_for_each(|trial| trial.values.read()?.check());
        match &self.world {
            Some(world) => world.reduce(&mut [], Reduction::Sum, outcome),
            None => outcome,
        }?;
        let mut pairs = Vec::new();
        for (committed, trial) in self.committed.blocks.iter().zip(&*self.trial.blocks) {
            pairs.push((committed.values.write()?, trial.values.read()?));
        }
        pairs.iter_mut().try_for_each(|(committed, trial)| committed.copy_from(trial))
    }
}
