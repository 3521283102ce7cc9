"""Times random schedules of a few kernels on one core, for the tests of the analytic model.

The tests read every file in tests/compiler/backends/cpu/timings, so record on a quiet machine and
name the output after its core.
"""

import argparse
import json
import math
import random
import statistics
import struct
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from bench.harness.command import hone_text


def weights(dtype: str, *shape: int) -> str:
    """A declaration of the constant `w`, with random elements."""
    count = math.prod(shape)
    numbers = random.Random(0)
    if dtype == "i8":
        data = numbers.randbytes(count)
    else:
        data = struct.pack(f"<{count}f", *(numbers.uniform(-1, 1) for _ in range(count)))
    return f'w: {dtype}{list(shape)} = constant("{data.hex()}")'


def programs() -> dict[str, str]:
    """Each has one kernel. No price was set by timing these shapes."""
    return {
        "matmul": "fn main(a: f32[200, 320], b: f32[320, 272]) { return matmul(a, b) }",
        "dense": f"""
            fn main(x: f32[96, 384]) {{
              {weights("f32", 384, 320)}
              return relu(matmul(x, w))
            }}""",
        "dense_int8": f"""
            kernel product(x: u8[120, 512], w: i8[512, 320]) -> (y: i32[120, 320]) {{
              y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 512)
            }}
            fn main(x: u8[120, 512]) {{
              {weights("i8", 512, 320)}
              return product(x, w)
            }}""",
        "convolution": f"""
            kernel convolve(x: f32[41, 41, 48], w: f32[80, 48, 3, 3]) -> (y: f32[20, 20, 80]) {{
              y[h, v, o] = sum(x[2 * h + r, 2 * v + s, c] * w[o, c, r, s] for c < 48, r < 3, s < 3)
            }}
            fn main(x: f32[41, 41, 48]) {{
              {weights("f32", 80, 48, 3, 3)}
              return convolve(x, w)
            }}""",
        "depthwise": f"""
            kernel convolve(x: f32[42, 42, 96], w: f32[3, 3, 96]) -> (y: f32[40, 40, 96]) {{
              y[h, v, c] = sum(x[h + r, v + s, c] * w[r, s, c] for r < 3, s < 3)
            }}
            fn main(x: f32[42, 42, 96]) {{
              {weights("f32", 3, 3, 96)}
              return convolve(x, w)
            }}""",
        "softmax": "fn main(x: f32[600, 720]) { return softmax(x, axis=-1) }",
    }


def record(program: str, trials: int) -> tuple[dict[str, Any], dict[str, float]]:
    """The program's task, and each schedule's time as a multiple of the default schedule's."""
    with tempfile.TemporaryDirectory() as folder:
        model, database = Path(folder, "model.hone"), Path(folder, "tuning.db")
        model.write_text(program)
        search = ["--strategy", "random", "--seed", "1", "--trials", str(trials), "--threads", "1"]
        hone_text("tune", model, "--db", database, *search)
        export = hone_text("db", "export", "--db", database)
    entries = [json.loads(line) for line in export.splitlines()]
    (task,) = (entry for entry in entries if entry["type"] == "task")
    ratios = defaultdict(list)
    for entry in entries:
        if entry["type"] == "trial" and entry["failure"] == "none":
            ratios[" ".join(entry["schedule"].split())].append(entry["ratio"])
    return task, {schedule: statistics.median(each) for schedule, each in ratios.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--trials", type=int, default=40, help="for each kernel")
    arguments = parser.parse_args()
    recording: dict[str, Any] = {"target": None, "tasks": []}
    for name, program in programs().items():
        task, ratios = record(program, arguments.trials)
        recording["target"] = task["target"]
        recording["tasks"].append(
            {
                "name": name,
                "kernel": task["kernel"].splitlines(),
                "cold_constants": "cold_constants" in task["conditions"],
                "ratios": {
                    schedule: round(ratio, 3)
                    for schedule, ratio in sorted(ratios.items(), key=lambda item: item[1])
                },
            }
        )
    arguments.output.write_text(json.dumps(recording, indent=1) + "\n")


if __name__ == "__main__":
    main()
