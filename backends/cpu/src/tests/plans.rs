//! Plans: random forests of sweeps, over every kind of restriction.

use fastrand::Rng;
use quadrille_device::ir::{Binary, Builder, Failure, Function, Type, Unary};
use quadrille_device::plugin::{
    Access, Argument, Device, Evaluation, Input, Kernel, Launch, Nodal, Output, Plan, Step, Table,
};
use quadrille_device::{Layout, Restriction};

use super::{ISAS, devices, noise, run};
use crate::batches::Batches;
use crate::reference::plan::PlanLoops;

fn random_table(rng: &mut Rng, rows: usize, columns: usize) -> Table {
    let parity = [0.0, 1.0, -1.0][rng.usize(..3)];
    let scale = (columns as f64).sqrt();
    let plain = Table::from_fn(rows, columns, |_, _| (rng.f64() - 0.5) / scale);
    Table::from_fn(rows, columns, |i, j| {
        plain[(i, j)] + parity * plain[(rows - 1 - i, columns - 1 - j)]
    })
}

/// An evaluation, and the number of nodes that it needs.
fn random_evaluation(rng: &mut Rng, points: [usize; 3]) -> (Evaluation, usize) {
    let mut evaluation = Evaluation::default();
    let mut first = rng.usize(..5) / 4;
    for _ in 0..1 + rng.usize(..5) / 4 {
        let is_collocated = rng.usize(..4) == 0;
        let mut shape =
            points.map(|q| if is_collocated || q == 1 { q } else { rng.usize(1..q + 3) });
        if rng.usize(..8) == 0 {
            shape[rng.usize(..3)] = rng.usize(17..50);
        }
        let root = evaluation.intern(Step::Nodes { first, shape });
        first += shape.iter().product::<usize>();
        for _ in 0..rng.usize(1..4) {
            let mut step = rng.usize(root..evaluation.steps.len());
            let mut directions = [0, 1, 2];
            if rng.usize(..3) == 0 {
                rng.shuffle(&mut directions);
            }
            for direction in directions {
                let columns = evaluation.shape(step)[direction];
                if columns != points[direction] || rng.usize(..3) == 0 {
                    let table = random_table(rng, points[direction], columns);
                    step = evaluation.intern(Step::Sweep { source: step, direction, table });
                }
            }
            evaluation.channels.push(step);
        }
    }
    (evaluation, first + rng.usize(..5) / 4)
}

fn random_restriction(rng: &mut Rng, elements: usize, nodes: usize, line: usize) -> Restriction {
    let components = [1, 1, 2, 3, 5][rng.usize(..5)];
    let count = nodes * (1 + elements / 2) + line;
    let layout = if rng.bool() {
        Layout::blocked(count, components)
    } else {
        Layout::interleaved(count, components)
    };
    let kind = rng.usize(..7);
    let mut latest = 0;
    let offset = |index: usize| {
        let continues = kind < 2 && !(index % nodes).is_multiple_of(line);
        latest = if continues { latest + 1 } else { rng.u32(..(count - line) as u32) };
        if kind == 2 && rng.usize(..4) == 0 { Restriction::ABSENT } else { latest }
    };
    let offsets: Vec<_> = (0..elements * nodes).map(offset).collect();
    let restriction = match kind {
        5 => Restriction::elementwise(elements, nodes, components),
        6 => Restriction::strided(elements, nodes, nodes / 2, layout),
        _ => Restriction::new(offsets, nodes, layout),
    }
    .unwrap();
    let row = |rng: &mut Rng, n: usize| {
        [rng.i8(-2..3) * i8::from(n > 0), rng.i8(-2..3), rng.i8(-2..3) * i8::from(n + 1 < nodes)]
    };
    match rng.usize(..6) {
        0 => restriction
            .with_flips(&(0..elements * nodes).map(|_| rng.bool()).collect::<Vec<_>>())
            .unwrap(),
        1 => restriction
            .with_tridiagonal((0..elements * nodes).map(|n| row(rng, n % nodes)).collect())
            .unwrap(),
        _ => restriction,
    }
}

