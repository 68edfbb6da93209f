//! Structs, enums, operators, integers, matrices and complex numbers.

use std::ops::{Add, AddAssign, Mul, Neg};

use quadrille::field::{Grad, Stored, Value, VectorGrad};
use quadrille::nalgebra::{Matrix2, Matrix3, Matrix4, SMatrix, SVector, Vector2, Vector3};
use quadrille::qfunction;
use quadrille::tensor::{self, Complex, Sym};

use gas::{Primitive, Wall, sound_speed};

mod gas {
    use quadrille::nalgebra::SVector;
    use quadrille::qfunction;

    #[qfunction]
    #[derive(Clone, Copy, PartialEq)]
    pub enum Wall {
        Slip = 2,
        Fixed = -1,
        Open = 7,
    }

    #[qfunction]
    impl Wall {
        pub fn is_closed(self) -> bool {
            matches!(self, Self::Slip | Self::Fixed)
        }
    }

    #[qfunction]
    #[derive(Clone, Copy)]
    pub struct Primitive<const D: usize> {
        pub density: f64,
        pub velocity: SVector<f64, D>,
    }

    #[qfunction]
    impl<const D: usize> Primitive<D> {
        const FLOOR: f64 = 0.25;

        pub fn new(density: f64, velocity: SVector<f64, D>) -> Self {
            Self { density: density.abs().max(Self::FLOOR), velocity }
        }

        pub fn energy(&self) -> f64 {
            0.5 * self.density * self.velocity.norm_squared()
        }

        pub fn meet(&mut self, wall: Wall) {
            let Self { velocity, .. } = self;
            match wall {
                Wall::Slip => velocity[0] = 0.0,
                Wall::Fixed => *velocity = SVector::zeros(),
                Wall::Open => {}
            }
        }
    }

    #[qfunction]
    pub fn sound_speed<const D: usize>(&Primitive { density, .. }: &Primitive<D>) -> f64 {
        (1.4 / density).sqrt()
    }
}

#[qfunction]
fn boundary<const D: usize>(
    (Value(u), Grad(g)): (Value, Grad<D>),
) -> Stored<(Primitive<D>, Wall, f64)> {
    const WALLS: [Wall; 3] = [Wall::Slip, Wall::Fixed, Wall::Open];
    let wall = WALLS[(u.abs() * 1.49) as usize];
    let mut state = Primitive::new(u, g);
    let calm = Primitive { density: 1.0, ..state };
    state.meet(wall);
    let chosen = if wall.is_closed() && wall != Wall::Fixed { &calm } else { &state };
    Stored((state, wall, chosen.energy() + sound_speed(chosen) + wall as i32 as f64))
}

/// Deliberately not `Copy`.
#[qfunction]
#[derive(Clone, Default)]
struct Dual(f64, f64);

#[qfunction]
impl Add for Dual {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[qfunction]
impl Mul<&Dual> for &Dual {
    type Output = Dual;

    fn mul(self, other: &Dual) -> Self::Output {
        Dual(self.0 * other.0, self.0 * other.1 + self.1 * other.0)
    }
}

#[qfunction]
impl Mul<Dual> for f64 {
    type Output = Dual;

    fn mul(self, Dual(value, slope): Dual) -> Dual {
        Dual(self * value, self * slope)
    }
}

#[qfunction]
impl Neg for Dual {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[qfunction]
impl AddAssign<f64> for Dual {
    fn add_assign(&mut self, term: f64) {
        self.0 += term;
    }
}

#[qfunction]
impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self(value, 1.0)
    }
}

#[qfunction]
fn operators(x: Value) -> Stored<Dual> {
    let (variable, mut sum) = (Dual::from(x.0), Dual::default());
    while sum.0.abs() < 3.0 {
        sum = -(0.5 * (&sum * &variable)) + x.0.abs().into();
        sum += 3.1 * f64::from(sum.1 > 0.0) + 0.5 * sum.0.signum();
    }
    Stored(sum)
}

