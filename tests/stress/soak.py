"""Tunes on a loopback fleet while killing a random process every few seconds.

It fails if a record is lost or doubled, a process is orphaned, a server ends by itself, or the
memory or descriptors of the tracker or a runner grow. Growth shows only in a process that lives, so
one runner is spared throughout (its workers are not), and the tracker in the second half. A runner
whose fork server is killed exits with 1, and is started again as systemd would.
"""

import argparse
import os
import random
import signal
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from bench.harness.command import HONE, hone_text

Row = tuple[str, str, float, str]


class Service:
    """A command that is started again whenever it has ended."""

    def __init__(self, name: str, command: Sequence[object], folder: Path) -> None:
        self.name, self.command, self.folder = name, list(map(str, command)), folder
        self.statuses: Counter[int] = Counter()
        self.usage: list[tuple[float, int]] = []  # MiB and descriptors, since it last started.
        self.process = self.start()

    def start(self) -> subprocess.Popen[bytes]:
        self.usage.clear()
        with (self.folder / f"{self.name}.log").open("a") as log:
            return subprocess.Popen(self.command, stdout=log, stderr=log)

    def keep_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            self.statuses[status] += 1
            self.process = self.start()
            return
        process = Path(f"/proc/{self.process.pid}")
        pages = int((process / "statm").read_text().split()[1])
        descriptors = len(list((process / "fd").iterdir()))
        self.usage.append((pages * os.sysconf("SC_PAGE_SIZE") / 2**20, descriptors))

    def grows(self) -> bool:
        """Compares the second quarter of its life with the last."""
        quarter = len(self.usage) // 4
        early, late = (
            [statistics.median(column) for column in zip(*part, strict=True)]
            for part in (self.usage[quarter : 2 * quarter], self.usage[-quarter:])
        )
        print(f"{self.name}: {early[0]:.0f} to {late[0]:.0f} MiB,", end=" ")
        print(f"{early[1]:.0f} to {late[1]:.0f} descriptors")
        return bool(late[0] > 1.1 * early[0] + 8 or late[1] > early[1] + 4)


def fleet_processes(folder: Path) -> list[int]:
    """Every process that has this run's token in its environment, whatever its parent."""
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HONE_TOKEN_FILE={folder}/".encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found


def children_of(pid: int) -> list[int]:
    with suppress(OSError):
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return []


def kill_one(services: list[Service], safe: list[Service], folder: Path) -> str:
    """Returns the victim's role."""
    roles = dict.fromkeys(fleet_processes(folder), "worker")
    for service in services:
        own = dict.fromkeys(children_of(service.process.pid), f"{service.name}'s fork server")
        own[service.process.pid] = service.name
        for pid in own.keys() & roles.keys():
            if service in safe:
                del roles[pid]
            else:
                roles[pid] = own[pid]
    victim = random.choice(list(roles))
    with suppress(ProcessLookupError):
        os.kill(victim, signal.SIGKILL)
    return roles[victim]


def rows_of(database: Path) -> Counter[Row]:
    """Empty while the database is being made."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=60)) as link,
    ):
        return Counter(link.execute("SELECT record, failure, time, device FROM trials"))
    return Counter()


def start_fleet(models: list[Path], folder: Path) -> tuple[list[Service], list[str]]:
    """The tracker, the spared runner and then the others; and the flags that name the pool."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    serve = ["--listen", address, "--lease", "3s", "--db", folder / "tracker.db"]
    services = [Service("tracker", [HONE, "tracker", *serve], folder)]
    while not (folder / "token").exists():
        time.sleep(0.1)
    pool = ["--tracker", address, "--key", "soak"]
    full, thin = [str(HONE), "runner"], [str(HONE.with_name("hone-runner"))]
    for name, program in {"spared": full, "full": full, "thin": thin}.items():
        services.append(Service(name, [*program, *pool, "--name", name, "--max-drift", 0], folder))
    for number, model in enumerate(models):
        tune = [HONE, "tune", model, *pool, "--threads", 1, "--time", "1m"]
        services.append(Service(f"tuner{number}", [*tune, "--db", folder / f"{number}.db"], folder))
    return services, pool


def soak(models: list[Path], seconds: float, folder: Path) -> list[str]:
    """Returns the faults."""
    os.environ.update(HONE_TOKEN_FILE=f"{folder}/token", HONE_LOCK_FILE=f"{folder}/lock")
    services, pool = start_fleet(models, folder)
    tracker, spared = services[:2]
    databases = [folder / f"{name}.db" for name in ["tracker", *range(len(models))]]
    seen: dict[Path, set[Row]] = {database: set() for database in databases}
    kills: Counter[str] = Counter()
    started = time.monotonic()
    try:
        while (elapsed := time.monotonic() - started) < seconds:
            time.sleep(random.uniform(2, 5))
            for database in databases:
                seen[database].update(rows_of(database))
            safe = [spared, tracker] if elapsed > seconds / 2 else [spared]
            kills[kill_one(services, safe, folder)] += 1
            time.sleep(0.2)
            for service in services:
                service.keep_alive()
        for service in services[1:]:
            service.process.kill()
        time.sleep(5)
        for direction in ("push", "pull"):
            for database in databases[1:]:
                hone_text("db", direction, "--db", database, *pool[:2])
    finally:
        for service in services:
            service.process.kill()
            service.process.wait()
    time.sleep(2)

    print(f"killed {kills.total()} processes: {dict(kills)}")
    faults = [f"process {pid} is an orphan" for pid in fleet_processes(folder)]
    faults += [f"{service.name} grows" for service in (tracker, spared) if service.grows()]
    for service in services:
        odd = service.statuses - Counter({1: kills[f"{service.name}'s fork server"]})
        if set(odd) - {-signal.SIGKILL, *([0] if "tuner" in service.name else [])}:
            faults.append(f"{service.name} ended by itself, by status: {dict(odd)}")
    filed = rows_of(databases[0])
    print(f"{filed.total()} measurements: {dict(Counter(row[1] for row in filed.elements()))}")
    if any(row[1] in ("crash", "wrong_result", "compiler_bug") for row in filed):
        faults.append("a schedule was blamed for a fault")
    for database in databases:
        hone_text("db", "check", "--db", database)
        rows = rows_of(database)
        # Catching up may give a measurement the other database's time and device.
        if lost := Counter(row[:2] for row in seen[database]) - Counter(row[:2] for row in rows):
            faults.append(f"{database.name} lost {lost.total()} measurements")
        if max(rows.values(), default=0) != 1:
            faults.append(f"{database.name} is empty, or holds a measurement twice")
        if Counter(row[:2] for row in rows) != Counter(row[:2] for row in filed):
            faults.append(f"{database.name} differs from the tracker's")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser("python -m tests.stress.soak", description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="each gets a tuner")
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="hone-soak-"))
    print(f"logs and databases: {folder}", flush=True)
    faults = soak(options.models, options.minutes * 60, folder)
    print("\n".join(faults) or "no fault")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
