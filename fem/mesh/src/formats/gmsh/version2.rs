//! The sections of MSH 2.2.

use super::contents::Contents;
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
    let mut read_node = |cursor: &mut Cursor| {
        contents.read_node_tag(cursor)?;
        contents.read_point(cursor)?;
        if parametric {
            let dimension = cursor.dimension()?;
            cursor.int("an entity tag")?;
            // Nodes inside volumes have no parameters.
            cursor.skip_floats(dimension % 3, "a parametric coordinate")?;
        }
        Ok(())
    };
    (0..count).try_for_each(|_| cursor.record(&mut read_node))
}

fn read_elements(cursor: &mut Cursor, contents: &mut Contents) -> Result<()> {
    contents.repeats_elements = true;
    let mut left = cursor.count("the number of elements")?;
    cursor.start_data();
    if cursor.is_text() {
        return (0..left).try_for_each(|_| {
            cursor.record(|cursor| {
                let tag = cursor.size("an element tag")?;
                let list = contents.read_kind(cursor)?;
                let labels = cursor.count("the number of an element's tags")?;
                read_element(cursor, contents, list, tag, labels)
            })
        });
    }
    while left > 0 {
        let list = contents.read_kind(cursor)?;
        let count = cursor.count("the number of elements in a block")?;
        left = left.checked_sub(count).ok_or_else(|| {
            cursor.fault(format!("a block has {count} elements, but the section only {left} more"))
        })?;
        let labels = cursor.count("the number of an element's tags")?;
        for _ in 0..count {
            let tag = cursor.size("an element tag")?;
            read_element(cursor, contents, list, tag, labels)?;
        }
    }
    Ok(())
}

/// Reads an element's labels, of which the first is its physical group or 0, and then its nodes.
fn read_element(
    cursor: &mut Cursor,
    contents: &mut Contents,
    list: usize,
    tag: u64,
    labels: usize,
) -> Result<()> {
    let physical = if labels > 0 { cursor.int("a physical tag")?.saturating_abs() } else { 0 };
    for _ in 1..labels {
        cursor.int("an entity or partition tag")?;
    }
    if physical != 0 {
        let dimension = contents.elements[list].kind.cell.dimension();
        contents.physicals.entry((dimension, physical)).or_insert_with(|| vec![physical]);
    }
    contents.read_element(cursor, list, tag, physical)
}
