//! A stand-in for the GPU vendors' libraries, so that the GPU backends can be tested with no GPU.
//!
//! It implements their entry points on host memory, and compiles kernel text with g++. It puts work
//! off until someone waits, poisons fresh memory, fences every block, and runs a block's threads
//! forwards for CUDA and backwards for HIP. It says nothing of machine code or of races between blocks.
//!
//! It is built once, under `QUADRILLE_STAND_IN_DIR` or else Cargo's directory for test files; a test
//! that has been copied to another machine builds it beside itself. Any program runs on it with
//! `LD_LIBRARY_PATH` set to `latest` in that directory.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io};

use libloading::Library;

const SOURCES: [(&str, &str); 8] = [
    ("abi.hpp", include_str!("abi.hpp")),
    ("compiler.hpp", include_str!("compiler.hpp")),
    ("dialect.hpp", include_str!("dialect.hpp")),
    ("fibers.hpp", include_str!("fibers.hpp")),
    ("library.cpp", include_str!("library.cpp")),
    ("memory.hpp", include_str!("memory.hpp")),
    ("state.hpp", include_str!("state.hpp")),
    ("streams.hpp", include_str!("streams.hpp")),
];

/// The library that holds every function.
pub const CORE: &str = "libstand_in.so";

/// A maker of GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cuda,
    Hip,
}

impl Vendor {
    /// The vendor of a GPU resource.
    pub fn of(resource: &str) -> Option<Self> {
        let is = |prefix| resource.starts_with(prefix);
        is("/gpu/cuda").then_some(Self::Cuda).or(is("/gpu/hip").then_some(Self::Hip))
    }

    /// Whether this machine has one of its devices. Asking loads no library.
    pub fn has_hardware(self) -> bool {
        let nodes: &[_] = match self {
            Self::Cuda => &["/dev/nvidiactl", "/dev/dxg"],
            Self::Hip => &["/dev/kfd"],
        };
        !cfg!(target_os = "linux") || nodes.iter().any(|node| Path::new(node).exists())
    }

    /// The first name under which the backend, or cudarc, looks for each library.
    pub fn libraries(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &["libcuda.so.1", "libnvrtc.so.13", "libcuda.so", "libnvtx3interop.so.1"],
            Self::Hip => &[
                "libamdhip64.so",
                "libhiprtc.so",
                "libamd_comgr.so",
                "librocprofiler-sdk-roctx.so",
            ],
        }
    }
}

/// Makes the stand-in answer for a vendor in this process, unless it cannot be built.
///
/// The loader matches a name against the libraries that it holds before it searches for one.
pub fn install(vendor: Vendor) -> Result<(), &'static str> {
    static INSTALLED: [OnceLock<Vec<Library>>; 2] = [OnceLock::new(), OnceLock::new()];
    let directory = directory()?;
    INSTALLED[vendor as usize].get_or_init(|| {
        let place = directory.display();
        let _ = writeln!(io::stderr(), "{vendor:?} runs on the stand-in in {place}, not on a GPU");
        vendor.libraries().iter().map(|name| load(&directory.join(name))).collect()
    });
    Ok(())
}

/// Where the stand-in is, once it has been built.
pub fn directory() -> Result<&'static Path, &'static str> {
    static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    let built = DIRECTORY.get_or_init(|| {
        let version = Command::new("g++").arg("--version").output().ok()?.stdout;
        (cfg!(target_os = "linux") && version.starts_with(b"g++"))
            .then(|| build(&version).expect("the stand-in could not be built"))
    });
    built.as_deref().ok_or("there is no GPU, and the stand-in for one needs Linux and g++")
}

