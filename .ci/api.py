#!/usr/bin/env python3
"""Prints the public API of `quadrille`, an item a line, from the pages that rustdoc has written.

The pages show exactly what a user sees: items under the paths that re-export them, and nothing
hidden. Tools that read rustdoc's JSON need a nightly compiler, and stop at a re-exported crate.
"""

import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)
REEXPORT = re.compile(r'<dt id="reexport[^>]*><code>(.*?)</code>', re.DOTALL)
# The sections that list what an item has from elsewhere.
BORROWED = re.compile(r'<h2 id="(?:deref-methods|blanket-implementations).*?(?=<h2 id=|\Z)', re.DOTALL)
AUTOMATIC = re.compile(r"impl(?:<.*?>)? !?(?:Freeze|Unpin|UnsafeUnpin|(?:Ref)?UnwindSafe) for ")
TRAIT = re.compile(r"impl(?:<.*?>)? (!?\w+) for \w+(?:<[^ ]*(?:, [^ ]*)*>)?$")


def text(markup: str) -> str:
    """Some HTML as one line of Rust."""
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    plain = html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?div[^>]*>", " ", markup)))
    line = " ".join(plain.split()).replace("( ", "(").replace(", )", ")")
    return line.removesuffix(",")


def members(page: str) -> Iterator[str]:
    """A type's own methods, its impls with their associated types, and its plain traits together."""
    traits: list[str] = []
    is_inherent = False
    for level, markup in HEADER.findall(BORROWED.sub("", page)):
        line = text(markup)
        if level == "4":
            if is_inherent or line.startswith("type "):
                yield line
            continue
        is_inherent = " for " not in line
        if AUTOMATIC.match(line):
            continue
        if plain := TRAIT.match(line):
            traits.append(plain[1])
        elif not is_inherent or "<" in line:
            yield line
    if traits:
        yield "is " + " + ".join(sorted(set(traits)))


def items(root: Path) -> Iterator[str]:
    """The lines of every page."""
    for file in sorted(root.rglob("*.html")):
        page = file.read_text(encoding="utf-8")
        kind, _, name = file.stem.partition(".")
        path = "::".join([*file.parent.relative_to(root.parent).parts, *([name] if name else [])])
        yield from (f"{path}: {text(markup)}" for markup in REEXPORT.findall(page))
        if declaration := DECLARATION.search(page):
            yield f"{path}: {text(declaration[1])}"
            if kind in ("struct", "enum"):
                yield from (f"    {line}" for line in members(page))


def main() -> None:
    """Takes the directory of the crate's pages."""
    lines = list(items(Path(sys.argv[1])))
    if not lines:
        sys.exit(f"{sys.argv[1]} has no pages; run `cargo doc --workspace --no-deps --all-features`")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
