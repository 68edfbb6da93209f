//! NumPy's `.npz`: a zip archive of `.npy` arrays, each with its CRC-32.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

/// The numbers that are converted and written at once.
const CHUNK: usize = 1 << 13;

/// The two types of number that a checkpoint holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Unsigned,
}

/// An array of eight-byte numbers, last index fastest.
#[derive(Clone)]
pub(super) struct Array {
    pub(super) kind: Kind,
    pub(super) shape: Vec<usize>,
    pub(super) bits: Vec<u64>,
    pub(super) held: Held,
}

/// Which of an array's numbers are in its `bits`.
#[derive(Clone)]
pub(super) enum Held {
    Whole,
    /// These, which are one rank's.
    Parts(Vec<Range<usize>>),
    /// None: they are still in a file, from this byte on.
    Filed(Arc<Mutex<File>>, u64),
}

impl Array {
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The numbers in some `parts` of it, or `None` if this rank holds others.
    pub(super) fn pick(&self, parts: &[Range<usize>]) -> io::Result<Option<Vec<u64>>> {
        let (file, start) = match &self.held {
            Held::Whole => {
                return Ok(Some(
                    parts.iter().flat_map(|part| &self.bits[part.clone()]).copied().collect(),
                ));
            }
            Held::Parts(own) => return Ok((own == parts).then(|| self.bits.clone())),
            Held::Filed(file, start) => (&mut *file.lock(), start),
        };
        let mut bits = vec![0_u64; parts.iter().map(Range::len).sum()];
        let mut rest = &mut bits[..];
        for part in parts {
            file.seek(SeekFrom::Start(start + 8 * part.start as u64))?;
            file.read_exact(bytemuck::cast_slice_mut(
                rest.split_off_mut(..part.len()).unwrap_or_default(),
            ))?;
        }
        Ok(Some(bits.into_iter().map(u64::from_le).collect()))
    }

    fn header(&self) -> Vec<u8> {
        let kind = if self.kind == Kind::Float { "<f8" } else { "<u8" };
        let shape: String = self.shape.iter().map(|length| format!("{length}, ")).collect();
        let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
        // The data starts on a multiple of 64 bytes.
        let length = (MAGIC.len() + 3 + text.len()).next_multiple_of(64) - MAGIC.len() - 2;
        let text = format!("{text:0$}\n", length - 1);
        [MAGIC, &(length as u16).to_le_bytes(), text.as_bytes()].concat()
    }

    /// The array, with no numbers yet, whose header comes next in a file of `size` bytes; and the
    /// header's length.
    fn parse(file: &mut impl Read, size: u64) -> Option<(Self, u64)> {
        let mut start = [0; MAGIC.len() + 2];
        file.read_exact(&mut start).ok()?;
        let header =
            &mut vec![0; u16::from_le_bytes(*start.strip_prefix(MAGIC)?.first_chunk()?).into()];
        file.read_exact(header).ok()?;
        let skipped = (start.len() + header.len()) as u64;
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
        let data = shape.iter().try_fold(8_usize, |size, &length| size.checked_mul(length))?;
        let is_sound = size.checked_sub(skipped)? == data as u64
            && after("'fortran_order':")?.starts_with("False");
        is_sound.then(|| (Self { kind, shape, bits: Vec::new(), held: Held::Whole }, skipped))
    }
}

/// An archive that is written one array after another.
pub(super) struct Writer<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> Writer<W> {
    pub(super) fn new(file: W) -> Self {
        Self(ZipWriter::new(file))
    }

    /// Starts an array, all of whose numbers must then be pushed.
    pub(super) fn start(&mut self, name: &str, array: &Array) -> io::Result<()> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.0.start_file(
            format!("{name}.npy"),
            options.large_file(8 * array.len() > i32::MAX as usize),
        )?;
        self.0.write_all(&array.header())
    }

    pub(super) fn push(&mut self, bits: &[u64]) -> io::Result<()> {
        bits.chunks(CHUNK).try_for_each(|chunk| {
            self.0.write_all(&chunk.iter().flat_map(|bits| bits.to_le_bytes()).collect::<Vec<_>>())
        })
    }

    /// Pushes the numbers of an array that no other rank has a part of.
    pub(super) fn push_all(&mut self, array: &Array) -> io::Result<()> {
        (0..array.len()).step_by(CHUNK).try_for_each(|start| {
            let chunk = start..array.len().min(start + CHUNK);
            self.push(&array.pick(&[chunk])?.unwrap_or_default())
        })
    }

    pub(super) fn finish(self) -> io::Result<()> {
        Ok(self.0.finish().map(drop)?)
    }
}

/// What is done with an array's numbers when an archive is opened.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Load,
    /// They are checked, and left in the file.
    Check,
    /// They are left to another rank to check.
    Skip,
}

/// Finds every array, or says what is wrong. No more is read than the file's `length`.
pub(super) fn read(
    file: File,
    length: u64,
    reading: impl Fn(&str) -> Reading,
) -> Result<BTreeMap<String, Array>, String> {
    let damaged =
        |cause: &dyn std::fmt::Display| format!("the archive is damaged or cut ({cause})");
    let shared = Arc::new(Mutex::new(file));
    let file = shared.lock();
    let mut archive = ZipArchive::new(BufReader::new(&*file)).map_err(|cause| damaged(&cause))?;
    let mut arrays = BTreeMap::new();
    let mut left = length;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let size = entry.size();
        let start = entry.data_start();
        left = left.checked_sub(size).ok_or_else(|| damaged(&"it lists more than it holds"))?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let parsed = name.strip_suffix(".npy").zip(Array::parse(&mut entry, size)).zip(start);
        let ((name, (mut array, header)), start) = parsed.ok_or_else(|| {
            format!("`{name}` is not a whole C-ordered array of float64 or uint64")
        })?;
        let reading = reading(name);
        let mut unread = size - header;
        if reading == Reading::Load {
            array.bits = vec![0; array.len()];
            entry
                .read_exact(bytemuck::cast_slice_mut(&mut array.bits))
                .map_err(|cause| damaged(&cause))?;
            for bits in &mut array.bits {
                *bits = u64::from_le(*bits);
            }
            unread = 0;
        } else {
            array.held = Held::Filed(shared.clone(), start + header);
        }
        // The checksum is compared on reaching the end.
        if reading != Reading::Skip
            && io::copy(&mut entry.take(unread + 1), &mut io::sink())
                .map_err(|cause| damaged(&cause))?
                != unread
        {
            return Err(damaged(&format_args!("`{name}` has not the length that is listed")));
        }
        arrays.insert(name.to_owned(), array);
    }
    Ok(arrays)
}
