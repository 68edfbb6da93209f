//! A panic in the user's Rust code is how it refuses a point, and so becomes an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Callee, Failure};

thread_local! {
    /// Whether a panic on this thread will be reported as an error.
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

impl Callee {
    /// Does `work`, which calls this function's Rust code, and gives the message of its panic, if any.
    ///
    /// The panic is not printed, unless `RUST_BACKTRACE` asks where it came from.
    pub fn catch(&self, work: impl FnOnce()) -> Result<(), Failure> {
        install_hook();
        let outer = IS_CATCHING.replace(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        IS_CATCHING.set(outer);
        outcome.map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("it panicked");
            Failure { function: self.name.clone(), message: message.into() }
        })
    }
}

/// Puts a filter in front of the program's panic hook, which still sees every other panic.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // A panic that aborts must be printed, and a thread that is panicking may not change the hook.
    if INSTALLED.is_completed() || !cfg!(panic = "unwind") || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let is_traced = || std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
            if !IS_CATCHING.get() || is_traced() {
                previous(panic);
            }
        }));
    });
}
