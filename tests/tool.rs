//! The `quadrille` tool, as scripts see it.
#![cfg(feature = "cli")]

use std::process::{Command, Output};

use serde_json::Value;

fn run(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quadrille"));
    command
        .args(arguments.split(' '))
        .env_remove("QUADRILLE_BACKEND")
        .output()
        .expect("the tool starts")
}

fn text(arguments: &str) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the output is text")
}

fn objects(arguments: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).expect("each line is JSON");
    text(&format!("{arguments} --json")).lines().map(parse).collect()
}

fn number(object: &Value, key: &str) -> f64 {
    object[key].as_f64().unwrap_or_else(|| panic!("{object} has no number `{key}`"))
}

#[test]
fn the_bake_off_gives_the_checksums_that_libceed_does() {
    let expected =
        [0.796_127_872_900_396_9, 0.081_501_721_437_910_15, 0.066_357_132_883_119_62, 0.505_344];
    let row = &objects("bakeoff --bp 1 --order 2 --geometry affine --cells 3 --task check")[0];
    assert_eq!([&row["bp"], &row["p"], &row["n"], &row["dofs"]], [1, 2, 3, 343]);
    for (key, expected) in ["energy", "probe", "norm", "trace"].into_iter().zip(expected) {
        assert!((number(row, key) / expected - 1.0).abs() < 1e-10, "{key} of {row}");
    }
}

#[test]
fn every_way_of_applying_a_bake_off_problem_agrees() {
    for geometry in ["trilinear", "curved"] {
        let case = format!("bakeoff --order 1,3 --geometry {geometry} --cells 2");
        let plain = objects(&format!("{case} --task check --backend /cpu/self/ref"));
        assert_eq!(plain.len(), 12);
        for way in ["check --factors stored", "check --factors recomputed", "check-assembled"] {
            for (found, expected) in objects(&format!("{case} --task {way}")).iter().zip(&plain) {
                for key in ["energy", "probe", "norm", "trace"] {
                    assert!(
                        (number(found, key) / number(expected, key) - 1.0).abs() < 1e-10,
                        "{found}\n{expected}"
                    );
                }
            }
        }
    }
}

#[test]
fn timings_have_their_keys_and_name_the_resource() {
    for (command, keys) in [
        ("bakeoff --bp 3 --order 2 --dofs 1e3", &["first_seconds", "seconds", "mdofs_per_s"][..]),
        (
            "bakeoff --bp 3 --order 2 --dofs 1e3 --task assemble",
            &["diagonal_seconds", "matrix_seconds"],
        ),
        ("bakeoff --bp 3 --order 2 --dofs 1e3 --task cg", &["seconds", "mdofs_per_s"]),
        ("pointwise Poisson3DApply --points 1e3", &["first_seconds", "seconds", "gb_per_s"]),
    ] {
        let row = &objects(&format!("{command} --backend /cpu/self:threads=1"))[0];
        assert_eq!(row["resource"], "/cpu/self:threads=1");
        assert!(keys.iter().all(|key| number(row, key) > 0.0));
    }
}

#[test]
fn emit_needs_no_gpu_and_repeats_itself() {
    assert!(text("emit --list").lines().filter(|name| !name.contains(' ')).count() >= 30);
    for (target, mark) in [
        ("cuda", "__global__"),
        ("hip", "__global__"),
        ("ir", "fn "),
        ("avx2", "ymm"),
        ("avx512", "zmm"),
    ] {
        let command = format!("emit neo_hookean --jacobian --target {target}");
        assert!(text(&command).contains(mark));
        assert_eq!(text(&command), text(&command));
    }
}

#[test]
fn a_failure_is_one_message_and_a_status() {
    for (command, status, words) in [
        ("bakeoff --cells 2 --backend /cpu/slef", 1, "did you mean `/cpu/self`"),
        ("bakeoff --cells 2 --backend /cpu/self:thread=1", 1, "threads"),
        ("bakeoff --cells 2 --order 0", 2, "order from 1 to 32"),
        ("bakeoff --cells 2 --order 5000", 2, "order from 1 to 32"),
        ("bakeoff --cells 0", 2, "at least one cell"),
        ("bakeoff --dofs 1e13", 1, "limit"),
        ("pointwise mass --points 1e15", 1, "cannot allocate"),
        ("emit neohookian", 1, "`neo_hookean`"),
        ("bakeoff --cells 2 --dofs 9", 2, "cannot be used with"),
        ("bakeoff --cells 2 --bp 7", 2, "--bp"),
        ("bakeoff --dofs 1.5", 2, "whole number"),
    ] {
        let output = run(&format!("{command} --json"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(status), 0),
            "{command}: {message}"
        );
        assert!(
            message.contains(words) && (status == 2 || message.lines().count() == 1),
            "{command}: {message}"
        );
    }
}

