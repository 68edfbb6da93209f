//! Constraints mean the same in the apply, the diagonal and the matrix.

use quadrille::Tie;
use quadrille::fem::{FunctionSpace, Mesh};

use super::*;

fn stiffness(backend: &Backend, space: &Space) -> Outcome<Operator> {
    Ok(Operator::new(backend, laplace::Fields::<1> { u: space, out: space })?)
}

pub fn fixed_entries_have_rows_of_the_identity(backend: &Backend) -> Outcome {
    let free = linear(backend, 2)?;
    let fixed = linear(backend, 2)?.with_fixed(&[0])?;
    let operator = stiffness(backend, &fixed)?;
    assert_matrix(&operator, &[1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 0.0, -1.0, 1.0])?;
    assert_consistent(&operator)?;
    let one_sided = Operator::new(backend, laplace::Fields::<1> { u: &free, out: &fixed })?;
    assert_matrix(&one_sided, &[0.0, 0.0, 0.0, -1.0, 2.0, -1.0, 0.0, -1.0, 1.0])
}

pub fn prescribed_values_can_change(backend: &Backend) -> Outcome {
    let values = Shared::new(Vector::from_slice(backend, &[3.0, f64::NAN, f64::NAN])?);
    let space = linear(backend, 2)?.with_fixed(&[0])?.with_prescribed(&values)?;
    let operator = stiffness(backend, &space)?;
    let mut x = Vector::from_slice(backend, &[7.0, 1.0, 1.0])?;
    assert_close(&operator.applied(&x)?.read()?, &[4.0, -2.0, 0.0], 1e-14);
    values.write()?.read_write()?[0] = 5.0;
    assert_close(&operator.applied(&x)?.read()?, &[2.0, -4.0, 0.0], 1e-14);
    space.complete(&mut x)?;
    assert_eq!(*x.read()?, [5.0, 1.0, 1.0]);
    let matrix = [1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 0.0, -1.0, 1.0];
    assert_close(&dense(&operator)?, &matrix, 1e-14);
    assert_matrix(&operator.linearize(&Shared::new(x))?, &matrix)
}

#[qfunction]
fn elastic(u: VectorGrad<2, 2>) -> VectorGrad<2, 2> {
    VectorGrad(u.0 + u.0.transpose())
}

pub fn one_component_of_a_node_can_be_fixed(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let free = FunctionSpace::h1(backend, &mesh, 1)?.with_components(2)?.space().clone();
    let fixed = free.with_fixed(&[0, 1, 3, 6])?;
    let n = free.len();
    let mut expected = dense(&Operator::new(backend, elastic::Fields { u: &free, out: &free })?)?;
    for &entry in fixed.fixed_entries() {
        for other in 0..n {
            for &i in &[entry * n + other, other * n + entry] {
                expected[i] = f64::from(other == entry);
            }
        }
    }
    let operator = Operator::new(backend, elastic::Fields { u: &fixed, out: &fixed })?;
    let blocks: Vec<_> = (0..2 * n).map(|i| expected[i / 2 * n + i / 4 * 2 + i % 2]).collect();
    assert_close(&operator.block_diagonal()?.read()?, &blocks, 1e-13);
    assert_matrix(&operator, &expected)
}

pub fn ties_make_a_chain_periodic(backend: &Backend) -> Outcome {
    let periodic = stiffness(backend, &linear(backend, 3)?.with_ties(&[Tie::new(3, [(0, 1.0)])])?)?;
    let rows = [
        [2.0, -1.0, -1.0, 0.0],
        [-1.0, 2.0, -1.0, 0.0],
        [-1.0, -1.0, 2.0, 0.0],
        [0.0, 0.0, 0.0, 1.0],
    ];
    assert_matrix(&periodic, &rows.concat())?;

    // A hanging node, tied to a fixed entry and, through another tie, to a free one.
    let values = Shared::new(Vector::from_fn(backend, 5, |_| 4.0)?);
    let ties = [Tie::new(1, [(0, 0.5), (2, 0.5)]), Tie::new(2, [(4, 2.0)])];
    let space = linear(backend, 4)?.with_fixed(&[0])?.with_ties(&ties)?;
    assert_consistent(&Operator::new(
        backend,
        transport::Fields::<1> { u: &space, x: &space, out: &space },
    )?)?;
    let space = space.with_prescribed(&values)?;
    let mut x = Vector::from_slice(backend, &[4.0, 0.0, 0.0, 1.0, 3.0])?;
    let residual = stiffness(backend, &space)?.applied(&x)?;
    space.complete(&mut x)?;
    assert_eq!(*x.read()?, [4.0, 5.0, 6.0, 1.0, 3.0]);
    assert_close(&residual.read()?, &[0.0, 0.0, 0.0, -7.0, 2.0 + 2.0 * 6.0], 1e-14);
    Ok(())
}

pub fn a_sum_heeds_the_constraints_of_any_term(backend: &Backend) -> Outcome {
    let free = linear(backend, 1)?;
    let terms = [
        stiffness(backend, &free.with_fixed(&[1])?)?,
        stiffness(backend, &free)?,
        stiffness(backend, &free.with_fixed(&[1])?)?,
    ];
    assert_matrix(&Operator::sum(&terms)?, &[3.0, 0.0, 0.0, 1.0])
}

pub fn stacked_spaces_follow_their_own_prescribed_values(backend: &Backend) -> Outcome {
    let [f, g] = [3.0, 5.0].map(|value| Vector::from_slice(backend, &[value; 2]).map(Shared::new));
    let f = f?;
    let g = g?;
    let line = linear(backend, 1)?;
    let spaces = Space::stack([
        &line.with_fixed(&[0])?.with_prescribed(&f)?,
        &line.with_fixed(&[0])?,
        &line.with_fixed(&[1])?.with_prescribed(&g)?,
    ])?;
    let terms = spaces.iter().map(|space| stiffness(backend, space));
    let operator = Operator::sum(&terms.collect::<Outcome<Vec<_>>>()?)?;
    let mut x = ones(backend, 6)?;
    assert_close(&operator.applied(&x)?.read()?, &[-2.0, -2.0, 1.0, 1.0, -4.0, -4.0], 1e-14);
    g.write()?.fill(8.0)?;
    assert_close(&operator.applied(&x)?.read()?, &[-2.0, -2.0, 1.0, 1.0, -7.0, -7.0], 1e-14);
    for space in &spaces {
        space.complete(&mut x)?;
    }
    assert_eq!(*x.read()?, [3.0, 1.0, 0.0, 1.0, 1.0, 8.0]);

    let take = Operator::unstack(backend, &spaces[2])?;
    let last = take.applied(&x)?;
    assert_eq!((spaces[2].range(), last.to_vec()?), (4..6, vec![1.0, 8.0]));
    assert_eq!(*take.transpose()?.applied(&last)?.read()?, [0.0, 0.0, 0.0, 0.0, 1.0, 8.0]);
    Ok(())
}
