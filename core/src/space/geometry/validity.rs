//! Checking, once for each change of some coordinates, that no cell on them is tangled or folded.

use parking_lot::Mutex;
use quadrille_base::Result;
use quadrille_element::map::cells::{Cells, nodes};
use quadrille_element::map::{MapBounds, find_fold};

use crate::space::Data;
use crate::{Restriction, Shared, Vector};

/// With fewer cells than this, coordinates that may never change are not worth compiling a kernel.
const MANY_CELLS: usize = 200_000;

const ADVICE: &str = "move the nodes less, or mesh the domain again";

/// A further condition on the coordinates of a mesh. It gives a cell that breaks it, and what to say of that.
pub type Condition = Box<dyn Fn(&Vector) -> Result<Option<(usize, String)>> + Send + Sync>;

/// What is wrong with an element.
#[derive(Clone)]
pub(crate) struct Defect {
    pub element: usize,
    pub message: String,
}

/// Blocks of cells on one vector of coordinates, and what is known of them.
pub(super) struct Validity {
    coordinates: Shared<Vector>,
    blocks: Vec<Cells>,
    /// Whether the blocks make up a mesh, in which no two cells may lie on one another.
    is_mesh: bool,
    /// Whether other ranks hold more of it.
    is_part: bool,
    condition: Option<Condition>,
    state: Mutex<State>,
}

/// Makes the kernel that finds the sign of most cells' determinants, where one would be quicker than the host.
pub(crate) type Screen = fn(&Shared<Vector>, &Restriction, &mut MapBounds) -> Result<Option<Data>>;

#[derive(Default)]
struct State {
    /// The version of the coordinates that were last checked, and what was found.
    verdict: Option<(u64, Option<Defect>)>,
    /// One for each block.
    bounds: Vec<MapBounds>,
    /// For each block, the signs that a kernel finds, if it has one.
    signs: Vec<Option<Data>>,
    /// Which cells had a negative determinant at first. None of a mesh's had.
    mirrored: Vec<bool>,
}

impl Validity {
    /// For elements that may have either handedness when they are first used.
    pub fn of_block(coordinates: &Shared<Vector>, block: Cells) -> Self {
        let coordinates = coordinates.clone();
        Self {
            coordinates,
            blocks: vec![block],
            is_mesh: false,
            is_part: false,
            condition: None,
            state: Mutex::default(),
        }
    }

    /// For a mesh that is now sound, with positive determinants.
    pub fn of_mesh(
        coordinates: &Shared<Vector>,
        blocks: Vec<Cells>,
        is_part: bool,
        condition: Option<Condition>,
    ) -> Result<Self> {
        let state =
            State { verdict: Some((coordinates.read()?.version(), None)), ..State::default() };
        Ok(Self {
            coordinates: coordinates.clone(),
            blocks,
            is_mesh: true,
            is_part,
            condition,
            state: state.into(),
        })
    }

    /// The first defect under the current coordinates.
    pub fn defect(&self, screen: Screen) -> Result<Option<Defect>> {
        let coordinates = self.coordinates.read()?;
        let mut state = self.state.lock();
        if let Some((version, defect)) = &state.verdict
            && *version == coordinates.version()
        {
            return Ok(defect.clone());
        }
        // Whoever reads a vector of another length reports that.
        if coordinates.len() != self.blocks[0].0.vector_len() {
            return Ok(None);
        }
        if state.bounds.is_empty() {
            let new = |(nodes, element): &Cells| MapBounds::new(element, nodes.components());
            state.bounds = self.blocks.iter().map(new).collect::<Result<_>>()?;
        }
        let cells: usize = self.blocks.iter().map(|(nodes, _)| nodes.elements()).sum();
        if state.signs.is_empty() && (state.verdict.is_some() || cells >= MANY_CELLS) {
            let new = |((nodes, _), bounds): (&Cells, _)| screen(&self.coordinates, nodes, bounds);
            state.signs =
                self.blocks.iter().zip(&mut state.bounds).map(new).collect::<Result<_>>()?;
        }
        let mut defect = match self.mirrored(&coordinates, &mut state)? {
            Ok(mirrored) => self.fold(&coordinates, mirrored, &mut state)?,
            Err(defect) => Some(defect),
        };
        if let (None, Some(condition)) = (&defect, &self.condition) {
            let broken = condition(&coordinates)?;
            defect = broken.map(|(element, message)| Defect { element, message });
        }
        state.verdict = Some((coordinates.version(), defect.clone()));
        Ok(defect)
    }

