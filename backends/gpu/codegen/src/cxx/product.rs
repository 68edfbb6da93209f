//! The kernel of a sparse product. One text serves every matrix, so it is compiled once.
//!
//! A few neighbouring threads share a row of numbers, and take its blocks in turn. Their sums meet in shared
//! memory in a fixed order, so no timing can change the result.

use quadrille_element::plan::SparseProduct;

use super::unit::{KernelText, Unit};
use crate::{ArgumentSource, Entry, Grid, Program, Target};

const THREADS: usize = 256;

/// About this many threads keep a large device busy.
const ENOUGH_THREADS: usize = 1 << 17;

const PARTIAL_SUM: &str = "\
// One thread's part of a row. `WIDTH` is that of a block, or 0 for any.
template <typename Entry, int WIDTH>
__device__ inline double partial_sum(
    const unsigned* columns, const Entry* row, const double* x,
    u64 first, u64 end, u64 lanes, u64 area, u64 any_width) {
  const u64 width = WIDTH ? WIDTH : any_width;
  double sum = 0.0;
#pragma unroll 2
  for (u64 block = first; block < end; block += lanes) {
    const double* part = x + columns[block] * width;
    for (u64 j = 0; j < width; ++j) sum += (double)row[block * area + j] * part[j];
  }
  return sum;
}

template <typename Entry>
__device__ inline double any_partial_sum(
    const unsigned* columns, const Entry* row, const double* x,
    u64 first, u64 end, u64 lanes, u64 area, u64 width) {
  if (width == 1) return partial_sum<Entry, 1>(columns, row, x, first, end, lanes, area, width);
  if (width == 3) return partial_sum<Entry, 3>(columns, row, x, first, end, lanes, area, width);
  if (width == 6) return partial_sum<Entry, 6>(columns, row, x, first, end, lanes, area, width);
  return partial_sum<Entry, 0>(columns, row, x, first, end, lanes, area, width);
}";

const BODY: &str = "\
const u64 lanes = 1ull << shift, rows = nodes * height;
const unsigned rows_here = blockDim.x >> shift;
const u64 first_row = (u64)blockIdx.x * rows_here;
const unsigned slot = threadIdx.x >> shift, lane = threadIdx.x & (lanes - 1);
double sum = 0.0;
if (x && first_row + slot < rows) {
  const unsigned row = first_row + slot, node = row / (unsigned)height;
  const u64 first = starts[node] + lane, end = starts[node + 1];
  const u64 corner = (row - node * height) * width, area = height * width;
  const unsigned* columns = starts + nodes + 1;
  const double* entries = values + rows;
  sum = is_single
      ? any_partial_sum(columns, (const float*)entries + corner, x, first, end, lanes, area, width)
      : any_partial_sum(columns, entries + corner, x, first, end, lanes, area, width);
}
// An odd stride keeps the rows in different banks.
shared[slot * (lanes | 1) + lane] = sum;
__syncthreads();
const u64 row = first_row + threadIdx.x;
if (threadIdx.x >= rows_here || row >= rows) return;
double product = 0.0;
for (u64 other = 0; other < lanes; ++other) product += shared[threadIdx.x * (lanes | 1) + other];
double value = (b ? b[row] : 0.0) - product * values[row];
value *= scales ? weight * scales[row] : weight;
if (own != 0.0) value += own * x[row];
if (kept != 0.0) value += kept * y[row];
y[row] = value;";

/// The program that runs a sparse product.
pub fn product(product: &SparseProduct, target: &Target) -> Program {
    let rows = product.rows * product.block[0];
    let per_row = product.blocks.div_ceil(product.rows.max(1));
    // A thread takes about four blocks, or fewer if the device would otherwise be idle.
    let lanes = (per_row / 4).max(per_row.min(ENOUGH_THREADS / rows.max(1)));
    let shift = lanes.clamp(1, 32).ilog2();

    let mut unit = Unit::new(target, std::iter::empty());
    unit.code.line(PARTIAL_SUM);
    let mut kernel = KernelText::default();
    kernel.bind("const unsigned* __restrict__", "starts", ArgumentSource::Argument(0));
    for (argument, name) in (1..).zip(["values", "x", "b", "scales"]) {
        kernel.bind("const double* __restrict__", name, ArgumentSource::Argument(argument));
    }
    kernel.bind("double* __restrict__", "y", ArgumentSource::Argument(5));
    for (word, name) in ["kept", "own", "weight"].into_iter().enumerate() {
        kernel.bind("double", name, ArgumentSource::Parameter { block: 0, word });
    }
    kernel.word("nodes", product.rows);
    kernel.word("height", product.block[0]);
    kernel.word("width", product.block[1]);
    kernel.word("is_single", product.is_single.into());
    kernel.word("shift", shift as usize);
    kernel.text.line(BODY);
    let shared_bytes = (THREADS * 3 / 2 * size_of::<f64>()) as u32;
    let entry = Entry { name: "sparse_product".into(), threads: THREADS as u32, shared_bytes };
    let grid = Grid::Blocks(rows.div_ceil(THREADS >> shift).max(1) as u64);
    let step = unit.define(entry, None, kernel).launch(grid);
    unit.program.steps.push(step);
    unit.finish()
}
