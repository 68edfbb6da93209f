//! Plain values as 64-bit words.
//!
//! A parameter keeps its integers as integers, and its tables in a heap of their own. A field's
//! words are all floats.

use quadrille_base::version;
use quadrille_ir::Parameters;

use super::traceable::Traceable;

pub(crate) const NOT_A_VARIANT: &str = "a field holds a number that is no variant of its enum";
pub(crate) const NOT_AN_INTEGER: &str = "a field holds a number that its integer or enum type cannot: a fraction, a NaN, or one out of range";
pub(crate) const NOT_A_BOOL: &str = "a field holds a bool that is neither 0 nor 1";

/// Words that are being read.
pub struct Source<'a> {
    words: &'a [u64],
    /// A parameter's tables. A field has none.
    table: Option<&'a [u64]>,
    /// Whether a number that its type cannot hold is noted in `fault`. Otherwise the point fails.
    is_checking: bool,
    fault: Option<&'static str>,
}

impl<'a> Source<'a> {
    /// Reads the value that `encoded` holds. If that has another type, with words of the same kinds,
    /// the result means nothing, but there is one.
    pub fn of_parameter(encoded: &'a Parameters) -> Self {
        Self { words: &encoded.words, table: Some(&encoded.table), is_checking: true, fault: None }
    }

    pub(crate) fn of_floats(words: &'a [u64]) -> Self {
        Self { words, table: None, is_checking: false, fault: None }
    }

    /// Reads floats, and notes a bad enum, integer or bool rather than failing.
    pub(crate) fn checking(words: &'a [u64]) -> Self {
        Self { words, table: None, is_checking: true, fault: None }
    }

    /// What was wrong with the first bad number so far.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        self.fault
    }

    /// Reports a number that is no variant of its enum, which makes a point fail.
    pub fn reject(&mut self) {
        self.report(NOT_A_VARIANT);
    }

    fn report(&mut self, fault: &'static str) {
        if !self.is_checking {
            std::panic::panic_any(fault);
        }
        self.fault.get_or_insert(fault);
    }

    #[inline]
    pub(crate) fn word(&mut self) -> u64 {
        *self.words.split_off_first().expect("there is a word for each scalar")
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.words = &self.words[count..];
    }

    /// Reads an integer or a bool. A field's float is a `fault` unless `from_float` gives a value for it.
    pub(crate) fn integer<T: Default>(
        &mut self,
        from_word: fn(u64) -> T,
        from_float: fn(f64) -> Option<T>,
        fault: &'static str,
    ) -> T {
        let word = self.word();
        if self.table.is_some() {
            return from_word(word);
        }
        from_float(f64::from_bits(word)).unwrap_or_else(|| {
            self.report(fault);
            T::default()
        })
    }

    pub(crate) fn table<T: Traceable>(&mut self) -> Vec<T> {
        let start = self.word() as usize;
        let len = self.word();
        let words = self.table.and_then(|table| table.get(start..)).unwrap_or_default();
        let len = words.len().checked_div(T::WORDS).map_or(len, |most| len.min(most as u64));
        let mut elements = Self { words, ..*self };
        (0..len).map(|_| T::decode(&mut elements)).collect()
    }
}

/// Words that are being written. Writing a value over an earlier one allocates nothing.
pub struct Sink<'a> {
    words: &'a mut Vec<u64>,
    table: Option<Heap<'a>>,
}

struct Heap<'a> {
    words: &'a mut Vec<u64>,
    /// How many words are in use.
    len: usize,
    /// Where the next word goes, while a table's elements are being written.
    position: Option<usize>,
    has_changed: bool,
}

impl<'a> Sink<'a> {
    pub(crate) fn of_floats(words: &'a mut Vec<u64>) -> Self {
        words.clear();
        Self { words, table: None }
    }

    /// Makes `encoded` hold what `encode` writes. Its version changes only if its tables do.
    pub(crate) fn fill(encoded: &mut Parameters, encode: &dyn Fn(&mut Sink)) {
        let old_len = encoded.table.len();
        encoded.words.clear();
        let heap = Heap { words: &mut encoded.table, len: 0, position: None, has_changed: false };
        let mut sink = Sink { words: &mut encoded.words, table: Some(heap) };
        encode(&mut sink);
        if let Some(Heap { len, has_changed, .. }) = sink.table
            && (has_changed || len != old_len)
        {
            encoded.table.truncate(len);
            encoded.stamp = version::next();
        }
    }

    #[inline]
    pub(crate) fn word(&mut self, word: u64) {
        match &mut self.table {
            Some(Heap { words, position: Some(position), has_changed, .. }) => {
                *has_changed |= std::mem::replace(&mut words[*position], word) != word;
                *position += 1;
            }
            _ => self.words.push(word),
        }
    }

    pub(crate) fn integer(&mut self, word: u64, float: impl FnOnce() -> f64) {
        self.word(if self.table.is_some() { word } else { float().to_bits() });
    }

    pub(crate) fn table<T: Traceable>(&mut self, elements: &[T]) {
        let heap = self.heap();
        let start = heap.len;
        let outer = heap.position.replace(heap.len);
        heap.len += elements.len() * T::WORDS;
        heap.words.resize(heap.len.max(heap.words.len()), 0);
        for element in elements {
            element.encode(self);
        }
        self.heap().position = outer;
        self.word(start as u64);
        self.word(elements.len() as u64);
    }

    fn heap(&mut self) -> &mut Heap<'a> {
        self.table.as_mut().expect("a field holds no table")
    }
}
