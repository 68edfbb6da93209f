//! Builds libCEED with its own Makefile, and our driver against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Directory;
use crate::{Outcome, about};

const VERSION: &str = "0.12.0";
const OPTIMISATION: &str = "-O3 -march=native -ffp-contract=fast -fopenmp-simd";
const DRIVER: [(&str, &str); 2] = [
    ("driver.c", include_str!("../../libceed/driver.c")),
    ("neo_hookean.h", include_str!("../../libceed/neo_hookean.h")),
];

#[derive(clap::Args)]
pub struct BuildArguments {
    /// A directory of libCEED's sources [default: those of the libceed-sys crate, fetched by Cargo]
    #[arg(long)]
    sources: Option<PathBuf>,

    /// The prefix of a LIBXSMM 2.0, which adds that backend
    #[arg(long)]
    xsmm: Option<PathBuf>,

    /// The prefix of a CUDA toolkit, which adds the CUDA backends
    #[arg(long)]
    cuda: Option<PathBuf>,

    /// The architecture that nvcc compiles for
    #[arg(long, default_value = "native")]
    cuda_architecture: String,
}

/// What the optional backends add to the two commands.
#[derive(Default)]
struct Plan {
    backends: Vec<&'static str>,
    make: Vec<String>,
    compile: Vec<String>,
}

impl Plan {
    fn new(arguments: &BuildArguments) -> Outcome<Self> {
        let mut plan = Self::default();
        let mut optimisation = format!("OPT={OPTIMISATION}");
        let vectorised = cfg!(target_arch = "x86_64");
        plan.backends.push(if vectorised {
            "/cpu/self/avx/blocked"
        } else {
            "/cpu/self/opt/blocked"
        });
        if let Some(prefix) = &arguments.xsmm {
            plan.add_xsmm(&prefix_with(prefix, "include/libxsmm.h")?);
            // LIBXSMM 2.0 dropped the suffix that this release of libCEED calls it by.
            optimisation += " -Dlibxsmm_dispatch_gemm_v2=libxsmm_dispatch_gemm";
        }
        if let Some(prefix) = &arguments.cuda {
            plan.add_cuda(&prefix_with(prefix, "bin/nvcc")?, &arguments.cuda_architecture);
        }
        plan.make.push(optimisation);
        Ok(plan)
    }

    fn add_xsmm(&mut self, prefix: &Path) {
        self.backends.push("/cpu/self/xsmm/blocked");
        // The backend calls only LIBXSMM's own kernels, so it needs no BLAS.
        self.make.extend([format!("XSMM_DIR={}", prefix.display()), "BLAS_LIB=-ldl".into()]);
        // A Conda prefix may bring the newer C library that its LIBXSMM was built against.
        let system = prefix.join("x86_64-conda-linux-gnu/sysroot/lib64");
        if system.is_dir() {
            let system = system.display();
            self.compile.extend([
                format!("-Wl,--dynamic-linker={system}/ld-linux-x86-64.so.2"),
                format!("-Wl,--disable-new-dtags,-rpath,{system}"),
                format!("{system}/libm.so.6"),
            ]);
        }
    }

    fn add_cuda(&mut self, prefix: &Path, architecture: &str) {
        let prefix = prefix.display();
        self.backends.extend(["/gpu/cuda/gen", "/gpu/cuda/ref"]);
        self.make.extend([format!("CUDA_DIR={prefix}"), format!("CUDA_ARCH={architecture}")]);
        self.compile.extend(["-DWITH_CUDA".into(), format!("-I{prefix}/include")]);
        for libraries in ["lib", "lib64"].map(|name| format!("{prefix}/{name}")) {
            self.compile.extend([format!("-L{libraries}"), format!("-Wl,-rpath,{libraries}")]);
        }
        self.compile.push("-lcudart".into());
    }
}

