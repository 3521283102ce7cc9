#!/usr/bin/env python3
"""Checks that each layer includes only the layers below it, that no folders include each other in
a cycle, that heavy libraries stay put, and that no two headers define one type, which links
without complaint and corrupts memory."""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A layer is a top-level folder. It may also use what these may use.
MAY_USE: dict[str, list[str]] = {
    "runtime": [],
    "compiler": ["runtime"],
    "database": ["runtime"],
    "rpc": ["runtime"],
    "tracker": ["rpc", "database"],
    "runners": ["rpc"],
    "tuner": ["database", "rpc"],
    "session": ["compiler", "tuner", "tracker", "runners"],
    "report": ["session"],
    "api": ["report"],
    "integrations": ["session"],
    "cli": ["report"],
    "python": [],
}

# For the start of a library's header names, the only folders that may include them.
LIBRARY_HOMES = {
    "llvm": ["compiler/emit"],
    "lld/": ["compiler/emit"],
    "onnx/": ["compiler/frontend"],
    "google/protobuf/": ["compiler/frontend"],
    "xgboost/": ["tuner"],
    "sqlite3": ["database"],
    "SQLiteCpp/": ["database"],
    "zmq": ["rpc"],
    "CLI/": ["cli"],
    "onnxruntime_": ["integrations"],
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
NAMESPACE = re.compile(r"^namespace (hone\S*) \{", re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+) [{:]", re.MULTILINE)


@dataclass(frozen=True)
class Include:
    source: Path
    line: int
    header: str


# For each folder, the other folders that it uses, each with the first include that does so.
Graph = dict[Path, dict[Path, Include]]


def includes_in(root: Path) -> Iterator[Include]:
    for layer in MAY_USE:
        for path in sorted([*root.glob(f"{layer}/**/*.h"), *root.glob(f"{layer}/**/*.cpp")]):
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                if match := INCLUDE.match(line):
                    yield Include(path.relative_to(root), number, match[1])


def usable_from(layer: str) -> set[str]:
    return {layer}.union(*map(usable_from, MAY_USE[layer]))


def is_allowed(root: Path, include: Include) -> bool:
    source, header = include.source, include.header
    # A path that does not start at the root would hide which folder it leads to.
    if ".." in Path(header).parts or ("/" in header and (root / source.parent / header).is_file()):
        return False
    layer = header.split("/")[0]
    if layer in (*MAY_USE, "tests"):
        return layer in usable_from(source.parts[0])
    return all(
        any(source.is_relative_to(home) for home in homes)
        for prefix, homes in LIBRARY_HOMES.items()
        if header.startswith(prefix)
    )


def violations(root: Path, includes: list[Include]) -> Iterator[str]:
    for each in includes:
        if not is_allowed(root, each):
            yield f"{each.source}:{each.line}: {each.source.parent} may not include {each.header}"


def folder_graph(includes: list[Include]) -> Graph:
    graph: Graph = defaultdict(dict)
    for include in includes:
        header = Path(include.header)
        if header.parts[0] in MAY_USE and header.parent != include.source.parent:
            graph[include.source.parent].setdefault(header.parent, include)
    return graph


def shortest_cycle(graph: Graph, start: Path) -> list[Include]:
    """The includes that lead from a folder back to it; none if it is in no cycle."""
    routes: dict[Path, list[Include]] = {start: []}
    waiting = deque([start])
    while waiting:
        folder = waiting.popleft()
        for used, include in graph.get(folder, {}).items():
            if used == start:
                return [*routes[folder], include]
            if used not in routes:
                routes[used] = [*routes[folder], include]
                waiting.append(used)
    return []


def cycles(includes: list[Include]) -> Iterator[str]:
    """Shows a cycle through every folder that is in one. A parent and its child are two folders."""
    graph = folder_graph(includes)
    shown: set[Path] = set()
    for start in sorted(graph):
        if start in shown or not (cycle := shortest_cycle(graph, start)):
            continue
        folders = [include.source.parent for include in cycle]
        shown.update(folders)
        yield "cycle: " + " -> ".join(map(str, [*folders, start]))
        yield from (f"  {each.source}:{each.line} includes {each.header}" for each in cycle)


def clashes(root: Path) -> Iterator[str]:
    homes: dict[str, Path] = {}
    for path in sorted(path for layer in MAY_USE for path in root.glob(f"{layer}/**/*.h")):
        text = path.read_text(encoding="utf-8")
        for definition in DEFINITION.finditer(text):
            namespace = ["", *NAMESPACE.findall(text, 0, definition.start())][-1]
            name = f"{namespace}::{definition[1]}"
            if (first := homes.setdefault(name, path)) != path:
                yield f"{path.relative_to(root)}: {first.relative_to(root)} also defines {name}"


def faults(root: Path) -> list[str]:
    includes = list(includes_in(root))
    allowed = [include for include in includes if is_allowed(root, include)]
    return [*violations(root, includes), *cycles(allowed), *clashes(root)]


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    sys.exit("\n".join(faults(tree)) or 0)
