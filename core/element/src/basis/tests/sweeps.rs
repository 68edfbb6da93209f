use quadrille_base::Result;

use super::elements::elements;
use super::*;
use crate::plan::{Evaluation, Step};
use crate::{Basis, Element, Mapping, Quadrature, Quantity};

/// The tensor of every step.
fn run(evaluation: &Evaluation, nodes: &[f64]) -> Vec<Vec<f64>> {
    let mut tensors: Vec<Vec<f64>> = Vec::new();
    for (index, step) in evaluation.steps.iter().enumerate() {
        let shape = evaluation.shape(index);
        let entry = |at: usize| match step {
            Step::Nodes { first, .. } => nodes[first + at],
            Step::Sweep { source, direction, table } => {
                let stride: usize = shape[..*direction].iter().product();
                let start = at % stride + at / stride / table.rows() * stride * table.columns();
                let line = tensors[*source][start..].iter().step_by(stride);
                table.row(at / stride % table.rows()).iter().zip(line).map(|(a, b)| a * b).sum()
            }
        };
        let tensor = (0..shape.iter().product()).map(entry).collect();
        tensors.push(tensor);
    }
    tensors
}

/// Checks the sweeps of `basis` against the element's own tabulation.
fn assert_evaluates(basis: &Basis, element: &Element) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(3);
    let nodes: Vec<_> = (0..element.len()).map(|_| rng.f64()).collect();
    let both = [Quantity::Value, element.mapping().derivative()];
    for wanted in [&both[..], &both[1..]] {
        let (evaluation, quantities) = basis.evaluation(wanted)?;
        assert!(
            evaluation.channels.iter().all(|&step| evaluation.shape(step) == basis.point_shape())
        );
        let tensors = run(&evaluation, &nodes);
        for (&quantity, components) in wanted.iter().zip(quantities) {
            let table = element.tabulate(quantity, basis.quadrature().points())?;
            assert_eq!(components.len(), table.shape()[0]);
            let pairs: Vec<_> = nodes.iter().flat_map(|&u| [u, -2.0 * u]).collect();
            let rows = table.as_slice().chunks(nodes.len()).map(|row| dot(row, &nodes));
            let expected: Vec<_> = rows.flat_map(|u| [u, -2.0 * u]).collect();
            assert_close(&basis.apply(quantity, &pairs)?, &expected, 1e-11, basis);
            for (component, channels) in components.iter().enumerate() {
                for point in 0..basis.points() {
                    let term =
                        |&(sign, c): &(f64, usize)| sign * tensors[evaluation.channels[c]][point];
                    let expected = dot(table.row(component, point), &nodes);
                    assert_close(&[channels.iter().map(term).sum()], &[expected], 1e-11, basis);
                }
            }
        }
    }
    Ok(())
}

#[test]
fn sweeps_evaluate_the_element() -> Result<()> {
    for element in [1, 2].into_iter().flat_map(elements) {
        let cell = element.cell();
        let mut rules = vec![Quadrature::gauss(cell, 2)?, Quadrature::gauss(cell, 4)?];
        rules.extend(Quadrature::lobatto(cell, 3));
        rules.extend(Quadrature::from_line(cell, &[0.3, 0.3, 0.9], &[1.0; 3]));
        for face in 0..cell.faces().len() {
            rules.push(Quadrature::gauss(cell.face_cell(face).unwrap(), 3)?.on_face(cell, face)?);
        }
        for rule in &rules {
            assert_evaluates(&Basis::new(&element, rule)?, &element)?;
        }
        assert_evaluates(&Basis::new(&element, &rules[0])?.dense()?, &element)?;
    }
    Ok(())
}