fn random_nodal(rng: &mut Rng, argument: usize, elements: usize, points: [usize; 3]) -> Nodal {
    let (evaluation, nodes) = random_evaluation(rng, points);
    let restriction = random_restriction(rng, elements, nodes, evaluation.shape(0)[0]);
    Nodal::new(argument, restriction, evaluation)
}

/// Sums of products, which are as well conditioned as the sweeps. It fails where its first input is below `floor`.
fn smooth_function(rng: &mut Rng, inputs: usize, outputs: usize, floor: Option<f64>) -> Function {
    let mut builder = Builder::new("smooth");
    let x: Vec<_> = (0..inputs).map(|_| builder.input("x", Type::Float)).collect();
    let terms = [1, 2, 3, 12][rng.usize(..4)];
    for _ in 0..outputs {
        let sum = match rng.usize(..10) {
            0 => builder.float(0.0),
            1 => x[rng.usize(..inputs)],
            _ => builder.dot((0..terms).map(|_| (x[rng.usize(..inputs)], x[rng.usize(..inputs)]))),
        };
        builder.output("y", sum);
    }
    if let Some(floor) = floor {
        let size = builder.unary(Unary::Abs, x[0]);
        let floor = builder.float(floor);
        let zero = builder.int(0);
        let is_bad = builder.binary(Binary::Lt, size, floor);
        let code = builder.failure(Failure { function: "smooth".into(), message: "small".into() });
        let status = builder.select(is_bad, code, zero);
        builder.fail_on(Some(status));
    }
    builder.finish()
}

/// Input `k` has argument `k`, and its prescribed values 4 + `k`. The outputs have arguments from 8 on.
fn random_plan(rng: &mut Rng, elements: usize, floor: Option<f64>) -> Plan {
    let points = match rng.usize(..6) {
        0 => [rng.usize(1..60), 1, 1],
        1 => [rng.usize(1..12), rng.usize(1..8), 1],
        _ => [0; 3].map(|_| rng.usize(1..6)),
    };
    let input = |rng: &mut Rng, argument: usize| match (argument, rng.usize(..5)) {
        (0, _) | (_, 0 | 1) => {
            let prescribed = rng.bool().then_some(4 + argument);
            let mut nodal = random_nodal(rng, argument, elements, points);
            nodal.prescribed = prescribed;
            Input::Nodal(nodal)
        }
        (_, 2) => Input::Points { argument, components: rng.usize(1..4) },
        (_, 3) => Input::Element { argument, components: rng.usize(1..4) },
        _ => {
            let direction = rng.usize(..3);
            Input::Axis { direction, values: noise(rng, points[direction]).into() }
        }
    };
    let inputs: Vec<_> = (0..rng.usize(1..5)).map(|argument| input(rng, argument)).collect();
    let output = |rng: &mut Rng, argument| match (rng.usize(..5), &inputs[0]) {
        (0, _) => Output::Points { argument, components: rng.usize(1..4) },
        (1 | 2, Input::Nodal(own)) => {
            Output::Nodal(Nodal::new(11, own.restriction.clone(), own.evaluation.clone()))
        }
        _ => Output::Nodal(random_nodal(rng, argument, elements, points)),
    };
    let outputs: Vec<_> = (8..rng.usize(9..12)).map(|argument| output(rng, argument)).collect();
    let scalars =
        (inputs.iter().map(Input::scalars).sum(), outputs.iter().map(Output::scalars).sum());
    Plan::new(elements, points, inputs, outputs, smooth_function(rng, scalars.0, scalars.1, floor))
}

fn random_vectors(rng: &mut Rng, plan: &Plan, device: &dyn Device) -> Vec<(Vec<f64>, Access)> {
    let mut lens = [0; 12];
    let stored = |points, components| device.point_layout(points, components).len(plan.elements);
    for (index, input) in plan.inputs.iter().enumerate() {
        lens[index] = match *input {
            Input::Nodal(ref nodal) => nodal.restriction.vector_len(),
            Input::Points { components, .. } => stored(plan.points, components),
            Input::Element { components, .. } => stored([1; 3], components),
            Input::Axis { .. } => 0,
        };
        lens[4 + index] = lens[index];
    }
    for output in &plan.outputs {
        match *output {
            Output::Nodal(ref nodal) => lens[nodal.argument] = nodal.restriction.vector_len(),
            Output::Points { argument, components } => {
                lens[argument] = stored(plan.points, components)
            }
        }
    }
    let vector = |(index, len)| {
        let access = if index < 8 {
            Access::Read
        } else {
            [Access::Overwrite, Access::Update][rng.usize(..2)]
        };
        (noise(rng, len), access)
    };
    lens.into_iter().enumerate().map(vector).collect()
}

