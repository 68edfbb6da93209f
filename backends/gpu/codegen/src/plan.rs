//! The kernels of a plan: scheduled, and then printed.

use quadrille_base::Result;
use quadrille_element::plan::Plan;

use super::program::STATUS_BITS;
use super::{Fusion, Program, Target};
use crate::LaunchOverrides;
use crate::cxx::function::{ensure_within, prepare};
use crate::cxx::plan::writer;
use crate::schedule::factor::Factored;
use crate::schedule::model;
use crate::schedule::model::Choices;

/// The program that runs a plan. If the target asks for one kernel and shared memory cannot hold
/// an element, it is staged and [`Program::unfused`] says so.
///
/// # Errors
/// If the function calls a host closure, or a size is beyond what an index holds.
pub fn plan(plan: &Plan, target: &Target) -> Result<Program> {
    let (function, prologue) = prepare(&plan.function, target)?;
    let factored = Factored::new(plan, function);
    let points = plan.elements.saturating_mul(plan.point_count());
    ensure_within("an operator's number of points", points, 1 << (64 - STATUS_BITS))?;
    let fused = match target.form {
        Fusion::Fused => Choices::new(&factored, target).choose(target.settings.overrides),
        Fusion::Staged => None,
    };
    let shape = fused.unwrap_or_else(|| model::staged(&factored));
    ensure_within("the work memory of one element, in values,", shape.storage.len, 1 << 31)?;
    ensure_within("an operator's number of like elements", plan.elements, 1 << 32)?;
    let unfused = (shape.form != target.form).then(|| {
        let needs = 8 * shape.storage.len / shape.elements;
        let has = target.limits.shared_bytes;
        format!(
            "an element needs {needs} bytes of work memory, and a block has {has} of shared memory"
        )
    });
    Ok(Program { prologue, unfused, ..writer::write(&factored, &shape, target)? })
}

/// Launch shapes that are worth timing for a plan, each to be put in [`super::Settings::overrides`].
///
/// # Errors
/// If the function calls a host closure.
pub fn candidates(plan: &Plan, target: &Target) -> Result<Vec<LaunchOverrides>> {
    let factored = Factored::new(plan, prepare(&plan.function, target)?.0);
    Ok(Choices::new(&factored, target).candidates())
}
