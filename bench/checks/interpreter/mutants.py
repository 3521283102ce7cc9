"""Copies of a kernel that each lack one wait, fence or barrier, or have one wait too lenient."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# For each instruction, what the report of its loss must say.
NAMES = {
    "bar.sync": "bar.sync|deadlock",
    "cp.async.commit_group": "cp.async.wait_group",
    "cp.async.wait_group": "cp.async.wait_group",
    "cp.async.bulk.commit_group": "cp.async.bulk.wait_group",
    "cp.async.bulk.wait_group": "cp.async.bulk.wait_group",
    "fence.proxy.async": "fence.proxy.async",
    "mbarrier.try_wait": "mbarrier wait",
    "wgmma.commit_group": "wgmma.wait_group",
    "wgmma.fence": "wgmma.fence",
    "wgmma.wait_group": "wgmma.wait_group",
}
SITE = re.compile(f"({'|'.join(map(re.escape, NAMES))})[^;]*;")


@dataclass(frozen=True)
class Mutant:
    instruction: str
    line: int
    change: str
    ptx: str
    places: tuple[int, int]  # Among the instructions of its name, counted from 0 and back from -1.

    def __str__(self) -> str:
        return f"{self.instruction} on line {self.line}, {self.change}"

    def is_named_in(self, report: str) -> bool:
        return re.search(NAMES[self.instruction], report) is not None


def mutants_of(ptx: str) -> Iterator[Mutant]:
    sites = list(SITE.finditer(ptx))
    for site in sites:
        instruction, before, after = site[1], ptx[: site.start()], ptx[site.end() :]
        changes = {"removed": ""}
        if instruction == "mbarrier.try_wait":
            changes = {"removed": f"mov.pred {site[0].split()[1]} 1;"}
        if instruction.endswith("wait_group"):
            name, pending = site[0].rstrip(";").split()
            changes["weakened"] = f"{name} {int(pending) + 1};"
        alike = [other for other in sites if other[1] == instruction]
        places = (alike.index(site), alike.index(site) - len(alike))
        for change, text in changes.items():
            yield Mutant(instruction, before.count("\n") + 1, change, before + text + after, places)
