//! What goes wrong on other people's machines: caches, versions and missing libraries.

use std::fs;

use quadrille::{Backend, Pointwise, Vector};

use crate::harness::{Outcome, assert_refused, skip};
use crate::observing::traced;
use crate::problem::{Problem, root, roots};
use crate::stand_in::{self, Vendor};
use crate::support::{again, answer, answer_of, ask, resource, role};

for_each_vendor!(
    newton_steps_compile_only_in_the_first,
    a_kernel_is_compiled_again_only_when_it_must_be,
    an_unusable_cache_costs_only_a_warning,
    probing_for_a_gpu_never_panics,
);

/// One program before and after its helper is edited.
macro_rules! edition {
    ($name:ident, $factor:tt) => {
        mod $name {
            use quadrille::{field::Stored, qfunction};

            #[qfunction]
            fn helper(x: f64) -> f64 {
                $factor * x
            }

            #[qfunction]
            pub fn physics(x: Stored<f64>) -> Stored<f64> {
                Stored(helper(x.0))
            }
        }
    };
}

edition!(original, 2.0);
edition!(edited, 3.0);

/// What one edition makes of 7.
fn physics(backend: &Backend, edition: &str) -> quadrille::Result<f64> {
    let function = match edition {
        "edited" => edited::physics::qfunction()?,
        _ => original::physics::qfunction()?,
    };
    let x = Vector::from_slice(backend, &[7.0])?;
    let mut y = Vector::zeros(backend, 1)?;
    Pointwise::new(backend, &function)?.apply_slices(&[&x], &[], &mut [&mut y])?;
    Ok(y.read()?[0])
}

fn newton_steps_compile_only_in_the_first(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let problem = Problem::new(gpu.backend())?;
    let mut after_first = None;
    for step in 1..=10 {
        problem.material.write()?.scale = f64::from(step);
        let state = quadrille::Shared::new(problem.x.try_clone()?);
        let change = problem.operator.linearize(&state)?.applied(&problem.x)?;
        assert!((change.dot(&problem.x)? / f64::from(10 * step) - 1.0).abs() < 1e-12);
        let counts = gpu.statistics();
        let programs = counts.compilations + counts.cache_hits;
        assert_eq!(*after_first.get_or_insert(programs), programs);
    }
    Ok(())
}

fn a_kernel_is_compiled_again_only_when_it_must_be(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if let Some(edition) = role() {
        let value = physics(gpu.backend(), &edition)?;
        return answer(format_args!("{value}, compiled {}", gpu.statistics().compilations));
    }
    let cache = tempfile::tempdir()?;
    let start =
        |edition| Outcome::Ok(again(edition)?.env("QUADRILLE_CACHE_DIR", cache.path()).spawn()?);
    let run = |edition| answer_of(start(edition)?);
    for at_once in [start("original")?, start("original")?] {
        assert!(answer_of(at_once)?.starts_with("14,"));
    }
    let [entry] = &cache.path().read_dir()?.collect::<Result<Vec<_>, _>>()?[..] else {
        panic!("two processes left other than one entry");
    };
    assert_eq!(run("original")?, "14, compiled 0");
    assert_eq!(run("edited")?, "21, compiled 1");
    fs::File::options().write(true).open(entry.path())?.set_len(entry.metadata()?.len() / 2)?;
    assert_eq!(run("original")?, "14, compiled 1");
    assert_eq!(run("original")?, "14, compiled 0");
    Ok(())
}

fn an_unusable_cache_costs_only_a_warning(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if role().is_some() {
        let both = || Ok([physics(gpu.backend(), "original")?, physics(gpu.backend(), "edited")?]);
        let work = || both().map(|values| assert_eq!(values, [14.0, 21.0]));
        return answer(traced("quadrille::compile", work)?.concat());
    }
    let file = tempfile::NamedTempFile::new()?;
    let events = ask(again("run")?.env("QUADRILLE_CACHE_DIR", file.path().join("cache")))?;
    assert_eq!(events.matches("cannot use the kernel cache").count(), 1, "{events}");
    Ok(())
}

fn probing_for_a_gpu_never_panics(vendor: Vendor) -> Outcome {
    if let Some(resource) = role() {
        // As under `panic = "abort"`, not even a panic that would be caught is survived.
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let error = Backend::new(&resource).err().ok_or("it opened")?;
        assert_eq!(physics(&Backend::new("/cpu/self")?, "original")?, 14.0);
        return answer(error);
    }
    if cfg!(feature = "hip-sys") && vendor == Vendor::Hip {
        skip(&"with `hip-sys` the library is linked, and cannot be missing");
        return Ok(());
    }
    if let Err(reason) = stand_in::directory() {
        skip(&reason);
        return Ok(());
    }
    let stubs = tempfile::tempdir()?;
    let file = vendor.libraries()[0];
    let name = file.split_once(".so").map_or(file, |(name, _)| name);
    // The rest of the path stays, since this program may need it to start.
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let rest = std::env::split_paths(&inherited).filter(|place| !place.join(file).exists());
    let path = std::env::join_paths([stubs.path().into()].into_iter().chain(rest))?;
    let probe = |resource: &str| {
        ask(again(resource)?.env("LD_LIBRARY_PATH", &path).env("ROCM_PATH", stubs.path()))
    };
    if !vendor.has_hardware() {
        // A machine with no device may still have the library, which then says so itself.
        let message = probe(&resource(vendor, ""))?;
        assert!(
            message.contains(&format!("{name} could not be loaded"))
                || message.contains("Init failed"),
            "{message}"
        );
    }
    for each in [Vendor::Cuda, Vendor::Hip] {
        stand_in::link(stubs.path(), each.libraries()[0], &["-x", "c++", "/dev/null"])?;
    }
    let message = probe(&resource(vendor, ""))?;
    assert!(message.contains(&format!("not available: {name} has no function")), "{message}");
    if !cfg!(feature = "hip-sys") {
        assert_refused(Err::<(), _>(probe("/gpu")?), &["`/gpu` is", "libcuda", "libamdhip64"]);
    }
    Ok(())
}

#[test]
fn a_refused_point_prints_no_panic() {
    crate::support::run(concat!(module_path!(), "::a_refused_point_prints_no_panic"), || {
        if role().is_none() {
            let output = again("refuse")?.env_remove("RUST_BACKTRACE").output()?;
            let printed = String::from_utf8(output.stderr)?;
            assert!(output.status.success() && printed.contains("the program's own"), "{printed}");
            assert_eq!(printed.matches("panicked").count(), 1, "{printed}");
            return Ok(());
        }
        let backend = Backend::new("/cpu/self/ref")?;
        let x = Vector::from_slice(&backend, &[-1.0])?;
        let mut out = Vector::zeros(&backend, 1)?;
        let refused = roots(&backend)?.apply(root::Vectors { x: &x, out: &mut out });
        assert_refused(refused, &["negative"]);
        assert!(std::panic::catch_unwind(|| panic!("the program's own")).is_err());
        Ok(())
    });
}
