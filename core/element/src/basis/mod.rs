//! Shape functions, quadrature, and the tables that join them.
//!
//! An [`Element`] is a set of shape functions on a reference cell, and a [`Quadrature`] a set of
//! weighted points in it. A [`Basis`] is the one tabulated on the other. It holds each component of
//! the value and of the derivative as a sum of [`Term`]s, from which come the sweeps of a plan.

mod element;
mod jacobi;
mod lattice;
mod line;
mod modal;
mod piola;
mod quadrature;
mod symmetric;
mod tabulation;
mod term;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_host_memory, ensure_size};

pub use element::Element;
pub use piola::Piola;
pub use quadrature::Quadrature;
use tabulation::Part;
pub use tabulation::{Mapping, Quantity, Tabulation};
use term::{Route, table, unit_table};
pub use term::{SignedChannels, Term};

use crate::Cell;
use crate::plan::{Evaluation, Table};

/// A dense table of this many entries takes 1 GiB.
const MAX_TABLE_ENTRIES: usize = 1 << 27;

/// The map B from an element's nodes to values and derivatives at quadrature points. It belongs to
/// no backend, and is cheap to clone.
///
/// ```
/// use quadrille_element::{Basis, Cell, Element, Quadrature};
///
/// let cubic = Element::lagrange(Cell::Hexahedron, 3)?;
/// let basis = Basis::new(&cubic, &Quadrature::gauss(Cell::Hexahedron, 5)?)?;
/// assert_eq!((basis.nodes(), basis.points(), basis.is_tensor()), (64, 125, true));
/// # Ok::<(), quadrille_base::Error>(())
/// ```
#[derive(Clone)]
pub struct Basis(Arc<Tables>);

#[derive(PartialEq)]
struct Tables {
    element: Option<Element>,
    quadrature: Quadrature,
    mapping: Mapping,
    nodes: usize,
    is_tensor: bool,
    /// The terms of each component.
    value: Vec<Vec<Term>>,
    derivative: Option<Vec<Vec<Term>>>,
}

impl Basis {
    /// The shape functions of `element` at the points of `quadrature`, which must be on its cell.
    pub fn new(element: &Element, quadrature: &Quadrature) -> Result<Self> {
        if element.cell() != quadrature.cell() {
            return Err(Error::bad_element(format!(
                "{element} cannot be tabulated on {quadrature}; use a rule on the same cell, or \
                 place this one on a face with `Quadrature::on_face`"
            )));
        }
        let mapping = element.mapping();
        let product = element.blocks().zip(quadrature.lines());
        if product.is_none() {
            let of_value = element.table_len(Quantity::Value, quadrature.len())?;
            let of_derivative = element.table_len(mapping.derivative(), quadrature.len())?;
            ensure_table_memory(of_value + of_derivative)?;
        }
        let terms = |quantity: Quantity| -> Result<Vec<Vec<Term>>> {
            if let Some((blocks, points)) = product {
                let term = |part: Part| Term::product(&blocks[part.component], part, points);
                let parts = quantity.parts(mapping, element.cell().dimension());
                return Ok(parts
                    .into_iter()
                    .map(|sum| sum.into_iter().map(term).collect())
                    .collect());
            }
            let mut entries = element.tabulate(quantity, quadrature.points())?.as_slice().to_vec();
            for row in entries.chunks_mut(element.len()) {
                line::round_to_integers(row);
            }
            Ok(dense_terms(&entries, quadrature.len(), element.len()))
        };
        Ok(Self(Arc::new(Tables {
            element: Some(element.clone()),
            quadrature: quadrature.clone(),
            mapping,
            nodes: element.len(),
            is_tensor: product.is_some(),
            value: terms(Quantity::Value)?,
            derivative: Some(terms(mapping.derivative())?),
        })))
    }

    /// A basis of `nodes` functions from dense tables, each ordered `[component][point][node]`.
    ///
    /// `derivatives` holds the reference gradient, curl or divergence, as `mapping` implies.
    pub fn from_tables(
        quadrature: &Quadrature,
        mapping: Mapping,
        nodes: usize,
        values: &[f64],
        derivatives: Option<&[f64]>,
    ) -> Result<Self> {
        let cell = quadrature.cell();
        let points = quadrature.len();
        if mapping != Mapping::Identity && cell.dimension() < 2 {
            return Err(Error::bad_element(format!(
                "vector shape functions need two or three dimensions; on a {cell} use \
                 `Mapping::Identity`"
            )));
        }
        let terms = |quantity: Quantity, entries| {
            let components = quantity.parts(mapping, cell.dimension()).len();
            check_table(quantity, entries, [components, points, nodes])?;
            Ok::<_, Error>(dense_terms(entries, points, nodes))
        };
        Ok(Self(Arc::new(Tables {
            element: None,
            quadrature: quadrature.clone(),
            mapping,
            nodes,
            is_tensor: false,
            value: terms(Quantity::Value, values)?,
            derivative: derivatives.map(|table| terms(mapping.derivative(), table)).transpose()?,
        })))
    }

