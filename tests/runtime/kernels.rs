//! A guard against silent slow-downs that times nothing: the text, the shapes and the registers of key kernels.

use std::fmt::Write;

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{laplace, mass, vector_laplace};
use quadrille::gpu::Language;
use quadrille::{
    Backend, Basis, Cell, Element, Factors, Geometry, Layout, Operator, Quadrature, Restriction,
    Shared, Space, Vector,
};
use quadrille_gpu::codegen::{self, Dialect, Form, Limits, Program, Settings, Target};

use crate::compilers::with_compiler;
use crate::harness::Outcome;
use crate::stand_in::Vendor;

for_each_vendor!(key_kernels_keep_within_their_registers);

/// A bake-off problem, its order and its factors, then the most registers on sm_90 and on gfx942.
const KERNELS: [(u8, usize, Factors, [usize; 2]); 7] = [
    (1, 4, Factors::Stored, [48, 64]),
    (3, 1, Factors::Stored, [168, 256]),
    (3, 4, Factors::Stored, [128, 128]),
    (3, 4, Factors::Recomputed, [128, 168]),
    (4, 3, Factors::Recomputed, [168, 256]),
    (4, 8, Factors::Stored, [80, 256]),
    (5, 7, Factors::Recomputed, [104, 168]),
];

/// Mass or Laplace on one hexahedron: the source does not depend on the mesh.
fn bake_off(problem: u8, order: usize, factors: Factors) -> Outcome<Operator> {
    let (backend, cell) = (&Backend::new("/cpu/self/ref")?, Cell::Hexahedron);
    let rule = match problem {
        5 => Quadrature::lobatto(cell, order + 1)?,
        _ => Quadrature::gauss(cell, order + 2)?,
    };
    let on_one_cell = |element: &Element, components| {
        let (nodes, offsets) = (element.len(), Vec::from_iter(0..element.len() as u32));
        Restriction::new(offsets, nodes, Layout::blocked(nodes, components))
    };
    let (element, map) = (Element::lagrange(cell, order)?, Element::lagrange(cell, 1)?);
    let corners: Vec<_> = (0..3).flat_map(|d| map.nodes().iter().map(move |x| x[d])).collect();
    let corners = Shared::new(Vector::from_slice(backend, &corners)?);
    let geometry = Geometry::new(&corners, on_one_cell(&map, 3)?, map.clone())?;
    let restriction = on_one_cell(&element, if problem == 4 { 3 } else { 1 })?;
    let u = &Space::new(restriction, Basis::new(&element, &rule)?)?.with_geometry(&geometry)?;
    let operator = match problem {
        1 => Operator::new(backend, mass::Fields { u, out: u }),
        4 => Operator::new(backend, vector_laplace::Fields::<3, 3> { u, out: u }),
        _ => Operator::new(backend, laplace::Fields::<3> { u, out: u }),
    };
    Ok(operator?.with_factors(factors))
}

fn program(operator: &Operator, dialect: Dialect, limits: Limits) -> Outcome<Program> {
    let plans = operator.plans_for(quadrille_gpu::driver::planning_profile())?;
    let target = Target { dialect, limits, form: Form::Fused, settings: Settings::default() };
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

#[test]
fn key_kernels_keep_their_shapes() -> Outcome {
    let mut table = String::new();
    for (problem, order, factors, _) in KERNELS {
        let operator = bake_off(problem, order, factors)?;
        for (dialect, limits) in [(Dialect::CUDA, Limits::H100), (Dialect::HIP, Limits::MI300X)] {
            let Program { entries, steps, scratch, .. } = program(&operator, dialect, limits)?;
            let (apply, steps) = (entries.last().ok_or("no kernel")?, steps.len());
            assert!(scratch.is_empty());
            let (name, threads, bytes) = (dialect.name, apply.threads, apply.shared_bytes);
            write!(table, "BP{problem}, order {order}, {factors:?}, {name}: ")?;
            writeln!(table, "{steps} steps, {threads} threads, {bytes} bytes of shared memory")?;
        }
    }
    insta::assert_snapshot!("shapes", table);
    Ok(())
}

#[test]
fn a_fused_laplacian_keeps_its_text() -> Outcome {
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
