//! The tool under a real `mpirun`, on ranks of this machine.

#[allow(dead_code, reason = "the other tests use the rest")]
mod stand_in;

use std::path::Path;
use std::process::{Command, Output};

use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::{Backend, Cell, Operator, gallery};
use serde_json::Value;

const TOOL: &str = env!("CARGO_BIN_EXE_quadrille");

/// Two quadrilaterals, with the group `wall` on the left.
const MESH: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n1 1 \"wall\"\n$EndPhysicalNames\n\
    $Nodes\n6\n1 0 0 0\n2 1 0 0\n3 2 0 0\n4 0 1 0\n5 1 1 0\n6 2 1 0\n$EndNodes\n\
    $Elements\n3\n1 1 2 1 1 1 4\n2 3 2 2 1 1 2 5 4\n3 3 2 2 1 2 3 6 5\n$EndElements\n";

fn mpirun(directory: &Path) -> Command {
    let shared_memory = "--mca pml ob1 --mca btl self,vader --mca mpi_yield_when_idle 1";
    let mut command = Command::new("mpirun");
    command
        .args("--allow-run-as-root --oversubscribe --bind-to none --timeout 300".split(' '))
        .args(shared_memory.split(' '))
        .env("QUADRILLE_BACKEND", "/cpu/self:threads=1")
        .env_remove("QUADRILLE_GPU_AWARE_MPI")
        .current_dir(directory);
    command
}

fn finish(command: &mut Command) -> Output {
    command.output().expect("Open MPI's `mpirun` is on the path")
}

fn launch(ranks: usize, arguments: &str, directory: &Path) -> Output {
    finish(
        mpirun(directory)
            .args(["-n", &ranks.to_string(), TOOL, "--json"])
            .args(arguments.split(' ')),
    )
}

/// Asserts that a run failed, and that one rank told why.
#[track_caller]
fn assert_told_once(failed: &Output, cause: &str) {
    let messages = String::from_utf8_lossy(&failed.stderr);
    assert_eq!(failed.status.code(), Some(1), "{messages}");
    assert_eq!(
        (messages.matches("error: ").count(), messages.matches(cause).count()),
        (1, 1),
        "{messages}"
    );
}

/// The one object that one rank prints.
fn object(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn bakeoff_checksums_do_not_depend_on_the_ranks() {
    let check = |ranks, task| {
        let arguments =
            format!("bakeoff --bp 4 --order 2 --cells 3 --geometry curved --task {task}");
        object(&launch(ranks, &arguments, ".".as_ref()))
    };
    let alone = check(1, "check");
    for (ranks, task) in [(4, "check-assembled"), (7, "check")] {
        let together = check(ranks, task);
        assert_eq!((&together["dofs"], &together["ranks"]), (&alone["dofs"], &ranks.into()));
        for key in ["energy", "probe", "norm", "trace"] {
            let ratio = together[key].as_f64().unwrap() / alone[key].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-12, "{key} on {ranks} ranks");
        }
    }
}

#[test]
fn a_solve_has_its_answer_and_one_ranks_failure_is_told_once() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("bar.msh"), MESH).unwrap();
    let solve = || {
        launch(3, "solve poisson bar.msh --fixed wall --refine 1 --output u.vtu", directory.path())
    };
    let solved = object(&solve());
    // u = x (4 − x) / 2 lies in the space.
    assert!((solved["work"].as_f64().unwrap() - 8.0 / 3.0).abs() < 1e-9);
    assert_eq!((&solved["cells"], &solved["dofs"]), (&8.into(), &45.into()));

    let piece = directory.path().join("u_2.vtu");
    std::fs::remove_file(&piece).and_then(|()| std::fs::create_dir(&piece)).unwrap();
    let others = ["u.pvtu", "u_0.vtu", "u_1.vtu"].map(|name| directory.path().join(name));
    for file in others.iter() {
        std::fs::write(file, "the first run").unwrap();
    }
    assert_told_once(&solve(), "on rank 2: u_2.vtu");
    for file in &others {
        assert_eq!(std::fs::read(file).unwrap(), b"the first run", "the files mix two runs");
    }
}

#[test]
fn a_bad_file_a_bad_setting_or_no_memory_on_one_rank_ends_all() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("bar.msh"), MESH).unwrap();
    std::fs::write(directory.path().join("cut.msh"), &MESH[..150]).unwrap();
    for (preamble, refine, cause) in [
        ("mesh=cut.msh", 1, "on rank 1: cut.msh"),
        ("export QUADRILLE_GPU_AWARE_MPI=maybe", 1, "QUADRILLE_GPU_AWARE_MPI=maybe"),
        ("ulimit -d 200000", 10, "memory"),
    ] {
        let script = format!(
            "mesh=bar.msh; if [ $OMPI_COMM_WORLD_RANK = 1 ]; then {preamble}; fi; \
             exec \"$0\" solve poisson $mesh --fixed wall --refine {refine}"
        );
        assert_told_once(
            &finish(mpirun(directory.path()).args(["-n", "3", "sh", "-c", &script, TOOL])),
            cause,
        );
    }
}

