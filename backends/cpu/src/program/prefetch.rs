//! Spreading requests for the next batch's data evenly over the work on this one.
//!
//! One core can have only a few cache lines in flight, so a burst of requests stalls it, while a
//! steady trickle keeps memory busy for the whole batch at no cost.

use super::{Address, Count, Counter, Derivation, LINE, Op, Program, Scope, Value};

/// Cache lines to ask for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub start: Address,
    /// If given, a list of 32-bit distances in words from `start`. Otherwise the lines are consecutive.
    pub list: Option<Address>,
    pub lines: usize,
}

/// The bytes in an entry of a stream's list.
const LIST_ENTRY: usize = 4;

impl Stream {
    /// The address that moves as lines are taken, and by how many bytes for each.
    fn moving(&mut self) -> (&mut Address, usize) {
        self.list.as_mut().map_or((&mut self.start, LINE), |list| (list, LIST_ENTRY))
    }

    /// Splits off the first `lines` lines.
    fn take(&mut self, lines: usize) -> Self {
        let front = Self { lines, ..*self };
        let (address, step) = self.moving();
        *address = address.plus(lines * step);
        self.lines -= lines;
        front
    }
}

/// A stretch of a program: one operation, or a scope with its two ends.
struct Piece<'a> {
    order: &'a [Value],
    /// Roughly how many instructions it runs.
    work: usize,
    repeat: Option<(Counter, usize)>,
}

impl Program {
    pub(super) fn spread(&mut self, streams: &[Stream]) {
        let order = std::mem::take(&mut self.order);
        let mut spread = Vec::with_capacity(order.len());
        let mut streams = streams.to_vec();
        for piece in self.pieces(&order) {
            if let [begin, body @ .., end] = piece.order
                && matches!(self[*begin].op, Op::Begin(Scope::Repeat(..)))
            {
                // The streams' own pointers come first.
                let (locates, body): (Vec<_>, Vec<_>) =
                    body.iter().partition(|&&value| self.locates_any(value, &streams));
                spread.push(*begin);
                spread.extend(locates);
                self.sprinkle(&body, std::mem::take(&mut streams), &mut spread);
                spread.push(*end);
            } else {
                spread.extend(piece.order);
            }
        }
        self.order = spread;
    }

    /// Whether a node computes a pointer that is no later than one that `streams` need.
    fn locates_any(&self, value: Value, streams: &[Stream]) -> bool {
        let Op::Locate(pointer) = self[value].op else { return false };
        let mut addresses =
            streams.iter().flat_map(|stream| [Some(stream.start), stream.list]).flatten();
        addresses.any(|address| address.pointer.index() >= pointer.index())
    }

    fn pieces<'a>(&self, mut order: &'a [Value]) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        while let Some(&first) = order.first() {
            let mut passes = Vec::new();
            let mut work = 0;
            let mut len = 0;
            while len == 0 || !passes.is_empty() {
                let outer = passes.last().copied().unwrap_or(1);
                match self[order[len]].op {
                    Op::Begin(Scope::Repeat(_, Count::Fixed(count))) => passes.push(outer * count),
                    Op::Begin(_) => passes.push(outer),
                    Op::End(_) => drop(passes.pop()),
                    Op::Gather(_) | Op::Scatter(..) => work += outer * 2 * self.target.lanes,
                    Op::Constant(_) | Op::Load(_) | Op::Broadcast(_) | Op::BroadcastPair(_) => {}
                    _ => work += outer,
                }
                len += 1;
            }
            let repeat = match self[first].op {
                Op::Begin(Scope::Repeat(counter, Count::Fixed(count))) => Some((counter, count)),
                _ => None,
            };
            pieces.push(Piece { order: &order[..len], work, repeat });
            order = &order[len..];
        }
        pieces
    }

    /// Copies `order` to `output` with a request for every line of `streams` worked in.
    fn sprinkle(&mut self, order: &[Value], mut streams: Vec<Stream>, output: &mut Vec<Value>) {
        let pieces = self.pieces(order);
        let total = pieces.iter().map(|piece| piece.work).sum::<usize>().max(1);
        let lines: Vec<_> = streams.iter().map(|stream| stream.lines).collect();
        let mut done = 0;
        for piece in pieces {
            done += piece.work;
            let passes = piece.repeat.map_or(1, |(_, count)| count);
            let mut shares = Vec::new();
            for (stream, &lines) in streams.iter_mut().zip(&lines) {
                let due = (lines * done).div_ceil(total).saturating_sub(lines - stream.lines);
                let each = ((due + passes / 2) / passes).min(stream.lines / passes);
                if each > 0 {
                    shares.push(Stream { lines: each, ..stream.take(each * passes) });
                }
            }
            if let (Some((counter, _)), [begin, body @ .., end]) = (piece.repeat, piece.order) {
                for share in &mut shares {
                    let lines = share.lines;
                    let (address, step) = share.moving();
                    let parent = address.pointer;
                    let step = lines * step;
                    address.pointer =
                        self.add_pointer(Derivation::Cursor { parent, counter, step });
                }
                output.push(*begin);
                self.sprinkle(body, shares, output);
                output.push(*end);
            } else {
                self.request(shares, output);
                output.extend(piece.order);
            }
        }
        self.request(streams, output);
    }

    fn request(&mut self, streams: Vec<Stream>, output: &mut Vec<Value>) {
        for mut stream in streams {
            while stream.lines > 0 {
                let Stream { start, list, .. } = stream.take(1);
                output.push(self.add_node(Op::Prefetch { address: start, index: list }, &[]));
            }
        }
    }
}
