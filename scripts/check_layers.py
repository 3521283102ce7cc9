#!/usr/bin/env python3
"""Checks that each folder includes only the folders below it, that heavy libraries stay put, and
that no two headers define one type, which links without complaint and corrupts memory."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may also use what these may use.
MAY_USE: dict[str, list[str]] = {
    "runtime": [],
    "compiler": ["runtime"],
    "database": ["runtime"],
    "rpc": ["runtime"],
    "tracker": ["rpc", "database"],
    "runners": ["rpc"],
    "tuner": ["compiler", "database", "rpc"],
    "session": ["tuner", "tracker", "runners"],
    "report": ["session"],
    "api": ["report"],
    "cli": ["report"],
    "python": [],
}

# For the start of a library's header names, the only folder that may include them.
LIBRARY_HOMES = {
    "llvm": "compiler",
    "lld/": "compiler/emit",
    "onnx/": "compiler/frontend",
    "google/protobuf/": "compiler/frontend",
    "xgboost/": "tuner",
    "sqlite3": "database",
    "SQLiteCpp/": "database",
    "zmq": "rpc",
    "CLI/": "cli",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
NAMESPACE = re.compile(r"^namespace (hone\S*) \{", re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+) [{:]", re.MULTILINE)


def usable_from(layer: str) -> set[str]:
    return {layer}.union(*map(usable_from, MAY_USE[layer]))


def is_allowed(source: Path, header: str) -> bool:
    folder = header.split("/")[0]
    if folder in (*MAY_USE, "tests", ".."):
        return folder in usable_from(source.parts[0])
    homes = (home for prefix, home in LIBRARY_HOMES.items() if header.startswith(prefix))
    return all(source.is_relative_to(home) for home in homes)


def violations(root: Path) -> Iterator[str]:
    for layer in MAY_USE:
        for path in sorted([*root.glob(f"{layer}/**/*.h"), *root.glob(f"{layer}/**/*.cpp")]):
            source = path.relative_to(root)
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                if (include := INCLUDE.match(line)) and not is_allowed(source, include[1]):
                    yield f"{source}:{number}: {source.parent} may not include {include[1]}"


def clashes(root: Path) -> Iterator[str]:
    homes: dict[str, Path] = {}
    for path in sorted(path for layer in MAY_USE for path in root.glob(f"{layer}/**/*.h")):
        text = path.read_text(encoding="utf-8")
        for definition in DEFINITION.finditer(text):
            namespace = ["", *NAMESPACE.findall(text, 0, definition.start())][-1]
            name = f"{namespace}::{definition[1]}"
            if (first := homes.setdefault(name, path)) != path:
                yield f"{path.relative_to(root)}: {first.relative_to(root)} also defines {name}"


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    sys.exit("\n".join([*violations(tree), *clashes(tree)]) or 0)