/// The rectangle [0, 2] × [0, 1] in two cells, in a directory of its own.
fn plate() -> (tempfile::TempDir, impl Fn(&str) -> String) {
    let directory = tempfile::tempdir().unwrap();
    let mesh = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n\
        $PhysicalNames\n1\n1 1 \"wall\"\n$EndPhysicalNames\n\
        $Nodes\n6\n1 0 0 0\n2 1 0 0\n3 2 0 0\n4 0 1 0\n5 1 1 0\n6 2 1 0\n$EndNodes\n\
        $Elements\n3\n1 1 1 1 1 4\n2 3 1 2 1 2 5 4\n3 3 1 2 2 3 6 5\n$EndElements\n";
    std::fs::write(directory.path().join("plate.msh"), mesh).unwrap();
    let path = directory.path().display().to_string();
    (directory, move |command| command.replace("DIR", &path))
}

#[test]
fn mesh_measures_the_cells_and_each_group() {
    let (_directory, placed) = plate();
    let row = &objects(&placed("mesh DIR/plate.msh"))[0];
    assert!(row["cells"] == 2 && (number(row, "measure") - 2.0).abs() < 1e-14);
    assert_eq!(row["pieces"], 1);
    for (group, (name, dimension)) in [("wall", 1), ("", 2)].into_iter().enumerate() {
        let group = &row["groups"][group];
        assert!(group["name"] == name && group["dim"] == dimension && group["tag"] == dimension);
        assert!((number(group, "measure") - f64::from(dimension)).abs() < 1e-14);
    }
}

/// Each problem is −u″ = f along x with u(0) = u′(2) = 0, whose work is 8 f² / 3.
#[test]
fn solve_finds_the_work_of_a_bar_and_writes_its_files() {
    let (directory, placed) = plate();
    for (problem, dofs, force, tolerance) in [
        ("poisson --output DIR/u.vtu", 45, 1.0, 1e-12),
        ("elasticity --load -3,0 --poisson-ratio 0 --plot DIR/u.png", 90, 3.0, 1e-12),
        ("neo-hookean --load 1e-4,0 --poisson-ratio 0 --steps 2", 90, 1e-4, 1e-4),
    ] {
        let command = format!("solve {problem} DIR/plate.msh --order 2 --fixed wall --refine 1");
        let row = &objects(&placed(&command))[0];
        assert_eq!([&row["cells"], &row["dofs"]], [8, dofs]);
        assert!(
            (number(row, "work") * 3.0 / (8.0 * force * force) - 1.0).abs() < tolerance,
            "{row}"
        );
        assert!(number(row, "iterations") > 0.0 && number(row, "seconds") > 0.0);
    }
    for (file, start) in [("u.vtu", &b"<?xml"[..]), ("u.png", b"\x89PNG")] {
        assert!(std::fs::read(directory.path().join(file)).unwrap().starts_with(start));
    }
}

