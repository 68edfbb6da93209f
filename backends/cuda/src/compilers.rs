//! Choosing, among the NVRTCs that can be loaded, one that suits the driver and the device.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use quadrille_device::{Error, Result};
use quadrille_gpu::driver::{Compiler, Library, Rtc, RtcNames};
use quadrille_gpu::function_table;

use crate::libraries::{candidates, unavailable};

/// Names the one library to use.
const VARIABLE: &str = "QUADRILLE_LIBNVRTC";

const OLDEST_MAJOR: i32 = 12;
/// The newest that is looked for, unless the driver is newer still.
const NEWEST_MAJOR: i32 = 13;

const FOR_MACHINE_CODE: RtcNames = RtcNames {
    version: "nvrtcVersion",
    create: "nvrtcCreateProgram",
    destroy: "nvrtcDestroyProgram",
    compile: "nvrtcCompileProgram",
    log_size: "nvrtcGetProgramLogSize",
    log: "nvrtcGetProgramLog",
    code_size: "nvrtcGetCUBINSize",
    code: "nvrtcGetCUBIN",
};

const FOR_PTX: RtcNames =
    RtcNames { code_size: "nvrtcGetPTXSize", code: "nvrtcGetPTX", ..FOR_MACHINE_CODE };

function_table! {
    /// The compiler's calls that HIP does not share.
    struct OwnRtc named by OwnRtcNames {
        fn architecture_count(count: *mut i32);
        fn architectures(architectures: *mut i32);
    }
}

const OWN_RTC: OwnRtcNames = OwnRtcNames {
    architecture_count: "nvrtcGetNumSupportedArchs",
    architectures: "nvrtcGetSupportedArchs",
};

/// One library, which stays loaded.
struct Nvrtc {
    file: OsString,
    release: Release,
    for_machine_code: Rtc,
    for_ptx: Result<Rtc, String>,
}

/// A major and a minor version of CUDA.
type Version = (i32, i32);

/// What one release of NVRTC can do.
struct Release {
    version: Version,
    /// The compute capabilities that it knows, such as 90.
    architectures: Vec<i32>,
}

/// What is made for a device, and for which compute capability.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Code {
    Machine(i32),
    /// The driver compiles this, for any device of that capability or a later one.
    Ptx(i32),
}

/// The compiler for an architecture, under the version of a driver if its code is to be run.
/// One that makes machine code is preferred to one that makes PTX.
pub(crate) fn choose(architecture: &str, driver: Option<i32>) -> Result<Compiler> {
    let driver = driver.map(|version| (version / 1000, version % 1000 / 10));
    let mut by_ptx = None;
    let mut complaint = None;
    let mut misfits = Vec::new();
    for file in candidates(VARIABLE, "nvrtc", file_names(driver)) {
        let nvrtc = match Nvrtc::get(&file) {
            Ok(nvrtc) => nvrtc,
            Err(Error::Unavailable { reason, .. }) => {
                complaint.get_or_insert(reason);
                continue;
            }
            Err(error) => {
                misfits.push(error.to_string());
                continue;
            }
        };
        match (nvrtc.release.code_for(architecture, driver), &nvrtc.for_ptx) {
            (Ok(code @ Code::Machine(_)), _) => {
                return Ok(nvrtc.release.compiler(&nvrtc.for_machine_code, code));
            }
            (Ok(code), Ok(rtc)) => drop(by_ptx.get_or_insert(nvrtc.release.compiler(rtc, code))),
            (Ok(_), Err(reason)) => misfits.push(reason.clone()),
            (Err(reason), _) if misfits.contains(&reason) => {}
            (Err(reason), _) => misfits.push(reason),
        }
    }
    by_ptx.ok_or_else(|| {
        let advice = advice(architecture, driver);
        match (misfits.join("; "), driver) {
            (none, _) if none.is_empty() => {
                unavailable(format!("{}; {advice}", complaint.unwrap_or_default()))
            }
            (misfits, Some(_)) => unavailable(format!("{misfits}; {advice}")),
            (message, None) => Error::Invalid { message },
        }
    })
}

