#!/usr/bin/env python3
"""Exports a pretrained ResNet-18 from PyTorch as an ONNX file, for scripts/benchmark.

It downloads the weights from Hugging Face, and needs the packages of peer-requirements.txt.
"""

import argparse
import os


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .onnx file to write")
    output = parser.parse_args().output

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), output, input_names=["image"])


if __name__ == "__main__":
    main()
