//! The table from host ranges to their device copies.

use quadrille::Vector;
use quadrille::gpu::Mirrors;

use crate::harness::{Outcome, assert_refused};
use crate::stand_in::Vendor;

for_each_vendor!(
    a_range_stays_mapped_until_its_last_reference_goes,
    only_what_is_asked_for_is_copied,
    overlapping_uses_are_refused,
    a_mirror_receives_the_last_values_of_its_vector,
    threads_share_one_table,
);

fn a_range_stays_mapped_until_its_last_reference_goes(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mirrors = Mirrors::new(&gpu);
    let values = [0_i32; 10];
    let whole = mirrors.map(&values[..8])?;
    let part = mirrors.map(&values[3..5])?;
    assert_eq!(part.as_ptr::<i32>(), whole.as_ptr::<i32>().wrapping_add(3));
    assert_eq!(gpu.statistics().live_buffers, 1);
    assert_refused(mirrors.map(&values[6..]), &["only partly"]);
    assert_refused(mirrors.find(&values[8..]), &["no mirror"]);
    drop(whole);
    mirrors.update_device(&values[..8])?;
    drop(part);
    assert_refused(mirrors.update_device(&values[..8]), &["no mirror"]);
    assert_eq!(gpu.statistics().live_buffers, 0);
    Ok(())
}

fn only_what_is_asked_for_is_copied(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mirrors = Mirrors::new(&gpu);
    let mut values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let _mapped = mirrors.map(&values)?;
    mirrors.update_device(&values[..5])?;
    mirrors.with_vectors([&values[..3], &values[3..]], |[x, y]| y.axpy(10.0, x))?;
    assert_eq!(values[4], 5.0);
    mirrors.update_host(&mut values[4..])?;
    assert_eq!(values, [1.0, 2.0, 3.0, 4.0, 25.0, 30.0]);
    let counts = gpu.statistics();
    assert_eq!((counts.uploads, counts.uploaded_bytes), (1, 40));
    assert_eq!((counts.downloads, counts.downloaded_bytes), (1, 16));
    Ok(())
}

fn overlapping_uses_are_refused(vendor: Vendor) -> Outcome {
    let mirrors = Mirrors::new(&gpu!(vendor));
    let values = [0.0; 4];
    let _mapped = mirrors.map(&values)?;
    let aliased = mirrors.with_vectors([&values[..3], &values[1..]], |[x, y]| y.axpy(1.0, x));
    assert_refused(aliased, &["already in use"]);
    let updated = mirrors.with_vectors([&values[..3]], |_| mirrors.update_device(&values[2..]));
    assert_refused(updated, &["already in use"]);
    Ok(mirrors
        .with_vectors([&values[..3], &values[1..1]], |_| mirrors.update_device(&values[3..]))?)
}

fn a_mirror_receives_the_last_values_of_its_vector(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mirrors = Mirrors::new(&gpu);
    let mut values = [1.0, 2.0, 3.0, 4.0];
    let mapped = mirrors.map(&values)?;
    mirrors.update_device(&values)?;
    let mut outside = Vector::from_slice(gpu.backend(), &[9.0])?;
    let escape = mirrors.with_vectors([&values[2..3]], |[c]| {
        std::mem::swap(c, &mut outside);
        c.check()
    });
    assert_refused(escape, &["moved out", "`copy_from`"]);
    assert_eq!(outside.to_vec()?, [3.0]);
    assert_refused(mirrors.update_host(&mut values), &["already in use"]);
    drop(outside);
    mirrors.with_vectors([0, 1, 2, 3].map(|i| &values[i..=i]), |[a, b, c, d]| {
        std::mem::swap(a, b);
        *c = Vector::from_slice(gpu.backend(), &[9.0])?;
        d.write().map(|mut view| view[0] = 8.0)
    })?;
    mirrors.update_host(&mut values)?;
    assert_eq!(values, [2.0, 1.0, 9.0, 8.0]);
    drop(mapped);
    assert_eq!(gpu.statistics().live_buffers, 0);
    Ok(())
}

fn threads_share_one_table(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mirrors = &Mirrors::new(&gpu);
    let mut values = Vec::from_iter((0..64).map(f64::from));
    let _mapped = mirrors.map(&values)?;
    std::thread::scope(|scope| {
        for part in values.chunks_mut(8) {
            scope.spawn(move || {
                let _mapped = mirrors.map(part).unwrap();
                mirrors.update_device(part).unwrap();
                mirrors.with_vectors([part], |[x]| x.scale(2.0)).unwrap();
                mirrors.update_host(part).unwrap();
            });
        }
    });
    assert_eq!(values, Vec::from_iter((0..64).map(|i| f64::from(2 * i))));
    assert_eq!(gpu.statistics().allocations, 1);
    Ok(())
}
