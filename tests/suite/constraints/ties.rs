//! An operator under ties is TᵀAT in every form, wherever the entries lie.

use quadrille::{Assembler, Factors};

use super::*;

on_every_backend!(few_ties_and_many_give_the_product, a_nonlinear_term_reads_completed_values);

/// `count` ties among `total` entries, some of them chained, as `(entry, terms)`.
fn random_ties(total: usize, count: usize) -> Vec<(usize, [(usize, f64); 2])> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    let mut entries = Vec::from_iter(0..total);
    rng.shuffle(&mut entries);
    let tie = |k: usize| {
        let others = [entries[k + 1], entries[rng.usize(count..total)]];
        (entries[k], others.map(|other| (other, rng.f64() - 0.3)))
    };
    (0..count).map(tie).collect()
}

/// A vector space with prescribed values, with and without `count` ties, and what completes a whole
/// vector under them, given the prescribed values.
struct Tied {
    free: FunctionSpace,
    space: FunctionSpace,
    fixed: Vec<usize>,
    ties: Vec<(usize, [(usize, f64); 2])>,
    prescribed: Vec<f64>,
}

impl Tied {
    fn new(backend: &Backend, cells: usize, count: usize) -> fem::Result<Self> {
        let mesh = Mesh::unit_box(Cell::Quadrilateral, cells)?.distributed(backend, 0)?;
        let free = FunctionSpace::h1(backend, &mesh, 1)?.with_components(2)?;
        let space = free.clone().with_prescribed_component(["xmin"], 1, |[_, y, _]| 0.1 + y)?;
        let fixed = global(backend, space.len(), space.fixed_entries().iter().copied())?;
        let prescribed = whole(&*space.prescribed().expect("it has values").read()?)?;
        let mut ties = random_ties(space.total_len(), count);
        // One follows a fixed entry.
        ties[0].1[1].0 = fixed[1];
        let space = space
            .with_global_ties(&Vec::from_iter(ties.iter().map(|tie| Tie::new(tie.0, tie.1))))?;
        ties.retain(|tie| !fixed.contains(&tie.0));
        Ok(Self { free, space, fixed, ties, prescribed })
    }

    fn completed(&self, x: &[f64], weight: f64) -> Vec<f64> {
        let mut x = x.to_vec();
        for &entry in &self.fixed {
            x[entry] = weight * self.prescribed[entry];
        }
        for (entry, terms) in self.ties.iter().rev() {
            x[*entry] = terms.iter().map(|&(other, weight)| weight * x[other]).sum();
        }
        x
    }

    /// What the constraints make of an operator on the free space, with `weight` times the prescribed values.
    fn expected(&self, free: &Operator, x: &[f64], weight: f64) -> fem::Result<Vec<f64>> {
        let mut y = product(free, &self.completed(x, weight))?;
        for &(entry, terms) in &self.ties {
            for (other, weight) in terms {
                y[other] += weight * y[entry];
            }
            y[entry] = x[entry];
        }
        for &entry in &self.fixed {
            y[entry] = x[entry] - weight * self.prescribed[entry];
        }
        Ok(y)
    }
}

