//! nalgebra's views and everyday methods, and complex numbers.

use nalgebra::{
    Complex, Matrix2, Matrix3, Matrix4, Matrix6, RowVector3, Vector2, Vector3, Vector6, matrix,
    vector,
};

use crate::case::*;

type Pair = (Matrix3<f64>, Vector3<f64>);

#[qfunction]
fn views((a, v): Pair, _table: &[f64]) -> (Matrix3<f64>, Matrix4<f64>, Vector6<f64>) {
    let i = (v.x + 2.0) as usize;
    let mut m = a;
    m.column_mut(i % 3).copy_from(&v.zxy());
    if v.y > 0.0 {
        m.row_mut(1).scale_mut(v.z);
    }
    let mut block = m.fixed_view_mut::<2, 2>(i, i / 2);
    block += matrix![v.x, 1.0; 2.0, v.y];
    for _ in 0..i {
        block[(0, 1)] += block.trace();
    }
    for (k, mut column) in m.column_iter_mut().enumerate() {
        column *= v[k];
    }
    let mut large = Matrix2::new(1.0, v.x, v.y, 2.0).kronecker(&a.fixed_view::<2, 2>(1, 0));
    large.fixed_rows_mut::<1>(3).copy_from(&v.push(1.0).transpose());
    large.m14 = a.remove_row(i % 3).remove_column(0).determinant();
    large.fill_lower_triangle(0.5, 3);
    let mut voigt = Vector6::from_iterator(a.iter().copied().skip(2));
    voigt.fixed_rows_mut::<2>(4).add_scalar_mut(v.yx().perp(&vector![1.0, 3.0]));
    (m, large, Matrix6::from_diagonal(&voigt) * voigt.map(|x| x + voigt.b))
}

#[test]
fn views_agree() {
    case!(views: Pair => (Matrix3<f64>, Matrix4<f64>, Vector6<f64>)).agrees_exactly();
}

type Everyday = ([Matrix3<f64>; 4], [Vector3<f64>; 6], [f64; 6]);

#[qfunction]
fn everyday((a, v): Pair, _table: &[f64]) -> Everyday {
    let w: Vector3<f64> = a.column(0).into();
    let mut updated = a;
    updated.ger(0.5, &v, &w, 2.0);
    let mut sum = w;
    sum.axpy(v.x, &v, v.y);
    let rows: RowVector3<f64> = a.row_iter().map(|row| row * v.z).sum();
    (
        [
            a.pow(3) + a.pow((v.x + 2.0) as u32),
            v.cross_matrix(),
            updated,
            a.upper_triangle().sup(&a.transpose()),
        ],
        [
            v.lerp(&w, 0.25),
            sum,
            a.column_sum(),
            rows.transpose(),
            v.cap_magnitude(1.5),
            v.xy().insert_row(1, 4.0),
        ],
        [
            v.angle(&w),
            v.metric_distance(&w),
            v.lp_norm(3),
            a.variance(),
            v.argmax().1,
            (v.iamax() + 3 * w.imin()) as f64,
        ],
    )
}

#[test]
fn everyday_methods_agree() {
    let case = case!(everyday: Pair => Everyday);
    case.agrees_at(&case.points(300), 1e-15).is_differentiable_at(&case.smooth_points(2), 1);
}

#[qfunction]
fn bending(v: Vector2<f64>, _table: &[f64]) -> f64 {
    v.angle(&Vector2::x()).powi(2)
}

#[test]
fn a_squared_angle_is_smooth_between_parallel_vectors() {
    let [_, slope, curvature] = case!(bending: Vector2<f64> => f64).expansion(&[2.0, 0.0]);
    assert_eq!(slope, [0.0]);
    assert!((curvature[0] - 0.5 * direction(2, 1.0)[1] * direction(2, 2.0)[1]).abs() < 1e-15);
}

type Wave = Complex<f64>;

#[qfunction]
fn waves([z, w]: [Wave; 2], _table: &[f64]) -> [Wave; 23] {
    let small = Matrix2::new(z, w, Complex::i(), z * w);
    let large =
        Matrix4::from_fn(|i, j| z.powu(i as u32) + w.powi(j as i32 - 1) * f64::from(i == j));
    let middle = large.fixed_view::<3, 3>(0, 0).into_owned();
    [
        z.powi(3),
        z.powi(-2),
        z.powc(w),
        z.powf(w.re),
        z.expf(2.5),
        z.exp2(),
        z.log(3.0) + z.log2() + z.log10(),
        z.sqrt(),
        z.cbrt(),
        z.tan(),
        z.sinh(),
        z.cosh(),
        z.tanh(),
        z.asin(),
        z.acos(),
        z.atan(),
        z.asinh(),
        z.acosh(),
        z.atanh(),
        z.fdiv(w) * z.l1_norm(),
        small.determinant() + middle.determinant() + large.determinant(),
        small.try_inverse().unwrap()[(0, 1)] + middle.try_inverse().unwrap()[(2, 1)],
        large.lu().solve(&large.column(1)).unwrap()[1] + small.exp()[(1, 0)],
    ]
}

#[test]
fn complex_functions_agree() {
    let case = case!(waves: [Wave; 2] => [Wave; 23]);
    case.agrees_at(&case.smooth_points(100), 1e-12).is_differentiable_at(&case.smooth_points(2), 1);
    case.is_differentiable_at(&[vec![-0.0, 0.75, 0.0, 1.0]], 1);
}
