//! What to fetch from memory for the next batch while this one is worked on.

use quadrille_device::plugin::{Input, Nodal, Output, Plan};

use super::{Batch, nodal_fields};
use crate::batches::Batches;
use crate::program::{Address, Binding, Builder, Index, LINE, Pointer, Stream, WORD};

/// Data smaller than this, in bytes, is expected to stay in cache between runs.
const CACHED: usize = 1 << 18;
/// Stored values are asked for at least this many bytes before they are used.
const LEAD: usize = 2048;

pub(super) fn next_batch(builder: &mut Builder, plan: &Plan, batches: &Batches, passes: Index) {
    let next = Batch::ahead(passes);
    for (argument, values) in stored(plan) {
        let bytes = values * batches.lanes * WORD;
        if bytes * batches.count > CACHED {
            let start = next.part(builder, Binding::Argument(argument), bytes);
            let start = start.plus(LEAD.saturating_sub(bytes));
            builder.prefetch(Stream { start, list: None, lines: bytes.div_ceil(LINE) });
        }
    }
    let record = next.record(builder, batches);
    for (index, window) in batches.windows.iter().enumerate() {
        let [base, pattern, list] =
            [0, 1, 2].map(|word| record.plus((batches.window_word(index) + word) * WORD));
        if window.patterns.len() > CACHED {
            let start = follow(builder, Pointer::NULL, pattern);
            builder.prefetch(Stream { start, list: None, lines: window.size.div_ceil(LINE) });
        }
        let is_large = window.restriction.vector_len() * WORD > CACHED;
        let uses_it =
            |field: &&Nodal| is_large && batches.windows_of(field).any(|own| own == index);
        let mut arguments: Vec<_> =
            nodal_fields(plan).filter(uses_it).map(|field| field.argument).collect();
        arguments.dedup();
        for argument in arguments {
            let vector = builder.bound(Binding::Argument(argument));
            let start = follow(builder, vector, base);
            let list = follow(builder, Pointer::NULL, list);
            builder.prefetch(Stream { start, list: Some(list), lines: window.lines });
        }
    }
}

/// Each argument that is laid out by batches, and how many values an element has in it.
fn stored(plan: &Plan) -> impl Iterator<Item = (usize, usize)> {
    let read = plan.inputs.iter().filter_map(|input| match *input {
        Input::Points { argument, components } => {
            Some((argument, plan.stored_words(components) * plan.point_count()))
        }
        Input::Element { argument, components } => Some((argument, plan.stored_words(components))),
        Input::Nodal(_) | Input::Axis { .. } => None,
    });
    read.chain(plan.outputs.iter().filter_map(|output| match *output {
        Output::Points { argument, components } => {
            Some((argument, components * plan.point_count()))
        }
        Output::Nodal(_) => None,
    }))
}

/// The address as many bytes beyond `parent` as a word says.
fn follow(builder: &mut Builder, parent: Pointer, word: Address) -> Address {
    Address { pointer: builder.indexed(parent, word, 1), offset: 0 }
}