/// The stand-in's device memory is the host's, so any MPI library can take its addresses.
#[test]
fn device_memory_goes_straight_to_an_mpi_that_says_it_can_take_it() {
    let Ok(libraries) = stand_in::directory() else {
        return eprintln!("skipped: the stand-in for a GPU cannot be built here");
    };
    let directory = tempfile::tempdir().unwrap();
    let answers = r#"
        #include <cstdio>
        #include <cstdlib>
        extern "C" int MPIX_Query_cuda_support() { return 1; }
        extern "C" int MPIX_Query_rocm_support() { return 0; }
        extern "C" int MPI_Get_library_version(char* text, int* length) {
          *length = sprintf(text, "%s", getenv("LIBRARY"));
          return 0;
        }"#;
    std::fs::write(directory.path().join("aware.cpp"), answers).unwrap();
    stand_in::link(directory.path(), "aware.so", &["aware.cpp"]).unwrap();
    let arguments = "bakeoff --bp 2 --order 1 --cells 3 --task check";
    let expected = object(&launch(1, arguments, directory.path()))["energy"].as_f64().unwrap();
    for (library, vendor, setting, is_direct) in [
        ("Open MPI v5.0.3, package", "cuda", "", true),
        ("Open MPI v4.1.6, package", "cuda", "", false),
        ("Open MPI v4.1.6, package", "hip", "true", true),
        ("MPICH Version: 4.2.0", "cuda", "", true),
        ("MPICH Version: 4.2.0", "cuda", "false", false),
        ("MPICH Version: 4.2.0", "hip", "", false),
    ] {
        let output = finish(
            mpirun(directory.path())
                .args(["-n", "2", "env"])
                .arg(format!("LD_PRELOAD={}", directory.path().join("aware.so").display()))
                .arg(format!("LD_LIBRARY_PATH={}", libraries.display()))
                .arg(format!("LIBRARY={library}"))
                .arg(format!("QUADRILLE_BACKEND=/gpu/{vendor}/gen"))
                .arg(format!("QUADRILLE_GPU_AWARE_MPI={setting}"))
                .args([TOOL, "--json", "--log", "debug"])
                .args(arguments.split(' ')),
        );
        assert!((object(&output)["energy"].as_f64().unwrap() / expected - 1.0).abs() < 1e-12);
        // The ranks share 16 nodes of three components, which each sends once and receives once.
        let log = String::from_utf8_lossy(&output.stderr);
        let staged =
            log.lines().filter(|line| line.contains("direction=") && line.contains("bytes=384 "));
        assert_eq!(
            staged.count(),
            if is_direct { 0 } else { 4 },
            "{vendor} under {library} with `{setting}`: {log}"
        );
    }
}

/// It starts itself again on four ranks, which split in two and solve a problem each.
#[test]
fn an_application_passes_its_own_communicator() {
    use mpi::raw::AsRaw;
    use mpi::traits::Communicator as _;

    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let own = std::env::current_exe().unwrap();
        let mut command = mpirun(".".as_ref());
        let output = finish(command.args(["-n", "4"]).arg(own).arg("passes_its_own_communicator"));
        let text = String::from_utf8_lossy(&output.stdout);
        return assert_eq!(text.matches("1 passed").count(), 4, "{text}");
    }
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Serialized).unwrap();
    let side = universe.world().rank() % 2 + 1;
    let half = universe.world().split_by_color(mpi::topology::Color::with_value(side)).unwrap();
    let area = |world: &quadrille::Communicator| {
        let backend = &Backend::from_env()?.across(world)?;
        // The messages are too long for MPI to copy and forget.
        let mesh = Mesh::cuboid(Cell::Hexahedron, &[4; 3], &[0.0; 3], &[1.0, 1.0, side.into()])?;
        let space = &FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 6)?;
        let mass = Operator::new(backend, gallery::mass::Fields { u: space, out: space })?;
        let one = space.interpolate(|_| 1.0)?;
        let volume = one.dot(&mass.applied(&one)?)?;
        assert!(world.size() == 2 && (volume - f64::from(side)).abs() < 1e-12);
        // In one half, a rank stops while the other has a send to it under way.
        if side == 2 && world.rank() == 1 {
            Mesh::read("absent.msh")?;
        }
        Ok::<_, fem::Error>(mass.applied(&one).map(drop)?)
    };
    // SAFETY: the communicator is live, and nothing else calls MPI meanwhile.
    let outcome = unsafe { quadrille::mpi::run_on(mpi::ffi::RSMPI_Comm_c2f(half.as_raw()), area) };
    match outcome {
        Ok(()) => assert_eq!(side, 1),
        Err(error) => assert!(side == 2 && error.to_string().contains("absent.msh"), "{error}"),
    }
    let again = quadrille::mpi::run(|_| Ok::<_, fem::Error>(()));
    assert!(again.unwrap_err().to_string().contains("run_on"));
}