    /// Whether each cell has a negative determinant, or else the first that is tangled.
    fn mirrored(
        &self,
        coordinates: &Vector,
        state: &mut State,
    ) -> Result<Result<Vec<bool>, Defect>> {
        let mut mirrored = Vec::new();
        for (block, (restriction, _)) in self.blocks.iter().enumerate() {
            let signs = state.signs.get(block).and_then(Option::as_ref);
            let signs = signs.map(|signs| signs.read(coordinates.backend())).transpose()?;
            let signs = signs.as_ref().map(|signs| signs.read()).transpose()?;
            let signs = signs.as_deref().unwrap_or_default();
            let first = mirrored.len();
            mirrored.extend(signs.iter().map(|&sign| sign < 0.0));
            mirrored.resize(first + restriction.elements(), false);
            if !signs.is_empty() && !signs.contains(&0.0) {
                continue;
            }
            // Not in parallel: callers hold locks, for which rayon's threads may all be waiting.
            let values = coordinates.read()?;
            let is_open = |&index: &usize| signs.get(index).is_none_or(|&sign| sign == 0.0);
            for index in (0..restriction.elements()).filter(is_open) {
                match state.bounds[block].is_mirrored(nodes(restriction, &values, index)) {
                    Ok(own) => mirrored[first + index] = own,
                    Err([least, greatest]) => {
                        let message = format!(
                            "the cell is tangled: its Jacobian determinant runs from {least:.3e} to \
                             {greatest:.3e}; {ADVICE}"
                        );
                        return Ok(Err(Defect { element: first + index, message }));
                    }
                }
            }
        }
        Ok(Ok(mirrored))
    }

    /// A cell that is sound alone, but lies over its neighbour.
    fn fold(
        &self,
        coordinates: &Vector,
        mirrored: Vec<bool>,
        state: &mut State,
    ) -> Result<Option<Defect>> {
        if state.mirrored.is_empty() {
            state.mirrored =
                if self.is_mesh { vec![false; mirrored.len()] } else { mirrored.clone() };
        }
        let (restriction, element) = &self.blocks[0];
        let folded = if self.is_mesh && element.cell().dimension() < restriction.components() {
            find_fold(&self.blocks, &coordinates.read()?).map(|[cell, _]| cell)
        } else if self.is_part {
            // Its neighbour may be on another rank.
            let message =
                || format!("the mesh is tangled or mirrored: the cell is inside out; {ADVICE}");
            let turned = mirrored.iter().position(|&is_mirrored| is_mirrored);
            return Ok(turned.map(|element| Defect { element, message: message() }));
        } else if mirrored != state.mirrored {
            let turned = mirrored.iter().zip(&state.mirrored).map(|(now, then)| now != then);
            self.turned_alone(&turned.collect::<Vec<_>>())
        } else {
            None
        };
        let message =
            || format!("the mesh is tangled: the cell has folded over its neighbour; {ADVICE}");
        Ok(folded.map(|element| Defect { element, message: message() }))
    }

    /// A cell that has turned inside out, and shares a node with one that has not. A whole body may be mirrored.
    fn turned_alone(&self, turned: &[bool]) -> Option<usize> {
        if turned.iter().all(|&own| own == turned[0]) {
            return None;
        }
        let cells = || {
            self.blocks.iter().flat_map(|(restriction, _)| {
                (0..restriction.elements()).map(move |index| {
                    (0..restriction.nodes())
                        .filter_map(move |node| restriction.entry(index, node, 0))
                })
            })
        };
        let mut is_upright = vec![false; self.blocks[0].0.vector_len()];
        for (entries, _) in cells().zip(turned).filter(|(_, turned)| !**turned) {
            for entry in entries {
                is_upright[entry] = true;
            }
        }
        cells().zip(turned).position(|(mut entries, &own)| own && entries.any(|at| is_upright[at]))
    }
}
