//! Streams, events, background copies and devices.

use quadrille::gpu::{Buffer, Event, Fill, Gpu, Kernel, Mirror, Mirrors, Pinned, Transfer};
use quadrille::{
    Backend, Communicator, Layout, Norm, Operator, Pointwise, Restriction, Space, Vector,
};

use crate::harness::{Outcome, assert_refused};
use crate::launches::shift;
use crate::stand_in::Vendor;
use crate::support::{again, answer, ask, lacks_stand_in, resource, role};

for_each_vendor!(
    an_event_orders_two_streams,
    each_thread_can_have_a_stream,
    a_backend_runs_on_the_applications_stream,
    wrapped_memory_gets_what_is_written_on_the_host,
    a_background_copy_follows_earlier_work,
    dropping_things_with_work_in_flight_is_harmless,
    a_forgotten_transfer_only_leaks,
    a_fork_spans_the_same_ranks,
    a_device_is_described_and_timed,
    one_process_uses_several_devices,
    the_local_rank_chooses_the_device,
);

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Backend, Vector, Operator, Pointwise, Gpu, Kernel, Event, Mirrors, Mirror)>();
    is_shareable::<(Buffer<f32>, Pinned<f32>, Transfer<f32>)>();
};

fn an_event_orders_two_streams(vendor: Vendor) -> Outcome {
    let first = gpu!(vendor);
    let second = first.fork()?;
    assert_ne!(first.stream(), second.stream());
    let mut x = Vector::zeros(first.backend(), 1 << 16)?;
    let start = first.record()?;
    x.fill(2.0)?;
    let filled = first.record()?;
    second.wait_for(&filled)?;
    second.backend().synchronize()?;
    assert!(filled.is_done()? && !filled.duration_since(&start)?.is_zero());
    x.scale(2.0)?;
    let copy = second.import(&x)?;
    x.fill(0.0)?;
    first.backend().synchronize()?;
    assert_eq!(first.statistics().downloads + second.statistics().uploads, 0);
    assert_eq!(copy.to_vec()?, vec![4.0; 1 << 16]);
    Ok(())
}

fn each_thread_can_have_a_stream(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let sum = |backend: &Backend, value: f64| {
        let mut x = Vector::zeros(backend, 500)?;
        let ones = Vector::from_slice(backend, &[1.0; 500])?;
        for _ in 0..20 {
            x.axpy(value, &ones)?;
        }
        x.norm(Norm::One)
    };
    std::thread::scope(|scope| {
        let spawn = |thread: u8| {
            let own = if thread < 4 { gpu.fork() } else { Ok(gpu.clone()) };
            scope.spawn(move || sum(own?.backend(), thread.into()))
        };
        let threads: Vec<_> = (0..8).map(spawn).collect();
        for (index, thread) in threads.into_iter().enumerate() {
            assert_eq!(thread.join().unwrap()?, 1e4 * index as f64);
        }
        Ok(())
    })
}

fn a_backend_runs_on_the_applications_stream(vendor: Vendor) -> Outcome {
    let owner = gpu!(vendor);
    let mut memory = owner.upload(&[1.0, 2.0, 3.0])?;
    {
        // SAFETY: the stream and the memory are the owner's, which outlives this block and rests during it.
        let (guest, mut x) = unsafe {
            let guest = owner.on_stream(owner.stream())?;
            assert_refused(guest.wrap(std::ptr::null_mut(), 1), &["device address"]);
            let x = guest.wrap(memory.as_mut_ptr().add(1), 2)?;
            (guest, x)
        };
        x.scale(10.0)?;
        let counts = guest.statistics();
        assert_eq!((counts.allocations, counts.uploads, counts.downloads), (0, 0, 0));
    }
    assert_eq!(memory.to_vec()?, [1.0, 20.0, 30.0]);
    Ok(())
}

fn wrapped_memory_gets_what_is_written_on_the_host(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut memory = gpu.upload(&[1.0, 2.0])?;
    let space = Space::nodal(Restriction::new([0, 1], 1, Layout::scalar(2))?);
    // SAFETY: the memory outlives the vector, and is only read, on the same stream, while that rests.
    let mut x = unsafe { gpu.wrap(memory.as_mut_ptr(), 2)? };
    space.with_fixed(&[0])?.complete(&mut x)?;
    x.check()?;
    assert_eq!(memory.to_vec()?, [0.0, 2.0]);
    x.read_write()?[1] = 5.0;
    drop(x);
    assert_eq!(memory.to_vec()?, [0.0, 5.0]);
    Ok(())
}

