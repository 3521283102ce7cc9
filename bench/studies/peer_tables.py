"""The results of scripts/benchmark, and each table of the manual that is made from them."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import geometric_mean

from bench.harness.figures import processor
from bench.harness.markdown import table, three_digits
from bench.harness.timing import speedup
from bench.peers.engines import (
    ENGINES,
    REFERENCE,
)

TITLES = {"resnet50": "ResNet-50", "mobilenet_v2": "MobileNetV2", "bert_base": "BERT-base"}
UNTUNED = "untuned"  # Hone's module with its default schedules, which is timed like an engine.


@dataclass
class Result:
    """One model on one number of threads. The dictionaries are keyed by engine."""

    model: str
    kind: str
    threads: int
    tolerance: float
    errors: dict[str, float] = field(default_factory=dict)
    times_ms: dict[str, list[float]] = field(default_factory=dict)
    flops: float = 0
    peak_gflops: float = 0
    tuning: str | None = None  # As it was given to `hone tune --time`.
    tvm_tuning: tuple[float, int] = (0, 0)  # Its seconds and its trials.

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.times_ms[engine])

    def speedup(self, peer: str) -> float:
        return speedup(self.times_ms["hone"], self.times_ms[peer])

    def share_of_peak(self, engine: str) -> float:
        return self.flops / self.median_ms(engine) / 1e6 / self.peak_gflops


def on_threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def by_threads(results: list[Result]) -> dict[int, list[Result]]:
    """Each list has the same models in the same order, with the networks first."""
    groups: dict[int, list[Result]] = {}
    for result in sorted(results, key=lambda each: (each.threads, each.kind)):
        groups.setdefault(result.threads, []).append(result)
    return groups


def operators_of(results: list[Result]) -> list[Result]:
    return [result for result in results if result.kind == "operator"]


def mean_speedups(results: list[Result], peers: list[str]) -> list[str]:
    return [f"{geometric_mean(each.speedup(peer) for each in results):.2f}" for peer in peers]


def against_the_fastest(operators: list[Result], peers: list[str]) -> str:
    ratios = {each.model: min(map(each.speedup, peers)) for each in operators}
    worst = min(ratios, key=ratios.__getitem__)
    return (
        f"On {on_threads(operators[0].threads)}, against whichever peer is fastest on each"
        f" operator, the geometric mean is {geometric_mean(ratios.values()):.2f}."
        f" The least is {ratios[worst]:.2f}, on `{worst}`."
    )


def everything(results: list[Result], peers: list[str]) -> list[str]:
    groups = by_threads(results)
    headings, means = ["model"], ["the operators' geometric mean"]
    rows = [[f"`{each.model}`"] for each in groups[min(groups)]]
    remarks = []
    for threads, group in groups.items():
        own = [f"{on_threads(threads)}: ms", *(["of peak"] if threads == min(groups) else [])]
        headings += [*own, *(ENGINES[peer].title for peer in peers)]
        for row, each in zip(rows, group, strict=True):
            row.append(three_digits(each.median_ms("hone")))
            if threads == min(groups):
                row.append(f"{each.share_of_peak('hone'):.0%}")
            row += [f"{each.speedup(peer):.2f}" for peer in peers]
        if operators := operators_of(group):
            means += [""] * len(own) + mean_speedups(operators, peers)
            remarks.append(against_the_fastest(operators, peers))
    peak = statistics.median(each.peak_gflops / each.threads for each in results)
    error = max(each.errors["hone"] for each in results)
    remarks.append(f"The FMA peak is about {peak:.0f} GFLOP/s a core.")
    remarks.append(f"The greatest relative L2 error is {error:.1e}.")
    if operators_of(results):
        rows.append(means)
    return [table(headings, rows), "\n".join(remarks)]


def headline(results: list[Result], peers: list[str]) -> list[str]:
    """For the README: the networks and the operators' mean, on the fewest threads."""
    threads, group = min(by_threads(results).items())
    rows = [
        [TITLES.get(each.model, each.model), *mean_speedups([each], peers)]
        for each in group
        if each.kind == "network"
    ]
    if operators := operators_of(group):
        title = f"{len(operators)} operators, geometric mean"
        rows.append([title, *mean_speedups(operators, peers)])
    corner = f"{on_threads(threads)} of {processor()}"
    return [table([corner, *(ENGINES[peer].title for peer in peers)], rows)]


