//! The state of a run, saved so that another can continue it.

mod former;
mod matching;
mod npz;
mod points;
mod ranks;
mod symmetry;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrille_core::{Mapping, PointData, Quantity, Vector, ensure_host_memory};
use quadrille_fem::space::FunctionSpace;
use quadrille_fem::{Error, Mesh, Result};
use quadrille_mesh::mesh::CellBlock;

use self::matching::Matching;
use self::npz::{Array, Held, Kind, Reading};
use self::points::PointOrder;
use self::ranks::Runs;
use super::atomic;

/// The version of the layout that [`Checkpoint`] describes. Every earlier one must stay readable.
const FORMAT: u64 = 2;

/// The most that sorting and describing the cells takes, for each.
const CELL_BYTES: u128 = 128;

/// A reference point that every symmetry of a cell moves, so its place tells how the cell is turned.
const MARK: [f64; 3] = [0.1, 0.2, 0.3];

/// Named fields, point data and numbers, in an order that depends on neither the backend nor the
/// numbering of the mesh, nor the number of ranks. On several ranks its calls are collective, and each
/// rank holds only what is on its own cells.
///
/// The file is an `.npz` archive, which `numpy.load` reads. Each array has a CRC-32, and is checked
/// on reading. Cells come by rising tag, and those cut from one cell in the order of refinement.
///
/// | Array | Holds |
/// |---|---|
/// | `format` | 2 |
/// | `cells/tags`, `cells/marks` | each cell's tag, and where its reference point (0.1, 0.2, 0.3) lies |
/// | `field/NAME` | `[cell][node][component]`, flat, as from [`FunctionSpace::export`] |
/// | `space/NAME` | the field's family (0 H¹, 1 H(curl), 2 H(div), 3 discontinuous), order and components |
/// | `points/NAME` | `[element][point][scalar]`, flat; the faces of one cell come in their order |
/// | `elements/NAME` | for each of those elements: its cell's place in `cells/tags`, its face, its points and its scalars |
/// | `rules/NAME` | for each of them, a weighted mean of its reference points, which tells one quadrature from another |
/// | `values/NAME` | any numbers |
/// | `former/...` | the cells that arrays from a file of format 1 lie on, if those are turned otherwise |
#[derive(Clone)]
pub struct Checkpoint {
    mesh: Mesh,
    /// The file that it was read from.
    path: Option<PathBuf>,
    arrays: BTreeMap<String, Array>,
    /// Where the cells of `former/marks` are in the mesh.
    former: Option<Arc<Matching>>,
}

impl Checkpoint {
    /// An empty checkpoint of a run on `mesh`.
    pub fn new(mesh: &Mesh) -> Self {
        let arrays = [("format".to_owned(), unsigned(vec![FORMAT]))].into();
        Self { mesh: mesh.clone(), path: None, arrays, former: None }
    }

    /// The tags and the marks of this rank's cells, and where they lie among those of all. Collective.
    fn cells(&self) -> Result<[(Runs, Vec<u64>); 2]> {
        self.ensure_memory(CELL_BYTES * self.mesh.cell_count() as u128)?;
        let mesh = &self.mesh;
        let mut tags = Vec::new();
        let mut marks = Vec::new();
        let at_mark = |block: &CellBlock| -> Result<_> {
            let mark =
                std::array::from_fn(|axis| if axis < mesh.dimension() { MARK[axis] } else { 0.0 });
            Ok(block.element()?.tabulate(Quantity::Value, &[mark])?)
        };
        let weights = mesh.blocks().iter().map(at_mark).collect::<Result<Vec<_>>>()?;
        for (block, index) in mesh.cells_by_tag() {
            let weights = weights[block].as_slice();
            let block = &mesh.blocks()[block];
            tags.push(block.tags()[index]);
            marks.extend(mesh.blend(block.cell_nodes(index), weights).map(f64::to_bits));
        }
        Ok([(Runs::of_cells(mesh, |_| 1)?, tags), (Runs::of_cells(mesh, |_| 3)?, marks)])
    }

