//! A vector's host and device copies, and which of them is current.

use quadrille_base::Result;

use super::borrowed::BorrowedSlice;
use super::host::HostBuffer;
use crate::device::{Access, Buffer, Memory};

/// One of the two places where values can lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Location {
    Host,
    Device,
}

pub(super) struct Copies {
    len: usize,
    /// Made on first use, if there is a device copy.
    host: Option<HostBuffer>,
    /// Absent where kernels work on host memory, and for no values.
    device: Option<Box<dyn Buffer>>,
    /// The side that lacks the current values, if either does.
    stale: Option<Location>,
}

impl Copies {
    /// Room for `len` values where `memory`'s kernels work. They are zeros on the host, and anything on a device.
    pub(super) fn new(memory: Option<&dyn Memory>, len: usize) -> Result<Self> {
        Ok(match memory.filter(|_| len > 0) {
            Some(memory) => Self::on_device(memory.allocate(len)?, len),
            None => Self { len, host: Some(HostBuffer::zeros(len)?), device: None, stale: None },
        })
    }

    pub(super) fn zeros(memory: Option<&dyn Memory>, len: usize) -> Result<Self> {
        let mut copies = Self::new(memory, len)?;
        copies.zero_device()?;
        Ok(copies)
    }

    pub(super) fn zero_device(&mut self) -> Result<()> {
        self.device.as_mut().map_or(Ok(()), |device| device.zero())
    }

    pub(super) fn is_device_stale(&self) -> bool {
        self.stale == Some(Location::Device)
    }

    /// Copies whose `len` values are in `host`.
    pub(super) fn on_host(
        memory: Option<&dyn Memory>,
        host: HostBuffer,
        len: usize,
    ) -> Result<Self> {
        let device = memory.filter(|_| len > 0).map(|memory| memory.allocate(len)).transpose()?;
        Ok(Self { len, host: Some(host), stale: device.as_ref().map(|_| Location::Device), device })
    }

    /// Copies whose `len` values, at least one, are in `device`.
    pub(super) fn on_device(device: Box<dyn Buffer>, len: usize) -> Self {
        Self { len, host: None, device: Some(device), stale: Some(Location::Host) }
    }

    pub(super) fn borrowed(&self) -> Option<&BorrowedSlice> {
        match &self.host {
            Some(HostBuffer::Borrowed(borrowed)) => Some(borrowed),
            _ => None,
        }
    }

    /// Readies one side for an access, moving data only if it is stale and will be read.
    fn prepare(&mut self, side: Location, access: Access) -> Result<()> {
        self.host.as_mut().map_or(Ok(()), HostBuffer::secure)?;
        let Some(device) = &mut self.device else { return Ok(()) };
        if side == Location::Host && self.host.is_none() {
            self.host = Some(HostBuffer::zeros(self.len)?);
        }
        if let Some(host) = &mut self.host
            && self.stale == Some(side)
            && access != Access::Overwrite
        {
            match side {
                Location::Host => device.download(host.values_mut())?,
                Location::Device => device.upload(host.values())?,
            }
            self.stale = None;
        }
        if access != Access::Read {
            self.stale =
                Some(if side == Location::Host { Location::Device } else { Location::Host });
        }
        Ok(())
    }

    /// Brings the device's copy up to date if it is the application's own.
    pub(super) fn write_back(&mut self) -> Result<()> {
        match self.is_device_stale() && self.device.as_ref().is_some_and(|own| own.is_borrowed()) {
            true => self.prepare(Location::Device, Access::Read),
            false => Ok(()),
        }
    }

    /// The host copy, current. Until the next access that is not a read, it neither moves nor changes.
    pub(super) fn host(&mut self) -> Result<&[f64]> {
        self.prepare(Location::Host, Access::Read)?;
        Ok(self.host.as_ref().map_or(&[], HostBuffer::values))
    }

    pub(super) fn host_mut(&mut self, access: Access) -> Result<&mut [f64]> {
        self.prepare(Location::Host, access)?;
        Ok(self.host.as_mut().map_or(&mut [], HostBuffer::values_mut))
    }

    /// The address of the copy that kernels work on, ready for `access`.
    pub(super) fn address(&mut self, access: Access) -> Result<*mut f64> {
        self.prepare(Location::Device, access)?;
        match &self.device {
            Some(device) => Ok(device.address()),
            None if access == Access::Read => Ok(self.host()?.as_ptr().cast_mut()),
            None => Ok(self.host_mut(access)?.as_mut_ptr()),
        }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        if let Err(error) = self.write_back() {
            tracing::warn!(
                "a vector's last values did not reach the application's memory: {error}"
            );
        }
    }
}