#[test]
fn solve_names_what_is_wrong_with_a_problem() {
    let (_directory, placed) = plate();
    for (arguments, status, words) in [
        ("poisson", 2, "nothing is fixed"),
        ("poisson --fixed wall --young 5", 2, "--young is for solids"),
        ("elasticity --fixed wall --load 1,0 --steps 2", 2, "--steps is for neo-hookean"),
        ("elasticity --fixed wall --load 1 --load 0", 2, "multiple times"),
        ("poisson --fixed wall --output DIR/new/", 1, "it is a directory"),
        ("poisson --fixed wal", 1, "did you mean `wall`"),
        ("poisson --fixed wall --refine 20", 1, "limit"),
        ("poisson --fixed wall --solver iterative --max-iterations 1", 1, "raise --max-iterations"),
        ("poisson --fixed wall --output DIR/absent/u.vtu", 1, "does not exist"),
        ("poisson --fixed wall --output DIR/plate.msh", 1, "it is the mesh"),
        ("poisson --fixed wall --output DIR/u.vtk", 2, "end its name in .vtu"),
        ("poisson --fixed wall --output DIR/u --plot DIR/u", 2, "both name it"),
        ("elasticity --fixed wall", 2, "--load 0,-1"),
        ("elasticity --fixed wall --load 0,nan", 2, "finite"),
        ("poisson --fixed wall --order 0", 2, "order from 1 to"),
        ("poisson --fixed wall --rtol 0", 2, "above 0"),
    ] {
        let output = run(&placed(&format!("solve {arguments} DIR/plate.msh --json")));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{message}");
        assert!(message.contains(words), "{arguments}: {message}");
    }
}

/// Some quarters of a square tube around the z axis, each one hexahedron, with their feet in group 1.
fn tube(quarters: usize) -> String {
    let rays = (quarters + 1).min(4);
    let mut text = format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{}\n", 4 * rays);
    for (ray, [x, y]) in [[1, 0], [0, 1], [-1, 0], [0, -1]].into_iter().take(rays).enumerate() {
        for (at, [radius, z]) in [[1, 0], [2, 0], [1, 1], [2, 1]].into_iter().enumerate() {
            text += &format!("{} {} {} {z}\n", 4 * ray + at + 1, radius * x, radius * y);
        }
    }
    text += &format!("$EndNodes\n$Elements\n{}\n", 2 * quarters);
    for quarter in 0..quarters {
        let [a, b] = [quarter, (quarter + 1) % 4].map(|ray| 4 * ray + 1);
        let [foot, top] =
            [0, 2].map(|up| format!("{} {} {} {}", a + up, a + up + 1, b + up + 1, b + up));
        text +=
            &format!("{} 3 1 1 {foot}\n{} 5 1 2 {foot} {top}\n", 2 * quarter + 1, 2 * quarter + 2);
    }
    text += "$EndElements\n";
    if quarters == 1 {
        text += "$Periodic\n1\n2 2 1\n4\n5 1\n6 2\n7 3\n8 4\n$EndPeriodic\n";
    }
    text
}

#[test]
fn a_periodic_quarter_of_a_solid_does_a_quarter_of_the_work() {
    let (directory, placed) = plate();
    std::fs::write(directory.path().join("whole.msh"), tube(4)).unwrap();
    std::fs::write(directory.path().join("quarter.msh"), tube(1)).unwrap();
    for problem in [
        "poisson",
        "elasticity --load 0,0,-1 --solver direct",
        "elasticity --load 0,0,-1 --solver iterative --output DIR/u.vtu",
        "neo-hookean --load 0,0,-0.1",
    ] {
        let [whole, quarter] = ["whole.msh", "quarter.msh --periodic"].map(|mesh| {
            let command = format!("solve {problem} DIR/{mesh} --fixed 1 --order 2 --refine 1");
            number(&objects(&placed(&command))[0], "work")
        });
        assert!((4.0 * quarter / whole - 1.0).abs() < 1e-8, "{problem}: {quarter} of {whole}");
    }
}

#[test]
fn each_kind_of_solver_finds_the_same_work_and_is_named() {
    let (_directory, placed) = plate();
    let command = "solve poisson DIR/plate.msh --order 2 --fixed wall --refine 2";
    let [default, auto, direct, iterative] =
        ["", " --solver auto", " --solver direct", " --solver iterative"].map(|choice| {
            let row = &objects(&placed(&format!("{command}{choice}")))[0];
            assert!((number(row, "work") * 3.0 / 8.0 - 1.0).abs() < 1e-9, "{row}");
            row["solver"].as_str().expect("the solver is named").to_owned()
        });
    // So small a problem is factored.
    assert_eq!([&default, &auto], [&direct; 2]);
    assert!(direct.contains("Cholesky") && !direct.contains("multigrid"), "{direct}");
    assert!(iterative.contains("multigrid") && !iterative.contains("Cholesky"), "{iterative}");
    assert!(text(&placed(&format!("{command} --solver iterative"))).contains(&iterative));
    assert_eq!(run(&placed(&format!("{command} --solver best"))).status.code(), Some(2));
}

