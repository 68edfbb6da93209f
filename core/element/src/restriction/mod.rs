//! From a vector over the whole mesh (an L-vector) to the nodes of each element.

mod derived;

use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_host_memory, ensure_size};

use crate::parallel;

/// Where the components of each node lie in an L-vector: component `c` of node `n` is entry
/// `first + n * node_stride + c * component_stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    len: usize,
    components: usize,
    first: usize,
    node_stride: usize,
    component_stride: usize,
}

impl Layout {
    /// One value at each of `nodes` nodes.
    pub const fn scalar(nodes: usize) -> Self {
        Self::blocked(nodes, 1)
    }

    /// Components that follow one another whole: `xxx…yyy…zzz…`.
    pub const fn blocked(nodes: usize, components: usize) -> Self {
        Self::strided(nodes.saturating_mul(components), components, 1, nodes)
    }

    /// Each node's components side by side: `xyzxyz…`.
    pub const fn interleaved(nodes: usize, components: usize) -> Self {
        Self::strided(nodes.saturating_mul(components), components, components, 1)
    }

    /// Any strides, in a vector of `len` entries.
    pub const fn strided(
        len: usize,
        components: usize,
        node_stride: usize,
        component_stride: usize,
    ) -> Self {
        Self { len, components, first: 0, node_stride, component_stride }
    }
}

/// How a restriction finds its entries, for backends.
///
/// Component `c` of node `n` of element `e` is the entry
/// `first + e * element_stride + node * node_stride + c * component_stride`,
/// where `node` is `offsets[e * nodes + n]` less its [`Addressing::CONSTRAINED`] bit, or `n` if there
/// are no offsets. An entry may be reached many times, even within one element.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Addressing<'a> {
    /// Restrictions may share this array, so a device needs only one copy of it.
    pub offsets: Option<&'a Arc<Vec<u32>>>,
    /// Whether any offset has its [`Addressing::CONSTRAINED`] bit set.
    pub constrained: bool,
    pub first: usize,
    pub element_stride: usize,
    pub node_stride: usize,
    pub component_stride: usize,
    /// What is done to each component after gathering, and transposed before scattering.
    pub transform: Option<&'a Transform>,
    /// Whether every entry of the vector is known to be reached exactly once.
    pub one_to_one: bool,
}

impl Addressing<'_> {
    /// Marks a node that is never written, and that reads as zero or as its prescribed value.
    /// Without prescribed values its entry may be out of range.
    pub const CONSTRAINED: u32 = 1 << 31;
}

/// A change of each element's nodal values, with a coefficient or a row for each of its nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transform {
    /// `u[n] *= sign[n]`, each sign being 1 or -1.
    Signs(Arc<Vec<i8>>),
    /// `u[n] = t[n][0] * x[n - 1] + t[n][1] * x[n] + t[n][2] * x[n + 1]`. Coefficients that would
    /// reach outside the element are 0.
    Tridiagonal(Arc<Vec<[i8; 3]>>),
}

/// A weighted sum of a vector's entries.
#[doc(hidden)]
pub type Terms = Vec<(usize, f64)>;

/// Sums of the entries of an operator's input or output, in global numbers if that spans ranks.
#[doc(hidden)]
pub type Combinations = Arc<Vec<Terms>>;

/// The map G from an L-vector to the nodes of each element. It belongs to no backend, and is cheap to clone.
///
/// ```
/// # use quadrille_element as quadrille;
/// use quadrille::{Layout, Restriction};
///
/// // Two line elements that share node 1.
/// let restriction = Restriction::new(vec![0, 1, 1, 2], 2, Layout::scalar(3))?;
/// assert_eq!(restriction.multiplicity()?, [1.0, 2.0, 1.0]);
/// # Ok::<(), quadrille::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "DoF", alias = "connectivity")]
pub struct Restriction {
    elements: usize,
    nodes: usize,
    layout: Layout,
    element_stride: usize,
    offsets: Option<Arc<Vec<u32>>>,
    /// No offset names a node beyond this one.
    last_node: u32,
    constrained: bool,
    transform: Option<Transform>,
    /// Whether it addresses its space's ghost vector, not the space's vector.
    #[doc(hidden)]
    pub in_ghost_vector: bool,
    /// The sums that it addresses in place of an operator's vector, if it does.
    #[doc(hidden)]
    pub combinations: Option<Combinations>,
}

impl Restriction {
    /// An offset for a node that has no entry: it reads as zero and is never written.
    pub const ABSENT: u32 = u32::MAX;

    /// Node numbers in offsets must be below this, which is 2³¹ − 1.
    pub const MAX_NODES: usize = Addressing::CONSTRAINED as usize - 1;

    /// The restriction whose element `e` has the nodes `offsets[e * nodes..][..nodes]`.
    pub fn new(offsets: impl Into<Vec<u32>>, nodes: usize, layout: Layout) -> Result<Self> {
        let offsets = offsets.into();
        let extremes = extremes(&offsets);
        Self::of_offsets(offsets, extremes, nodes, layout)
    }

