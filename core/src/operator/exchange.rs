//! An apply across ranks: the border's values travel while the other elements run.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::form::{Data, Domain, Form, FormBuilder, Nodes, Tap};
use super::geometry::Route;
use super::schedule::{Side, Sides};
use super::sparse::listed;
use super::stage::{Stage, ensure_fits};
use crate::parallel::Border;
use crate::plugin::Access;
use crate::{Backend, Quantity, Result, Shared, Vector};

/// A border's vector, and the kernel that fills its copies from a side's vector or adds them to it.
struct Packed {
    border: Arc<Border>,
    stage: Stage,
    values: Vector,
}

impl Packed {
    /// Constraints act here, so that ghosts need not know of them.
    fn new(backend: &Backend, side: &Side, is_output: bool) -> Result<Option<Self>> {
        let Some(border) = side.constraints.border.clone() else { return Ok(None) };
        let (width, count) = (border.components, border.copies.len() * border.components);
        let entries = border.copies.iter().flat_map(|&node| (node as usize * width..).take(width));
        let tap = |restriction| {
            Nodes::plain(Data::Active, restriction, [1; 3]).tap(0, Quantity::Value, 0)
        };
        let far = tap(listed(entries, side.len)?).constrained(&side.constraints)?;
        let near = tap(listed(0..count, border.len())?);
        let (name, from, to) = if is_output { ("unpack", near, far) } else { ("pack", far, near) };
        let mut form = FormBuilder::new(name, Domain::new(count, [1; 3]));
        let value = form.read(from, "x");
        form.write(to, "y", value);
        let stage = Stage::new(backend, &form.finish(), Route::Sweeps, &mut Vec::new())?;
        Ok(Some(Self { stage, values: Vector::zeros(backend, border.len())?, border }))
    }

    fn pack(&mut self, backend: &Backend, x: Option<&Vector>) -> Result<()> {
        self.stage.run(backend, x, Some((&mut self.values, Access::Overwrite)))
    }
}

/// Whether a form's active inputs, and its active outputs, are on a border.
pub(super) fn crossings(form: &Form) -> [bool; 2] {
    let crosses = |tap: &Tap| tap.is_active() && tap.is_on_border();
    [&form.inputs, &form.outputs].map(|taps| taps.iter().any(crosses))
}

/// What an apply needs beyond its terms when a side spans ranks.
pub(super) struct Exchange {
    input: Option<Packed>,
    output: Option<Packed>,
    /// The [`crossings`] of each term. Those that read no border come first.
    terms: Vec<[bool; 2]>,
}

impl Exchange {
    pub(super) fn new(backend: &Backend, sides: &Sides, forms: &[&Form]) -> Result<Option<Self>> {
        let packed = |side: &Option<Side>, is_output| {
            side.as_ref().map_or(Ok(None), |side| Packed::new(backend, side, is_output))
        };
        let (input, output) = (packed(&sides.input, false)?, packed(&sides.output, true)?);
        let terms = forms.iter().map(|form| crossings(form)).collect();
        Ok((input.is_some() || output.is_some()).then_some(Self { input, output, terms }))
    }

    /// Runs the terms. If one fails the exchange is still completed, so that the ranks stay in step.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        stages: &mut [Stage],
        x: Option<&Vector>,
        mut y: Option<(&mut Vector, Access)>,
    ) -> Result<()> {
        if let Some(input) = &mut self.input {
            input.pack(backend, x)?;
            input.border.routes.lend(Some(&input.values.read()?), input.border.components)?;
        }
        let sums = self.output.as_mut().map(|output| (&mut output.values, Access::Overwrite));
        let mut targets = [y.as_mut().map(|(y, access)| (&mut **y, *access)), sums];
        let early = self.terms.partition_point(|[reads_border, _]| !reads_border);
        let (interior, border) = stages.split_at_mut(early);
        let mut outcome = run_terms(backend, interior, &self.terms, x, &mut targets);
        if let Some(Packed { border: own, values, .. }) = &mut self.input {
            own.routes.borrow(&mut values.read_write()?, own.components)?;
            let terms = &self.terms[early..];
            outcome = outcome
                .and_then(|()| run_terms(backend, border, terms, Some(values), &mut targets));
        }
        for (target, access) in targets.iter_mut().flatten() {
            if *access == Access::Overwrite {
                target.fill(0.0)?;
            }
        }
        let Some(Packed { border, stage, values }) = &mut self.output else { return outcome };
        outcome = outcome.and_then(|()| values.check());
        if outcome.is_err() {
            values.fill(f64::NAN)?;
        }
        border.collect(&mut values.read_write()?, border.components)?;
        outcome?;
        stage.run(backend, Some(values), y.map(|(y, _)| (y, Access::Update)))
    }
}

