//! Each kind of fault has a variant that a program can match on, in both error types.

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::solve::{Krylov, Multigrid};
use quadrille::fem::{self, NullSpace};
use quadrille::gallery::{laplace, load, mass};
use quadrille::prelude::*;
use quadrille::{Assembler, Communicator, Element, Error, Geometry, Layout, Restriction, Tie};

use crate::harness::Outcome;

/// Asserts that a call fails with a variant, which `?` keeps on its way through both error types.
macro_rules! assert_fails {
    ($call:expr, fem::$Variant:ident) => {
        assert_fails!(@ $call, fem::Error::$Variant { .. })
    };
    ($call:expr, $Variant:ident) => {
        assert_fails!(@ $call, fem::Error::Core(Error::$Variant { .. }))
    };
    (@ $call:expr, $pattern:pat) => {{
        let error = fem::Error::from(Error::from($call.err().expect("it was accepted")));
        assert!(matches!(error, $pattern), "another variant: {error}");
    }};
}

fn square(order: usize) -> Result<FunctionSpace> {
    let backend = Backend::new("/cpu/self:threads=1")?;
    FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Quadrilateral, 2)?, order)
}

#[qfunction]
fn squared(u: Value) -> Value {
    Value(u.0 * u.0)
}

#[test]
fn a_field_that_is_bound_amiss_is_a_bad_binding() -> Outcome {
    let space = square(1)?;
    assert_fails!(
        Operator::new(space.backend(), mass::Fields { u: &1.0, out: &space }),
        BadBinding
    );
    assert_fails!(mass::on(&space)?.evaluate(), BadBinding);
    assert_fails!(load::on(&space, &1.0)?.transpose(), BadBinding);
    Ok(())
}

#[test]
fn an_element_that_does_not_exist_is_a_bad_element() {
    assert_fails!(Element::lagrange(Cell::Line, 0), BadElement);
    assert_fails!(square(0), BadElement);
}

#[test]
fn a_space_that_does_not_suit_is_a_bad_space() -> Outcome {
    let space = square(1)?;
    assert_fails!(space.subset(&[4]), BadSpace);
    assert_fails!(Multigrid::new(&mass::on(&square(2)?)?, &space), BadSpace);
    assert_fails!(space.with_components(0), BadSpace);
    Ok(())
}

#[test]
fn constraints_that_disagree_are_bad_constraints() -> Outcome {
    let free = square(1)?;
    let fixed = free.clone().with_fixed(["xmin"])?;
    let uneven = Operator::new(free.backend(), mass::Fields { u: &fixed, out: &free })?;
    assert_fails!(Solver::new(&uneven, &fixed).solve(), BadConstraint);
    assert_fails!(free.with_ties(&[Tie::new(0, [(0, 1.0)])]), BadConstraint);
    Ok(())
}

#[test]
fn coordinates_that_describe_no_cell_are_bad_geometry() -> Outcome {
    let coordinates = Shared::new(Vector::zeros(square(1)?.backend(), 3)?);
    let nodes = Restriction::new([0, 1, 2], 3, Layout::scalar(3))?;
    let triangle = Element::lagrange(Cell::Triangle, 1)?;
    assert_fails!(Geometry::new(&coordinates, nodes, triangle), BadGeometry);
    Ok(())
}

#[test]
fn a_coarse_space_that_is_finer_is_a_bad_transfer() -> Outcome {
    let low = square(1)?;
    let high = low.with_order(2)?;
    assert_fails!(mass::on(&low)?.coarsen(&low, &high), BadTransfer);
    Ok(())
}

#[test]
fn a_pattern_that_lacks_an_entry_is_a_bad_matrix() -> Outcome {
    let offsets: Vec<usize> = (0..10).collect();
    assert_fails!(Assembler::csr(&mass::on(&square(1)?)?, &offsets, &offsets[..9]), BadMatrix);
    Ok(())
}

#[test]
fn a_whole_mesh_on_a_backend_that_spans_ranks_is_on_the_wrong_ranks() -> Outcome {
    let program = |world: &Communicator| -> Result<()> {
        let backend = Backend::new("/cpu/self:threads=1")?.across(world)?;
        assert_fails!(FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Line, 4)?, 1), WrongRanks);
        Ok(())
    };
    Ok(Communicator::run_on_threads(2, program).into_iter().collect::<Result<()>>()?)
}

#[test]
fn a_nonlinear_or_affine_operator_is_not_linear() -> Outcome {
    let space = square(1)?;
    assert_fails!(squared::on(&space)?.transpose(), NotLinear);
    let affine = Operator::sum([&mass::on(&space)?, &load::on(&space, &1.0)?])?;
    let b = space.interpolate(|_| 2.0)?;
    assert_fails!(Krylov::cg().solve_plain(&affine, &b, &mut space.zeros()?), NotLinear);
    Ok(())
}

/// A staircase, whose treads are so short that differences see the slope 1 where the derivative is 0.
#[qfunction]
fn stairs(u: Value) -> Value {
    Value((u.0 * 1e15).floor() * 1e-15)
}

#[test]
fn a_derivative_that_differences_contradict_is_wrong() -> Outcome {
    assert_fails!(stairs::qfunction()?.check_derivatives(&["u"], &[&[0.7]], &[]), WrongDerivative);
    Ok(())
}

#[test]
fn a_shared_value_is_in_use_until_its_guard_is_dropped() -> Outcome {
    let value = Shared::new(1.0);
    let guard = value.read()?;
    assert_fails!(value.write(), InUse);
    drop(guard);
    *value.write()? = 2.0;
    Ok(())
}

#[test]
fn cells_that_make_no_mesh_are_a_bad_mesh() -> Outcome {
    let blocks = vec![CellBlock::new(Cell::Line, 1, vec![0, 2])?];
    assert_fails!(Mesh::new(1, vec![0.0, 1.0], blocks), fem::BadMesh);
    Ok(())
}

#[test]
fn a_group_of_cells_that_do_not_exist_is_a_bad_group() -> Outcome {
    assert_fails!(Mesh::unit_box(Cell::Line, 2)?.with_cell_group("far", [2]), fem::BadGroup);
    Ok(())
}

#[test]
fn a_probe_in_no_cell_is_outside_the_mesh() -> Outcome {
    assert_fails!(square(1)?.probe([[3.0, 0.5]]), fem::OutsideMesh);
    Ok(())
}

#[test]
fn a_name_that_a_file_cannot_hold_is_bad_output() -> Outcome {
    let mut checkpoint = Checkpoint::new(&Mesh::unit_box(Cell::Line, 2)?);
    assert_fails!(checkpoint.set_values("a/b", &[1.0]), fem::BadOutput);
    Ok(())
}

#[test]
fn a_net_load_on_a_floating_body_has_no_solution() -> Outcome {
    let space = square(1)?.with_null_space(NullSpace::Constants)?;
    let residual = Operator::sum([&laplace::on::<2>(&space)?, &load::on(&space, &1.0)?])?;
    assert_fails!(Solver::new(&residual, &space).solve(), fem::NoSolution);
    Ok(())
}
