//! Shape functions on a reference cell.

use std::fmt;
use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_size};

use super::lattice::{Spacing, check_inside, grid};
use super::modal::{Modal, vector_nodes};
use super::quadrature::require_tensor;
use super::{MAX_TABLE_ENTRIES, Mapping, Quantity, Tabulation, line};
use crate::Cell;

/// The shape functions of a finite element, with no quadrature and no mesh.
///
/// Every element is nodal. The coefficient of node i is the function's value at `nodes()[i]`, or
/// for a vector element the dot product of that value with `directions()[i]`. Scalar elements list
/// their nodes in lattice order, the first coordinate fastest.
///
/// Orders count so that the gradient takes Lagrange of order p into Nédélec of order p, the curl
/// takes that into Raviart-Thomas of order p, and the divergence that into discontinuous of order
/// p − 1. The largest order is 32 on tensor cells and 12 on the others.
///
/// ```
/// use quadrille_element::{Cell, Element, Quantity};
///
/// let linear = Element::lagrange(Cell::Line, 1)?;
/// let table = linear.tabulate(Quantity::Value, &[[0.25, 0.0, 0.0]])?;
/// assert_eq!(table.row(0, 0), [0.75, 0.25]);
/// # Ok::<(), quadrille_base::Error>(())
/// ```
#[derive(Clone)]
pub struct Element(Arc<Definition>);

struct Definition {
    family: Family,
    cell: Cell,
    order: usize,
    nodes: Vec<[f64; 3]>,
    directions: Vec<[f64; 3]>,
    shapes: Shapes,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Lagrange,
    Discontinuous,
    Nedelec,
    RaviartThomas,
}

enum Shapes {
    /// A block for each component of the value.
    Tensor(Vec<TensorProduct>),
    Modal(Modal),
}

/// Consecutive shape functions that are products of Lagrange polynomials on [0, 1].
pub(super) struct TensorProduct {
    pub first_node: usize,
    /// The nodes along each direction. Directions that the cell lacks hold one node at 0.
    pub lines: [Vec<f64>; 3],
}

impl Element {
    /// The largest order on `cell`.
    pub const fn max_order(cell: Cell) -> usize {
        if cell.is_tensor() { 32 } else { 12 }
    }

    /// Lagrange polynomials of `order` ≥ 1 on Gauss-Lobatto nodes, or on simplices and prisms on
    /// Isaac's recursive nodes, which are Gauss-Lobatto along the edges.
    pub fn lagrange(cell: Cell, order: usize) -> Result<Self> {
        Family::Lagrange.check(cell, order)?;
        refuse_pyramid(cell)?;
        Ok(Self::scalar(Family::Lagrange, cell, order, Spacing::Lobatto))
    }

    /// Lagrange polynomials of `order` ≥ 1 on equally spaced nodes, as in mesh files. On a pyramid
    /// the functions are rational.
    pub fn lagrange_equispaced(cell: Cell, order: usize) -> Result<Self> {
        Family::Lagrange.check(cell, order)?;
        Ok(Self::scalar(Family::Lagrange, cell, order, Spacing::Equal))
    }

    /// Products of the Lagrange polynomials on the given distinct points of [0, 1], in any order.
    pub fn lagrange_on(cell: Cell, nodes: &[f64]) -> Result<Self> {
        require_tensor(cell, "an element from one-dimensional nodes", "Basis::from_tables")?;
        checked_product("the number of nodes", &[nodes.len()], Self::max_order(cell) + 1)?;
        let padded: Vec<_> = nodes.iter().map(|&x| [x, 0.0, 0.0]).collect();
        check_inside(Cell::Line, &padded, "node")?;
        if nodes.is_empty() || !line::are_distinct(nodes) {
            return Err(Error::bad_element(format!(
                "an element needs one or more nodes, all distinct, not {nodes:?}"
            )));
        }
        Ok(Self::tensor(Family::Lagrange, cell, nodes.len() - 1, |_, _| nodes.to_vec()))
    }

    /// Polynomials of `order` ≥ 0 whose nodes all lie inside the cell: Gauss points on tensor cells.
    pub fn discontinuous(cell: Cell, order: usize) -> Result<Self> {
        Family::Discontinuous.check(cell, order)?;
        refuse_pyramid(cell)?;
        Ok(Self::scalar(Family::Discontinuous, cell, order, Spacing::Gauss))
    }

    /// Nédélec's H(curl) element of the first kind. Order 1 has one node on each edge.
    pub fn nedelec(cell: Cell, order: usize) -> Result<Self> {
        Self::vector(Family::Nedelec, cell, order)
    }

