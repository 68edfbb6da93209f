//! Points and rotations.

use nalgebra::{
    Matrix3, Point2, Point3, Quaternion, Rotation2, Rotation3, Unit, UnitQuaternion, Vector3, point,
};

use crate::case::*;

type Vectors = [Vector3<f64>; 3];
type Placed =
    (Point3<f64>, Point2<f64>, Rotation3<f64>, UnitQuaternion<f64>, [Vector3<f64>; 4], [f64; 4]);

#[qfunction]
fn placed([a, b, c]: Vectors, _table: &[f64]) -> Placed {
    let axis = Unit::new_normalize(a);
    let r = Rotation3::from_axis_angle(&axis, b.x) * Rotation3::from_euler_angles(c.x, c.y, c.z);
    let q = UnitQuaternion::from_rotation_matrix(&r)
        * UnitQuaternion::from_axis_angle(&Vector3::z_axis(), b.y);
    let other = UnitQuaternion::from_quaternion(Quaternion::new(a.x, b.y, c.z, 1.0));
    let mut p = Point3::from(b) + (point![1.0, a.y, 2.0] - Point3::origin());
    p.z -= axis.dot(&c);
    let planar = Rotation2::new(a.z) / Rotation2::rotation_between(&b.xy(), &c.xy());
    let (roll, pitch, yaw) = q.euler_angles();
    (
        q * (r.inverse() * p),
        planar * Point2::new(p.x, p[1]),
        r * Rotation3::rotation_between(&a, &b).unwrap().powf(0.5),
        q.slerp(&other, 0.3) * UnitQuaternion::from_euler_angles(a.x, a.y, a.z),
        [
            r.scaled_axis(),
            q.scaled_axis(),
            Vector3::new(roll, pitch, yaw),
            q.inverse_transform_vector(&c),
        ],
        [r.angle(), q.angle_to(&other), planar.angle(), q.w + r[(0, 1)]],
    )
}

#[test]
fn points_and_rotations_agree() {
    let case = case!(placed: Vectors => Placed);
    case.agrees_at(&case.smooth_points(200), 1e-12).is_differentiable_at(&case.smooth_points(3), 1);
}

type Turned = ([Matrix3<f64>; 4], [Vector3<f64>; 2]);

#[qfunction]
fn turned(v: Vector3<f64>, _table: &[f64]) -> Turned {
    let r = Rotation3::new(v);
    let q = UnitQuaternion::from_scaled_axis(v);
    let about_x = Rotation3::from_axis_angle(&Vector3::x_axis(), v.y);
    let between = UnitQuaternion::rotation_between(&Vector3::z(), &(Vector3::z() + v)).unwrap();
    let halfway = UnitQuaternion::identity().slerp(&q, 0.5).to_rotation_matrix();
    (
        [r.into_inner(), *about_x.matrix(), between.into(), halfway.into()],
        [q.scaled_axis(), r.scaled_axis()],
    )
}

#[test]
fn rotations_are_smooth_at_the_identity() {
    let case = case!(turned: Vector3<f64> => Turned);
    let points =
        [vec![0.0; 3], vec![0.02, -0.05, 0.01], vec![0.5, 0.1, -0.7], vec![1.5, -1.4, 0.9]];
    case.agrees_at(&points, 1e-13).is_differentiable_at(&points[1..], 2);

    // At rest, `R = I + K + K² / 2`, and each logarithm undoes its exponential.
    let [_, slope, curvature] = case.expansion(&[0.0; 3]);
    let [first, second] = [1.0, 2.0].map(|frequency| Vector3::from_vec(direction(3, frequency)));
    let product = first.cross_matrix() * second.cross_matrix();
    let error = |found: &[f64], expected: &[f64]| {
        found.iter().zip(expected).map(|(a, b)| (a - b).abs()).sum::<f64>()
    };
    assert!(error(&slope, first.cross_matrix().as_slice()) < 1e-15);
    assert!(error(&curvature, product.symmetric_part().as_slice()) < 1e-15);
    assert!(error(&slope[9..], (Vector3::x() * first.y).cross_matrix().as_slice()) < 1e-15);
    assert!(error(&slope[18..], Vector3::z().cross(&first).cross_matrix().as_slice()) < 1e-15);
    assert!(error(&slope[27..], (first / 2.0).cross_matrix().as_slice()) < 1e-15);
    assert!(error(&slope[36..], &direction(3, 1.0).repeat(2)) < 2e-15);
    assert!(error(&curvature[36..], &[0.0; 6]) < 1e-15);
}
