//! Meshes, function spaces, solvers and output for Quadrille.