fn a_background_copy_follows_earlier_work(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut host = gpu.pinned::<f64>(1000)?;
    assert_eq!(*host, [0.0; 1000]);
    host.fill(7.0);
    let upload = gpu.buffer(1000, Fill::Poison)?.start_upload(host)?;
    let mut meanwhile = Vector::zeros(gpu.backend(), 10)?;
    meanwhile.fill(1.0)?;
    let (mut buffer, host) = upload.finish()?;
    buffer.resize(500, Fill::Poison)?;
    buffer.resize(1000, Fill::Zero)?;
    let download = buffer.start_download(host)?;
    while !download.is_done()? {}
    let (buffer, host) = download.finish()?;
    assert_eq!(*host, [[7.0; 500], [0.0; 500]].concat());
    assert_refused(buffer.start_upload(gpu.pinned(3)?), &["pinned array is 3", "1000"]);
    Ok(())
}

fn dropping_things_with_work_in_flight_is_harmless(vendor: Vendor) -> Outcome {
    for variant in ["gen", "gen:pool_bytes=0"] {
        let gpu = gpu!(vendor, variant);
        let mut y = Vector::zeros(gpu.backend(), 1 << 14)?;
        for _ in 0..3 {
            let mut x = Vector::zeros(gpu.backend(), y.len())?;
            x.fill(1.0)?;
            y.axpy(1.0, &x)?;
        }
        shift(&gpu, None, &Vector::zeros(gpu.backend(), y.len())?, &mut y)?;
        drop(gpu.buffer::<f64>(y.len(), Fill::Poison)?.start_download(gpu.pinned(y.len())?)?);
        drop(gpu);
        assert_eq!(y.to_vec()?, vec![3.5; y.len()]);
    }
    Ok(())
}

fn a_forgotten_transfer_only_leaks(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if role().is_none() {
        assert_refused(Err::<(), _>(ask(&mut again("leak")?)?), &["1024 bytes in 1 buffers"]);
        return Ok(());
    }
    std::mem::forget(gpu.buffer::<f64>(128, Fill::Zero)?.start_upload(gpu.pinned(128)?)?);
    assert_eq!(gpu.upload(&[1.0; 128])?.to_vec()?, [1.0; 128]);
    answer(gpu.close().err().ok_or("no leak was reported")?)
}

fn a_fork_spans_the_same_ranks(vendor: Vendor) -> Outcome {
    let resource = gpu!(vendor).backend().resource().to_owned();
    let sums = Communicator::run_on_threads(2, |world| {
        let fork = Gpu::new(&Backend::new(&resource)?.across(world)?)?.fork()?;
        Vector::from_slice(fork.backend(), &[1.5])?.norm(Norm::One)
    });
    assert_eq!(sums.into_iter().collect::<Result<Vec<_>, _>>()?, [3.0; 2]);
    Ok(())
}

fn a_device_is_described_and_timed(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let device = gpu.device();
    assert_eq!(gpu.backend().devices()?[device.id], device);
    assert!(device.architecture.starts_with(if vendor == Vendor::Cuda { "sm_" } else { "gfx" }));
    assert!(
        device.memory_bytes >= Some(gpu.free_bytes()?)
            && device.limits.contains(&("block_threads", 1024))
    );
    let rates = gpu.bandwidth(1 << 20)?;
    assert!([rates.device, rates.upload, rates.download].iter().all(|rate| rate.is_normal()));
    let count = gpu.backend().devices()?.len();
    let beyond = Backend::new(&resource(vendor, &format!("gen:device_id={count}")));
    assert_refused(beyond, &["device_id", &format!("below {count}")]);
    Ok(())
}

fn one_process_uses_several_devices(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    let first = gpu!(vendor, "gen:device_id=0");
    let second = gpu!(vendor, "ref:device_id=1");
    assert_eq!((first.device().id, second.device().id), (0, 1));
    let mut x = Vector::from_slice(first.backend(), &[1.0, 2.0])?;
    x.scale(2.0)?;
    let mut y = second.import(&x)?;
    y.scale(3.0)?;
    x.scale(5.0)?;
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![10.0, 20.0], vec![6.0, 12.0]));
    assert_refused(first.record()?.duration_since(&second.record()?), &["different devices"]);
    Ok(())
}

fn the_local_rank_chooses_the_device(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    if let Some(variant) = role() {
        return answer(gpu!(vendor, &variant).device().id);
    }
    assert_eq!(ask(again("gen")?.env("SLURM_LOCALID", "3"))?, "1");
    assert_eq!(
        ask(again("gen")?.env("SLURM_LOCALID", "3").env("OMPI_COMM_WORLD_LOCAL_RANK", "2"))?,
        "0"
    );
    assert_eq!(ask(again("gen:device_id=0")?.env("SLURM_LOCALID", "3"))?, "0");
    Ok(())
}
