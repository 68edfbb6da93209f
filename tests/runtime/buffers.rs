//! Typed buffers, and copies between them.

use quadrille::gpu::{Fill, Gpu, Selection};

use crate::harness::{Outcome, assert_refused};
use crate::stand_in::Vendor;

for_each_vendor!(
    a_new_buffer_holds_what_was_asked_for,
    part_of_a_buffer_is_read_and_written,
    a_buffer_grows_and_keeps_its_entries,
    selections_pack_unpack_and_stride,
    a_bad_copy_is_refused,
    a_buffer_becomes_a_vector_with_no_copy,
);

fn a_new_buffer_holds_what_was_asked_for(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let zeros = gpu.buffer::<[f64; 2]>(3, Fill::Zero)?;
    assert_eq!(zeros.to_vec()?, [[0.0; 2]; 3]);
    assert_eq!((zeros.capacity(), zeros.as_ptr().addr() % 256), (16, 0));
    assert!(gpu.buffer::<f32>(5, Fill::Poison)?.to_vec()?.iter().all(|value| value.is_nan()));
    assert!(gpu.buffer::<f64>(5, Fill::Poison)?.to_vec()?.iter().all(|value| value.is_nan()));
    assert_eq!(gpu.buffer::<i32>(2, Fill::Poison)?.to_vec()?, [-1, -1]);
    assert_eq!(gpu.buffer::<u8>(0, Fill::Zero)?.to_vec()?, []);
    assert_refused(gpu.buffer::<f64>(usize::MAX, Fill::Zero), &["cannot allocate"]);
    Ok(())
}

fn part_of_a_buffer_is_read_and_written(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut buffer = gpu.upload(&[1_i64, 2, 3, 4, 5])?;
    let mut part = [0; 3];
    buffer.write(1, &[20, 30])?;
    buffer.read(2, &mut part)?;
    assert_eq!(part, [30, 4, 5]);
    let counts = gpu.statistics();
    assert_eq!((counts.uploaded_bytes, counts.downloaded_bytes), (56, 24));
    assert_refused(buffer.write(4, &[0, 0]), &["needs 6 entries", "has 5"]);
    assert_refused(buffer.read(usize::MAX, &mut part), &["has 5"]);
    Ok(())
}

fn a_buffer_grows_and_keeps_its_entries(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mut buffer = gpu.upload(&[7_i32, 8, 9])?;
    buffer.resize(2, Fill::Poison)?;
    buffer.resize(4, Fill::Zero)?;
    assert_eq!(gpu.statistics().allocations, 1);
    buffer.resize(1000, Fill::Poison)?;
    assert_eq!(buffer.to_vec()?, [&[7, 8, 0, 0][..], &[-1; 996]].concat());
    Ok(())
}

fn selections_pack_unpack_and_stride(vendor: Vendor) -> Outcome {
    fn check<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(
        gpu: &Gpu,
        of: fn(u8) -> T,
    ) -> Outcome {
        let source = gpu.upload(&(0..12).map(of).collect::<Vec<_>>())?;
        let copied = |to: Selection, from: Selection| -> Outcome<Vec<T>> {
            let mut target = gpu.upload(&[of(99); 5])?;
            target.copy_from(&to, &source, &from)?;
            Ok(target.to_vec()?)
        };
        let range = Selection::range;
        let list = |indices| Selection::indices(gpu, indices);
        assert_eq!(copied(range(1..3), range(9..11))?, [99, 9, 10, 99, 99].map(of));
        assert_eq!(
            copied(range(0..4), Selection::strided(1, 2, 9, 2))?,
            [1, 2, 10, 11, 99].map(of)
        );
        assert_eq!(copied(Selection::strided(0, 1, 2, 3), range(5..8))?, [5, 99, 6, 99, 7].map(of));
        assert_eq!(copied(range(0..3), list(&[11, 0, 11])?)?, [11, 0, 11, 99, 99].map(of));
        assert_eq!(copied(list(&[4, 1])?, range(2..4))?, [99, 3, 99, 99, 2].map(of));
        assert_eq!(copied(list(&[])?, range(0..0))?, [of(99); 5]);
        Ok(())
    }
    let gpu = gpu!(vendor);
    check(&gpu, f32::from)?;
    check(&gpu, |n| [f64::from(n), -f64::from(n)])?;
    check(&gpu, |n| [n, n + 1, n + 2])
}

fn a_bad_copy_is_refused(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let range = Selection::range;
    let mut target = gpu.upload(&[1.0; 4])?;
    let source = gpu.upload(&[2.0; 4])?;
    let mut copy = |to, from| target.copy_from(&to, &source, &from);
    assert_refused(copy(range(0..2), range(0..3)), &["reads is 3", "writes 2"]);
    assert_refused(copy(range(0..1), Selection::indices(&gpu, &[4])?), &["needs 5", "has 4"]);
    assert_refused(copy(range(0..2), Selection::strided(1, 1, usize::MAX, 2)), &["has 4"]);
    assert_refused(copy(Selection::indices(&gpu, &[1, 1])?, range(0..2)), &["twice"]);
    assert_refused(copy(Selection::strided(0, 2, 1, 2), range(0..4)), &["twice"]);
    let foreign = gpu.fork()?.upload(&[3.0; 4])?;
    assert_refused(target.copy_from(&range(0..4), &foreign, &range(0..4)), &["another backend"]);
    assert_eq!(target.to_vec()?, [1.0; 4]);
    Ok(())
}

fn a_buffer_becomes_a_vector_with_no_copy(vendor: Vendor) -> Outcome {
    let buffer = gpu!(vendor).upload(&[1.0, 2.0])?;
    let address = buffer.as_ptr();
    let mut vector = buffer.into_vector()?;
    vector.scale(3.0)?;
    assert_eq!((vector.device_read()?.as_ptr(), vector.to_vec()?), (address, vec![3.0, 6.0]));
    Ok(())
}
