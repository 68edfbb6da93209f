//! Vectors that know where their valid copy is.

mod algebra;
mod borrowed;
mod copies;
mod exchange;
mod host;
pub mod launch;
mod noise;
mod pending;
mod reducer;
mod sparse;
mod typed;
mod view;

use std::marker::PhantomData;

use parking_lot::Mutex;
use quadrille_base::{Error, Result};
use quadrille_element::parallel;

pub use algebra::Norm;
pub use borrowed::BorrowedVector;
use copies::Copies;
pub use exchange::HaloExchange;
#[doc(hidden)]
pub use noise::noise;
pub use pending::PendingErrors;
pub use reducer::Reducer;
pub use sparse::{Relaxation, SparseMatrix};
pub use view::{DeviceView, DeviceViewMut, View, ViewMut};

use crate::Backend;
use crate::device::{Access, Argument, Buffer, Serving};

/// An array of `f64` on a backend.
///
/// It has a copy where its backend computes and, once someone looks, one on the host. Data moves
/// between them only when the copy that is asked for is stale. The borrow checker ends each view,
/// so there is nothing to restore.
///
/// If a QFunction refused a point, whatever was computed from its output reports that error in place
/// of values, until it is overwritten.
///
/// An output is borrowed mutably, so it cannot also be an input:
///
/// ```compile_fail,E0502
/// fn double(y: &mut quadrille_core::Vector) -> quadrille_core::Result<()> {
///     let x = &*y;
///     y.axpy(1.0, x)
/// }
/// ```
pub struct Vector {
    // Declared first, so that the memory is freed before its device is dropped.
    state: Mutex<State>,
    len: usize,
    backend: Backend,
}

struct State {
    copies: Copies,
    errors: PendingErrors,
}

impl Vector {
    /// A vector of `len` zeros.
    pub fn zeros(backend: &Backend, len: usize) -> Result<Self> {
        Ok(Self::holding(backend, len, Copies::zeros(backend.device().memory(), len)?))
    }

    /// A vector that is about to be overwritten.
    #[doc(hidden)]
    pub fn blank(backend: &Backend, len: usize) -> Result<Self> {
        Ok(Self::holding(backend, len, Copies::new(backend.device().memory(), len)?))
    }

    fn holding(backend: &Backend, len: usize, copies: Copies) -> Self {
        Self {
            state: Mutex::new(State { copies, errors: PendingErrors::default() }),
            len,
            backend: backend.clone(),
        }
    }

    /// A copy of `values`.
    pub fn from_slice(backend: &Backend, values: &[f64]) -> Result<Self> {
        let mut vector = Self::blank(backend, values.len())?;
        let target = &mut *vector.write()?;
        if values.len() > parallel::TASK {
            backend.threads().install_apart(true, || parallel::copy(values, target));
        } else {
            target.copy_from_slice(values);
        }
        Ok(vector)
    }

    /// The vector whose entry `i` is `entry(i)`.
    pub fn from_fn(
        backend: &Backend,
        len: usize,
        mut entry: impl FnMut(usize) -> f64,
    ) -> Result<Self> {
        let mut vector = Self::blank(backend, len)?;
        for (i, value) in vector.write()?.iter_mut().enumerate() {
            *value = entry(i);
        }
        Ok(vector)
    }

    /// The vector whose values are in `buffer`. This is how a backend's crate adopts memory.
    ///
    /// # Safety
    /// `buffer` must hold `len` values in the memory of `backend`'s device, and no other vector's.
    pub unsafe fn from_buffer(
        backend: &Backend,
        buffer: Box<dyn Buffer>,
        len: usize,
    ) -> Result<Self> {
        if len == 0 {
            return Self::blank(backend, 0);
        }
        Ok(Self::holding(backend, len, Copies::on_device(buffer, len)))
    }

    /// A copy on the same backend.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::blank(&self.backend, self.len)?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// A copy on any backend, by way of the host.
    #[track_caller]
    pub fn to_backend(&self, backend: &Backend) -> Result<Self> {
        Self::from_slice(backend, &self.read()?)
    }

