//! Which entries of a vector share their units: those of one component of one field.

use std::sync::Arc;

use quadrille_core::field::{Max, RefValue, State, Stored, Sum};
use quadrille_core::{
    Backend, Layout, Operator, Pointwise, Restriction, Space, UnknownField, Unknowns, Vector,
    noise, qfunction,
};

use super::NullSpace;
use super::labels::{component, labels};
use crate::Result;

/// The rows of each component that statistics are taken over.
const SAMPLES: usize = 2048;

/// The components that one pass over a vector measures.
const LANES: usize = 4;

/// The components of a vector, numbered from those of the largest field on. Fixed and tied entries are in
/// none of them.
pub(in crate::solve) struct Components {
    unknowns: Option<Unknowns>,
    /// Each field, after the number of its first component.
    fields: Vec<(usize, UnknownField)>,
    /// For each component, the number of its field and the length of that field on all ranks.
    pub(super) owners: Vec<(usize, f64)>,
    /// For each entry, its component plus a random fraction, which serves as noise.
    labels: Vector,
    /// Copies the sampled entries.
    sample: Option<Operator>,
    /// The component of each sampled entry, on all ranks.
    pub(super) sampled: Vec<usize>,
    pub null_space: Option<NullSpace>,
    kernels: Kernels,
}

struct Kernels {
    random: Pointwise,
    rescale: Pointwise,
    take_constrained: Pointwise,
    extremes: Pointwise,
    clipped_squares: Pointwise,
    weigh: Pointwise,
    weighted_squares: Pointwise,
}

impl Components {
    /// Those of an operator's input, or a single one if there is no operator. `kept` is returned if it
    /// still suits. Collective.
    pub fn of(
        operator: Option<&Operator>,
        backend: &Backend,
        len: usize,
        kept: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let unknowns = operator.map(Operator::unknowns);
        let is_like = |kept: &Arc<Self>| {
            // A null space follows the mesh, which may have moved.
            let has_null_space =
                |own: &Unknowns| own.fields.iter().any(|field| field.null_modes.is_some());
            let is_same = match (&kept.unknowns, &unknowns) {
                (Some(old), Some(new)) => {
                    old.is_like(new) && !has_null_space(old) && !has_null_space(new)
                }
                (old, new) => old.is_none() && new.is_none(),
            };
            is_same && kept.len() == len && kept.backend() == backend
        };
        let kept = kept.filter(is_like);
        let [is_stale] = on_all_ranks(backend, [f64::from(kept.is_none())])?;
        match kept.filter(|_| is_stale == 0.0) {
            Some(kept) => Ok(kept),
            None => Ok(Arc::new(Self::new(unknowns, backend, len)?)),
        }
    }

    fn new(unknowns: Option<Unknowns>, backend: &Backend, len: usize) -> Result<Self> {
        let mut sized = Vec::new();
        for field in unknowns.iter().flat_map(|unknowns| &unknowns.fields) {
            let [size] = on_all_ranks(backend, [field.range.len() as f64])?;
            sized.push((size, field.clone()));
        }
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut fields = Vec::new();
        let mut owners = Vec::new();
        for (number, (size, field)) in sized.into_iter().enumerate() {
            let first = owners.len();
            owners.resize(first + field.components, (number, size));
            fields.push((first, field));
        }
        if owners.is_empty() {
            owners.push((0, on_all_ranks(backend, [len as f64])?[0]));
        }

        Vector::prepare_arithmetic(backend);
        let kernel = |function: quadrille_core::Result<_>| Pointwise::new(backend, &function?);

        let kernels = Kernels {
            random: kernel(random::qfunction())?,
            rescale: kernel(rescale::qfunction())?,
            take_constrained: kernel(take_constrained::qfunction())?,
            extremes: kernel(extremes::qfunction())?,
            clipped_squares: kernel(clipped_squares::qfunction())?,
            weigh: kernel(weigh::qfunction())?,
            weighted_squares: kernel(weighted_squares::qfunction())?,
        };
        let mut entries = sampled_entries(&fields, &owners, len);
        entries.retain(|&entry| {
            !unknowns.as_ref().is_some_and(|own| own.is_constrained(entry as usize))
        });
        let own =
            Vec::from_iter(entries.iter().map(|&entry| component(&fields, entry as usize) as f64));
        let sample = (!entries.is_empty()).then(|| selection(backend, entries, len)).transpose()?;
        let sampled = concatenated(backend, own)?.into_iter().map(|label| label as usize).collect();
        let null_space = NullSpace::new(unknowns.iter().flat_map(|own| &own.fields), backend, len)?;
        sample.as_ref().map(Operator::prepare).transpose()?;
        let labels = labels(unknowns.as_ref(), &fields, backend, len)?;
        Ok(Self { unknowns, fields, owners, labels, sample, sampled, null_space, kernels })
    }

    pub fn backend(&self) -> &Backend {
        self.labels.backend()
    }

