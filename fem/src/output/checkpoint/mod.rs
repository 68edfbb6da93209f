//! The state of a run, saved so that another can continue it.

mod npz;
mod points;
mod ranks;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use quadrille_core::{Mapping, PointData, Vector};

use self::npz::{Array, Kind};
use self::points::PointOrder;
use self::ranks::Runs;
use super::atomic;
use crate::space::FunctionSpace;
use crate::{Error, Mesh, Result};

/// The version of the layout that [`Checkpoint`] describes.
const FORMAT: u64 = 1;

/// Named fields, point data and numbers, in an order that depends on neither the backend nor the
/// numbering of the mesh, nor the number of ranks. On several ranks its calls are collective, and each
/// rank holds all of it.
///
/// The file is an `.npz` archive, which `numpy.load` reads. Each array has a CRC-32, and is checked
/// on reading. Cells come by rising tag, and those cut from one cell in the order of refinement.
///
/// | Array | Holds |
/// |---|---|
/// | `format` | 1 |
/// | `cells/tags`, `cells/centres` | each cell's tag, and the mean of its nodes |
/// | `field/NAME` | `[cell][node][component]`, flat, as from [`FunctionSpace::export`] |
/// | `space/NAME` | the field's family (0 H¹, 1 H(curl), 2 H(div), 3 discontinuous), order and components |
/// | `points/NAME` | `[element][point][scalar]`, flat; the faces of one cell come in their order |
/// | `elements/NAME` | for each of those elements: its cell's place in `cells/tags`, its points and its scalars |
/// | `values/NAME` | any numbers |
#[derive(Clone)]
pub struct Checkpoint {
    mesh: Mesh,
    /// The file that it was read from.
    path: Option<PathBuf>,
    arrays: BTreeMap<String, Array>,
}

impl Checkpoint {
    /// An empty checkpoint of a run on `mesh`.
    pub fn new(mesh: &Mesh) -> Self {
        let arrays = [("format".to_owned(), unsigned(vec![FORMAT]))].into();
        Self { mesh: mesh.clone(), path: None, arrays }
    }

    /// The tags and centres of the cells of all ranks. Collective.
    fn cells(&self) -> Result<(Vec<u64>, Vec<f64>)> {
        let (mesh, mut tags, mut centres) = (&self.mesh, Vec::new(), Vec::new());
        for (block, index) in mesh.cells_by_tag() {
            let block = &mesh.blocks()[block];
            let mean = vec![1.0 / block.nodes_per_cell() as f64; block.nodes_per_cell()];
            tags.push(f64::from_bits(block.tags()[index]));
            centres.extend(mesh.blend(block.cell_nodes(index), &mean));
        }
        let tags = Runs::of_cells(mesh, |_| 1).gather(tags)?.into_iter().map(f64::to_bits);
        Ok((tags.collect(), Runs::of_cells(mesh, |_| 3).gather(centres)?))
    }

    /// Adds or replaces a field.
    pub fn set_field(&mut self, name: &str, space: &FunctionSpace, values: &Vector) -> Result<()> {
        self.mesh.ensure_same_cells(space.mesh())?;
        self.set("field", name, floats(&runs(space).gather(space.export(values)?)?))?;
        self.set("space", name, describe(space))
    }

    /// Adds or replaces data at the points, or on the elements, of a space on this mesh or on a part
    /// of it. For a [`PointState`](quadrille_core::PointState), give its committed copy.
    pub fn set_points(&mut self, name: &str, data: &PointData) -> Result<()> {
        let order = PointOrder::new(&self.mesh, data)?;
        self.set(
            "points",
            name,
            floats(&order.runs(&self.mesh).gather(order.export(&data.to_vec()?))?),
        )?;
        let table = order.table(&self.mesh)?;
        self.set("elements", name, Array { shape: vec![table.len() / 3, 3], ..unsigned(table) })
    }

    /// Adds or replaces a list of numbers, such as the time and the step.
    pub fn set_values(&mut self, name: &str, values: &[f64]) -> Result<()> {
        self.set("values", name, floats(values))
    }

