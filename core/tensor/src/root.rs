//! A root of a function of one number, within a bracket.

use quadrille_language::qfunction;

/// Bisection alone takes 2,100 steps from the greatest float to the least.
const MOST_STEPS: usize = 5000;

/// The `x` between `low` and `high` at which `function` is zero, to the last bit or two.
///
/// It interpolates where that is safe and bisects elsewhere (Chandrupatla's method), so it always
/// converges, and usually within ten calls. Its derivatives, of any order, are those of the root with
/// respect to whatever `function` captures. They do not depend on the steps or on the bracket.
///
/// ```
/// # mod quadrille { pub use quadrille_language::*; pub mod tensor { pub use quadrille_tensor::*; } }
/// use quadrille::qfunction;
/// use quadrille::tensor::find_root;
///
/// /// The strain at a stress, in a spring that stiffens.
/// #[qfunction]
/// fn strain(stress: f64) -> f64 {
///     find_root(-10.0, 10.0, |e| e + e.powi(3) - stress)
/// }
///
/// assert!((strain(10.0) - 2.0).abs() < 1e-15);
/// ```
///
/// # Panics
/// If `function` has the same sign at both ends, changes sign at a pole, or gives a NaN. In a kernel that
/// refuses the point.
#[qfunction]
pub fn find_root(low: f64, high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let root = search(low, high, &function);
    root_with_its_residual(root, function(root))
}

/// The derivative pass knows this function by its name, and differentiates `residual` in its place.
#[qfunction(derivative = unchanged)]
fn root_with_its_residual(root: f64, _residual: f64) -> f64 {
    root
}

/// A rule keeps the call whole until that pass.
#[qfunction]
fn unchanged(_root: f64, _residual: f64, _result: f64, droot: f64, _dresidual: f64) -> f64 {
    droot
}

/// A point and the function's value there.
#[qfunction]
#[derive(Clone, Copy)]
struct Sample {
    x: f64,
    value: f64,
}

#[qfunction]
fn search(low: f64, high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let sample = |x: f64| {
        let value = function(x);
        assert!(
            x.is_finite() && !value.is_nan(),
            "`find_root` met a NaN; give it a finite bracket in which the function is defined"
        );
        Sample { x, value }
    };
    // The root lies between `newest` and `opposite`. `dropped` is the end that `newest` replaced.
    let mut newest = sample(low);
    let mut opposite = sample(high);
    let mut dropped = newest;
    assert!(
        newest.value.min(opposite.value) <= 0.0 && newest.value.max(opposite.value) >= 0.0,
        "`find_root` needs a function that changes sign between its two ends; widen the bracket"
    );
    // Towards a pole the values grow at every step, and pass those at the ends.
    let at_ends = newest.value.abs().min(opposite.value.abs());
    let mut rises = 0;
    for _ in 0..MOST_STEPS {
        let best = if newest.value.abs() < opposite.value.abs() { newest } else { opposite };
        let tolerance = f64::EPSILON * best.x.abs() + f64::MIN_POSITIVE;
        let left = newest.x.min(opposite.x);
        let right = newest.x.max(opposite.x);
        if best.value == 0.0 || right - left <= 2.0 * tolerance {
            assert!(
                rises < 4 || best.value.abs() <= at_ends,
                "`find_root` found a pole, where the function changes sign but is not zero; give it a \
                 bracket in which the function is continuous"
            );
            return best.x;
        }
        // Zero goes first: it is the root of a body at rest, and no relative tolerance ends there.
        let trial = if left < 0.0 && right > 0.0 {
            0.0
        } else {
            next_trial(newest, opposite, dropped, best.x)
                .max(left + tolerance)
                .min(right - tolerance)
        };
        let next = sample(trial);
        if (next.value > 0.0) == (newest.value > 0.0) {
            dropped = newest;
        } else {
            dropped = opposite;
            opposite = newest;
        }
        let has_risen = next.value.abs() > dropped.value.abs() || !next.value.is_finite();
        rises = if has_risen { rises + 1 } else { 0 };
        newest = next;
    }
    panic!("`find_root` did not converge; narrow the bracket");
}

/// The zero of the inverse parabola through three samples if it is monotonic, and otherwise the middle
/// of the first two. It is formed as a step from `origin`, so that a root near 0 keeps its digits.
#[qfunction]
fn next_trial(a: Sample, b: Sample, c: Sample, origin: f64) -> f64 {
    let along = (a.x - b.x) / (c.x - b.x);
    let rise = (a.value - b.value) / (c.value - b.value);
    if rise * rise < along && (1.0 - rise) * (1.0 - rise) < 1.0 - along {
        let share = |p: Sample, q: Sample, r: Sample| {
            q.value / (q.value - p.value) * (r.value / (r.value - p.value)) * (p.x - origin)
        };
        origin + (share(a, b, c) + share(b, c, a) + share(c, a, b))
    } else {
        0.5 * a.x + 0.5 * b.x
    }
}
