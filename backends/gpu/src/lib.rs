//! Quadrille's GPU backend, generic over a vendor's driver.
