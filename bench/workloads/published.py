"""Published models with their published weights, and inputs of several sizes for each.

Fetching or exporting one needs huggingface_hub, torch, timm and transformers.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness.tensors import Inputs


def images(batch: int) -> Inputs:
    return {"image": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)}


def tokens(batch: int, length: int, with_types: bool = False) -> Inputs:
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    types = {"token_type_ids": np.zeros_like(ids)} if with_types else {}
    return {"input_ids": ids, "attention_mask": mask} | types


def export(module: Any, example: Inputs, path: Path) -> None:
    """Exports with a symbolic batch, and for text a symbolic length."""
    import torch

    axes = {0: "batch"} if "image" in example else {0: "batch", 1: "length"}
    torch.onnx.export(
        module.eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        dynamic_axes=dict.fromkeys(example, axes),
        opset_version=17,
        dynamo=False,
    )


def logits_only(model: Any, *argument_names: str, **options: bool) -> Any:
    import torch

    wrapper = torch.nn.Module()
    wrapper.model = model
    wrapper.forward = lambda *args: (
        model(**dict(zip(argument_names, args, strict=True)), **options).logits
    )
    return wrapper


def fetch_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def export_resnet(name: str, path: Path) -> None:
    import timm

    export(timm.create_model(f"{name}.a1_in1k", pretrained=True), images(2), path)


def export_vit(path: Path) -> None:
    import transformers

    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(logits_only(model, "pixel_values"), images(2), path)


def export_distilgpt2(path: Path) -> None:
    import transformers

    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    export(logits_only(model, "input_ids", "attention_mask", use_cache=False), tokens(2, 8), path)


@dataclass(frozen=True)
class PublishedModel:
    write: Callable[[Path], None]
    inputs: list[Inputs]


MODELS = {
    "minilm": PublishedModel(
        fetch_minilm, [tokens(*size, with_types=True) for size in [(1, 128), (3, 77), (8, 5)]]
    ),
    "resnet18": PublishedModel(partial(export_resnet, "resnet18"), [images(1), images(3)]),
    "resnet50": PublishedModel(partial(export_resnet, "resnet50"), [images(1), images(2)]),
    "vit": PublishedModel(export_vit, [images(1), images(2)]),
    "distilgpt2": PublishedModel(export_distilgpt2, [tokens(1, 1), tokens(1, 32), tokens(2, 13)]),
}
