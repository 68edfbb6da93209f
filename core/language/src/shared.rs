//! Data that operators keep reading while their owner changes it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use quadrille_base::{Error, Result, version};

/// A handle to a passive vector or a parameter. Clones refer to the same value.
///
/// An operator that was given the handle sees each change at its next apply, with no flag to set and
/// nothing recompiled. Access never blocks: what would wait for a guard, perhaps for ever, is an error.
///
/// ```
/// # use quadrille_language as quadrille;
/// let density = quadrille::Shared::new(1.0);
/// let seen_by_operator = density.clone();
/// *density.write()? = 5.0;
/// assert_eq!(*seen_by_operator.read()?, 5.0);
/// # Ok::<(), quadrille::Error>(())
/// ```
#[derive(Debug)]
pub struct Shared<T>(Arc<RwLock<Versioned<T>>>);

#[derive(Debug)]
struct Versioned<T> {
    value: T,
    version: u64,
}

impl<T> Shared<T> {
    /// Shares a value.
    pub fn new(value: T) -> Self {
        Self(Arc::new(RwLock::new(Versioned { value, version: version::next() })))
    }

    /// Borrows the value, unless it is being written.
    pub fn read(&self) -> Result<SharedRef<'_, T>> {
        self.0.try_read().map(SharedRef).ok_or_else(|| in_use::<T>("written"))
    }

    /// Borrows the value to change or replace it, unless it is being read or written.
    pub fn write(&self) -> Result<SharedMut<'_, T>> {
        let mut guard = self.0.try_write().ok_or_else(|| in_use::<T>("read or written"))?;
        guard.version = version::next();
        Ok(SharedMut(guard))
    }

    #[doc(hidden)]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn in_use<T>(how: &str) -> Error {
    let name = std::any::type_name::<T>();
    let name =
        if name.contains(['<', '[', '(']) { name } else { name.rsplit(':').next().unwrap_or(name) };
    Error::in_use(format!(
        "a shared `{name}` is being {how}; drop that guard, or let that apply end, first"
    ))
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Read access to a [`Shared`] value.
#[derive(Debug)]
pub struct SharedRef<'a, T>(RwLockReadGuard<'a, Versioned<T>>);

impl<T> SharedRef<'_, T> {
    /// A number that changes whenever the value may have.
    #[doc(hidden)]
    pub fn version(&self) -> u64 {
        self.0.version
    }
}

impl<T> Deref for SharedRef<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

/// Write access to a [`Shared`] value.
#[derive(Debug)]
pub struct SharedMut<'a, T>(RwLockWriteGuard<'a, Versioned<T>>);

impl<T> Deref for SharedMut<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T> DerefMut for SharedMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.value
    }
}
