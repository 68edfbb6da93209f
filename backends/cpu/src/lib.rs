//! Quadrille's CPU backends. Linking this crate registers them.

mod reference;
