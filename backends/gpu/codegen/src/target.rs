//! What source is generated for: a vendor's dialect, a device's limits, and the user's choices.

use quadrille_base::{Options, Result};

use super::LaunchOverrides;

/// How one vendor's language differs from the text that all share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The language's name.
    pub name: &'static str,
    /// Defines `double load_once(const double*)`, a load of what will not be read again.
    pub load_once: &'static str,
    /// Defines `void add_to(double*, double)`, an atomic addition in device memory.
    pub add_to: &'static str,
    /// Defines `add_to` for memory that the application has allocated, if the other does not serve there.
    pub add_to_any_memory: Option<&'static str>,
    /// Defines `double reciprocal(double)`, which is the IR's operation of that name.
    pub reciprocal: &'static str,
    /// Defines the same for `float`.
    pub single_reciprocal: &'static str,
    /// The registers of a multiprocessor, if the model is to cap those of a thread.
    pub registers: Option<usize>,
    /// The execution units of a multiprocessor, if the second launch bound counts the waves on each
    /// of those, and not blocks.
    pub execution_units: Option<usize>,
}

/// The atomic addition that holds for every kind of memory.
const ATOMIC_ADD: &str = "__device__ inline void add_to(double* p, double x) { atomicAdd(p, x); }";

/// The reciprocal by a correctly rounded division.
const DIVISION: &str = "__device__ inline double reciprocal(double x) { return 1.0 / x; }";

const SINGLE_DIVISION: &str = "__device__ inline float reciprocal(float x) { return 1.0f / x; }";

impl Dialect {
    /// CUDA C++, for NVRTC.
    pub const CUDA: Self = Self {
        name: "CUDA",
        load_once: "__device__ inline double load_once(const double* p) { return __ldcs(p); }",
        add_to: ATOMIC_ADD,
        add_to_any_memory: None,
        // A division branches for its rare cases, which keeps the points of a line from overlapping.
        reciprocal: "\
__device__ inline double reciprocal(double x) {
#ifdef __CUDA_ARCH__
  double guess;
  asm(\"rcp.approx.ftz.f64 %0, %1;\" : \"=d\"(guess) : \"d\"(x));
  const double error = fma(-x, guess, 1.0);
  return fma(guess, fma(error, error, error), guess);
#else
  return 1.0 / x;
#endif
}",
        single_reciprocal: "\
__device__ inline float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  asm(\"rcp.approx.ftz.f32 %0, %0;\" : \"+f\"(x));
  return x;
#else
  return 1.0f / x;
#endif
}",
        registers: Some(1 << 16),
        execution_units: None,
    };

    /// HIP, for hipRTC. As HIP runs on NVIDIA's devices too, AMD's intrinsics are conditional.
    pub const HIP: Self = Self {
        name: "HIP",
        load_once: "\
__device__ inline double load_once(const double* p) {
#ifdef __AMDGCN__
  return __builtin_nontemporal_load(p);
#else
  return *p;
#endif
}",
        add_to: "\
__device__ inline void add_to(double* p, double x) {
#ifdef __AMDGCN__
  unsafeAtomicAdd(p, x);
#else
  atomicAdd(p, x);
#endif
}",
        // The hardware's addition does nothing to fine-grained memory, such as managed or pinned memory.
        add_to_any_memory: Some(ATOMIC_ADD),
        reciprocal: DIVISION,
        single_reciprocal: SINGLE_DIVISION,
        registers: None,
        execution_units: Some(4),
    };

    /// The second launch bound that makes room for `blocks` of `warps` each on a multiprocessor.
    pub(super) fn occupancy_bound(self, blocks: usize, warps: usize) -> usize {
        self.execution_units.map_or(blocks, |units| blocks.saturating_mul(warps).div_ceil(units))
    }

    /// The dialect in which every operation is correctly rounded.
    pub(super) fn exact(self) -> Self {
        Self { reciprocal: DIVISION, single_reciprocal: SINGLE_DIVISION, ..self }
    }
}

/// What a device allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most threads in a block.
    pub threads: usize,
    /// The most shared memory that a block can ask for, in bytes.
    pub shared_bytes: usize,
    /// The threads that run in step. It guides the choice of a shape; no result depends on it.
    pub warp: usize,
    /// The number of multiprocessors, which likewise only guides.
    pub multiprocessors: usize,
}

impl Limits {
    /// NVIDIA's H100, which stands in for a CUDA device when there is none.
    pub const H100: Self =
        Self { threads: 1024, shared_bytes: 227 << 10, warp: 32, multiprocessors: 132 };

    /// AMD's MI300X, which stands in for a HIP device when there is none.
    pub const MI300X: Self =
        Self { threads: 1024, shared_bytes: 64 << 10, warp: 64, multiprocessors: 304 };
}

/// How a plan is cut into kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusion {
    /// One kernel for each stage, passing through global memory.
    Staged,
    /// One kernel.
    Fused,
}

/// The choices that a resource string makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// No multiplication is fused with an addition. The compiler must be told so too.
    pub strict: bool,
    /// Sums are taken in a fixed order, so that every run gives the same bits.
    pub reproducible: bool,
    /// The parts of a fused kernel's launch shape that are given.
    pub overrides: LaunchOverrides,
}

impl Settings {
    /// Reads the options that concern kernels.
    pub fn read(options: &mut Options) -> Result<Self> {
        Ok(Self {
            strict: options.flag("strict")?,
            reproducible: options.flag("reproducible")?,
            overrides: LaunchOverrides::read(options)?,
        })
    }
}

/// Everything but the computation that decides a [`super::Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The language.
    pub dialect: Dialect,
    /// The device.
    pub limits: Limits,
    /// How plans are cut into kernels.
    pub form: Fusion,
    /// The user's choices.
    pub settings: Settings,
}