    /// A scalar tensor basis from the values and derivatives of `nodes` functions on [0, 1], each
    /// table ordered `[point][node]`. The rule must have the same points in every direction.
    pub fn from_line_tables(
        quadrature: &Quadrature,
        nodes: usize,
        values: &[f64],
        derivatives: &[f64],
    ) -> Result<Self> {
        let dimension = quadrature.cell().dimension();
        let is_power =
            |lines: &[&[f64]; 3]| lines[..dimension].iter().all(|line| *line == lines[0]);
        let Some([points, ..]) = quadrature.lines().filter(is_power) else {
            return Err(Error::bad_element(format!(
                "one-dimensional tables need a tensor rule with the same points in every \
                 direction, not {quadrature}; use `Basis::from_tables`"
            )));
        };
        check_table(Quantity::Value, values, [1, points.len(), nodes])?;
        check_table(Quantity::Gradient, derivatives, [1, points.len(), nodes])?;
        let factors = &[nodes; 3][..dimension];
        let count = checked_product("the number of nodes", factors, MAX_TABLE_ENTRIES)?;
        let term = |along: Option<usize>| {
            let tables = [0, 1, 2].map(|direction| match direction < dimension {
                true => table(if along == Some(direction) { derivatives } else { values }, nodes),
                false => unit_table(),
            });
            vec![Term::new(1.0, 0, tables)]
        };
        Ok(Self(Arc::new(Tables {
            element: None,
            quadrature: quadrature.clone(),
            mapping: Mapping::Identity,
            nodes: count,
            is_tensor: true,
            value: vec![term(None)],
            derivative: Some((0..dimension).map(Some).map(term).collect()),
        })))
    }

    /// The scalar basis whose points are the nodes of `target`, each of weight 1, and whose value
    /// there is the coefficient of the interpolant in `target`. It takes one order to another.
    pub fn interpolation(source: &Element, target: &Element) -> Result<Self> {
        if let Some([block]) = target.blocks()
            && (source.cell(), source.mapping()) == (target.cell(), target.mapping())
        {
            return Self::new(source, &Quadrature::unweighted(target.cell(), &block.lines));
        }
        let matrix = source.interpolation(Quantity::Value, target)?;
        let weights = vec![1.0; target.len()];
        let nodes = Quadrature::scattered(target.cell(), target.nodes().to_vec(), weights);
        Self::from_tables(&nodes, Mapping::Identity, source.len(), matrix.as_slice(), None)
    }

    /// The reference cell.
    pub fn cell(&self) -> Cell {
        self.0.quadrature.cell()
    }

    /// The shape functions, unless the basis was made from tables.
    pub fn element(&self) -> Option<&Element> {
        self.0.element.as_ref()
    }

    /// The points and weights.
    pub fn quadrature(&self) -> &Quadrature {
        &self.0.quadrature
    }

    /// How reference functions become physical ones.
    pub fn mapping(&self) -> Mapping {
        self.0.mapping
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.0.nodes
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.0.quadrature.len()
    }

    /// Whether the basis is applied one direction at a time, rather than as a dense matrix.
    pub fn is_tensor(&self) -> bool {
        self.0.is_tensor
    }

    /// A quantity of every shape function at every point.
    pub fn tabulate(&self, quantity: Quantity) -> Result<Tabulation> {
        let components = self.require(quantity)?;
        ensure_table_memory(self.table_len(quantity)?)?;
        let mut table = Tabulation::zeros(components.len(), self.points(), self.nodes());
        for (component, terms) in components.iter().enumerate() {
            for point in 0..self.points() {
                for (node, sum) in table.row_mut(component, point).iter_mut().enumerate() {
                    for term in terms {
                        *sum += term.entry(point, node);
                    }
                }
            }
        }
        Ok(table)
    }

    /// A quantity at the points, on the host, for any number of functions on one element. `nodal` is
    /// ordered `[node][function]`, and the result `[component][point][function]`.
    pub fn apply(&self, quantity: Quantity, nodal: &[f64]) -> Result<Vec<f64>> {
        let components = self.require(quantity)?;
        let functions = nodal.len().div_ceil(self.nodes()).max(1);
        let reason = format_args!("{functions} function(s) on {self} have");
        ensure_size("the number of nodal values", nodal.len(), reason, functions * self.nodes())?;
        let len = self.points() * functions;
        let mut result = vec![0.0; components.len() * len];
        for (terms, sums) in components.iter().zip(result.chunks_mut(len)) {
            for term in terms {
                term.add_product(nodal, functions, sums);
            }
        }
        Ok(result)
    }

