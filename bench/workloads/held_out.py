"""Writes eight published networks that played no part in setting the analytic model's prices.

Each runs at batch 1 and at its usual size. All but the U-Net have their published weights.
Exporting needs huggingface_hub, torch, timm and transformers.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Network = tuple[Any, tuple[int, ...]]  # A module of one input, and that input's shape.


def from_timm(name: str) -> Network:
    import timm

    return timm.create_model(name, pretrained=True), (1, 3, 224, 224)


def first_output(model: Any) -> Any:
    import torch

    wrapper = torch.nn.Module()
    wrapper.model = model
    wrapper.forward = lambda x: model(x)[0]
    return wrapper


def from_transformers(kind: str, name: str, shape: tuple[int, ...]) -> Network:
    import transformers

    return first_output(getattr(transformers, kind).from_pretrained(name)), shape


def whisper_encoder() -> Network:
    import transformers

    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny")
    return first_output(model.encoder), (1, 80, 3000)


def unet() -> Network:
    """As Ronneberger et al. describe it, with padded convolutions and half the channels."""
    import torch
    from torch import nn

    def convolutions(inner: int, outer: int) -> Any:
        first, second = (nn.Conv2d(width, outer, 3, padding=1) for width in (inner, outer))
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def level(inner: int, width: int) -> Any:
        if width == 512:
            return convolutions(inner, width)
        module = nn.Module()
        module.down = convolutions(inner, width)
        module.below = nn.Sequential(
            nn.MaxPool2d(2), level(width, 2 * width), nn.ConvTranspose2d(2 * width, width, 2, 2)
        )
        module.up = convolutions(2 * width, width)

        def forward(x: Any) -> Any:
            skip = module.down(x)
            return module.up(torch.cat([skip, module.below(skip)], 1))

        module.forward = forward
        return module

    torch.manual_seed(0)
    return nn.Sequential(level(3, 32), nn.Conv2d(32, 2, 1)), (1, 3, 256, 256)


NETWORKS: dict[str, Callable[[], Network]] = {
    "convnext_tiny": partial(from_timm, "convnext_tiny.fb_in1k"),
    "swin_tiny": partial(from_timm, "swin_tiny_patch4_window7_224.ms_in1k"),
    "efficientnet_b0": partial(from_timm, "efficientnet_b0.ra_in1k"),
    "unet": unet,
    "detr": partial(
        from_transformers, "DetrForObjectDetection", "facebook/detr-resnet-50", (1, 3, 480, 640)
    ),
    "dinov2_small": partial(
        from_transformers, "Dinov2Model", "facebook/dinov2-small", (1, 3, 224, 224)
    ),
    "wav2vec2_base": partial(
        from_transformers, "Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h", (1, 48000)
    ),
    "whisper_encoder": whisper_encoder,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a network that is already there is kept")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    import torch

    for name, make in NETWORKS.items():
        path = folder / f"{name}.onnx"
        if path.exists():
            continue
        module, shape = make()
        with torch.no_grad():
            torch.onnx.export(
                module.eval(),
                (torch.zeros(shape),),
                path,
                input_names=["x"],
                opset_version=17,
                dynamo=False,
            )
        print(path)


if __name__ == "__main__":
    main()
