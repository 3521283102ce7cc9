"""Compares Hone with ONNX Runtime and llama.cpp at generating text with 4-bit weights.

MODEL is a decoder of MatMulNBits nodes. If a .gguf file of the same name lies beside it, llama.cpp
is timed on that. It must be built for this machine:

    pip install --no-binary llama-cpp-python llama-cpp-python
"""

import argparse
import math
import statistics
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx

from bench.harness.command import HONE, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import Array, Inputs, relative_error, run_model, save_inputs
from bench.harness.timing import take_turns
from bench.harness.usage import require_gnu_time, usage_of
from bench.peers.engines import REFERENCE, title_and_version
from bench.peers.generators import generate_with_llama, generate_with_onnxruntime
from bench.peers.process import Peer

CHECKED_TOKENS = 32
HEADINGS = ["threads", "engine", "prompt, tokens/s", "Hone's speed-up", "of the int8 peak"]
HEADINGS += ["new, tokens/s", "Hone's speed-up", "of the bandwidth", "peak MiB"]


@dataclass(frozen=True)
class Work:
    """The least that any engine must do."""

    token_products: int  # For each token of the prompt. Only the last has logits.
    weight_bytes: int  # With scales of 16 bits.
    cache_shapes: dict[str, tuple[int, int]]  # Heads and depth.

    def step_bytes(self, context: float) -> float:
        return self.weight_bytes + 4 * context * sum(map(math.prod, self.cache_shapes.values()))


def work_of(model: onnx.ModelProto) -> Work:
    products = weight_bytes = 0
    for node in model.graph.node:
        if node.op_type == "MatMulNBits":
            sizes = {each.name: each.i for each in node.attribute}
            weights = sizes["K"] * sizes["N"]
            products += 0 if node.output[0] == "logits" else weights
            weight_bytes += weights * sizes["bits"] // 8 + 2 * weights // sizes["block_size"]
    shapes = {each.name: each.type.tensor_type.shape.dim for each in model.graph.input}
    caches = {name: (s[1].dim_value, s[3].dim_value) for name, s in shapes.items() if len(s) == 4}
    return Work(products, weight_bytes, caches)


def onnxruntime_logits(model: Path, prompt: Array) -> list[Array]:
    with Peer(REFERENCE) as peer:
        peer.load(generate_with_onnxruntime, model, {"prompt": prompt, "new": np.array(0)}, 1)
        return peer.outputs


def errors_of(file: Path, module: Path, work: Work, prompt: Array, folder: Path) -> list[float]:
    """Of Hone's last logits and ONNX Runtime's, from those with no product of integers."""
    model = onnx.load(file)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    onnx.save(model, folder / "exact.onnx", save_as_external_data=True)
    exact = onnxruntime_logits(folder / "exact.onnx", prompt)
    inputs: Inputs = {"input_ids": prompt[None], "attention_mask": np.ones_like(prompt)[None]}
    for name, (heads, depth) in work.cache_shapes.items():
        inputs[name] = np.zeros((1, heads, 0, depth), np.float32)
    ours = [run_model(module, save_inputs(inputs, folder), folder)[0][0, -1]]
    return [relative_error(logits, exact) for logits in (ours, onnxruntime_logits(file, prompt))]


def measure(
    model: Path, module: Path, work: Work, inputs: Inputs, threads: int, rounds: int
) -> list[list[object]]:
    prompt, new = len(inputs["prompt"]), int(inputs["new"])
    once = ["bench", module, "--generate", f"{prompt},{new}", "--time", "1ms"]

    def time_hone() -> tuple[float, float]:
        rates = hone(*once)["results"][0]
        return prompt / rates["prompt_tokens_per_second"], new / rates["new_tokens_per_second"]

    with ExitStack() as stack:
        peers = {"ONNX Runtime": stack.enter_context(Peer(REFERENCE))}
        peers["ONNX Runtime"].load(generate_with_onnxruntime, model, inputs, threads)
        if model.with_suffix(".gguf").exists():
            peers["llama.cpp"] = stack.enter_context(Peer("llama.cpp"))
            peers["llama.cpp"].load(
                generate_with_llama, model.with_suffix(".gguf"), inputs, threads
            )
        turns = take_turns({"Hone": time_hone} | {n: p.call for n, p in peers.items()}, rounds)
        memory = {name: peer.peak_mib() for name, peer in peers.items()}
    np.save(module.with_name("ids.npy"), inputs["prompt"])
    run = ["run", module, module.with_name("ids.npy"), "--generate", new]
    memory["Hone"] = usage_of(HONE, *run, "--output-dir", module.parent).peak_mib

    roofline = hone("target", "--measure", "--threads", threads)["roofline"]
    peak = roofline["int8_gops"] * 1e9 / (2 * work.token_products)
    bandwidth = roofline["gbytes_per_second"]["memory"] * 1e9 / work.step_bytes(prompt + new / 2)
    rows = []
    for name, times in turns.items():
        row: list[object] = [threads, name]
        for part, (tokens, most) in enumerate([(prompt, peak), (new, bandwidth)]):
            rate = tokens / statistics.median(each[part] for each in times)
            ratios = (a[part] / b[part] for a, b in zip(times, turns["Hone"], strict=True))
            row += [three_digits(rate), f"{statistics.median(ratios):.2f}", f"{rate / most:.0%}"]
        rows.append([*row, f"{memory[name]:.0f}"])
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m bench.studies.generation",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--prompt", type=int, default=512, help="its tokens (512)")
    parser.add_argument("--new", type=int, default=128, help="tokens to make (128)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine takes")
    parser.add_argument("--tune", metavar="TIME", help="for each number of threads; default: none")
    add_write_flag(parser)
    options = parser.parse_args()
    require_gnu_time(parser)
    region = region_to_write(parser, "generation") if options.write else None
    if not options.model.is_file():
        parser.error(f"there is no {options.model}")
    work = work_of(onnx.load(options.model, load_external_data=False))
    if work.weight_bytes == 0:
        parser.error(f"{options.model} has no MatMulNBits")
    prompt = np.random.default_rng(0).integers(0, 1000, options.prompt)
    inputs = {"prompt": prompt, "new": np.array(options.new)}

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        module = folder / "model.hmod"
        for threads in options.threads:
            flags = ["--threads", threads, "--db", folder / "tuning.db"]
            if options.tune:
                lengths = f"{options.prompt},{options.new}"
                hone("tune", options.model, *flags, "--generate", lengths, "--time", options.tune)
            compiling = usage_of(HONE, "compile", options.model, *flags, "-o", module)
            rows += measure(options.model, module, work, inputs, threads, options.rounds)
        errors = errors_of(options.model, module, work, prompt[:CHECKED_TOKENS], folder)
        size = module.stat().st_size
    blocks = [
        table(HEADINGS, rows),
        f"The logits' relative L2 error is {errors[0]:.1e}; ONNX Runtime's is {errors[1]:.1e}.\n"
        f"Compiling takes {compiling.seconds:.1f} s, and the module has {size / 1e6:.0f} MB.",
    ]
    print(*blocks, sep="\n\n")
    if errors[0] > 1.2 * max(errors[1], 1e-5):
        return 1
    if region:
        engines = [title_and_version(REFERENCE)]
        if options.model.with_suffix(".gguf").exists():
            engines.append(f"llama-cpp-python {metadata.version('llama-cpp-python')}")
        region.write(*blocks, engines=engines)
    return 0


if __name__ == "__main__":
    sys.exit(main())
