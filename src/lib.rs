//! High-order finite elements on every CPU core, or in fused GPU kernels.
