//! Hodgkin and Huxley's membrane of the squid's axon, in mV, ms, mS/cm² and µA/cm².

use quadrille_core::field::{State, Value};
use quadrille_core::qfunction;

/// The open fraction of each kind of gate.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gates {
    /// Sodium activation.
    pub m: f64,
    /// Sodium inactivation.
    pub h: f64,
    /// Potassium activation.
    pub n: f64,
}

/// A kind of ion channel.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    /// Its conductance with all gates open.
    pub conductance: f64,
    /// The voltage at which it carries no current.
    pub reversal: f64,
}

/// The channels of a membrane.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Membrane {
    /// Gated by `m³h`.
    pub sodium: Channel,
    /// Gated by `n⁴`.
    pub potassium: Channel,
    /// Always open.
    pub leak: Channel,
}

#[qfunction]
impl Membrane {
    /// A membrane with these channels.
    pub const fn new(sodium: Channel, potassium: Channel, leak: Channel) -> Self {
        Self { sodium, potassium, leak }
    }
}

impl Membrane {
    /// The squid's, which rests at −65 mV.
    pub const SQUID: Self = Self {
        sodium: Channel { conductance: 120.0, reversal: 50.0 },
        potassium: Channel { conductance: 36.0, reversal: -77.0 },
        leak: Channel { conductance: 0.3, reversal: -54.4 },
    };
}

/// Takes a backward Euler step of the gates at the new `voltage`, and gives the outward ionic
/// current as the term `∫ v I`. Its derivative includes the gates' response within the step.
#[qfunction]
pub fn hodgkin_huxley(
    voltage: Value,
    gates: &mut State<Gates>,
    membrane: &Membrane,
    time_step: &f64,
) -> Value {
    let decay = |from: f64, scale: f64| (-(voltage.0 - from) / scale).exp();
    let ramp = |from: f64| bernoulli(-(voltage.0 - from) / 10.0);
    let step = |open: f64, opening: f64, closing: f64| {
        (open + *time_step * opening) / (1.0 + *time_step * (opening + closing))
    };
    let m = step(gates.m, ramp(-40.0), 4.0 * decay(-65.0, 18.0));
    let h = step(gates.h, 0.07 * decay(-65.0, 20.0), 1.0 / (1.0 + decay(-35.0, 10.0)));
    let n = step(gates.n, 0.1 * ramp(-55.0), 0.125 * decay(-65.0, 80.0));
    gates.0 = Gates { m, h, n };

    let current = |channel: Channel| channel.conductance * (voltage.0 - channel.reversal);
    let gated = m.powi(3) * h * current(membrane.sodium) + n.powi(4) * current(membrane.potassium);
    Value(gated + current(membrane.leak))
}

/// `x / (exp(x) − 1)`. Near 0 it is a series, so that its derivative is right there too.
#[qfunction]
fn bernoulli(x: f64) -> f64 {
    if x.abs() < 1e-2 { 1.0 - x * (0.5 - x * (1.0 / 12.0 - x * x / 720.0)) } else { x / x.exp_m1() }
}