def extremes(results: list[Result], _: list[str]) -> list[str]:
    groups = by_threads(results)
    rows = [["geometric mean"], ["the least"], ["the most"]]
    for group in groups.values():
        ranked = sorted((each.speedup(REFERENCE), each.model) for each in group)
        rows[0] += mean_speedups(group, [REFERENCE])
        for row, (ratio, model) in zip(rows[1:], (ranked[0], ranked[-1]), strict=True):
            row.append(f"{ratio:.2f}, `{model}`")
    return [table(["speed-up", *map(on_threads, groups)], rows)]


def speedups(results: list[Result], _: list[str]) -> list[str]:
    groups = by_threads(results)
    rows = [
        [f"`{runs[0].model}`", *(f"{each.speedup(REFERENCE):.2f}" for each in runs)]
        for runs in zip(*groups.values(), strict=True)
    ]
    return [table(["speed-up", *map(on_threads, groups)], rows)]


def times(results: list[Result], peers: list[str]) -> list[str]:
    rows = [
        [f"`{each.model}`", each.threads]
        + [f"{each.median_ms(engine):.1f}" for engine in ("hone", *peers)]
        for each in sorted(results, key=lambda each: (each.model, each.threads))
    ]
    engines = ["Hone", *(ENGINES[peer].title for peer in peers)]
    return [table(["model", "threads", *(f"{engine}, ms" for engine in engines)], rows)]


def gains(results: list[Result], peers: list[str]) -> list[str]:
    """What tuning gains, and the speed-up over the peer that is fastest on each model."""
    groups = by_threads(results)
    headings, means = ["model"], ["geometric mean"]
    rows = [[f"`{each.model}`"] for each in groups[min(groups)]]
    for threads, group in groups.items():
        headings += [f"{on_threads(threads)}: ms", "of peak", "tuning's gain", "speed-up", "over"]
        ratios = []
        for row, each in zip(rows, group, strict=True):
            best = min(peers, key=each.speedup)
            ratios.append(each.speedup(best))
            row += [three_digits(each.median_ms("hone")), f"{each.share_of_peak('hone'):.0%}"]
            row += [f"{each.speedup(UNTUNED):.2f}", f"{ratios[-1]:.2f}", ENGINES[best].title]
        means += ["", "", *mean_speedups(group, [UNTUNED]), f"{geometric_mean(ratios):.2f}", ""]
    return [table(headings, [*rows, means])]


def tvm_table(races: Iterable[tuple[str, int, str, tuple[float, int], float]]) -> str:
    """A race is a model, threads, Hone's tuning time, TVM's seconds and trials, and a speed-up."""
    rows = [
        (f"`{model}`", threads, ours, f"{seconds / 60:.1f} min", trials, three_digits(ratio))
        for model, threads, ours, (seconds, trials), ratio in races
    ]
    headings = ["model", "threads", "Hone's tuning", "TVM's tuning", "TVM's trials", "speed-up"]
    return table(headings, rows)


def against_tvm(results: list[Result], _: list[str]) -> list[str]:
    races = (
        (each.model, each.threads, each.tuning or "none", each.tvm_tuning, each.speedup("tvm"))
        for each in results
    )
    return [tvm_table(races)]


# For each region of docs/performance.md, what makes its blocks from the results and the peers.
TABLES: dict[str, Callable[[list[Result], list[str]], list[str]]] = {
    "peers": everything,
    "networks": gains,
    "held-out": gains,
    "random-shapes": extremes,
    "hard-shapes": speedups,
    "int8-vnni": times,
    "int8-avx2": times,
    "tvm": against_tvm,
    "large-products": against_tvm,
}
