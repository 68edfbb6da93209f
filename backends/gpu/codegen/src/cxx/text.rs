//! Indented source text.

/// Adds a line to a [`Text`], with the syntax of `format!`.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $text.line(&line);
    }};
}
pub(super) use put;

/// A list of arguments is broken across lines beyond this column.
const WIDTH: usize = 100;

/// Lines of C++, and the blocks that are open at their end.
#[derive(Debug, Default)]
pub(super) struct Text {
    lines: String,
    depth: usize,
}

impl Text {
    /// Adds a line, or several.
    pub fn line(&mut self, text: &str) {
        for line in text.split('\n') {
            if !line.is_empty() {
                self.lines.extend(std::iter::repeat_n("  ", self.depth));
            }
            self.lines.push_str(line);
            self.lines.push('\n');
        }
    }

    /// Adds `head`, then a list in parentheses, then `tail`.
    pub fn list(&mut self, head: &str, items: &[String], tail: &str) {
        let room = WIDTH.saturating_sub(2 * self.depth);
        let whole = format!("{head}({}){tail}", items.join(", "));
        if whole.len() <= room || items.is_empty() {
            return self.line(&whole);
        }
        put!(self, "{head}(");
        let mut row = String::from("   ");
        for (index, item) in items.iter().enumerate() {
            if row.len() > 3 && row.len() + item.len() + 2 > room {
                self.line(&row);
                row.truncate(3);
            }
            row.extend([" ", item, if index + 1 < items.len() { "," } else { ")" }]);
        }
        put!(self, "{row}{tail}");
    }

    /// Opens a block, whose head may be empty.
    pub fn open(&mut self, head: &str) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    /// Opens the body of a function.
    pub fn open_function(&mut self, head: &str, parameters: &[String]) {
        self.list(head, parameters, " {");
        self.depth += 1;
    }

    /// Opens a loop of `index` over `0..count`, which the compiler is to unroll.
    pub fn unrolled(&mut self, index: &str, count: usize) {
        self.line("#pragma unroll");
        self.open(&format!("for (int {index} = 0; {index} < {count}; ++{index})"));
    }

    /// Closes the block of an `if`, and opens its `else`.
    pub fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    /// Closes the innermost block.
    pub fn close(&mut self) {
        self.close_with("");
    }

    /// Closes the innermost block, with `tail` after its brace.
    pub fn close_with(&mut self, tail: &str) {
        self.depth -= 1;
        put!(self, "}}{tail}");
    }

    /// The number of open blocks.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Closes blocks until `depth` are open.
    pub fn close_to(&mut self, depth: usize) {
        while self.depth > depth {
            self.close();
        }
    }

    /// Defines an array, given all of its declaration but the brackets.
    pub fn array(&mut self, declaration: &str, values: &[String]) {
        self.open(&format!("{declaration}[{}] =", values.len()));
        let longest = values.iter().map(String::len).max().unwrap_or(0);
        for row in values.chunks(((WIDTH - 4) / (longest + 2)).max(1)) {
            put!(self, "{},", row.join(", "));
        }
        self.close_with(";");
    }

    pub fn as_str(&self) -> &str {
        &self.lines
    }
}

/// The sum of some terms, each times its factor. Those whose factor is 0 are left out.
pub(super) fn linear<T: AsRef<str>>(terms: impl IntoIterator<Item = (T, usize)>) -> String {
    let product = |(term, factor): (T, usize)| match (term.as_ref(), factor) {
        ("0", _) | (_, 0) => None,
        (term, 1) => Some(term.to_owned()),
        ("1", _) => Some(factor.to_string()),
        (term, _) => Some(format!("{factor} * {term}")),
    };
    let products: Vec<_> = terms.into_iter().filter_map(product).collect();
    if products.is_empty() { "0".into() } else { products.join(" + ") }
}
