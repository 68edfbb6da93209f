//! The reductions that follow an apply's terms. Those write a vector with an entry for each point of a
//! `Max`, or each element of a `Sum`, and no padding. A map then reduces it.

use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_device::vector::Reducer;

use super::schedule::ActiveVectors;
use super::stage::ensure_fits;
use crate::operator::form::{Form, ScalarRef};
use crate::space::{Data, Total};
use crate::{Backend, Layout, Restriction, Shared, Vector};

/// One reduction, over all the terms that have it.
pub(super) struct Reduced {
    reducer: Reducer,
    total: Arc<Total>,
    shares: Shared<Vector>,
    /// The user's vector, or one that is then added to the output.
    pub result: Shared<Vector>,
}

/// Gives the `forms` a vector to write in place of each total.
pub(super) fn prepare(
    backend: &Backend,
    forms: &mut [Form],
    sides: &ActiveVectors,
) -> Result<Vec<Reduced>> {
    let mut all = Vec::new();
    while let Some(total) = next_total(forms) {
        let is_own = |scalar: &ScalarRef| scalar.total().is_some_and(|own| *own == total);
        let nodes = |form: &Form| {
            Some(form.outputs.iter().find(|it| is_own(it))?.nodes()?.restriction.nodes())
        };
        let points =
            forms.iter().filter_map(|form| Some(form.domain.elements * nodes(form)?)).sum();
        let len = total.range.len() * points;
        let shares = Shared::new(Vector::zeros(backend, len)?);
        let data = Data::Shared(shares.clone(), "the terms of a reduction".into());
        let mut first = 0;
        for form in &mut *forms {
            let Some(nodes) = nodes(form) else { continue };
            let layout = Layout::strided(len - first, total.range.len(), 1, points);
            let own = Restriction::strided(form.domain.elements, nodes, nodes, layout)?;
            for scalar in form.outputs.iter_mut().filter(|scalar| is_own(scalar)) {
                *scalar =
                    scalar.with_data(&data).with_restriction(|_| Ok(own.embedded(first, len)))?;
            }
            first += form.domain.elements * nodes;
        }
        let result = match total.target.vector() {
            Some(vector) => vector.clone(),
            None => Shared::new(Vector::zeros(backend, total.len)?),
        };
        let mut scalars = forms.iter().flat_map(|form| form.inputs.iter().chain(&form.outputs));
        let holds = |data: &Data| data.vector().is_some_and(|vector| vector.is(&result));
        if scalars.any(|it| it.nodes().is_some_and(|nodes| holds(&nodes.data)))
            || sides.ghost_copies.iter().any(|copy| copy.source.is(&result))
            || all.iter().any(|earlier: &Reduced| earlier.result.is(&result))
        {
            return Err(Error::bad_binding(format!(
                "{:?} is reduced into a vector that another field has too; give it one of its own",
                total.target
            )));
        }
        let reducer =
            Reducer::new(total.reduction, total.range.clone(), total.len, total.world.clone());
        all.push(Reduced { reducer, total, shares, result });
    }
    Ok(all)
}

fn next_total(forms: &[Form]) -> Option<Arc<Total>> {
    forms.iter().flat_map(|form| &form.outputs).find_map(ScalarRef::total).cloned()
}

impl Reduced {
    /// Reduces what the terms, which had this `outcome`, have written. Collective.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        y: Option<&mut Vector>,
        outcome: Result<()>,
    ) -> Result<()> {
        let mut result = self.result.write()?;
        if let Data::Shared(_, label) = &self.total.target {
            ensure_fits(backend, label, &result, self.total.len)?;
        }
        self.reducer.run(&*self.shares.read()?, &mut result, outcome)?;
        match y.filter(|_| self.total.target == Data::Active) {
            Some(y) => y.axpy(1.0, &result),
            None => Ok(()),
        }
    }
}
