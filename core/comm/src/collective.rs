//! Operations that all ranks make together.

use quadrille_base::{Error, Reduction, Result, ensure_size};

use super::Communicator;
use super::communicator::{MessageKind, decode, encode};

impl Communicator {
    /// Replaces each value by its sum over the ranks, which has the same bits on all of them.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Sum, Ok(()))
    }

    /// Replaces each value by its greatest over the ranks, or by NaN if any has that.
    pub fn max(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Max, Ok(()))
    }

    /// The values of every rank, one after another.
    pub fn concatenate(&self, values: &[f64]) -> Result<Vec<f64>> {
        let all = self.fold(MessageKind::List, words(values), |all, more| {
            all.extend(more);
            true
        })?;
        Ok(all.into_iter().map(f64::from_bits).collect())
    }

    /// Makes a point's failure on any rank the outcome on all, so that they can retry together. Any
    /// other error returns at once.
    ///
    /// Sums over vectors do this by themselves. This is for what one rank learns alone, from
    /// `Vector::check` or by reading values.
    pub fn agree(&self, outcome: Result<()>) -> Result<()> {
        let own = self.failure_words(outcome)?;
        // Every two ranks speak, so that one which waits for a call that was skipped finds that out.
        let verdicts = self.exchange(MessageKind::Verdict, vec![own; self.size()])?;
        verdicts.iter().try_for_each(|verdict| failure_from(verdict))
    }

    /// Combines the values of all ranks, unless a point has spoilt those of any: its failure is then
    /// the outcome on all. Any other error returns at once.
    #[doc(hidden)]
    pub fn reduce(
        &self,
        values: &mut [f64],
        reduction: Reduction,
        outcome: Result<()>,
    ) -> Result<()> {
        let kind = if reduction == Reduction::Sum { MessageKind::Sum } else { MessageKind::Max };
        // A message is the number of values, the values, and the first failure so far.
        let end = 1 + values.len();
        let own = [vec![values.len() as u64], words(values), self.failure_words(outcome)?];
        let totals = self.fold(kind, own.concat(), |totals, others| {
            if totals[0] != others[0] {
                return false;
            }
            for (total, &other) in totals[1..end].iter_mut().zip(&others[1..end]) {
                let a = f64::from_bits(*total);
                let b = f64::from_bits(other);
                let is_sum = reduction == Reduction::Sum || a.is_nan() || b.is_nan();
                *total = if is_sum { a + b } else { a.max(b) }.to_bits();
            }
            if totals.len() == end {
                totals.extend(&others[end..]);
            }
            true
        })?;
        failure_from(&totals[end..])?;
        for (value, &sum) in values.iter_mut().zip(&totals[1..]) {
            *value = f64::from_bits(sum);
        }
        Ok(())
    }

    /// A point's failure as a message, and success as an empty one.
    fn failure_words(&self, outcome: Result<()>) -> Result<Vec<u64>> {
        match outcome {
            Ok(()) => Ok(Vec::new()),
            Err(Error::PointFailure { function, message, element, point, rank, .. }) => {
                let place = [element, point, rank.unwrap_or(self.rank())].map(|at| at as u64);
                Ok(place.into_iter().chain(encode(&format!("{function}\0{message}"))).collect())
            }
            Err(other) => Err(other),
        }
    }

    /// Combines every rank's words in the order of the ranks, up a binomial tree, and sends the result
    /// back down it. `combine` says whether its arguments fitted together.
    fn fold(
        &self,
        kind: MessageKind,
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
        for child in children.rev() {
            self.send(child, kind, own.clone())?;
        }
        Ok(own)
    }

    /// Sends a list to each rank, and returns the one from each.
    #[doc(hidden)]
    pub fn all_to_all(&self, lists: Vec<Vec<u64>>) -> Result<Vec<Vec<u64>>> {
        ensure_size("the number of lists", lists.len(), "the ranks are", self.size())?;
        self.exchange(MessageKind::Scatter, lists)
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

/// The inverse of [`Communicator::failure_words`].
fn failure_from(words: &[u64]) -> Result<()> {
    let Some((place, text)) = words.split_first_chunk() else { return Ok(()) };
    let [element, point, rank] = place.map(|at| at as usize);
    let text = decode(text);
    let (function, message) = text.split_once('\0').unwrap_or_default();
    let function = function.into();
    let message = message.into();
    Err(Error::point_failure(function, message, element, point, Some(rank)))
}

pub(super) fn words(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}