fn assert_agrees(
    plan: &Plan,
    device: &dyn Device,
    kernel: &mut dyn Kernel,
    rng: &mut Rng,
    what: &str,
) {
    let mut found = random_vectors(rng, plan, device);
    let mut expected = found.clone();
    let fault = run(&mut PlanLoops::new(plan, device), &mut expected, &[], 0);
    assert_eq!(run(kernel, &mut found, &[], 0), fault, "{what}");
    for (argument, ((found, _), (expected, _))) in
        found.iter().zip(&expected).enumerate().filter(|_| fault.is_none())
    {
        let is_stored = |output: &Output| matches!(*output, Output::Points { argument: other, .. } if other == argument);
        let layout = plan
            .outputs
            .iter()
            .find(|output| is_stored(output))
            .map(|output| device.point_layout(plan.points, output.scalars()));
        let is_padding = |entry: usize| {
            layout.is_some_and(|l| {
                entry / l.group_stride * l.lanes + entry % l.lanes >= plan.elements
            })
        };
        let scale = expected.iter().fold(1.0, |scale: f64, x| scale.max(x.abs()));
        for entry in (0..found.len()).filter(|&entry| !is_padding(entry)) {
            let found = found[entry];
            let expected = expected[entry];
            assert!(
                (found - expected).abs() < 1e-13 * scale,
                "{what}, vector {argument}, entry {entry}: {found}, not {expected}"
            );
        }
    }
}

#[test]
fn random_plans_agree_with_plain_loops() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let elements = [0, 1, 3, 8, 11, 17][rng.usize(..6)];
        let plan = random_plan(rng, elements, (seed % 5 == 0).then_some(0.003));
        for device in devices(seed % 7 == 0, 1) {
            let mut kernel = device.compile_plan(&plan).unwrap();
            for _ in 0..1 + usize::from(seed % 4 == 0) {
                assert_agrees(&plan, &device, &mut *kernel, rng, &format!("seed {seed}"));
            }
        }
    }
}

#[test]
fn plans_encode_for_every_instruction_set_on_any_host() {
    for (seed, isa) in (0..12).flat_map(|seed| ISAS.map(|isa| (seed, isa))) {
        let plan = random_plan(&mut Rng::with_seed(seed), 11, None);
        let target = isa.target(false);
        let batches = Batches::new(&plan, target.lanes, 1);
        let mut program = crate::lower::plan::lower(&plan, &batches, &[true; 3], target).unwrap();
        let listing = crate::x86::listing(&crate::x86::generate(&mut program, isa));
        assert!(listing.contains("ret") && !listing.contains("bad"), "seed {seed}");
    }
}

/// A plan on enough elements for threads and prefetching, each sharing nodes with others up to `reach` away.
fn large_plan(rng: &mut Rng, reach: usize, floor: Option<f64>) -> Plan {
    let elements = 12_001;
    let points = [3, 3, 1];
    let offsets: Vec<_> =
        (0..elements * 4).map(|index| (index + rng.usize(..4 * reach)) as u32).collect();
    let restriction =
        Restriction::new(offsets, 4, Layout::scalar(4 * (elements + reach) + 1)).unwrap();
    let mut evaluation = Evaluation { channels: vec![2], ..Evaluation::identity([2, 2, 1]) };
    for direction in 0..2 {
        evaluation.steps.push(Step::Sweep {
            source: direction,
            direction,
            table: random_table(rng, 3, 2),
        });
    }
    let nodal = |argument| Nodal::new(argument, restriction.clone(), evaluation.clone());
    let inputs = vec![Input::Nodal(nodal(0)), Input::Points { argument: 1, components: 1 }];
    let outputs = vec![Output::Nodal(nodal(8))];
    Plan::new(elements, points, inputs, outputs, smooth_function(rng, 2, 1, floor))
}

