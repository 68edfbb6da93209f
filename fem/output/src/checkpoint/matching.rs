//! Finding the cells and faces of a file of format 1 by where they lie.
//!
//! Such a file takes no heed of a negative physical tag, and holds an inner face as a part of the first
//! cell that has it. So its cells on a surface or a curve may be turned otherwise and come in another order,
//! and its faces may be seen from the other side. Each rank holds a few numbers for every element of the file.

use std::collections::hash_map::Entry;
use std::ops::Range;

use quadrille_core::vectors::{Point, magnitude, minus};
use quadrille_core::{Cell, PointData, Quantity};
use quadrille_fem::space::FunctionSpace;
use quadrille_fem::{Mesh, Result};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use rustc_hash::FxHashMap;

use super::points::COLUMNS;
use super::symmetry::{Symmetry, on_face};
use super::{MARK, mark_tolerance};

/// The most that matching takes, for each cell or element of the file.
pub(super) const BYTES: u128 = 256;

/// An element of the file: its place there, and how it is turned.
#[derive(Clone, Copy)]
struct Counterpart {
    place: usize,
    symmetry: Symmetry,
}

/// The saved cell for each of this rank's.
pub(super) struct Matching {
    cells: Vec<Counterpart>,
    /// The number of cells in the file.
    total: usize,
}

/// Elements of the file, by their marks.
struct Marks {
    tree: RTree<GeomWithData<Point, usize>>,
    /// The tree's unit of length, within which two marks are the same.
    tolerance: f64,
}

impl Marks {
    fn new(mesh: &Mesh, marks: &[Point]) -> Self {
        let tolerance = mark_tolerance(mesh);
        let entry =
            |(place, mark): (usize, &Point)| GeomWithData::new(mark.map(|x| x / tolerance), place);
        // No point of the mesh is that far out, and a search would overflow there.
        let is_near =
            |entry: &GeomWithData<Point, usize>| entry.geom().iter().all(|x| x.abs() < 1e20);
        let entries = marks.iter().enumerate().map(entry).filter(is_near);
        Self { tree: RTree::bulk_load(entries.collect()), tolerance }
    }

    /// The element that has one of these marks. Of several in one place, it is the likely one.
    fn find(
        &self,
        marks: impl Iterator<Item = (Symmetry, Point)>,
        is_likely: impl Fn(usize) -> bool,
    ) -> Option<Counterpart> {
        let twins = marks.flat_map(|(symmetry, mark)| {
            let mark = mark.map(|x| x / self.tolerance);
            let nearest = self.tree.nearest_neighbor_iter(mark);
            let near =
                nearest.take_while(move |entry| magnitude(minus(*entry.geom(), mark)) <= 1.0);
            near.map(move |entry| Counterpart { place: entry.data, symmetry })
        });
        twins.min_by_key(|twin| !is_likely(twin.place))
    }
}

impl Matching {
    /// For a file whose `total` cells are the mesh's as they stand.
    pub(super) fn same(mesh: &Mesh, total: usize) -> Self {
        let twin = |place| Counterpart { place, symmetry: Symmetry::IDENTITY };
        Self { cells: mesh.tag_places().into_iter().map(twin).collect(), total }
    }

    /// For a surface or a curve, if the file's cells are its own. Collective.
    pub(super) fn new(mesh: &Mesh, tags: &[u64], marks: &[Point]) -> Result<Option<Self>> {
        if mesh.dimension() == mesh.space_dimension() || tags.len() != marks.len() {
            return Ok(None);
        }
        let saved = Marks::new(mesh, marks);
        let mut cells = Vec::new();
        for block in mesh.blocks() {
            let symmetries: Vec<_> = Symmetry::all(block.cell()).collect();
            let points: Vec<_> =
                symmetries.iter().map(|own| own.point(block.cell(), MARK)).collect();
            let weights = block.element()?.tabulate(Quantity::Value, &points)?;
            for (index, &tag) in block.tags().iter().enumerate() {
                let mark = |at| mesh.blend(block.cell_nodes(index), weights.row(0, at));
                let own = symmetries.iter().enumerate().map(|(at, &symmetry)| (symmetry, mark(at)));
                cells.push(saved.find(own, |place| tags[place] == tag));
            }
        }
        Ok(one_to_one(mesh, cells, tags.len())?.map(|cells| Self { cells, total: tags.len() }))
    }

