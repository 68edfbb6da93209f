//! Probes, projection, and the files that results go to.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use quadrille::fem::output::{Checkpoint, Plot, TimeSeries, Vtu};
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::{Backend, Cell, PointData, Quadrature, Space};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};
use crate::spaces::{SHAPES, host, mixed_solid, scrambled_box};

fn quadratic([x, y, z]: [f64; 3]) -> f64 {
    1.0 + x * y - 2.0 * z * z + x
}

#[test]
fn a_probe_reads_values_and_gradients() -> Outcome {
    let space = FunctionSpace::h1(&host(), &mixed_solid()?, 2)?;
    let u = space.interpolate(quadratic)?;
    let points = [[0.2, 0.3, 0.1], [0.9, 0.5, 0.4], [0.7, 0.2, 0.6], [1.0 + 1e-13, 1.0, -1e-13]];
    let probe = space.probe(points)?;
    assert_close(&probe.values(&u)?, &points.map(quadratic), 1e-12);
    let gradients = points.map(|[x, y, z]| [y + 1.0, x, -4.0 * z]);
    assert_close(&probe.derivatives(&u)?, gradients.as_flattened(), 1e-12);
    assert_refused(space.probe([[0.1; 3], [0.1, 0.1, 0.9]]), &["point 1", "no cell"]);
    assert_refused(space.probe([[0.1, 0.1]]), &["3 finite coordinates"]);
    Ok(())
}

/// Two scalars at each point of a triangle mesh's rule of degree 4: x y and x.
fn products(space: &FunctionSpace, part: &Space) -> Outcome<PointData> {
    let mesh = space.mesh();
    let rule = Quadrature::exact_to(Cell::Triangle, 4)?;
    let mut values = Vec::new();
    for cell in part.element_numbers() {
        let nodes = &mesh.blocks()[0].nodes()[3 * cell..][..3];
        for [s, t, _] in rule.points() {
            let corner =
                |vertex: usize, axis| mesh.coordinates()[2 * nodes[vertex] as usize + axis];
            let [x, y] =
                [0, 1].map(|d| (1.0 - s - t) * corner(0, d) + s * corner(1, d) + t * corner(2, d));
            values.extend([x * y, x]);
        }
    }
    let data = PointData::zeros(space.backend(), part, 2)?;
    data.set(&values)?;
    Ok(data)
}

fn halves() -> Outcome<Mesh> {
    Ok(Mesh::unit_box(Cell::Triangle, 4)?.with_cell_group("lower", 0..16)?)
}

#[test]
fn point_data_projects_onto_the_function_that_it_samples() -> Outcome {
    let space = FunctionSpace::h1(&host(), &halves()?, 2)?;
    let data = products(&space, &space.on_cells("lower")?)?;
    let (pieces, field) = space.project(&data, 2)?;
    let exact = |[x, y, _]: [f64; 3]| if y < 0.5 { [x * y, x] } else { [0.0; 2] };
    assert!(pieces.l2_error(&field, exact)? < 1e-14);
    assert_refused(space.project(&data, 3), &["6-point", "lower order"]);
    assert_refused(space.with_order(3)?.project(&data, 1), &["6 point(s)"]);
    Ok(())
}

fn a_checkpoint_moves_to_another_backend_and_numbering(backend: &Backend) -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("run.npz");
    let wave = |[x, y, _]: [f64; 3]| [(3.0 * y).sin(), x * y];
    let mesh = halves()?.refined(1)?;
    let reordered = halves()?.reordered().refined(1)?;
    let before = FunctionSpace::hcurl(backend, &mesh, 2)?;
    let mut saved = Checkpoint::new(&mesh);
    saved.set_field("e", &before, &before.interpolate(wave)?)?;
    saved.set_points("état", &products(&before, &before.on_cells("lower")?)?)?;
    saved.set_values("time", &[0.25, f64::INFINITY])?;
    saved.write(&path)?;

    let read = Checkpoint::read(&path, &reordered)?;
    let after = FunctionSpace::hcurl(&host(), &reordered, 2)?;
    assert_close(&read.field("e", &after)?.to_vec()?, &after.interpolate(wave)?.to_vec()?, 1e-14);
    let expected = products(&after, &after.on_cells("lower")?)?;
    assert_close(&read.points("état", &expected)?, &expected.to_vec()?, 1e-15);
    assert_eq!(read.values("time")?, [0.25, f64::INFINITY]);

    assert_refused(read.field("e", &after.with_order(1)?), &["run.npz", "order"]);
    assert_refused(read.field("h", &after), &["no `field/h`", "field/e"]);
    let finer = after.with_integration(Integration::ExactTo(5))?;
    let elsewhere = PointData::zeros(&host(), &finer.on_cells("lower")?, 2)?;
    assert_refused(read.points("état", &elsewhere), &["other points"]);
    assert_refused(Checkpoint::read(&path, &halves()?), &["128 cells", "has 32"]);
    Ok(())
}

