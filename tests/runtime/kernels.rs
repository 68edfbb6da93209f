//! A guard against silent slow-downs that times nothing: the text, the shapes and the registers of key kernels.

use std::fmt::Write;

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{laplace, mass, vector_laplace, vector_mass};
use quadrille::gpu::Language;
use quadrille::{
    Backend, Basis, Cell, Element, Factors, Geometry, Layout, Operator, Precision, Quadrature,
    Restriction, Shared, Space, Vector,
};
use quadrille_gpu::codegen::{self, Dialect, Fusion, Limits, Program, Settings, Target};

use crate::compilers::with_compiler;
use crate::harness::{Outcome, skip};
use crate::stand_in::Vendor;
use crate::support::lacks_checkout;

for_each_vendor!(
    key_kernels_keep_within_their_registers,
    only_known_bake_off_kernels_spill,
    no_kernel_in_single_precision_spills
);

/// A bake-off problem, its order and its factors, then the most registers on sm_90 and on gfx942.
const KERNELS: [(u8, usize, Factors, [usize; 2]); 9] = [
    (1, 4, Factors::Stored, [48, 64]),
    (1, 3, Factors::Recomputed, [168, 256]),
    (3, 2, Factors::Recomputed, [255, 256]),
    (3, 1, Factors::Stored, [168, 256]),
    (3, 4, Factors::Stored, [128, 128]),
    (3, 4, Factors::Recomputed, [128, 168]),
    (4, 3, Factors::Recomputed, [168, 256]),
    (4, 8, Factors::Stored, [80, 256]),
    (5, 7, Factors::Recomputed, [104, 168]),
];

/// The kernels that spill on sm_90, since every shape that does not is slower on an H100.
const SPILLING: [(u8, usize, Factors); 10] = [
    (3, 1, Factors::Recomputed),
    (3, 3, Factors::Recomputed),
    (3, 5, Factors::Recomputed),
    (3, 6, Factors::Recomputed),
    (3, 7, Factors::Recomputed),
    (3, 8, Factors::Recomputed),
    (4, 2, Factors::Recomputed),
    (4, 4, Factors::Recomputed),
    (4, 5, Factors::Recomputed),
    (4, 6, Factors::Recomputed),
];

/// A vector that is zeroed in the launch that sums into it, and one that is not.
const SMALL: usize = 1000;
const LARGE: usize = 1 << 22;

fn bake_off(problem: u8, order: usize, factors: Factors) -> Outcome<Operator> {
    sized(problem, order, factors, LARGE)
}

fn sized(problem: u8, order: usize, factors: Factors, len: usize) -> Outcome<Operator> {
    let rule = match problem {
        5 | 6 => Quadrature::lobatto(Cell::Hexahedron, order + 1)?,
        _ => Quadrature::gauss(Cell::Hexahedron, order + 2)?,
    };
    Ok(on_one_cell(problem, order, &rule, len)?.with_factors(factors))
}

/// Mass or Laplace, in a vector of `len` nodes: the source depends on nothing else about the mesh.
fn on_one_cell(problem: u8, order: usize, rule: &Quadrature, len: usize) -> Outcome<Operator> {
    let backend = &Backend::new("/cpu/self/ref")?;
    let cell = rule.cell();
    let restrict = |element: &Element, len, components| {
        let nodes = element.len();
        let offsets = Vec::from_iter(0..element.len() as u32);
        Restriction::new(offsets, nodes, Layout::blocked(len, components))
    };
    let element = Element::lagrange(cell, order)?;
    let map = Element::lagrange(cell, 1)?;
    let corners: Vec<_> = (0..3).flat_map(|d| map.nodes().iter().map(move |x| x[d])).collect();
    let corners = Shared::new(Vector::from_slice(backend, &corners)?);
    let geometry = Geometry::new(&corners, restrict(&map, map.len(), 3)?, map.clone())?;
    let restriction = restrict(&element, len, if problem.is_multiple_of(2) { 3 } else { 1 })?;
    let u = &Space::new(restriction, Basis::new(&element, rule)?)?.with_geometry(&geometry)?;
    Ok(match problem {
        1 => Operator::new(backend, mass::Fields { u, out: u }),
        2 => Operator::new(backend, vector_mass::Fields::<3> { u, out: u }),
        4 | 6 => Operator::new(backend, vector_laplace::Fields::<3, 3> { u, out: u }),
        _ => Operator::new(backend, laplace::Fields::<3> { u, out: u }),
    }?)
}

fn program(operator: &Operator, dialect: Dialect, limits: Limits) -> Outcome<Program> {
    let plans = operator.plans_for(quadrille_gpu::planning_profile())?;
    let target = Target { dialect, limits, form: Fusion::Fused, settings: Settings::default() };
    Ok(codegen::plan(&plans[0], &target)?)
}

fn key_kernels_keep_within_their_registers(vendor: Vendor) -> Outcome {
    with_compiler(vendor, |language, [_, architecture, _]| {
        let mut faults = Vec::new();
        for (problem, order, factors, most) in KERNELS {
            let source = language.operator_source(&bake_off(problem, order, factors)?)?.remove(0);
            let most = most[usize::from(language == Language::Hip)];
            for usage in language.usage(&source, architecture)? {
                if usage.registers > most || usage.spilled_bytes > 0 {
                    faults.push(format!("BP{problem}, order {order}, {factors:?}: {usage:?}"));
                }
            }
        }
        assert!(faults.is_empty(), "on {architecture}: {faults:#?}");
        Ok(())
    })
}

