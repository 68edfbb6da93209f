#!/usr/bin/env python3
"""Checks the walls of the workspace: no crate is too long, and no crate's top-level modules import each other in a circle."""

import graphlib
import re
import sys
from pathlib import Path

MOST_LINES = 12_000

ROOT = Path(__file__).resolve().parent.parent


def code(path: Path) -> str:
    """A file without its comments and its unit tests, which may use any part of their crate."""
    if "tests" in (path.stem, path.parent.name):
        return ""
    return re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])


def imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it names."""
    root = code(source / "lib.rs")
    modules = set(re.findall(r"mod (\w+);", root))
    # The module behind each name that the root re-exports.
    owners = {module: module for module in modules}
    for module, names in re.findall(r"use (?:crate::)?(\w+)::([^;]+);", root):
        if module in modules:
            owners |= {name: module for name in re.findall(r"\w+", names) if name not in modules}
    graph: dict[str, set[str]] = {module: set() for module in modules}
    for path in source.rglob("*.rs"):
        parts = path.relative_to(source).with_suffix("").parts
        if parts[0] not in modules:
            continue
        depth = len(parts) - (parts[-1] == "mod")
        to_root = rf"(?:(?<!\$)crate|(?<!super::)(?:super::){{{depth - 1}}}super)::"
        for one, many in re.findall(to_root + r"(?:(\w+)|\{([^}]*)\})", code(path)):
            names = [one, *re.findall(r"(?:^|,)\s*(\w+)", many)]
            graph[parts[0]] |= {owners[name] for name in names if name in owners} - {parts[0]}
    return graph


def faults(source: Path) -> list[str]:
    """What is wrong with the crate whose sources are in a folder."""
    found = []
    name = source.relative_to(ROOT)
    lines = sum(path.read_text().count("\n") for path in source.rglob("*.rs"))
    if lines > MOST_LINES:
        found.append(f"{name} has {lines} lines, over the limit of {MOST_LINES}; split the crate")
    try:
        graphlib.TopologicalSorter(imports(source)).prepare()
    except graphlib.CycleError as error:
        found.append(f"{name} has a cycle: {' uses '.join(reversed(error.args[1]))}")
    return found


def main() -> int:
    roots = [path for depth in range(4) for path in ROOT.glob("*/" * depth + "src/lib.rs")]
    sources = sorted(path.parent for path in roots if "target" not in path.relative_to(ROOT).parts)
    found = [fault for source in sources for fault in faults(source)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
