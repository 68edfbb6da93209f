//! How a quantity on the reference cell becomes a physical one.

use super::{Mapping, Quantity};

/// The map from a reference quantity q̂ to the physical q, where J is the Jacobian of the cell's map.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piola {
    /// q = q̂.
    None,
    /// q = J⁻ᵀ q̂.
    Covariant,
    /// q = J q̂ / det J.
    Contravariant,
    /// q = q̂ / det J.
    Density,
}

impl Mapping {
    /// How `quantity` of a function with this mapping is mapped, on a cell of `dimension`.
    #[doc(hidden)]
    pub fn piola(self, quantity: Quantity, dimension: usize) -> Piola {
        match (self, quantity) {
            (Self::Identity, Quantity::Value) => Piola::None,
            (Self::Covariant, Quantity::Value) | (_, Quantity::Gradient) => Piola::Covariant,
            (_, Quantity::Divergence) => Piola::Density,
            (_, Quantity::Curl) if dimension == 2 => Piola::Density,
            (_, Quantity::Value | Quantity::Curl) => Piola::Contravariant,
        }
    }
}
