//! VTK's XML container, with its arrays compressed and appended as raw bytes.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use quadrille_core::ensure_host_memory;
use quadrille_fem::Result;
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

/// The newest version that meshio reads. Later ones differ only in the order of a hexahedron's nodes.
const VERSION: &str = "1.0";

/// An unstructured grid while its sections are added.
pub(super) struct Grid {
    points: usize,
    cells: usize,
    sections: Vec<Section>,
}

struct Section {
    name: &'static str,
    arrays: Vec<Array>,
}

struct Array {
    /// Its type, name and number of components.
    attributes: String,
    /// The sizes of its blocks, and then each block.
    parts: Vec<Vec<u8>>,
}

impl Array {
    fn bytes(&self) -> usize {
        self.parts.iter().map(Vec::len).sum()
    }
}

impl Grid {
    pub(super) fn new(points: usize, cells: usize) -> Self {
        Self { points, cells, sections: Vec::new() }
    }

    /// Starts a section, which takes the arrays that follow.
    pub(super) fn section(&mut self, name: &'static str) {
        self.sections.push(Section { name, arrays: Vec::new() });
    }

    pub(super) fn array<T: Scalar>(
        &mut self,
        name: &str,
        components: usize,
        values: &[T],
    ) -> Result<()> {
        let mut attributes = format!("type=\"{}\" Name=\"{}\"", T::NAME, escape(name));
        if components > 1 {
            attributes += &format!(" NumberOfComponents=\"{components}\"");
        }
        let array = Array { attributes, parts: compressed(bytemuck::cast_slice(values))? };
        self.sections.last_mut().expect("a section has been started").arrays.push(array);
        Ok(())
    }

    /// The PVTU file that lists `pieces`, each of which has this grid's arrays.
    pub(super) fn index(&self, pieces: impl Iterator<Item = String>) -> String {
        let mut text = format!(
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"PUnstructuredGrid\" version=\"{VERSION}\">\n\
             <PUnstructuredGrid GhostLevel=\"0\">\n"
        );
        for Section { name, arrays } in self.sections.iter().filter(|it| it.name != "Cells") {
            text += &format!("<P{name}>\n");
            text.extend(arrays.iter().map(|array| format!("<PDataArray {}/>\n", array.attributes)));
            text += &format!("</P{name}>\n");
        }
        text.extend(pieces.map(|name| format!("<Piece Source=\"{}\"/>\n", escape(&name))));
        text + "</PUnstructuredGrid>\n</VTKFile>\n"
    }

    /// The arrays' bytes come in the reverse of the order of their tags. meshio goes through the bytes,
    /// and gives a new offset to the first tag that has the old one. In the other order that can be a tag
    /// which it has changed already.
    pub(super) fn write(&self, file: &mut impl Write) -> io::Result<()> {
        let Self { points, cells, sections } = self;
        writeln!(
            file,
            "<?xml version=\"1.0\"?>\n\
             <VTKFile type=\"UnstructuredGrid\" version=\"{VERSION}\" byte_order=\"{BYTE_ORDER}\" \
             header_type=\"UInt64\" compressor=\"vtkZLibDataCompressor\">\n\
             <UnstructuredGrid>\n<Piece NumberOfPoints=\"{points}\" NumberOfCells=\"{cells}\">"
        )?;
        let all_arrays = || sections.iter().flat_map(|section| &section.arrays);
        let mut offset: usize = all_arrays().map(Array::bytes).sum();
        for Section { name, arrays } in sections {
            writeln!(file, "<{name}>")?;
            for array in arrays {
                offset -= array.bytes();
                let attributes = &array.attributes;
                writeln!(
                    file,
                    "<DataArray {attributes} format=\"appended\" offset=\"{offset}\"/>"
                )?;
            }
            writeln!(file, "</{name}>")?;
        }
        write!(file, "</Piece>\n</UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_")?;
        for part in all_arrays().rev().flat_map(|array| &array.parts) {
            file.write_all(part)?;
        }
        file.write_all(b"\n</AppendedData>\n</VTKFile>\n")
    }
}

/// The [`Array::parts`] that hold some bytes.
fn compressed(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    ensure_host_memory(bytes.len() as u128)?;
    let compress = |block| {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        let outcome = encoder.write_all(block).and_then(|()| encoder.finish());
        let mut block = outcome.expect("a `Vec` takes all");
        block.shrink_to_fit();
        block
    };
    let mut parts: Vec<_> = bytes.par_chunks(BLOCK).map(compress).collect();
    let sizes = [parts.len(), BLOCK, bytes.len() % BLOCK];
    let header = sizes.into_iter().chain(parts.iter().map(Vec::len));
    parts.insert(0, header.flat_map(|size| (size as u64).to_ne_bytes()).collect());
    Ok(parts)
}

/// Text for an attribute. XML cannot hold most control characters, even escaped.
pub(crate) fn escape(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => format!("&#{};", character as u32),
        ..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
