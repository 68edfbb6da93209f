//! Dimensional analysis: finding the stored values that must have one unit.
//!
//! The terms of a sum have one unit, which is a linear equation in the logarithms of the leaves' units. Two leaves
//! have one unit if they are equal in every solution, and so in one that is picked at random. A literal may
//! have a unit too, as the 1 of `u + ∂u/∂x` has. So sums whose terms differ in their numbers of factors get a
//! further unknown, one for each way of differing.

use std::collections::BTreeMap;

use super::scales::{Leaf, Monomial};

/// The equations are solved modulo this prime, so that equal means equal.
const PRIME: u128 = (1 << 61) - 1;

/// The nonzero coefficient of each unknown.
type Equation = BTreeMap<usize, u128>;

fn power(base: u128, exponent: u128) -> u128 {
    (0..u128::BITS - exponent.leading_zeros()).rev().fold(1, |result, bit| {
        let square = result * result % PRIME;
        if exponent >> bit & 1 == 1 { square * base % PRIME } else { square }
    })
}

/// A number for each leaf, which is the same for those of one unit, given the ratio of the terms of each sum.
pub(super) fn units(leaves: &[Leaf], ratios: &[Monomial]) -> Vec<u128> {
    let mut literals = BTreeMap::new();
    // Each is solved for its last unknown, whose coefficient is 1.
    let mut solved = BTreeMap::<usize, Equation>::new();
    for ratio in ratios {
        let mut counts = BTreeMap::new();
        for (leaf, exponent) in ratio.powers() {
            *counts.entry((leaves[leaf].is_per_point, leaves[leaf].family)).or_insert(0) +=
                exponent;
        }
        counts.retain(|_, count| *count != 0);
        let residue = |exponent: i32| i128::from(exponent).rem_euclid(PRIME as i128) as u128;
        let mut equation = Equation::from_iter(ratio.powers().map(|(leaf, e)| (leaf, residue(e))));
        if !counts.is_empty() {
            let next = leaves.len() + literals.len();
            equation.insert(*literals.entry(counts).or_insert(next), 1);
        }
        add(&mut solved, equation);
    }
    let mut values: Vec<u128> = Vec::new();
    for leaf in 0..leaves.len() {
        values.push(match solved.get(&leaf) {
            Some(equation) => {
                let known =
                    equation.range(..leaf).map(|(&other, factor)| factor * values[other] % PRIME);
                (PRIME - known.sum::<u128>() % PRIME) % PRIME
            }
            None => power(0x1234_5678_9abc_def1, leaf as u128 + 1),
        });
    }
    values
}

fn add(solved: &mut BTreeMap<usize, Equation>, mut equation: Equation) {
    while let Some((&last, &factor)) = equation.last_key_value() {
        let Some(other) = solved.get(&last) else {
            let inverse = power(factor, PRIME - 2);
            for coefficient in equation.values_mut() {
                *coefficient = *coefficient * inverse % PRIME;
            }
            solved.insert(last, equation);
            return;
        };
        for (&unknown, coefficient) in other {
            let own = equation.entry(unknown).or_insert(0);
            *own = (*own + (PRIME - factor) * coefficient) % PRIME;
        }
        equation.retain(|_, coefficient| *coefficient != 0);
    }
}
