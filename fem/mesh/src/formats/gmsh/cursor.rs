//! Numbers and lines from a Gmsh file, whether text or binary.

use std::path::Path;

use quadrille_core::parallel;
use quadrille_core::plugin::Threads;

use crate::{Error, FilePosition, Result};

/// The lines that a thread takes at a time.
const LINES_PER_TASK: usize = 1024;

/// How the numbers of a binary file are stored.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub(super) big_endian: bool,
    /// The bytes of a count or tag.
    pub(super) size: usize,
}

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    at: usize,
    /// Where the last thing that was read began.
    last: usize,
    /// The file's encoding, if it is binary.
    pub(super) binary: Option<Encoding>,
    /// Whether the numbers at hand are text, which some are even in a binary file.
    text: bool,
    /// Whether numbers must come from the current line.
    within_line: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(path: &'a Path, bytes: &'a [u8]) -> Self {
        Self { path, bytes, at: 0, last: 0, binary: None, text: true, within_line: false }
    }

    /// The offset of the last thing that was read, for [`Cursor::fault_at`].
    pub(super) fn last(&self) -> usize {
        self.last
    }

    pub(super) fn fault(&self, cause: impl Into<String>) -> Error {
        self.fault_at(self.last, cause)
    }

    pub(super) fn fault_at(&self, offset: usize, cause: impl Into<String>) -> Error {
        let at = match self.binary {
            Some(_) => FilePosition::Byte(offset),
            None => FilePosition::Line(1 + (0..offset).filter(|&at| self.ends_line(at)).count()),
        };
        Error::BadFile { path: self.path.to_owned(), at: Some(at), cause: cause.into() }
    }

    /// A fault of the file as a whole.
    pub(super) fn fault_of_file(&self, cause: impl Into<String>) -> Error {
        Error::BadFile { path: self.path.to_owned(), at: None, cause: cause.into() }
    }

    fn cut_short(&self, what: &str) -> Error {
        let end = if self.binary.is_some() { self.bytes } else { self.bytes.trim_ascii_end() };
        self.fault_at(end.len(), format!("the file ends before {what}; was it cut short?"))
    }

    /// Whether a byte is the last of its line, which ends in LF, CRLF or CR.
    fn ends_line(&self, at: usize) -> bool {
        matches!(self.bytes[at], b'\n' | b'\r') && !self.bytes[at..].starts_with(b"\r\n")
    }

    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        self.at += self.bytes[self.at..].iter().take_while(|&&byte| skip(byte)).count();
    }

    pub(super) fn is_text(&self) -> bool {
        self.text
    }

    /// Switches to the file's own encoding. Binary data starts on the next line.
    pub(super) fn start_data(&mut self) {
        self.text = self.binary.is_none();
        if !self.text {
            self.rest_of_line();
        }
    }

    /// The rest of the current line, trimmed.
    pub(super) fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at;
        let end = (start..self.bytes.len()).find(|&at| self.ends_line(at));
        self.at = end.map_or(self.bytes.len(), |end| end + 1);
        self.bytes[start..self.at].trim_ascii()
    }

    /// The next word, which is empty at the end of the file.
    pub(super) fn word(&mut self) -> &'a [u8] {
        let within_line = self.within_line;
        self.skip_while(|byte| {
            byte.is_ascii_whitespace() && !(within_line && matches!(byte, b'\n' | b'\r'))
        });
        self.last = self.at;
        self.skip_while(|byte| !byte.is_ascii_whitespace());
        &self.bytes[self.last..self.at]
    }

    /// Consumes the next word if it is `expected`.
    pub(super) fn accept(&mut self, expected: &str) -> bool {
        let start = self.at;
        let found = self.word() == expected.as_bytes();
        self.at = if found { self.at } else { start };
        found
    }

    /// Reads the word that closes a section.
    pub(super) fn end_section(&mut self, name: &str) -> Result<()> {
        self.text = true;
        let end = format!("$End{name}");
        match self.word() {
            word if word == end.as_bytes() => Ok(()),
            _ if self.at == self.bytes.len() => Err(self.cut_short(&end)),
            word => Err(self.fault(format!(
                "expected {end}, found `{}`; the section holds more than its counts say",
                excerpt(word)
            ))),
        }
    }

    /// Moves to the word that closes a section, whatever lies before it.
    pub(super) fn skip_section(&mut self, name: &str) {
        let end = format!("$End{name}");
        let closes = |at: &usize| {
            let rest = self.bytes[*at..].strip_prefix(end.as_bytes());
            rest.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
        };
        self.at = (self.at..self.bytes.len()).find(closes).unwrap_or(self.bytes.len());
    }

    /// Runs `read` on a record that, in text, fills exactly one line.
    pub(super) fn record<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.text {
            return read(self);
        }
        self.skip_while(|byte| byte.is_ascii_whitespace());
        self.within_line = true;
        let value = read(self)?;
        let extra = self.word();
        self.within_line = false;
        match extra {
            [] => Ok(value),
            _ => Err(self.fault(format!("the line should end before `{}`", excerpt(extra)))),
        }
    }

    /// Reads `count` records into lists that `new` makes, one for each stretch of them. Text is read on all threads.
    pub(super) fn records<T: Send>(
        &mut self,
        count: usize,
        new: impl Fn() -> T + Sync,
        read: impl Fn(&mut Self, &mut T) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let read_stretch = |cursor: &mut Self, count: usize| {
            let mut list = new();
            (0..count)
                .try_for_each(|_| cursor.record(|cursor| read(cursor, &mut list)))
                .map(|()| list)
        };
        if self.text && count > 4 * LINES_PER_TASK {
            let stretches = self.stretches(count);
            let read_alone = |&(at, count): &(usize, usize)| {
                let mut cursor = Self { at, ..self.clone() };
                // An error is found again below, so here it is placed by its byte, which needs no count of lines.
                cursor.binary = Some(Encoding { big_endian: false, size: 8 });
                let list = read_stretch(&mut cursor, count).ok()?;
                Some((list, cursor.at))
            };
            let found = Threads::shared().install(|| parallel::map(&stretches, read_alone));
            // A blank line makes a stretch run into the next, and a lone CR makes it stop short.
            let fits = |found: &Vec<(T, usize)>| {
                found.iter().zip(&stretches[1..]).all(|(&(_, end), &(next, _))| {
                    self.bytes.get(end..next).is_some_and(|gap| gap.trim_ascii().is_empty())
                })
            };
            if let Some(found) = found.into_iter().collect::<Option<Vec<_>>>().filter(fits) {
                self.at = found[found.len() - 1].1;
                return Ok(found.into_iter().map(|(list, _)| list).collect());
            }
        }
        Ok(vec![read_stretch(self, count)?])
    }

    /// The next `count` lines in stretches, each as its start and its number of line feeds.
    fn stretches(&mut self, mut count: usize) -> Vec<(usize, usize)> {
        const STEP: usize = 128;
        self.skip_while(|byte| byte.is_ascii_whitespace());
        let mut stretches = Vec::new();
        let mut start = self.at;
        let mut lines = 0;
        for (at, bytes) in (self.at..).step_by(STEP).zip(self.bytes[self.at..].chunks(STEP)) {
            let feeds = bytes.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
            lines += usize::from(feeds);
            if lines >= count {
                break;
            }
            if lines >= LINES_PER_TASK
                && let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n')
            {
                stretches.push((start, lines));
                start = at + last + 1;
                count -= std::mem::take(&mut lines);
            }
        }
        stretches.push((start, count));
        stretches
    }

    /// The next word if it is a plain number of up to nine digits, as nearly every tag is.
    #[inline]
    fn digits(&mut self) -> Option<u32> {
        let start = self.at + usize::from(self.bytes.get(self.at) == Some(&b' '));
        let mut value = 0;
        for (len, &byte) in self.bytes[start..].iter().enumerate() {
            match byte {
                b'0'..=b'9' if len < 9 => value = 10 * value + u32::from(byte - b'0'),
                b' ' | b'\n' | b'\r' if len > 0 => {
                    self.last = start;
                    self.at = start + len;
                    return Some(value);
                }
                _ => break,
            }
        }
        None
    }

    fn parse<T: std::str::FromStr>(&mut self, what: &str) -> Result<T> {
        let word = self.word();
        // Every number is followed by at least the end of its section.
        if self.at == self.bytes.len() {
            return Err(self.cut_short(what));
        }
        std::str::from_utf8(word).ok().and_then(|word| word.parse().ok()).ok_or_else(|| {
            self.fault(match word {
                [] => format!("the line ends before {what}"),
                [b'$', ..] => format!(
                    "expected {what}, found `{}`; the section holds less than its counts say",
                    excerpt(word)
                ),
                _ => format!("expected {what}, found `{}`", excerpt(word)),
            })
        })
    }

    /// An unsigned binary number of at most eight bytes.
    fn bits(&mut self, size: usize, what: &str) -> Result<u64> {
        let bytes = self.bytes.get(self.at..self.at + size).ok_or_else(|| self.cut_short(what))?;
        self.last = self.at;
        self.at += size;
        let push = |bits, &byte| bits << 8 | u64::from(byte);
        Ok(match self.binary {
            Some(Encoding { big_endian: true, .. }) => bytes.iter().fold(0, push),
            _ => bytes.iter().rev().fold(0, push),
        })
    }

    pub(super) fn int(&mut self, what: &str) -> Result<i32> {
        if !self.text {
            return Ok(self.bits(4, what)? as i32);
        }
        self.digits().map_or_else(|| self.parse(what), |value| Ok(value as i32))
    }

    /// A count or tag, which is never negative.
    pub(super) fn size(&mut self, what: &str) -> Result<u64> {
        match self.binary {
            Some(Encoding { size, .. }) if !self.text => self.bits(size, what),
            _ => self.digits().map_or_else(|| self.parse(what), |value| Ok(value.into())),
        }
    }

    pub(super) fn float(&mut self, what: &str) -> Result<f64> {
        if self.text { self.parse(what) } else { Ok(f64::from_bits(self.bits(8, what)?)) }
    }

    pub(super) fn skip_floats(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.float(what).map(drop))
    }

    /// A count of things that the rest of the file must hold, at two bytes each or more.
    pub(super) fn count(&mut self, what: &str) -> Result<usize> {
        let count = self.size(what)?;
        let left = self.bytes.len() - self.at;
        if count > left as u64 / 2 {
            return Err(self.fault(format!(
                "{what} is {count}, but only {left} bytes follow; \
                 the count is wrong, or the file was cut short"
            )));
        }
        Ok(count as usize)
    }

    /// The dimension of an entity.
    pub(super) fn dimension(&mut self) -> Result<usize> {
        match self.int("a dimension")? {
            dimension @ 0..=3 => Ok(dimension as usize),
            other => Err(self.fault(format!("a dimension is 0 to 3, not {other}"))),
        }
    }
}

/// The start of a word, fit to print.
pub(super) fn excerpt(word: &[u8]) -> String {
    word[..word.len().min(40)].escape_ascii().to_string()
}
