//! Tables as device code: functions that sweep a line, and arrays in memory.

use std::sync::Arc;

use quadrille_element::plan::{Precision, Table};
use quadrille_ir::{Builder, Function, Op, Scalar, Type};
use rustc_hash::FxHashMap;

use crate::Constant;
use crate::cxx::body::{self, Surroundings};
use crate::cxx::expression::Expression;
use crate::cxx::names::Names;
use crate::cxx::text::linear;
use crate::cxx::unit::Unit;
use crate::schedule::factor::intern;

/// Constant memory holds 64 KiB. Coefficients beyond this many are literals.
const MOST_COEFFICIENTS: usize = 6144;

/// The tables of a sum of terms, each `None` for the identity, and the length of its result.
pub(super) type Line = (Vec<Option<usize>>, usize);

/// The table code of one translation unit.
#[derive(Default)]
pub(super) struct Tables {
    lines: Vec<Line>,
    /// Magnitudes that an instruction reads straight from constant memory, at a fixed place.
    coefficients: Vec<f64>,
    places: FxHashMap<u64, usize>,
    axes: Vec<Arc<[f64]>>,

    columns: FxHashMap<(usize, usize), Constant>,
}

/// The function from a line of each term to their sum.
pub(super) fn line_function(tables: &[Table], (terms, rows): &Line) -> Function {
    let mut builder = Builder::new("sweep");
    let mut sums = vec![Vec::new(); *rows];
    let one = builder.float(1.0);
    for table in terms.iter().map(|table| table.map(|table| &tables[table])) {
        let line: Vec<_> = (0..table.map_or(*rows, Table::columns))
            .map(|_| builder.input("in", Type::Float))
            .collect();
        let image = table.map(|table| table.apply(&mut builder, &line)).unwrap_or(line);
        for (sum, value) in sums.iter_mut().zip(image) {
            sum.push((one, value));
        }
    }
    for sum in sums {
        let value = builder.dot(sum);
        builder.output("out", value);
    }
    builder.finish()
}

impl Tables {
    /// The name of the function `(step, in…, out)` that sweeps lines whose values are `step` apart.
    pub fn sweep(&mut self, unit: &mut Unit, tables: &[Table], line: Line) -> String {
        if let Some(index) = self.lines.iter().position(|other| *other == line) {
            return format!("sweep{index}");
        }
        let name = format!("sweep{}", self.lines.len());
        let function = line_function(tables, &line);
        let entries = |array: &str, len| -> Vec<_> {
            (0..len).map(|i| format!("{array}[{}]", linear([("step", i)]))).collect()
        };
        let real = unit.real();
        let precision = unit.precision;
        let mut declarations = vec!["int step".to_owned()];
        let mut inputs = Vec::new();
        for (term, table) in line.0.iter().enumerate() {
            declarations.push(format!("const {real}* in{term}"));
            inputs.extend(entries(
                &format!("in{term}"),
                table.map_or(line.1, |t| tables[t].columns()),
            ));
        }
        declarations.push(format!("{real}* out"));
        let leaf = |value| match function[value].op {
            Op::Input(input) => Some((value, Expression::atom(&inputs[input as usize]))),
            // An instruction can hold any float.
            Op::Constant(Scalar::Float(x)) if precision == Precision::Double => {
                Some((value, self.coefficient(x)?))
            }
            _ => None,
        };
        let leaves = function.values().filter_map(leaf).collect();
        let names = Names::default();
        let tables = FxHashMap::default();
        unit.code.line("");
        unit.code.open_function(&format!("__device__ __forceinline__ void {name}"), &declarations);
        let around = Surroundings { precision, names, helpers: &mut unit.helpers, leaves, tables };
        body::print(&mut unit.code, &function, &entries("out", line.1), around);
        unit.code.close();
        self.lines.push(line);
        name
    }

    /// `x` from constant memory, unless an instruction can hold it or there is no room.
    fn coefficient(&mut self, x: f64) -> Option<Expression> {
        let bits = x.abs().to_bits();
        let count = self.coefficients.len();
        if bits as u32 == 0
            || !x.is_finite()
            || (count >= MOST_COEFFICIENTS && !self.places.contains_key(&bits))
        {
            return None;
        }
        let place = *self.places.entry(bits).or_insert(count);
        self.coefficients.extend((place == count).then_some(x.abs()));
        let magnitude = Expression::atom(format!("coefficients[{place}]"));
        Some(if x < 0.0 { magnitude.prefixed("-") } else { magnitude })
    }

    /// The name of an array of `values` that threads may index each in their own way.
    pub fn array(&mut self, values: &Arc<[f64]>) -> String {
        format!("axis{}", intern(&mut self.axes, values.clone()))
    }

    /// A table's entries column by column, each filled up with zeros to `rows`.
    pub fn by_columns(
        &mut self,
        tables: &[Table],
        index: usize,
        rows: usize,
        precision: Precision,
    ) -> Constant {
        let table = &tables[index];
        let entry =
            |i: usize| if i % rows < table.rows() { table[(i % rows, i / rows)] } else { 0.0 };
        let entries = (0..rows * table.columns()).map(entry);
        let make = || match precision {
            Precision::Double => Constant::Floats(Arc::new(entries.collect())),
            Precision::Single => Constant::Singles(Arc::new(entries.map(|x| x as f32).collect())),
        };
        self.columns.entry((index, rows)).or_insert_with(make).clone()
    }

    /// Defines the arrays that were referred to.
    pub fn finish(self, unit: &mut Unit) {
        let precision = unit.precision;
        let real = unit.real();
        let literals = |values: &[f64]| -> Vec<_> {
            values.iter().map(|&x| Expression::literal(x, precision).text).collect()
        };
        if !self.coefficients.is_empty() {
            unit.data.array("__constant__ double coefficients", &literals(&self.coefficients));
        }
        for (index, values) in self.axes.iter().enumerate() {
            unit.data.array(&format!("__device__ const {real} axis{index}"), &literals(values));
        }
    }
}
