//! Traces, summaries, ranges and variables.

use std::sync::{Arc, Mutex};

use quadrille::{Backend, Vector};
use tracing::{Event, Metadata, Subscriber, span};

use crate::harness::{Outcome, assert_refused};
use crate::launches::{SHIFT, shift};
use crate::problem::Problem;
use crate::stand_in::{self, Vendor};
use crate::support::{again, answer, ask, lacks_stand_in, resource, role};

for_each_vendor!(
    a_transfer_is_traced_to_the_users_line,
    compilations_allocations_and_launches_are_traced,
    the_summary_gives_time_and_bytes_by_kernel,
    ranges_are_opened_only_when_asked_for,
    debugging_options_reach_the_compiler,
    a_bad_setting_is_an_error,
    a_variable_disables_gpus,
    libceeds_resources_resolve,
);

/// Keeps each event as a line of text.
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().target().to_owned();
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            line += &format!(" {field}={value:?}");
        });
        self.0.lock().unwrap().push(line);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// The events of `target` that `work` gives rise to.
pub fn traced<T>(
    target: &str,
    work: impl FnOnce() -> quadrille::Result<T>,
) -> Outcome<Vec<String>> {
    let lines = Arc::default();
    tracing::subscriber::with_default(Recorder(Arc::clone(&lines)), work)?;
    let lines = lines.lock().unwrap();
    Ok(lines.iter().filter(|line| line.starts_with(target)).cloned().collect())
}

fn a_transfer_is_traced_to_the_users_line(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let Problem { operator, x, mut y, .. } = Problem::new(gpu.backend())?;
    let check = |lines: Vec<String>, direction: &str, line: u32| {
        let place = format!("file={:?} line={line}", file!());
        let is_right = |text: &String| text.contains(direction) && text.ends_with(&place);
        assert!(!lines.is_empty() && lines.iter().all(is_right), "{lines:#?} at line {line}");
    };
    let target = "quadrille::transfer";
    check(traced(target, || operator.apply(&x, &mut y))?, "Upload", line!());
    check(traced(target, || y.to_vec())?, "Download", line!());
    check(traced(target, || x.dot(&y))?, "Download bytes=8", line!());
    check(traced(target, || gpu.upload(&[1_u8]))?, "Upload bytes=1", line!());
    let ones = Vector::from_fn(gpu.backend(), y.len(), |_| 1.0)?;
    check(traced(target, || y.axpy(1.0, &ones))?, "Upload bytes=392", line!());
    Ok(())
}

fn compilations_allocations_and_launches_are_traced(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let lines = traced("quadrille", || {
        gpu.compile(&format!("// Traced\n{SHIFT}"), "shift")?;
        shift(
            &gpu,
            None,
            &Vector::zeros(gpu.backend(), 100)?,
            &mut Vector::zeros(gpu.backend(), 100)?,
        )
    })?;
    let has = |words: &[&str]| lines.iter().any(|line| words.iter().all(|it| line.contains(it)));
    assert!(
        has(&["::compile", "shift"]) && has(&["::memory", "allocated", "bytes=800"]),
        "{lines:#?}"
    );
    assert!(has(&["::launch", "shift", "blocks=[2, 1, 1]", "threads=[64, 1, 1]"]), "{lines:#?}");
    Ok(())
}

fn the_summary_gives_time_and_bytes_by_kernel(vendor: Vendor) -> Outcome {
    for profile in [false, true] {
        let gpu = gpu!(vendor, &format!("gen:profile={profile}"));
        let x = Vector::zeros(gpu.backend(), 100)?;
        let mut y = Vector::zeros(gpu.backend(), 100)?;
        for _ in 0..3 {
            shift(&gpu, None, &x, &mut y)?;
        }
        let summary = gpu.summary()?;
        let [kernel] = &summary.kernels[..] else { panic!("{summary}") };
        assert_eq!((&*kernel.usage.name, kernel.launches, kernel.bytes), ("shift", 3, 4800));
        assert_eq!(kernel.time.is_some_and(|time| !time.is_zero()), profile);
        assert_eq!(kernel.usage.registers > 0, vendor.has_hardware());
        assert!(summary.to_string().contains("shift"));
    }
    Ok(())
}

fn ranges_are_opened_only_when_asked_for(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    // One each for the compilation, the upload, the launch and the download.
    for (variant, expected) in [("gen", 0), ("gen:ranges=true", 4)] {
        let gpu = gpu!(vendor, variant);
        let before = stand_in::counts().ranges;
        let mut x = Vector::from_slice(gpu.backend(), &[1.0])?;
        x.scale(2.0)?;
        x.read()?;
        assert_eq!(
            (stand_in::counts().ranges - before, stand_in::counts().open_ranges),
            (expected, 0)
        );
    }
    Ok(())
}

fn debugging_options_reach_the_compiler(vendor: Vendor) -> Outcome {
    let flags = match vendor {
        Vendor::Cuda => ["--generate-line-info", "--device-debug", "--fmad=false"],
        Vendor::Hip => ["-gline-tables-only", "-O0", "-ffp-contract=off"],
    };
    for (option, flag) in ["debug=lines", "debug=full", "strict=true"].into_iter().zip(flags) {
        let gpu = gpu!(vendor, &format!("gen:{option}"));
        gpu.compile(SHIFT, "shift")?;
        assert_refused(gpu.compile("not C++", "none"), &[flag]);
    }
    Ok(())
}

fn open_and_answer(resource: &str) -> Outcome {
    answer(Backend::new(resource).map_or_else(|error| error.to_string(), |it| it.resource().into()))
}

fn a_bad_setting_is_an_error(vendor: Vendor) -> Outcome {
    if role().is_some() {
        return open_and_answer(&resource(vendor, "gen"));
    }
    for name in
        ["AUTOTUNE", "DISABLE_GPU", "CACHE_BYTES", "POOL_BYTES", "PROFILE", "RANGES", "DEBUG"]
    {
        let message = ask(again("open")?.env(format!("QUADRILLE_{name}"), "perhaps"))?;
        assert!(message.contains(&format!("bad setting `QUADRILLE_{name}=perhaps`")), "{message}");
    }
    for option in ["device_id=-1", "pool_bytes=lots", "debug=yes", "devise_id=0"] {
        assert_refused(Backend::new(&resource(vendor, &format!("gen:{option}"))), &[option]);
    }
    Ok(())
}

fn a_variable_disables_gpus(vendor: Vendor) -> Outcome {
    if let Some(resource) = role() {
        if !vendor.has_hardware() {
            stand_in::install(vendor)?;
        }
        return open_and_answer(&resource);
    }
    let name = gpu!(vendor).backend().resource().to_owned();
    let open = |resource: &str, off| ask(again(resource)?.env("QUADRILLE_DISABLE_GPU", off));
    assert!(open(&name, "1")?.contains("not available: QUADRILLE_DISABLE_GPU is set"));
    assert_eq!(open(&format!("{name}|/cpu/self/ref"), "1")?, "/cpu/self/ref");
    assert_eq!(open(&format!("{name}|/cpu/self/ref"), "0")?, name);
    Ok(())
}

fn libceeds_resources_resolve(vendor: Vendor) -> Outcome {
    for variant in ["", "shared", "magma", "magma/det"] {
        assert_eq!(gpu!(vendor, variant).backend().resource(), resource(vendor, "gen"));
    }
    Ok(())
}