fn build(compiler: &[u8]) -> io::Result<PathBuf> {
    let cargos = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let root = match std::env::var_os("QUADRILLE_STAND_IN_DIR") {
        Some(root) => root.into(),
        None if cargos.is_dir() => cargos.join("stand-in"),
        None => std::env::current_exe()?.with_file_name("stand-in"),
    };
    // The library holds its own path, so one that has been moved is built again.
    let root = std::path::absolute(root)?;
    let mut hasher = DefaultHasher::new();
    (SOURCES, compiler, &root).hash(&mut hasher);
    let number = 100 + hasher.finish() % 9_999_900;
    let directory = root.join(number.to_string());
    fs::create_dir_all(&directory)?;
    let lock = fs::File::create(directory.join("lock"))?;
    lock.lock()?;
    if !directory.join("built").exists() {
        for (name, text) in &SOURCES {
            fs::write(directory.join(name), text)?;
        }
        let home = format!("-DSTAND_IN_HOME=R\"path({})path\"", directory.display());
        let number = format!("-DSTAND_IN_BUILD={number}");
        let flags = ["-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-fvisibility=hidden", "-pthread"];
        link(&directory, CORE, &[&flags[..], &[&home, &number, "library.cpp", "-ldl"]].concat())?;
        // A lookup in a library goes on to those that it needs, so these hold nothing themselves.
        for name in [Vendor::Cuda, Vendor::Hip].iter().flat_map(|vendor| vendor.libraries()) {
            link(&directory, name, &["-nostdlib", "-Wl,--no-as-needed,-rpath,$ORIGIN", CORE])?;
        }
        // What the build script of `hip-sys` looks for under HIP_PATH.
        for it in &["include/hip", "lib"] {
            fs::create_dir_all(directory.join(it))?;
        }
        fs::write(directory.join("include/hip/hip_runtime_api.h"), "")?;
        fs::copy(directory.join(CORE), directory.join("lib/libamdhip64.so"))?;
        fs::write(directory.join("built"), "")?;
    }
    let latest = root.join("latest");
    if fs::read_link(&latest).ok().as_ref() != Some(&directory) {
        let _ = fs::remove_file(&latest);
        #[cfg(unix)]
        std::os::unix::fs::symlink(&directory, latest)?;
    }
    lock.unlock()?;
    Ok(directory)
}

/// Makes a shared library with g++.
pub fn link(directory: &Path, name: &str, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new("g++");
    command.current_dir(directory).args(["-shared", "-fPIC", "-o", name]);
    // A library with no objects of its own would otherwise make every thread's stack executable.
    command.arg("-Wl,-z,noexecstack");
    let output = command.arg(format!("-Wl,-soname,{name}")).args(arguments).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn load(path: &Path) -> Library {
    // SAFETY: the library was built from this directory's sources.
    unsafe { Library::new(path) }.expect("the stand-in could not be loaded")
}

fn function<F: Copy>(name: &str) -> F {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| load(&directory().unwrap().join(CORE)));
    // SAFETY: the callers below give the signatures of `library.cpp`.
    *unsafe { library.get(name) }.unwrap()
}

/// What the whole process holds of the stand-in, and how many ranges it has opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub blocks: c_long,
    pub streams: c_long,
    pub events: c_long,
    pub modules: c_long,
    pub graphs: c_long,
    pub programs: c_long,
    pub contexts: c_long,
    pub open_ranges: c_long,
    pub ranges: c_long,
}

pub fn counts() -> Counts {
    let count: extern "C" fn(c_int) -> c_long = function("stand_in_count");
    let [blocks, streams, events, modules, graphs, programs, contexts, open_ranges, ranges] =
        std::array::from_fn(|counter| count(counter as c_int));
    Counts { blocks, streams, events, modules, graphs, programs, contexts, open_ranges, ranges }
}

/// Does `work` with this thread's call number `call` made to fail, and names that call if it was reached.
pub fn failing<T>(call: usize, work: impl FnOnce() -> T) -> (T, Option<String>) {
    let fail_after: extern "C" fn(c_long) -> *const c_char = function("stand_in_fail_after");
    fail_after(call as c_long);
    let outcome = work();
    let name = fail_after(-1);
    // SAFETY: the name is a literal of the library.
    (outcome, (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy().into()))
}
