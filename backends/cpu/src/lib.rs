//! Quadrille's CPU backends.
