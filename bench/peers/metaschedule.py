"""Apache TVM's MetaSchedule as a peer: tuning a model into a folder of logs, and running from them.

The logs say how many records there were after each batch, so one long run also gives TVM's result
for every shorter time.
"""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import onnx

from bench.harness.tensors import Inputs
from bench.peers.process import Prepared

RECORDS = "database_tuning_record.json"
WORKLOADS = "database_workload.json"
PROGRESS = "progress.json"
# With the usual 64, the first pass over a network's tasks can take all of the time, and a task that
# is never reached runs as a naive loop nest.
TRIALS_IN_A_BATCH = 64
TRIALS_IN_A_NETWORKS_BATCH = 16


class TimeIsUp(Exception):
    """MetaSchedule has a budget of trials but none of time, so a callback raises this."""


def host_target(threads: int) -> Any:
    os.environ["TVM_NUM_THREADS"] = str(threads)  # It would halve the count of cores.
    os.environ["TVM_BIND_THREADS"] = str(int(threads > 1))  # One stays within our affinity.
    import tvm

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    return tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})


def import_model(model: Path) -> Any:
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(onnx.load(model))


def tune(model: Path, threads: int, seconds: float, logs: Path) -> None:
    """Tunes until the first batch that ends after `seconds`, or until nothing is left to try.

    Its start-up is not counted.
    """
    target = host_target(threads)
    import tvm
    from tvm import relax
    from tvm.s_tir import meta_schedule

    # What `static_shape_tuning_pipeline` does before it tunes, with `cpu_weight_prepack` on.
    passes = [
        relax.transform.DecomposeOpsForInference(),
        relax.transform.CanonicalizeBindings(),
        relax.get_pipeline("zero"),
        relax.transform.AttachAttrLayoutFreeBuffers(),
    ]
    with target:
        module = tvm.transform.Sequential(passes)(import_model(model))
    shutil.rmtree(logs, ignore_errors=True)  # What a run that was cut short left.
    logs.mkdir(parents=True)
    progress: list[tuple[float, int]] = []

    def after_batch(*_: object) -> None:
        progress.append((time.monotonic() - start, (logs / RECORDS).read_text().count("\n")))
        if progress[-1][0] >= seconds:
            raise TimeIsUp

    def build(candidate: Any, its_target: Any, _: object) -> Any:
        """As TVM's own, less an import of unused intrinsics that takes 15 s for every batch."""
        import tvm.s_tir.transform

        prepacked = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)
        return tvm.driver.build(prepacked(candidate), target=its_target)

    callbacks = meta_schedule.measure_callback
    integration = meta_schedule.relax_integration
    cores = len(os.sched_getaffinity(0))
    tasks, weights = integration.extracted_tasks_to_tune_contexts(
        integration.extract_tasks(module, target), str(logs), num_threads=cores, seed=1
    )
    start = time.monotonic()
    try:
        meta_schedule.tune_tasks(
            tasks=tasks,
            task_weights=weights,
            work_dir=str(logs),
            max_trials_global=10**6,
            builder=meta_schedule.builder.LocalBuilder(max_workers=cores, f_build=build),
            num_trials_per_iter=TRIALS_IN_A_NETWORKS_BATCH if len(tasks) > 8 else TRIALS_IN_A_BATCH,
            measure_callbacks=[
                *callbacks.MeasureCallback.create("default"),
                callbacks.measure_callback._PyMeasureCallback(after_batch),
            ],
        )
    except RuntimeError:  # What any exception becomes as it passes through TVM.
        if not progress or progress[-1][0] < seconds:
            raise
    (logs / PROGRESS).write_text(json.dumps({"seconds": seconds, "batches": progress}))


def result_after(model: Path, threads: int, seconds: float, folder: Path) -> tuple[float, int]:
    """When the batch ended that was running after `seconds`, and the records until then.

    It tunes only if `folder` holds no run that long.
    """
    file = logs_of(model, threads, folder) / PROGRESS
    if not file.exists() or json.loads(file.read_text())["seconds"] < seconds:
        tune(model, threads, seconds, file.parent)
    batches = json.loads(file.read_text())["batches"]
    when, records = next((batch for batch in batches if batch[0] >= seconds), batches[-1])
    return when, records


def logs_of(model: Path, threads: int, folder: Path) -> Path:
    return folder / f"{model.stem}-{threads}"


def compile_model(model: Path, threads: int, seconds: float, folder: Path) -> Any:
    """A virtual machine for the model, with the best schedules of `result_after`."""
    _, records = result_after(model, threads, seconds, folder)
    logs = logs_of(model, threads, folder)
    target = host_target(threads)
    import tvm
    from tvm import relax

    with tempfile.TemporaryDirectory() as kept:
        shutil.copy(logs / WORKLOADS, kept)
        lines = (logs / RECORDS).read_text().splitlines(keepends=True)
        (Path(kept) / RECORDS).write_text("".join(lines[:records]))
        pipeline = relax.pipeline.static_shape_tuning_pipeline(
            0, target, kept, cpu_weight_prepack=True
        )
        module = pipeline(import_model(model))
    return relax.VirtualMachine(tvm.compile(module, target=target), tvm.cpu())


def prepare_tvm(logs: Path, seconds: float, model: Path, inputs: Inputs, threads: int) -> Prepared:
    """With what it had found after tuning for `seconds`. It tunes only if `logs` lacks that."""
    main = compile_model(model, threads, seconds, logs)["main"]
    import tvm

    tensors = [tvm.runtime.tensor(array) for array in inputs.values()]
    result = main(*tensors)
    outputs = [result] if isinstance(result, tvm.runtime.Tensor) else result
    return lambda: main(*tensors), [output.numpy() for output in outputs]
