//! Runs a test for each vendor, alone, and lets it start itself again in a new process.

use std::cell::Cell;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use quadrille::gpu::Gpu;

use crate::harness::{self, Outcome};
use crate::stand_in::{self, Vendor};

const ROLE: &str = "QUADRILLE_TEST_ROLE";

thread_local! {
    static TEST: Cell<&'static str> = const { Cell::new("") };
}

/// Makes a test of each `fn(Vendor) -> Outcome` for each vendor.
macro_rules! for_each_vendor {
    ($($behaviour:ident),* $(,)?) => {
        $(mod $behaviour {
            use $crate::{stand_in::Vendor, support::run};

            #[test]
            fn cuda() {
                run(concat!(module_path!(), "::cuda"), || super::$behaviour(Vendor::Cuda));
            }

            #[test]
            fn hip() {
                run(concat!(module_path!(), "::hip"), || super::$behaviour(Vendor::Hip));
            }
        })*
    };
}

/// A backend of the vendor, with any options, or an early return from a test that cannot run here.
macro_rules! gpu {
    ($vendor:expr) => {
        gpu!($vendor, "gen")
    };
    ($vendor:expr, $variant:expr) => {
        match $crate::support::open($vendor, $variant)? {
            Some(gpu) => gpu,
            None => return Ok(()),
        }
    };
}

pub fn run(path: &'static str, test: impl FnOnce() -> Outcome) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    TEST.set(path.split_once("::").map_or(path, |(_, within)| within));
    test().unwrap_or_else(|error| panic!("{error}"));
}

pub fn resource(vendor: Vendor, variant: &str) -> String {
    format!("/gpu/{}/{variant}", format!("{vendor:?}").to_lowercase())
}

pub fn open(vendor: Vendor, variant: &str) -> Outcome<Option<Gpu>> {
    Ok(harness::open_exactly(&resource(vendor, variant)).as_ref().map(Gpu::new).transpose()?)
}

/// Whether a test that needs the stand-in must be skipped, which this then says.
pub fn lacks_stand_in(vendor: Vendor) -> bool {
    let lack = match vendor.has_hardware() {
        true => Err("it needs the stand-in, and this vendor has a real device"),
        false => stand_in::install(vendor),
    };
    lack.inspect_err(|reason| harness::skip(reason)).is_err()
}

/// Whether a test that reads the snapshots must be skipped, which this then says. The program may
/// have been copied to a machine that has a GPU, but no Rust and no sources.
pub fn lacks_checkout() -> bool {
    let is_away = std::env::var_os("CARGO_MANIFEST_DIR").is_none();
    if is_away {
        harness::skip(&"it reads snapshots, and so must be run by Cargo");
    }
    is_away
}

/// The part that this process plays, if a test has started it.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// A command that runs the current test again, with a [`role`].
pub fn again(role: &str) -> Outcome<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--exact", TEST.get(), "--nocapture"]).env(ROLE, role);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// Gives the process that started this one its answer.
pub fn answer(text: impl std::fmt::Display) -> Outcome {
    println!("<answer>{text}</answer>");
    Ok(())
}

/// Runs a command from [`again`], which must succeed and [`answer`].
pub fn ask(command: &mut Command) -> Outcome<String> {
    answer_of(command.spawn()?)
}

pub fn answer_of(child: std::process::Child) -> Outcome<String> {
    let output = child.wait_with_output()?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let answer = printed.split_once("<answer>").and_then(|(_, rest)| rest.split_once("</answer>"));
    match answer {
        Some((answer, _)) if output.status.success() => Ok(answer.into()),
        _ => Err(format!("the child failed with {}:\n{printed}\n{errors}", output.status).into()),
    }
}
