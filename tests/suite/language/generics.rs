//! Traits and type parameters.

use std::marker::PhantomData;
use std::ops::{Add, Mul};

use quadrille::field::{Data, State, Stored, Value, VectorGrad};
use quadrille::nalgebra::{Matrix2, Vector2};
use quadrille::{Backend, Pointwise, Vector, qfunction};

use super::{agree_with_plain_rust, evaluate};
use crate::harness::Outcome;
// By name, as another crate would.
use laws::{Cubic, Law, Linear};

#[qfunction]
use laws::Contract;

mod laws {
    use quadrille::nalgebra::SMatrix;
    use quadrille::qfunction;

    #[qfunction]
    pub trait Law {
        const SAFETY: f64 = 1.5;

        fn stress(&self, strain: f64) -> f64;

        fn secant(&self, strain: f64) -> f64 {
            if strain.abs() < 0.1 { Self::SAFETY } else { self.stress(strain) / strain }
        }

        fn entrywise<const D: usize>(&self, strain: &SMatrix<f64, D, D>) -> SMatrix<f64, D, D> {
            strain.map(|entry| self.stress(entry))
        }

        fn twice(&self, function: impl Fn(f64) -> f64) -> f64 {
            function(self.stress(1.0)) * 2.0
        }
    }

    #[qfunction]
    #[derive(Clone, Copy)]
    pub struct Linear {
        pub modulus: f64,
    }

    #[qfunction]
    impl Law for Linear {
        fn stress(&self, strain: f64) -> f64 {
            self.modulus * strain
        }

        fn secant(&self, _: f64) -> f64 {
            self.modulus
        }
    }

    #[qfunction]
    #[derive(Clone, Copy)]
    pub struct Cubic(pub f64, pub f64);

    #[qfunction]
    impl Law for Cubic {
        const SAFETY: f64 = 3.0;

        fn stress(&self, strain: f64) -> f64 {
            let square = strain * strain;
            strain * (self.0 + self.1 * square)
        }
    }

    /// Methods for a type of the library, and a trait with parameters of its own.
    #[qfunction]
    pub trait Contract<T, const D: usize> {
        fn contract(self, other: T) -> f64;
    }

    #[qfunction]
    impl<const D: usize> Contract<f64, D> for SMatrix<f64, D, D> {
        fn contract(self, other: f64) -> f64 {
            self.trace() * other
        }
    }
}

/// Two laws side by side.
#[qfunction]
#[derive(Clone, Copy)]
struct Parallel<A, B> {
    first: A,
    second: B,
}

#[qfunction]
impl<A: Law, B> Law for Parallel<A, B>
where
    B: Law,
{
    fn stress(&self, strain: f64) -> f64 {
        let Self { first, second } = self;
        first.stress(strain) + B::SAFETY * B::stress(second, strain)
    }
}

#[qfunction]
impl<A: Law + Copy, B: Law + Copy> Parallel<A, B> {
    fn new(first: A, second: B) -> Self {
        Self { first, second }
    }

    fn swapped(&self) -> Parallel<B, A> {
        Parallel { first: self.second, second: self.first }
    }

    fn with<C: Law>(self, third: C) -> Parallel<Self, C> {
        Parallel { first: self, second: third }
    }
}

/// This hides the trait's method, however it is called.
#[qfunction]
impl laws::Cubic {
    fn twice(&self, function: impl Fn(f64) -> f64) -> f64 {
        function(self.0) - 7.0
    }
}

#[qfunction]
fn hidden(u: Value, cubic: &Cubic) -> Value {
    Value(cubic.twice(|x| x * u.0) * Cubic::twice(cubic, |x| x + u.0))
}

const LINEAR: Linear = Linear { modulus: 3.0 };
const CUBIC: Cubic = Cubic(2.0, 0.5);

#[qfunction]
fn solid<L: Law, const D: usize>(u: VectorGrad<D, D>, law: &L) -> VectorGrad<D, D> {
    VectorGrad(law.entrywise(&u) * law.secant(u.trace()) * law.twice(|x| x + L::SAFETY))
}

#[qfunction]
fn secant_of(law: &impl Law, strain: f64) -> f64 {
    law.secant(strain) + stress_of(law, strain)
}

#[qfunction]
fn stress_of<L>(law: &L, strain: f64) -> f64
where
    L: Law,
{
    law.stress(strain)
}

#[qfunction]
fn anonymous(u: Value, law: &impl Law) -> Value {
    Value(secant_of(law, u.0))
}

/// Calls the methods of an imported trait on types that are known.
#[qfunction]
fn concrete(u: VectorGrad<2, 2>, cubic: &Cubic) -> Value {
    let both = Parallel::new(LINEAR, *cubic).swapped().with::<Cubic>(Cubic(u.m11, 1.0));
    let sum = cubic.secant(u.m12) + both.stress(u.m21) + LINEAR.entrywise(&u).norm();
    Value(sum + stress_of::<Linear>(&LINEAR, u.m22) + stress_of::<_>(&both, 0.5))
}

#[qfunction]
trait Hardening: Law {
    type History: Data + Copy + Default;

    fn fresh() -> Self::History {
        Default::default()
    }

    fn advance(&self, history: &mut Self::History, strain: f64) -> f64;

    fn soften(&mut self, _factor: f64) {}
}

#[qfunction]
#[derive(Clone, Copy, Default)]
struct Peak {
    strain: f64,
}

#[qfunction]
impl Hardening for Linear {
    type History = Peak;

    fn advance(&self, history: &mut Peak, strain: f64) -> f64 {
        *history = Self::History { strain: history.strain.max(strain) };
        self.stress(strain) / (1.0 + history.strain.abs())
    }

