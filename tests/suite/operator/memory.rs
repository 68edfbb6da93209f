//! The memory that assembly takes, counted in bytes on the host and the device together.

use std::alloc::{GlobalAlloc, System};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use quadrille::fem::{FunctionSpace, Integration};
use quadrille::gallery::vector_laplace;
use quadrille::gpu::Gpu;
use quadrille::plugin::{Buffer, Device, Kernel, Map, Memory, Plan, PointLayout, Profile};
use quadrille::{Factors, Tie};

use super::*;
use crate::harness::open;
use crate::spaces::scrambled_box;

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    if IS_COUNTING.load(Relaxed) {
        PEAK.fetch_max(LIVE.fetch_add(change, Relaxed) + change, Relaxed);
    }
}

// SAFETY: each call goes on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: std::alloc::Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: std::alloc::Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }
}

/// A CPU backend whose vectors are on the heap. Its own large ones are mapped, past the allocator.
struct OnHeap(Backend);

// SAFETY: the delegate computes in host memory, which these buffers are, and finishes before it returns.
unsafe impl Device for OnHeap {
    fn resource(&self) -> String {
        self.0.resource().into()
    }

    fn profile(&self) -> Profile {
        self.0.device().profile()
    }

    fn memory(&self) -> Option<&dyn Memory> {
        Some(self)
    }

    fn point_layout(&self, points: [usize; 3], components: usize) -> PointLayout {
        self.0.device().point_layout(points, components)
    }

    fn compile_plan(&self, plan: &Plan) -> quadrille::Result<Box<dyn Kernel>> {
        self.0.device().compile_plan(plan)
    }

    fn compile_map(&self, map: &Map) -> quadrille::Result<Box<dyn Kernel>> {
        self.0.device().compile_map(map)
    }
}

impl Memory for OnHeap {
    fn allocate(&self, len: usize) -> quadrille::Result<Box<dyn Buffer>> {
        Ok(Box::new(Heap(vec![0.0; len])))
    }
}

struct Heap(Vec<f64>);

impl Buffer for Heap {
    fn address(&self) -> *mut f64 {
        self.0.as_ptr().cast_mut()
    }

    fn zero(&mut self) -> quadrille::Result<()> {
        self.0.fill(0.0);
        Ok(())
    }

    fn upload(&mut self, source: &[f64]) -> quadrille::Result<()> {
        self.0.copy_from_slice(source);
        Ok(())
    }

    fn download(&self, target: &mut [f64]) -> quadrille::Result<()> {
        target.copy_from_slice(&self.0);
        Ok(())
    }
}

/// Operators whose matrices have 7 to 15 MB, on meshes whose numbering has no pattern.
const CASES: [fn(&Backend) -> Outcome<Operator>; 6] = [
    |backend| {
        let s = &FunctionSpace::h1(backend, &scrambled_box(Cell::Hexahedron, 6)?, 3)?;
        let operator = Operator::new(backend, laplace::Fields::<3> { u: s, out: s })?;
        Ok(operator.with_factors(Factors::Recomputed))
    },
    |backend| {
        let s = &FunctionSpace::h1(backend, &scrambled_box(Cell::Tetrahedron, 14)?, 2)?;
        Ok(Operator::new(backend, laplace::Fields::<3> { u: s, out: s })?)
    },
    |backend| {
        let s = FunctionSpace::h1(backend, &scrambled_box(Cell::Hexahedron, 20)?, 1)?;
        let s = &s.with_components(3)?.with_fixed_component(["xmin"], 1)?;
        Ok(Operator::new(backend, vector_laplace::Fields::<3, 3> { u: s, out: s })?)
    },
    // Signs, and then tridiagonal transforms.
    |backend| {
        let s = &FunctionSpace::hcurl(backend, &scrambled_box(Cell::Hexahedron, 7)?, 2)?;
        Ok(Operator::new(backend, maxwell::Fields { e: s, out: s })?.with_factors(Factors::Stored))
    },
    |backend| {
        // With few points, since the kernel's own tables are as large for a small mesh as for any.
        let s = FunctionSpace::hcurl(backend, &scrambled_box(Cell::Tetrahedron, 9)?, 2)?;
        let s = &s.with_integration(Integration::ExactTo(2))?;
        Ok(Operator::new(backend, maxwell::Fields { e: s, out: s })?)
    },
    // One node in twenty hangs between two others, and in one corner every other node does.
    |backend| {
        let free = FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 32)?, 4)?;
        let hanging = (1..1000).step_by(2).chain((1001..free.len() - 1).step_by(20));
        let ties: Vec<_> = hanging.map(|i| Tie::new(i, [(i - 1, 0.5), (i + 1, 0.5)])).collect();
        let s = &free.space().with_ties(&ties)?;
        Ok(Operator::new(backend, transport::Fields::<2> { u: s, x: s, out: s })?)
    },
];