    /// The shape of the tensors that the terms make: the rule's, or `[points, 1, 1]` if dense.
    #[doc(hidden)]
    pub fn point_shape(&self) -> [usize; 3] {
        self.0.value[0][0].tables.each_ref().map(Table::rows)
    }

    /// Each component of `quantity` as a sum of terms, or `None` if the basis lacks it.
    #[doc(hidden)]
    pub fn terms(&self, quantity: Quantity) -> Option<&[Vec<Term>]> {
        if quantity == Quantity::Value {
            return Some(&self.0.value);
        }
        self.0.derivative.as_deref().filter(|_| quantity == self.mapping().derivative())
    }

    /// The same basis with one dense term for each component. Nodes and points keep their order.
    #[doc(hidden)]
    pub fn dense(&self) -> Result<Self> {
        if !self.is_tensor() {
            return Ok(self.clone());
        }
        let terms = |quantity| {
            let table = self.tabulate(quantity)?;
            Ok::<_, Error>(dense_terms(table.as_slice(), self.points(), self.nodes()))
        };
        for quantity in [Quantity::Value, self.mapping().derivative()] {
            self.table_len(quantity)?;
        }
        Ok(Self(Arc::new(Tables {
            element: self.0.element.clone(),
            quadrature: self.0.quadrature.clone(),
            is_tensor: false,
            value: terms(Quantity::Value)?,
            derivative: Some(terms(self.mapping().derivative())?),
            ..*self.0
        })))
    }

    /// The sweeps that yield the `wanted` quantities, and for each of those the channels that make
    /// up each of its components.
    #[doc(hidden)]
    pub fn evaluation(
        &self,
        wanted: &[Quantity],
    ) -> Result<(Evaluation, Vec<Vec<SignedChannels>>)> {
        let quantities: Vec<_> =
            wanted.iter().map(|&quantity| self.require(quantity)).collect::<Result<_>>()?;
        let detour = term::evaluation(&quantities, Route::Detour);
        if self.mapping() == Mapping::Identity {
            return Ok(detour);
        }
        // A component of a vector has fewer derivatives among which to share the interpolation.
        let direct = term::evaluation(&quantities, Route::Direct);
        Ok(if detour.0.steps.len() < direct.0.steps.len() { detour } else { direct })
    }

    /// The number of entries in a quantity's dense table, which must be within the limit.
    fn table_len(&self, quantity: Quantity) -> Result<usize> {
        let sizes = [self.require(quantity)?.len(), self.points(), self.nodes()];
        checked_product(format_args!("the size of a table of {self}"), &sizes, MAX_TABLE_ENTRIES)
    }

    fn require(&self, quantity: Quantity) -> Result<&[Vec<Term>]> {
        self.terms(quantity).ok_or_else(|| {
            let others = match self.0.derivative {
                Some(_) => format!("a value and a {}", self.mapping().derivative()),
                None => "only a value".to_owned(),
            };
            Error::bad_element(format!("{self} has no {quantity}; it has {others}"))
        })
    }
}

impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// Tables are finite, so a basis equals itself.
impl Eq for Basis {}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element() {
            Some(element) => write!(f, "{element} at {} points", self.points()),
            None => write!(f, "a basis of {} nodes on {}", self.nodes(), self.quadrature()),
        }
    }
}

impl fmt::Debug for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Basis({self})")
    }
}

/// Checks that there is room for a table, and for the two copies through which it becomes terms.
fn ensure_table_memory(entries: usize) -> Result<()> {
    ensure_host_memory(3 * entries as u128 * size_of::<f64>() as u128)
}

/// A dense term for each component of a table ordered `[component][point][node]`.
fn dense_terms(entries: &[f64], points: usize, nodes: usize) -> Vec<Vec<Term>> {
    entries.chunks(points * nodes).map(|rows| vec![Term::dense(table(rows, nodes))]).collect()
}

fn check_table(quantity: Quantity, entries: &[f64], sizes: [usize; 3]) -> Result<()> {
    let [components, points, nodes] = sizes;
    if nodes == 0 {
        return Err(Error::bad_element("a basis needs at least one node"));
    }
    let what = format!("the length of the {quantity}'s table");
    let expected = checked_product(&what, &sizes, MAX_TABLE_ENTRIES)?;
    let reason = format_args!("{components} component(s) × {points} points × {nodes} nodes make");
    ensure_size(&what, entries.len(), reason, expected)?;
    match entries.iter().position(|entry| !entry.is_finite()) {
        None => Ok(()),
        Some(index) => Err(Error::bad_element(format!(
            "entry {index} of the {quantity}'s table is {}; all must be finite",
            entries[index]
        ))),
    }
}
