//! One thread's frame, and the work that generated code hands back to it.

use std::ops::Range;

use quadrille_device::Result;
use quadrille_device::ir::{Call, Failure, Plain, Refusal, Scalar, Type};
use quadrille_device::plugin::{Fault, Launch, Verdict};

use super::{Code, Line, aligned};
use crate::program::{Binding, Header, Service, WORD};

/// A launch, which the threads of one run share.
pub(super) struct Shared<'a>(&'a Launch<'a>);

// SAFETY: the launch itself is only read. Its vectors are reached only by unsafe code, which gives
// each entry that is written to one thread at a time.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        Self(launch)
    }

    pub fn launch(&self) -> &'a Launch<'a> {
        self.0
    }
}

/// What a thread keeps between runs of one program.
pub(super) struct Worker {
    frame: Vec<Line>,
    /// The number of the lowest point that it has seen refused in this run, and why.
    refused: Option<(usize, Refusal)>,
}

/// Adds workers for `code` until there are `count`, and gives that many.
pub(super) fn hire<'a>(
    workers: &'a mut Vec<Worker>,
    count: usize,
    code: &Code,
) -> Result<&'a mut [Worker]> {
    while workers.len() < count {
        workers.push(Worker { frame: aligned(code.frame)?, refused: None });
    }
    Ok(&mut workers[..count])
}

/// The verdict on a run whose elements have `points` points each.
pub(super) fn verdict(workers: &mut [Worker], points: usize) -> Verdict {
    let refusals = workers.iter_mut().filter_map(|worker| worker.refused.take());
    match refusals.min_by_key(|&(number, _)| number) {
        Some((number, refusal)) => {
            Verdict::Failed(Fault { element: number / points, point: number % points, refusal })
        }
        None => Verdict::Passed,
    }
}

/// A worker during one run.
pub(super) struct Shift<'a> {
    code: &'a Code,
    launch: &'a Launch<'a>,
    frame: *mut u64,
    refused: &'a mut Option<(usize, Refusal)>,
    /// The host closures that have been called, by service.
    closures: Vec<(usize, Plain<'a>)>,
    /// One lane's inputs and outputs.
    values: Vec<f64>,
}

impl<'a> Shift<'a> {
    /// Fills in the bindings. `own` gives the value of each [`Binding::Own`].
    pub fn new(
        worker: &'a mut Worker,
        code: &'a Code,
        launch: &'a Launch<'a>,
        own: impl Fn(Binding) -> usize,
    ) -> Self {
        assert!(size_of_val(worker.frame.as_slice()) >= code.frame);
        let frame = worker.frame.as_mut_ptr().cast();
        let refused = &mut worker.refused;
        let mut shift =
            Self { code, launch, frame, refused, closures: Vec::new(), values: Vec::new() };
        shift.rebind(|binding| {
            Some(match binding {
                Binding::Argument(argument) => launch.arguments[argument].address as u64,
                Binding::Word { block, word } => {
                    launch.parameters[block as usize].words[word as usize]
                }
                Binding::Table(block) => launch.parameters[block as usize].table.as_ptr() as u64,
                Binding::TableLen(block) => launch.parameters[block as usize].table.len() as u64,
                Binding::Own(_) => own(binding) as u64,
            })
        });
        shift
    }

    /// Changes the bindings for which `value` gives one.
    pub fn rebind(&mut self, value: impl Fn(Binding) -> Option<u64>) {
        for &(binding, offset) in &self.code.bindings {
            if let Some(value) = value(binding) {
                self.words(offset..offset + WORD)[0] = value;
            }
        }
    }

