//! Files that are long enough to be read in stretches.

use std::fmt::Write;

use super::GmshReader;

const CELLS: usize = 9000;

/// A line of cells in version 2.2, whose node tags go up by `step`. Every record ends with `ending(record)`.
fn line(step: usize, ending: impl Fn(usize) -> &'static str) -> String {
    let mut text = format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{}\n", CELLS + 1);
    for node in 0..=CELLS {
        write!(text, "{} {node} 0 0{}", 1 + step * node, ending(node)).unwrap();
    }
    write!(text, "$EndNodes\n$Elements\n{CELLS}\n").unwrap();
    for cell in 0..CELLS {
        let first = 1 + step * cell;
        write!(
            text,
            "{} 1 1 {} {first} {}{}",
            cell + 1,
            1 + cell / 5000,
            first + step,
            ending(cell)
        )
        .unwrap();
    }
    text + "$EndElements\n"
}

#[test]
fn line_endings_blank_lines_and_tags_make_no_difference() {
    let texts = [
        line(1, |_| "\n"),
        line(7, |_| " \r\n"),
        line(1, |_| "\r"),
        line(1, |record| if record % 3000 == 1 { "\n\n" } else { "\n" }),
        line(1, |record| if record == 10 { "\r" } else { "\n" }),
    ];
    for text in texts {
        let mesh = GmshReader::new().parse("line.msh", text.as_bytes()).unwrap();
        assert!(mesh.coordinates().iter().copied().eq((0..=CELLS).map(|node| node as f64)));
        assert!(mesh.blocks()[0].tags().iter().copied().eq(1..=CELLS as u64));
        let members = |tag| mesh.group(tag).unwrap().entities().len();
        assert_eq!([members(1), members(2)], [5000, 4000]);
    }
}

#[test]
fn an_error_names_the_first_bad_line() {
    let text = line(1, |record| if record == 4000 || record == 8000 { " x\n" } else { "\n" });
    let error = GmshReader::new().parse("line.msh", text.as_bytes()).unwrap_err().to_string();
    assert!(error.contains("4006") && error.contains("`x`"), "{error}");
}
