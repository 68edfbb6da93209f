//! Machine code on a device, and launching it.

use std::ffi::{CString, c_void};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_device::{Error, Result};
use rustc_hash::FxHashMap;

use super::batch::{Words, Work, pointers};
use super::context::{Context, Entered};
use super::observe::Record;
use super::queue::Queue;
use crate::compile::{Author, Binary, Request};
use crate::driver::{Handle, Launch, Status, Usage};

// The numbers of a function's attributes, on both vendors.
const MOST_THREADS: i32 = 0;
const STATIC_SHARED_BYTES: i32 = 1;
const REGISTERS: i32 = 4;

/// The statuses with which a driver refuses code that is newer than itself.
const TOO_NEW: [i32; 4] = [200, 209, 218, 222];

/// The modules that are loaded on a device, by the digest of their source.
#[derive(Default)]
pub(crate) struct Modules(Mutex<FxHashMap<u128, Weak<Module>>>);

/// One translation unit on a device. Dropping it unloads it.
pub(crate) struct Module {
    context: Arc<Context>,
    handle: Handle,
    digest: u128,
    binary: Arc<Binary>,
    /// The dynamic shared memory that each kernel has been allowed. It only grows.
    allowed: Mutex<FxHashMap<usize, usize>>,
}

impl Module {
    /// Compiles and loads generated source, unless either has been done already.
    pub fn get(queue: &Queue, name: &str, source: &str) -> Result<Arc<Self>> {
        Self::written_by(Author::Library, queue, name, source)
    }

    /// Starts to compile generated source in the background.
    pub fn start(queue: &Queue, name: &str, source: &str) {
        request(Author::Library, queue, name, source)
            .start(queue.config.cache.clone(), &queue.background);
    }

    /// As [`Module::get`], for source of any author.
    pub fn written_by(
        author: Author,
        queue: &Queue,
        name: &str,
        source: &str,
    ) -> Result<Arc<Self>> {
        let context = queue.context();
        let _range = queue.ranges.as_ref().map(|ranges| ranges.open(c"compile"));
        let request = request(author, queue, name, source);
        let digest = request.digest;
        let binary = request.binary(
            queue.config.cache.as_ref(),
            queue.config.dump.as_deref(),
            &queue.counters,
        )?;
        let mut modules = context.modules.0.lock();
        if let Some(module) = modules.get(&digest).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let _entered = context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: the code is this vendor's compiler's, and is kept for as long as the module.
        unsafe { context.runtime.module_load(&mut handle, binary.code.as_ptr()) }
            .map_err(|status| refusal(context, status))?;
        let allowed = Mutex::default();
        let module = Arc::new(Self { context: context.clone(), handle, digest, binary, allowed });
        modules.retain(|_, module| module.strong_count() > 0);
        modules.insert(digest, Arc::downgrade(&module));
        Ok(module)
    }
}

fn request(author: Author, queue: &Queue, name: &str, source: &str) -> Request {
    let context = queue.context();
    Request::new(context.driver, &context.compiler, name, source, queue.config.flags, author)
}

fn refusal(context: &Context, status: Status) -> Error {
    let properties = &context.properties;
    match Error::from(status) {
        Error::Driver { call, message } if TOO_NEW.contains(&status.code) => {
            let message = format!(
                "{message}: the driver, for {}, does not accept code from {}; \
                 update the driver, or put a compiler no newer than it on the loader's path",
                properties.driver_version, context.compiler.name
            );
            Error::Driver { call, message }
        }
        error => error,
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.context.clean_up(|runtime| {
            self.context.quiesce();
            // SAFETY: no function of the module is held, and none is still running.
            Ok(unsafe { runtime.module_unload(self.handle) }?)
        });
    }
}

/// The blocks and threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    blocks: [usize; 3],
    threads: [usize; 3],
    shared_bytes: usize,
}

impl Shape {
    /// A grid of `blocks` along x, y and z, each of `threads`. With no blocks, nothing is launched.
    pub const fn new(blocks: [usize; 3], threads: [usize; 3]) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }

    /// The same, with this much dynamic shared memory for each block.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }
}

/// One kernel of a module, on one queue.
pub(crate) struct Function {
    pub queue: Arc<Queue>,
    pub most_threads: usize,
    pub record: Record,
    module: Arc<Module>,
    handle: Handle,
    #[doc(hidden)]
    pub name: CString,
    static_shared_bytes: usize,
}