    /// A copy on the host.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let values = self.read()?;
        quadrille_base::ensure_host_memory(size_of_val(&values[..]) as u128)?;
        Ok(values.to_vec())
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The backend that it lives on.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Reports any refused point behind these values. It waits for the device only if there could be one.
    /// If the vector wraps the application's device memory, that then holds the values.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        let _serving = Serving::caller();
        let mut state = self.state.lock();
        state.errors.wait()?;
        state.copies.write_back()
    }

    /// The values, on the host.
    #[track_caller]
    pub fn read(&self) -> Result<View<'_>> {
        let _serving = Serving::caller();
        let mut state = self.state.lock();
        state.errors.wait()?;
        let values = state.copies.host()?;
        if let Some(poison) = self.backend.device().poison()
            && let Some(entry) = values.iter().position(|x| x.to_bits() == poison.to_bits())
        {
            return Err(Error::Unwritten { what: "a vector that is read".into(), entry });
        }
        let values = std::ptr::from_ref(values);
        // SAFETY: a current host copy neither moves nor changes until an access that is not a read,
        // and each of those takes `&mut self`, which the view's borrow rules out.
        Ok(View(unsafe { &*values }))
    }

    /// Room on the host for new values, to be filled whole: the old ones are not fetched.
    pub fn write(&mut self) -> Result<ViewMut<'_>> {
        let state = self.state.get_mut();
        let values = state.copies.host_mut(Access::Overwrite)?;
        if let Some(poison) = self.backend.device().poison() {
            values.fill(poison);
        }
        state.errors = PendingErrors::default();
        Ok(ViewMut(values))
    }

    /// The values on the host, to be changed.
    #[track_caller]
    pub fn read_write(&mut self) -> Result<ViewMut<'_>> {
        let _serving = Serving::caller();
        let State { copies, errors } = self.state.get_mut();
        errors.wait()?;
        copies.host_mut(Access::Update).map(ViewMut)
    }

    /// The values, where the backend computes.
    #[track_caller]
    pub fn device_read(&self) -> Result<DeviceView<'_>> {
        let _serving = Serving::caller();
        self.check()?;
        self.backend.device().flush()?;
        Ok(DeviceView { address: self.argument()?.address, borrow: PhantomData })
    }

    /// Room for new values where the backend computes, to be filled whole: the old ones are not sent.
    pub fn device_write(&mut self) -> Result<DeviceViewMut<'_>> {
        self.backend.device().flush()?;
        if self.backend.device().poison().is_some() {
            self.write()?;
        }
        // The device's copy may never have been written, and the caller need not write it either.
        let State { copies, errors } = self.state.get_mut();
        if copies.is_device_stale() || !errors.is_empty() {
            copies.zero_device()?;
        }
        let address = self.argument_mut(Access::Overwrite)?.address;
        self.set_pending(PendingErrors::default());
        Ok(DeviceViewMut { address, borrow: PhantomData })
    }

    /// The values where the backend computes, to be changed.
    #[track_caller]
    pub fn device_read_write(&mut self) -> Result<DeviceViewMut<'_>> {
        let _serving = Serving::caller();
        self.check()?;
        self.backend.device().flush()?;
        Ok(DeviceViewMut {
            address: self.argument_mut(Access::Update)?.address,
            borrow: PhantomData,
        })
    }

    pub(crate) fn argument(&self) -> Result<Argument> {
        let access = Access::Read;
        Ok(Argument { address: self.state.lock().copies.address(access)?, len: self.len, access })
    }

    pub(crate) fn argument_mut(&mut self, access: Access) -> Result<Argument> {
        Ok(Argument {
            address: self.state.get_mut().copies.address(access)?,
            len: self.len,
            access,
        })
    }

    /// Adds this vector's pending errors to those of a kernel that reads it.
    #[doc(hidden)]
    pub fn pass_pending(&self, heir: &mut PendingErrors) -> Result<()> {
        heir.inherit(&self.state.lock().errors)
    }

    /// Makes it report `error` in place of values, until it is overwritten.
    #[doc(hidden)]
    pub fn invalidate(&mut self, error: Error) {
        let mut errors = PendingErrors::default();
        errors.invalidate(error);
        self.set_pending(errors);
    }

    #[doc(hidden)]
    pub fn set_pending(&mut self, errors: PendingErrors) {
        self.state.get_mut().errors = errors;
    }
}

impl std::fmt::Debug for Vector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Vector")
            .field("len", &self.len)
            .field("backend", &self.backend)
            .finish_non_exhaustive()
    }
}