pub fn build(arguments: &BuildArguments, directory: &Directory) -> Outcome {
    let plan = Plan::new(arguments)?;
    fs::create_dir_all(&directory.path).map_err(about(&directory.path))?;
    // libCEED finds a QFunction's source at run time by the path that it was compiled from.
    let root = directory.path.canonicalize()?;
    let library = root.join("libceed");
    let sources = match &arguments.sources {
        Some(sources) => prefix_with(sources, "include/ceed.h")?,
        None => fetch(&root.join("fetch"))?,
    };
    // Make does not notice a change of flags, so a build with others starts afresh.
    let stamp = root.join("recipe.txt");
    let recipe = format!("{sources:?} {:?}", plan.make);
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&recipe) {
        if sources.starts_with(&library) {
            return Err("--sources lies where the build goes; choose another --directory".into());
        }
        run(Command::new("rm").arg("-rf").arg(&library).arg(directory.list()))?;
        run(Command::new("cp").arg("-R").arg(&sources).arg(&library))?;
        fs::write(&stamp, recipe)?;
    }
    eprintln!("building libCEED with {}", plan.backends.join(", "));
    let jobs = format!("-j{}", std::thread::available_parallelism()?);
    run(Command::new("make").current_dir(&library).args([&jobs, "lib"]).args(&plan.make))?;
    compile_driver(&root, &library, &plan)?;
    // With no input the driver only opens its backend, which finds a library that will not load.
    for backend in plan.backends.iter().filter(|name| name.starts_with("/cpu/")) {
        run(Command::new(root.join("driver")).arg(backend))?;
    }
    Ok(fs::write(directory.list(), plan.backends.join("\n"))?)
}

fn compile_driver(root: &Path, library: &Path, plan: &Plan) -> Outcome {
    for (name, text) in &DRIVER {
        fs::write(root.join(name), text)?;
    }
    let library = library.display();
    let mut command = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    command.args(OPTIMISATION.split(' ')).arg(format!("-I{library}/include"));
    command.arg(root.join("driver.c")).arg("-o").arg(root.join("driver")).args(&plan.compile);
    command.args([format!("-L{library}/lib"), format!("-Wl,-rpath,{library}/lib")]);
    // What libCEED itself links, such as the GPU's driver, is found when it is loaded.
    run(command.args(["-Wl,--allow-shlib-undefined", "-lceed", "-lm"])).map(drop)
}

/// Has Cargo download the crate, through a package that is never built, and finds its C sources.
fn fetch(package: &Path) -> Outcome<PathBuf> {
    let manifest = package.join("Cargo.toml");
    let text = format!(
        "[package]\nname = \"fetch\"\nedition = \"2024\"\n[lib]\npath = \"none.rs\"\n\
         [dependencies]\nlibceed-sys = \"={VERSION}\"\n[workspace]\n"
    );
    fs::create_dir_all(package)?;
    fs::write(&manifest, text)?;
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    let metadata =
        run(cargo.args(["metadata", "--format-version=1", "--manifest-path"]).arg(manifest))
            .map_err(|error| format!("{error}\nwithout Cargo or a network, pass --sources"))?;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let found = packages.find(|package| package["name"] == "libceed-sys");
    let manifest = found.and_then(|package| package["manifest_path"].as_str());
    Ok(Path::new(manifest.ok_or("Cargo did not fetch libceed-sys")?).with_file_name("c-src"))
}

/// The absolute path of a directory that must hold `file`.
fn prefix_with(prefix: &Path, file: &str) -> Outcome<PathBuf> {
    if !prefix.join(file).exists() {
        return Err(
            format!("{} has no {file}; name the directory that does", prefix.display()).into()
        );
    }
    Ok(prefix.canonicalize()?)
}

/// A command's output. Its diagnostics are shown only if it fails.
fn run(command: &mut Command) -> Outcome<Vec<u8>> {
    let output = command.output().map_err(about(Path::new(command.get_program())))?;
    if !output.status.success() {
        return Err(
            format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(output.stdout)
}