    /// The length of a vector.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// The number of components.
    pub fn count(&self) -> usize {
        self.owners.len()
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = &UnknownField> {
        self.fields.iter().map(|(_, field)| field)
    }

    pub fn zeros(&self) -> Result<Vector> {
        Ok(Vector::zeros(self.backend(), self.len())?)
    }

    /// The component of each entry, were it free.
    pub fn of_entries(&self) -> Vec<f64> {
        (0..self.len()).map(|entry| component(&self.fields, entry) as f64).collect()
    }

    /// Fills the free entries of `out` with reproducible noise between −1 and 1.
    pub fn fill_with_noise(&self, out: &mut Vector) -> Result<()> {
        self.fill_with_scaled_noise(&vec![1.0; self.count()], out)
    }

    /// The same, with a greatest size for each component.
    pub(super) fn fill_with_scaled_noise(&self, sizes: &[f64], out: &mut Vector) -> Result<()> {
        let sizes = &sizes.to_vec();
        Ok(self.kernels.random.apply(random::Vectors { label: &self.labels, sizes, out })?)
    }

    /// A copy of `x` with zero in every component but one.
    pub fn only(&self, component: usize, x: &Vector) -> Result<Vector> {
        let factors = Vec::from_iter((0..self.count()).map(|own| f64::from(own == component)));
        let mut part = x.try_clone()?;
        self.rescale(&factors, &mut part)?;
        Ok(part)
    }

    /// Multiplies each component by its factor, and sets the fixed and tied entries to zero.
    pub fn rescale(&self, factors: &[f64], x: &mut Vector) -> Result<()> {
        let factors = &factors.to_vec();
        Ok(self.kernels.rescale.apply(rescale::Vectors { label: &self.labels, factors, x })?)
    }

    /// Sets the fixed and tied entries to zero.
    pub fn clear(&self, x: &mut Vector) -> Result<()> {
        self.rescale(&vec![1.0; self.count()], x)
    }

    /// Gives the fixed and tied entries of `x` the values that they have in `from`.
    pub fn take_constrained(&self, from: &Vector, x: &mut Vector) -> Result<()> {
        let vectors = take_constrained::Vectors { label: &self.labels, from, x };
        Ok(self.kernels.take_constrained.apply(vectors)?)
    }

    /// The least and the greatest value in each component. Those of NaN are infinite, and those of an empty
    /// component 0.
    pub fn ranges(&self, x: &Vector) -> Result<Vec<[f64; 2]>> {
        let mut ranges = Vec::new();
        let mut out = Vector::blank(self.backend(), 2 * LANES)?;
        while ranges.len() < self.count() {
            let first = &(ranges.len() as f64);
            self.kernels.extremes.apply(extremes::Vectors {
                label: &self.labels,
                first,
                x,
                out: &mut out,
            })?;
            let range = |&[below, above]: &[f64; 2]| {
                if above == f64::NEG_INFINITY { [0.0; 2] } else { [-below, above] }
            };
            ranges.extend(out.read()?.as_chunks().0.iter().map(range));
        }
        ranges.truncate(self.count());
        Ok(ranges)
    }

    /// The greatest absolute value in each component.
    pub fn sizes(&self, x: &Vector) -> Result<Vec<f64>> {
        Ok(self.ranges(x)?.into_iter().map(|[least, greatest]| greatest.max(-least)).collect())
    }

    /// The absolute values of the sampled entries, on all ranks.
    pub(super) fn sample(&self, x: &Vector) -> Result<Vec<f64>> {
        let own = match &self.sample {
            Some(sample) => sample.applied(x).and_then(|values| values.to_vec()),
            None => x.check().map(|()| Vec::new()),
        };
        if let Some(world) = self.backend().communicator() {
            world.agree(own.as_ref().map(drop).map_err(Clone::clone))?;
        }
        Ok(concatenated(self.backend(), own?)?.into_iter().map(f64::abs).collect())
    }

    /// The Euclidean norm of min(|b| · factor · `scale`, `limit`), with a factor for each component.
    pub(super) fn clipped_norm(
        &self,
        b: &Vector,
        factors: &[f64],
        scale: &f64,
        limit: &f64,
    ) -> Result<f64> {
        let mut out = Vector::blank(self.backend(), 1)?;
        let factors = &factors.to_vec();
        let vectors = clipped_squares::Vectors {
            label: &self.labels,
            factors,
            scale,
            limit,
            b,
            out: &mut out,
        };
        self.kernels.clipped_squares.apply(vectors)?;
        Ok(out.read()?[0].sqrt())
    }

    /// Sets each weight to 1 / max(|b|, force), with a force for each component, or to 0 where that is 0.
    pub(super) fn weigh(&self, b: &Vector, forces: &[f64], out: &mut Vector) -> Result<()> {
        let forces = &forces.to_vec();
        Ok(self.kernels.weigh.apply(weigh::Vectors { label: &self.labels, forces, b, out })?)
    }

    /// The Euclidean norm of weight · factor · r.
    pub fn weighted_norm(&self, weight: &Vector, factor: &f64, r: &Vector) -> Result<f64> {
        let mut out = Vector::blank(self.backend(), 1)?;
        self.kernels.weighted_squares.apply(weighted_squares::Vectors {
            weight,
            factor,
            r,
            out: &mut out,
        })?;
        Ok(out.read()?[0].sqrt())
    }
}

/// Entries from all over each field, about [`SAMPLES`] for each component on all ranks together.
fn sampled_entries(
    fields: &[(usize, UnknownField)],
    owners: &[(usize, f64)],
    len: usize,
) -> Vec<u32> {
    let ranges = fields
        .iter()
        .map(|(first, field)| (field.range.clone(), field.components, owners[*first].1));
    let whole = fields.is_empty().then_some((0..len, 1, owners[0].1));
    let mut entries = Vec::new();
    for (range, components, size) in ranges.chain(whole) {
        let stride = (size as usize).div_ceil(SAMPLES * components).max(1);
        // An even stride could keep step with the components, or with the rows of a mesh.
        let offset = |start: usize| (noise(start).abs() * stride as f64) as usize % stride;
        let end = range.end.min(Restriction::MAX_NODES);
        let chosen = range.step_by(stride).map(|start| start + offset(start));
        entries.extend(chosen.filter(|&entry| entry < end).map(|entry| entry as u32));
    }
    entries
}

/// The operator that copies some entries of a vector of `len`.
fn selection(backend: &Backend, entries: Vec<u32>, len: usize) -> Result<Operator> {
    let out = &Space::nodal(Restriction::elementwise(entries.len(), 1, 1)?);
    let x = &Space::nodal(Restriction::new(entries, 1, Layout::scalar(len))?);
    Ok(Operator::new(backend, select::Fields { x, out })?)
}

/// The sums of some numbers over the ranks.
pub(in crate::solve) fn on_all_ranks<const N: usize>(
    backend: &Backend,
    mut values: [f64; N],
) -> Result<[f64; N]> {
    if let Some(world) = backend.communicator() {
        world.sum(&mut values)?;
    }
    Ok(values)
}

fn concatenated(backend: &Backend, own: Vec<f64>) -> Result<Vec<f64>> {
    match backend.communicator() {
        Some(world) => Ok(world.concatenate(&own)?),
        None => Ok(own),
    }
}

#[qfunction]
fn select(x: RefValue) -> RefValue {
    x
}

/// The number for an entry's component, or 0 for a constrained entry.
#[qfunction]
fn look_up(label: f64, table: &[f64]) -> f64 {
    let value = table[label.max(0.0) as usize];
    if label < 0.0 { 0.0 } else { value }
}

#[qfunction]
fn random(label: Stored<f64>, sizes: &[f64]) -> Stored<f64> {
    Stored(look_up(label.0, sizes) * (2.0 * label.0.fract() - 1.0))
}

#[qfunction]
fn rescale(label: Stored<f64>, factors: &[f64], x: &mut State<f64>) {
    let factor = look_up(label.0, factors);
    x.0 = if factor == 0.0 { 0.0 } else { factor * x.0 };
}

#[qfunction]
fn take_constrained(label: Stored<f64>, from: Stored<f64>, x: &mut State<f64>) {
    if label.0 < 0.0 {
        x.0 = from.0;
    }
}

#[qfunction]
fn extremes(label: Stored<f64>, first: &f64, x: Stored<f64>) -> Max<[[f64; 2]; LANES]> {
    let own = if x.0.is_finite() { [-x.0, x.0] } else { [f64::INFINITY; 2] };
    let lane = label.0.floor() - *first;
    Max(std::array::from_fn(|at| if lane == at as f64 { own } else { [f64::NEG_INFINITY; 2] }))
}

#[qfunction]
fn clipped_squares(
    label: Stored<f64>,
    factors: &[f64],
    scale: &f64,
    limit: &f64,
    b: Stored<f64>,
) -> Sum<f64> {
    let factor = look_up(label.0, factors) * *scale;
    let scaled = factor * b.0.abs();
    // With no limit, NaN shows wherever it is.
    let is_clipped = *limit < f64::INFINITY;
    let scaled = if !is_clipped {
        scaled
    } else if factor == 0.0 {
        0.0
    } else {
        scaled.min(*limit)
    };
    Sum(scaled * scaled)
}

#[qfunction]
fn weigh(label: Stored<f64>, forces: &[f64], b: Stored<f64>) -> Stored<f64> {
    let force = look_up(label.0, forces);
    Stored(if force == 0.0 { 0.0 } else { 1.0 / force.max(b.0.abs()) })
}

#[qfunction]
fn weighted_squares(weight: Stored<f64>, factor: &f64, r: Stored<f64>) -> Sum<f64> {
    let scaled = weight.0 * *factor * r.0;
    Sum(scaled * scaled)
}