fn assert_frugal(backend: &Backend, case: fn(&Backend) -> Outcome<Operator>) -> Outcome {
    let gpu = Gpu::new(backend).ok();
    let device = || gpu.as_ref().map(Gpu::statistics).unwrap_or_default();
    let start = LIVE.load(Relaxed);
    let with =
        |host: &AtomicIsize, device: usize| (host.load(Relaxed) - start) as f64 + device as f64;

    let operator = case(backend)?;
    let x = seeded(backend, operator.input_len(), 1)?.to_vec()?;
    let y = operator.applied(&Vector::from_slice(backend, &x)?)?.to_vec()?;
    let own = with(&LIVE, device().live_bytes) - 2.0 * size_of_val(&x[..]) as f64;
    PEAK.store(LIVE.load(Relaxed), Relaxed);
    let matrix = operator.assemble()?;
    let peak = with(&PEAK, device().peak_bytes);
    let size = (12 * matrix.columns().len() + size_of_val(matrix.row_offsets())) as f64;

    let mut product = vec![0.0; y.len()];
    for ((row, column), value) in matrix.indices().zip(matrix.values().read()?.iter()) {
        product[row] += value * x[column];
    }
    assert_close(&product, &y, 1e-12);
    let ratio = peak / (size + own);
    println!("matrix {size:.2e} bytes, operator {own:.2e}, peak {ratio:.2} times both");
    assert!((1.0..=1.5).contains(&ratio), "the peak is {ratio} times the matrix and the operator");
    Ok(())
}

/// The count is the whole process's, so the test that has this name runs again in one of its own.
fn assembly_peaks_at_half_as_much_again(name: &str, resource: &str) -> Outcome {
    const ALONE: &str = "QUADRILLE_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = Command::new(std::env::current_exe()?);
        let name = format!("operator::memory::{name}");
        let output = again.args(["--exact", &name, "--nocapture"]).env(ALONE, "1").output()?;
        std::io::Write::write_all(&mut std::io::stderr(), &output.stderr)?;
        let report = String::from_utf8(output.stdout)?;
        println!("{report}");
        assert!(output.status.success() && report.contains("1 passed"));
        return Ok(());
    }
    IS_COUNTING.store(true, Relaxed);
    for case in CASES {
        let Some(mut backend) = open(resource) else { break };
        if !backend.capabilities().device_memory {
            backend = Backend::from_device(Box::new(OnHeap(backend)));
        }
        assert_frugal(&backend, case)?;
    }
    Ok(())
}

#[test]
fn assembly_is_frugal_on_the_host() -> Outcome {
    assembly_peaks_at_half_as_much_again("assembly_is_frugal_on_the_host", "/cpu/self:threads=2")
}

#[test]
fn assembly_is_frugal_on_a_gpu() -> Outcome {
    assembly_peaks_at_half_as_much_again("assembly_is_frugal_on_a_gpu", "/gpu/cuda/gen")
}
