//! A program as machine code that can be called.

use memmap2::{Mmap, MmapMut};
use quadrille_core::{Error, Result};

use super::{Line, aligned};
use crate::program::{Binding, Header, Program, Service, Target, WORD};
use crate::x86::{self, Isa};

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(*mut Header, *const u64);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(*mut Header, *const u64);

/// What turns programs into code for this processor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generator {
    isa: Isa,
    strict: bool,
}

impl Generator {
    /// The generator for an instruction set, if this processor has it.
    pub fn new(isa: Isa, strict: bool) -> Option<Self> {
        isa.is_available().then_some(Self { isa, strict })
    }

    pub fn target(self) -> Target {
        self.isa.target(self.strict)
    }

    pub fn architecture(self) -> &'static str {
        match self.isa {
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
        }
    }

    /// Whether the system lets this process run code that it has written.
    pub fn probe(self) -> std::io::Result<()> {
        executable(&[0]).map(drop)
    }

    pub fn generate(self, mut program: Program, name: &str) -> Result<Code> {
        let bytes = x86::generate(&mut program, self.isa);
        tracing::debug!(kernel = name, isa = ?self.isa, bytes = bytes.len(), frame = program.frame, "compiled");
        let mapping = executable(&bytes).map_err(|error| Error::Driver {
            call: "mapping generated code".into(),
            message: format!("{error}; `/cpu/self/ref` needs none"),
        })?;
        let mut data = aligned(program.data.len() * WORD)?;
        for (line, words) in data.iter_mut().zip(program.data.chunks(size_of::<Line>() / WORD)) {
            line.0[..words.len()].copy_from_slice(words);
        }
        // SAFETY: the mapping holds a function of this type, and lives as long as the pointer.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(mapping.as_ptr()) };
        let Program { target, frame, bindings, services, .. } = program;
        Ok(Code { entry, _mapping: mapping, data, target, frame, bindings, services })
    }
}

/// A copy of `code` in pages that are executable, and no longer writable.
fn executable(code: &[u8]) -> std::io::Result<Mmap> {
    let mut pages = MmapMut::map_anon(code.len())?;
    pages.copy_from_slice(code);
    pages.make_exec()
}

pub(crate) struct Code {
    entry: Entry,
    _mapping: Mmap,
    data: Vec<Line>,
    pub target: Target,
    /// The bytes in its frame.
    pub frame: usize,
    pub bindings: Vec<(Binding, usize)>,
    pub services: Vec<Service>,
}

impl Code {
    /// # Safety
    /// `frame` must have [`Code::frame`] bytes, and its header and bindings must describe memory
    /// that the program may use as it does.
    pub unsafe fn call(&self, frame: *mut Header) {
        // SAFETY: a `Generator` exists only for this processor; the rest is our caller's promise.
        unsafe { (self.entry)(frame, self.data.as_ptr().cast()) }
    }
}
