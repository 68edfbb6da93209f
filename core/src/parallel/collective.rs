//! Operations that all ranks make together.

use super::Communicator;
use super::communicator::{Kind, decode, encode};
use crate::error::ensure_size;
use crate::plugin::Reduction;
use crate::{Error, Result};

impl Communicator {
    /// Replaces each value by its sum over the ranks, which has the same bits on all of them.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Sum)
    }

    /// Replaces each value by its greatest over the ranks, or by NaN if any has that.
    pub fn max(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Max)
    }

    /// The values of every rank, one after another.
    pub fn concatenate(&self, values: &[f64]) -> Result<Vec<f64>> {
        let all = self.fold(Kind::List, words(values), |all, more| {
            all.extend(more);
            true
        })?;
        Ok(all.into_iter().map(f64::from_bits).collect())
    }

    /// Makes a point's failure on any rank the outcome on all, so that they can retry together. Any
    /// other error returns at once.
    ///
    /// Every rank must have made the same collective calls. An apply that reports a point's failure
    /// counts as made, whether the point is its own or spoilt its input. A dot product or norm does not.
    pub fn agree(&self, outcome: Result<()>) -> Result<()> {
        let own = match outcome {
            Ok(()) => Vec::new(),
            Err(Error::PointFailure { function, message, element, point }) => {
                let text = format!("{function}\0{message} (on rank {})", self.rank());
                [element as u64, point as u64].into_iter().chain(encode(&text)).collect()
            }
            Err(other) => return Err(other),
        };
        let first = self.fold(Kind::Verdict, own, |first, other| {
            if first.is_empty() {
                *first = other;
            }
            true
        })?;
        let [element, point, text @ ..] = &first[..] else { return Ok(()) };
        let (text, element, point) = (decode(text), *element as usize, *point as usize);
        let (function, message) = text.split_once('\0').unwrap_or_default();
        Err(Error::PointFailure {
            function: function.into(),
            message: message.into(),
            element,
            point,
        })
    }

    pub(crate) fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()> {
        let kind = if reduction == Reduction::Sum { Kind::Sum } else { Kind::Max };
        let totals = self.fold(kind, words(values), |totals, others| {
            for (total, &other) in totals.iter_mut().zip(&others) {
                let (a, b) = (f64::from_bits(*total), f64::from_bits(other));
                let is_sum = reduction == Reduction::Sum || a.is_nan() || b.is_nan();
                *total = if is_sum { a + b } else { a.max(b) }.to_bits();
            }
            totals.len() == others.len()
        })?;
        values.iter_mut().zip(totals).for_each(|(value, total)| *value = f64::from_bits(total));
        Ok(())
    }

    /// Combines every rank's words in the order of the ranks, up a binomial tree, and sends the result
    /// back down it. `combine` says whether its arguments fitted together.
    fn fold(
        &self,
        kind: Kind,
        mut own: Vec<u64>,
        combine: impl Fn(&mut Vec<u64>, Vec<u64>) -> bool,
    ) -> Result<Vec<u64>> {
        let rank = self.rank();
        let children = (0..rank.trailing_zeros().min(31)).map(|level| rank + (1 << level));
        let children = children.filter(|&child| child < self.size());
        for child in children.clone() {
            if !combine(&mut own, self.receive(child, kind)?) {
                return Err(self.out_of_step(child));
            }
        }
        if rank > 0 {
            let parent = rank & (rank - 1);
            self.send(parent, kind, own)?;
            own = self.receive(parent, kind)?;
        }
        children.rev().try_for_each(|child| self.send(child, kind, own.clone()))?;
        Ok(own)
    }

    /// Sends a list to each rank, and returns the one from each.
    #[doc(hidden)]
    pub fn all_to_all(&self, mut lists: Vec<Vec<u64>>) -> Result<Vec<Vec<u64>>> {
        ensure_size("the number of lists", lists.len(), "the ranks are", self.size())?;
        for other in self.others() {
            self.send(other, Kind::Scatter, std::mem::take(&mut lists[other]))?;
        }
        for other in self.others() {
            lists[other] = self.receive(other, Kind::Scatter)?;
        }
        Ok(lists)
    }

    /// For each rank and then for the end, the sum of `count` over the ranks before it.
    #[doc(hidden)]
    pub fn starts(&self, count: usize) -> Result<Vec<u64>> {
        let mut starts = vec![0];
        for count in self.concatenate(&[count as f64])? {
            starts.push(starts[starts.len() - 1] + count as u64);
        }
        Ok(starts)
    }
}

pub(super) fn words(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}