    fn soften(&mut self, factor: f64) {
        self.modulus *= factor;
    }
}

#[qfunction]
fn cycled<H: Hardening + Copy>(u: Value<[f64; 3]>, law: &H) -> (Value, Stored<H::History>) {
    let mut law = *law;
    let mut history = H::fresh();
    let mut sum = 0.0;
    for strain in u.0 {
        if strain > 1.0 {
            law.soften(0.5);
        }
        sum += law.advance(&mut history, strain);
    }
    (Value(sum), Stored(history))
}

#[qfunction]
fn remembering<H: Hardening>(u: Value, history: &mut State<H::History>, law: &H) -> Value {
    Value(law.advance(history, u.0))
}

/// A choice that holds no data.
#[qfunction]
trait Limiter {
    fn limit(ratio: f64) -> f64;
}

#[qfunction]
struct Minmod;

#[qfunction]
impl Limiter for Minmod {
    fn limit(ratio: f64) -> f64 {
        ratio.clamp(0.0, 1.0)
    }
}

#[qfunction]
struct Scheme<L>(f64, PhantomData<L>);

#[qfunction]
fn limited<L: Limiter>(u: Value) -> Value {
    let scheme = Scheme::<L>(2.0, PhantomData);
    Value(scheme.0 * L::limit(u.0))
}

#[qfunction]
fn blend<T: Add<Output = T> + Mul<f64, Output = T>>(a: T, b: T, share: f64) -> T {
    a * (1.0 - share) + b * share
}

#[qfunction]
fn greatest<T: PartialOrd + Copy>(values: &[T]) -> T {
    let mut best = values[0];
    for &value in values {
        if value > best {
            best = value;
        }
    }
    best
}

#[qfunction]
fn slope<F>(function: F, x: f64) -> f64
where
    F: Fn(f64) -> f64,
{
    function(x + 0.5) - function(x - 0.5)
}

#[qfunction]
fn bounded(a: Value<Vector2<f64>>, b: Value<Matrix2<f64>>) -> Value {
    let mixed = blend(a.0, b.0 * a.0, blend(a.x, 1.0, 0.25));
    let index = greatest(&[a.y as i32, 0]);
    Value(greatest(&[mixed.x, mixed.y]) + slope(|x| x.powi(3), b.0.contract(f64::from(index))))
}

agree_with_plain_rust! {
    a_default_method_calls_the_impls_own: solid::qfunction::<Cubic, 2>(), CUBIC;
    an_impl_overrides_a_default: solid::qfunction::<Linear, 3>(), LINEAR;
    laws_nest: solid::qfunction::<Parallel<Linear, Cubic>, 2>(), Parallel::new(LINEAR, CUBIC);
    an_argument_is_impl_trait: anonymous::qfunction::<Cubic>(), CUBIC;
    an_imported_traits_methods_are_found: concrete::qfunction(), CUBIC;
    a_field_holds_an_associated_type: cycled::qfunction::<Linear>(), LINEAR;
    a_type_parameter_needs_no_argument: limited::qfunction::<Minmod>();
    an_inherent_method_comes_first: hidden::qfunction(), CUBIC;
    bounds_give_operators_and_closures: bounded::qfunction();
}

/// One driver for every law, whose only bound is the user's trait.
fn load_twice<H: Hardening>(backend: &Backend, law: &H) -> Outcome<Vec<f64>> {
    let pointwise = Pointwise::new(backend, &remembering::qfunction::<H>()?)?;
    let mut history = Vector::zeros(backend, 1)?;
    let mut out = Vector::zeros(backend, 1)?;
    for strain in [3.0, 2.0] {
        let u = &Vector::from_slice(backend, &[strain])?;
        pointwise.apply(remembering::Vectors::<H> {
            u,
            history: &mut history,
            law,
            out: &mut out,
        })?;
    }
    Ok(out.to_vec()?)
}

fn host_code_is_generic_over_a_law(backend: &Backend) -> Outcome {
    assert_eq!(load_twice(backend, &LINEAR)?, [1.5]);
    Ok(())
}

on_every_backend!(host_code_is_generic_over_a_law);

#[test]
fn a_generic_law_has_the_ir_of_its_specialised_copy() -> Outcome {
    mod specialised {
        use super::{Cubic, VectorGrad, qfunction};

        #[qfunction]
        fn stress(law: &Cubic, strain: f64) -> f64 {
            let square = strain * strain;
            strain * (law.0 + law.1 * square)
        }

        #[qfunction]
        fn secant(law: &Cubic, strain: f64) -> f64 {
            if strain.abs() < 0.1 { 3.0 } else { stress(law, strain) / strain }
        }

        #[qfunction]
        pub fn solid(u: VectorGrad<3, 3>, law: &Cubic) -> VectorGrad<3, 3> {
            let shifted = |x: f64| x + 3.0;
            VectorGrad(
                u.map(|entry| stress(law, entry))
                    * secant(law, u.trace())
                    * (shifted(stress(law, 1.0)) * 2.0),
            )
        }
    }
    let generic = solid::qfunction::<Cubic, 3>()?;
    let copy = specialised::solid::qfunction()?;
    assert_eq!(generic.ir().ok_or("no IR")?.to_string(), copy.ir().ok_or("no IR")?.to_string());
    Ok(())
}

#[test]
fn derivatives_flow_through_a_trait() -> Outcome {
    // The secant and the stress are 2 + u²/2 and 2u + u³/2, whose slopes at 2 add up to 10.
    let jacobian = anonymous::qfunction::<Cubic>()?.jacobian(&["u"])?;
    assert_eq!(evaluate(&jacobian, &[&CUBIC], &[2.0, 1.0])?, [10.0]);
    Ok(())
}