#[test]
fn results_and_failures_do_not_depend_on_the_number_of_threads() {
    for (seed, reach, floor) in [(1, 10, None), (2, 5000, None), (3, 10, Some(3e-5))] {
        let rng = &mut Rng::with_seed(seed);
        let plan = large_plan(rng, reach, floor);
        for (index, device) in devices(false, 7).iter().enumerate() {
            assert_agrees(
                &plan,
                device,
                &mut *device.compile_plan(&plan).unwrap(),
                rng,
                "7 threads",
            );
            let mut vectors = random_vectors(rng, &plan, device);
            vectors[8].1 = Access::Overwrite;
            let [one, two, seven] = [1, 2, 7].map(|threads| {
                let mut vectors = vectors.clone();
                let fault = run(
                    &mut *devices(false, threads)[index].compile_plan(&plan).unwrap(),
                    &mut vectors,
                    &[],
                    0,
                );
                (vectors.swap_remove(8).0, fault)
            });
            assert!(
                one == two && one == seven && one.1.is_some() == floor.is_some(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn patches_leave_room_for_many_threads_however_elements_are_ordered() {
    for reach in [10, 5000] {
        let plan = large_plan(&mut Rng::with_seed(1), reach, None);
        let patches = Batches::new(&plan, 4, 1 << 15).patches;
        let mut depths = vec![0; patches.waits.len()];
        for &patch in &patches.by_colour {
            depths[patch] =
                1 + patches.waits[patch].iter().map(|&earlier| depths[earlier]).max().unwrap_or(0);
        }
        assert!(depths.len() >= 16 * depths.iter().max().unwrap(), "reach {reach}");
    }
    assert_eq!(
        Batches::new(&random_plan(&mut Rng::with_seed(1), 40, None), 4, 1000).patches.waits.len(),
        1
    );
}

#[cfg(target_os = "linux")]
#[test]
fn entries_beyond_32_bits_are_reached() {
    // Only the pages that are touched take memory.
    let stride = 1 << 32;
    let mut options = memmap2::MmapOptions::new();
    let Ok(mut pages) = options.len((stride + 2) * 8).no_reserve_swap().map_anon() else {
        return eprintln!("skipped: the system does not grant 34 GB of addresses");
    };
    for (entry, value) in [(0, 1.0), (1, 2.0), (stride, 3.0), (stride + 1, 4.0_f64)] {
        pages[entry * 8..][..8].copy_from_slice(&value.to_ne_bytes());
    }
    let far_nodes = Restriction::new([1, 0], 1, Layout::strided(stride + 2, 2, stride, 1));
    let far_components = Restriction::new([1, 0], 1, Layout::strided(stride + 2, 2, 1, stride));
    for (restriction, expected) in [(far_nodes, [34.0, 12.0]), (far_components, [24.0, 13.0])] {
        let restriction = restriction.unwrap();
        let evaluation = Evaluation::identity([1; 3]);
        let inputs = vec![Input::Nodal(Nodal::new(0, restriction, evaluation))];
        let function = super::formula(2, |builder, x| {
            let ten = builder.float(10.0);
            builder.mul_add(x[0], ten, x[1])
        });
        let outputs = vec![Output::Points { argument: 1, components: 1 }];
        let plan = Plan::new(2, [1; 3], inputs, outputs, function);
        for device in devices(false, 1) {
            let mut found = [0.0; 8];
            let arguments = [
                Argument::new(pages.as_mut_ptr().cast(), stride + 2, Access::Read),
                Argument::new(found.as_mut_ptr(), found.len(), Access::Overwrite),
            ];
            let launch = Launch::new(&arguments, &[], 0);
            // SAFETY: both vectors are ours, and as long as the plan needs.
            unsafe { device.compile_plan(&plan).unwrap().run(&launch) }.unwrap();
            assert_eq!(found[..2], expected);
        }
    }
}
