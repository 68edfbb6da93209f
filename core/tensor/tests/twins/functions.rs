//! Functions of a symmetric matrix, the polar decomposition, and special functions.

use nalgebra::{Matrix2, Matrix3, Rotation3, Vector3};
use quadrille_language::field::flatten;
use quadrille_tensor::{Sym, erf, erfc, ln_gamma, polar};

use crate::case::*;

/// Each result is zero for every argument, and so is each of its derivatives.
#[qfunction]
fn round_trips(a: Sym<3>, _table: &[f64]) -> [Sym<3>; 3] {
    let root = a.sqrt();
    [a.ln().exp() - a, Sym::from_matrix(&(root * root)) - a, 2.0 * root.ln() - a.ln()]
}

#[qfunction]
fn functions(a: Sym<3>, _table: &[f64]) -> [Sym<3>; 3] {
    [a.ln(), a.sqrt(), a.exp()]
}

/// Matrices whose eigenvalues are equal, close by any amount, or far apart.
fn tensors() -> Vec<Vec<f64>> {
    let turn = Rotation3::new(Vector3::new(0.3, -0.9, 0.5)).into_inner();
    let gaps = [0.0, 1e-15, 1e-11, 1e-8, 1e-5, 1e-2, 0.06, 0.07, 0.13, 1.5];
    let spectra =
        gaps.into_iter().flat_map(|gap| [[1.0, 1.0 + gap, 1.0 + 2.0 * gap], [0.5, 2.0, 2.0 + gap]]);
    let turned = spectra.map(|values| Sym::from_diagonal(&values.into()).transform(&turn));
    turned.chain([Sym::identity()]).map(|a| flatten(&[a])).collect()
}

#[track_caller]
fn assert_vanishes(case: &Case, points: &[Vec<f64>], tolerance: f64) {
    for x in points {
        for (order, found) in case.expansion(x).iter().enumerate() {
            assert!(
                found.iter().all(|error| error.abs() < tolerance),
                "order {order} at {x:?}: {found:?}"
            );
        }
    }
}

#[test]
fn functions_of_a_matrix_have_two_exact_derivatives() {
    assert_vanishes(&case!(round_trips: Sym<3> => [Sym<3>; 3]), &tensors(), 1e-13);
    let case = case!(functions: Sym<3> => [Sym<3>; 3]);
    case.agrees_at(&tensors(), 0.0).is_differentiable_at(&tensors()[17..], 2);
}

#[test]
fn the_root_of_a_singular_matrix_is_finite() {
    let v = Vector3::new(0.3, -0.7, 1.1);
    assert!((Sym::outer(&v).sqrt() - Sym::outer(&v) / v.norm()).norm() < 1e-7);
}

#[qfunction]
fn polar_defects(f: Matrix3<f64>, _table: &[f64]) -> ([Matrix3<f64>; 3], Matrix2<f64>) {
    let spatial = polar(&f);
    let r = spatial.rotation;
    let block = f.fixed_view::<2, 2>(0, 0).into_owned();
    let planar = polar(&block);
    (
        [
            r * spatial.stretch - f,
            r.tr_mul(&r) - Matrix3::identity(),
            spatial.left_stretch() * r - f,
        ],
        planar.rotation * planar.stretch - block,
    )
}

#[test]
fn the_polar_decomposition_has_exact_derivatives() {
    let case = case!(polar_defects: Matrix3<f64> => ([Matrix3<f64>; 3], Matrix2<f64>));
    let turn = Rotation3::new(Vector3::new(0.2, 0.1, 2.5)).into_inner();
    let stretches = [[1.0; 3], [2.0, 2.0, 0.5], [0.5, 1.0, -3.0]];
    let points =
        stretches.map(|values| (turn * Matrix3::from_diagonal(&values.into())).as_slice().to_vec());
    assert_vanishes(&case, &points, 1e-13);
    assert!(evaluate(&case.function, &[1.0; 9]).unwrap_err().contains("not singular"));
}

#[test]
fn the_polar_decomposition_keeps_a_small_stretch_in_any_units() {
    let turn = Rotation3::new(Vector3::new(0.2, 0.1, 2.5)).into_inner();
    for unit in [1e-200, 1.0, 1e200] {
        let values = unit * Vector3::new(1.0, 1e-9, 3.0);
        let found = polar(&(turn * Matrix3::from_diagonal(&values)));
        assert!((found.rotation - turn).amax() < 1e-15);
        assert!((0..3).all(|i| (found.stretch[(i, i)] / values[i] - 1.0).abs() < 1e-15));
    }
}

