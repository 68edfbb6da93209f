use quadrille_core::Cell;

use super::*;
use crate::mesh::lattice;
use crate::mesh::tests::measure;

/// Two unit squares. Curve 1 is in two groups and curve 2 in none; the right square is in two.
const TIDY: &str = r#"$MeshFormat
4.1 0 8
$EndMeshFormat
$PhysicalNames
3
1 1 "côté gauche"
1 2 "wall"
2 1 "plate"
$EndPhysicalNames
$Entities
0 2 2 0
1 0 0 0 0 1 0 2 1 2 0
2 2 0 0 2 1 0 0 0
1 0 0 0 1 1 0 1 1 0
2 1 0 0 2 1 0 2 1 7 0
$EndEntities
$Nodes
1 6 1 6
2 1 0 6
1
2
3
4
5
6
0 0 0
1 0 0
2 0 0
0 1 0
1 1 0
2 1 0
$EndNodes
$Periodic
1
1 2 1
0
2
3 1
6 4
$EndPeriodic
$Elements
4 4 1 4
1 1 1 1
1 1 4
1 2 1 1
2 3 6
2 1 3 1
3 1 2 5 4
2 2 3 1
4 2 3 6 5
$EndElements
"#;

/// The same in version 2.2, with sparse node tags out of order and a node that nothing uses.
const OLD: &str = r#"$MeshFormat
2.2 0 8
$EndMeshFormat
$PhysicalNames
3
1 1 "côté gauche"
1 2 "wall"
2 1 "plate"
$EndPhysicalNames
$Nodes
7
600 2 1 0
10 0 0 0
99 5 5 5
30 2 0 0
20 1 0 0
2000000000 1 1 0
40 0 1 0
$EndNodes
$Elements
6
1 1 2 1 1 10 40
7 1 2 2 1 10 40
2 1 2 0 2 30 600
3 3 2 1 1 10 20 2000000000 40
4 3 2 1 2 20 30 600 2000000000
5 3 2 7 2 20 30 600 2000000000
$EndElements
"#;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Mesh> {
    GmshReader::new().parse("two.msh", bytes.as_ref())
}

#[track_caller]
fn assert_reads_as_tidy(bytes: impl AsRef<[u8]>) {
    let mesh = parse(bytes).unwrap();
    let tidy = parse(TIDY).unwrap();
    assert_eq!(mesh.coordinates(), tidy.coordinates());
    assert_eq!(mesh.blocks(), tidy.blocks());
    assert_eq!(mesh.groups(), tidy.groups());
}

/// Encodes the numbers of a text file. `layout` gives each line of a section's body a type for each
/// of its numbers, of which the last repeats: `i`nt, `s`ize or `f`loat; or `t` to keep it as text.
fn binary(text: &str, size: usize, big_endian: bool, layout: fn(&str, usize) -> &str) -> Vec<u8> {
    let encode = |kind, word: &str| {
        let mut bytes = match kind {
            'f' => word.parse::<f64>().unwrap().to_le_bytes().to_vec(),
            _ => word.parse::<u64>().unwrap().to_le_bytes()[..if kind == 's' { size } else { 4 }]
                .to_vec(),
        };
        if big_endian {
            bytes.reverse();
        }
        bytes
    };
    let mut bytes = Vec::new();
    let mut section = "";
    let mut row = 0;
    for line in text.lines() {
        if let Some(name) = line.strip_prefix('$') {
            (section, row) = (name, 0);
            bytes.extend(format!("\n{line}\n").bytes());
            continue;
        }
        match (section, layout(section, row)) {
            ("MeshFormat", _) => {
                bytes.extend(format!("{} 1 {size}\n", &line[..3]).bytes().chain(encode('i', "1")));
            }
            (_, "t") => bytes.extend(format!("{line}\n").bytes()),
            (_, kinds) => {
                let kinds = kinds.chars().chain(std::iter::repeat(kinds.chars().last().unwrap()));
                bytes
                    .extend(kinds.zip(line.split(' ')).flat_map(|(kind, word)| encode(kind, word)));
            }
        }
        row += 1;
    }
    bytes
}

fn binary_tidy(size: usize, big_endian: bool) -> Vec<u8> {
    binary(TIDY, size, big_endian, |section, row| match (section, row) {
        ("Entities", 1 | 4) => "iffffffsiis",
        ("Entities", 2) => "iffffffs",
        ("Entities", 3) => "iffffffsis",
        ("Nodes", 1) | ("Elements", 1 | 3 | 5 | 7) => "iiis",
        ("Nodes", 8..) => "f",
        ("Periodic", 1) => "i",
        ("PhysicalNames", _) => "t",
        _ => "s",
    })
}