    /// The same, checked on the threads of the caller's pool.
    #[doc(hidden)]
    pub fn new_in_parallel(offsets: Vec<u32>, nodes: usize, layout: Layout) -> Result<Self> {
        let parts = parallel::map(offsets.chunks(parallel::TASK), extremes);
        let whole = parts.iter().fold((1, 0), |all, part| (part.0.min(all.0), part.1.max(all.1)));
        Self::of_offsets(offsets, whole, nodes, layout)
    }

    fn of_offsets(
        offsets: Vec<u32>,
        (least, end): (u32, u32),
        nodes: usize,
        layout: Layout,
    ) -> Result<Self> {
        if nodes == 0 || !offsets.len().is_multiple_of(nodes) {
            let count = offsets.len();
            return Err(Error::bad_space(format!(
                "{count} offsets do not make whole elements of {nodes} nodes; give every element as many, and at least one"
            )));
        }
        checked_product("a restriction's number of nodes", &[end as usize], Self::MAX_NODES)?;
        let restriction = Self {
            elements: offsets.len() / nodes,
            nodes,
            layout,
            element_stride: 0,
            offsets: Some(Arc::new(offsets)),
            last_node: end.saturating_sub(1),
            constrained: least == 0,
            transform: None,
            in_ghost_vector: false,
            combinations: None,
        };
        restriction.checked(end.checked_sub(1).map(|last| (0, last as usize)))
    }

    /// The restriction that needs no offsets: node `n` of element `e` lies `e * element_stride`
    /// entries beyond the layout's node `n`.
    pub fn strided(
        elements: usize,
        nodes: usize,
        element_stride: usize,
        layout: Layout,
    ) -> Result<Self> {
        if nodes == 0 {
            return Err(Error::bad_space(
                "a restriction's elements have 0 nodes; give them at least one",
            ));
        }
        let restriction = Self {
            elements,
            nodes,
            layout,
            element_stride,
            offsets: None,
            last_node: u32::MAX,
            constrained: false,
            transform: None,
            in_ghost_vector: false,
            combinations: None,
        };
        restriction.checked(elements.checked_sub(1).map(|last| (last, nodes - 1)))
    }

    /// The restriction of a vector in which elements share nothing (an E-vector), ordered by element,
    /// then component, then node.
    pub fn elementwise(elements: usize, nodes: usize, components: usize) -> Result<Self> {
        let len = checked_product(
            "an E-vector's length",
            &[elements, nodes, components],
            isize::MAX as usize,
        )?;
        Self::strided(
            elements,
            nodes,
            nodes.saturating_mul(components),
            Layout::strided(len, components, 1, nodes),
        )
    }

    /// Checks the range, given the element and node number that reach farthest.
    fn checked(self, farthest: Option<(usize, usize)>) -> Result<Self> {
        let Layout { len, components, .. } = self.layout;
        if components == 0 {
            return Err(Error::bad_space(
                "a restriction has 0 components; give its layout at least one",
            ));
        }
        checked_product(
            "an E-vector's length",
            &[self.elements, self.nodes, components],
            isize::MAX as usize,
        )?;
        let reach = |element, node| self.place(element, node, components - 1);
        let Some((element, node)) = farthest.filter(|&(element, node)| reach(element, node) >= len)
        else {
            return Ok(self);
        };
        let Some(offsets) = &self.offsets else {
            return Err(Error::offset_out_of_range(element, node, reach(element, node), len));
        };
        let is_out = |&offset: &u32| offset != Self::ABSENT && reach(0, offset as usize) >= len;
        let index = offsets.iter().position(is_out).unwrap_or_default();
        let entry = reach(0, offsets[index] as usize);
        Err(Error::offset_out_of_range(index / self.nodes, index % self.nodes, entry, len))
    }

    #[inline]
    fn place(&self, element: usize, node: usize, component: usize) -> usize {
        let Layout { first, node_stride, component_stride, .. } = self.layout;
        let steps =
            [(element, self.element_stride), (node, node_stride), (component, component_stride)];
        steps
            .iter()
            .fold(first, |sum, (count, stride)| sum.saturating_add(count.saturating_mul(*stride)))
    }

    /// The same nodes in a vector with another layout. The two restrictions share their offsets.
    pub fn with_layout(&self, layout: Layout) -> Result<Self> {
        let changed = Self { layout, ..self.clone() };
        let last_component = layout.components.saturating_sub(1);
        let farthest = match &self.offsets {
            Some(_) if changed.place(0, self.last_node as usize, last_component) < layout.len => {
                None
            }
            Some(offsets) => {
                let end = offsets.iter().map(|offset| offset.wrapping_add(1)).max();
                end.and_then(|end| end.checked_sub(1)).map(|last| (0, last as usize))
            }
            None => self.elements.checked_sub(1).map(|last| (last, self.nodes - 1)),
        };
        changed.checked(farthest)
    }

