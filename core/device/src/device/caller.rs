//! The line of the user's program on whose behalf the library is working.

use std::cell::Cell;
use std::panic::Location;

thread_local! {
    static CALLER: Cell<Option<&'static Location<'static>>> = const { Cell::new(None) };
}

/// The call into the library that this thread is serving, or else the call of this function.
/// A backend names it when it traces a transfer.
#[track_caller]
pub fn caller() -> &'static Location<'static> {
    CALLER.get().unwrap_or(Location::caller())
}

/// Sets [`caller`] for as long as it lives, unless an outer one has.
pub(crate) struct Serving(Option<&'static Location<'static>>);

impl Serving {
    #[track_caller]
    pub(crate) fn caller() -> Self {
        Self(CALLER.replace(Some(caller())))
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        CALLER.set(self.0);
    }
}
