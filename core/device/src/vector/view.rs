//! Guards that give access to a vector's values.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A vector's values on the host, from [`Vector::read`](super::Vector::read).
#[derive(Debug)]
pub struct View<'a>(pub(super) &'a [f64]);

impl Deref for View<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        self.0
    }
}

/// A vector's values on the host, from [`Vector::write`](super::Vector::write) or
/// [`Vector::read_write`](super::Vector::read_write).
#[derive(Debug)]
pub struct ViewMut<'a>(pub(super) &'a mut [f64]);

impl Deref for ViewMut<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        self.0
    }
}

impl DerefMut for ViewMut<'_> {
    fn deref_mut(&mut self) -> &mut [f64] {
        self.0
    }
}

/// A vector's values where its backend computes, from [`Vector::device_read`](super::Vector::device_read).
#[derive(Debug)]
pub struct DeviceView<'a> {
    pub(super) address: *const f64,
    pub(super) borrow: PhantomData<&'a [f64]>,
}

impl DeviceView<'_> {
    /// The address of the first value: a device pointer on a GPU, to be used in the order of the
    /// backend's stream while this guard lives.
    pub fn as_ptr(&self) -> *const f64 {
        self.address
    }
}

/// A vector's values where its backend computes, from [`Vector::device_write`](super::Vector::device_write)
/// or [`Vector::device_read_write`](super::Vector::device_read_write).
#[derive(Debug)]
pub struct DeviceViewMut<'a> {
    pub(super) address: *mut f64,
    pub(super) borrow: PhantomData<&'a mut [f64]>,
}

impl DeviceViewMut<'_> {
    /// The address of the first value: a device pointer on a GPU, to be used in the order of the
    /// backend's stream while this guard lives.
    pub fn as_mut_ptr(&mut self) -> *mut f64 {
        self.address
    }
}
