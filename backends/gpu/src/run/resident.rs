//! Device copies of what the host holds: constant arrays, and parameters.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_core::Result;
use rustc_hash::FxHashMap;

use crate::codegen::Constant;
use crate::pool::Block;
use crate::queue::Queue;

/// The constants that are on the device, by their address on the host.
#[derive(Default)]
pub(crate) struct Residents(Mutex<FxHashMap<usize, Weak<Resident>>>);

/// The one device copy of a constant array.
pub(super) struct Resident {
    pub block: Block,
    /// Keeps the host's address from coming to mean another array.
    _original: Constant,
}

impl Resident {
    pub fn of(queue: &Arc<Queue>, constant: Constant) -> Result<Arc<Self>> {
        let bytes = constant.bytes();
        let key = bytes.as_ptr().addr();
        let mut residents = queue.residents.0.lock();
        if let Some(resident) = residents.get(&key).and_then(Weak::upgrade) {
            return Ok(resident);
        }
        let block = queue.allocate(bytes.len())?;
        block.write(0, bytes)?;
        let resident = Arc::new(Self { block, _original: constant });
        residents.retain(|_, resident| resident.strong_count() > 0);
        residents.insert(key, Arc::downgrade(&resident));
        Ok(resident)
    }
}

/// Words on the device, and what was last sent there.
#[derive(Default)]
pub(super) struct Shadow {
    block: Option<Block>,
    sent: Vec<u64>,
    stamp: Option<u64>,
}

impl Shadow {
    pub fn block(&self) -> Option<&Block> {
        self.block.as_ref()
    }

    /// Sends the span of `words` that has changed. Under an unchanged stamp, none has.
    pub fn update(&mut self, queue: &Arc<Queue>, words: &[u64], stamp: Option<u64>) -> Result<()> {
        let same_len = words.len() == self.sent.len();
        if same_len && stamp.is_some() && stamp == self.stamp {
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
        *self = Self { block: Some(block), sent, stamp };
        Ok(())
    }
}

/// The shortest range outside which two slices of one length agree.
fn difference(old: &[u64], new: &[u64]) -> std::ops::Range<usize> {
    let differs = |&index: &usize| old[index] != new[index];
    let end = (0..new.len()).rfind(differs).map_or(0, |last| last + 1);
    (0..end).find(differs).unwrap_or(0)..end
}