#[qfunction]
fn integers(x: Stored<[f64; 2]>) -> Stored<[f64; 12]> {
    let (a, b) = ((x[0] * 100.0) as i8, (x[1] * 200.0) as u8);
    let wide = (x[0] * 1e19) as u64;
    Stored([
        a.wrapping_mul(7).into(),
        f64::from(b.wrapping_add(200) >> 1),
        (i32::from(a) / (i32::from(b) + 1) + i32::from(a) % 5) as f64,
        (a.rem_euclid(6) + a.div_euclid(6)) as f64,
        (wide / 3 % 1000) as f64,
        f64::from(wide > 1 << 63),
        (!b ^ a as u8 & 0x3c) as f64,
        a.saturating_sub(100) as f64 + b.saturating_add(99) as f64,
        b.checked_sub(90).map_or(-1.0, f64::from),
        (a as i64 % 4).pow(u32::from(b % 5)) as f64,
        a.abs_diff(-5).min(b).clamp(3, 120) as f64,
        (x[0] * 0.6 + 2.0).powi(i32::from(a % 4)),
    ])
}

#[qfunction]
fn floats(x: Stored<[f64; 2]>) -> Stored<[f64; 16]> {
    let [a, b] = x.0;
    let (small, positive) = (a / 2.1, b.abs() + 0.1);
    Stored([
        a.cbrt() + positive.sqrt() + positive.powf(small) + a.powi(3) + positive.powi(-1),
        a.exp() + a.exp_m1() + a.exp2(),
        positive.ln() + positive.ln_1p() + positive.log2() + positive.log10() + positive.log(3.0),
        a.sin() + a.cos() + small.tan(),
        small.asin() + small.acos() + a.atan() + a.atan2(b),
        a.sinh() + a.cosh() + a.tanh(),
        a.asinh() + (positive + 1.0).acosh() + small.atanh(),
        a.hypot(b),
        a.signum() * a.abs().copysign(b),
        a.min(b) + 2.0 * f64::max(a, b),
        a.clamp(-0.5, 1.0),
        a.floor() + 2.0 * b.ceil() + 3.0 * a.round() + b.trunc() + a.fract(),
        a.mul_add(b, std::f64::consts::PI),
        a % 0.3 + b.rem_euclid(0.7),
        positive.recip() + a.to_radians(),
        f64::from(b.sqrt().is_nan() && a.is_finite() && a.is_sign_negative()),
    ])
}

#[qfunction]
fn matrices(
    u: VectorGrad<3, 3>,
    v: Stored<Vector3<f64>>,
) -> Stored<(Matrix3<f64>, Vector3<f64>, [f64; 4])> {
    let mut f = Matrix3::identity() + 0.15 * u.0;
    let inverse = f.try_inverse().expect("the cell is inverted");
    let mut normal = v.cross(&f.column(1)).normalize();
    normal.x += f.m23;
    f.set_row(usize::from(v.z > 0.0), &normal.transpose());
    f[(2, (v.y > 0.0) as usize)] -= 1.0;
    let outer = normal * v.transpose();
    let plane = f.fixed_view::<2, 2>(1, 1) * Vector2::new(1.0, v.x)
        + Matrix2::new(1.0, 2.0, 3.0, 4.0).row(0).transpose();
    let columns = Matrix3::from_columns(&[normal, Vector3::x(), Vector3::from([0.0, 1.0, v[2]])]);
    Stored((
        inverse.transpose() * outer / 2.0 - f.tr_mul(&columns) + Matrix3::from_diagonal(&normal),
        -(f * normal).component_mul(&v.map(f64::cos)),
        [f.determinant(), f.trace() + f.dot(&inverse), plane.norm() + f.amax(), f.iter().sum()],
    ))
}

#[qfunction]
fn larger(
    a: Stored<Matrix4<f64>>,
    b: Stored<SVector<f64, 4>>,
) -> Stored<(SVector<f64, 4>, Matrix4<f64>, f64)> {
    let a = a.0 + SMatrix::from_fn(|i, j| if (i + 1) % 4 == j { 9.0 } else { 0.0 });
    Stored((tensor::solve(&a, &b), a.try_inverse().unwrap(), a.determinant() / 5000.0))
}

