//! Where the time of a run goes.

use std::time::Instant;

use serde_json::{Value, json};

pub struct Stopwatch {
    last: Instant,
    laps: Vec<(&'static str, f64)>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last: Instant::now(), laps: Vec::new() }
    }

    /// Gives the time since the last lap to a phase.
    pub fn lap(&mut self, phase: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        self.laps.push((phase, (self.last - start).as_secs_f64()));
    }

    pub fn total(&self) -> f64 {
        self.laps.iter().map(|lap| lap.1).sum()
    }

    pub fn to_json(&self) -> Value {
        self.laps.iter().map(|&(phase, seconds)| (phase, json!(seconds))).collect()
    }
}

impl std::fmt::Display for Stopwatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let laps: Vec<_> =
            self.laps.iter().map(|(phase, time)| format!("{phase} {time:.3}")).collect();
        write!(f, "{:.3} ({})", self.total(), laps.join(", "))
    }
}