fn no_kernel_in_single_precision_spills(vendor: Vendor) -> Outcome {
    with_compiler(vendor, |language, [_, architecture, _]| {
        for (problem, order, factors) in
            [(3, 1, Factors::Recomputed), (3, 7, Factors::Recomputed), (4, 4, Factors::Stored)]
        {
            let operator = bake_off(problem, order, factors)?.with_precision(Precision::Single);
            let source = language.operator_source(&operator)?.remove(0);
            assert!(source.contains("float& "), "BP{problem} at order {order} is in double");
            for usage in language.usage(&source, architecture)? {
                assert_eq!(usage.spilled_bytes, 0, "BP{problem}, order {order}: {usage:?}");
            }
        }
        Ok(())
    })
}

fn only_known_bake_off_kernels_spill(vendor: Vendor) -> Outcome {
    if std::env::var_os("QUADRILLE_TEST_ALL_KERNELS").is_none() {
        skip(&"it compiles 96 kernels; set QUADRILLE_TEST_ALL_KERNELS");
        return Ok(());
    }
    with_compiler(vendor, |language, [_, architecture, _]| {
        let mut spilling = Vec::new();
        let mut usages = Vec::new();
        for (problem, order) in (1..=6).flat_map(|bp| (1..=8).map(move |order| (bp, order))) {
            for factors in [Factors::Stored, Factors::Recomputed] {
                let source = language.operator_source(&bake_off(problem, order, factors)?)?;
                let all = language.usage(&source[0], architecture)?;
                if let Some(usage) = all.into_iter().find(|usage| usage.spilled_bytes > 0) {
                    spilling.push((problem, order, factors));
                    usages.push(usage);
                }
            }
        }
        let known = if language == Language::Cuda { &SPILLING[..] } else { &[] };
        assert_eq!(spilling, known, "on {architecture}: {usages:?}");
        Ok(())
    })
}

#[test]
fn large_dense_tables_are_read_from_memory() -> Outcome {
    for (order, is_looped) in [(2, false), (3, true), (4, true)] {
        let rule = Quadrature::exact_to(Cell::Tetrahedron, 2 * order)?;
        let source = Language::Cuda.operator_source(&on_one_cell(3, order, &rule, LARGE)?)?;
        assert_eq!(source[0].contains("coefficients["), !is_looped, "order {order}");
    }
    Ok(())
}

#[test]
fn a_small_output_is_zeroed_with_no_step_of_its_own() -> Outcome {
    for (len, expected) in [(SMALL, 1), (LARGE, 2)] {
        let operator = sized(3, 4, Factors::Recomputed, len)?;
        assert_eq!(program(&operator, Dialect::CUDA, Limits::H100)?.steps.len(), expected);
    }
    Ok(())
}

#[test]
fn key_kernels_keep_their_shapes() -> Outcome {
    if lacks_checkout() {
        return Ok(());
    }
    let mut table = String::new();
    for (problem, order, factors, _) in KERNELS {
        let operator = bake_off(problem, order, factors)?;
        for (dialect, limits) in [(Dialect::CUDA, Limits::H100), (Dialect::HIP, Limits::MI300X)] {
            let Program { entries, steps, scratch, .. } = program(&operator, dialect, limits)?;
            let apply = entries.last().ok_or("no kernel")?;
            let steps = steps.len();
            assert!(scratch.is_empty());
            let name = dialect.name;
            let threads = apply.threads;
            let bytes = apply.shared_bytes;
            write!(table, "BP{problem}, order {order}, {factors:?}, {name}: ")?;
            writeln!(table, "{steps} steps, {threads} threads, {bytes} bytes of shared memory")?;
        }
    }
    insta::assert_snapshot!("shapes", table);
    Ok(())
}

#[test]
fn a_fused_laplacian_keeps_its_text() -> Outcome {
    if lacks_checkout() {
        return Ok(());
    }
    let operator = bake_off(3, 2, Factors::Stored)?;
    insta::assert_snapshot!("laplace_cuda", Language::Cuda.operator_source(&operator)?[0]);
    insta::assert_snapshot!("laplace_hip", Language::Hip.operator_source(&operator)?[0]);
    Ok(())
}

#[test]
fn source_does_not_depend_on_the_size_of_the_mesh() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let source = |cells| -> Outcome<_> {
        let u = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Hexahedron, cells)?, 2)?;
        let operator = Operator::new(backend, laplace::Fields::<3> { u, out: u })?;
        Ok(Language::Cuda.operator_source(&operator.with_factors(Factors::Stored))?)
    };
    assert_eq!(source(2)?, source(9)?);
    Ok(())
}

#[test]
fn an_element_that_outgrows_shared_memory_is_staged_and_says_so() -> Outcome {
    let operator = bake_off(4, 8, Factors::Stored)?;
    let small = Limits { shared_bytes: 16 << 10, ..Limits::H100 };
    let reason = program(&operator, Dialect::CUDA, small)?.unfused.ok_or("it was fused")?;
    assert!(reason.contains("16384"), "{reason}");
    assert_eq!(program(&operator, Dialect::CUDA, Limits::H100)?.unfused, None);
    Ok(())
}
