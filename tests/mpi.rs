//! The tool under a real `mpirun`, on ranks of this machine.

use std::process::{Command, Output};

use serde_json::Value;

/// Two quadrilaterals, with the group `wall` on the left.
const MESH: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n1 1 \"wall\"\n$EndPhysicalNames\n\
    $Nodes\n6\n1 0 0 0\n2 1 0 0\n3 2 0 0\n4 0 1 0\n5 1 1 0\n6 2 1 0\n$EndNodes\n\
    $Elements\n3\n1 1 2 1 1 1 4\n2 3 2 2 1 1 2 5 4\n3 3 2 2 1 2 3 6 5\n$EndElements\n";

fn launch(ranks: usize, arguments: &str, directory: &std::path::Path) -> Output {
    let shared_memory = "--mca pml ob1 --mca btl self,vader --mca mpi_yield_when_idle 1";
    Command::new("mpirun")
        .args("--allow-run-as-root --oversubscribe --bind-to none --timeout 300".split(' '))
        .args(shared_memory.split(' '))
        .args(["-n", &ranks.to_string(), env!("CARGO_BIN_EXE_quadrille")])
        .args(arguments.split(' '))
        .args(["--json", "--backend", "/cpu/self:threads=1"])
        .current_dir(directory)
        .output()
        .expect("Open MPI's `mpirun` is on the path")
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
    let failed = solve();
    let messages = String::from_utf8_lossy(&failed.stderr);
    assert_eq!(failed.status.code(), Some(1));
    assert_eq!(messages.matches("error: on rank 2: u_2.vtu").count(), 1, "{messages}");
}
