//! One run of the vendor's compiler.

use std::ffi::CString;
use std::ptr::null;

use quadrille_device::{Error, Result};

use super::{Binary, Request};
use crate::driver::{Handle, Rtc, text};

/// The status, on both vendors, of a compilation that rejected its source.
const REJECTED: i32 = 6;

pub(super) fn compile(request: &Request) -> Result<Binary> {
    let rtc = request.rtc;
    let program = Program::new(rtc, &request.source, &request.file_name())?;
    let options: Vec<_> = request.options.iter().map(|it| c_string(it)).collect::<Result<_>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the program is alive, and there are that many options.
    let outcome = unsafe { rtc.compile(program.handle, pointers.len() as i32, pointers.as_ptr()) };
    let log = program.log()?;
    match outcome {
        Ok(()) => Ok(Binary { code: program.code()?, log }),
        Err(status) if status.code == REJECTED || !log.is_empty() => Err(Error::Compilation {
            kernel: request.name.clone(),
            options: request.options.clone(),
            log,
            text: request.source.as_str().into(),
        }),
        Err(status) => Err(status.into()),
    }
}

fn c_string(text: &str) -> Result<CString> {
    let message = "device source holds a NUL character; remove it".into();
    CString::new(text).map_err(|_| Error::Invalid { message })
}

struct Program {
    rtc: &'static Rtc,
    handle: Handle,
}

impl Program {
    fn new(rtc: &'static Rtc, source: &str, name: &str) -> Result<Self> {
        let source = c_string(source)?;
        let name = c_string(name)?;
        let mut handle = Handle::NULL;
        // SAFETY: the call copies both strings and writes one handle.
        unsafe { rtc.create(&mut handle, source.as_ptr(), name.as_ptr(), 0, null(), null())? };
        Ok(Self { rtc, handle })
    }

    fn log(&self) -> Result<String> {
        let mut bytes = 0;
        // SAFETY: the call writes one size.
        unsafe { self.rtc.log_size(self.handle, &mut bytes)? };
        // Only one vendor counts the final zero.
        let mut log = vec![0; bytes + 1];
        if bytes > 0 {
            // SAFETY: the buffer holds the log.
            unsafe { self.rtc.log(self.handle, log.as_mut_ptr())? };
        }
        Ok(text(&log))
    }

    fn code(&self) -> Result<Vec<u8>> {
        let mut bytes = 0;
        // SAFETY: the call writes one size.
        unsafe { self.rtc.code_size(self.handle, &mut bytes)? };
        let mut code = vec![0; bytes];
        // SAFETY: the buffer holds the code.
        unsafe { self.rtc.code(self.handle, code.as_mut_ptr())? };
        Ok(code)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        let outcome = unsafe { self.rtc.destroy(&mut self.handle) };
        outcome.unwrap_or_else(|status| crate::driver::warn(&status.into()));
    }
}
