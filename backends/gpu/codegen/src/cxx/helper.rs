//! The small device functions that a translation unit defines when it uses them.

use std::collections::BTreeSet;

use crate::Dialect;

/// A device function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Helper {
    LoadOnce,
    AddTo,
    Reciprocal,
    SingleReciprocal,
    SignedQuotient,
    SignedRemainder,
    UnsignedQuotient,
    UnsignedRemainder,
    ToSigned,
    ToUnsigned,
    Plus,
    Greater,
    Combine,
}

/// The helpers that some text calls.
#[derive(Debug, Default)]
pub(super) struct Helpers(BTreeSet<Helper>);

impl Helpers {
    /// The name by which to call a helper, which is now in use.
    pub fn name(&mut self, helper: Helper) -> &'static str {
        self.0.insert(helper);
        helper.text(&Dialect::CUDA).0
    }

    /// The definition of each helper in use.
    pub fn definitions(&self, dialect: &Dialect) -> Vec<&'static str> {
        self.0.iter().map(|helper| helper.text(dialect).1).collect()
    }
}

impl Helper {
    /// Its name and its definition.
    fn text(self, dialect: &Dialect) -> (&'static str, &'static str) {
        match self {
            Self::LoadOnce => ("load_once", dialect.load_once),
            Self::AddTo => ("add_to", dialect.add_to),
            Self::Reciprocal => ("reciprocal", dialect.reciprocal),
            Self::SingleReciprocal => ("reciprocal", dialect.single_reciprocal),
            Self::SignedQuotient => ("signed_quotient", SIGNED_QUOTIENT),
            Self::SignedRemainder => ("signed_remainder", SIGNED_REMAINDER),
            Self::UnsignedQuotient => ("unsigned_quotient", UNSIGNED_QUOTIENT),
            Self::UnsignedRemainder => ("unsigned_remainder", UNSIGNED_REMAINDER),
            Self::ToSigned => ("to_signed", TO_SIGNED),
            Self::ToUnsigned => ("to_unsigned", TO_UNSIGNED),
            Self::Plus => ("plus", PLUS),
            Self::Greater => ("greater", GREATER),
            Self::Combine => ("combine", COMBINE),
        }
    }
}

const SIGNED_QUOTIENT: &str = "\
__device__ inline u64 signed_quotient(u64 a, u64 b) {
  return b == 0 ? 0 : b == ~0ull ? -a : (u64)((i64)a / (i64)b);
}";

const SIGNED_REMAINDER: &str = "\
__device__ inline u64 signed_remainder(u64 a, u64 b) {
  return b == 0 || b == ~0ull ? 0 : (u64)((i64)a % (i64)b);
}";

const UNSIGNED_QUOTIENT: &str =
    "__device__ inline u64 unsigned_quotient(u64 a, u64 b) { return b == 0 ? 0 : a / b; }";

const UNSIGNED_REMAINDER: &str =
    "__device__ inline u64 unsigned_remainder(u64 a, u64 b) { return b == 0 ? 0 : a % b; }";

const TO_SIGNED: &str = "\
__device__ inline u64 to_signed(double x) {
  if (x >= 9223372036854775808.0) return ~0ull >> 1;
  if (x <= -9223372036854775808.0) return 1ull << 63;
  return x == x ? (u64)(i64)x : 0;
}";

const TO_UNSIGNED: &str = "\
__device__ inline u64 to_unsigned(double x) {
  return x >= 18446744073709551616.0 ? ~0ull : x > 0.0 ? (u64)x : 0;
}";

const PLUS: &str = "__device__ inline double plus(double a, double b) { return a + b; }";

const GREATER: &str =
    "__device__ inline double greater(double a, double b) { return a > b || a != a ? a : b; }";

/// The threads of a block that calls [`Helper::Combine`].
pub(super) const COMBINE_THREADS: usize = 256;

/// The values of shared memory that it uses.
pub(super) const COMBINE_VALUES: usize = COMBINE_THREADS + 16;

const COMBINE: &str = "\
// Combines a value from each of 256 threads in a fixed order. Thread 0 has the result.
template <double (*with)(double, double)>
__device__ inline double combine(double value) {
  shared[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x < 16) {
    for (int i = 1; i < 16; ++i) value = with(value, shared[threadIdx.x + 16 * i]);
    shared[256 + threadIdx.x] = value;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int i = 1; i < 16; ++i) value = with(value, shared[256 + i]);
  }
  return value;
}";
