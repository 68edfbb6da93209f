//! VTK's XML container, with its arrays compressed and appended as raw bytes.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;

/// The bytes that are compressed together.
const BLOCK: usize = 1 << 18;

const BYTE_ORDER: &str = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };

/// A number that an array can hold.
pub(super) trait Scalar: bytemuck::Pod {
    const NAME: &str;
}

impl Scalar for f64 {
    const NAME: &str = "Float64";
}

impl Scalar for u64 {
    const NAME: &str = "Int64";
}

impl Scalar for u32 {
    const NAME: &str = "Int32";
}

impl Scalar for u8 {
    const NAME: &str = "UInt8";
}

/// An unstructured grid while its sections are added.
pub(super) struct Grid {
    text: String,
    /// The sections and arrays as an index of pieces declares them.
    declarations: String,
    appended: Vec<Vec<u8>>,
}

impl Grid {
    pub(super) fn new(points: usize, cells: usize) -> Self {
        let text = format!(
            "<?xml version=\"1.0\"?>\n\
             <VTKFile type=\"UnstructuredGrid\" version=\"2.2\" byte_order=\"{BYTE_ORDER}\" \
             header_type=\"UInt64\" compressor=\"vtkZLibDataCompressor\">\n\
             <UnstructuredGrid>\n<Piece NumberOfPoints=\"{points}\" NumberOfCells=\"{cells}\">\n"
        );
        Self { text, declarations: String::new(), appended: Vec::new() }
    }

    pub(super) fn section<T>(&mut self, name: &str, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.text += &format!("<{name}>\n");
        let start = self.declarations.len();
        self.declarations += &format!("<P{name}>\n");
        let outcome = fill(self);
        self.declarations += &format!("</P{name}>\n");
        if name == "Cells" {
            self.declarations.truncate(start);
        }
        self.text += &format!("</{name}>\n");
        outcome
    }

    pub(super) fn array<T: Scalar>(&mut self, name: &str, components: usize, values: &[T]) {
        self.text += &format!(
            "<DataArray type=\"{}\" Name=\"{}\" NumberOfComponents=\"{components}\" \
             format=\"appended\" offset=\"{}\"/>\n",
            T::NAME,
            escape(name),
            self.appended.iter().map(Vec::len).sum::<usize>(),
        );
        self.declarations += &format!(
            "<PDataArray type=\"{}\" Name=\"{}\" NumberOfComponents=\"{components}\"/>\n",
            T::NAME,
            escape(name),
        );
        self.append(bytemuck::cast_slice(values));
    }

    fn append(&mut self, bytes: &[u8]) {
        let compress = |block| {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(block).and_then(|()| encoder.finish()).expect("a `Vec` takes all")
        };
        let blocks: Vec<_> = bytes.par_chunks(BLOCK).map(compress).collect();
        let sizes = [blocks.len(), BLOCK, bytes.len() % BLOCK];
        let header = sizes.into_iter().chain(blocks.iter().map(Vec::len));
        self.appended.push(header.flat_map(|size| (size as u64).to_ne_bytes()).collect());
        self.appended.extend(blocks);
    }

    /// The PVTU file that lists `pieces`, each of which has this grid's arrays.
    pub(super) fn index(&self, pieces: impl Iterator<Item = String>) -> String {
        let pieces: String =
            pieces.map(|name| format!("<Piece Source=\"{}\"/>\n", escape(&name))).collect();
        format!(
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"PUnstructuredGrid\" version=\"2.2\">\n\
             <PUnstructuredGrid GhostLevel=\"0\">\n{}{pieces}</PUnstructuredGrid>\n</VTKFile>\n",
            self.declarations
        )
    }

    pub(super) fn write(&self, file: &mut impl Write) -> io::Result<()> {
        write!(
            file,
            "{}</Piece>\n</UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_",
            self.text
        )?;
        self.appended.iter().try_for_each(|bytes| file.write_all(bytes))?;
        file.write_all(b"\n</AppendedData>\n</VTKFile>\n")
    }
}

/// Text for an attribute. XML cannot hold most control characters, even escaped.
pub(in crate::output) fn escape(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => format!("&#{};", character as u32),
        ..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
