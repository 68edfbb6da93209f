//! A form on some of its elements.

use quadrille_base::Result;
use quadrille_device::vector::launch::ElementNumbers;
use rayon::prelude::*;

use super::{Domain, Form, FormBuilder, Nodes, ScalarRef, Source, sparse};
use crate::operator::run::stage::Computed;
use crate::plugin::PointLayout;
use crate::space::{Data, distinct};
use crate::{Backend, Geometry, Layout, Quantity, Restriction};

impl Form {
    /// The number of elements at whose multiples a run of them is cheapest to cut out.
    pub(crate) fn grain(&self, backend: &Backend) -> usize {
        let lanes = self
            .inputs
            .iter()
            .filter_map(|scalar_ref| Some(self.layout(backend, scalar_ref)?.lanes));
        lanes.fold(1, |grain, lanes| {
            (1..=lanes).map(|k| k * grain).find(|n| n % lanes == 0).unwrap_or(grain)
        })
    }

    fn layout(&self, backend: &Backend, scalar_ref: &ScalarRef) -> Option<PointLayout> {
        let Source::Stored { scalars, per_element, .. } = scalar_ref.source else { return None };
        let points = if per_element { [1; 3] } else { self.domain.points };
        Some(backend.device().point_layout(points, scalars))
    }

    /// The elements, in rising order, at which an active one of `scalar_refs` reaches an entry that `is_picked`.
    pub(crate) fn elements_at(
        &self,
        scalar_refs: &[ScalarRef],
        is_picked: impl Fn(&Restriction, usize) -> bool + Sync,
    ) -> Vec<usize> {
        let mut restrictions: Vec<&Restriction> = Vec::new();
        for restriction in scalar_refs.iter().filter_map(ScalarRef::active_restriction) {
            if !restrictions.iter().any(|other| other.is(restriction)) {
                restrictions.push(restriction);
            }
        }
        let reaches = |element: &usize| {
            self.skipped.binary_search(element).is_err()
                && restrictions.iter().any(|r| r.entries(*element).any(|entry| is_picked(r, entry)))
        };
        (0..self.domain.elements).into_par_iter().with_min_len(1024).filter(reaches).collect()
    }

    /// The form to whose outputs these elements add nothing.
    pub(crate) fn without(&self, elements: &[usize]) -> Self {
        let skipped = distinct(self.skipped.iter().chain(elements).copied()).into();
        Self { skipped, ..self.clone() }
    }

    /// Whether it can run on an element whose active input is wrong, if the results are dropped.
    pub(crate) fn takes_any_input(&self) -> bool {
        let active = self.active_inputs();
        self.function.is_affine_in(&active)
            && (self.function.failures().is_empty() || self.function.is_linear_in(&active))
            && !self.function.shows(&active)
    }

    /// Whether a [`Form::piece`] may hold any of its elements.
    pub(crate) fn can_be_cut(&self, backend: &Backend) -> bool {
        let mut layouts =
            self.inputs.iter().filter_map(|scalar_ref| self.layout(backend, scalar_ref));
        self.outputs.iter().all(ScalarRef::is_active)
            && layouts.all(|layout| layout.len(self.domain.elements) <= Restriction::MAX_NODES)
    }

    /// The form on some of its elements, in rising order, with a copy of what it stores there. Its
    /// outputs must be nodal.
    pub(crate) fn piece(&self, backend: &Backend, elements: &[usize]) -> Result<Self> {
        let numbers = elements.iter().map(|&element| self.domain.numbers.get(element)).collect();
        let domain = Domain {
            elements: elements.len(),
            numbers: ElementNumbers::Listed(numbers),
            ..self.domain.clone()
        };
        let skipped =
            self.skipped.iter().filter_map(|element| elements.binary_search(element).ok());
        let mut piece = Self { domain, skipped: skipped.collect(), ..self.clone() };
        let mut restrictions = Replacements::default();
        let mut geometries = Replacements::default();
        let mut stores = Replacements::default();
        let used = self.function.used_inputs().into_iter().chain(std::iter::repeat(true));
        for (scalar_ref, is_used) in piece.inputs.iter_mut().chain(&mut piece.outputs).zip(used) {
            let whole = scalar_ref.clone();
            match &mut scalar_ref.source {
                Source::Nodes(Nodes { restriction, .. }) => {
                    *restriction = restrictions.of(restriction, || restriction.subset(elements))?
                }
                Source::Geometry { geometry, .. } => {
                    *geometry = geometries.of(geometry, || geometry.subset(elements))?
                }
                Source::Stored { data, .. } if is_used => {
                    *data = stores.of(data, || self.stored_copy(backend, &whole, data, elements))?
                }
                _ => {}
            }
        }
        Ok(piece)
    }