/// With one tie its few elements run apart, and with many the input is copied.
fn few_ties_and_many_give_the_product(backend: &Backend) -> Outcome {
    for (cells, count) in [(24, 1), (4, 12)] {
        on_ranks(backend, &[3], |backend| {
            let tied = Tied::new(backend, cells, count)?;
            let len = tied.space.len();
            let total = tied.space.total_len();
            let operator = drift_on(backend, tied.space.space())?.with_factors(Factors::Stored);
            let free = drift_on(backend, tied.free.space())?;
            let x = noise(total, 1);
            let expected = tied.expected(&free, &x, 1.0)?;
            assert_close(&product(&operator, &x)?, &expected, 1e-13);

            // What the output held at the tied entries neither reaches the others nor rounds them.
            let mut earlier = noise(total, 2);
            for tie in &tied.ties {
                earlier[tie.0] = 2_f64.powi(80);
            }
            let mut y = share(backend, len, &earlier)?;
            operator.apply_add(&share(backend, len, &x)?, &mut y)?;
            for ((found, earlier), added) in whole(&y)?.iter().zip(&earlier).zip(&expected) {
                assert!((found - (earlier + added)).abs() < 1e-11);
            }

            let mut spoilt = x.clone();
            for tie in &tied.ties {
                spoilt[tie.0] = f64::NAN;
            }
            assert_eq!(
                product(&operator, &spoilt)?.iter().filter(|y| y.is_nan()).count(),
                tied.ties.len()
            );
            let [mut by_operator, mut by_space] =
                [share(backend, len, &spoilt)?, share(backend, len, &spoilt)?];
            operator.complete(&mut by_operator)?;
            tied.space.space().complete(&mut by_space)?;
            assert_close(&whole(&by_operator)?, &tied.completed(&x, 1.0), 1e-14);
            assert_close(&whole(&by_space)?, &tied.completed(&x, 1.0), 1e-14);

            let linear = operator.linear_part()?;
            assert_close(&product(&linear, &x)?, &tied.expected(&free, &x, 0.0)?, 1e-13);
            let dense = assert_one_matrix(&linear)?;
            let blocks = Vec::from_iter((0..2 * total).map(|i| dense[(i / 2, i / 4 * 2 + i % 2)]));
            assert_close(&whole(&linear.block_diagonal()?)?, &blocks, 1e-12);
            if backend.communicator().is_none() {
                let mut sum = DMatrix::zeros(total, total);
                let values = Assembler::coo(&linear)?.values()?.to_vec()?;
                for (place, value) in linear.coo_indices()?.into_iter().zip(values) {
                    sum[place] += value;
                }
                assert_close(sum.as_slice(), dense.as_slice(), 1e-13);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[qfunction]
fn cubic(u: Value<Vector2<f64>>) -> Value<Vector2<f64>> {
    assert!(u.0.norm_squared() < 1e4, "the value is too large");
    Value(u.0 * u.0.norm_squared())
}

fn a_nonlinear_term_reads_completed_values(backend: &Backend) -> Outcome {
    on_ranks(backend, &[3], |backend| {
        let tied = Tied::new(backend, 4, 5)?;
        let len = tied.space.len();
        let total = tied.space.total_len();
        let on = |space| Operator::new(backend, cubic::Fields { u: space, out: space });
        let operator = on(&tied.space)?;
        let free = on(&tied.free)?;
        let state = Shared::new(tied.space.zeros()?);
        let jacobian = operator.linearize(&state)?;
        for seed in [1, 2] {
            let mut x = noise(total, seed);
            let direction = noise(total, 3);
            assert_close(&product(&operator, &x)?, &tied.expected(&free, &x, 1.0)?, 1e-13);
            for tie in &tied.ties {
                x[tie.0] = 1e3;
            }
            *state.write()? = share(backend, len, &x)?;
            let at = Shared::new(share(backend, len, &tied.completed(&x, 1.0))?);
            let expected = tied.expected(&free.linearize(&at)?, &direction, 0.0)?;
            assert_close(&product(&jacobian, &direction)?, &expected, 1e-13);

            // A point that fails on one rank fails the norm on all, and the next apply is whole again.
            let far = (0..total)
                .rfind(|i| !tied.fixed.contains(i) && tied.ties.iter().all(|t| t.0 != *i));
            x[far.expect("an entry is free")] = 1e4;
            let x = share(backend, len, &x)?;
            assert_refused(operator.applied(&x).and_then(|y| y.dot(&y)), &["too large"]);
        }
        assert_one_matrix(&jacobian).map(drop)
    })
}

#[test]
fn stacked_spaces_keep_ties_between_ranks() -> Outcome {
    on_ranks(&Backend::new("/cpu/self")?, &[2, 4], |backend| {
        let parts = [Tied::new(backend, 4, 3)?, Tied::new(backend, 4, 7)?];
        let stacked = Space::stack([parts[0].space.space(), parts[1].space.space()])?;
        let operator =
            Operator::sum(&[drift_on(backend, &stacked[0])?, drift_on(backend, &stacked[1])?])?;
        let x = share(backend, stacked[0].len(), &noise(2 * parts[0].space.total_len(), 1))?;
        let y = operator.applied(&x)?;
        for (part, space) in parts.iter().zip(&stacked) {
            let take = Operator::unstack(backend, space)?;
            let expected = part.expected(
                &drift_on(backend, part.free.space())?,
                &whole(&take.applied(&x)?)?,
                1.0,
            )?;
            assert_close(&whole(&take.applied(&y)?)?, &expected, 1e-13);
        }
        assert_one_matrix(&operator.linear_part()?).map(drop)
    })
}

#[test]
fn one_rank_may_tie_its_own_entries_alone() -> Outcome {
    on_ranks(&Backend::new("/cpu/self")?, &[3], |backend| {
        let mesh = Mesh::unit_box(Cell::Triangle, 4)?.distributed(backend, 0)?;
        let free = FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?;
        // Every node of the first rank, so also those that it shares.
        let count = concatenated(backend, vec![free.len() as f64])?[0] as usize;
        let ties = Vec::from_iter((0..count).step_by(2).map(|x| Tie::new(x + 1, [(x, 0.5)])));
        let is_first = backend.communicator().is_none_or(|world| world.rank() == 0);
        let own = if is_first { free.space().with_ties(&ties)? } else { free.space().clone() };
        let found = assert_one_matrix(&drift_on(backend, &own)?)?;
        let expected = matrix(&drift_on(backend, &free.space().with_global_ties(&ties)?)?)?;
        assert_close(found.as_slice(), expected.as_slice(), 1e-13);

        let last = free.total_len() - 1;
        let ring = [Tie::new(0, [(last, 1.0)]), Tie::new(last, [(0, 1.0)])];
        assert_refused(free.space().with_global_ties(&ring), &["tied to itself"]);
        assert_refused(
            free.space().with_global_ties(&[Tie::new(last + 1, [])]),
            &["cannot be constrained"],
        );
        Ok(())
    })
}

#[test]
fn a_tie_adds_work_on_its_own_elements_only() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let free = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 40)?, 2)?
        .with_components(2)?;
    let tied = free.clone().with_ties(&[Tie::new(1001, [(1000, 0.5)])])?;
    let [free, tied] = [drift_on(backend, free.space())?, drift_on(backend, tied.space())?];
    let ratio = tied.cost()?.flops / free.cost()?.flops;
    assert!(ratio > 1.0 && ratio <= 1.0 + 4.5 / 1600.0, "{ratio}");
    Ok(())
}

#[test]
fn a_lower_order_keeps_ties() -> Outcome {
    on_ranks(&Backend::new("/cpu/self")?, &[3], |backend| {
        let mesh = Mesh::unit_box(Cell::Quadrilateral, 3)?.distributed(backend, 0)?;
        let free = FunctionSpace::h1(backend, &mesh, 3)?;
        let x = whole(&free.interpolate(|x| x[0])?)?;
        let y = whole(&free.interpolate(|x| x[1])?)?;
        let side = |at: f64| Vec::from_iter((0..x.len()).filter(|&i| (x[i] - at).abs() < 1e-9));
        let twin = |i: usize| {
            side(0.0)
                .into_iter()
                .filter(|&j| (y[i] - y[j]).abs() < 1e-9)
                .map(|j| (j, -2.0))
                .collect::<Vec<_>>()
        };
        let ties = Vec::from_iter(side(1.0).into_iter().map(|i| Tie::new(i, twin(i))));
        let space = free.with_global_ties(&ties)?;
        for order in [1, 2, 3] {
            let lower = space.with_order(order)?;
            let mut u = lower.interpolate(|[x, y, _]| (3.0 * y + x).cos())?;
            lower.on_faces("xmax")?.complete(&mut u)?;
            let values = lower.probe([[0.0, 0.41], [1.0, 0.41]])?.values(&u)?;
            assert_close(&[values[1]], &[-2.0 * values[0]], 1e-12);
        }
        assert_refused(space.with_order(4), &["`with_order` before `with_ties`"]);
        assert_refused(space.with_components(2), &["`with_components` before"]);
        Ok(())
    })
}