#[test]
fn names_reach_json_as_text() {
    let (directory, placed) = plate();
    let path = directory.path().join("plate.msh");
    let name = "é \"a\" \\n\u{1b}[2J</class>";
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("wall", name)).unwrap();
    assert_eq!(objects(&placed("mesh DIR/plate.msh"))[0]["groups"][0]["name"], name);
    assert!(!text(&placed("mesh DIR/plate.msh")).contains('\u{1b}'));
}

/// Runs the tool under the limit that these flags of `ulimit` set.
#[cfg(target_os = "linux")]
fn run_limited(limit: &str, arguments: &str) -> Output {
    Command::new("sh")
        .args(["-c", &format!("ulimit -c 0 && ulimit {limit} && exec \"$@\""), "sh"])
        .arg(env!("CARGO_BIN_EXE_quadrille"))
        .args(arguments.split(' '))
        .env_remove("QUADRILLE_BACKEND")
        .output()
        .expect("the shell starts")
}

#[test]
#[cfg(target_os = "linux")]
fn in_two_gibibytes_bad_input_is_one_message() {
    let (directory, placed) = plate();
    let refuses = |command: &str, words: &str| {
        let output = run_limited("-v 2097152", &placed(command));
        let message = String::from_utf8_lossy(&output.stderr);
        let is_one = match output.status.code() {
            Some(1) => message.lines().count() == 1,
            status => status == Some(2) && message.contains("--help"),
        };
        assert!(is_one && message.contains(words), "{command}: {}, {message}", output.status);
    };
    refuses("solve poisson DIR/plate.msh --fixed wall --order 0", "order from 1 to 32");
    refuses("solve poisson DIR/plate.msh --fixed wall --order 5000", "order from 1 to 32");
    refuses("solve poisson DIR/plate.msh --fixed wall --refine 12", "unknowns are too many");
    refuses("solve poisson DIR/plate.msh --fixed wall --refine 15", "limit of 2147483647");
    refuses("bakeoff --dofs 1e13", "limit");

    let good = std::fs::read_to_string(directory.path().join("plate.msh")).unwrap();
    let refuses_file = |text: &str, words: &str| {
        std::fs::write(directory.path().join("bad.msh"), text).unwrap();
        refuses("solve poisson DIR/bad.msh --fixed wall", words);
    };
    for end in 0..good.len() - 1 {
        refuses_file(&good[..end], "bad.msh");
    }
    refuses_file(&good.replace("\n6\n", "\n100000000000\n"), "line 9: the number of nodes is 1");
    refuses_file(&good.replace("5 1 1 0", "5 1 nan 0"), "line 14: a node has the coordinate NaN");
    refuses_file(&good.replace("3 6 5", "3 6 9"), "line 21: element 3 uses node 9");

    // Every count here is true, but each of n lines is in each of n groups.
    let n = 20_000;
    let tags: String = (1..=n).map(|tag| format!(" {tag}")).collect();
    let lines: String = (1..=n).map(|tag| format!("{tag} 1 2\n")).collect();
    let crowded = format!(
        "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n\
         $Entities\n0 1 0 0\n1 0 0 0 1 0 0 {n}{tags} 0\n$EndEntities\n\
         $Nodes\n1 2 1 2\n1 1 0 2\n1\n2\n0 0 0\n1 0 0\n$EndNodes\n\
         $Elements\n1 {n} 1 {n}\n1 1 1 {n}\n{lines}$EndElements\n"
    );
    refuses_file(&crowded, "bad.msh: cannot allocate");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_is_killed_while_it_writes_leaves_the_old_file() {
    let (directory, placed) = plate();
    let path = directory.path().join("u.vtu");
    std::fs::write(&path, "old").unwrap();
    // The system ends a process whose file outgrows this limit.
    let command = "solve poisson DIR/plate.msh --fixed wall --refine 2 --output DIR/u.vtu";
    let output = run_limited("-f 1", &placed(command));
    assert!(!output.status.success(), "{output:?}");
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    text(&placed(command));
    assert!(std::fs::read(&path).unwrap().ends_with(b"</VTKFile>\n"));
}