#[qfunction]
fn special(x: f64, _table: &[f64]) -> [f64; 3] {
    [erf(x), erfc(x), ln_gamma(x)]
}

#[track_caller]
fn assert_within(found: f64, expected: f64, units: f64) {
    assert!(
        (found - expected).abs() <= units * f64::EPSILON * expected.abs(),
        "{found:e} is not {expected:e}"
    );
}

/// `x`, `erf x` and `erfc x`, rounded from 40 digits.
const ERROR_FUNCTIONS: [(f64, f64, f64); 12] = [
    (1e-300, 1.1283791670955126e-300, 1.0),
    (1e-05, 1.1283791670579e-05, 0.9999887162083294),
    (0.3, 0.3286267594591274, 0.6713732405408726),
    (0.5, 0.5204998778130465, 0.4795001221869535),
    (0.99, 0.8385080695553698, 0.1614919304446302),
    (1.0, 0.8427007929497149, 0.15729920705028513),
    (2.5, 0.999593047982555, 0.0004069520174449589),
    (5.9, 0.9999999999999999, 7.190409783550478e-17),
    (12.25, 1.0, 3.09412674054021e-67),
    (26.5, 1.0, 2.2109076642637343e-307),
    (-0.7, -0.6778011938374184, 1.6778011938374184),
    (-3.0, -0.9999779095030014, 1.9999779095030015),
];

/// `x`, and `ln |Γ(x)|` with its first two derivatives, rounded from 40 digits.
const GAMMA_FUNCTIONS: [(f64, f64, f64, f64); 14] = [
    (0.1, 2.252712651734206, -10.423754940411076, 101.43329915079275),
    (0.5, 0.5723649429247001, -1.9635100260214235, 4.934802200544679),
    (0.999999, 5.772164873855652e-07, -0.5772173098368019, 1.6449364709652798),
    (1.2, -0.08537409000331583, -0.2890398965921884, 1.2673772054237793),
    (1.4616, -0.12148629003589732, -3.110625123034165e-05, 0.9677007114650835),
    (2.000001, 4.2278465762452923e-07, 0.422784980032332, 0.644933662734667),
    (2.26, 0.1306249955278385, 0.5781046250505284, 0.5543078975920651),
    (7.7, 7.926541356269005, 1.9748820949131018, 0.13866710857111123),
    (10.0, 12.801827480081469, 2.251752589066721, 0.10516633568168575),
    (171.5, 709.1431630309282, 5.141664981433999, 0.0058479365506103834),
    (1e300, 6.897755278982137e302, 690.7755278982137, 1e-300),
    (-0.6, 1.3075034414677744, -0.8947178779184493, 10.053134368307374),
    (-1.5, 0.860047015376481, 0.7031566406452432, 9.379246644989124),
    (-20.25, -41.60096191534053, 6.174235633614484, 19.69102535100871),
];

#[test]
fn special_functions_are_right_to_a_few_units() {
    let case = case!(special: f64 => [f64; 3]);
    let [first, second] = [1.0, 2.0].map(|frequency| direction(1, frequency)[0]);
    for (x, value, complement) in ERROR_FUNCTIONS {
        assert_within(erf(x), value, 2.0);
        assert_within(erfc(x), complement, 3.0);
    }
    for (x, value, slope, curvature) in GAMMA_FUNCTIONS {
        let found = case.expansion(&[x]).map(|results| results[2]);
        assert_within(found[0], value, 4.0);
        assert!(
            (found[1] / first - slope).abs() < 2e-15 * slope.abs().max(1.0),
            "{found:?} at {x}"
        );
        assert_within(found[2] / (first * second), curvature, 8.0);
    }
    for x in [0.0, 0.25, -1.0, 3.0, 20.0, 1e300] {
        let [_, slope, curvature] = case.expansion(&[x]);
        let expected = std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp() * first;
        assert_within(slope[0], expected, 3.0);
        assert_within(curvature[1], 2.0 * x * expected * second, 4.0);
    }
    let ends = [0.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    case.agrees_exactly().agrees_at(&ends.map(|x| vec![x]), 0.0);
    assert!(ends[..4].iter().all(|&x| ln_gamma(x) == f64::INFINITY));
    assert_eq!(
        [erf(ends[2]), erfc(ends[2]), erfc(ends[3]), ln_gamma(1.0), ln_gamma(2.0)],
        [1.0, 0.0, 2.0, 0.0, 0.0]
    );
    assert!(erf(f64::NAN).is_nan() && erfc(f64::NAN).is_nan() && ln_gamma(f64::NAN).is_nan());
    assert_within(ln_gamma(1e-300), 690.775_527_898_213_7, 1.0);
}