    /// Writes the file.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (tags, centres) = self.cells()?;
        if self.mesh.distribution().is_some_and(|whole| whole.world.rank() > 0) {
            return Ok(());
        }
        let centres = Array { shape: vec![tags.len(), 3], ..floats(&centres) };
        let cells = [("cells/centres", &centres), ("cells/tags", &unsigned(tags))];
        let arrays = self.arrays.iter().map(|(name, array)| (name.as_str(), array)).chain(cells);
        atomic::write(path.as_ref(), |file| npz::write(file, &arrays.collect()))
    }

    /// Reads a file that was written for the cells of `mesh`, however they were ordered.
    pub fn read(path: impl AsRef<Path>, mesh: &Mesh) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        let mut read =
            Self { mesh: mesh.clone(), path: Some(path.into()), arrays: BTreeMap::new() };
        read.arrays = npz::read(BufReader::new(file), length).map_err(|cause| read.fault(cause))?;
        match read.arrays.get("format").map(|array| &array.bits[..]) {
            Some([FORMAT]) => read.check_cells().map(|()| read),
            Some([other]) => {
                Err(read.fault(format!("format {other} needs another release to read")))
            }
            _ => Err(read.fault("this archive is not a checkpoint: it has no `format`")),
        }
    }

    /// A field, on the backend of `space`, which must be of the kind that it was saved from.
    pub fn field(&self, name: &str, space: &FunctionSpace) -> Result<Vector> {
        self.mesh.ensure_same_cells(space.mesh())?;
        let values = self.floats("field", name)?;
        let (saved, asked) = (&self.get("space", name, Kind::Unsigned)?.bits, describe(space).bits);
        if *saved != asked {
            return Err(self.fault(format!(
                "field `{name}` has the family, order and components {saved:?}, \
                 but the space has {asked:?}"
            )));
        }
        let own = runs(space).pick(&values)?;
        space
            .import(&own.ok_or_else(|| self.fault(format!("field `{name}` has the wrong length")))?)
    }

    /// Saved point data in the order of `data`, ready for its `set` or for that of its state. It must
    /// have the elements, points and scalars of what was saved.
    pub fn points(&self, name: &str, data: &PointData) -> Result<Vec<f64>> {
        let (order, values) = (PointOrder::new(&self.mesh, data)?, self.floats("points", name)?);
        let saved = &self.get("elements", name, Kind::Unsigned)?.bits;
        let is_alike = *saved == order.table(&self.mesh)?;
        let own = order.runs(&self.mesh).pick(&values)?.filter(|_| is_alike).ok_or_else(|| {
            self.fault(format!(
                "`{name}` was saved at other points, {} values on {} elements; use the same cells, \
                 quadrature and number of scalars",
                values.len(),
                saved.len() / 3
            ))
        })?;
        Ok(order.import(&own))
    }

    /// A list of numbers.
    pub fn values(&self, name: &str) -> Result<Vec<f64>> {
        self.floats("values", name)
    }

    fn check_cells(&self) -> Result<()> {
        let (tags, is) = self.cells()?;
        let (saved, was) =
            (self.get("cells", "tags", Kind::Unsigned)?, self.floats("cells", "centres")?);
        if saved.bits.len() != tags.len() || was.len() != is.len() {
            return Err(self.fault(format!(
                "it was saved on {} cells, but the mesh has {}; read and refine the mesh as before",
                saved.bits.len(),
                tags.len()
            )));
        }
        let reach = self.mesh.bounds().as_flattened().iter().fold(0.0, |r, x| x.abs().max(r));
        let stays = |at: usize| (was[at] - is[at]).abs() <= 1e-12 * reach;
        let agrees =
            |cell: usize| saved.bits[cell] == tags[cell] && (3 * cell..).take(3).all(stays);
        match (0..tags.len()).find(|&cell| !agrees(cell)) {
            None => Ok(()),
            Some(cell) => Err(self.fault(format!(
                "it was saved on another mesh, which has no cell {} where this one does",
                tags[cell]
            ))),
        }
    }

    fn set(&mut self, folder: &str, name: &str, array: Array) -> Result<()> {
        let is_special = |character: char| character.is_control() || "/\\".contains(character);
        if !(1..=200).contains(&name.len()) || name.contains(is_special) {
            return Err(Error::invalid(format!(
                "a name in a checkpoint has 1 to 200 bytes, and no slash or control character, \
                 unlike {name:?}"
            )));
        }
        self.arrays.insert(format!("{folder}/{name}"), array);
        Ok(())
    }

    fn get(&self, folder: &str, name: &str, kind: Kind) -> Result<&Array> {
        let found = self.arrays.get(&format!("{folder}/{name}")).filter(|array| array.kind == kind);
        found.ok_or_else(|| {
            let names: Vec<_> = self.arrays.keys().map(String::as_str).collect();
            self.fault(format!("there is no `{folder}/{name}`; there are {}", names.join(", ")))
        })
    }

    fn floats(&self, folder: &str, name: &str) -> Result<Vec<f64>> {
        Ok(self.get(folder, name, Kind::Float)?.bits.iter().copied().map(f64::from_bits).collect())
    }

    fn fault(&self, cause: impl Into<String>) -> Error {
        match self.path.clone() {
            Some(path) => Error::BadFile { path, at: None, cause: cause.into() },
            None => Error::invalid(cause),
        }
    }
}

impl std::fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checkpoint").field("arrays", &self.arrays.keys()).finish_non_exhaustive()
    }
}

fn runs(space: &FunctionSpace) -> Runs<'_> {
    let nodes = |block| space.element(block).map_or(0, |element| element.len());
    Runs::of_cells(space.mesh(), |block| nodes(block) * space.components())
}

fn floats(values: &[f64]) -> Array {
    Array { kind: Kind::Float, ..unsigned(values.iter().map(|value| value.to_bits()).collect()) }
}

fn unsigned(bits: Vec<u64>) -> Array {
    Array { kind: Kind::Unsigned, shape: vec![bits.len()], bits }
}

fn describe(space: &FunctionSpace) -> Array {
    let family = match space.mapping() {
        Mapping::Covariant => 1,
        Mapping::Contravariant => 2,
        _ if space.is_continuous() => 0,
        _ => 3,
    };
    unsigned(vec![family, space.order() as u64, space.components() as u64])
}
