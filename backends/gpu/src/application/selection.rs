//! Copies between chosen entries of buffers: partial, strided, packing and unpacking.

use std::ops::Range;

use bytemuck::Pod;
use quadrille_device::{Error, Result};

use super::{Argument, Buffer, Gpu, Kernel, invalid};

/// Some entries of a buffer, in order.
#[derive(Debug)]
pub struct Selection {
    len: usize,
    /// One past the highest entry, saturating.
    end: usize,
    repeats: bool,
    first: usize,
    run: usize,
    stride: usize,
    indices: Option<Buffer<u64>>,
}

impl Selection {
    /// Consecutive entries.
    pub fn range(range: Range<usize>) -> Self {
        Self::strided(range.start, range.len(), range.len(), 1)
    }

    /// `count` runs of `run` consecutive entries, which start at `first`, `first + stride`, and so on.
    pub fn strided(first: usize, run: usize, stride: usize, count: usize) -> Self {
        let len = run.saturating_mul(count);
        let last_run = count.saturating_sub(1).saturating_mul(stride).saturating_add(first);
        let end = if len == 0 { 0 } else { last_run.saturating_add(run) };
        Self { len, end, repeats: count > 1 && stride < run, first, run, stride, indices: None }
    }

    /// The listed entries. The list is checked and sent to the device now, once.
    #[track_caller]
    pub fn indices(gpu: &Gpu, indices: &[usize]) -> Result<Self> {
        let mut words: Vec<_> = indices.iter().map(|&index| index as u64).collect();
        let buffer = gpu.upload(&words)?;
        words.sort_unstable();
        Ok(Self {
            end: words.last().map_or(0, |&last| (last as usize).saturating_add(1)),
            repeats: words.windows(2).any(|pair| pair[0] == pair[1]),
            indices: Some(buffer),
            ..Self::range(0..indices.len())
        })
    }

    fn is_contiguous(&self) -> bool {
        self.indices.is_none() && (self.run == self.len || self.run == self.stride)
    }

    /// The kernel's struct of the same name.
    fn words(&self) -> [u64; 4] {
        let indices = self.indices.as_ref().map_or(0, |indices| indices.block.address);
        [self.first, self.run, self.stride, indices].map(|word| word as u64)
    }
}

impl<T: Pod> Buffer<T> {
    /// Sets entry `to[i]` of this buffer to entry `from[i]` of `source`, for each `i`, on the device.
    /// With a list for `from` this packs, and with a list for `to` it unpacks.
    pub fn copy_from(&mut self, to: &Selection, source: &Self, from: &Selection) -> Result<()> {
        self.check_copy(to, source, from)?;
        if to.len == 0 {
            return Ok(());
        }
        let size = size_of::<T>();
        if to.is_contiguous() && from.is_contiguous() {
            let target = self.block.address + to.first * size;
            let source = source.block.address + from.first * size;
            // SAFETY: both ranges have been checked, and lie in different buffers of this stream.
            return unsafe { self.gpu.queue.copy(target, source, to.len * size) };
        }
        let (kernel, word_size) = self.gpu.copier(size)?;
        let width = size / word_size;
        let words = to.len * width;
        let values = (to.words(), from.words(), width as u64, words as u64);
        // SAFETY: these are the parameters of `selection.cu`, whose every entry has been checked.
        unsafe {
            kernel.launch(
                kernel.shape_for(words.min(1 << 28)),
                [
                    self.into(),
                    Argument::value(&values.0),
                    source.into(),
                    Argument::value(&values.1),
                    Argument::value(&values.2),
                    Argument::value(&values.3),
                ],
            )
        }
    }

    fn check_copy(&self, to: &Selection, source: &Self, from: &Selection) -> Result<()> {
        self.gpu.ensure_owns("the source of a copy", &source.gpu.backend)?;
        for indices in to.indices.iter().chain(&from.indices) {
            self.gpu.ensure_owns("a list of indices", &indices.gpu.backend)?;
        }
        if to.len != from.len {
            let what = "the number of entries that a copy reads".into();
            let reason = "it writes".into();
            return Err(Error::SizeMismatch { what, found: from.len, reason, expected: to.len });
        }
        if to.repeats && to.len > 0 {
            return Err(invalid("a copy writes one entry twice; select each at most once".into()));
        }
        self.ensure_holds(to.end).and(source.ensure_holds(from.end))
    }
}

impl Gpu {
    /// The kernel that copies entries of `size` bytes, and the size of the words that it moves.
    fn copier(&self, size: usize) -> Result<(Kernel, usize)> {
        const WORDS: [(usize, &str); 3] = [(8, "long long"), (4, "int"), (1, "char")];
        let index = WORDS.iter().position(|(bytes, _)| size.is_multiple_of(*bytes)).unwrap_or(2);
        let (bytes, word) = WORDS[index];
        let mut copiers = self.inner().copiers.lock();
        let function = match &mut copiers[index] {
            Some(function) => function,
            empty => {
                let source = format!("typedef {word} Word;\n{}", include_str!("selection.cu"));
                empty.insert(self.compile(&source, "copy_selected")?.function)
            }
        };
        Ok((Kernel { function: function.clone(), gpu: self.clone() }, bytes))
    }
}
