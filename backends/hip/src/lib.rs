//! Quadrille's HIP driver.
