//! The first apply and the memory held, for which each side runs alone in a fresh process.

use std::io::{Read, stdin, stdout};
use std::process::Command;

use super::{Answer, Context, Side};
use crate::Outcome;
use crate::ours::{Prepared, Variant};
use crate::peer::{Driver, First};
use crate::pipe::{self, Process};
use crate::problem::Problem;
use crate::row::{Case, Row, Task};

fn variables(task: Task) -> &'static [(&'static str, &'static str)] {
    match task {
        // glibc then gives large blocks back to the system when they are freed.
        Task::Memory => &[("MALLOC_MMAP_THRESHOLD_", "65536")],
        // The CUDA driver's own cache of compiled kernels would make a cold start warm.
        _ => &[("CUDA_CACHE_DISABLE", "1")],
    }
}

pub fn measure(context: &Context, case: &Case) -> Outcome<Vec<Row>> {
    let problem = Problem::new(case)?;
    let mut rows = Vec::new();
    let mut expected = None;
    let mut record = |side: Side, first: First, process: &Process| -> Outcome {
        let cost = match case.task {
            Task::Memory if context.on_gpu => first.device_bytes,
            Task::Memory => process.resident_bytes()?,
            _ => first.seconds,
        };
        if cost <= 0.0 {
            return Err(
                "free device memory did not fall; is something else using the device?".into()
            );
        }
        let expected = expected.get_or_insert_with(|| first.result.clone());
        let answer = Answer { x: &problem.x, result: &first.result, expected };
        rows.push(Row { cost, ..context.checked_row(case, side, answer)? });
        Ok(())
    };
    for resource in context.peers(case)? {
        let mut driver =
            Driver::start(&context.arguments.directory, &resource, variables(case.task))?;
        record(Side::peer(&resource), driver.prepare(&problem, case.task)?, &driver.process)?;
    }
    let cached = context.on_gpu && case.task == Task::First;
    for variant in &context.variants {
        let cache = tempfile::tempdir()?;
        for state in if cached { &[", cold cache", ", warm cache"][..] } else { &[""] } {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("alone").arg(serde_json::to_string(&(case, variant))?);
            command
                .env("QUADRILLE_CACHE_DIR", cache.path())
                .envs(variables(case.task).iter().copied());
            let mut process = Process::start(variant.resource.clone(), &mut command)?;
            let first = First::receive(&mut process)?;
            // A second reply says that the copy of the result has been freed.
            process.receive()?;
            record(
                Side::ours(&variant.resource, &format!("{}{state}", variant.name)),
                first,
                &process,
            )?;
        }
    }
    Ok(rows)
}

/// Replies as the driver does, and keeps the operator until the input ends.
pub fn serve_alone(request: &str) -> Outcome {
    let (case, variant): (Case, Variant) = serde_json::from_str(request)?;
    let prepared = Prepared::new(&variant, Problem::new(&case)?, case.task)?;
    pipe::write(&mut stdout(), &[prepared.first_seconds, prepared.device_bytes() as f64])?;
    pipe::write(&mut stdout(), &prepared.result()?)?;
    pipe::write::<f64>(&mut stdout(), &[])?;
    stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
