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
import onnx

from bench.harness.tensors import TOLERANCE, Inputs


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


def fetch(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def phonemes(count: int) -> Inputs:
    """The scales of Piper's noise are 0."""
    ids = np.random.default_rng(count).integers(3, 60, (1, count))
    return {
        "input": ids,
        "input_lengths": np.array([count]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def styled_phonemes(count: int) -> Inputs:
    random = np.random.default_rng(count)
    ids = np.pad(random.integers(40, 70, (1, count)), [(0, 0), (1, 1)])
    style = 0.1 * random.standard_normal((1, 256), np.float32)
    return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def fetch_kokoro(file: str, path: Path) -> None:
    """Its generator gets the magnitudes of its STFT in place of the phases. Those are noise: the
    sign of a rounding error makes a phase pi or -pi, so ONNX Runtime's own results differ by 40%
    from one level of optimisation to another."""
    fetch("onnx-community/Kokoro-82M-v1.0-ONNX", file, path)
    model = onnx.load(path)
    (spectrum,) = (node for node in model.graph.node if node.name.endswith("generator/Concat_3"))
    spectrum.input[1] = spectrum.input[0]
    onnx.save(model, path)


def frames(batch: int, length: int) -> Inputs:
    return {"x": np.random.default_rng(length).standard_normal((batch, length, 128), np.float32)}


def export_lstm(path: Path) -> None:
    """Its weights are random."""
    import torch

    torch.manual_seed(0)
    export(torch.nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True), frames(1, 8), path)


def picture(height: int, width: int) -> Inputs:
    return {"image": np.random.default_rng(height).random((3, height, width), np.float32)}


def export_mask_rcnn(path: Path) -> None:
    """Its backbone has a classifier's weights, and its heads have random ones."""
    import timm
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    torch.manual_seed(0)
    limits = {"min_size": 320, "rpn_post_nms_top_n_test": 100, "box_detections_per_img": 10}
    model = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=5, **limits).eval()
    classifier = timm.create_model("resnet50.a1_in1k", pretrained=True)
    model.backbone.body.load_state_dict(classifier.state_dict(), strict=False)
    torch.onnx.export(
        model,
        ([torch.from_numpy(picture(240, 320)["image"])],),
        path,
        input_names=["image"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        opset_version=17,
        dynamo=False,
    )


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
    tolerance: float | None = TOLERANCE  # None if no two engines can agree.


PIPER = partial(fetch, "rhasspy/piper-voices")
MODELS = {
    "minilm": PublishedModel(
        partial(fetch, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        [tokens(*size, with_types=True) for size in [(1, 128), (3, 77), (8, 5)]],
    ),
    "resnet18": PublishedModel(partial(export_resnet, "resnet18"), [images(1), images(3)]),
    "resnet50": PublishedModel(partial(export_resnet, "resnet50"), [images(1), images(2)]),
    "vit": PublishedModel(export_vit, [images(1), images(2)]),
    "distilgpt2": PublishedModel(export_distilgpt2, [tokens(1, 1), tokens(1, 32), tokens(2, 13)]),
    "piper": PublishedModel(
        partial(PIPER, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        [phonemes(60), phonemes(9)],
    ),
    # ONNX Runtime's levels of optimisation differ by 5e-3 on Kokoro. Quantised, its output moves by
    # 45% when an input moves by one rounding error.
    "kokoro": PublishedModel(partial(fetch_kokoro, "onnx/model.onnx"), [styled_phonemes(30)], 1e-2),
    "kokoro_quantized": PublishedModel(
        partial(fetch_kokoro, "onnx/model_quantized.onnx"), [styled_phonemes(30)], None
    ),
    "lstm": PublishedModel(export_lstm, [frames(1, 100), frames(8, 37)]),
    "mask_rcnn": PublishedModel(export_mask_rcnn, [picture(240, 320), picture(300, 200)]),
}
