//! The pool, exhaustion, and leaks.

use std::time::Duration;

use quadrille::gpu::{Gpu, Statistics};
use quadrille::{Error, Vector};

use crate::harness::{Outcome, assert_refused, skip};
use crate::problem::{Problem, root, roots};
use crate::stand_in::{self, Vendor};

for_each_vendor!(
    the_pool_reuses_blocks_up_to_its_cap,
    exhausting_memory_is_an_error_to_recover_from,
    cycles_of_create_apply_and_drop_leave_memory_flat,
    closing_reports_what_was_leaked,
);

fn the_pool_reuses_blocks_up_to_its_cap(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor, "gen:pool_bytes=10K");
    let zeros = |len| Vector::zeros(gpu.backend(), len);
    drop([zeros(1024)?, zeros(1024)?]);
    assert_eq!((gpu.statistics().idle_bytes, gpu.statistics().peak_bytes), (8192, 16384));
    let hit = |len| zeros(len).map(|_| gpu.statistics().pool_hits);
    assert_eq!([hit(1024)?, hit(1000)?, hit(1025)?, hit(512)?], [1, 2, 2, 2]);
    // The newest block stays, unless it could never fit.
    assert_eq!([hit(2000)?, hit(512)?], [2, 3]);
    gpu.release_idle_memory();
    assert_eq!((gpu.statistics().idle_bytes, gpu.statistics().live_bytes), (0, 0));
    Ok(())
}

fn exhausting_memory_is_an_error_to_recover_from(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut problem = Problem::new(gpu.backend())?;
    let bytes = gpu.free_bytes()? / 9 * 2;
    // SAFETY: nothing reads them.
    let take = |bytes| unsafe { gpu.uninitialized_buffer::<u8>(bytes) };
    let mut held = vec![take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?];
    assert!(matches!(take(bytes), Err(Error::OutOfMemory { .. })));
    assert_refused(Vector::zeros(gpu.backend(), 1 << 50), &["cannot allocate", &gpu.device().name]);
    // The pool keeps this block, which is too small for the next request, and must give it up.
    held.pop();
    assert!(gpu.statistics().idle_bytes >= bytes);
    held.push(take(bytes / 4 * 5)?);
    assert_eq!(gpu.statistics().idle_bytes, 0);
    assert_eq!(problem.energy()?, 20.0);
    Ok(())
}

fn cycles_of_create_apply_and_drop_leave_memory_flat(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let cycle = |number: usize| -> Outcome {
        let x = Vector::zeros(gpu.backend(), 1000 + number % 100)?;
        let mut y = Vector::zeros(gpu.backend(), x.len())?;
        roots(gpu.backend())?.apply(root::Vectors { x: &x, out: &mut y })?;
        if number.is_multiple_of(100) {
            assert_eq!(Problem::new(gpu.backend())?.energy()?, 20.0);
        }
        Ok(())
    };
    // The stand-in counts every object, so that a few cycles show what a real driver's pages would hide.
    let ours = || {
        let Statistics { live_buffers, live_bytes, idle_bytes, .. } = gpu.statistics();
        (live_buffers, live_bytes, idle_bytes, (!vendor.has_hardware()).then(stand_in::counts))
    };
    let cycles = if vendor.has_hardware() { 10_000 } else { 200 };
    (0..100).try_for_each(cycle)?;
    // The driver's figure counts other processes too. A leak would lower it in every round.
    let mut changes = Vec::new();
    for _ in 0..3 {
        let before = ours();
        let free = gpu.free_bytes()?;
        (0..cycles).try_for_each(cycle)?;
        assert_eq!(ours(), before);
        match gpu.free_bytes()?.wrapping_sub(free) as isize {
            0 => return Ok(()),
            change => changes.push(change),
        }
    }
    assert!(is_shared(&gpu)?, "the device's free memory changed by {changes:?} bytes");
    skip(&"another process is using the device, so only this one's own counts were checked");
    Ok(())
}

/// Whether the device's free memory changes while this process rests.
fn is_shared(gpu: &Gpu) -> Outcome<bool> {
    let free = gpu.free_bytes()?;
    for _ in 0..1000 {
        std::thread::sleep(Duration::from_millis(10));
        if gpu.free_bytes()? != free {
            return Ok(true);
        }
    }
    Ok(false)
}

fn closing_reports_what_was_leaked(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    assert_eq!(Problem::new(gpu.backend())?.energy()?, 20.0);
    gpu.close()?;
    let gpu = gpu!(vendor);
    let _outliving = Vector::zeros(gpu.backend(), 100)?;
    assert_refused(gpu.close(), &["800 bytes in 1 buffers"]);
    Ok(())
}
