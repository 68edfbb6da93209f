//! Numbers that look random, and are the same on every run.

pub(crate) use quadrille_core::noise;
