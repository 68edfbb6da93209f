//! A function of one value and a table, as plain Rust and as IR.

use std::panic::catch_unwind;

use quadrille_ir::{Evaluator, Parameters};
use quadrille_language::__private::Data;
use quadrille_language::field::{flatten, unflatten};
pub use quadrille_language::qfunction;
use quadrille_language::{ParameterSource, QFunction};
pub use quadrille_tensor::__private::prelude::*;

/// The table that every function is given.
pub const TABLE: [f64; 7] = [-1.5, -0.75, -0.25, 0.0, 0.5, 1.25, 1.75];

/// The `QFunction` of a helper. The macro makes one only for crates that have operators.
macro_rules! traced {
    ($function:ident: $X:ty => $Y:ty) => {{
        use quadrille_language::__private::{Definition, Parameters, Ports, Prepared, Traceable};
        use quadrille_language::field::Stored;

        struct Instance;

        impl Definition for Instance {
            const NAME: &'static str = stringify!($function);

            fn trace(ports: &mut Ports) {
                let x = ports.input::<Stored<$X>>("x");
                let table = Vec::<f64>::parameter(ports, "table");
                ports.result::<Stored<$Y>>("out");
                let out = Stored::traced_tuple($function::Twin::call(x.0, &table));
                ports.output::<Stored<$Y>>("out", out);
            }

            fn prepare(_: &[&Parameters]) -> Prepared<'static> {
                unreachable!("only the IR is run")
            }
        }

        quadrille_language::__private::qfunction::<Instance>()
    }};
}

macro_rules! case {
    ($function:ident: $X:ty => $Y:ty) => {
        Case::new(traced!($function: $X => $Y).unwrap(), $function)
    };
}

type Plain = Box<dyn Fn(&[f64]) -> Option<Vec<f64>>>;

pub struct Case {
    pub function: QFunction,
    /// Gives `None` for a panic.
    plain: Plain,
}

impl Case {
    pub fn new<X: Data + Copy, Y: Data>(function: QFunction, plain: fn(X, &[f64]) -> Y) -> Self {
        let plain = move |x: &[f64]| {
            catch_unwind(|| flatten(&[plain(unflatten(x).unwrap()[0], &TABLE)])).ok()
        };
        Self { function, plain: Box::new(plain) }
    }

    /// Seeded points. In every other one the numbers are halves, so that ties and zeros are common.
    pub fn points(&self, count: usize) -> Vec<Vec<f64>> {
        let mut rng = fastrand::Rng::with_seed(7);
        let size = self.function.arguments()[0].scalars();
        let mut number = |is_coarse: bool| {
            if is_coarse { f64::from(rng.i32(-3..=3)) / 2.0 } else { 4.0 * rng.f64() - 2.0 }
        };
        (0..count).map(|point| (0..size).map(|_| number(point % 2 == 1)).collect()).collect()
    }

    /// Points with no ties.
    pub fn smooth_points(&self, count: usize) -> Vec<Vec<f64>> {
        self.points(2 * count).into_iter().step_by(2).collect()
    }

    /// Both copies fail at the same points, and elsewhere agree to `tolerance` of each result or of 1.
    #[track_caller]
    pub fn agrees_at(&self, points: &[Vec<f64>], tolerance: f64) -> &Self {
        self.function.ir().unwrap().validate().unwrap();
        let mut passing = 0;
        for x in points {
            let expected = (self.plain)(x);
            let found = evaluate(&self.function, x);
            assert_eq!(found.is_ok(), expected.is_some(), "{found:?} at {x:?}");
            passing += usize::from(found.is_ok());
            for (i, (a, b)) in found.iter().flatten().zip(expected.iter().flatten()).enumerate() {
                let is_near = (a - b).abs() <= tolerance * b.abs().max(1.0);
                assert!(
                    is_near || a == b || a.is_nan() && b.is_nan(),
                    "result {i} is {a}, not {b}, at {x:?}"
                );
            }
        }
        assert!(4 * passing > points.len(), "too many points fail");
        self
    }

    #[track_caller]
    pub fn agrees_exactly(&self) -> &Self {
        self.agrees_at(&self.points(300), 0.0)
    }

    /// The derivatives up to `order` agree with differences.
    #[track_caller]
    pub fn is_differentiable_at(&self, points: &[Vec<f64>], order: usize) -> &Self {
        let table = TABLE.to_vec();
        let slope = self.function.jacobian(&["x"]).unwrap();
        for x in points {
            let check = |function: &QFunction, inputs: &[&[f64]]| {
                if let Err(error) = function.check_derivatives(&["x"], inputs, &[&table]) {
                    panic!("{error}, at {x:?}");
                }
            };
            check(&self.function, &[x]);
            if order > 1 {
                check(&slope, &[x, &direction(x.len(), 1.0)]);
            }
        }
        self
    }

    /// The value, and the first and the second derivative along two fixed directions.
    pub fn expansion(&self, x: &[f64]) -> [Vec<f64>; 3] {
        let slope = self.function.jacobian(&["x"]).unwrap();
        let curvature = slope.jacobian(&["x"]).unwrap();
        let inputs = [x, &direction(x.len(), 1.0), &direction(x.len(), 2.0)].concat();
        let at = |function: &QFunction, count: usize| {
            evaluate(function, &inputs[..count * x.len()]).unwrap()
        };
        [at(&self.function, 1), at(&slope, 2), at(&curvature, 3)]
    }
}

pub fn direction(size: usize, frequency: f64) -> Vec<f64> {
    (0..size).map(|i| (frequency * i as f64 + 0.5).cos()).collect()
}

/// The results of the IR, or the message of its failure.
pub fn evaluate(function: &QFunction, inputs: &[f64]) -> Result<Vec<f64>, String> {
    let ir = function.ir().unwrap();
    let mut table = Parameters::default();
    ParameterSource::encode(&TABLE.to_vec(), &mut table).unwrap();
    let mut outputs = vec![0.0; ir.outputs().len()];
    match Evaluator::new(ir, &[&table]).run(inputs, &mut outputs) {
        Ok(()) => Ok(outputs),
        Err(quadrille_ir::Refusal::Status(status)) => {
            Err(ir.failures()[status as usize - 1].message.to_string())
        }
        Err(quadrille_ir::Refusal::Panic(failure)) => Err(failure.message.to_string()),
    }
}
