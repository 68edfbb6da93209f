//! Sweeps of any size, as loops over tables in memory.
//!
//! A thread sums a few rows of a few lines at once, so that each value it loads serves several
//! products. Neighbouring threads take neighbouring rows.

use super::writer::Writer;
use crate::cxx::text::{linear, put};
use crate::schedule::tasks::{AXES, COMPONENT, ELEMENT, Sweep};

/// The most sums that a thread keeps.
const MOST_SUMS: usize = 24;

/// How the rows and the lines of a block are cut up.
struct Partition {
    rows: usize,
    /// The axes that number the lines, with their extents.
    axes: Vec<(usize, usize)>,
    lines: usize,
    /// A thread's rows, and its lines.
    own: [usize; 2],
}

impl Partition {
    fn new(writer: &Writer, sweeps: &[Sweep]) -> Self {
        let direction = sweeps[0].direction;
        let extents = writer.schedule.tensors[sweeps[0].target].extents;
        let mut axes: Vec<_> =
            (0..3).filter(|&d| d != direction).map(|d| (d, extents[d])).collect();
        axes.extend([(ELEMENT, writer.elements), (COMPONENT, extents[COMPONENT])]);
        axes.retain(|&(_, extent)| extent > 1);
        let lines = axes.iter().map(|(_, extent)| extent).product();
        let mut cut = Self { rows: extents[direction], axes, lines, own: [1, 1] };
        // Take the tile whose loads keep the busiest thread for the shortest time.
        let terms = || sweeps.iter().flat_map(|sweep| &sweep.terms);
        let tables = terms().count();
        let sources =
            terms().map(|term| term.source).collect::<std::collections::BTreeSet<_>>().len();
        let tiles = (1..=4).flat_map(|rows| (1..=8).map(move |lines| [rows, lines]));
        let time = |own: &[usize; 2]| {
            let rounds =
                (cut.rows.div_ceil(own[0]) * lines.div_ceil(own[1])).div_ceil(writer.threads);
            rounds * (2 * tables * own[0] + sources * own[1])
        };
        let fitting = tiles.filter(|[rows, lines]| rows * lines * sweeps.len() <= MOST_SUMS);
        cut.own = fitting.min_by_key(time).unwrap_or([1, 1]);
        cut
    }

    /// The number of threads across the rows, and across the lines.
    fn threads(&self) -> [usize; 2] {
        [self.rows.div_ceil(self.own[0]), self.lines.div_ceil(self.own[1])]
    }
}

/// Writes some sweeps of one direction and one shape into the writer's kernel.
pub(super) fn write(writer: &mut Writer, sweeps: &[Sweep]) {
    let cut = Partition::new(writer, sweeps);
    let depth = writer.kernel.text.depth();
    let [rows, lines] = cut.own;
    let [across_rows, across_lines] = cut.threads();
    put!(writer.kernel.text, "// contract along {}", AXES[sweeps[0].direction]);
    writer.open_count(across_rows * across_lines);
    put!(writer.kernel.text, "const int row = item % {across_rows}, line = item / {across_rows};");
    for sweep in sweeps {
        let name = &writer.schedule.tensors[sweep.target].name;
        put!(writer.kernel.text, "{} {name}[{rows}][{lines}] = {{}};", writer.unit.real());
    }
    let inner = writer.kernel.text.depth();
    accumulate(writer, sweeps, &cut);
    writer.kernel.text.close_to(inner);
    store(writer, sweeps, &cut);
    writer.kernel.text.close_to(depth);
}

/// Opens a loop over a thread's lines, then one over its rows, and defines every index but that along
/// the line. The last threads may have lines to spare, which wrap around.
fn open_tile(writer: &mut Writer, cut: &Partition) {
    writer.kernel.text.unrolled("j", cut.own[1]);
    put!(
        writer.kernel.text,
        "const unsigned which = {};",
        linear([("line", 1), ("j", cut.threads()[1])])
    );
    writer.define_indices(&format!("(which % {})", cut.lines), &cut.axes);
    writer.kernel.text.unrolled("i", cut.own[0]);
}

fn accumulate(writer: &mut Writer, sweeps: &[Sweep], cut: &Partition) {
    let schedule = writer.schedule;
    let along = AXES[sweeps[0].direction];
    let columns = schedule.tensors[sweeps[0].terms[0].source].extents[sweeps[0].direction];
    let across = cut.threads()[0];
    let padded = cut.threads()[0] * cut.own[0];
    writer.kernel.text.line("#pragma unroll 4");
    writer.kernel.text.open(&format!("for (int {along} = 0; {along} < {columns}; ++{along})"));
    open_tile(writer, cut);
    for sweep in sweeps {
        for term in &sweep.terms {
            let Some(table) = term.table else { continue };
            let entries = writer.tables.by_columns(
                &writer.factored.tables,
                table,
                padded,
                writer.unit.precision,
            );
            let name = format!("table{table}_{padded}");
            let slot = writer.unit.constant(entries);
            let ty = format!("const {}* __restrict__", writer.unit.real());
            let name = writer.kernel.bind(&ty, name, slot);
            let entry = linear([(along, padded), ("row", 1), ("i", across)]);
            let sum = &schedule.tensors[sweep.target].name;
            let source = writer.in_memory(term.source, "c");
            put!(writer.kernel.text, "{sum}[i][j] += {name}[{entry}] * {source};");
        }
    }
}

/// Stores the sums, adding the terms that have no table.
fn store(writer: &mut Writer, sweeps: &[Sweep], cut: &Partition) {
    let along = AXES[sweeps[0].direction];
    open_tile(writer, cut);
    put!(
        writer.kernel.text,
        "const int {along} = {};",
        linear([("row", 1), ("i", cut.threads()[0])])
    );
    writer.kernel.text.open(&format!("if (which < {} && {along} < {})", cut.lines, cut.rows));
    for sweep in sweeps {
        let plain = sweep.terms.iter().filter(|term| term.table.is_none());
        let plain: String =
            plain.map(|term| format!(" + {}", writer.in_memory(term.source, "c"))).collect();
        let target = writer.in_memory(sweep.target, "c");
        let sum = &writer.schedule.tensors[sweep.target].name;
        put!(writer.kernel.text, "{target} = {sum}[i][j]{plain};");
    }
}
