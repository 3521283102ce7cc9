"""Times PyTorch as `hone bench` times a module: by the device's events, around a replayed graph."""

import statistics
import time
from collections.abc import Callable

import torch


def gpu_timer(call: Callable[[], object], calls: int) -> Callable[[], float]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def milliseconds() -> float:
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / calls

    return milliseconds


def torch_ms(call: Callable[[], object], device: str) -> float:
    for _ in range(3):  # cuDNN picks its algorithm in these.
        call()
    if device == "cpu":
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)
    torch.cuda.synchronize()
    once = gpu_timer(call, 1)
    timer = gpu_timer(call, min(max(int(1 / min(once(), once())), 1), 100))
    return statistics.median(timer() for _ in range(50))
