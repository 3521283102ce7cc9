#!/usr/bin/env python3
"""Compares untuned decoders with ONNX Runtime, for a prompt and for one new token.

Each model is compiled once with no flag, and that module serves every size. FOLDER holds
Optimum's exports, which these commands make:

    optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct FOLDER/smollm2
    optimum-cli export onnx -m openai/whisper-tiny FOLDER/whisper
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from benchmark import relative_error
from hone_command import hone
from peers import Inputs, Peer, prepare_onnxruntime

TOLERANCE = 1e-4
RANDOM = np.random.default_rng(0)


def empty_cache(layers: int, part: str, heads: int) -> Inputs:
    return {
        f"past_key_values.{layer}.{part}{kind}": np.zeros((1, heads, 0, 64), np.float32)
        for layer in range(layers)
        for kind in ("key", "value")
    }


def smollm2(new: int, past: int) -> Inputs:
    return {
        "input_ids": RANDOM.integers(0, 49152, (1, new)),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
    } | empty_cache(30, "", 3)


def whisper(new: int, past: int) -> Inputs:
    return (
        {
            "input_ids": RANDOM.integers(0, 50000, (1, new)),
            "encoder_hidden_states": RANDOM.standard_normal((1, 1500, 384), np.float32),
            "use_cache_branch": np.array([past > 0]),
            "cache_position": np.arange(past, past + new),
        }
        | empty_cache(4, "decoder.", 6)
        | empty_cache(4, "encoder.", 6)
    )


def inputs_for(model: Path, make: Callable[[int, int], Inputs], new: int, past: int) -> Inputs:
    """The cache comes from a prompt. On a random one, a last bit can move the logits by 1e-3."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    taken = [each.name for each in session.get_inputs()]  # Exporters' versions differ.
    inputs = make(new, past)
    if past:
        prompt = make(past, 0)
        outputs = session.run(None, {name: prompt[name] for name in taken})
        for output, value in zip(session.get_outputs(), outputs, strict=True):
            inputs[output.name.replace("present", "past_key_values")] = value
    return {name: inputs[name] for name in taken}


# The file, what makes its inputs, and the numbers of new and past tokens.
MODELS = {
    "smollm2": ("smollm2/model.onnx", smollm2, [(1, 128), (1, 512), (8, 0), (512, 0)]),
    "whisper": ("whisper/decoder_model_merged.onnx", whisper, [(4, 0), (1, 32)]),
}


def compare(model: Path, module: Path, inputs: Inputs, threads: int, rounds: int) -> bool:
    """Prints the error, both times and the speed-up. Returns whether the outputs agree."""
    folder = module.parent
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    named = [f"{name}={folder / name}.npy" for name in inputs]
    written = hone("run", module, *named, "--output-dir", folder)["outputs"]
    bench = ["bench", module, "--time", "300ms", *(f"--input={each}" for each in named)]
    with closing(Peer("onnxruntime")) as peer:
        peer.load(prepare_onnxruntime, model, inputs, threads)
        error = relative_error([np.load(output["file"]) for output in written], peer.outputs)
        times = [
            (hone(*bench)["results"][0]["median_ms"], peer.median_ms(0.3)) for _ in range(rounds)
        ]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    speedup = statistics.median(theirs / ours for ours, theirs in times)
    print(f"{error:8.1e} {ours:9.2f} {theirs:15.2f} {speedup:8.2f}", flush=True)
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS, help="default: all")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine takes")
    options = parser.parse_args()
    agree = True
    print("model    threads  new past    error   hone ms  onnxruntime ms speed-up")
    for name in options.model or MODELS:
        file, make_inputs, sizes = MODELS[name]
        model = options.folder / file
        for threads in options.threads:
            with tempfile.TemporaryDirectory() as folder:
                module = Path(folder, "model.hmod")
                hone("compile", model, "-o", module, "--untuned", "--threads", threads)
                for new, past in sizes:
                    print(f"{name:8} {threads:7} {new:4} {past:4}", end=" ")
                    inputs = inputs_for(model, make_inputs, new, past)
                    agree &= compare(model, module, inputs, threads, options.rounds)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