#[test]
fn a_damaged_checkpoint_never_reads_as_other_values() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("run.npz");
    let mesh = Mesh::unit_box(Cell::Line, 1)?;
    let mut checkpoint = Checkpoint::new(&mesh);
    checkpoint.set_values("time", &[0.25])?;
    checkpoint.write(&path)?;
    let whole = std::fs::read(&path)?;
    for at in 0..whole.len() {
        std::fs::write(&path, &whole[..at])?;
        assert_refused(Checkpoint::read(&path, &mesh), &["run.npz"]);
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        std::fs::write(&path, flipped)?;
        match Checkpoint::read(&path, &mesh).and_then(|read| read.values("time")) {
            Ok(time) => assert_eq!(time, [0.25], "byte {at}"),
            refusal => assert_refused(refusal, &["run.npz"]),
        }
    }
    Ok(())
}

/// Each array of a VTU file by its name as written, converted to floats.
pub fn read_vtu(path: &Path) -> Outcome<BTreeMap<String, Vec<f64>>> {
    let bytes = std::fs::read(path)?;
    let start = bytes.windows(3).position(|three| three == b">\n_").ok_or("no appended data")? + 3;
    let mut arrays = BTreeMap::new();
    for tag in std::str::from_utf8(&bytes[..start])?.split("<DataArray").skip(1) {
        let attribute =
            |key| tag.split_once(key).and_then(|(_, rest)| rest.split('"').nth(1)).unwrap();
        let data = &bytes[start + attribute(" offset=").parse::<usize>()?..];
        let word = |index: usize| u64::from_ne_bytes(data.as_chunks().0[index]) as usize;
        let mut plain = Vec::new();
        let mut at = 8 * (3 + word(0));
        for size in (3..3 + word(0)).map(word) {
            flate2::read::ZlibDecoder::new(&data[at..at + size]).read_to_end(&mut plain)?;
            at += size;
        }
        let values = match attribute(" type=") {
            "Float64" => plain.as_chunks().0.iter().map(|&b| f64::from_ne_bytes(b)).collect(),
            "Int64" => plain.as_chunks().0.iter().map(|&b| i64::from_ne_bytes(b) as f64).collect(),
            "Int32" => plain.as_chunks().0.iter().map(|&b| i32::from_ne_bytes(b).into()).collect(),
            _ => plain.iter().map(|&byte| byte.into()).collect(),
        };
        arrays.insert(attribute(" Name=").to_owned(), values);
    }
    Ok(arrays)
}

#[test]
fn a_vtu_file_holds_each_field_at_each_point() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("u.vtu");
    for cell in SHAPES.into_iter().chain([Cell::Line, Cell::Prism]) {
        let mesh = scrambled_box(cell, 2)?;
        let space = FunctionSpace::h1(&host(), &mesh, 3)?;
        let u = space.interpolate(quadratic)?;
        let shared = Vtu::new(&mesh).field("a<b", &space, &u);
        let list = |space: &FunctionSpace| mesh.cell_count() * space.element(0).unwrap().len();
        let listed = list(&space);
        let finer = space.with_order(4)?;
        for (file, count, listed) in [
            (shared.clone(), space.len(), listed),
            (shared.clone().order(4), finer.len(), list(&finer)),
            (shared.derivative("slope", &space, &u), listed, listed),
        ] {
            file.write(&path)?;
            let arrays = read_vtu(&path)?;
            let positions: &[[f64; 3]] = arrays["position"].as_chunks().0;
            assert_eq!((positions.len(), arrays["connectivity"].len()), (count, listed), "{cell}");
            let expected: Vec<_> = positions.iter().copied().map(quadratic).collect();
            assert_close(&arrays["a&#60;b"], &expected, 1e-13);
            if let Some(slopes) = arrays.get("slope") {
                let along_x: Vec<_> =
                    slopes.iter().copied().step_by(slopes.len() / count).collect();
                assert_close(
                    &along_x,
                    &positions.iter().map(|x| x[1] + 1.0).collect::<Vec<_>>(),
                    1e-12,
                );
            }
        }
    }
    Ok(())
}

#[test]
fn names_stay_text() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("out");
    let mesh = Mesh::unit_box(Cell::Line, 1)?;
    Vtu::new(&mesh).cell_values("\"/><é &\n\0", &[2.0]).write(&path)?;
    assert_eq!(read_vtu(&path)?["&#34;/&#62;&#60;é &#38;&#10;\u{fffd}"], [2.0]);

    let mut checkpoint = Checkpoint::new(&mesh);
    for name in ["../up", "a\\b", "", "a\0"] {
        assert_refused(checkpoint.set_values(name, &[]), &["no slash or control"]);
    }
    checkpoint.set_values("'é' \"class\".npy", &[2.0])?;
    checkpoint.write(&path)?;
    assert_eq!(Checkpoint::read(&path, &mesh)?.values("'é' \"class\".npy")?, [2.0]);
    Ok(())
}

