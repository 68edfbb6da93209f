//! The calls that the vendors have in common.

use std::ffi::{c_char, c_void};

use quadrille_device::Error;

/// A vendor's stream, event, module, function or program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: a handle is only a name, which both vendors accept from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// No object.
    pub const NULL: Self = Self(std::ptr::null_mut());
}

/// The outcome of a call.
pub type Call = Result<(), Status>;

/// A call that did not succeed. Its code is a plain integer, since a newer library has codes that
/// no enum of ours could list.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// The vendor's function.
    pub call: &'static str,
    /// What it returned.
    pub code: i32,
    /// Puts a code into the vendor's words.
    pub describe: fn(i32) -> String,
}

impl Status {
    pub(crate) const OUT_OF_MEMORY: i32 = 2;
    pub(crate) const NOT_READY: i32 = 600;
}

impl From<Status> for Error {
    fn from(Status { call, code, describe }: Status) -> Self {
        Self::Driver { call: call.into(), message: format!("{} (code {code})", describe(code)) }
    }
}

/// Declares a table of C functions that return a status, and a struct of their symbols' names.
#[macro_export]
macro_rules! function_table {
    (
        $(#[$about:meta])*
        $visibility:vis struct $Table:ident named by $Names:ident {
            $(fn $function:ident($($argument:ident: $type:ty),*);)*
        }
    ) => {
        #[doc = concat!("The symbols that fill a [`", stringify!($Table), "`].")]
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug)]
        $visibility struct $Names {
            $(pub $function: &'static str,)*
        }

        $(#[$about])*
        #[derive(Debug)]
        $visibility struct $Table {
            names: $Names,
            describe: fn(i32) -> String,
            $($function: unsafe extern "C" fn($($type),*) -> i32,)*
        }

        #[allow(clippy::too_many_arguments, clippy::missing_transmute_annotations)]
        impl $Table {
            /// Finds every function now, so that none can be found missing later.
            ///
            /// # Safety
            /// `find` must give, for each name, a function of the declared signature that stays loaded.
            pub unsafe fn load(
                names: $Names,
                describe: fn(i32) -> String,
                find: &dyn Fn(&str) -> ::std::result::Result<*const ::std::ffi::c_void, String>,
            ) -> ::std::result::Result<Self, String> {
                // SAFETY: the caller vouches for each signature.
                unsafe {
                    Ok(Self {
                        names,
                        describe,
                        $($function: ::std::mem::transmute(find(names.$function)?),)*
                    })
                }
            }

            $(
                /// Calls the vendor's function.
                ///
                /// # Safety
                /// As the vendor documents it.
                #[inline]
                pub unsafe fn $function(&self, $($argument: $type),*) -> $crate::driver::Call {
                    // SAFETY: the caller keeps the vendor's rules.
                    match unsafe { (self.$function)($($argument),*) } {
                        0 => Ok(()),
                        code => Err($crate::driver::Status {
                            call: self.names.$function,
                            code,
                            describe: self.describe,
                        }),
                    }
                }
            )*
        }
    };
}

function_table! {
    /// Devices, memory, streams and modules. A device address is a `usize`.
    pub struct Runtime named by RuntimeNames {
        fn initialize(flags: u32);
        fn version(version: *mut i32);
        fn device_count(count: *mut i32);
        fn device(device: *mut i32, ordinal: i32);
        fn device_name(name: *mut u8, capacity: i32, device: i32);
        fn device_memory(bytes: *mut usize, device: i32);
        fn device_attribute(value: *mut i32, attribute: i32, device: i32);
        fn device_synchronize();
        fn memory_info(free: *mut usize, total: *mut usize);
        fn allocate(address: *mut usize, bytes: usize);
        fn free(address: usize);
        fn allocate_pinned(address: *mut *mut u8, bytes: usize, flags: u32);
        fn free_pinned(address: *mut u8);
        fn upload(target: usize, source: *const u8, bytes: usize, stream: Handle);
        fn download(target: *mut u8, source: usize, bytes: usize, stream: Handle);
        fn copy(target: usize, source: usize, bytes: usize, stream: Handle);
        fn fill(target: usize, byte: u8, bytes: usize, stream: Handle);
        fn stream_create(stream: *mut Handle, flags: u32);
        fn stream_destroy(stream: Handle);
        fn stream_synchronize(stream: Handle);
        fn stream_wait(stream: Handle, event: Handle, flags: u32);
        fn event_create(event: *mut Handle, flags: u32);
        fn event_destroy(event: Handle);
        fn event_record(event: Handle, stream: Handle);
        fn event_query(event: Handle);
        fn event_synchronize(event: Handle);
        fn event_elapsed(milliseconds: *mut f32, start: Handle, end: Handle);
        fn module_load(module: *mut Handle, image: *const u8);
        fn module_unload(module: Handle);
        fn module_function(function: *mut Handle, module: Handle, name: *const c_char);
        fn function_attribute(value: *mut i32, attribute: i32, function: Handle);
        fn launch(
            function: Handle,
            grid_x: u32, grid_y: u32, grid_z: u32,
            block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32,
            stream: Handle,
            arguments: *mut *mut c_void,
            extra: *mut *mut c_void
        );
    }
}

function_table! {
    /// The run-time compiler.
    pub struct Rtc named by RtcNames {
        fn version(major: *mut i32, minor: *mut i32);
        fn create(
            program: *mut Handle,
            source: *const c_char,
            name: *const c_char,
            header_count: i32,
            headers: *const *const c_char,
            header_names: *const *const c_char
        );
        fn destroy(program: *mut Handle);
        fn compile(program: Handle, option_count: i32, options: *const *const c_char);
        fn log_size(program: Handle, bytes: *mut usize);
        fn log(program: Handle, log: *mut u8);
        fn code_size(program: Handle, bytes: *mut usize);
        fn code(program: Handle, code: *mut u8);
    }
}