    /// The Raviart-Thomas H(div) element. Order 1 has one node on each face.
    pub fn raviart_thomas(cell: Cell, order: usize) -> Result<Self> {
        Self::vector(Family::RaviartThomas, cell, order)
    }

    /// The reference cell.
    pub fn cell(&self) -> Cell {
        self.0.cell
    }

    /// The highest degree: in each coordinate on tensor cells, in total on simplices.
    pub fn order(&self) -> usize {
        self.0.order
    }

    /// The number of nodes, which is that of shape functions.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.0.nodes.len()
    }

    /// How reference functions become physical ones.
    pub fn mapping(&self) -> Mapping {
        self.0.family.mapping()
    }

    /// The reference coordinates of the nodes, padded with zeros.
    pub fn nodes(&self) -> &[[f64; 3]] {
        &self.0.nodes
    }

    /// The reference vector along which each node reads a function. Empty for a scalar element.
    pub fn directions(&self) -> &[[f64; 3]] {
        &self.0.directions
    }

    /// A quantity of every shape function at any reference points.
    pub fn tabulate(&self, quantity: Quantity, points: &[[f64; 3]]) -> Result<Tabulation> {
        super::ensure_table_memory(self.table_len(quantity, points.len())?)?;
        Ok(match &self.0.shapes {
            Shapes::Modal(modal) => modal.tabulate(quantity, points),
            Shapes::Tensor(blocks) => self.tabulate_products(blocks, quantity, points),
        })
    }

    /// The matrix that takes this element's coefficients to those of the interpolant of `quantity`
    /// in `target`, as a table of one component whose points are the target's nodes.
    ///
    /// With [`Quantity::Value`] it transfers between orders. With a derivative and the next element
    /// of the sequence it is the discrete gradient, curl or divergence.
    pub fn interpolation(&self, quantity: Quantity, target: &Self) -> Result<Tabulation> {
        let components = self.components(quantity)?;
        let maps_as = match (quantity, components) {
            (Quantity::Value, _) => self.mapping(),
            (_, 1) => Mapping::Identity,
            (Quantity::Gradient, _) => Mapping::Covariant,
            _ => Mapping::Contravariant,
        };
        if target.cell() != self.cell() || target.mapping() != maps_as {
            return Err(Error::bad_element(format!(
                "the {quantity} of {self} cannot be interpolated in {target}; that takes an element \
                 on the same cell whose mapping is {maps_as:?}"
            )));
        }
        let wanted = target.components(Quantity::Value)?;
        ensure_size(
            format_args!("the size of the {quantity}"),
            components,
            "a node reads",
            wanted,
        )?;
        let table = self.tabulate(quantity, target.nodes())?;
        let mut matrix = Tabulation::zeros(1, target.len(), self.len());
        for node in 0..target.len() {
            let direction = target.directions().get(node).unwrap_or(&[1.0; 3]);
            let row = matrix.row_mut(0, node);
            for component in 0..components {
                for (sum, entry) in row.iter_mut().zip(table.row(component, node)) {
                    *sum += direction[component] * entry;
                }
            }
            line::round_to_integers(row);
        }
        Ok(matrix)
    }

    /// The number of entries in a quantity's table at some points, which must be within the limit.
    pub(super) fn table_len(&self, quantity: Quantity, points: usize) -> Result<usize> {
        let sizes = [self.components(quantity)?, points, self.len()];
        checked_product(format_args!("the size of a table of {self}"), &sizes, MAX_TABLE_ENTRIES)
    }

    /// The blocks of an element on a tensor cell.
    pub(super) fn blocks(&self) -> Option<&[TensorProduct]> {
        match &self.0.shapes {
            Shapes::Tensor(blocks) => Some(blocks),
            Shapes::Modal(_) => None,
        }
    }

    fn components(&self, quantity: Quantity) -> Result<usize> {
        self.mapping().components(quantity, self.cell().dimension()).ok_or_else(|| {
            let derivative = self.mapping().derivative();
            Error::bad_element(format!("{self} has a value and a {derivative}, but no {quantity}"))
        })
    }

    fn scalar(family: Family, cell: Cell, order: usize, spacing: Spacing) -> Self {
        if cell.is_tensor() {
            let nodes = spacing.line(order);
            return Self::tensor(family, cell, order, |_, _| nodes.clone());
        }
        Self::modal(family, cell, order, spacing.nodes(cell, order), Vec::new())
    }

    fn vector(family: Family, cell: Cell, order: usize) -> Result<Self> {
        family.check(cell, order)?;
        match cell {
            Cell::Triangle | Cell::Tetrahedron => {
                let (nodes, directions) =
                    vector_nodes(cell, order, family.mapping()).into_iter().unzip();
                Ok(Self::modal(family, cell, order, nodes, directions))
            }
            Cell::Quadrilateral | Cell::Hexahedron => {
                // A component has nodes at both ends of the directions in which it is continuous.
                let open = Spacing::Gauss.line(order - 1);
                let closed = Spacing::Lobatto.line(order);
                Ok(Self::tensor(family, cell, order, |component, direction| {
                    let jumps = (component == direction) == (family == Family::Nedelec);
                    if jumps { open.clone() } else { closed.clone() }
                }))
            }
            _ => Err(Error::bad_element(format!(
                "there is no {family} element on a {cell}; use triangles, quadrilaterals, \
                 tetrahedra or hexahedra"
            ))),
        }
    }

    /// The element whose component c has the nodes `line(c, d)` along direction d.
    fn tensor(
        family: Family,
        cell: Cell,
        order: usize,
        line: impl Fn(usize, usize) -> Vec<f64>,
    ) -> Self {
        let is_scalar = family.mapping() == Mapping::Identity;
        let mut nodes = Vec::new();
        let mut directions = Vec::new();
        let mut blocks = Vec::new();
        for component in 0..if is_scalar { 1 } else { cell.dimension() } {
            let lines = [0, 1, 2]
                .map(|d| if d < cell.dimension() { line(component, d) } else { vec![0.0] });
            let first_node = nodes.len();
            nodes.extend(grid(lines.each_ref().map(Vec::as_slice)));
            if !is_scalar {
                directions.resize(nodes.len(), [0, 1, 2].map(|d| f64::from(d == component)));
            }
            blocks.push(TensorProduct { first_node, lines });
        }
        let shapes = Shapes::Tensor(blocks);
        Self(Arc::new(Definition { family, cell, order, nodes, directions, shapes }))
    }

    fn modal(
        family: Family,
        cell: Cell,
        order: usize,
        nodes: Vec<[f64; 3]>,
        directions: Vec<[f64; 3]>,
    ) -> Self {
        let shapes = Shapes::Modal(Modal::new(cell, order, family.mapping(), &nodes, &directions));
        Self(Arc::new(Definition { family, cell, order, nodes, directions, shapes }))
    }

    fn tabulate_products(
        &self,
        blocks: &[TensorProduct],
        quantity: Quantity,
        points: &[[f64; 3]],
    ) -> Tabulation {
        let parts = quantity.parts(self.mapping(), self.cell().dimension());
        let mut table = Tabulation::zeros(parts.len(), points.len(), self.len());
        for (component, parts) in parts.iter().enumerate() {
            for (point, position) in points.iter().enumerate() {
                for part in parts {
                    let block = &blocks[part.component];
                    let factors = [0, 1, 2].map(|d| match part.derivative == Some(d) {
                        true => line::slopes(&block.lines[d], position[d]),
                        false => line::values(&block.lines[d], position[d]),
                    });
                    let row = &mut table.row_mut(component, point)[block.first_node..];
                    let products = grid(factors.each_ref().map(Vec::as_slice));
                    for (sum, [x, y, z]) in row.iter_mut().zip(products) {
                        *sum += part.sign * x * y * z;
                    }
                }
            }
        }
        table
    }
}

