//! Meshes that lie in a space of more dimensions than their own.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Normal, Position, Value};
use quadrille::{Cell, Operator, qfunction};

use crate::harness::{Outcome, assert_close, assert_refused};
use crate::spaces::{host, scrambled_box};

#[qfunction]
fn outflow<const D: usize>(x: Position<D>, n: Normal<D>) -> Value {
    Value(x.0.add_scalar(0.5).dot(&n.0) / D as f64)
}

fn enclosed<const D: usize>(cell: Cell) -> Outcome<Vec<f64>> {
    let skin = scrambled_box(cell, 2)?.mapped(2, |x| x)?.part("boundary")?;
    let space = &FunctionSpace::h1(&host(), &skin, 1)?;
    let fields = outflow::Fields::<D> { x: space, n: space, out: &space.space().constants(1)? };
    Ok(Operator::new(space.backend(), fields)?.evaluate()?.to_vec()?)
}

#[test]
fn the_normals_of_a_boundary_as_a_mesh_point_outward() -> Outcome {
    for cell in [Cell::Triangle, Cell::Quadrilateral] {
        assert_close(&enclosed::<2>(cell)?, &[1.0], 1e-13);
    }
    for cell in [Cell::Tetrahedron, Cell::Prism, Cell::Hexahedron] {
        assert_close(&enclosed::<3>(cell)?, &[1.0], 1e-13);
    }
    Ok(())
}

#[test]
fn an_embedded_square_can_be_mapped_to_a_shell() -> Outcome {
    let square = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let shell = square.embedded(3)?.mapped(2, |[x, y, _]| [x, y, x])?;
    let measures = [shell.measure(&host())?, shell.part("ymin")?.measure(&host())?];
    assert_close(&measures, &[2.0_f64.sqrt(); 2], 1e-14);
    assert_refused(square.embedded(1), &["2 to 3"]);
    Ok(())
}
