//! The qfunction attribute of Quadrille.
