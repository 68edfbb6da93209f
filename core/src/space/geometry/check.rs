//! What must hold before an operator reads a geometry: its cells are sound, and the operator's other
//! spaces lie in the same place.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_base::{Error, Result};
use quadrille_element::map::cells::nodes;
use quadrille_element::map::vectors::{blend, magnitude, minus};

use super::Geometry;
use super::validity::{Defect, Screen};
use crate::Quantity;

/// The geometry that one block of an operator reads, and those that must agree with it.
pub(crate) struct GeometryCheck {
    geometry: Geometry,
    others: Vec<Other>,
}

struct Other {
    geometry: Geometry,
    /// What errors call the two.
    pair: String,
    /// The versions of both coordinates when they last agreed.
    agreed: Mutex<Option<[u64; 2]>>,
}

impl GeometryCheck {
    /// Each of `others` has as many elements as `geometry`, and comes with what errors call the two.
    pub(crate) fn new<'a>(
        geometry: &Geometry,
        others: impl IntoIterator<Item = (&'a Geometry, String)>,
    ) -> Arc<Self> {
        let mut check = Self { geometry: geometry.clone(), others: Vec::new() };
        for (other, pair) in others {
            if !other.is(geometry) && !check.others.iter().any(|known| known.geometry.is(other)) {
                check.others.push(Other {
                    geometry: other.clone(),
                    pair,
                    agreed: Mutex::default(),
                });
            }
        }
        Arc::new(check)
    }

    /// Refuses spaces that lie in different places now.
    pub(crate) fn ensure_agreement(&self) -> Result<()> {
        self.disagreement()?.map_or(Ok(()), |defect| Err(Error::bad_geometry(defect.message)))
    }

    /// Fails as a point of `function` would, so that ranks stay in step and a line search can go back.
    pub(crate) fn before_apply(&self, function: &str, screen: Screen) -> Result<()> {
        let defect = match self.disagreement()? {
            None => self.geometry.0.validity.defect(screen)?,
            found => found,
        };
        let Some(Defect { element, message }) = defect else { return Ok(()) };
        Err(Error::point_failure(function.into(), message, element, 0, None))
    }

    fn disagreement(&self) -> Result<Option<Defect>> {
        for Other { geometry, pair, agreed } in &self.others {
            let own = self.geometry.coordinates().read()?;
            let theirs = geometry.coordinates().read()?;
            let versions = Some([own.version(), theirs.version()]);
            let mut agreed = agreed.lock();
            if *agreed == versions {
                continue;
            }
            if let Some(element) =
                first_apart([&self.geometry, geometry], [&own.read()?, &theirs.read()?])?
            {
                let message = format!(
                    "{pair} are on spaces whose coordinates differ; move them together, as \
                     `FunctionSpace::move_to` does, or bind the field to a space that has moved"
                );
                return Ok(Some(Defect { element, message }));
            }
            *agreed = versions;
        }
        Ok(None)
    }
}

/// The first element that two geometries put in different places. They may have other orders, and
/// number their nodes otherwise.
fn first_apart(geometries: [&Geometry; 2], coordinates: [&[f64]; 2]) -> Result<Option<usize>> {
    let finer = usize::from(geometries[1].element().len() > geometries[0].element().len());
    let [fine, coarse] = [finer, 1 - finer].map(|at| geometries[at]);
    let [fine_values, coarse_values] = [finer, 1 - finer].map(|at| coordinates[at]);
    if fine.restriction().vector_len() != fine_values.len()
        || coarse.restriction().vector_len() != coarse_values.len()
    {
        return Ok(Some(0));
    }
    let is_alike = fine.element() == coarse.element();
    let offsets = geometries.map(|geometry| geometry.restriction().addressing().offsets);
    if is_alike
        && offsets[0].is_some()
        && offsets[0] == offsets[1]
        && fine.restriction().layout() == coarse.restriction().layout()
        && (std::ptr::eq(fine_values, coarse_values) || fine_values == coarse_values)
    {
        return Ok(None);
    }
    let table = match is_alike {
        true => None,
        false => Some(coarse.element().tabulate(Quantity::Value, fine.element().nodes())?),
    };
    Ok((0..fine.elements()).find(|&element| {
        let expected: Vec<_> = nodes(fine.restriction(), fine_values, element).collect();
        let origin = expected[0];
        let given: Vec<_> =
            nodes(coarse.restriction(), coarse_values, element).map(|x| minus(x, origin)).collect();
        let size = given.iter().fold(0.0, |size, &x| magnitude(x).max(size));
        let tolerance = 1e-12 * size + 16.0 * f64::EPSILON * magnitude(origin);
        expected.iter().enumerate().any(|(node, &x)| {
            let found = table
                .as_ref()
                .map_or_else(|| given[node], |table| blend(&given, table.row(0, node)));
            magnitude(minus(minus(x, origin), found)) > tolerance
        })
    }))
}
