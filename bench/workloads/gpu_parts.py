"""What each part of the GPU check measures, and the speed that it aims for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from bench.workloads.gpu_networks import Network, bert, resnet
from bench.workloads.gpu_operators import OPERATORS, Operator, attention, matmul

Recipe = partial[Operator] | partial[Network]


@dataclass(frozen=True)
class Case:
    name: str
    recipe: Recipe
    dtype: str = "f16"
    aim: float | None = None  # For PyTorch's time over Hone's.
    tf32: bool = False


@dataclass(frozen=True)
class Part:
    cases: list[Case]
    most_seconds_of_tuning: float  # For each case.
    seconds_besides: float  # Kept back for each case, to write, compile, check and time it.
    aim_of_mean: float | None = None


CUBE = partial(matmul, 4096, 4096, 4096)
PARTS = {
    "products": Part(
        [
            Case("matmul_f16", CUBE, aim=0.85),
            Case("matmul_f32", CUBE, "f32", aim=0.9),
            Case("matmul_tf32", CUBE, "f32", tf32=True),
        ],
        most_seconds_of_tuning=60,
        seconds_besides=20,
    ),
    "attention": Part(
        [
            Case("attention_512", partial(attention, 1, 12, 512, 64), aim=0.8),
            Case("attention_2048", partial(attention, 2, 16, 2048, 64), aim=0.8),
            Case("attention_wide", partial(attention, 1, 16, 2048, 128), aim=0.8),
            Case("attention_causal", partial(attention, 1, 16, 2048, 128, causal=True), aim=0.8),
        ],
        most_seconds_of_tuning=60,
        seconds_besides=20,
    ),
    "resnet50": Part(
        [Case(f"resnet50_batch{n}", partial(resnet, n), aim=1) for n in (1, 16)],
        most_seconds_of_tuning=180,
        seconds_besides=60,
    ),
    "bert": Part(
        [Case(f"bert_batch{n}", partial(bert, n), aim=1) for n in (1, 16)],
        most_seconds_of_tuning=180,
        seconds_besides=45,
    ),
    "operators": Part(
        [Case(name, recipe, "f32") for name, recipe in OPERATORS.items()],
        most_seconds_of_tuning=60,
        seconds_besides=7,
        aim_of_mean=1,
    ),
}

SMALL_NETWORKS: dict[Callable[..., object], Recipe] = {
    resnet: partial(resnet, 1, size=16, width=8, blocks=(2, 1)),
    bert: partial(bert, 1, length=16, heads=2, depth=16, layers=2),
}


def shrunk(case: Case) -> Case:
    """The same case at a size that an emulated GPU runs in a moment."""
    make, most = case.recipe.func, 16
    if make in SMALL_NETWORKS:
        return replace(case, recipe=SMALL_NETWORKS[make])
    keywords = {name: min(value, most) for name, value in case.recipe.keywords.items()}
    arguments = (min(value, most) for value in case.recipe.args)
    return replace(case, recipe=partial(make, *arguments, **keywords))
