//! The examples that need a GPU. Each asserts its own result and transfers.

#[path = "../../examples/cudarc_buffers.rs"]
mod cudarc_buffers;
#[path = "../../examples/mirrored_arrays.rs"]
mod mirrored_arrays;

use crate::stand_in::Vendor;

#[test]
fn the_examples_hold() {
    crate::support::run("", || {
        drop(gpu!(Vendor::Cuda));
        mirrored_arrays::main()?;
        cudarc_buffers::main()
    });
}
