//! `quadrille mesh`: what a Gmsh file holds, and how large each part is.

use std::fmt::Write;
use std::path::PathBuf;

use quadrille::fem::Mesh;
use quadrille::fem::mesh::Group;
use serde_json::json;

use crate::Outcome;
use crate::arguments::BackendArgument;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Gmsh mesh, version 2.2 or 4.1
    file: PathBuf,

    #[command(flatten)]
    backend: BackendArgument,
}

const MEASURES: [&str; 4] = ["count", "length", "area", "volume"];

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let mesh = Mesh::read(&arguments.file)?;
    let backend = arguments.backend.open()?;
    let measure = mesh.measure(&backend)?;
    let mut text = format!(
        "{}: {} nodes in {}D",
        arguments.file.display(),
        mesh.node_count(),
        mesh.space_dimension()
    );
    for block in mesh.blocks() {
        write!(text, "\n{} × {} of order {}", block.len(), block.cell(), block.order())?;
    }
    write!(text, "\n{} {}", MEASURES[mesh.dimension()], digits(measure))?;
    let pieces = mesh.pieces()?;
    match pieces[..] {
        [largest, .., smallest] => write!(
            text,
            "\n{} connected pieces, of {largest} to {smallest} cells, which share no node",
            pieces.len()
        )?,
        _ => write!(text, "\n1 connected piece")?,
    }
    if !mesh.groups().is_empty() {
        write!(text, "\n\n{:>3} {:>6} {:>9} {:>18}  name", "dim", "tag", "members", "measure")?;
    }

    let mut groups = Vec::new();
    let mut point_groups = Vec::new();
    for group in mesh.groups() {
        output.progress(format_args!("measuring group {group}"));
        let (dim, tag, name, members) = describe(group);
        let (list, measure) = match dim {
            0 => (&mut point_groups, members as f64),
            _ => (&mut groups, mesh.part(group)?.measure(&backend)?),
        };
        list.push(
            json!({ "dim": dim, "tag": tag, "name": name, "measure": measure, "members": members }),
        );
        let printable = name.replace(char::is_control, " ");
        write!(text, "\n{dim:>3} {tag:>6} {members:>9} {:>18}  {printable}", digits(measure))?;
    }
    let object = json!({
        "resource": backend.resource(),
        "dim": mesh.dimension(),
        "nodes": mesh.node_count(),
        "cells": mesh.cell_count(),
        "pieces": pieces.len(),
        "measure": measure,
        "groups": groups,
        "point_groups": point_groups,
    });
    output.either(&object, text)
}

fn describe(group: &Group) -> (usize, i32, &str, usize) {
    (group.dimension(), group.tag(), group.name(), group.entities().len())
}

/// A number to twelve digits, with no trailing zeros.
fn digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.11e}").parse().unwrap_or(number);
    if (1e-4..1e12).contains(&rounded) { format!("{rounded}") } else { format!("{rounded:e}") }
}
