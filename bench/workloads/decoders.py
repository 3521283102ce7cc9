"""Inputs for Optimum's exports of two decoders, given the numbers of new and past tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.harness.tensors import Inputs
from bench.peers.engines import (
    onnxruntime_session,
)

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
    inputs: Inputs = {
        "input_ids": RANDOM.integers(0, 50000, (1, new)),
        "encoder_hidden_states": RANDOM.standard_normal((1, 1500, 384), np.float32),
        "use_cache_branch": np.array([past > 0]),
        "cache_position": np.arange(past, past + new),
    }
    return inputs | empty_cache(4, "decoder.", 6) | empty_cache(4, "encoder.", 6)


def inputs_for(model: Path, make: Callable[[int, int], Inputs], new: int, past: int) -> Inputs:
    """The cache comes from a prompt. On a random one, a last bit can move the logits by 1e-3."""
    session = onnxruntime_session(model)
    taken = [each.name for each in session.get_inputs()]  # Exporters' versions differ.
    inputs = make(new, past)
    if past:
        prompt = make(past, 0)
        outputs = session.run(None, {name: prompt[name] for name in taken})
        for output, value in zip(session.get_outputs(), outputs, strict=True):
            inputs[output.name.replace("present", "past_key_values")] = value
    return {name: inputs[name] for name in taken}


@dataclass(frozen=True)
class Decoder:
    file: str
    make_inputs: Callable[[int, int], Inputs]
    sizes: list[tuple[int, int]]  # The numbers of new and past tokens to measure at.


DECODERS = {
    "smollm2": Decoder("smollm2/model.onnx", smollm2, [(1, 128), (1, 512), (8, 0), (512, 0)]),
    "whisper": Decoder("whisper/decoder_model_merged.onnx", whisper, [(4, 0), (1, 32)]),
}
