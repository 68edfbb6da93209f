//! Reading Gmsh's MSH format, versions 2.2 and 4.1, as text or binary.
//!
//! Each version's sections are read into the same lists, from which the mesh is then built. Lists
//! grow only as the file delivers their items, so a wrong count costs no memory.

mod build;
mod contents;
mod cursor;
mod kinds;
#[cfg(test)]
mod long_tests;
mod serendipity;
#[cfg(test)]
mod tests;
mod version2;
mod version4;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::build::Builder;
use self::contents::Contents;
use self::cursor::{Cursor, Encoding, excerpt};
use crate::mesh::Mesh;
use crate::{Error, Result};

impl Mesh {
    /// Reads a Gmsh file of version 2.2 or 4.1, text or binary; see [`GmshReader`] for options.
    ///
    /// The elements of the highest dimension become the cells, and physical groups become groups.
    /// Serendipity cells are completed, and a mesh in the plane z = 0 has two coordinates.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        GmshReader::new().read(path)
    }
}

/// Options for reading a Gmsh file.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GmshReader {
    periodic: bool,
}

impl GmshReader {
    /// The options of [`Mesh::read`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the file's periodic links, which it must have.
    pub fn periodic(mut self) -> Self {
        self.periodic = true;
        self
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Mesh> {
        let path = path.as_ref();
        self.parse(path, &std::fs::read(path).map_err(Error::io(path))?)
    }

    /// Reads the bytes of a file, which errors call `name`.
    pub fn parse(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<Mesh> {
        // The lists, and then the mesh, take a few times the room of the file.
        quadrille_core::ensure_host_memory(6 * bytes.len() as u128)?;
        // Text with a byte-order mark becomes UTF-8, and all else passes as it is.
        let mut decoded = Vec::with_capacity(bytes.len());
        (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
            .read_to_end(&mut decoded)
            .map_err(Error::io(name.as_ref()))?;
        let mut cursor = Cursor::new(name.as_ref(), &decoded);
        let contents = self.read_sections(&mut cursor)?;
        let mut builder = Builder::new(&contents, &cursor);
        let mut mesh = builder.mesh()?;
        if self.periodic {
            mesh.periodic = Arc::new(builder.periodic_links(&mesh)?);
        }
        Ok(mesh)
    }

    fn read_sections(&self, cursor: &mut Cursor) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut version = None;
        while let Some(name) = next_section(cursor, version.is_some())? {
            match (name, version) {
                ("MeshFormat", None) => version = Some(read_format(cursor)?),
                ("PhysicalNames", _) => contents.read_names(cursor)?,
                ("Periodic", _) if !self.periodic => cursor.skip_section(name),
                (_, Some(read_section)) => read_section(name, cursor, &mut contents)?,
                ("Nodes" | "Elements" | "NOD", None) => {
                    return Err(cursor.fault(format!("$MeshFormat must come first; {SAVE_AGAIN}")));
                }
                (_, None) => cursor.skip_section(name),
            }
            cursor.end_section(name)?;
        }
        match version {
            Some(_) => Ok(contents),
            None => Err(cursor.fault_of_file("this is not a Gmsh mesh: it has no $MeshFormat")),
        }
    }
}

const SAVE_AGAIN: &str = "export the mesh again as version 4.1 or 2.2, or convert a text file with \
    `gmsh FILE -save -format msh41 -o NEW.msh`";

type SectionReader = fn(&str, &mut Cursor, &mut Contents) -> Result<()>;

/// The name of the next section, or `None` at the end of the file.
fn next_section<'a>(cursor: &mut Cursor<'a>, is_gmsh: bool) -> Result<Option<&'a str>> {
    let word = cursor.word();
    let name = word.strip_prefix(b"$").and_then(|name| std::str::from_utf8(name).ok());
    if word.is_empty() || name.is_some_and(|name| name.len() < 100 && !name.starts_with("End")) {
        return Ok(name);
    }
    let found = excerpt(word);
    Err(cursor.fault(match is_gmsh {
        true => format!("expected the start of a section, found `{found}`"),
        false => format!("this is not a Gmsh mesh: expected $MeshFormat, found `{found}`"),
    }))
}

fn read_format(cursor: &mut Cursor) -> Result<SectionReader> {
    let version = cursor.float("the format's version")?;
    let is_binary = cursor.int("the file type")? != 0;
    let size = cursor.size("the data size")? as usize;
    let (reader, size): (SectionReader, _) = match version {
        2.0..3.0 => (version2::read_section, 4),
        4.1 => (version4::read_section, size),
        _ => return Err(cursor.fault(format!("version {version} is not supported; {SAVE_AGAIN}"))),
    };
    if is_binary {
        if size != 4 && size != 8 {
            return Err(cursor.fault(format!("the data size is {size}, but must be 4 or 8")));
        }
        cursor.binary = Some(Encoding { big_endian: false, size });
        cursor.start_data();
        match cursor.int("the mark of the byte order")? {
            1 => {}
            0x0100_0000 => cursor.binary = Some(Encoding { big_endian: true, size }),
            _ => return Err(cursor.fault("the header says binary, but no binary 1 follows it")),
        }
    }
    Ok(reader)
}
