//! Quadrille's GPU backend, generic over a vendor's driver.

pub mod codegen;
