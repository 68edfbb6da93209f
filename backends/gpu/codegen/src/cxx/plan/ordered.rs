//! Summing an E-vector into its L-vector in a fixed order, for results that are the same on every run.

use std::sync::Arc;

use quadrille_base::Result;
use quadrille_element::Restriction;
use quadrille_element::plan::Nodal;
use quadrille_element::restriction::Transform;

use crate::cxx::function::ensure_within;
use crate::cxx::text::put;
use crate::cxx::unit::{KernelText, Unit};
use crate::{ArgumentSource, Constant, Entry, Grid};

const THREADS: usize = 256;

/// The transpose of a restriction, by rows, with only the rows that are not empty.
struct Transpose {
    entries: Vec<u32>,
    starts: Vec<u32>,
    /// Places in an E-vector ordered by element, then component, then node.
    sources: Vec<u32>,
    weights: Vec<i8>,
}

/// The length of the E-vector of `nodal`.
pub(super) fn len(nodal: &Nodal) -> Result<usize> {
    let restriction = &nodal.restriction;
    let len = restriction.elements() * restriction.components() * restriction.nodes();
    let reach = if restriction.addressing().transform.is_some() { 3 } else { 1 };
    ensure_within("in reproducible mode, an E-vector's length", len, (1 << 32) / reach)?;
    ensure_within("in reproducible mode, a vector's length", restriction.vector_len(), 1 << 32)?;
    Ok(len)
}

/// Adds the kernel `name`, which adds the E-vector `values` into the vector of `nodal`, and its launch.
pub(super) fn sum(unit: &mut Unit, name: String, nodal: &Nodal, values: ArgumentSource) {
    let Transpose { entries, starts, sources, weights } = Transpose::of(&nodal.restriction);
    let mut kernel = KernelText::default();
    let rows = entries.len();
    kernel.word("rows", rows);
    kernel.bind("const double* __restrict__", "values", values);
    for (name, indices) in [("entries", entries), ("starts", starts), ("sources", sources)] {
        let slot = unit.constant(Constant::Indices(Arc::new(indices)));
        kernel.bind("const unsigned* __restrict__", name, slot);
    }
    let weight = nodal.restriction.addressing().transform.map_or("", |_| {
        let slot = unit.constant(Constant::Signs(Arc::new(weights)));
        kernel.bind("const signed char* __restrict__", "weights", slot);
        "weights[k] * "
    });
    let vector = unit.vector(&mut kernel, nodal.argument);
    let text = &mut kernel.text;
    put!(text, "const u64 row = (u64)blockIdx.x * {THREADS} + threadIdx.x;");
    put!(text, "if (row >= rows) return;");
    put!(text, "double sum = 0.0;");
    put!(
        text,
        "for (unsigned k = starts[row]; k < starts[row + 1]; ++k) sum += {weight}values[sources[k]];"
    );
    put!(text, "{vector}[entries[row]] += sum;");
    let kernel =
        unit.define(Entry { name, threads: THREADS as u32, shared_bytes: 0 }, None, kernel);
    if rows > 0 {
        unit.program.steps.push(kernel.launch(Grid::Blocks(rows.div_ceil(THREADS) as u64)));
    }
}

impl Transpose {
    fn of(restriction: &Restriction) -> Self {
        let mut links = Vec::new();
        let nodes = restriction.nodes();
        let components = restriction.components();
        for source in 0..restriction.elements() * components * nodes {
            let element = source / nodes / components;
            let node = source % nodes;
            let row = match restriction.addressing().transform {
                None => [0, 1, 0],
                Some(Transform::Signs(signs)) => [0, signs[element * nodes + node], 0],
                Some(Transform::Tridiagonal(rows)) => rows[element * nodes + node],
            };
            for (k, weight) in row.into_iter().enumerate().filter(|&(_, weight)| weight != 0) {
                let entry = restriction.entry(element, node + k - 1, source / nodes % components);
                links.extend(entry.map(|entry| (entry as u32, source as u32, weight)));
            }
        }
        links.sort_unstable();
        let mut entries = Vec::new();
        let mut starts = vec![0];
        for row in links.chunk_by(|a, b| a.0 == b.0) {
            entries.push(row[0].0);
            starts.push(starts[starts.len() - 1] + row.len() as u32);
        }
        let (sources, weights) =
            links.into_iter().map(|(_, source, weight)| (source, weight)).unzip();
        Self { entries, starts, sources, weights }
    }
}