/// The newest that the driver can take come first. Newer ones are tried too, so that an error can name them.
fn file_names(driver: Option<Version>) -> Vec<String> {
    let suited = driver.map_or(NEWEST_MAJOR, |(major, _)| major);
    let name = |major| match cfg!(windows) {
        true => format!("nvrtc64_{major}0_0.dll"),
        false => format!("libnvrtc.so.{major}"),
    };
    let older = (OLDEST_MAJOR..=suited).rev().map(name);
    older.chain(["libnvrtc.so".into()]).chain((suited + 1..=NEWEST_MAJOR).map(name)).collect()
}

fn advice(architecture: &str, driver: Option<Version>) -> String {
    /// CUDA 13 compiles for nothing older.
    const TURING: i32 = 75;
    if driver.is_some_and(|(major, _)| major < 12) {
        return "update the driver to one for CUDA 12 or later".into();
    }
    let needs_12 = driver.is_some_and(|(major, _)| major <= 12)
        || capability(architecture).is_some_and(|capability| capability < TURING);
    let (major, package) =
        if needs_12 { (12, "nvidia-cuda-nvrtc-cu12") } else { (13, "'nvidia-cuda-nvrtc==13.*'") };
    format!(
        "install the toolkit of CUDA {major} or run `pip install {package}`, then put the directory of \
         libnvrtc.so.{major} on LD_LIBRARY_PATH, or set {VARIABLE} to that file"
    )
}

fn capability(architecture: &str) -> Option<i32> {
    architecture.strip_prefix("sm_")?.parse().ok()
}

impl Release {
    fn name(&self) -> String {
        format!("NVRTC {}.{}", self.version.0, self.version.1)
    }

    /// Machine code loads under any driver of the compiler's major version or a later one. PTX needs
    /// a driver that is no older than the compiler.
    fn code_for(&self, architecture: &str, driver: Option<Version>) -> Result<Code, String> {
        let wanted = capability(architecture);
        let nearest = self.architectures.iter().filter(|&&known| Some(known) <= wanted).max();
        match (nearest, driver) {
            (_, Some((major, minor))) if major < self.version.0 => Err(format!(
                "the driver, for CUDA {major}.{minor}, cannot load code from {}",
                self.name()
            )),
            (Some(&known), _) if Some(known) == wanted => Ok(Code::Machine(known)),
            (Some(&known), Some(driver)) if self.version <= driver => Ok(Code::Ptx(known)),
            _ => {
                let known: Vec<_> =
                    self.architectures.iter().map(|it| format!("sm_{it}")).collect();
                let known = known.join(", ");
                Err(format!(
                    "{} cannot compile for `{architecture}`, only for {known}",
                    self.name()
                ))
            }
        }
    }

    fn compiler(&self, rtc: &'static Rtc, code: Code) -> Compiler {
        let target = match code {
            Code::Machine(capability) => format!("--gpu-architecture=sm_{capability}"),
            Code::Ptx(capability) => format!("--gpu-architecture=compute_{capability}"),
        };
        let mut options = vec![target, "--std=c++17".into()];
        let mut name = self.name();
        match code {
            Code::Machine(_) => options.push("--ptxas-options=-v".into()),
            Code::Ptx(_) => name += ", through PTX",
        }
        // NVRTC's own cache would drop the log, which is where registers and spills are read.
        options.extend((self.version >= (12, 9)).then(|| "--no-cache".into()));
        // Less of the built-in header is then parsed, which only one thread can do at a time.
        let for_generated = Vec::from_iter((self.version >= (12, 4)).then(|| "--minimal".into()));
        Compiler { rtc, name, options, for_generated }
    }
}