#[test]
fn a_gradient_takes_the_fewest_sweeps() -> Result<()> {
    let cell = Cell::Hexahedron;
    let directions = |order, rule: Quadrature| {
        let basis = Basis::new(&Element::lagrange(cell, order).unwrap(), &rule).unwrap();
        let (evaluation, _) = basis.evaluation(&[Quantity::Gradient]).unwrap();
        let direction = |step: &Step| match step {
            Step::Sweep { direction, .. } => Some(*direction),
            Step::Nodes { .. } => None,
        };
        evaluation.steps.iter().filter_map(direction).collect::<Vec<_>>()
    };
    for order in [1, 4, Element::max_order(cell)] {
        assert_eq!(directions(order, Quadrature::gauss(cell, order + 2)?), [0, 1, 2, 0, 1, 2]);
        assert_eq!(directions(order, Quadrature::lobatto(cell, order + 1)?), [0, 1, 2]);
    }
    assert_eq!(directions(3, Quadrature::gauss(cell, 3)?).len(), 8);
    let top = Quadrature::gauss(Cell::Quadrilateral, 4)?.on_face(cell, 5)?;
    assert_eq!(directions(3, top), [2, 0, 1, 0, 1, 2, 0, 1]);
    Ok(())
}

#[test]
fn tables_have_exact_symmetry_and_zeros() -> Result<()> {
    for order in 1..=16 {
        let element = Element::lagrange(Cell::Line, order)?;
        for points in order..order + 4 {
            let basis = Basis::new(&element, &Quadrature::gauss(Cell::Line, points)?)?;
            for (quantity, sign) in [(Quantity::Value, 1.0), (Quantity::Gradient, -1.0)] {
                let entries = basis.terms(quantity).unwrap()[0][0].tables[0].entries();
                assert!(entries.iter().zip(entries.iter().rev()).all(|(a, b)| *a == sign * b));
            }
        }
        let basis = Basis::new(&element, &Quadrature::lobatto(Cell::Line, order + 1)?)?;
        let slopes = basis.tabulate(Quantity::Gradient)?;
        assert!((1..order).all(|node| slopes.row(0, node)[node] == 0.0), "order {order}");
    }
    let linear = Element::lagrange(Cell::Triangle, 1)?;
    let basis = Basis::new(&linear, &Quadrature::exact_to(Cell::Triangle, 1)?)?;
    assert_eq!(basis.tabulate(Quantity::Gradient)?.as_slice(), [-1.0, 1.0, 0.0, -1.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn a_basis_between_elements_is_their_interpolation_matrix() -> Result<()> {
    for (coarse, fine) in elements(1).iter().zip(&elements(2)) {
        let basis = Basis::interpolation(coarse, fine)?;
        let expected = coarse.interpolation(Quantity::Value, fine)?;
        assert_close(basis.tabulate(Quantity::Value)?.as_slice(), expected.as_slice(), 1e-14, fine);
        assert_eq!(basis.is_tensor(), fine.cell().is_tensor() && fine.directions().is_empty());
    }
    Ok(())
}

#[test]
fn the_users_tables_give_the_same_basis() -> Result<()> {
    let nodes = [0.0, 1.0, 0.4];
    let cell = Cell::Quadrilateral;
    let line =
        Basis::new(&Element::lagrange_on(Cell::Line, &nodes)?, &Quadrature::gauss(Cell::Line, 4)?)?;
    let [values, slopes] = [Quantity::Value, Quantity::Gradient].map(|q| line.tabulate(q).unwrap());
    let rule = Quadrature::gauss(cell, 4)?;
    let tensor = Basis::from_line_tables(&rule, 3, values.as_slice(), slopes.as_slice())?;
    assert!(tensor.is_tensor());
    assert_evaluates(&tensor, &Element::lagrange_on(cell, &nodes)?)?;

    let element = Element::nedelec(cell, 2)?;
    let [values, curls] =
        [Quantity::Value, Quantity::Curl].map(|q| element.tabulate(q, rule.points()).unwrap());
    let new = |nodes, curls| {
        Basis::from_tables(&rule, Mapping::Covariant, nodes, values.as_slice(), curls)
    };
    assert_evaluates(&new(12, Some(curls.as_slice()))?, &element)?;
    assert_refused(new(12, None)?.evaluation(&[Quantity::Curl]), "only a value");
    assert_refused(new(11, None), "is 384, but 2 component(s) × 16 points × 11 nodes make 352");
    assert_refused(Basis::new(&element, line.quadrature()), "on_face");
    Ok(())
}