#[qfunction]
fn symmetric(a: Stored<Sym<3>>, g: Grad<3>) -> Stored<(Sym<3>, Vector3<f64>, Vector3<f64>)> {
    let mut stress = 2.0 * a.deviator() - Sym::outer(&g) / 3.0;
    stress[(2, usize::from(g.x > 0.0))] += a.norm();
    stress += (a.0 + 9.0 * Sym::identity()).inverse();
    let eigen = a.eigen();
    Stored((stress + eigen.compose(&eigen.values.map(f64::sin)), a.0 * g.0, eigen.values))
}

#[qfunction]
fn waves(
    u: (Value<Complex<f64>>, Grad<2, Complex<f64>>),
) -> (Value<Complex<f64>>, Grad<2, Complex<f64>>) {
    let (Value(z), Grad(g)) = u;
    let k = Complex::new(2.0, 0.5) + z.conj() / (3.0 - z * 0.5) * Complex::i();
    let Complex { re, im } = k.sqrt() + (k * 0.1).exp() + z.ln() + z.powf(1.5) + z.sin() * k.inv();
    (Value(Complex::from_polar(re, im) + g.dotc(&g) + g.norm()), Grad(g * k - g / z))
}

#[qfunction]
fn interpolate(table: &[f64], x: f64, between: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let position = x.clamp(0.0, (table.len() - 1) as f64);
    let cell = (position as usize).min(table.len() - 2);
    between(table[cell], table[cell + 1], position - cell as f64)
}

#[qfunction]
struct Layer {
    wall: Wall,
    curve: Vec<f64>,
}

#[qfunction]
struct Model {
    layers: Vec<Layer>,
    offset: Option<f64>,
    doubles: bool,
}

#[qfunction]
fn tables(x: Stored<[f64; 2]>, model: &Model, other: &Vec<f64>) -> Stored<[f64; 4]> {
    const FIXED: &[f64] = &[1.0, 4.0, 9.0];
    let linear = |a: f64, b: f64, t: f64| a + t * (b - a);
    let layer = &model.layers[usize::from(x[0] > 0.0)];
    let curve = if x[1] > 1.0 { other } else { &layer.curve };
    let mut total = model.offset.unwrap_or(0.0);
    for Layer { wall, curve } in &model.layers {
        if wall.is_closed() {
            total += curve.iter().sum::<f64>() * x[1];
        }
    }
    Stored([
        interpolate(curve, x[1] + 1.0, linear),
        interpolate(FIXED, x[0] + 1.0, linear) + interpolate(&x.0, 0.5, |a, b, _| a.abs() * b),
        if model.doubles { 2.0 * total } else { total },
        curve.get((x[0] + 2.0) as usize).copied().unwrap_or(-1.0),
    ])
}

fn model() -> Model {
    let layers = vec![
        Layer { wall: Wall::Open, curve: vec![1.0, 2.0] },
        Layer { wall: Wall::Slip, curve: vec![0.5, -1.0, 3.0, 4.0] },
    ];
    Model { layers, offset: Some(0.25), doubles: true }
}

super::agree_with_plain_rust! {
    structs_and_enums_have_methods_in_other_modules: boundary::qfunction::<3>();
    operators_can_be_overloaded: operators::qfunction();
    integers_wrap_saturate_and_convert: integers::qfunction();
    floats_have_their_methods: floats::qfunction();
    small_matrices_work_as_in_nalgebra: matrices::qfunction();
    larger_matrices_are_solved_and_inverted: larger::qfunction();
    symmetric_matrices_are_packed_and_decomposed: symmetric::qfunction();
    complex_numbers_work_in_fields_and_vectors: waves::qfunction();
    parameters_hold_nested_tables: tables::qfunction(), model(), vec![7.0, 8.0, 6.0];
}
