//! The choice of quadrature for every shape of a mesh at once.

use quadrille_core::{Cell, Quadrature};

use crate::Mesh;

/// Which quadrature rule a space uses on each shape of cell and face.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Integration {
    /// The default for elements of order p: p + 2 Gauss points per direction on tensor cells. On
    /// simplices the rule is exact to degree 2p + 2(g − 1), and on prisms to 2p + 2g, where g is
    /// the mesh's geometric order.
    ForOrder(usize),
    /// This many Gauss points per direction, and on other cells a rule of the same degree.
    Gauss(usize),
    /// This many Gauss-Lobatto points per direction, on tensor cells only. With p + 1 they are the
    /// nodes of an H¹ space of order p, whose mass matrix is then diagonal.
    Lobatto(usize),
    /// A rule that is exact to this degree.
    ExactTo(usize),
}

impl Integration {
    /// The rule on a cell of `mesh`, or on a face.
    pub(crate) fn rule(self, mesh: &Mesh, cell: Cell) -> quadrille_core::Result<Quadrature> {
        match self {
            Self::ForOrder(order) if cell.is_tensor() => {
                Quadrature::gauss(cell, order.saturating_add(2))
            }
            Self::ForOrder(order) => {
                let geometric = mesh.blocks().iter().map(|block| block.order()).max().unwrap_or(1);
                let jacobian = geometric - usize::from(cell != Cell::Prism);
                Quadrature::exact_to(cell, order.saturating_add(jacobian).saturating_mul(2))
            }
            Self::Gauss(n) if cell.is_tensor() || n == 0 => Quadrature::gauss(cell, n),
            Self::Gauss(n) => Quadrature::exact_to(cell, n.saturating_mul(2) - 1),
            Self::Lobatto(n) => Quadrature::lobatto(cell, n),
            Self::ExactTo(degree) => Quadrature::exact_to(cell, degree),
        }
    }
}