impl Family {
    fn mapping(self) -> Mapping {
        match self {
            Self::Lagrange | Self::Discontinuous => Mapping::Identity,
            Self::Nedelec => Mapping::Covariant,
            Self::RaviartThomas => Mapping::Contravariant,
        }
    }

    fn check(self, cell: Cell, order: usize) -> Result<()> {
        if order == 0 && self != Self::Discontinuous {
            return Err(Error::bad_element(format!(
                "the lowest order of a {self} element is 1; only discontinuous ones have order 0"
            )));
        }
        let what = format_args!("the order of a {self} element on a {cell}");
        checked_product(what, &[order], Element::max_order(cell)).map(drop)
    }
}

fn refuse_pyramid(cell: Cell) -> Result<()> {
    if cell != Cell::Pyramid {
        return Ok(());
    }
    Err(Error::bad_element(
        "a pyramid can be measured but has no element to solve with; mesh the domain without pyramids",
    ))
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lagrange => "Lagrange",
            Self::Discontinuous => "discontinuous",
            Self::Nedelec => "Nédélec",
            Self::RaviartThomas => "Raviart-Thomas",
        })
    }
}

/// Elements are equal if they have the same shape functions in the same order.
impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.cell(), self.mapping(), self.nodes())
                == (other.cell(), other.mapping(), other.nodes())
    }
}

impl Eq for Element {}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {} {} of order {}", self.0.family, self.cell(), self.order())
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Element({self})")
    }
}
