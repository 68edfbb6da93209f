//! Iterators whose closures write to variables, and whose lengths depend on the data.

use std::iter;

use crate::case::*;

type Four = [f64; 4];

#[qfunction]
fn digest(sum: f64, item: f64) -> f64 {
    2.0 * sum + item
}

#[qfunction]
fn own_variables(x: Four, table: &[f64]) -> [f64; 5] {
    let n = x[0].abs() as usize;
    let horner = |t: &f64| {
        let mut sum = x[1];
        let mut copy = x;
        copy[n] = *t;
        for coefficient in copy {
            sum = sum * t + coefficient;
        }
        sum
    };
    let mut total = 0.0;
    let running = x.iter().skip(1).map(|t| {
        total += t;
        total
    });
    [
        x.iter().map(horner).skip(n).fold(0.0, digest),
        table.iter().map(horner).skip(1).step_by(n + 1).fold(0.0, digest),
        x.iter().map(horner).cycle().take(6).fold(0.0, digest),
        (0..4_usize).map(|i| x[i.wrapping_sub(1)]).skip(1).rev().fold(0.0, digest),
        running.take(2).fold(0.0, digest),
    ]
}

#[test]
fn a_closure_may_write_to_its_own_variables() {
    case!(own_variables: Four => [f64; 5]).agrees_exactly();
}

macro_rules! refused {
    ($($name:ident: $($adapter:ident($($argument:expr)?)).*;)*) => {$(
        #[test]
        fn $name() {
            #[qfunction]
            #[allow(dead_code, reason = "only its twin is called")]
            fn running(x: Four, _table: &[f64]) -> f64 {
                let mut total = 0.0;
                let sums = x.iter().map(move |t| {
                    total += t;
                    total
                });
                sums$(.$adapter($($argument)?))*.count() as f64
            }

            let error = traced!(running: Four => f64).unwrap_err().to_string();
            assert!(error.contains("write a `for` loop"), "{error}");
        }
    )*};
}

refused! {
    state_is_refused_before_skip: skip(2);
    state_is_refused_before_a_skip_of_everything: skip(4);
    state_is_refused_before_step_by: step_by(2);
    state_is_refused_before_a_reversed_step_by: step_by(2).rev();
    state_is_refused_before_a_reversed_take: take(2).rev();
    state_is_refused_before_a_reversed_zip: zip(0..2).rev();
    state_is_refused_before_cycle: cycle().take(7);
}

#[qfunction]
fn lengths(x: Four, _table: &[f64]) -> [usize; 3] {
    let found = (x[0] > 0.0).then_some(x[1]);
    [found.into_iter().len(), x.iter().zip(found).len(), found.into_iter().skip(1).len()]
}

#[test]
fn an_option_has_as_many_items_as_values() {
    case!(lengths: Four => [usize; 3]).agrees_exactly();
}

#[qfunction]
fn partly_written(x: Four, table: &[f64]) -> [Four; 3] {
    let n = (2.0 * x[0].abs()) as usize;
    let [mut a, mut b, mut c] = [x; 3];
    for (out, t) in a.iter_mut().zip(&table[..n]) {
        *out *= t;
    }
    for (i, (t, out)) in table[n..].iter().zip(&mut b).enumerate() {
        *out += t * i as f64;
    }
    for out in c.iter_mut().take(n).skip(1) {
        *out = x[3];
    }
    [a, b, c]
}

#[test]
fn the_data_may_end_a_loop_over_mutable_elements() {
    case!(partly_written: Four => [Four; 3]).agrees_exactly();
}

#[qfunction]
fn halvings(x: Four, _table: &[f64]) -> [f64; 2] {
    [
        iter::successors(Some(x[0]), |t| (*t > 0.1).then(|| t / 2.0)).fold(0.0, digest),
        iter::successors(Some(x[1]), |t| Some(t * x[2])).take(5).fold(0.0, digest),
    ]
}

#[test]
fn successors_agree() {
    case!(halvings: Four => [f64; 2]).agrees_exactly();
}

#[qfunction]
fn folds(x: Four, table: &[f64]) -> [f64; 3] {
    let product = (0..4).try_fold(1.0, |product: f64, i| (x[i] > -1.0).then(|| product * x[i]));
    let below = table
        .iter()
        .try_fold(0.0, |sum: f64, &t| if t < x[0] { Ok(sum + t) } else { Err(sum * t) });
    [
        product.unwrap_or(7.0),
        below.unwrap_or_else(|error| error + 9.0),
        x.iter().try_for_each(|&t| if t < 1.0 { Ok(()) } else { Err(t) }).err().unwrap_or(0.0),
    ]
}

#[test]
fn a_fold_stops_at_the_first_failure() {
    case!(folds: Four => [f64; 3]).agrees_exactly();
}

#[qfunction]
struct Counter(f64);

#[qfunction]
impl Counter {
    fn next(&mut self) -> f64 {
        self.0 += 1.0;
        self.0
    }
}

#[qfunction]
#[allow(clippy::while_let_on_iterator, clippy::iter_skip_next, reason = "that is what is tested")]
fn stepped(x: Four, table: &[f64]) -> [f64; 8] {
    let mut items = x.iter();
    let mut all = 0.0;
    while let Some(t) = items.next() {
        all = digest(all, *t);
        if *t > 0.0 {
            all -= items.next().unwrap_or(&5.0);
        }
    }
    let mut high = table.iter().filter(|&&t| t > x[0]).enumerate().map(|(i, t)| t + i as f64);
    let first = high.next().unwrap_or(9.0);
    let second = if x[1] > 0.0 { high.next().unwrap_or(8.0) } else { 0.0 };
    let mut total = 0.0;
    let mut sums = table.iter().take_while(|&&t| t < x[2]).map(|t| {
        total += t;
        total
    });
    let mut pairs = 0.0;
    while let Some(a) = sums.next() {
        pairs = digest(pairs, a * sums.next().unwrap_or(3.0));
    }
    let mut ahead = table.iter().map(|t| t * x[3]).peekable();
    let mut rises = 0.0;
    while let Some(t) = ahead.next_if(|&t| t < x[1]) {
        rises = digest(rises, ahead.peek().map_or(7.0, |next| next - t));
    }
    let mut counter = Counter(x[0]);
    let mut range = 0..5;
    let ends = range.next().unwrap() + 10 * range.next().unwrap();
    [
        all,
        high.fold(first + second, digest),
        pairs + total,
        rises,
        ahead.rev().fold(0.0, digest),
        counter.next() * counter.next(),
        f64::from(ends + 100 * range.sum::<i32>()),
        x.iter().filter(|&&t| t > 0.0).map(|t| t + 1.0).skip(1).next().unwrap_or(4.0),
    ]
}

#[test]
fn an_iterator_in_a_variable_keeps_its_position() {
    case!(stepped: Four => [f64; 8]).agrees_exactly();
}
