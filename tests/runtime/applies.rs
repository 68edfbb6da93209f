//! What an apply costs in compilations, allocations and transfers.

use quadrille::gpu::{Gpu, Language, Statistics};
use quadrille::{Backend, Vector};

use crate::harness::{Outcome, assert_refused};
use crate::problem::{Problem, root, roots};
use crate::stand_in::Vendor;
use crate::support::{again, answer, ask, role};

for_each_vendor!(
    a_warm_apply_allocates_and_copies_nothing,
    a_table_is_sent_only_where_it_has_changed,
    operators_share_one_copy_of_their_offsets,
    every_run_has_its_own_verdict,
    threads_that_race_to_a_first_apply_compile_once,
    tuning_changes_no_result_and_is_remembered,
    the_source_needs_no_gpu,
);

fn cost(gpu: &Gpu, work: impl FnOnce() -> quadrille::Result<()>) -> Outcome<Statistics> {
    let before = gpu.statistics();
    work()?;
    Ok(gpu.statistics().since(&before))
}

fn a_warm_apply_allocates_and_copies_nothing(vendor: Vendor) -> Outcome {
    for variant in ["gen", "ref"] {
        let gpu = gpu!(vendor, variant);
        let mut problem = Problem::new(gpu.backend())?;
        problem.apply()?;
        problem.material.write()?.scale = 3.0;
        let warm = cost(&gpu, || (0..10).try_for_each(|_| problem.apply()))?;
        let Statistics { compilations, cache_hits, allocations, uploads, downloads, .. } = warm;
        assert_eq!([compilations, cache_hits, allocations, uploads, downloads], [0; 5]);
        let settled = cost(&gpu, || problem.apply())?;
        assert_eq!(settled.launches == 1, variant == "gen");
        assert_eq!(problem.energy()?, 30.0);
    }
    Ok(())
}

fn a_table_is_sent_only_where_it_has_changed(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut problem = Problem::new(gpu.backend())?;
    assert_eq!(problem.energy()?, 20.0);
    let mut sent = |table: &[f64], energy| -> Outcome<usize> {
        problem.material.write()?.table = table.into();
        let bytes = cost(&gpu, || problem.apply())?.uploaded_bytes;
        assert_eq!(problem.energy()?, energy);
        Ok(bytes)
    };
    assert_eq!(sent(&[1.0, 10.0, 100.0], 20.0)?, 0);
    assert_eq!(sent(&[1.0, 11.0, 100.0], 22.0)?, 8);
    assert_eq!(sent(&[1.0, 12.0, 99.0], 24.0)?, 16);
    assert_eq!(sent(&[1.0, 13.0, 99.0, 5.0], 26.0)?, 32);
    assert_refused(sent(&[], 0.0), &["`diffuse` failed"]);
    assert_eq!(sent(&[1.0, 4.0], 8.0)?, 16);
    Ok(())
}

fn operators_share_one_copy_of_their_offsets(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut first = Problem::new(gpu.backend())?;
    first.apply()?;
    let second = Problem::operator(&first.space, &first.index, &first.material)?;
    let table_bytes = 24;
    assert_eq!(cost(&gpu, || second.apply(&first.x, &mut first.y))?.uploaded_bytes, table_bytes);
    Ok(())
}

fn every_run_has_its_own_verdict(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let roots = roots(gpu.backend())?;
    let vector = |values| Vector::from_slice(gpu.backend(), values);
    let good = vector(&[4.0, 9.0, 1.0])?;
    let bad = vector(&[4.0, -9.0, -1.0])?;
    let mut early = vector(&[0.0; 3])?;
    let mut late = vector(&[0.0; 3])?;
    roots.apply(root::Vectors { x: &bad, out: &mut early })?;
    let mut many =
        || (0..1100).try_for_each(|_| roots.apply(root::Vectors { x: &good, out: &mut late }));
    many()?;
    let Statistics { allocations, downloads, .. } = cost(&gpu, many)?;
    assert_eq!((allocations, downloads), (0, 0));
    assert_eq!(late.to_vec()?, [2.0, 3.0, 1.0]);
    assert_refused(early.read(), &["`root` failed at point 1", "negative"]);
    Ok(())
}

fn threads_that_race_to_a_first_apply_compile_once(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if role().is_none() {
        assert_eq!(ask(again("race")?.env("QUADRILLE_CACHE_BYTES", "0"))?, "1");
        return Ok(());
    }
    let start = std::sync::Barrier::new(16);
    let race = || -> quadrille::Result<usize> {
        start.wait();
        let own = gpu.fork()?;
        let backend = own.backend();
        let x = Vector::from_slice(backend, &[4.0])?;
        let mut y = Vector::zeros(backend, 1)?;
        roots(backend)?.apply(root::Vectors { x: &x, out: &mut y })?;
        assert_eq!(y.to_vec()?, [2.0]);
        Ok(own.statistics().compilations)
    };
    let counts = std::thread::scope(|scope| {
        [(); 16].map(|()| scope.spawn(race)).map(|it| it.join().unwrap())
    });
    answer(counts.into_iter().sum::<quadrille::Result<usize>>()?)
}

fn tuning_changes_no_result_and_is_remembered(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor, "gen:autotune=true");
    if role().is_none() {
        let cache = tempfile::tempdir()?;
        let run = || ask(again("tune")?.env("QUADRILLE_CACHE_DIR", cache.path()));
        assert_eq!(
            [run()?, run()?],
            ["tuned: true, compiled: true", "tuned: false, compiled: false"]
        );
        let both = format!("{},reproducible=true", gpu.backend().resource());
        assert_refused(Backend::new(&both), &["autotune", "reproducible"]);
        return Ok(());
    }
    let mut problem = Problem::new(gpu.backend())?;
    let mut add = || problem.operator.apply_add(&problem.x, &mut problem.y);
    let [_, second, third] = [(); 3].map(|()| cost(&gpu, &mut add).map(|counts| counts.launches));
    assert_eq!(third?, 1);
    assert!((problem.x.dot(&problem.y)? - 60.0).abs() < 1e-12);
    answer(format_args!("tuned: {}, compiled: {}", second? > 1, gpu.statistics().compilations > 0))
}

fn the_source_needs_no_gpu(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if role().is_some() {
        let mut y = Vector::zeros(gpu.backend(), 1)?;
        let x = Vector::zeros(gpu.backend(), 1)?;
        roots(gpu.backend())?.apply(root::Vectors { x: &x, out: &mut y })?;
        return answer(Problem::new(gpu.backend())?.energy()?);
    }
    let directory = tempfile::tempdir()?;
    assert_eq!(ask(again("dump")?.env("QUADRILLE_DUMP_DIR", directory.path()))?, "20");
    let read = |file: std::io::Result<std::fs::DirEntry>| std::fs::read_to_string(file?.path());
    let dumped: Vec<_> = directory.path().read_dir()?.map(read).collect::<Result<_, _>>()?;
    let language = if vendor == Vendor::Cuda { Language::Cuda } else { Language::Hip };
    let on_host = Problem::new(&Backend::new("/cpu/self/ref")?)?.operator;
    assert!(dumped.contains(&language.source(&root::qfunction()?)?));
    assert!(dumped.contains(&language.operator_source(&on_host)?[0]));
    Ok(())
}
