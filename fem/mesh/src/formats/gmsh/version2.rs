//! The sections of MSH 2.2.

use super::contents::{Contents, Elements, NodeIndices, read_kind, read_point};
use super::cursor::Cursor;
use crate::Result;

pub(super) fn read_section(name: &str, cursor: &mut Cursor, contents: &mut Contents) -> Result<()> {
    match name {
        "Nodes" | "ParametricNodes" => read_nodes(cursor, contents, name != "Nodes"),
        "Elements" => read_elements(cursor, contents),
        "Periodic" => contents.read_links(cursor, |c| Ok(if c.accept("Affine") { 16 } else { 0 })),
        _ => {
            cursor.skip_section(name);
            Ok(())
        }
    }
}

fn read_nodes(cursor: &mut Cursor, contents: &mut Contents, parametric: bool) -> Result<()> {
    let count = cursor.count("the number of nodes")?;
    cursor.start_data();
    let stretches = cursor.records(count, Vec::new, |cursor, nodes| {
        let tag = cursor.size("a node tag")?;
        nodes.push((tag, cursor.last(), read_point(cursor)?));
        if parametric {
            let dimension = cursor.dimension()?;
            cursor.int("an entity tag")?;
            // Nodes inside volumes have no parameters.
            cursor.skip_floats(dimension % 3, "a parametric coordinate")?;
        }
        Ok(())
    })?;
    for (tag, offset, point) in stretches.into_iter().flatten() {
        contents.node_indices.add(cursor, tag, offset)?;
        contents.points.push(point);
    }
    Ok(())
}

fn read_elements(cursor: &mut Cursor, contents: &mut Contents) -> Result<()> {
    contents.repeats_elements = true;
    let count = cursor.count("the number of elements")?;
    cursor.start_data();
    let nodes = &contents.node_indices;
    let stretches = if cursor.is_text() {
        cursor.records(count, Vec::new, |cursor, lists| {
            let tag = cursor.size("an element tag")?;
            let list = read_kind(cursor, lists)?;
            let labels = cursor.count("the number of an element's tags")?;
            read_element(cursor, nodes, &mut lists[list], tag, labels)
        })?
    } else {
        vec![read_blocks(cursor, nodes, count)?]
    };
    for list in stretches.into_iter().flatten() {
        let dimension = list.kind.cell.dimension();
        for physical in list.owners.chunk_by(i32::eq).map(|run| run[0]).filter(|&tag| tag != 0) {
            contents.physicals.entry((dimension, physical)).or_insert_with(|| vec![physical]);
        }
        contents.add_elements(list)?;
    }
    Ok(())
}

/// Reads binary blocks, until no element is `left`.
fn read_blocks(cursor: &mut Cursor, nodes: &NodeIndices, mut left: usize) -> Result<Vec<Elements>> {
    let mut lists = Vec::new();
    while left > 0 {
        let list = read_kind(cursor, &mut lists)?;
        let count = cursor.count("the number of elements in a block")?;
        left = left.checked_sub(count).ok_or_else(|| {
            cursor.fault(format!("a block has {count} elements, but the section only {left} more"))
        })?;
        let labels = cursor.count("the number of an element's tags")?;
        for _ in 0..count {
            let tag = cursor.size("an element tag")?;
            read_element(cursor, nodes, &mut lists[list], tag, labels)?;
        }
    }
    Ok(lists)
}

/// Reads an element's labels, of which the first is its physical group or 0, and then its nodes.
fn read_element(
    cursor: &mut Cursor,
    nodes: &NodeIndices,
    list: &mut Elements,
    tag: u64,
    labels: usize,
) -> Result<()> {
    let physical = if labels > 0 { cursor.int("a physical tag")?.saturating_abs() } else { 0 };
    for _ in 1..labels {
        cursor.int("an entity or partition tag")?;
    }
    list.read(cursor, nodes, tag, physical)
}
