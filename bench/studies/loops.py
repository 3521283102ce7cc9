"""Times the examples that are written as loops, after tuning, beside the same loops in C."""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.harness.command import ROOT, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import TOLERANCE, Inputs, relative_error, run_model, save_inputs

EDIT_DISTANCE = """
static inline int32_t min(int32_t a, int32_t b) { return a < b ? a : b; }

void run(const uint8_t a[restrict 64][100], const uint8_t b[restrict 64][120],
         int32_t* restrict result) {
  for (int pair = 0; pair < 64; ++pair) {
    int32_t row[121];
    for (int j = 0; j < 121; ++j) row[j] = j;
    for (int i = 0; i < 100; ++i) {
      const uint8_t letter = a[pair][i];
      int32_t diagonal = row[0], left = i + 1;
      row[0] = left;
      for (int j = 0; j < 120; ++j) {
        const int32_t above = row[j + 1];
        left = min(min(above + 1, diagonal + (letter != b[pair][j])), left + 1);
        row[j + 1] = left;
        diagonal = above;
      }
    }
    result[pair] = row[120];
  }
}"""

SPARSE_PRODUCT = """
void run(const int32_t* restrict starts, const int32_t* restrict columns,
         const float* restrict values, const float x[restrict 1024][64],
         float result[restrict 1024][64]) {
  for (int i = 0; i < 1024; ++i) {
    for (int j = 0; j < 64; ++j) result[i][j] = 0;
    for (int entry = starts[i]; entry < starts[i + 1]; ++entry) {
      const int column = columns[entry];
      const float value = values[entry];
      for (int j = 0; j < 64; ++j) result[i][j] += value * x[column][j];
    }
  }
}"""


@dataclass(frozen=True)
class Example:
    name: str
    c: str
    inputs: Inputs
    result: str


def examples() -> list[Example]:
    random = np.random.default_rng(0)
    rows = np.sort(random.integers(0, 1024, 16384))
    words = {name: random.integers(0, 4, (64, n), np.uint8) for name, n in [("a", 100), ("b", 120)]}
    matrices: Inputs = {
        "starts": np.searchsorted(rows, np.arange(1025)).astype(np.int32),
        "columns": random.integers(0, 1024, 16384, np.int32),
        "values": random.standard_normal(16384, np.float32),
        "x": random.standard_normal((1024, 64), np.float32),
    }
    return [
        Example("edit_distance", EDIT_DISTANCE, dict(words), "i32[64]"),
        Example("sparse_product", SPARSE_PRODUCT, matrices, "f32[1024, 64]"),
    ]


def compile_c(example: Example, folder: Path) -> Path:
    (folder / "c.c").write_text("#include <stdint.h>\n" + example.c)
    arguments = [
        f'{{ name = "{name}", type = "{array.dtype.kind}{8 * array.itemsize}{list(array.shape)}" }}'
        for name, array in example.inputs.items()
    ]
    arguments.append(f'{{ name = "result", type = "{example.result}", role = "output" }}')
    (folder / "c.toml").write_text(
        'source = "c.c"\nfunction = "run"\n'
        'flags = ["-O3", "-march=native", "-fno-loop-unroll-and-jam"]\n'
        f"arguments = [{', '.join(arguments)}]\nparameters = {{ UNUSED = [0] }}\n"
    )
    hone("compile", folder / "c.toml", "--untuned", "--threads", 1, "-o", folder / "c.hmod")
    return folder / "c.hmod"


def measure(example: Example, folder: Path, time: str) -> list[object]:
    source, ours = ROOT / f"examples/{example.name}.hone", folder / "hone.hmod"
    flags = ["--threads", 1, "--db", folder / "tuning.db"]
    hone("tune", source, *flags, "--time", time)
    hone("compile", source, *flags, "--require-tuned", "-o", ours)
    theirs = compile_c(example, folder)
    saved = save_inputs(example.inputs, folder)
    if relative_error(run_model(ours, saved, folder), run_model(theirs, saved, folder)) > TOLERANCE:
        sys.exit(f"{example.name} differs from C")
    given = [f"--input={each}" for each in saved]
    in_c, in_hone = hone("bench", theirs, ours, *given, "--time", "3s")["results"]
    times = [three_digits(1000 * each["median_ms"]) for each in (in_hone, in_c)]
    return [f"`{example.name}.hone`", *times, f"{1 / in_hone['ratio']['median']:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.loops", description=__doc__)
    parser.add_argument("--time", default="10s", help="of tuning, for each example (10s)")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "loops") if options.write else None
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(example, Path(folder), options.time) for example in examples()]
    figures = table(["1 thread", "Hone, µs", "C, µs", "speed-up"], rows)
    print(figures)
    if region:
        region.write(figures)


if __name__ == "__main__":
    main()
