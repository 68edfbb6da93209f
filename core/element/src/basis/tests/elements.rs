use quadrille_base::Result;

use super::*;
use crate::basis::lattice::{lattice, place};
use crate::{Element, Mapping, Quadrature, Quantity};

/// Every family on every cell that has it.
pub fn elements(order: usize) -> Vec<Element> {
    let mut all = Vec::new();
    for cell in CELLS {
        all.push(Element::lagrange_equispaced(cell, order));
        if cell != Cell::Pyramid {
            all.extend([Element::lagrange(cell, order), Element::discontinuous(cell, order - 1)]);
        }
    }
    for cell in VECTOR_CELLS {
        all.extend([Element::nedelec(cell, order), Element::raviart_thomas(cell, order)]);
    }
    all.into_iter().map(Result::unwrap).collect()
}

fn samples(cell: Cell) -> Vec<[f64; 3]> {
    let points = [[0.11, 0.23, 0.37], [0.61, 0.07, 0.19], [0.02, 0.83, 0.05]];
    points.map(|x| [0, 1, 2].map(|d| if d < cell.dimension() { x[d] } else { 0.0 })).to_vec()
}

fn assert_kronecker(element: &Element, tolerance: f64) -> Result<()> {
    let matrix = element.interpolation(Quantity::Value, element)?;
    for node in 0..element.len() {
        let unit: Vec<_> = (0..element.len()).map(|other| f64::from(other == node)).collect();
        assert_close(matrix.row(0, node), &unit, tolerance, element);
    }
    Ok(())
}

#[test]
fn each_function_is_one_at_its_node_and_zero_at_the_others() -> Result<()> {
    for element in (1..=4).flat_map(elements) {
        assert_kronecker(&element, 1e-12)?;
    }
    for cell in [Cell::Line, Cell::Triangle] {
        assert_kronecker(&Element::lagrange(cell, Element::max_order(cell))?, 1e-12)?;
    }
    assert_kronecker(&Element::nedelec(Cell::Triangle, Element::max_order(Cell::Triangle))?, 1e-11)
}

#[test]
fn polynomials_are_reproduced() -> Result<()> {
    for element in (1..=4).flat_map(elements) {
        let is_scalar = element.mapping() == Mapping::Identity;
        let degree = (element.order() - usize::from(!is_scalar)) as i32;
        let field = |[x, y, z]: [f64; 3]| {
            [0.3 + x - 0.5 * y + z, y - x - 0.2, 0.4 * x + y - z].map(|linear| linear.powi(degree))
        };
        let direction = |node| element.directions().get(node).unwrap_or(&[1.0, 0.0, 0.0]);
        let coefficients: Vec<_> =
            (0..element.len()).map(|i| dot(&field(element.nodes()[i]), direction(i))).collect();
        for point in samples(element.cell()) {
            let table = element.tabulate(Quantity::Value, &[point])?;
            let found: Vec<_> =
                (0..table.shape()[0]).map(|c| dot(table.row(c, 0), &coefficients)).collect();
            assert_close(&found, &field(point)[..found.len()], 1e-12, &element);
        }
    }
    Ok(())
}

#[test]
fn derivatives_match_central_differences() -> Result<()> {
    const STEP: f64 = 1e-6;
    for element in [1, 3].into_iter().flat_map(elements) {
        let dimension = element.cell().dimension();
        let point = samples(element.cell())[0];
        let partial = |component: usize, along: usize| -> Vec<f64> {
            let mut ends = [point; 2];
            (ends[0][along], ends[1][along]) = (point[along] - STEP, point[along] + STEP);
            let table = element.tabulate(Quantity::Value, &ends).unwrap();
            let pairs = table.row(component, 0).iter().zip(table.row(component, 1));
            pairs.map(|(low, high)| (high - low) / (2.0 * STEP)).collect()
        };
        let add = |a: Vec<f64>, sign: f64, b: Vec<f64>| -> Vec<f64> {
            a.iter().zip(b).map(|(a, b)| a + sign * b).collect()
        };
        let curl = |k: usize| {
            add(partial((k + 2) % 3, (k + 1) % 3), -1.0, partial((k + 1) % 3, (k + 2) % 3))
        };
        let expected: Vec<f64> = match element.mapping() {
            Mapping::Identity => (0..dimension).flat_map(|d| partial(0, d)).collect(),
            Mapping::Covariant if dimension == 2 => curl(2),
            Mapping::Covariant => (0..3).flat_map(curl).collect(),
            Mapping::Contravariant => {
                (1..dimension).fold(partial(0, 0), |sum, d| add(sum, 1.0, partial(d, d)))
            }
        };
        let found = element.tabulate(element.mapping().derivative(), &[point])?;
        assert_close(found.as_slice(), &expected, 1e-7, &element);
    }
    Ok(())
}

