//! Large arrays on huge pages. With small ones, faults take longer than filling the array does.

/// `len` zeros, whose pages go to the threads that first write them.
#[doc(hidden)]
pub fn zeroed<T: Clone + Default>(len: usize) -> Vec<T> {
    let mut values = vec![T::default(); len];
    prefer_huge_pages(&mut values);
    values
}

/// An empty vector with room for `capacity` values.
#[doc(hidden)]
pub fn reserved<T>(capacity: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(capacity);
    prefer_huge_pages(values.spare_capacity_mut());
    values
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let bytes = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies within the slice, and this advice changes none of its contents. If it is
        // refused, the memory works as well, a little more slowly.
        unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}