fn binary_old(big_endian: bool) -> Vec<u8> {
    // In binary, an element's type and its number of labels move to the header of a block.
    let (head, elements) = OLD.split_once("$Elements\n6\n").unwrap();
    let block = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [tag, kind, labels, ref rest @ ..] => {
            format!("{kind} 1 {labels} {tag} {}\n", rest.join(" "))
        }
        _ => format!("{line}\n"),
    };
    let text = format!("{head}$Elements\n6\n{}", elements.lines().map(block).collect::<String>());
    binary(&text, 8, big_endian, |section, row| match (section, row) {
        ("Nodes", 1..) => "if",
        ("Elements", 1..) => "i",
        _ => "t",
    })
}

#[test]
fn a_tidy_file_gives_its_cells_tags_and_groups() {
    let mesh = parse(TIDY).unwrap();
    assert_eq!((mesh.space_dimension(), mesh.blocks()[0].tags()), (2, &[3, 4][..]));
    assert!((measure(&mesh) - 2.0).abs() < 1e-14);
    let members = |key: &str| -> Vec<_> {
        mesh.group(key).unwrap().entities().iter().map(|e| (e.cell(), e.local())).collect()
    };
    for left in ["côté gauche", "wall", "1"] {
        assert_eq!(members(left), [(0, 1)]);
    }
    assert_eq!((members("plate"), members("7")), (vec![(0, 0), (1, 0)], vec![(1, 0)]));
    assert!(mesh.periodic_links().is_empty());
}

#[test]
fn a_name_may_be_padded_but_must_not_fit_two_groups_alike() {
    assert_eq!(parse(TIDY).unwrap().group(" wall ").unwrap().tag(), 2);
    assert_eq!(parse(TIDY).unwrap().group(" 7").unwrap().tag(), 7);
    let mesh = parse(TIDY.replace("côté gauche", "wall")).unwrap();
    for outcome in [mesh.group("wall"), mesh.face_group("wall")] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains("(tag 1, 1D) and `wall` (tag 2, 1D) share a name"), "{message}");
    }
    assert_eq!(mesh.group(2).unwrap().name(), "wall");
}

#[test]
fn every_version_and_encoding_reads_alike() {
    assert_reads_as_tidy(OLD);
    for big_endian in [false, true] {
        assert_reads_as_tidy(binary_old(big_endian));
        assert_reads_as_tidy(binary_tidy(4, big_endian));
        assert_reads_as_tidy(binary_tidy(8, big_endian));
    }
}

