//! Code that may write to no variable but its own.
//!
//! Rust leaves it to each adapter whether, and in what order, a closure runs for the items that are passed over.
//! That is of no account unless the closure keeps state, so a kernel refuses one that does.

use std::hint::black_box;
use std::ptr;

use super::tracer::{Tracer, with};

/// Where sealed code began: in the trace's cells, and on the stack.
#[derive(Clone, Copy)]
pub(super) struct Seal {
    cells: usize,
    stack: usize,
}

/// Runs `code`, and gives the trace up if it writes to a variable from outside it.
#[inline(never)]
pub(super) fn sealed(code: &mut dyn FnMut()) {
    let here = 0_u8;
    let stack = ptr::from_ref(black_box(&here)).addr();
    let outer = with(|tracer| tracer.seal.replace(Seal { cells: tracer.cells.len(), stack }));
    // Inlined, the code could have its variables on either side of `here`.
    black_box(code)();
    with(|tracer| tracer.seal = outer);
}

impl Tracer {
    /// Checks a write to the place at `address`, which holds cell number `cell`.
    ///
    /// A variable of the sealed code's own holds a newer cell, or else a copy of an older one. It is then on the stack,
    /// between the seal and this call.
    #[inline(never)]
    pub(super) fn check_seal(&mut self, address: usize, cell: usize) {
        let Some(Seal { cells, stack }) = self.seal else { return };
        let here = 0_u8;
        let top = ptr::from_ref(black_box(&here)).addr();
        if cell < cells && !(top.min(stack)..top.max(stack)).contains(&address) {
            self.give_up(
                "a closure writes to a variable from outside it, before a `skip`, a `step_by`, a `cycle` or a `peek`, \
                 or a `take` or a `zip` that is reversed; write a `for` loop",
            );
        }
    }
}