    /// What [`FunctionSpace::import`] takes, from a saved field of `len` values whose parts `pick` reads.
    /// Collective.
    pub(super) fn field(
        &self,
        space: &FunctionSpace,
        len: usize,
        pick: impl FnOnce(&[Range<usize>]) -> Result<Vec<f64>>,
    ) -> Result<Option<Vec<f64>>> {
        let mesh = space.mesh();
        let element = |block| space.element(block).expect("a space has an element for each block");
        let twin = |(block, index): (usize, usize)| {
            (block, self.cells[mesh.blocks()[block].range().start + index])
        };
        let own: Vec<_> = mesh.cells_by_tag().into_iter().map(twin).collect();
        let mut sizes = vec![0.0; self.total];
        for &(block, twin) in &own {
            sizes[twin.place] = (element(block).len() * space.components()) as f64;
        }
        sum_over_ranks(mesh, &mut sizes)?;
        let Some(runs) = runs(sizes.iter().map(|&size| size as usize), len) else {
            return Ok(None);
        };
        let mut values = pick(&Vec::from_iter(own.iter().map(|own| runs[own.1.place].clone())))?;
        let mut transfers = FxHashMap::default();
        let mut start = 0;
        for (block, Counterpart { place, symmetry }) in own {
            let run = start..start + runs[place].len();
            start = run.end;
            if symmetry != Symmetry::IDENTITY {
                let transfer = match transfers.entry((block, symmetry)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(symmetry.on_nodes(element(block))?),
                };
                transfer.apply(&mut values[run], space.components());
            }
        }
        Ok(Some(values))
    }

    /// Saved values in the order of `data`, if the elements of `table` are its own. There are `len` of them,
    /// whose parts `pick` reads. Collective.
    pub(super) fn points(
        &self,
        mesh: &Mesh,
        data: &PointData,
        table: &[[usize; COLUMNS]],
        len: usize,
        pick: impl FnOnce(&[Range<usize>]) -> Result<Vec<f64>>,
    ) -> Result<Option<Vec<f64>>> {
        let sizes = table.iter().map(|&[_, _, points, scalars]| points.saturating_mul(scalars));
        let Some(runs) = runs(sizes, len) else { return Ok(None) };
        let Some(twins) = self.elements(mesh, data, table)? else { return Ok(None) };
        let mut values = pick(&Vec::from_iter(twins.iter().map(|twin| runs[twin.place].clone())))?;
        let mut transfers = FxHashMap::default();
        let mut start = 0;
        let elements = data.elements().zip(data.faces()).zip(data.reference_points());
        for ((((cell, _), face), rule), Counterpart { place, symmetry }) in elements.zip(twins) {
            let run = start..start + runs[place].len();
            start = run.end;
            if symmetry == Symmetry::IDENTITY || rule.len() < 2 {
                continue;
            }
            // The elements of a block have the same rule.
            let transfer = match transfers.entry((rule.as_ptr(), symmetry)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let cell = mesh.cell(cell).0.cell();
                    let points =
                        face.map_or_else(|| rule.to_vec(), |face| on_face(cell, face, rule));
                    new.insert(symmetry.on_points(shape(cell, face), &points)?)
                }
            };
            transfer.apply(&mut values[run], data.scalars());
        }
        Ok(Some(values))
    }

    /// The row of `table` for each element of `data`. Collective.
    fn elements(
        &self,
        mesh: &Mesh,
        data: &PointData,
        table: &[[usize; COLUMNS]],
    ) -> Result<Option<Vec<Counterpart>>> {
        let faces = self.saved_faces(mesh, table)?;
        // Scattered points may share a cell, and then come in turn.
        let mut inside = FxHashMap::<usize, Vec<usize>>::default();
        for (row, &[place, ..]) in table.iter().enumerate().rev().filter(|(_, row)| row[1] == 0) {
            inside.entry(place).or_default().push(row);
        }
        let mut twins = Vec::new();
        let elements = data.elements().zip(data.faces()).zip(data.reference_points());
        for (((cell, points), face), rule) in elements {
            let Counterpart { place, symmetry } = self.cells[cell];
            let twin = match face {
                None => inside
                    .get_mut(&place)
                    .and_then(Vec::pop)
                    .map(|place| Counterpart { place, symmetry }),
                Some(face) => {
                    let (block, index) = mesh.cell(cell);
                    let own = block.cell().faces()[face];
                    let vertices = block.vertices(index);
                    let mark = |turn: Symmetry| {
                        (turn, face_mark(mesh, own.len(), |at| vertices[own[turn.vertex(at)]]))
                    };
                    let marks = Symmetry::all(shape(block.cell(), Some(face))).map(mark);
                    faces.find(marks, |row| table[row][0] == place)
                }
            };
            // Several values that have no reference points cannot be turned.
            let fits = |twin: &Counterpart| {
                table[twin.place][2..] == [points, data.scalars()]
                    && (twin.symmetry == Symmetry::IDENTITY || points == rule.len().max(1))
            };
            twins.push(twin.filter(fits));
        }
        one_to_one(mesh, twins, table.len())
    }

    /// The rows of `table` that are on faces. Each is marked by the rank that has its cell. Collective.
    fn saved_faces(&self, mesh: &Mesh, table: &[[usize; COLUMNS]]) -> Result<Marks> {
        let cells: FxHashMap<_, _> =
            self.cells.iter().enumerate().map(|(cell, twin)| (twin.place, cell)).collect();
        let mark = |&[place, side, ..]: &[usize; COLUMNS]| {
            let Some(&cell) = cells.get(&place) else { return [0.0; 3] };
            let (block, index) = mesh.cell(cell);
            let symmetry = self.cells[cell].symmetry;
            match side.checked_sub(1).and_then(|face| block.cell().faces().get(face)) {
                Some(face) => {
                    let vertices = block.vertices(index);
                    face_mark(mesh, face.len(), |at| vertices[symmetry.vertex(face[at])])
                }
                None => [f64::NAN; 3],
            }
        };
        let unmarked = |row: &[usize; COLUMNS]| row[0] >= self.total;
        let mut marks: Vec<_> =
            table.iter().map(|row| if unmarked(row) { [f64::NAN; 3] } else { mark(row) }).collect();
        sum_over_ranks(mesh, marks.as_flattened_mut())?;
        Ok(Marks::new(mesh, &marks))
    }
}

