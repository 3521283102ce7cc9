#!/usr/bin/env python3
"""Checks that each folder includes only the folders below it, and that heavy libraries stay put."""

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
    "api": ["tuner", "tracker", "runners"],
    "cli": ["api"],
    "python": ["api"],
}

# For the start of a library's header names, the only folder that may include them.
LIBRARY_HOMES = {
    "llvm": "compiler/codegen",
    "lld/": "compiler/codegen",
    "onnx/": "compiler/frontend",
    "google/protobuf/": "compiler/frontend",
    "xgboost/": "tuner",
    "sqlite3": "database",
    "SQLiteCpp/": "database",
    "zmq": "rpc",
    "CLI/": "cli",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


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


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    sys.exit("\n".join(violations(tree)) or 0)
