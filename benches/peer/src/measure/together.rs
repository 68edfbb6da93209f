//! Warm calls. All the sides of a case are alive together and take turns, batch by batch, so that
//! whatever else slows the machine slows them alike.

use super::{Answer, Arguments, Context, Side};
use crate::Outcome;
use crate::ours::Prepared;
use crate::peer::Driver;
use crate::problem::Problem;
use crate::row::{Case, Row, Task};

enum Runner {
    Ours(Box<Prepared>),
    Peer(Driver),
}

impl Runner {
    fn seconds_per_call(&mut self, calls: usize) -> Outcome<f64> {
        let seconds = match self {
            Self::Ours(prepared) => prepared.run(calls),
            Self::Peer(driver) => driver.run(calls),
        };
        Ok(seconds? / calls as f64)
    }

    /// Warms up, and finds how many calls fill a batch. One call alone is mostly latency on a GPU,
    /// so the count grows until its time can be trusted.
    fn calls_in(&mut self, batch_seconds: f64) -> Outcome<usize> {
        let mut calls = 1;
        let mut seconds = self.seconds_per_call(1)?;
        while seconds * (calls as f64) < 0.1 * batch_seconds {
            calls *= 4;
            seconds = self.seconds_per_call(calls)?;
        }
        Ok((batch_seconds / seconds).ceil() as usize)
    }
}

/// Sets the cases up at once, each with its own list of idle drivers, then times one after another.
pub fn measure(
    context: &Context,
    cases: &[Case],
    idle: &mut [Vec<Driver>],
    mut record: impl FnMut(&Case, Outcome<Vec<Row>>) -> Outcome,
) -> Outcome {
    let prepared: Vec<_> = std::thread::scope(|scope| {
        let start = |(case, idle)| {
            scope.spawn(move || prepare(context, case, idle).map_err(|error| error.to_string()))
        };
        let threads: Vec<_> = cases.iter().zip(idle.iter_mut()).map(start).collect();
        threads.into_iter().map(|it| it.join().unwrap_or(Err("a thread panicked".into()))).collect()
    });
    for ((case, idle), sides) in cases.iter().zip(idle).zip(prepared) {
        let sides = sides.map_err(Into::into);
        record(case, sides.and_then(|sides| time(context.arguments, sides, idle)))?;
    }
    Ok(())
}

fn prepare(context: &Context, case: &Case, idle: &mut Vec<Driver>) -> Outcome<Vec<(Row, Runner)>> {
    let problem = Problem::new(case)?;
    let mut sides = Vec::new();
    let mut expected = Vec::new();
    let x = &problem.x;
    for resource in context.peers(case)? {
        let mut driver = match idle.iter().position(|driver| driver.resource == resource) {
            Some(index) => idle.swap_remove(index),
            None => Driver::start(&context.arguments.directory, &resource, &[])?,
        };
        let result = &driver.prepare(&problem, case.task)?.result;
        if sides.is_empty() {
            expected.clone_from(result);
        }
        let answer = Answer { x, result, expected: &expected };
        sides.push((
            context.checked_row(case, Side::peer(&resource), answer)?,
            Runner::Peer(driver),
        ));
    }
    for variant in &context.variants {
        let prepared = Prepared::new(variant, problem.clone(), case.task)?;
        let answer = Answer { x, result: &prepared.result()?, expected: &expected };
        let mut row =
            context.checked_row(case, Side::ours(&variant.resource, &variant.name), answer)?;
        if case.task == Task::Apply {
            row.traffic = Some(prepared.operator.cost()?.bytes);
        }
        sides.push((row, Runner::Ours(Box::new(prepared))));
    }
    Ok(sides)
}

fn time(
    arguments: &Arguments,
    mut sides: Vec<(Row, Runner)>,
    idle: &mut Vec<Driver>,
) -> Outcome<Vec<Row>> {
    let calls = sides.iter_mut().map(|(_, runner)| runner.calls_in(arguments.batch_seconds));
    let calls = calls.collect::<Outcome<Vec<_>>>()?;
    let mut times = vec![Vec::new(); sides.len()];
    for _ in 0..arguments.batches {
        for (((_, runner), times), &calls) in sides.iter_mut().zip(&mut times).zip(&calls) {
            times.push(runner.seconds_per_call(calls)?);
        }
    }
    let mut rows = Vec::new();
    for ((row, runner), mut times) in sides.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let cost = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0;
        rows.push(Row { cost, ..row });
        if let Runner::Peer(mut driver) = runner {
            driver.release()?;
            idle.push(driver);
        }
    }
    Ok(rows)
}