impl Function {
    pub fn new(queue: &Arc<Queue>, module: &Arc<Module>, name: &str) -> Result<Self> {
        const NOT_FOUND: i32 = 500;
        let context = &module.context;
        let mut handle = Handle::NULL;
        let missing = || Error::Invalid {
            message: format!(
                "the source has no kernel `{name}`; declare it `extern \"C\" __global__`"
            ),
        };
        let symbol = CString::new(name).map_err(|_| missing())?;
        let _entered = context.enter()?;
        // SAFETY: the module is loaded, and the call writes one handle.
        unsafe { context.runtime.module_function(&mut handle, module.handle, symbol.as_ptr()) }
            .map_err(|status| if status.code == NOT_FOUND { missing() } else { status.into() })?;
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the function is loaded, and the call writes one integer.
            unsafe { context.runtime.function_attribute(&mut value, attribute, handle)? };
            Ok::<_, Error>(value as usize)
        };
        let logged =
            context.driver.usage(&module.binary.log).into_iter().find(|it| it.name == name);
        let registers = get(REGISTERS)?;
        let shared_bytes = get(STATIC_SHARED_BYTES)?;
        let usage = Usage { registers, shared_bytes, ..logged.unwrap_or(Usage::named(name)) };
        Ok(Self {
            queue: queue.clone(),
            most_threads: get(MOST_THREADS)?,
            record: queue.profile.record(module.digest, usage),
            module: module.clone(),
            handle,
            name: symbol,
            static_shared_bytes: shared_bytes,
        })
    }

    /// Queues the kernel. `bytes` is the size of the arrays that it is given, for the summary.
    ///
    /// # Safety
    /// `arguments` must point to one value for each of the kernel's parameters, of its type, and the
    /// kernel must touch only memory that this stream may use.
    pub unsafe fn launch(
        &self,
        _entered: &Entered<'_>,
        shape: Shape,
        arguments: &mut [*mut c_void],
        bytes: usize,
    ) -> Result<()> {
        if shape.blocks.contains(&0) {
            return Ok(());
        }
        let queue = &*self.queue;
        let launch = self.prepare(shape)?;
        let _range = queue.ranges.as_ref().map(|ranges| ranges.open(&self.name));
        let stream = queue.stream()?;
        let start = queue.config.profile.then(|| stream.record()).transpose()?;
        // SAFETY: the device is entered, and the caller vouches for the rest.
        unsafe { launch.queue(self.module.context.runtime, stream.handle, arguments)? };
        self.count(shape, bytes);
        start.map_or(Ok(()), |start| queue.profile.time(&self.record, start, stream.record()?))
    }

    /// As [`Function::launch`], for a generated kernel, which an open batch holds back.
    ///
    /// # Safety
    /// As for that, with a word for each parameter.
    pub unsafe fn launch_or_hold(
        &self,
        entered: &Entered<'_>,
        shape: Shape,
        words: &mut [u64],
        bytes: usize,
    ) -> Result<()> {
        let launch = self.prepare(shape)?;
        let work = || Work::Launch {
            launch,
            words: Words::from_slice(words),
            _module: self.module.clone(),
        };
        // SAFETY: the caller vouches for the launch.
        unsafe {
            if self.queue.batch.hold(work) {
                self.count(shape, bytes);
                return Ok(());
            }
            self.launch(entered, shape, &mut pointers(words), bytes)
        }
    }

    /// Checks a shape, and allows the kernel its shared memory. The device must have been entered.
    pub fn prepare(&self, shape: Shape) -> Result<Launch> {
        self.check(shape)?;
        self.allow_shared(shape.shared_bytes)?;
        let [blocks, threads] = [shape.blocks, shape.threads].map(|it| it.map(|n| n as u32));
        Ok(Launch {
            function: self.handle,
            blocks,
            threads,
            shared_bytes: shape.shared_bytes as u32,
        })
    }

    fn count(&self, Shape { blocks, threads, shared_bytes }: Shape, bytes: usize) {
        let kernel = &self.name;
        tracing::trace!(target: "quadrille::launch", ?kernel, ?blocks, ?threads, shared_bytes);
        let mut record = self.record.lock();
        record.launches += 1;
        record.bytes = record.bytes.saturating_add(bytes);
        let used = self.static_shared_bytes + shared_bytes;
        record.usage.shared_bytes = record.usage.shared_bytes.max(used);
    }

    fn check(&self, Shape { blocks, threads, shared_bytes }: Shape) -> Result<()> {
        let Context { driver, properties, .. } = &*self.module.context;
        let within = |what: &str, axis: &str, found: usize, limit: usize| {
            if found <= limit {
                return Ok(());
            }
            let what = format!("{what}{axis} of `{}`", self.name.to_string_lossy());
            Err(Error::Limit { what, found: found as u128, limit: limit as u128 })
        };
        if threads.contains(&0) {
            let message = format!("a block of {threads:?} threads is empty; give it at least one");
            return Err(Error::Invalid { message });
        }
        let count = threads.iter().fold(1, |count, &extent| extent.saturating_mul(count));
        within("the number of threads in a block", "", count, self.most_threads)?;
        let shared_bytes = shared_bytes.saturating_add(self.static_shared_bytes);
        within("the shared memory in bytes", "", shared_bytes, properties.limits.shared_bytes)?;
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            within("the number of threads along ", axis, threads[index], properties.block[index])?;
            let most = (driver.grid_threads() / threads[index] as u64) as usize;
            let most = most.min(properties.grid[index]);
            within("the number of blocks along ", axis, blocks[index], most)?;
        }
        Ok(())
    }

    fn allow_shared(&self, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let mut allowed = self.module.allowed.lock();
        let allowed = allowed.entry(self.handle.0.addr()).or_default();
        if bytes > *allowed {
            // SAFETY: the function is loaded, and its device has been entered.
            unsafe { self.module.context.driver.allow_shared(self.handle, bytes as i32)? };
            *allowed = bytes;
        }
        Ok(())
    }
}
