#!/usr/bin/env python3
"""Check Hone against ONNX Runtime on published models with their published weights.

Each model is fetched from Hugging Face or exported from PyTorch into FOLDER, unless it is there
already. It is compiled once, and that one module runs every input size. Needs onnxruntime, torch,
timm and transformers.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from hone_command import HONE
from numpy.typing import NDArray

TOLERANCE = 1e-4  # Relative L2 error.

Inputs = dict[str, NDArray[Any]]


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
class RealModel:
    write: Callable[[Path], None]
    inputs: list[Inputs]


MODELS = {
    "minilm": RealModel(
        fetch_minilm, [tokens(*size, with_types=True) for size in [(1, 128), (3, 77), (8, 5)]]
    ),
    "resnet18": RealModel(partial(export_resnet, "resnet18"), [images(1), images(3)]),
    "resnet50": RealModel(partial(export_resnet, "resnet50"), [images(1), images(2)]),
    "vit": RealModel(export_vit, [images(1), images(2)]),
    "distilgpt2": RealModel(export_distilgpt2, [tokens(1, 1), tokens(1, 32), tokens(2, 13)]),
}


def run_hone(hone: Path, module: Path, inputs: Inputs, scratch: Path) -> list[NDArray[Any]]:
    for name, array in inputs.items():
        np.save(scratch / f"{name}.npy", array)
    named = [f"{name}={scratch / name}.npy" for name in inputs]
    subprocess.run([hone, "run", module, *named, "--output-dir", scratch], check=True)
    return [np.load(file) for file in sorted(scratch.glob("output_*.npy"))]


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return float("inf")
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def check(hone: Path, path: Path, model: RealModel) -> bool:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    agrees = True
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch) / "model.hmod"
        subprocess.run([hone, "compile", path, "-o", module], check=True, stdout=subprocess.DEVNULL)
        for inputs in model.inputs:
            actual = run_hone(hone, module, inputs, Path(scratch))
            error = np.max(list(map(relative_error, actual, session.run(None, inputs))))
            agrees = agrees and bool(error <= TOLERANCE)
            print(f"{path.stem} {list(next(iter(inputs.values())).shape)}: error {error:.1e}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS, help="default: all")
    parser.add_argument("--hone", type=Path, default=HONE)
    args = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    args.folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in args.model or MODELS:
        path = args.folder / f"{name}.onnx"
        if not path.exists():
            MODELS[name].write(path)
        if not check(args.hone.resolve(), path, MODELS[name]):
            failed.append(name)
    if failed:
        print(f"beyond a relative error of {TOLERANCE}: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
