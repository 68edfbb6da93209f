//! Named ranges on a profiler's timeline: NVTX or ROCTx.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use quadrille_device::{Error, Result};

use crate::driver::{Driver, Library};

type Push = unsafe extern "C" fn(*const c_char) -> i32;
type Pop = unsafe extern "C" fn() -> i32;

pub(crate) struct Ranges {
    push: Push,
    pop: Pop,
}

impl Ranges {
    pub fn load(driver: &dyn Driver) -> Result<Self> {
        let (candidates, [push, pop]) = driver.profiler();
        // SAFETY: the driver names its vendor's library, and functions of these signatures.
        let load = || unsafe {
            let library = Library::open(candidates[0], candidates)?;
            Ok(Self {
                push: transmute::<*const c_void, Push>(library.symbol(push)?),
                pop: transmute::<*const c_void, Pop>(library.symbol(pop)?),
            })
        };
        load().map_err(|reason: String| Error::BadSetting {
            setting: "ranges=true".into(),
            expected: format!("the profiler's library on the loader's path, but {reason}"),
        })
    }

    /// A range that lasts as long as the guard.
    pub fn open(&self, name: &CStr) -> Range<'_> {
        // SAFETY: the function copies the name.
        unsafe { (self.push)(name.as_ptr()) };
        Range(self)
    }
}

pub(crate) struct Range<'a>(&'a Ranges);

impl Drop for Range<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread opened a range.
        unsafe { (self.0.pop)() };
    }
}
