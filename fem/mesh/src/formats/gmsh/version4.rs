//! The sections of MSH 4.1.

use super::contents::{Contents, Elements, read_kind, read_point};
use super::cursor::Cursor;
use crate::Result;

pub(super) fn read_section(name: &str, cursor: &mut Cursor, contents: &mut Contents) -> Result<()> {
    cursor.start_data();
    match name {
        "Entities" => read_entities(cursor, contents, |_, dimension| Ok(dimension)),
        "PartitionedEntities" => read_partitioned_entities(cursor, contents),
        "Nodes" => read_blocks(cursor, "nodes", |cursor| read_nodes(cursor, contents)),
        "Elements" => read_blocks(cursor, "elements", |cursor| read_elements(cursor, contents)),
        "Periodic" => contents.read_links(cursor, |cursor| cursor.count("the size of a matrix")),
        _ => {
            cursor.skip_section(name);
            Ok(())
        }
    }
}

fn read_tags(cursor: &mut Cursor) -> Result<Vec<i32>> {
    (0..cursor.count("the number of tags")?).map(|_| cursor.int("a tag")).collect()
}

/// `parent` reads what follows an entity's tag, and returns the dimension of the entity of the
/// model that it is a part of.
fn read_entities(
    cursor: &mut Cursor,
    contents: &mut Contents,
    parent: fn(&mut Cursor, usize) -> Result<usize>,
) -> Result<()> {
    let counts = (0..4).map(|_| cursor.count("the number of entities"));
    for (dimension, count) in counts.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        for _ in 0..count {
            let tag = cursor.int("an entity tag")?;
            let is_cut = parent(cursor, dimension)? != dimension;
            cursor.skip_floats(if dimension == 0 { 3 } else { 6 }, "a bounding box")?;
            let physicals = read_tags(cursor)?;
            if dimension > 0 {
                read_tags(cursor)?;
            }
            // A cut between partitions repeats the groups of what it cuts, and is in none of them.
            if !is_cut {
                contents.physicals.insert((dimension, tag), physicals);
            }
        }
    }
    Ok(())
}

fn read_partitioned_entities(cursor: &mut Cursor, contents: &mut Contents) -> Result<()> {
    cursor.size("the number of partitions")?;
    for _ in 0..2 * cursor.count("the number of ghost entities")? {
        cursor.int("a ghost entity")?;
    }
    read_entities(cursor, contents, |cursor, _| {
        let parent = cursor.dimension()?;
        cursor.int("an entity tag")?;
        read_tags(cursor)?;
        Ok(parent)
    })
}

/// Reads a section of blocks; `read_block` returns how many `items` each held.
fn read_blocks(
    cursor: &mut Cursor,
    items: &str,
    mut read_block: impl FnMut(&mut Cursor) -> Result<usize>,
) -> Result<()> {
    let blocks = cursor.count("the number of blocks")?;
    let promised = cursor.count(&format!("the number of {items}"))?;
    let header = cursor.last();
    cursor.size("the least tag")?;
    cursor.size("the greatest tag")?;
    let found = (0..blocks).map(|_| read_block(cursor)).sum::<Result<usize>>()?;
    if found != promised {
        let cause = format!("the header promises {promised} {items}, but the blocks hold {found}");
        return Err(cursor.fault_at(header, cause));
    }
    Ok(())
}

fn read_nodes(cursor: &mut Cursor, contents: &mut Contents) -> Result<usize> {
    let dimension = cursor.dimension()?;
    cursor.int("an entity tag")?;
    let parameters = if cursor.int("the parametric flag")? == 0 { 0 } else { dimension };
    let count = cursor.count("the number of nodes in a block")?;
    for _ in 0..count {
        let tag = cursor.size("a node tag")?;
        contents.node_indices.add(cursor, tag, cursor.last())?;
    }
    let stretches = cursor.records(count, Vec::new, |cursor, points| {
        points.push(read_point(cursor)?);
        cursor.skip_floats(parameters, "a parametric coordinate")
    })?;
    contents.points.extend(stretches.into_iter().flatten());
    Ok(count)
}

fn read_elements(cursor: &mut Cursor, contents: &mut Contents) -> Result<usize> {
    let dimension = cursor.dimension()?;
    let entity = cursor.int("an entity tag")?;
    let list = read_kind(cursor, &mut contents.elements)?;
    let cell = contents.elements[list].kind.cell;
    if cell.dimension() != dimension {
        return Err(cursor.fault(format!("a {dimension}D entity cannot hold a {cell}")));
    }
    let count = cursor.count("the number of elements in a block")?;
    let new = || Elements::new(contents.elements[list].kind.clone());
    let stretches = cursor.records(count, new, |cursor, elements| {
        let tag = cursor.size("an element tag")?;
        elements.read(cursor, &contents.node_indices, tag, entity)
    })?;
    stretches.into_iter().try_for_each(|more| contents.add_elements(more))?;
    Ok(count)
}
