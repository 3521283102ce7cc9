"""Runs an engine in a process of its own.

An engine's idle threads spin, and would slow whichever engine is timed next. So its process is
frozen whenever it is not its turn.
"""

import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness.tensors import Array, Inputs
from bench.harness.timing import Timer

# A call with its inputs and outputs already in place, and what it computes.
Prepared = tuple[Callable[[], object], list[Array]]
Prepare = Callable[[Path, Inputs, int], Prepared]


def median_ms(call: Callable[[], object], seconds: float) -> float:
    """Warms up, then calls at least six times, as `hone bench` does."""
    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 6 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def serve(pipe: Connection) -> None:
    """A request is the seconds of a turn, None for one call, or a model to replace the last."""
    call: Callable[[], object] = object
    while True:
        request = pipe.recv()
        if not isinstance(request, tuple):
            pipe.send(call() if request is None else median_ms(call, request))
            continue
        prepare, model, inputs, threads = request
        try:
            call, outputs = prepare(model, inputs, threads)
            pipe.send([np.array(output) for output in outputs])
        except Exception as error:  # Each engine has its own types.
            pipe.send(str(error))


class Peer:
    """One engine, with one model at a time. Use `with`: a frozen process never ends."""

    def __init__(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._name = name
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self.outputs: list[Array] = []

    def load(self, prepare: Prepare, model: Path, inputs: Inputs, threads: int) -> None:
        """Runs the model once, which sets `outputs`."""
        answer = self._ask((prepare, model, inputs, threads))
        if isinstance(answer, str):
            raise RuntimeError(f"{self._name} cannot run {model}: {answer}")
        self.outputs = answer

    def timer(self, seconds: float) -> Timer:
        return lambda: float(self._ask(seconds))

    def call(self) -> Any:
        """What one call gives."""
        return self._ask(None)

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, request: object) -> Any:
        self._signal(signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, BrokenPipeError):
            raise RuntimeError(f"{self._name} has crashed") from None
        self._signal(signal.SIGSTOP)
        return answer

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)
