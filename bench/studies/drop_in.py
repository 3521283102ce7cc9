"""Times Hone inside ONNX Runtime and PyTorch, against each engine alone. Hone is untuned.

The Python that runs it must have Hone's package. With no ONNX file, it times ResNet-18 and
DistilBERT through `torch.compile`, which needs timm and transformers.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import onnx

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import Inputs, relative_error, save_inputs
from bench.harness.timing import module_timer, speedup, take_turns
from bench.peers.engines import prepare_onnxruntime, title_and_version
from bench.peers.process import Peer, Prepare, Prepared
from bench.studies.precision import thread_counts
from bench.workloads import published
from bench.workloads.inputs import add_dim_flag, find_models, load_graph, random_inputs

TURN_SECONDS = 0.15


def prepare_module(backend: str, model: Path, inputs: Inputs, threads: int) -> Prepared:
    """Inductor has its weights frozen, which is its best setting."""
    os.environ |= {"TORCHINDUCTOR_FREEZING": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    import timm
    import torch
    import transformers

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    if model.name == "resnet18":
        module = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    else:
        name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        classifier = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        module = published.logits_only(classifier, "input_ids", "attention_mask").eval()
    if backend != "eager":
        options = {"untuned": True} if backend == "hone" else None
        module = torch.compile(module, backend=backend, options=options)
    tensors = [torch.from_numpy(array) for array in inputs.values()]
    return lambda: module(*tensors), [module(*tensors).numpy()]


def load(peer: Peer, prepare: Prepare, model: Path, inputs: Inputs, threads: int) -> float:
    start = time.perf_counter()
    peer.load(prepare, model, inputs, threads)
    return time.perf_counter() - start


def in_pytorch(name: str, inputs: Inputs, threads: int, rounds: int) -> list[object]:
    with Peer("hone") as ours, Peer("inductor") as inductor, Peer("eager") as eager:
        peers = {"hone": ours, "inductor": inductor, "eager": eager}
        for backend, peer in peers.items():
            peer.load(partial(prepare_module, backend), Path(name), inputs, threads)
        times = take_turns({key: peer.timer(TURN_SECONDS) for key, peer in peers.items()}, rounds)
        return [
            *(f"`{name}`", threads, three_digits(statistics.median(times["hone"]))),
            *(f"{speedup(times['hone'], times[other]):.2f}" for other in ("inductor", "eager")),
            f"{relative_error(ours.outputs, eager.outputs):.0e}",
        ]


def with_foreign_node(model: Path, folder: Path) -> Path:
    """A copy with a node that Hone lacks after the Relu in its middle."""
    proto = onnx.load(model)
    relus = [i for i, node in enumerate(proto.graph.node) if node.op_type == "Relu"]
    place = relus[len(relus) // 2]
    outputs = proto.graph.node[place].output
    scaler = onnx.helper.make_node(
        "Scaler", ["unscaled"], [outputs[0]], domain="ai.onnx.ml", scale=[0.9], offset=[0.0]
    )
    outputs[0] = "unscaled"
    proto.graph.node.insert(place + 1, scaler)
    proto.opset_import.add(domain="ai.onnx.ml", version=1)
    copy = folder / f"{model.stem}_split.onnx"
    onnx.save(proto, copy)
    return copy


def in_onnxruntime(
    model: Path, threads: int, options: argparse.Namespace, folder: Path
) -> list[object]:
    known = published.MODELS.get(model.stem)
    is_theirs = known and set(known.inputs[0]) == {each.name for each in load_graph(model).input}
    inputs = (
        known.inputs[0]
        if known and is_theirs
        else random_inputs(load_graph(model), dict(options.dim))
    )
    is_comparable = not known or known.tolerance is not None
    with Peer("the provider") as ours, Peer("onnxruntime") as alone:
        with_hone = partial(prepare_onnxruntime, hone_cache=folder)
        starts = [load(ours, with_hone, model, inputs, threads) for _ in range(2)]
        alone.load(prepare_onnxruntime, model, inputs, threads)
        timers: dict[str, Any] = {
            "ours": ours.timer(TURN_SECONDS),
            "alone": alone.timer(TURN_SECONDS),
        }
        if model.stem in options.own:
            module, flag = folder / "model.hmod", f"--threads={threads}"
            hone("compile", model, "-o", module, "--untuned", flag)
            timers["own"] = module_timer(module, save_inputs(inputs, folder), TURN_SECONDS, flag)
        times = take_turns(timers, options.rounds)
        return [
            *(f"`{model.stem}`", threads, three_digits(statistics.median(times["ours"]))),
            f"{speedup(times['ours'], times['alone']):.2f}",
            f"{speedup(times['ours'], times['own']):.0%}" if "own" in times else "",
            f"{relative_error(ours.outputs, alone.outputs):.0e}" if is_comparable else "",
            *(f"{seconds:.1f}" for seconds in starts),
        ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.drop_in", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="ONNX files, or folders of them")
    add("--threads", type=thread_counts, default=[1, 2], help="the numbers of threads (1,2)")
    add("--own", nargs="*", default=[], metavar="NAME", help="also time these models' own modules")
    add("--split", nargs="*", type=Path, default=[], help="models to put an unknown node in")
    add("--rounds", type=int, default=7, help="turns that each engine takes (7)")
    add_dim_flag(parser)
    add_write_flag(parser)
    options = parser.parse_args()
    engine = "onnxruntime" if options.models else "torch"
    region = region_to_write(parser, f"inside-{engine}") if options.write else None
    rows = []
    if options.models:
        headings = ["speed-up", "of Hone's own speed", "error", "first start, s", "second start, s"]
        with tempfile.TemporaryDirectory() as copies:
            models = find_models(parser, options.models)
            models += [with_foreign_node(each, Path(copies)) for each in options.split]
            for model, threads in itertools.product(models, options.threads):
                with tempfile.TemporaryDirectory() as folder:
                    rows.append(in_onnxruntime(model, threads, options, Path(folder)))
                print(*rows[-1], flush=True)
    else:
        headings = ["over Inductor", "over eager mode", "error"]
        samples = {"resnet18": published.images(1), "distilbert": published.tokens(1, 128)}
        for name, inputs in samples.items():
            rows += [
                in_pytorch(name, inputs, threads, options.rounds) for threads in options.threads
            ]
    figures = table(["model", "threads", "ms", *headings], rows)
    print(figures)
    if region:
        region.write(figures, engines=[title_and_version(engine)])


if __name__ == "__main__":
    main()
