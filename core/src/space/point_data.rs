//! Values that live at quadrature points, or on elements.

use std::sync::Arc;

use super::{Block, Space};
use crate::bind::Bound;
use crate::error::{checked_product, ensure_size};
use crate::launch::ElementNumbers;
use crate::plugin::PointLayout;
use crate::{Backend, Bind, Binding, Result, Shared, Vector};

/// Values at each point of a space, or on each of its elements, laid out as the backend reads them fastest.
///
/// It can be a passive input or output of any operator on those points. Clones refer to the same
/// values, and operators see every change. On the host the values are ordered by element (counted
/// through the space's blocks), then point, then scalar.
#[derive(Clone, Debug)]
pub struct PointData {
    pub(crate) scalars: usize,
    pub(crate) per_element: bool,
    pub(crate) blocks: Arc<[DataBlock]>,
}

#[derive(Debug)]
pub(crate) struct DataBlock {
    pub values: Shared<Vector>,
    pub elements: usize,
    pub points: usize,
    pub layout: PointLayout,
    pub numbers: ElementNumbers,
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
        let block = |block: &Block| {
            let shape = if per_element { [1; 3] } else { block.point_shape() };
            let (elements, points) = (block.elements(), shape.iter().product());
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
            })
        };
        Ok(Self {
            scalars,
            per_element,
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
        self.blocks.iter().flat_map(|block| {
            (0..block.elements).map(|element| (block.numbers.get(element), block.points))
        })
    }

    /// A copy of the values on the host.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let mut all = Vec::with_capacity(self.len());
        for block in &*self.blocks {
            let vector = block.values.read()?;
            let values = vector.read()?;
            all.extend(block.places(self.scalars).map(|place| values[place]));
        }
        Ok(all)
    }

    /// Replaces all the values.
    pub fn set(&self, values: &[f64]) -> Result<()> {
        ensure_size("the number of values", values.len(), "the data holds", self.len())?;
        let mut values = values.iter();
        for block in &*self.blocks {
            let mut vector = block.values.write()?;
            let mut stored = vector.write()?;
            stored.fill(0.0);
            block
                .places(self.scalars)
                .zip(&mut values)
                .for_each(|(place, value)| stored[place] = *value);
        }
        Ok(())
    }
}

impl DataBlock {
    /// Where each value lies, in the host's order.
    fn places(&self, scalars: usize) -> impl Iterator<Item = usize> {
        let points = (0..self.elements)
            .flat_map(|element| (0..self.points).map(move |point| (element, point)));
        points.flat_map(move |(element, point)| {
            (0..scalars).map(move |scalar| self.layout.index(element, point, scalar))
        })
    }
}

impl Bind for PointData {
    fn binding(&self) -> Binding {
        Binding(Bound::Points(self.clone()))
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
}

impl PointState {
    /// `scalars` zeros at each point.
    pub fn zeros(backend: &Backend, space: &Space, scalars: usize) -> Result<Self> {
        let copy = || PointData::zeros(backend, space, scalars);
        Ok(Self { committed: copy()?, trial: copy()? })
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
    pub fn commit(&self) -> Result<()> {
        let mut pairs = Vec::new();
        for (committed, trial) in self.committed.blocks.iter().zip(&*self.trial.blocks) {
            let trial = trial.values.read()?;
            trial.check()?;
            pairs.push((committed.values.write()?, trial));
        }
        pairs.iter_mut().try_for_each(|(committed, trial)| committed.copy_from(trial))
    }
}

impl Bind for PointState {
    fn binding(&self) -> Binding {
        Binding(Bound::State(self.clone()))
    }
}
