//! A program in a form that can be called.

use std::any::Any;

use memmap2::MmapMut;
use quadrille_device::{Error, Result};

use super::{Line, aligned};
use crate::portable::{self, Interpreter};
use crate::program::{Binding, Builder, Header, Program, Service, Target, WORD};
use crate::x86::{self, Isa};

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(*mut Header, *const u64);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(*mut Header, *const u64);

/// Whatever keeps a function's pages mapped.
type Pages = Box<dyn Any + Send + Sync>;

#[derive(Clone, Copy, Debug)]
enum Kind {
    X86(Isa),
    #[cfg(any(feature = "cranelift", target_arch = "aarch64"))]
    Cranelift,
    Portable,
}

enum Body {
    Machine { entry: Entry, _pages: Pages },
    Interpreted(Interpreter),
}

impl Body {
    /// # Safety
    /// `entry` must be a function of the type [`Entry`], which lies in `pages`.
    unsafe fn machine(entry: *const u8, pages: Pages) -> Self {
        // SAFETY: the caller vouches for the function, and the pages live as long as the pointer.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(entry) };
        Self::Machine { entry, _pages: pages }
    }
}

/// What turns programs into code for this processor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generator {
    name: &'static str,
    kind: Kind,
    target: Target,
}

impl Generator {
    /// Every generator's name, the fastest first.
    pub const NAMES: [&str; 4] = ["avx512", "avx2", "cranelift", "portable"];

    /// The generator of that name if its code can run here, and otherwise the reason.
    pub fn new(name: &'static str, strict: bool) -> Result<Self, String> {
        let of_x86 = |isa: Isa| {
            let lack = || format!("this processor lacks {name}");
            isa.is_available().then(|| (Kind::X86(isa), isa.target(strict))).ok_or_else(lack)
        };
        let (kind, target) = match name {
            "avx512" => of_x86(Isa::Avx512)?,
            "avx2" => of_x86(Isa::Avx2)?,
            #[cfg(any(feature = "cranelift", target_arch = "aarch64"))]
            "cranelift" => (Kind::Cranelift, crate::cranelift::target(strict)),
            "portable" => (Kind::Portable, portable::target(strict)),
            _ => return Err("this processor needs the cargo feature `cranelift` for that".into()),
        };
        let generator = Self { name, kind, target };
        let probe = Builder::new(target).finish("").and_then(|empty| generator.map(&mut { empty }));
        probe.map(|_| generator).map_err(|error| error.to_string())
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn target(self) -> Target {
        self.target
    }

    pub fn has_single_precision(self) -> bool {
        matches!(self.kind, Kind::X86(_))
    }

    /// Whether it interprets programs, for want of machine code.
    pub fn is_portable(self) -> bool {
        matches!(self.kind, Kind::Portable)
    }

    /// Generates a program's code. Machine code lies in pages that are executable, and no longer writable.
    fn map(self, program: &mut Program) -> Result<Body> {
        let failure = |error: &dyn std::fmt::Display| Error::Driver {
            call: "mapping generated code".into(),
            message: format!("{error}; `/cpu/self:isa=portable` needs none"),
        };
        match self.kind {
            Kind::X86(isa) => {
                let code = x86::generate(program, isa);
                let mut pages = MmapMut::map_anon(code.len()).map_err(|error| failure(&error))?;
                pages.copy_from_slice(&code);
                let pages = pages.make_exec().map_err(|error| failure(&error))?;
                // SAFETY: the code is such a function.
                Ok(unsafe { Body::machine(pages.as_ptr(), Box::new(pages)) })
            }
            #[cfg(any(feature = "cranelift", target_arch = "aarch64"))]
            Kind::Cranelift => {
                let (entry, pages) =
                    crate::cranelift::generate(program).map_err(|error| failure(&error))?;
                // SAFETY: as above.
                Ok(unsafe { Body::machine(entry, Box::new(pages)) })
            }
            Kind::Portable => Ok(Body::Interpreted(Interpreter::new(program))),
        }
    }

    pub fn generate(self, mut program: Program, name: &str) -> Result<Code> {
        let body = self.map(&mut program)?;
        tracing::info!(
            target: "quadrille::compile",
            kernel = name,
            isa = self.name,
            operations = program.order.len(),
            frame = program.frame,
            "compiled"
        );
        let mut data = aligned(program.data.len() * WORD)?;
        for (line, words) in data.iter_mut().zip(program.data.chunks(size_of::<Line>() / WORD)) {
            line.0[..words.len()].copy_from_slice(words);
        }
        let Program { target, frame, bindings, services, .. } = program;
        Ok(Code { body, data, target, frame, bindings, services })
    }
}

pub(crate) struct Code {
    body: Body,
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
        let data = self.data.as_ptr().cast();
        // SAFETY: a `Generator` exists only for this processor; the rest is our caller's promise.
        unsafe {
            match &self.body {
                Body::Machine { entry, .. } => entry(frame, data),
                Body::Interpreted(interpreter) => interpreter.run(frame, data),
            }
        }
    }
}