    /// Negates the nodes for which `flips`, which is ordered like the offsets, is true. This takes the place of
    /// any earlier flips or transform.
    pub fn with_flips(self, flips: &[bool]) -> Result<Self> {
        ensure_size(
            "the number of flips",
            flips.len(),
            "the elements' nodes number",
            self.elements * self.nodes,
        )?;
        let signs = flips.iter().map(|&flip| if flip { -1 } else { 1 }).collect();
        Ok(Self { transform: Some(Transform::Signs(Arc::new(signs))), ..self })
    }

    /// Makes node `n` of each element `t[0] * x[n - 1] + t[1] * x[n] + t[2] * x[n + 1]` of the
    /// gathered values `x`, where `t` is its row of `rows`, which are ordered like the offsets.
    /// This is the freedom that H(curl) needs on the faces of tetrahedra.
    pub fn with_tridiagonal(self, rows: Vec<[i8; 3]>) -> Result<Self> {
        ensure_size(
            "the number of rows",
            rows.len(),
            "the elements' nodes number",
            self.elements * self.nodes,
        )?;
        let leaks = |rows: &[[i8; 3]]| rows[0][0] != 0 || rows[self.nodes - 1][2] != 0;
        if let Some(element) = rows.chunks(self.nodes).position(leaks) {
            return Err(Error::bad_space(format!(
                "the transform of element {element} reaches outside it; its first row must start with 0, and its last end with 0"
            )));
        }
        Ok(Self { transform: Some(Transform::Tridiagonal(Arc::new(rows))), ..self })
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.elements
    }

    /// The number of nodes in each element.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// The number of values at each node.
    pub fn components(&self) -> usize {
        self.layout.components
    }

    /// The length of the L-vector.
    pub fn vector_len(&self) -> usize {
        self.layout.len
    }

    /// The entry of the L-vector behind one component of one node, or `None` if the node is
    /// constrained or there is no such node.
    #[inline]
    pub fn entry(&self, element: usize, node: usize, component: usize) -> Option<usize> {
        if element >= self.elements || node >= self.nodes || component >= self.components() {
            return None;
        }
        let Some(offsets) = &self.offsets else {
            return Some(self.place(element, node, component));
        };
        let offset = offsets[element * self.nodes + node];
        (offset & Addressing::CONSTRAINED == 0).then(|| self.place(0, offset as usize, component))
    }

    /// How many times each entry of the L-vector is reached.
    pub fn multiplicity(&self) -> Result<Vec<f64>> {
        ensure_host_memory(self.vector_len() as u128 * size_of::<f64>() as u128)?;
        let mut counts = vec![0.0; self.vector_len()];
        self.count_into(&mut counts);
        Ok(counts)
    }

    #[doc(hidden)]
    pub fn count_into(&self, counts: &mut [f64]) {
        for element in 0..self.elements {
            for node in 0..self.nodes {
                let entry = |component| self.entry(element, node, component);
                for entry in (0..self.components()).filter_map(entry) {
                    counts[entry] += 1.0;
                }
            }
        }
    }

    /// The restriction as a backend needs it.
    pub fn addressing(&self) -> Addressing<'_> {
        Addressing {
            offsets: self.offsets.as_ref(),
            constrained: self.constrained,
            first: self.layout.first,
            element_stride: self.element_stride,
            node_stride: self.layout.node_stride,
            component_stride: self.layout.component_stride,
            transform: self.transform.as_ref(),
            one_to_one: self.offsets.is_none() && self.strides_tile(),
        }
    }

    /// Whether the three strides count through the whole vector like the digits of a number.
    fn strides_tile(&self) -> bool {
        let Layout { len, components, node_stride, component_stride, .. } = self.layout;
        let mut digits = [
            (self.element_stride, self.elements),
            (node_stride, self.nodes),
            (component_stride, components),
        ];
        digits.sort_unstable();
        let next = |size: usize, &(stride, count): &(usize, usize)| {
            (count == 1 || stride == size).then(|| size * count)
        };
        digits.iter().try_fold(1, next) == Some(len)
    }
}

/// The least and the greatest of some offsets, each plus 1. That takes [`Restriction::ABSENT`] to 0.
fn extremes(offsets: &[u32]) -> (u32, u32) {
    let shifted = offsets.iter().map(|offset| offset.wrapping_add(1));
    shifted.fold((1, 0), |(least, end), node| (node.min(least), node.max(end)))
}

impl std::fmt::Debug for Restriction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("Restriction");
        debug
            .field("elements", &self.elements)
            .field("nodes", &self.nodes)
            .field("layout", &self.layout);
        debug.finish_non_exhaustive()
    }
}
