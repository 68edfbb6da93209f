//! nalgebra's decompositions: the same numbers in the same order, and their derivatives.

use nalgebra::{Cholesky, Matrix2, Matrix3, Matrix4, SymmetricEigen, Vector2, Vector3, Vector4};

use crate::case::*;

type Solved = ([Matrix4<f64>; 5], [Vector4<f64>; 3], [f64; 2]);

#[qfunction]
fn solved(a: Matrix4<f64>, _table: &[f64]) -> Solved {
    let b = Vector4::new(1.0, a.m12, -2.0, a.m33);
    let lu = a.lu();
    let (q, r) = a.qr().unpack();
    let shifted = a + 3.0 * Matrix4::identity();
    let (lower, x, determinant) = match Cholesky::new(shifted) {
        Some(cholesky) => (cholesky.l(), cholesky.solve(&b), cholesky.determinant()),
        None => (Matrix4::zeros(), b, 0.0),
    };
    let mut product = lu.l() * lu.u();
    lu.p().inv_permute_rows(&mut product);
    (
        [product, lu.try_inverse().unwrap_or(a), q, r, lower],
        [lu.solve(&b).unwrap_or(b), a.qr().solve(&b).unwrap_or(b), x],
        [lu.determinant(), determinant],
    )
}

#[test]
fn lu_qr_and_cholesky_agree() {
    let case = case!(solved: Matrix4<f64> => Solved);
    case.agrees_exactly().is_differentiable_at(&case.smooth_points(2), 1);
}

type Spectra =
    ((Matrix2<f64>, Vector2<f64>), (Matrix3<f64>, Vector3<f64>), (Matrix4<f64>, Vector4<f64>));

#[qfunction]
fn spectra(a: Matrix4<f64>, _table: &[f64]) -> Spectra {
    let small = SymmetricEigen::new(a.fixed_view::<2, 2>(0, 0).into_owned());
    let middle = a.fixed_view::<3, 3>(1, 1).symmetric_eigen();
    let SymmetricEigen { eigenvectors, eigenvalues } = a.symmetric_eigen();
    (
        (small.eigenvectors, small.eigenvalues),
        (middle.eigenvectors, middle.eigenvalues),
        (eigenvectors, eigenvalues),
    )
}

#[test]
fn symmetric_eigen_has_nalgebras_order_and_signs() {
    let case = case!(spectra: Matrix4<f64> => Spectra);
    let special =
        [0.0, 1.0, 1e-200, 1e200].map(|x| Matrix4::from_diagonal_element(x).as_slice().to_vec());
    case.agrees_at(&case.points(3000), 0.0).agrees_at(&special, 0.0);
    case.is_differentiable_at(&case.smooth_points(2), 1);
}

type Singular<const N: usize> = ([nalgebra::SMatrix<f64, N, N>; 4], nalgebra::SVector<f64, N>);

#[qfunction]
fn planar_svd(a: Matrix2<f64>, _table: &[f64]) -> Singular<2> {
    let svd = a.svd(true, true);
    let (stretch, rotation) = a.polar();
    ([svd.u.unwrap(), svd.v_t.unwrap(), stretch, rotation], svd.singular_values)
}

#[qfunction]
fn spatial_svd(a: Matrix3<f64>, _table: &[f64]) -> Singular<3> {
    let svd = a.svd(true, true);
    (
        [svd.u.unwrap(), svd.v_t.unwrap(), a.polar().0, svd.pseudo_inverse(0.1).unwrap()],
        a.singular_values(),
    )
}

#[test]
fn svd_has_nalgebras_order_and_signs() {
    for case in [
        case!(planar_svd: Matrix2<f64> => Singular<2>),
        case!(spatial_svd: Matrix3<f64> => Singular<3>),
    ] {
        case.agrees_at(&case.points(2000), 0.0).is_differentiable_at(&case.smooth_points(2), 2);
    }
}

/// Hencky's strain in two ways, the rotation, and an energy of the stretches.
#[qfunction]
fn at_rest(f: Matrix3<f64>, _table: &[f64]) -> ([Matrix3<f64>; 3], f64) {
    let mut eigen = (f * f.transpose()).symmetric_eigen();
    eigen.eigenvalues.apply(|x| *x = 0.5 * x.ln());
    let svd = f.svd(true, true);
    let u = svd.u.unwrap();
    let strain = u * Matrix3::from_diagonal(&svd.singular_values.map(f64::ln)) * u.transpose();
    (
        [eigen.recompose(), strain, u * svd.v_t.unwrap()],
        f.singular_values().map(|x| x.powi(3)).sum(),
    )
}

#[test]
fn smooth_functions_have_derivatives_where_values_meet() {
    let case = case!(at_rest: Matrix3<f64> => ([Matrix3<f64>; 3], f64));
    let [_, slope, _] = case.expansion(Matrix3::identity().as_slice());
    let change = Matrix3::from_vec(direction(9, 1.0));
    let strain = change.symmetric_part();
    for (found, expected) in slope.chunks_exact(9).zip([strain, strain, change - strain]) {
        assert!((Matrix3::from_column_slice(found) - expected).amax() < 1e-7, "{found:?}");
    }
    assert!((slope[27] - 3.0 * change.trace()).abs() < 1e-14);
    case.is_differentiable_at(&[vec![0.0, 2.0, 0.0, -0.5, 0.0, 0.0, 0.0, 0.0, 2.0]], 1);
}

#[qfunction]
fn greatest_stretch(f: Matrix3<f64>, _table: &[f64]) -> f64 {
    f.singular_values()[0]
}

#[test]
fn a_derivative_that_does_not_exist_is_refused() {
    let rank_one = Matrix3::from_diagonal(&Vector3::new(2.0, 0.0, 0.0));
    let slope =
        traced!(spatial_svd: Matrix3<f64> => Singular<3>).unwrap().jacobian(&["x"]).unwrap();
    let error = evaluate(&slope, &rank_one.as_slice().repeat(2)).unwrap_err();
    assert!(error.contains("`svd`") && error.contains("no derivative"), "{error}");
    case!(greatest_stretch: Matrix3<f64> => f64)
        .is_differentiable_at(&[rank_one.as_slice().to_vec()], 1);
}

#[qfunction]
fn exponential(a: Matrix3<f64>, _table: &[f64]) -> Matrix3<f64> {
    a.exp()
}

#[test]
fn the_exponential_agrees_at_any_size() {
    let case = case!(exponential: Matrix3<f64> => Matrix3<f64>);
    let mut points = case.smooth_points(2);
    points.extend([vec![0.0; 9], vec![0.0, 0.0, 0.0, 5.0, 0.0, 0.0, 1.0, 7.0, 0.0]]);
    case.agrees_at(&case.points(200), 1e-13).is_differentiable_at(&points, 2);

    // A stiff decay, and a coupling in other units.
    let found =
        evaluate(&case.function, &[-60.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1e8, -1.0]).unwrap();
    for (i, expected) in [(0, (-60.0_f64).exp()), (4, 1.0_f64.exp()), (7, 1e8 * 1.0_f64.sinh())] {
        assert!((found[i] / expected - 1.0).abs() < 1e-13, "{found:?}");
    }
}