impl Nvrtc {
    /// The library in a file, which is loaded once. If it cannot be, the error is `Unavailable`.
    fn get(file: &OsStr) -> Result<&'static Self> {
        static LOADED: Mutex<Vec<&Nvrtc>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(nvrtc) = loaded.iter().find(|nvrtc| nvrtc.file == file) {
            return Ok(nvrtc);
        }
        let nvrtc = Box::leak(Box::new(Self::load(file)?));
        loaded.push(nvrtc);
        Ok(nvrtc)
    }

    fn load(file: &OsStr) -> Result<Self> {
        let describe = |_| "NVRTC refused".into();
        // SAFETY: the file has the name of NVIDIA's library, or is the one that the user says is it.
        let library = unsafe { Library::open("libnvrtc", [file]) }.map_err(unavailable)?;
        let find = |name: &str| library.symbol(name);
        // SAFETY: NVIDIA's functions of these names have these signatures.
        let (for_machine_code, for_ptx, own) = unsafe {
            (
                Rtc::load(FOR_MACHINE_CODE, describe, &find).map_err(unavailable)?,
                Rtc::load(FOR_PTX, describe, &find),
                OwnRtc::load(OWN_RTC, describe, &find).map_err(unavailable)?,
            )
        };
        let mut version = (0, 0);
        let mut count = 0;
        // SAFETY: the calls write one integer through each pointer.
        unsafe {
            for_machine_code.version(&mut version.0, &mut version.1)?;
            own.architecture_count(&mut count)?;
        }
        let mut architectures = vec![0; count.max(0) as usize];
        // SAFETY: the call writes that many.
        unsafe { own.architectures(architectures.as_mut_ptr())? };
        load_builtins(file.as_ref(), version);
        let release = Release { version, architectures };
        Ok(Self { file: file.into(), release, for_machine_code, for_ptx })
    }
}

/// NVRTC opens a second library by its bare name, which fails for a directory that is not on the
/// loader's path unless that library is loaded already.
fn load_builtins(nvrtc: &Path, (major, minor): Version) {
    let name = match cfg!(windows) {
        true => format!("nvrtc-builtins64_{major}{minor}.dll"),
        false => format!("libnvrtc-builtins.so.{major}.{minor}"),
    };
    if nvrtc.parent().is_some_and(|directory| !directory.as_os_str().is_empty()) {
        // SAFETY: it is NVIDIA's, beside a library that is trusted. Without it NVRTC says what it lacks.
        drop(unsafe { Library::open("libnvrtc-builtins", [nvrtc.with_file_name(name)]) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_suits_both_the_device_and_the_driver() {
        let release = Release { version: (12, 4), architectures: vec![70, 75, 80, 90] };
        let code = |architecture, driver| release.code_for(architecture, driver).ok();
        assert_eq!(code("sm_80", Some((12, 0))), Some(Code::Machine(80)));
        assert_eq!(code("sm_80", Some((13, 0))), Some(Code::Machine(80)));
        assert_eq!(code("sm_80", None), Some(Code::Machine(80)));
        assert_eq!(code("sm_120", Some((12, 8))), Some(Code::Ptx(90)));
        assert_eq!(code("sm_89", Some((12, 4))), Some(Code::Ptx(80)));
        assert_eq!(code("sm_89", Some((12, 3))), None);
        assert_eq!(code("sm_120", None), None);
        assert_eq!(code("sm_80", Some((11, 8))), None);
        assert_eq!(code("sm_60", Some((12, 4))), None);
        assert_eq!(code("gfx942", Some((12, 4))), None);
    }

    #[test]
    fn cuda_12_is_advised_for_an_old_driver_or_an_old_device() {
        let is_12 = |architecture, driver| advice(architecture, driver).contains("-cu12`");
        assert!(is_12("sm_90", Some((12, 4))) && is_12("sm_70", Some((13, 0))));
        assert!(!is_12("sm_75", Some((13, 0))) && !is_12("sm_90", None));
    }
}