    /// The `data` behind a stored scalar, on some elements.
    fn stored_copy(
        &self,
        backend: &Backend,
        scalar_ref: &ScalarRef,
        data: &Data,
        elements: &[usize],
    ) -> Result<Data> {
        let Source::Stored { scalars, per_element, .. } = scalar_ref.source else {
            unreachable!("the scalar is a stored one")
        };
        let shape = if per_element { [1; 3] } else { self.domain.points };
        let layout = backend.device().point_layout(shape, scalars);
        let len = layout.len(self.domain.elements);
        if let [first, .., last] | [first @ last] = *elements
            && first.is_multiple_of(layout.lanes)
            && last - first + 1 == elements.len()
        {
            let copy = sparse::slice(layout.len(first)..layout.len(last + 1), len)?;
            let read = |scalar_ref: &ScalarRef| Ok(scalar_ref.with_data(data));
            return Ok(Computed::of(copy.map_active(read, |scalar_ref| Ok(scalar_ref.clone()))?));
        }
        let what = "the length of stored data that is cut up";
        quadrille_base::checked_product(what, &[len], Restriction::MAX_NODES)?;
        let points: usize = shape.iter().product();
        let offsets = elements.iter().flat_map(|&element| {
            (0..points).map(move |point| layout.index(element, point, 0) as u32)
        });
        let strides = Layout::strided(len, scalars, 1, layout.component_stride);
        let restriction = Restriction::new(Vec::from_iter(offsets), points, strides)?;
        let source = Nodes::plain(data.clone(), restriction, shape);
        let target = Source::Stored { data: Data::Active, scalars, per_element: false };
        let mut form = FormBuilder::new("stored_piece", Domain::new(elements.len(), shape));
        for scalar in 0..scalars {
            let value = form.read(source.scalar(scalar, Quantity::Value, 0), "x");
            form.write(target.scalar(scalar), "y", value);
        }
        Ok(Computed::of(form.finish()))
    }
}

/// Something of which a handle can tell whether another is to the same.
pub(crate) trait Identity: Clone {
    fn is_same(&self, other: &Self) -> bool;
}

impl Identity for Restriction {
    fn is_same(&self, other: &Self) -> bool {
        self.is(other)
    }
}

impl Identity for Geometry {
    fn is_same(&self, other: &Self) -> bool {
        self.is(other)
    }
}

impl Identity for Data {
    fn is_same(&self, other: &Self) -> bool {
        self == other
    }
}

impl Identity for Source {
    fn is_same(&self, other: &Self) -> bool {
        self == other
    }
}

/// What things have been replaced by, so that scalars which shared one go on doing so.
pub(crate) struct Replacements<T, U = T>(Vec<(T, U)>);

impl<T, U> Default for Replacements<T, U> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Identity, U: Clone> Replacements<T, U> {
    /// The replacement of `old`, which `make` gives the first time.
    pub(crate) fn of(&mut self, old: &T, make: impl FnOnce() -> Result<U>) -> Result<U> {
        if let Some((_, new)) = self.0.iter().find(|(other, _)| other.is_same(old)) {
            return Ok(new.clone());
        }
        let new = make()?;
        self.0.push((old.clone(), new.clone()));
        Ok(new)
    }
}