#[test]
fn a_bad_vtu_request_writes_nothing() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("u.vtu");
    let mesh = halves()?;
    let space = FunctionSpace::h1(&host(), &mesh, 1)?;
    let u = space.zeros()?;
    let short = seeded(&host(), 3, 0)?;
    let file = || Vtu::new(&mesh).field("u", &space, &u);
    assert_refused(file().field("u", &space, &u).write(&path), &["`u`", "taken"]);
    assert_refused(file().field("v", &space, &short).write(&path), &["is 3", "has 25"]);
    assert_refused(file().order(usize::MAX).write(&path), &["limit of 32"]);
    assert_refused(file().cell_values("v", &[1.0]).write(&path), &["32 cells"]);
    assert_refused(
        Vtu::new(&mesh.refined(1)?).field("u", &space, &u).write(&path),
        &["another mesh"],
    );
    assert_refused(file().write(directory.path().join("absent/u.vtu")), &["absent"]);
    assert_eq!(std::fs::read_dir(&directory)?.count(), 0);
    Ok(())
}

#[test]
fn a_time_series_resumes_from_an_earlier_time() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("a&b.pvd");
    let mesh = Mesh::unit_box(Cell::Line, 1)?;
    let step = |series: &mut TimeSeries, time| {
        series.write(time, &Vtu::new(&mesh).cell_values("t", &[time]))
    };
    let mut series = TimeSeries::new(&path)?;
    for time in [0.0, 0.1, 0.2] {
        step(&mut series, time)?;
    }
    assert_refused(step(&mut series, 0.2), &["rise"]);
    // The list forgets a step before its file can be replaced.
    let mut series = TimeSeries::resume(&path, 0.1)?;
    assert_refused(series.write(0.15, &Vtu::new(&mesh).cell_values("", &[0.0])), &["empty"]);
    assert_eq!(std::fs::read_to_string(&path)?.matches("<DataSet").count(), 2);
    step(&mut series, 0.15)?;
    let list = std::fs::read_to_string(&path)?;
    assert_eq!(list.matches("<DataSet").count(), 3);
    assert!(list.contains(r#"timestep="0.15" file="a&#38;b_00002.vtu""#), "{list}");
    assert_refused(TimeSeries::new("a\u{7}.pvd"), &["printable"]);
    assert_eq!(read_vtu(&directory.path().join("a&b_00002.vtu"))?["t"], [0.15]);
    Ok(())
}

#[test]
fn series_keep_the_dots_in_their_names_and_resume_through_rounding() -> Outcome {
    let directory = tempfile::tempdir()?;
    let mesh = Mesh::unit_box(Cell::Line, 1)?;
    let path = directory.path().join("run.1");
    TimeSeries::new(&path)?.write(0.1 + 0.1 + 0.1, &Vtu::new(&mesh))?;
    TimeSeries::resume(&path, 0.3)?.write(0.4, &Vtu::new(&mesh))?;
    assert!(directory.path().join("run.1_00001.vtu").exists());
    Ok(())
}

/// The brightness of a picture's pixel, at fractions of its width and height.
fn brightness(path: &Path, [across, down]: [f64; 2]) -> Outcome<u32> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(std::fs::read(path)?)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("too large")?];
    let frame = reader.next_frame(&mut pixels)?;
    let column = across * f64::from(frame.width);
    let row = down * f64::from(frame.height);
    let at = row as usize * frame.line_size + column as usize * frame.color_type.samples();
    Ok(pixels[at..at + 3].iter().copied().map(u32::from).sum())
}

#[test]
fn a_plot_is_brighter_where_the_field_is_greater() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("u.png");
    for cell in SHAPES {
        let space = FunctionSpace::h1(&host(), &Mesh::unit_box(cell, 1)?, 1)?;
        let mut shades = Vec::new();
        for sign in [1.0, -1.0] {
            let u = space.interpolate(|[x, ..]| sign * x)?;
            Plot::new(&space, &u).width(200).write(&path)?;
            shades.push([brightness(&path, [0.2, 0.55])?, brightness(&path, [0.65, 0.55])?]);
        }
        assert!(shades[0][0] < shades[1][0] && shades[0][1] > shades[1][1], "{cell}: {shades:?}");
        let mut broken = space.zeros()?;
        broken.fill(f64::NAN)?;
        assert_refused(Plot::new(&space, &broken).write(&path), &["not finite"]);
    }
    Ok(())
}

on_every_backend!(a_checkpoint_moves_to_another_backend_and_numbering);
