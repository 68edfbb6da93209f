//! Quadrille's gallery of QFunctions.
