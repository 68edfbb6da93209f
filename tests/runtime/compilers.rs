//! The vendors' real compilers, which need no GPU. Each test runs in a new process, which has no stand-in.
//!
//! With `nvrtc` or `hiprtc` in `QUADRILLE_TEST_BACKENDS`, that compiler must be found.

use std::path::{Path, PathBuf};

use quadrille::gpu::Language;
use quadrille::{Backend, Error, gallery};

use crate::harness::{Outcome, assert_refused, is_required, skip};
use crate::problem::Problem;
use crate::stand_in::Vendor;
use crate::support::{again, answer, ask, lacks_checkout, role};

for_each_vendor!(every_snapshot_compiles, registers_spills_and_shared_memory_are_read);

const NOTHING: &str = r#"extern "C" __global__ void nothing() {}"#;

/// Runs `check` with the vendor's language and architectures, if its compiler is here.
pub fn with_compiler(vendor: Vendor, check: fn(Language, [&str; 3]) -> Outcome) -> Outcome {
    let (language, name, mut architectures) = match vendor {
        Vendor::Cuda => (Language::Cuda, "nvrtc", ["sm_70", "sm_90", "sm_100"]),
        Vendor::Hip => (Language::Hip, "hiprtc", ["gfx90a", "gfx942", "gfx1100"]),
    };
    if role().is_none() {
        let missing = ask(&mut again("compile")?)?;
        assert!(missing.is_empty() || !is_required(name), "{missing}");
        if !missing.is_empty() {
            skip(&missing);
        }
        return Ok(());
    }
    match language.usage(NOTHING, architectures[1]) {
        Err(error @ Error::Unavailable { .. }) => return answer(error),
        Ok(kernels) if kernels.is_empty() => return answer("the compiler here is the stand-in"),
        outcome => outcome?,
    };
    // A compiler that answers from a cache of its own would say nothing the second time.
    assert_eq!(language.usage(NOTHING, architectures[1])?.len(), 1);
    if vendor == Vendor::Cuda && language.usage(NOTHING, "sm_70").is_err() {
        architectures[0] = "sm_75";
    }
    check(language, architectures)?;
    answer("")
}

/// The files in every directory called `snapshots`.
fn snapshots(directory: &Path, found: &mut Vec<PathBuf>) -> Outcome {
    for entry in directory.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if entry.file_type()?.is_dir()
            && name != "target"
            && !name.as_encoded_bytes().starts_with(b".")
        {
            snapshots(&entry.path(), found)?;
        } else if directory.ends_with("snapshots")
            && entry.path().extension() != Some("new".as_ref())
        {
            found.push(entry.path());
        }
    }
    Ok(())
}

fn every_snapshot_compiles(vendor: Vendor) -> Outcome {
    if lacks_checkout() {
        return Ok(());
    }
    with_compiler(vendor, |language, architectures| {
        let operator = Problem::new(&Backend::new("/cpu/self/ref")?)?.operator;
        let own = language.operator_source(&operator)?.remove(0);
        let heading = own.lines().next().ok_or("no source")?.to_owned();
        let mut paths = Vec::new();
        let mut sources = vec![("the operator".into(), own)];
        snapshots(Path::new("."), &mut paths)?;
        for path in paths {
            let text = std::fs::read_to_string(&path)?;
            sources.extend(text.find(&heading).map(|start| (path, text[start..].to_owned())));
        }
        assert!(sources.len() > 1, "there is no snapshot below the working directory");
        // The gallery's snapshots are of its CUDA alone.
        for entry in gallery::entries().iter().filter(|_| language == Language::Hip) {
            sources.push((entry.name().into(), language.source(&entry.qfunction()?)?));
        }
        for ((path, source), architecture) in
            sources.iter().flat_map(|it| architectures.map(|a| (it, a)))
        {
            let kernels = language.usage(source, architecture);
            let kernels = kernels.map_err(|error| format!("{}: {error}", path.display()))?;
            assert_eq!(kernels.len(), source.matches("__global__").count(), "{}", path.display());
        }
        Ok(())
    })
}

fn registers_spills_and_shared_memory_are_read(vendor: Vendor) -> Outcome {
    const SOURCE: &str = r#"
    extern "C" __global__ void light(double* x) {
      __shared__ double staged[100];
      staged[threadIdx.x] = x[threadIdx.x];
      __syncthreads();
      x[threadIdx.x] = staged[99 - threadIdx.x];
    }
    extern "C" __global__ void __launch_bounds__(1024) heavy(volatile double* x) {
      double held[200];
      #pragma unroll
      for (int i = 0; i < 200; i++) held[i] = x[i * 1024 + threadIdx.x];
      #pragma unroll
      for (int i = 0; i < 200; i++) x[i * 1024 + threadIdx.x] = held[199 - i];
    }"#;
    with_compiler(vendor, |language, [_, architecture, _]| {
        let kernels = language.usage(SOURCE, architecture)?;
        let find = |name| kernels.iter().find(|kernel| kernel.name == name).ok_or(name);
        let light = find("light")?;
        let heavy = find("heavy")?;
        assert_eq!((light.shared_bytes, light.spilled_bytes, heavy.shared_bytes), (800, 0, 0));
        assert!(
            0 < light.registers && light.registers < heavy.registers && heavy.spilled_bytes > 0
        );
        for unknown in ["gfx9999", "sm_1", "gfx942:bogus+", ""] {
            assert_refused(language.usage(SOURCE, unknown), &["cannot compile for", architecture]);
        }
        Ok(())
    })
}