#[test]
fn each_derivative_lands_in_the_next_element() -> Result<()> {
    for (cell, order) in VECTOR_CELLS.into_iter().flat_map(|cell| [(cell, 1), (cell, 3)]) {
        let [lagrange, nedelec, raviart_thomas] =
            [Element::lagrange, Element::nedelec, Element::raviart_thomas]
                .map(|new| new(cell, order).unwrap());
        let last = Element::discontinuous(cell, order - 1)?;
        let after_curl = if cell.dimension() == 3 { &raviart_thomas } else { &last };
        for (source, target) in
            [(&lagrange, &nedelec), (&nedelec, after_curl), (&raviart_thomas, &last)]
        {
            let quantity = source.mapping().derivative();
            let matrix = source.interpolation(quantity, target)?;
            let point = [samples(cell)[1]];
            let direct = source.tabulate(quantity, &point)?;
            let values = target.tabulate(Quantity::Value, &point)?;
            for component in 0..direct.shape()[0] {
                let weights = values.row(component, 0).iter().enumerate();
                let entry = |j: usize| weights.clone().map(|(i, w)| w * matrix.row(0, i)[j]).sum();
                let through: Vec<f64> = (0..source.len()).map(entry).collect();
                assert_close(&through, direct.row(component, 0), 1e-11, source);
            }
        }
    }
    Ok(())
}

#[test]
fn lagrange_nodes_on_a_face_are_those_of_its_own_element() -> Result<()> {
    for cell in CELLS.into_iter().filter(|&cell| cell != Cell::Pyramid) {
        let element = Element::lagrange(cell, 5)?;
        for (face, vertices) in cell.faces().iter().enumerate() {
            for &node in Element::lagrange(cell.face_cell(face).unwrap(), 5)?.nodes() {
                let x = place(cell, vertices, node);
                let is_there = |y: &[f64; 3]| (0..3).all(|d| (x[d] - y[d]).abs() < 1e-15);
                assert!(element.nodes().iter().any(is_there), "{element}, face {face}");
            }
        }
    }
    Ok(())
}

#[test]
fn equispaced_nodes_are_the_lattice() -> Result<()> {
    for cell in CELLS {
        assert_eq!(Element::lagrange_equispaced(cell, 1)?.nodes(), cell.vertices());
        let expected: Vec<_> =
            lattice(cell, 4).map(|index| index.map(|i| i as f64 / 4.0)).collect();
        assert_eq!(Element::lagrange_equispaced(cell, 4)?.nodes(), expected);
    }
    Ok(())
}

#[test]
fn simplex_nodes_interpolate_far_better_than_equispaced_ones() -> Result<()> {
    let points = Quadrature::gauss(Cell::Triangle, 24)?;
    let lebesgue = |element: Element| {
        let table = element.tabulate(Quantity::Value, points.points()).unwrap();
        let sums = (0..points.len()).map(|point| table.row(0, point).iter().map(|v| v.abs()).sum());
        sums.fold(0.0, f64::max)
    };
    assert!(lebesgue(Element::lagrange(Cell::Triangle, 10)?) < 7.0);
    assert!(lebesgue(Element::lagrange_equispaced(Cell::Triangle, 10)?) > 60.0);
    Ok(())
}

#[test]
fn bad_elements_are_refused() -> Result<()> {
    assert_refused(Element::lagrange(Cell::Line, 0), "lowest order");
    assert_refused(Element::lagrange(Cell::Hexahedron, usize::MAX), "limit of 32");
    assert_refused(Element::nedelec(Cell::Tetrahedron, 13), "limit of 12");
    assert_refused(Element::lagrange(Cell::Pyramid, 1), "pyramid");
    assert_refused(Element::raviart_thomas(Cell::Prism, 1), "on a prism");
    assert_refused(Element::lagrange_on(Cell::Line, &[0.0, 0.5, 0.5]), "distinct");
    assert_refused(Element::lagrange_on(Cell::Line, &[-1.0, 1.0]), "from 0 to 1");
    let lagrange = Element::lagrange(Cell::Triangle, 1)?;
    assert_refused(lagrange.tabulate(Quantity::Curl, &[]), "no curl");
    assert_refused(lagrange.interpolation(Quantity::Gradient, &lagrange), "Covariant");
    Ok(())
}