    /// Adds or replaces a field.
    pub fn set_field(&mut self, name: &str, space: &FunctionSpace, values: &Vector) -> Result<()> {
        self.mesh.ensure_same_cells(space.mesh())?;
        self.ensure_memory(field_bytes(space))?;
        self.set(
            "field",
            name,
            runs(space)?.array(Kind::Float, None, bits(space.export(values)?)),
        )?;
        self.arrays.remove(&format!("former/field/{name}"));
        self.set("space", name, describe(space))
    }

    /// Adds or replaces data at the points, or on the elements, of a space on this mesh or on a part
    /// of it. For a [`PointState`](quadrille_core::PointState), give its committed copy.
    pub fn set_points(&mut self, name: &str, data: &PointData) -> Result<()> {
        self.ensure_memory(point_bytes(data))?;
        let order = PointOrder::new(&self.mesh, data)?;
        let values = bits(order.export(&self.mesh.point_values(data)?));
        self.set("points", name, order.runs(&self.mesh)?.array(Kind::Float, None, values))?;
        let (rows, table) = order.table(&self.mesh)?;
        self.set("elements", name, rows.array(Kind::Unsigned, Some(points::COLUMNS), table))?;
        let (rows, means) = order.rules(&self.mesh)?;
        self.set("rules", name, rows.array(Kind::Float, Some(3), bits(means)))
    }

    /// Adds or replaces a list of numbers, such as the time and the step.
    pub fn set_values(&mut self, name: &str, values: &[f64]) -> Result<()> {
        self.set("values", name, Array { kind: Kind::Float, ..unsigned(bits(values.to_vec())) })
    }

