//! Where elements lie.

mod check;
mod validity;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use quadrille_base::{Error, Result, ensure_size};
use quadrille_element::map::cells::{Cells, is_flat, is_well_conditioned};
use quadrille_element::parallel;

pub(crate) use self::check::GeometryCheck;
use self::validity::{Condition, Validity};
use super::{Data, ElementBlock, Points, Scattered};
use crate::{Basis, Element, Mapping, Restriction, Shared, Vector};

const CELLS_PER_TASK: usize = 4096;

/// A determinant that is less than this share of its terms loses too many of a float's digits.
const LEAST_DETERMINANT: f64 = 0.01;

/// The version of the coordinates that were last looked at, and whether all cells passed a test.
type Finding = Mutex<Option<(u64, bool)>>;

/// The map from the reference cell to each element of one block. It is cheap to clone.
///
/// The coordinates may move between applies: whatever depends on them is refreshed, with no recompile.
/// Cells of either handedness are integrated alike. An apply fails if a cell is tangled, or if one has
/// turned over since the first apply and its neighbour has not. That is checked once for each
/// change of the coordinates.
#[derive(Clone)]
pub struct Geometry(Arc<Inner>);

struct Inner {
    coordinates: Shared<Vector>,
    restriction: Restriction,
    element: Element,
    /// The map's polynomial on each element, which all operators share.
    coefficients: Arc<OnceLock<Data>>,
    /// That of a trilinear map's determinant.
    determinant: OnceLock<Data>,
    /// Whether the map's terms of higher degree are to be left out.
    is_flattened: bool,
    flatness: Finding,
    conditioning: Finding,
    /// That of the whole, if this is a part.
    validity: Arc<Validity>,
}

impl Geometry {
    /// The map that interpolates `coordinates` with a scalar `element`. The restriction has a component
    /// for each dimension of space, which may exceed the cell's.
    pub fn new(
        coordinates: &Shared<Vector>,
        restriction: Restriction,
        element: Element,
    ) -> Result<Self> {
        let dimension = restriction.components();
        let cell = element.cell();
        if element.mapping() != Mapping::Identity || element.order() == 0 {
            return Err(Error::bad_geometry(format!(
                "{element} cannot describe a geometry; use a Lagrange element"
            )));
        }
        if !(cell.dimension().max(1)..=3).contains(&dimension) {
            return Err(Error::bad_geometry(format!(
                "a {cell} cannot lie in {dimension} dimension(s); give the coordinates' layout from {} to 3 components",
                cell.dimension()
            )));
        }
        let reason = format_args!("{element} has");
        ensure_size(
            "the geometry's number of nodes per element",
            restriction.nodes(),
            reason,
            element.len(),
        )?;
        let len = coordinates.read()?.len();
        ensure_size(
            "the length of the coordinates",
            len,
            "their restriction reads",
            restriction.vector_len(),
        )?;
        let validity = Validity::of_block(coordinates, (restriction.clone(), element.clone()));
        Ok(Self::unchecked(coordinates.clone(), (restriction, element), validity.into()))
    }

    /// The geometries of the blocks of a mesh that is known to be sound, with positive determinants.
    /// Once it has moved, they are checked together, and so is any further `condition`. A mesh that
    /// `is_part` of one on several ranks may not be mirrored.
    #[doc(hidden)]
    pub fn of_mesh(
        coordinates: &Shared<Vector>,
        blocks: Vec<Cells>,
        is_part: bool,
        condition: Option<Condition>,
    ) -> Result<Vec<Self>> {
        let validity =
            Arc::new(Validity::of_mesh(coordinates, blocks.clone(), is_part, condition)?);
        let geometry = |(restriction, element): Cells| {
            Self::new(coordinates, restriction.clone(), element.clone())?;
            Ok(Self::unchecked(coordinates.clone(), (restriction, element), validity.clone()))
        };
        blocks.into_iter().map(geometry).collect()
    }

    fn unchecked(coordinates: Shared<Vector>, cells: Cells, validity: Arc<Validity>) -> Self {
        Self(Arc::new(Inner {
            coordinates,
            restriction: cells.0,
            element: cells.1,
            coefficients: Arc::default(),
            determinant: OnceLock::new(),
            is_flattened: false,
            flatness: Mutex::default(),
            conditioning: Mutex::default(),
            validity,
        }))
    }

    /// A number that changes whenever the coordinates may have.
    #[doc(hidden)]
    pub fn version(&self) -> Result<u64> {
        Ok(self.coordinates().read()?.version())
    }

    /// The first tangled cell, and what is wrong with it.
    pub(crate) fn tangled_cell(&self, screen: validity::Screen) -> Result<Option<(usize, String)>> {
        Ok(self.0.validity.defect(screen)?.map(|defect| (defect.element, defect.message)))
    }

    /// The coordinates, through which the mesh can be moved.
    pub fn coordinates(&self) -> &Shared<Vector> {
        &self.0.coordinates
    }

    /// The dimension of the space that the elements lie in.
    pub fn dimension(&self) -> usize {
        self.0.restriction.components()
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.0.restriction.elements()
    }

    pub(crate) fn element(&self) -> &Element {
        &self.0.element
    }

    pub(crate) fn restriction(&self) -> &Restriction {
        &self.0.restriction
    }

    pub(crate) fn coefficients(&self, make: impl FnOnce() -> Data) -> &Data {
        self.0.coefficients.get_or_init(make)
    }

