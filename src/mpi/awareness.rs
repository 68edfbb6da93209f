//! Whether the MPI library takes addresses in a device's memory.

use std::ffi::c_int;

use quadrille_core::plugin::{FLAG_VALUES, parse_flag};
use quadrille_core::{Error, Result};

const VARIABLE: &str = "QUADRILLE_GPU_AWARE_MPI";

/// What the user has said, if anything.
#[derive(Clone, Copy, Default)]
pub(super) struct Awareness(Option<bool>);

impl Awareness {
    pub(super) fn from_env() -> Result<Self> {
        match std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().trim() {
            "" => Ok(Self(None)),
            text => match parse_flag(text) {
                Some(is_aware) => Ok(Self(Some(is_aware))),
                None => Err(Error::BadSetting {
                    setting: format!("{VARIABLE}={text}"),
                    expected: FLAG_VALUES.into(),
                }),
            },
        }
    }

    /// Whether it covers the memory of the backend that `resource` names.
    pub(super) fn covers(self, resource: &str) -> bool {
        // Open MPI's names, and MPICH's.
        let queries: &[&str] = match resource.split('/').nth(2) {
            Some("cuda") => &["MPIX_Query_cuda_support"],
            Some("hip") => &["MPIX_Query_rocm_support", "MPIX_Query_hip_support"],
            _ => return false,
        };
        let is_aware = self.0.unwrap_or_else(|| {
            let library = mpi::environment::library_version().unwrap_or_default();
            !answers_for_its_build(&library) && queries.iter().any(|query| affirms(query))
        });
        tracing::debug!(target: "quadrille::mpi", gpu_aware = is_aware, "halo");
        is_aware
    }
}

/// Whether a library says only how it was built, and so says yes even if this run's transports cannot
/// take device memory. Open MPI does before version 5.
fn answers_for_its_build(library: &str) -> bool {
    let version = library.strip_prefix("Open MPI v").and_then(|rest| rest.split_once('.'));
    version.is_some_and(|(major, _)| major.parse().is_ok_and(|major: u32| major < 5))
}

/// Whether the process has a function of this name, and it says yes. Not every MPI library has it.
#[cfg(unix)]
fn affirms(query: &str) -> bool {
    let process = libloading::os::unix::Library::this();
    // SAFETY: wherever these functions exist, they take nothing and return an integer.
    unsafe { process.get::<unsafe extern "C" fn() -> c_int>(query).is_ok_and(|query| query() != 0) }
}

#[cfg(not(unix))]
fn affirms(_query: &str) -> bool {
    false
}