    /// Writes the file. On several ranks the first does, and all return once it has.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let [(tag_runs, tags), (mark_runs, marks)] = self.cells()?;
        let marks = mark_runs.array(Kind::Float, Some(3), marks);
        let cells =
            [("cells/marks", &marks), ("cells/tags", &tag_runs.array(Kind::Unsigned, None, tags))];
        let arrays = self.arrays.iter().map(|(name, array)| (name.as_str(), array)).chain(cells);
        let mut arrays = arrays.collect::<BTreeMap<_, _>>().into_iter();
        let mut streamed = Ok(());
        let written = self.mesh.on_first_rank(|| {
            atomic::write(path.as_ref(), |file| {
                let mut archive = npz::Writer::new(file);
                for (name, array) in arrays.by_ref() {
                    let mut written = archive.start(name, array);
                    let Held::Parts(parts) = &array.held else {
                        written.and_then(|()| archive.push_all(array))?;
                        continue;
                    };
                    streamed = ranks::stream(&self.mesh, array, parts, |bits| {
                        if written.is_ok() {
                            written = archive.push(bits);
                        }
                    });
                    streamed.as_ref().map_err(|_| io::Error::other("another rank has stopped"))?;
                    written?;
                }
                archive.finish()
            })
        });
        streamed?;
        // The other ranks send their parts, and so does the first if its file has failed it.
        for (_, array) in arrays {
            if let Held::Parts(parts) = &array.held {
                ranks::stream(&self.mesh, array, parts, |_| ())?;
            }
        }
        self.mesh.together(written)
    }

    /// Reads a file that was written for the cells of `mesh`, however they were ordered. On several ranks
    /// the file stays open, and each reads its own parts as they are asked for.
    pub fn read(path: impl AsRef<Path>, mesh: &Mesh) -> Result<Self> {
        let path = path.as_ref();
        let mut read = Self { path: Some(path.into()), ..Self::new(mesh) };
        let reading = |name: &str| match (mesh.distribution(), name.split('/').next()) {
            (None, _) | (_, Some("format" | "space" | "values")) => Reading::Load,
            (Some(whole), _) if whole.world.rank() == 0 => Reading::Check,
            _ => Reading::Skip,
        };
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        read.arrays =
            mesh.together(opened.map_err(Error::io(path)).and_then(|(length, file)| {
                if mesh.distribution().is_none() {
                    ensure_host_memory(length.into())?;
                }
                npz::read(file, length, reading).map_err(|cause| read.fault(cause))
            }))?;
        match read.arrays.get("format").map(|array| &array.bits[..]) {
            Some(&[format @ 1..=FORMAT]) => {
                read.find_cells(format)?;
                read.arrays.insert("format".into(), unsigned(vec![FORMAT]));
                Ok(read)
            }
            Some([other]) => {
                Err(read.fault(format!("format {other} needs a later release to read")))
            }
            _ => Err(read.fault("this archive is not a checkpoint: it has no `format`")),
        }
    }

    /// A field, on the backend of `space`, which must be of the kind that it was saved from.
    pub fn field(&self, name: &str, space: &FunctionSpace) -> Result<Vector> {
        self.mesh.ensure_same_cells(space.mesh())?;
        let values = self.get("field", name, Kind::Float)?;
        let saved = &self.get("space", name, Kind::Unsigned)?.bits;
        let asked = describe(space).bits;
        if *saved != asked {
            return Err(self.fault(format!(
                "field `{name}` has the family, order and components {saved:?}, \
                 but the space has {asked:?}"
            )));
        }
        self.ensure_memory(2 * field_bytes(space))?;
        let own = match self.former_cells_of(name) {
            Some(cells) => self.former_field(cells, values, space)?,
            None => self.pick(values, &runs(space)?)?.map(floats),
        };
        let own = own.ok_or_else(|| self.fault(format!("field `{name}` has the wrong length")))?;
        let field = space.import(&own)?;
        let size = own.iter().fold(0.0_f64, |size, value| size.max(value.abs()));
        let is_lost = |(kept, saved): (f64, &f64)| (kept - saved).abs() > 1e-10 * size;
        self.mesh.together(match space.export(&field)?.into_iter().zip(&own).any(is_lost) {
            true => Err(self.fault(format!(
                "field `{name}` differs between cells that this space joins; use the periodic links \
                 that it was saved with"
            ))),
            false => Ok(field),
        })
    }

    /// Saved point data in the order of `data`, ready for its `set` or for that of its state. It must
    /// have the elements, quadrature and scalars of what was saved.
    pub fn points(&self, name: &str, data: &PointData) -> Result<Vec<f64>> {
        self.ensure_memory(point_bytes(data))?;
        let order = PointOrder::new(&self.mesh, data)?;
        let values = self.get("points", name, Kind::Float)?;
        let saved = self.get("elements", name, Kind::Unsigned)?;
        let (rows, table) = order.table(&self.mesh)?;
        let has_rules = self.has_rules(name, &order)?;
        let is_alike = has_rules && self.pick(saved, &rows)? == Some(table);
        let elsewhere = || {
            self.fault(format!(
                "`{name}` was saved at other points, {} values on {} elements; use the same cells, faces, \
                 quadrature and number of scalars",
                values.len(),
                saved.len() / points::COLUMNS
            ))
        };
        let own = self.pick(values, &order.runs(&self.mesh)?)?.filter(|_| is_alike);
        let own = self.mesh.together(own.ok_or_else(elsewhere));
        let is_format_1 = !self.arrays.contains_key(&format!("rules/{name}"));
        if is_format_1 && (own.is_err() || self.former.is_some()) {
            return self.former_points(values, saved, data)?.ok_or_else(elsewhere);
        }
        Ok(order.import(&floats(own?)))
    }

    /// A list of numbers.
    pub fn values(&self, name: &str) -> Result<Vec<f64>> {
        Ok(floats(self.get("values", name, Kind::Float)?.bits.clone()))
    }

    /// Whether data was saved at the reference points of `order`. What comes from a file of format 1
    /// has no record of them, and is taken as it is. Collective.
    fn has_rules(&self, name: &str, order: &PointOrder) -> Result<bool> {
        let Some(saved) = self.arrays.get(&format!("rules/{name}")) else { return Ok(true) };
        let (rows, means) = order.rules(&self.mesh)?;
        let is_near = |(saved, own): (f64, f64)| (saved - own).abs() <= points::ROUNDING;
        Ok(self
            .pick(saved, &rows)?
            .is_some_and(|saved| floats(saved).into_iter().zip(means).all(is_near)))
    }

    /// Collective.
    fn ensure_memory(&self, bytes: u128) -> Result<()> {
        self.mesh.together(ensure_host_memory(bytes).map_err(Error::from))
    }

    /// Checks that the file's cells are the mesh's, and finds any former ones. Collective.
    fn find_cells(&mut self, format: u64) -> Result<()> {
        let checked = self.check_cells();
        let may_be_turned = self.mesh.dimension() < self.mesh.space_dimension()
            && ["cells/tags", "cells/marks"].iter().all(|&name| self.arrays.contains_key(name));
        if checked.is_err() && format == 1 && may_be_turned {
            self.set_cells_aside();
            return if self.match_former_cells()? { Ok(()) } else { checked };
        }
        checked?;
        if self.arrays.contains_key("former/marks") && !self.match_former_cells()? {
            return Err(self.fault("the cells of `former/marks` are not those of this mesh"));
        }
        Ok(())
    }

    fn check_cells(&self) -> Result<()> {
        let [(tag_runs, tags), (mark_runs, is)] = self.cells()?;
        let saved = self.get("cells", "tags", Kind::Unsigned)?;
        let was = self.get("cells", "marks", Kind::Float)?;
        let Some((saved, was)) = self.pick(saved, &tag_runs)?.zip(self.pick(was, &mark_runs)?)
        else {
            return Err(self.fault(format!(
                "it was saved on {} cells, but the mesh has {}; read and refine the mesh as before",
                saved.len(),
                tag_runs.total
            )));
        };
        let tolerance = mark_tolerance(&self.mesh);
        let was = floats(was);
        let is = floats(is);
        let stays = |at: usize| (was[at] - is[at]).abs() <= tolerance;
        let agrees = |cell: usize| saved[cell] == tags[cell] && (3 * cell..).take(3).all(stays);
        self.mesh.together(match (0..tags.len()).find(|&cell| !agrees(cell)) {
            None => Ok(()),
            Some(cell) => Err(self.fault(format!(
                "it was saved on another mesh, which has no cell {} where this one does, or turns it otherwise",
                tags[cell]
            ))),
        })
    }

    fn set(&mut self, folder: &str, name: &str, array: Array) -> Result<()> {
        let is_special = |character: char| character.is_control() || "/\\".contains(character);
        if !(1..=200).contains(&name.len()) || name.contains(is_special) {
            return Err(Error::bad_output(format!(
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

    /// This rank's part of an array, or `None` if that is not made of such runs.
    fn pick(&self, array: &Array, runs: &Runs) -> Result<Option<Vec<u64>>> {
        if array.len() != runs.total {
            return Ok(None);
        }
        array.pick(&runs.own).map_err(|cause| self.unreadable(cause))
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        self.fault(format!("it can no longer be read ({cause})"))
    }

    fn fault(&self, cause: impl Into<String>) -> Error {
        match self.path.clone() {
            Some(path) => Error::bad_file(path, None, cause.into()),
            None => Error::bad_output(cause),
        }
    }
}

impl std::fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checkpoint").field("arrays", &self.arrays.keys()).finish_non_exhaustive()
    }
}

/// The distance within which two marks are the same but for rounding.
fn mark_tolerance(mesh: &Mesh) -> f64 {
    1e-12 * mesh.bounds().as_flattened().iter().fold(0.0, |reach, x| x.abs().max(reach))
}

fn runs(space: &FunctionSpace) -> Result<Runs> {
    let nodes = |block| space.element(block).map_or(0, |element| element.len());
    Runs::of_cells(space.mesh(), |block| nodes(block) * space.components())
}

/// What it takes to copy a field from a vector into the order of the file.
fn field_bytes(space: &FunctionSpace) -> u128 {
    let block_values = |(number, block): (usize, &CellBlock)| {
        block.len() as u128 * space.element(number).map_or(0, |element| element.len()) as u128
    };
    let nodes: u128 = space.mesh().blocks().iter().enumerate().map(block_values).sum();
    16 * nodes * space.components() as u128 + CELL_BYTES * space.mesh().cell_count() as u128
}

/// The same for point data.
fn point_bytes(data: &PointData) -> u128 {
    24 * data.len() as u128 + 2 * CELL_BYTES * data.elements().count() as u128
}

fn bits(values: Vec<f64>) -> Vec<u64> {
    values.into_iter().map(f64::to_bits).collect()
}

fn floats(bits: Vec<u64>) -> Vec<f64> {
    bits.into_iter().map(f64::from_bits).collect()
}

fn unsigned(bits: Vec<u64>) -> Array {
    Array { kind: Kind::Unsigned, shape: vec![bits.len()], bits, held: Held::Whole }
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