    pub(crate) fn determinant(&self, make: impl FnOnce() -> Data) -> &Data {
        self.0.determinant.get_or_init(make)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether its elements meet at the same vertices as those of `other`, however each numbers them.
    pub(crate) fn meets_like(&self, other: &Self) -> bool {
        let offsets = [self, other].map(|geometry| geometry.restriction().addressing().offsets);
        offsets[0] == offsets[1] || other.vertices().is_none_or(|theirs| self.meets_at(&theirs))
    }

    /// The same for the elements whose `vertices` are listed in turn. Either may keep apart some that the
    /// other joins, as the coordinates of a periodic mesh do.
    pub(crate) fn meets_at(&self, vertices: &[u32]) -> bool {
        self.vertices().is_none_or(|own| determines(&own, vertices) || determines(vertices, &own))
    }

    /// The nodes at the vertices of each element in turn, if the restriction lists them.
    fn vertices(&self) -> Option<Vec<u32>> {
        let offsets = self.restriction().addressing().offsets?;
        let nodes = self.element().nodes();
        let place = |vertex| nodes.iter().position(|node| node == vertex);
        let places: Vec<_> = self.element().cell().vertices().iter().filter_map(place).collect();
        Some(offsets.chunks(nodes.len()).flat_map(|own| places.iter().map(|&at| own[at])).collect())
    }

    /// Whether the nodes are the cell's vertices, and the map is of degree 1 in each coordinate.
    pub(crate) fn is_multilinear(&self) -> bool {
        let cell = self.element().cell();
        (cell.is_tensor() || self.is_simplex()) && self.element().nodes() == cell.vertices()
    }

    /// Whether the Jacobian is constant on each element, wherever the nodes move.
    pub(crate) fn is_affine(&self) -> bool {
        self.0.is_flattened || self.is_simplex() && self.is_multilinear()
    }

    /// Whether the map is multilinear, and its cells are now all parallelograms or parallelepipeds, to
    /// the rounding of their coordinates.
    pub(crate) fn is_flat(&self) -> Result<bool> {
        if self.is_affine() || !self.is_multilinear() {
            return Ok(false);
        }
        self.all_cells(&self.0.flatness, is_flat)
    }

    /// Whether single precision can now invert the Jacobian of a multilinear map that is not affine.
    pub(crate) fn is_well_conditioned(&self) -> Result<bool> {
        self.all_cells(&self.0.conditioning, |restriction, values, element| {
            is_well_conditioned(restriction, values, element, LEAST_DETERMINANT)
        })
    }

    /// Whether every cell passes a `test`, which is `known` until the coordinates change.
    fn all_cells(
        &self,
        known: &Finding,
        test: impl Fn(&Restriction, &[f64], usize) -> bool + Sync,
    ) -> Result<bool> {
        let coordinates = self.coordinates().read()?;
        let mut known = known.lock();
        if let Some((_, passed)) = known.filter(|(version, _)| *version == coordinates.version()) {
            return Ok(passed);
        }
        let values = coordinates.read()?;
        let restriction = self.restriction();
        let pass = |mut own: Range<usize>| own.all(|element| test(restriction, &values, element));
        let all = || parallel::map(parallel::ranges(self.elements(), CELLS_PER_TASK), pass);
        // A mesh that fails mostly shows it at once.
        let passed = values.len() == restriction.vector_len()
            && pass(0..self.elements().min(CELLS_PER_TASK))
            && (self.elements() <= CELLS_PER_TASK
                || !coordinates.backend().threads().install_apart(true, all).contains(&false));
        *known = Some((coordinates.version(), passed));
        Ok(passed)
    }

    /// The same map without its terms of higher degree.
    pub(crate) fn flattened(&self) -> Self {
        let Inner { coordinates, restriction, element, coefficients, validity, .. } = &*self.0;
        Self(Arc::new(Inner {
            coordinates: coordinates.clone(),
            restriction: restriction.clone(),
            element: element.clone(),
            coefficients: coefficients.clone(),
            determinant: OnceLock::new(),
            is_flattened: true,
            validity: validity.clone(),
            flatness: Mutex::default(),
            conditioning: Mutex::default(),
        }))
    }

    fn is_simplex(&self) -> bool {
        let cell = self.element().cell();
        cell.vertices().len() == cell.dimension() + 1
    }

    pub(crate) fn subset(&self, elements: &[usize]) -> Result<Self> {
        let cells = (self.restriction().subset(elements)?, self.element().clone());
        Ok(Self::unchecked(self.coordinates().clone(), cells, self.0.validity.clone()))
    }

    /// The coordinates' own block, at the points of `model`.
    pub(crate) fn block(&self, model: &ElementBlock) -> Result<ElementBlock> {
        let element = self.element().clone();
        let points = match &model.points {
            Points::Basis(basis) => Points::Basis(Basis::new(&element, basis.quadrature())?),
            Points::Scattered(scattered) => {
                let positions = scattered.positions.clone();
                Points::Scattered(Arc::new(Scattered { element, positions }))
            }
            Points::Nodes => {
                return Err(Error::bad_space(
                    "a space with no basis does not say where its points lie",
                ));
            }
        };
        Ok(ElementBlock { restriction: self.restriction().clone(), points, ..model.clone() })
    }
}

/// Whether `images` are equal wherever `numbers` are.
fn determines(numbers: &[u32], images: &[u32]) -> bool {
    let listed = || numbers.iter().zip(images).filter(|pair| *pair.0 != Restriction::ABSENT);
    let mut first = vec![None; listed().map(|pair| *pair.0 as usize + 1).max().unwrap_or(0)];
    listed().all(|(&number, &image)| *first[number as usize].get_or_insert(image) == image)
}

impl std::fmt::Debug for Geometry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("Geometry");
        debug
            .field("element", self.element())
            .field("restriction", self.restriction())
            .finish_non_exhaustive()
    }
}
