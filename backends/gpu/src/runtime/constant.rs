//! Device copies of what the host holds: constant arrays, and parameters.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_codegen::Constant;
use quadrille_device::Result;
use rustc_hash::FxHashMap;

use super::pool::{Allocation, Original};
use super::queue::Queue;

/// The constants that are on the device, by their address on the host.
#[derive(Default)]
pub(crate) struct DeviceConstants(Mutex<FxHashMap<usize, Weak<DeviceConstant>>>);

/// The one device copy of a constant array.
pub(crate) struct DeviceConstant {
    pub block: Allocation,
    /// Keeps the host's address from coming to mean another array.
    _original: Constant,
}

impl DeviceConstant {
    pub fn of(queue: &Arc<Queue>, constant: Constant) -> Result<Arc<Self>> {
        let bytes = constant.bytes();
        let key = bytes.as_ptr().addr();
        let mut constants = queue.constants.0.lock();
        if let Some(constant) = constants.get(&key).and_then(Weak::upgrade) {
            return Ok(constant);
        }
        let original: Original = match &constant {
            Constant::Indices(array) => Arc::downgrade(array) as _,
            Constant::Signs(array) => Arc::downgrade(array) as _,
            Constant::Rows(array) => Arc::downgrade(array) as _,
            Constant::Floats(array) => Arc::downgrade(array) as _,
            Constant::Singles(array) => Arc::downgrade(array) as _,
        };
        let block = queue.copy_of(original, bytes)?;
        let constant = Arc::new(Self { block, _original: constant });
        constants.retain(|_, constant| constant.strong_count() > 0);
        constants.insert(key, Arc::downgrade(&constant));
        Ok(constant)
    }
}

/// Words on the device, and what was last sent there.
#[derive(Default)]
pub(crate) struct ParameterCopy {
    block: Option<Allocation>,
    sent: Vec<u64>,
    version: Option<u64>,
}

impl ParameterCopy {
    pub fn block(&self) -> Option<&Allocation> {
        self.block.as_ref()
    }

    /// Sends the span of `words` that has changed. Under an unchanged version, none has.
    pub fn update(
        &mut self,
        queue: &Arc<Queue>,
        words: &[u64],
        version: Option<u64>,
    ) -> Result<()> {
        let same_len = words.len() == self.sent.len();
        if same_len && version.is_some() && version == self.version {
            return Ok(());
        }
        // Should a step fail, the next run starts afresh.
        let Self { block, mut sent, .. } = std::mem::take(self);
        let (block, changed) = match block.filter(|_| same_len) {
            Some(block) => (block, difference(&sent, words)),
            None if words.is_empty() => return Ok(()),
            None => (queue.allocate(size_of_val(words))?, 0..words.len()),
        };
        block.write(
            size_of::<u64>() * changed.start,
            bytemuck::cast_slice(&words[changed.clone()]),
        )?;
        sent.resize(words.len(), 0);
        sent[changed.clone()].copy_from_slice(&words[changed]);
        *self = Self { block: Some(block), sent, version };
        Ok(())
    }
}

/// The shortest range outside which two slices of one length agree.
fn difference(old: &[u64], new: &[u64]) -> std::ops::Range<usize> {
    let differs = |&index: &usize| old[index] != new[index];
    let end = (0..new.len()).rfind(differs).map_or(0, |last| last + 1);
    (0..end).find(differs).unwrap_or(0)..end
}