    /// The words in a range of the frame's bytes.
    pub fn words(&mut self, bytes: Range<usize>) -> &mut [u64] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.code.frame);
        // SAFETY: the range is within the frame, which this shift borrows.
        unsafe {
            std::slice::from_raw_parts_mut(self.frame.add(bytes.start / WORD), bytes.len() / WORD)
        }
    }

    /// Runs the program with these words in its [`Header`].
    ///
    /// # Safety
    /// With the bindings as they are, that must touch only memory that this thread may.
    pub unsafe fn call(&mut self, first: usize, count: usize, ahead: usize) {
        let header = self.frame.cast::<Header>();
        let code = self.code;
        // SAFETY: the frame starts with a header and is large enough; the rest is our caller's promise.
        unsafe {
            ((*header).first, (*header).count, (*header).ahead) = (first, count, ahead);
            (*header).server = serve as *const () as usize;
            (*header).context = std::ptr::from_mut(self).cast();
            code.call(header);
        }
    }

    /// The result of a service in one lane.
    fn perform(&mut self, service: usize, lane: usize, a: u64, b: u64) -> u64 {
        match &self.code.services[service] {
            Service::Unary(op) => return op.apply(Scalar::from_word(Type::Float, a)).to_word(),
            Service::Binary(op, ty) => {
                return op.apply(Scalar::from_word(*ty, a), Scalar::from_word(*ty, b)).to_word();
            }
            Service::Refuse => self.refuse(a as usize, Refusal::Status(b as u32)),
            Service::RefuseShowing { messages, cells } if self.is_lowest(a as usize) => {
                let vector = self.code.target.vector();
                let starts = (0..messages.words).map(|index| cells + index * vector + lane * WORD);
                let words: Vec<_> = starts.map(|at| self.words(at..at + WORD)[0]).collect();
                self.refuse(a as usize, messages.refusal(b as u32, &words));
            }
            Service::RefuseShowing { .. } => {}
            Service::Closure { call, cells } => {
                if let Err(failure) = self.call_closure(service, call, cells + lane * WORD) {
                    self.refuse(a as usize, Refusal::Panic(failure));
                }
            }
        }
        0
    }

    fn is_lowest(&self, number: usize) -> bool {
        self.refused.as_ref().is_none_or(|&(lowest, _)| number < lowest)
    }

    fn refuse(&mut self, number: usize, refusal: Refusal) {
        if self.is_lowest(number) {
            *self.refused = Some((number, refusal));
        }
    }

    /// The place in `closures` of a service's closure, which is prepared on its first call.
    fn closure(&mut self, service: usize, call: &'a Call) -> usize {
        self.closures.iter().position(|&(other, _)| other == service).unwrap_or_else(|| {
            let parameters: Vec<_> =
                call.blocks.iter().map(|&block| self.launch.parameters[block as usize]).collect();
            let native = call.callee.native.as_ref().expect("a callee with no body has Rust code");
            self.closures.push((service, native.prepare(&parameters)));
            self.closures.len() - 1
        })
    }

    /// `first` is the offset in the frame of the lane's first input.
    fn call_closure(
        &mut self,
        service: usize,
        call: &'a Call,
        first: usize,
    ) -> Result<(), Failure> {
        let inputs = call.arguments.len();
        let outputs = call.callee.outputs.len();
        let vector = self.code.target.vector();
        let cell = |index: usize| first + index * vector..first + index * vector + WORD;
        self.values.resize(inputs + outputs, 0.0);
        for index in 0..inputs {
            self.values[index] = f64::from_bits(self.words(cell(index))[0]);
        }
        let outcome = call.callee.catch(|| {
            let place = self.closure(service, call);
            let (inputs, outputs) = self.values.split_at_mut(inputs);
            (self.closures[place].1)(inputs, outputs);
        });
        for index in inputs..inputs + outputs {
            self.words(cell(index))[0] = self.values[index].to_bits();
        }
        outcome
    }
}

/// Performs the service that a header names.
///
/// # Safety
/// Only code that [`Shift::call`] is running may call this, with its frame.
unsafe extern "C" fn serve(header: *mut Header) {
    // SAFETY: `Shift::call` put itself in the header, and waits for the code to return.
    let (shift, service, [mask, a, b, mut results]) = unsafe {
        (&mut *(*header).context.cast::<Shift<'_>>(), (*header).service, (*header).exchange)
    };
    for lane in (0..shift.code.target.lanes).filter(|&lane| mask[lane] != 0) {
        results[lane] = shift.perform(service, lane, a[lane], b[lane]);
    }
    // SAFETY: as above.
    unsafe { (*header).exchange[3] = results };
}