/// Runs stages into the side's vector or the border's, each of which its first writer starts.
#[track_caller]
fn run_terms(
    backend: &Backend,
    stages: &mut [Stage],
    terms: &[[bool; 2]],
    x: Option<&Vector>,
    targets: &mut [Option<(&mut Vector, Access)>; 2],
) -> Result<()> {
    for (stage, &[_, writes_border]) in stages.iter_mut().zip(terms) {
        let target =
            targets[usize::from(writes_border)].as_mut().filter(|_| stage.output_len().is_some());
        let y = target.map(|(y, access)| (&mut **y, std::mem::replace(access, Access::Update)));
        stage.run(backend, x, y)?;
    }
    Ok(())
}

/// The border's values of a passive vector, which each apply brings up to date.
pub(crate) struct Image {
    pub source: Shared<Vector>,
    side: Side,
    values: OnceLock<Shared<Vector>>,
    state: Mutex<Option<ImageState>>,
}

struct ImageState {
    packed: Packed,
    host: Vec<f64>,
    /// The stamps of the source and the prescribed values when they were last packed.
    seen: Option<[u64; 2]>,
}

impl Image {
    /// The image of `source` under the constraints of `side`, if that spans ranks.
    pub(crate) fn new(source: &Shared<Vector>, side: Side) -> Option<Arc<Self>> {
        let (source, values, state) = (source.clone(), OnceLock::new(), Mutex::default());
        side.constraints.border.is_some().then(|| Arc::new(Self { source, side, values, state }))
    }

    /// What taps on the border read.
    pub(crate) fn data(&self, backend: &Backend) -> Result<Data> {
        Ok(Data::Shared(self.values(backend)?.clone(), "a field's border".into()))
    }

    pub(super) fn holds(&self, vector: &Shared<Vector>) -> bool {
        self.values.get().is_some_and(|values| values.is(vector))
    }

    fn values(&self, backend: &Backend) -> Result<&Shared<Vector>> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let len = self.side.constraints.border.as_ref().map_or(0, |border| border.len());
        let zeros = Shared::new(Vector::zeros(backend, len)?);
        Ok(self.values.get_or_init(|| zeros))
    }

    /// Collective. A rank whose vector has not changed sends empty messages.
    pub(super) fn refresh(&self, backend: &Backend) -> Result<()> {
        let source = self.source.read()?;
        ensure_fits(backend, "a passive field", &source, self.side.len)?;
        let state = &mut *self.state.lock();
        if state.is_none() {
            let start = |packed: Packed| ImageState {
                host: vec![0.0; packed.border.len()],
                packed,
                seen: None,
            };
            *state = Packed::new(backend, &self.side, false)?.map(start);
        }
        let Some(ImageState { packed, host, seen }) = state else { return Ok(()) };
        let prescribed = self.side.constraints.prescribed.as_ref().map(Shared::read).transpose()?;
        let stamps = Some([source.stamp(), prescribed.map_or(0, |values| values.stamp())]);
        let (is_changed, width) = (*seen != stamps, packed.border.components);
        if is_changed {
            packed.pack(backend, Some(&source))?;
            let count = packed.border.copies.len() * width;
            host[..count].copy_from_slice(&packed.values.read()?[..count]);
        }
        packed.border.routes.lend(is_changed.then_some(host), width)?;
        if packed.border.routes.borrow(host, width)? || is_changed {
            self.values(backend)?.write()?.write()?.copy_from_slice(host);
        }
        *seen = stamps;
        Ok(())
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Image").finish_non_exhaustive()
    }
}
