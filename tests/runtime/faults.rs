//! Each call into the vendor's libraries is made to fail in turn.

use std::collections::BTreeSet;

use quadrille::gpu::{Fill, Gpu, Selection};
use quadrille::{Backend, Error};

use crate::harness::Outcome;
use crate::problem::Problem;
use crate::stand_in::{self, Counts, Vendor};
use crate::support::{again, answer, ask, lacks_stand_in, resource, role};

for_each_vendor!(
    a_failed_apply_leaks_nothing_and_keeps_its_input,
    a_failed_start_or_compilation_leaks_nothing,
    a_failed_copy_leaks_nothing,
);

/// Gives `attempt` the number of each call in turn, until it says that there was no such call.
/// Nothing may be left of any attempt. Returns the names of the calls.
pub fn for_each_call(
    mut attempt: impl FnMut(usize) -> Outcome<Option<String>>,
) -> Outcome<BTreeSet<String>> {
    let held = || Counts { ranges: 0, ..stand_in::counts() };
    let before = held();
    let mut names = BTreeSet::new();
    for call in 0.. {
        let failed = attempt(call).map_err(|error| format!("call {call}: {error}"))?;
        assert_eq!(held(), before, "after call {call}, {failed:?}");
        let Some(name) = failed else { break };
        names.insert(name);
    }
    assert!(!names.is_empty(), "no call was made to fail");
    Ok(names)
}

/// Whether a failure of this call can arise while something is dropped, where it is only logged.
fn may_go_unreported(call: &str) -> bool {
    ["Destroy", "Free", "Unload", "Release", "Synchronize", "Current", "hipGetDevice"]
        .iter()
        .any(|part| call.contains(part))
}

fn a_failed_apply_leaks_nothing_and_keeps_its_input(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    for variant in ["gen", "ref"] {
        let expected = Problem::new(&Backend::new("/cpu/self/ref")?)?.x.to_vec()?;
        // Compiled code stays in memory, so that every attempt makes the same calls.
        Problem::new(gpu!(vendor, variant).backend())?.energy()?;
        let names = for_each_call(|call| {
            let backend = Backend::new(&resource(vendor, variant))?;
            let mut problem = Problem::new(&backend)?;
            let (outcome, failed) =
                stand_in::failing(call, || problem.apply().and_then(|()| problem.y.to_vec()));
            match (&outcome, &failed) {
                (Err(Error::Driver { call, .. }), Some(name)) if call == name => {}
                (Ok(_), None) => {}
                _ => panic!("{failed:?} gave {outcome:?}"),
            }
            assert_eq!(problem.x.to_vec()?, expected);
            assert_eq!(problem.energy()?, 20.0, "after {failed:?}");
            Ok(failed)
        })?;
        for kind in ["lloc", "ModuleLoad", "HtoD", "DtoH", "Memset", "Launch", "Synchronize"] {
            assert!(names.iter().any(|name| name.contains(kind)), "no {kind} among {names:?}");
        }
    }
    Ok(())
}

fn a_failed_start_or_compilation_leaks_nothing(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    if role().is_none() {
        let names = ask(again("cold")?.env("QUADRILLE_CACHE_BYTES", "0"))?;
        assert!(
            ["Init", "StreamCreate", "rtcCompileProgram"].iter().all(|it| names.contains(it)),
            "{names}"
        );
        return Ok(());
    }
    let names = for_each_call(|call| {
        let source = format!("// Attempt {call}\n{}", crate::launches::SHIFT);
        let start =
            || Gpu::new(&Backend::new(&resource(vendor, "gen"))?)?.compile(&source, "shift");
        let (outcome, failed) = stand_in::failing(call, start);
        assert!(outcome.is_err() || failed.as_deref().is_none_or(may_go_unreported), "{failed:?}");
        start()?;
        Ok(failed)
    })?;
    answer(format_args!("{names:?}"))
}

fn a_failed_copy_leaks_nothing(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    let copy = |gpu: &Gpu| {
        let source = gpu.upload(&[1, 2, 3])?;
        let mut target = gpu.buffer(2, Fill::Zero)?;
        target.copy_from(&Selection::range(0..2), &source, &Selection::indices(gpu, &[2, 0])?)?;
        target.resize(100, Fill::Zero)?;
        let (_, host) = target.start_download(gpu.pinned::<i32>(100)?)?.finish()?;
        Ok::<_, Error>(host[..3].to_vec())
    };
    copy(&gpu!(vendor))?;
    let names = for_each_call(|call| {
        let gpu = Gpu::new(&Backend::new(&resource(vendor, "gen"))?)?;
        let (outcome, failed) = stand_in::failing(call, || copy(&gpu));
        if let Ok(values) = outcome {
            assert!(failed.as_deref().is_none_or(may_go_unreported), "{failed:?}");
            assert_eq!(values, [3, 1, 0]);
        }
        assert_eq!(copy(&gpu)?, [3, 1, 0]);
        Ok(failed)
    })?;
    assert!(
        ["DtoD", "WaitEvent", "EventRecord"]
            .iter()
            .all(|kind| names.iter().any(|it| it.contains(kind)))
    );
    Ok(())
}
