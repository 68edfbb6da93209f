//! Writes one seeded law: a smooth energy of two numbers, nested from the forms that physics is written in.

use fastrand::Rng;

use crate::library;
use crate::program::{Counts, split};

/// Each `$` is a smaller expression. All of them are finite and smooth for `v.x` up to 0.7097, where the
/// steep exponentials are about to overflow or have done so.
const FORMS: &[&str] = &[
    "law: sum = ($ + $)",
    "law: product = ($ * $)",
    "law: sine = $.sin()",
    "law: logistic switch = ($ / (1.0 + (2e3 * v.x + $.tanh()).exp()))",
    "law: share = { let e = (1e3 * v.x - $.tanh().powi(2)).exp(); e / (1.0 + e) }",
    "law: softplus = (1e-3 * (1e3 * v.x - $.tanh().powi(2)).exp().ln_1p())",
    "law: log-sum = (1e-3 * ((-1e3 * v.x).exp() + ($.tanh() - 9e2 * v.x).exp()).ln())",
    "law: Arrhenius rate = (-1.0 / $.powi(2)).exp()",
    "law: Gompertz curve = ($ * (-(2e3 * v.x).exp()).exp())",
    "law: squared norm = Vector2::new($, $).norm().powi(2)",
    "law: smooth norm = Vector2::new($, $).norm().cosh().ln()",
    "law: bilinear spring = { let x = $; x.max(0.0) + x.min(0.0) }",
    "law: split energy = { let x = $; x.max(0.0).powi(2) + x.min(0.0).powi(2) }",
    "law: Newton's method = newton($)",
    "law: fixed point = fixed_point($)",
    "law: bracketed root = { let x = $.tanh(); find_root(-2.0, 3.0, |y| y + y.powi(3) - x) }",
    "law: sub-steps = sub_steps(0.6 + 0.1 * $.tanh())",
];

const LEAVES: &[&str] = &["v.x", "v.y", "(k * v.y)", "(v.x - v.y)", "(v.y + 0.5)"];

/// All the forms.
pub fn forms() -> Vec<&'static str> {
    [FORMS, library::FORMS].concat()
}

/// The QFunction `law_SEED`.
pub fn write(seed: u64, counts: &mut Counts) -> String {
    let mut rng = Rng::with_seed(seed);
    // Each form in turn is the outermost, so that a few laws use them all.
    let body = fill(forms()[seed as usize % forms().len()], 2, &mut rng, counts);
    format!(
        "#[qfunction]\npub fn law_{seed}(v: Value<Vector2<f64>>, k: &f64) -> Value {{\nlet k = *k;\nValue({body})\n}}\n"
    )
}

fn fill(form: &'static str, depth: usize, rng: &mut Rng, counts: &mut Counts) -> String {
    let (name, template) = split(form);
    *counts.entry(name).or_default() += 1;
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        if depth == 0 || rng.usize(..4) == 0 {
            text += LEAVES[rng.usize(..LEAVES.len())];
        } else {
            let inner = forms()[rng.usize(..forms().len())];
            text += &format!("({})", fill(inner, depth - 1, rng, counts));
        }
        text += piece;
    }
    text
}
