"""Puts a study's figures into docs/performance.md, with its command and this machine's name."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness.command import ROOT, hone
from bench.harness.markdown import rewrite_region, split_at_region

PAGE = ROOT / "docs/performance.md"


def add_write_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="put the figures into the manual")


def processor() -> str:
    """As in "AMD EPYC (`znver5`)". Linux gives no name to most Arm processors."""
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    name = " ".join(re.sub(r"\((R|TM)\)|@.*", " ", found[1]).split()) if found else "CPU"
    return f"{name} (`{hone('target')['cpu']}`)"


def command_line(program: str, arguments: Iterable[str]) -> str:
    """Absolute paths are cut to their last name, since the rest means nothing to a reader."""
    short = (re.sub(r"(^|=)/(?:.*/)?([^/]+)/*$", r"\1\2", argument) for argument in arguments)
    return f"{program} {shlex.join(short)}"


def caption(engines: Sequence[str]) -> str:
    cores = len(os.sched_getaffinity(0))
    machine = f"{cores} {'core' if cores == 1 else 'cores'} of {processor()}"
    return f"Measured on {machine}" + (f", against {', '.join(engines)}." if engines else ".")


@dataclass(frozen=True)
class Region:
    name: str
    command: str
    page: Path = PAGE

    def write(self, *blocks: str, engines: Sequence[str] = ()) -> None:
        """`engines` are the names and versions of those that Hone was compared with."""
        rewrite_region(self.page, self.name, [f"    {self.command}", *blocks, caption(engines)])
        print(f"Rewrote '{self.name}' in {self.page}", file=sys.stderr)


def require_region(parser: argparse.ArgumentParser, page: Path, name: str) -> None:
    """Call it before measuring, so that a damaged page does not waste a long run."""
    try:
        split_at_region(page, name)
    except (OSError, ValueError) as error:
        parser.error(str(error))


def region_to_write(parser: argparse.ArgumentParser, name: str, page: Path = PAGE) -> Region:
    require_region(parser, page, name)
    return Region(name, command_line(parser.prog, sys.argv[1:]), page)
