//! Quadrille's CUDA driver.
