"""The other engines that generate text. Each takes in a prompt, and then makes tokens greedily."""

import ctypes
import logging
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.harness.tensors import Array, Inputs
from bench.peers.engines import onnxruntime_session
from bench.peers.process import Prepared

Step = Callable[
    [Array, int], Array
]  # From some tokens and the count before them, to the last logits.


def generation(step: Step, inputs: Inputs) -> Prepared:
    """Each call gives the seconds of the prompt and of the new tokens."""
    prompt, count = inputs["prompt"], int(inputs["new"])

    def generate() -> tuple[float, float]:
        started = time.perf_counter()
        logits = step(prompt, 0)
        prompted = time.perf_counter()
        for past in range(len(prompt), len(prompt) + count):
            logits = step(logits.argmax(axis=0, keepdims=True), past)
        return prompted - started, time.perf_counter() - prompted

    return generate, [step(prompt, 0)]


def generate_with_onnxruntime(model: Path, inputs: Inputs, threads: int) -> Prepared:
    """One buffer is bound as both the past and the present of each cache, so none is copied."""
    import onnxruntime

    session = onnxruntime_session(model, threads)
    binding = session.io_binding()
    capacity = len(inputs["prompt"]) + int(inputs["new"])
    caches = []
    for each in session.get_inputs():
        if each.name.startswith("past_key_values"):
            _, heads, _, depth = each.shape
            array = np.zeros((1, heads, capacity, depth), np.float32)
            caches.append(onnxruntime.OrtValue.ortvalue_from_numpy(array))
            binding.bind_ortvalue_input(each.name, caches[-1])
            binding.bind_ortvalue_output(
                each.name.replace("past_key_values", "present"), caches[-1]
            )
    mask = np.ones((1, capacity), np.int64)

    def step(tokens: Array, past: int) -> Array:
        binding.bind_cpu_input("input_ids", tokens[None])
        binding.bind_cpu_input("attention_mask", mask[:, : past + len(tokens)])
        binding.bind_output("logits")
        session.run_with_iobinding(binding)
        logits: Array = binding.get_outputs()[len(caches)].numpy()[0, -1]
        return logits

    return generation(step, inputs)


def generate_with_llama(model: Path, inputs: Inputs, threads: int) -> Prepared:
    """Through its C API, with its own defaults."""
    import llama_cpp as llama

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    llama.llama_backend_init()
    weights = llama.llama_model_load_from_file(bytes(model), llama.llama_model_default_params())
    if not weights:
        raise RuntimeError("it refuses the file")
    settings = llama.llama_context_default_params()
    settings.n_ctx = settings.n_batch = len(inputs["prompt"]) + int(inputs["new"])
    settings.n_threads = settings.n_threads_batch = threads
    context = llama.llama_init_from_model(weights, settings)
    vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(weights))

    def step(tokens: Array, past: int) -> Array:
        if past == 0:
            llama.llama_memory_clear(llama.llama_get_memory(context), False)
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(ids, len(tokens))) != 0:
            raise RuntimeError("llama_decode failed")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (vocabulary,))

    return generation(step, inputs)