#[test]
fn files_as_people_save_them_read_alike() {
    for text in [TIDY, OLD] {
        assert_reads_as_tidy(format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_reads_as_tidy(text.replace('\n', " \t\n\n  "));
        assert_reads_as_tidy(text.trim_end());
        assert_reads_as_tidy(text.replace('\n', "\r"));
        let note = "$Comments\n$Nodes cost $3\n$EndComments\n";
        assert_reads_as_tidy(format!(
            "{note}{}",
            text.replace("$Elements", &format!("{note}$Elements"))
        ));
        let latin = parse(text.chars().map(|latin| latin as u8).collect::<Vec<_>>()).unwrap();
        assert_eq!(latin.face_group(1).unwrap().name(), "c\u{fffd}t\u{fffd} gauche");
        let utf16 =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_reads_as_tidy(utf16);
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("TWO.MSH"), TIDY).unwrap();
    assert_eq!(Mesh::read(directory.path().join("TWO.MSH")).unwrap().cell_count(), 2);
}

#[test]
fn parametric_blocks_and_unordered_tags_change_nothing() {
    let start = TIDY.find("$Nodes").unwrap();
    let end = TIDY.find("$EndNodes").unwrap();
    let nodes = "$Nodes\n3 7 1 90000000000\n1 1 1 2\n4\n1\n0 1 0 1.0\n0 0 0 0.0\n\
        2 1 1 2\n5\n2\n1 1 0 .5 .5\n1 0 0 .5 0\n0 1 1 3\n6\n90000000000\n3\n2 1 0\n9 9 9\n2 0 0\n";
    assert_reads_as_tidy([&TIDY[..start], nodes, &TIDY[end..]].concat());
}

#[test]
fn periodic_links_come_on_request() {
    for bytes in [TIDY.into(), binary_tidy(8, false)] {
        let mesh = GmshReader::new().periodic().parse("two.msh", &bytes).unwrap();
        let [copy, original] = mesh.periodic_links()[0].faces()[0];
        assert_eq!((copy.cell(), copy.local(), original.cell(), original.local()), (1, 2, 0, 1));
    }
    let error = GmshReader::new().periodic().parse("two.msh", OLD.as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "two.msh: no $Periodic section links faces of the mesh");
}

#[test]
fn a_file_cut_at_any_byte_is_an_error_that_names_it() {
    for bytes in [TIDY.into(), OLD.into(), binary_tidy(8, false), binary_old(false)] {
        for end in 0..bytes.len() - 1 {
            assert!(matches!(parse(&bytes[..end]), Err(Error::BadFile { .. })), "cut at {end}");
        }
    }
}

#[test]
fn damaged_files_give_a_sound_mesh_or_an_error() {
    let mut random = fastrand::Rng::with_seed(6);
    for original in [TIDY.into(), OLD.into(), binary_tidy(8, false), binary_old(true)] {
        for _ in 0..500 {
            let mut bytes = original.clone();
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { random.u8(b'0'..=b'9') };
            match parse(&bytes) {
                Ok(mesh) => assert!(mesh.refined(1).unwrap().cell_count() > mesh.cell_count()),
                Err(error) => assert!(error.to_string().starts_with("two.msh"), "{error}"),
            }
        }
    }
}

#[test]
fn faults_are_named_with_their_line() {
    let cases = [
        ("1 6 1 6", "1 100000000000 1 6", "line 18: the number of nodes is 100000000000, but only"),
        ("1 6 1 6", "1 7 1 6", "line 18: the header promises 7 nodes, but the blocks hold 6"),
        ("\n1 1 0\n", "\n1 nan 0\n", "line 30: a node has the coordinate NaN"),
        ("\n1 1 0\n", "\n1 1,5 0\n", "line 30: expected a coordinate, found `1,5`"),
        ("\n5\n6\n", "\n5\n5\n", "line 25: node 5 is defined twice"),
        ("3 1 2 5 4", "3 1 2 5 9", "line 48: element 3 uses node 9, which $Nodes has not defined"),
        ("3 1 2 5 4", "3 1 2 5", "line 48: the line ends before a node tag"),
        ("3 1 2 5 4", "3 1 2 5 5", "line 48: element 3, a quadrilateral, has one node at two"),
        ("3 1 2 5 4", "4 1 2 5 4", "line 50: element 4, a quadrilateral, has the tag of another"),
        ("4 2 3 6 5", "3 1 2 5 4", "line 50: element 3, a quadrilateral, has the tag of another"),
        ("3 1 2 5 4", "3 1 2 4 5", "line 48: cell 3 is tangled"),
        ("\n1 1 4\n", "\n1 1 5\n", "line 44: element 1, a line, is in a physical group but is no"),
        ("2 1 3 1", "2 1 34 1", "line 47: element type 34 is not supported"),
        ("4.1 0 8", "4 0 8", "line 2: version 4 is not supported"),
        ("$MeshFormat", "solid cube", "line 1: this is not a Gmsh mesh"),
    ];
    for (good, bad, expected) in cases {
        let message = parse(TIDY.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(message.starts_with(&format!("two.msh, {expected}")), "{message}");
    }
}

#[test]
fn the_advice_on_an_old_version_writes_a_new_file() {
    let message = parse(TIDY.replacen("4.1", "4", 1)).unwrap_err().to_string();
    assert!(message.ends_with("-o NEW.msh`"), "{message}");
}

#[test]
fn serendipity_cells_reproduce_a_quadratic_map() {
    let map =
        |[x, y, z]: [f64; 3]| [x + 0.1 * y * y, y + 0.2 * x * z + 0.1 * x * x, z + 0.1 * x * z];
    for code in [16, 17, 18, 19, 20, 22, 32, 39, 99, 111, 137] {
        let kinds::ElementType { cell, order, places, .. } = kinds::ElementType::new(code).unwrap();
        let points = lattice::points(cell, order).into_iter();
        let points: Vec<_> = points.map(|p| map(p.map(|i| i as f64 / order as f64))).collect();
        let node =
            |&at: &usize| format!("{at} {} {} {}\n", points[at][0], points[at][1], points[at][2]);
        let mesh = parse(format!(
            "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{}\n{}$EndNodes\n\
             $Elements\n1\n1 {code} 0{}\n$EndElements\n",
            places.len(),
            places.iter().map(node).collect::<String>(),
            places.iter().map(|at| format!(" {at}")).collect::<String>(),
        ))
        .unwrap();
        assert!(places.len() < points.len() && cell != Cell::Line);
        for (&node, expected) in mesh.blocks()[0].nodes().iter().zip(points) {
            assert!((0..3).all(|i| (mesh.point(node)[i] - expected[i]).abs() < 1e-14), "{code}");
        }
    }
}
