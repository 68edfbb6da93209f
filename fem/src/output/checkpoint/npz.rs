//! NumPy's `.npz`: a zip archive of `.npy` arrays, each with its CRC-32.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

/// The two types of number that a checkpoint holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Unsigned,
}

/// An array of eight-byte numbers, last index fastest.
#[derive(Clone, PartialEq)]
pub(super) struct Array {
    pub(super) kind: Kind,
    pub(super) shape: Vec<usize>,
    pub(super) bits: Vec<u64>,
}

impl Array {
    fn header(&self) -> Vec<u8> {
        let kind = if self.kind == Kind::Float { "<f8" } else { "<u8" };
        let shape: String = self.shape.iter().map(|length| format!("{length}, ")).collect();
        let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
        // The data starts on a multiple of 64 bytes.
        let length = (MAGIC.len() + 3 + text.len()).next_multiple_of(64) - MAGIC.len() - 2;
        let text = format!("{text:0$}\n", length - 1);
        [MAGIC, &(length as u16).to_le_bytes(), text.as_bytes()].concat()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (header, data) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        let header = std::str::from_utf8(header).ok()?;
        let after = |key| Some(header.split_once(key)?.1.trim_start());
        let kind = match after("'descr':")?.get(..5)? {
            "'<f8'" => Kind::Float,
            "'<u8'" => Kind::Unsigned,
            _ => return None,
        };
        let lengths = after("'shape':")?.strip_prefix('(')?.split_once(')')?.0.split(',');
        let lengths = lengths.map(str::trim).filter(|length| !length.is_empty());
        let shape: Vec<usize> = lengths.map(|length| length.parse().ok()).collect::<Option<_>>()?;
        let size = shape.iter().try_fold(8_usize, |size, &length| size.checked_mul(length))?;
        let bits = data.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let is_sound = size == data.len() && after("'fortran_order':")?.starts_with("False");
        is_sound.then(|| Self { kind, shape, bits: bits.collect() })
    }
}

pub(super) fn write(file: impl Write + Seek, arrays: &BTreeMap<&str, &Array>) -> io::Result<()> {
    let mut archive = ZipWriter::new(file);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, array) in arrays {
        let is_large = 8 * array.bits.len() > i32::MAX as usize;
        archive.start_file(format!("{name}.npy"), options.large_file(is_large))?;
        archive.write_all(&array.header())?;
        for chunk in array.bits.chunks(1 << 13) {
            let bytes: Vec<_> = chunk.iter().flat_map(|bits| bits.to_le_bytes()).collect();
            archive.write_all(&bytes)?;
        }
    }
    archive.finish()?;
    Ok(())
}

/// Reads every array, or says what is wrong. No more is read than the file's `length`.
pub(super) fn read(file: impl Read + Seek, length: u64) -> Result<BTreeMap<String, Array>, String> {
    let damaged =
        |cause: &dyn std::fmt::Display| format!("the archive is damaged or cut ({cause})");
    let mut archive = ZipArchive::new(file).map_err(|cause| damaged(&cause))?;
    let (mut arrays, mut left) = (BTreeMap::new(), length);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let mut bytes = Vec::new();
        let read = entry.by_ref().take(left).read_to_end(&mut bytes);
        left -= read.map_err(|cause| damaged(&cause))? as u64;
        let name = String::from_utf8_lossy(entry.name_raw());
        let (name, array) =
            name.strip_suffix(".npy").zip(Array::parse(&bytes)).ok_or_else(|| {
                format!("`{name}` is not a whole C-ordered array of float64 or uint64")
            })?;
        arrays.insert(name.to_owned(), array);
    }
    Ok(arrays)
}