fn shape(cell: Cell, face: Option<usize>) -> Cell {
    face.and_then(|face| cell.face_cell(face)).unwrap_or(cell)
}

/// A point among the `count` vertices of a face that every symmetry moves.
fn face_mark(mesh: &Mesh, count: usize, vertex: impl Fn(usize) -> u32) -> Point {
    let weights = [1.0, 2.0, 3.0, 4.0].map(|weight| weight / (count * (count + 1) / 2) as f64);
    mesh.blend(&Vec::from_iter((0..count).map(vertex)), &weights)
}

/// Runs of these sizes one after another, if they add up to `len`.
fn runs(sizes: impl Iterator<Item = usize>, len: usize) -> Option<Vec<Range<usize>>> {
    let mut runs = Vec::new();
    let mut end = 0_usize;
    for size in sizes {
        runs.push(end..end.checked_add(size)?);
        end += size;
    }
    (end == len).then_some(runs)
}

/// The twins, if every element has one and each of the file's `total` is taken once. Collective.
fn one_to_one(
    mesh: &Mesh,
    twins: Vec<Option<Counterpart>>,
    total: usize,
) -> Result<Option<Vec<Counterpart>>> {
    // The last entry counts the elements that have none.
    let mut uses = vec![0.0; total + 1];
    for twin in &twins {
        uses[twin.map_or(total, |twin| twin.place)] += 1.0;
    }
    sum_over_ranks(mesh, &mut uses)?;
    let is_whole = uses[total] == 0.0 && uses[..total].iter().all(|&count| count == 1.0);
    Ok(is_whole.then(|| twins.into_iter().flatten().collect()))
}

fn sum_over_ranks(mesh: &Mesh, values: &mut [f64]) -> Result<()> {
    mesh.distribution().map(|whole| whole.world.sum(values)).transpose()?;
    Ok(())
}
