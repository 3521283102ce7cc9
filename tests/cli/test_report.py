"""`hone report`, as Chromium lays it out."""

import html
import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

HOSTILE = """it's "é漢" <img src=x onerror=alert(1)> &amp; \\ {} %s */ '); DROP TABLE tasks; --"""

# The report runs no script, so another page frames it and says what the browser made of it.
INSPECTOR = """<!doctype html><meta charset=utf-8>
<iframe src=report.html width=1000 height=800></iframe><pre id=seen></pre><script>
onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  const inside = (a, b) =>
    a.width && a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  seen.textContent = JSON.stringify({
    text: page.body.innerText,
    tags: all("*").map(element => element.localName),
    rows: all("tr").map(row => [...row.cells].map(cell => cell.textContent.trim())),
    dots: all("figure").map(figure => figure.querySelectorAll("circle").length),
    strays: all("circle").filter(dot => !inside(box(dot), box(dot.closest("figure")))).length,
    fits: page.documentElement.scrollWidth <= frames[0].innerWidth,
    hidden: all(".table").filter(table => table.scrollWidth > table.clientWidth).length,
    labels: all("text.along").filter(text => inside(box(text), box(text.closest("figure"))))
      .map(text => text.textContent),
    loaded: frames[0].performance.getEntriesByType("resource").length,
  });
};
</script>"""


def browse():
    Path("inspector.html").write_text(INSPECTOR)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    page = Path("inspector.html").resolve().as_uri()
    command = ["chromium", *flags, *offline, "--user-data-dir=../browser", page]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.S)[1]))
    assert seen["fits"] and seen["strays"] == seen["loaded"] == seen["hidden"] == 0
    assert not {"img", "script", "link"} & set(seen["tags"])
    assert not re.search(r"\b(nan|inf)\b", Path("report.html").read_text())
    return seen


def import_lines(hone, lines):
    Path("lines.jsonl").write_text("\n".join(map(json.dumps, lines)))
    hone("db", "import", "lines.jsonl")


def known_results():
    """A model of two kernels, the first called twice, on two boards. The second board is half as
    fast. The first kernel goes from 4 ms to 1 ms, and a faster schedule of it is wrong."""
    yield {"type": "hone-export", "version": 1}
    for slowness, cpu in [(1, "cortex-a76"), (2, "cortex-a55")]:
        target = {"triple": "aarch64-linux-gnu", "cpu": cpu, "features": ["neon"], "threads": 4}
        target |= {"l1_bytes": 32768, "l2_bytes": 524288, "l3_bytes": 0}
        for name, size in [("big", 1000000), ("small", 1000)]:
            kernel = f"kernel k(x: f32[{size}]) -> (y: f32[{size}]) {{ y[i] = x[i] * x[i] }}"
            task = {"type": "task", "key": name, "name": name, "kernel": kernel, "sizes": {}}
            yield task | {"structure_key": "", "target": target}
        for task, schedule, ms, ratio, failure, time in [
            ("big", "default", 4, 1, "none", 100),
            ("small", "default", 0.5, 1, "none", 101),
            ("big", "better", 2, 0.5, "none", 105),
            ("big", "wrong", 0.4, 0.1, "wrong_result", 9000),
            ("big", "best " + HOSTILE, 1, 0.25, "none", 9003),
        ]:
            yield {
                **{"type": "trial", "task": task, "schedule": schedule, "generator": 0},
                **{"is_default": schedule == "default", "device": HOSTILE, "time": time},
                **{"failure": failure, "detail": HOSTILE, "confirmed": failure == "none"},
                **{"samples": [slowness * ms / 1e3], "ratio": ratio},
            }


def test_the_page_gives_the_databases_figures(hone):
    import_lines(hone, known_results())
    lines = [{"type": "hone-export", "version": 1}]
    for cpu in ("a76", "a55"):
        tasks = [task for task in hone.json("db", "list")["tasks"] if cpu in task["target"]]
        parts = [
            {"key": task["id"], "name": task["name"], "calls": 2 if task["name"] == "big" else 1}
            for task in tasks
        ]
        model = {"name": "net.onnx", "dims": {}, "tasks": parts}
        fact = {"type": "fact", "kind": "model", "name": cpu, "revision": 1}
        lines.append(fact | {"value": json.dumps(model)})
    import_lines(hone, lines)
    assert hone.json("report", "-o", "report.html") == {"file": "report.html", "models": 2}

    seen = browse()
    fast = "aarch64-linux-gnu:cortex-a76, 4 threads"
    assert ["net.onnx", fast, "2 of 2", "8.50", "2.50", "3.40×", "5", "1"] in seen["rows"]
    row = seen["rows"].index(
        ["1", "big", "", "80.0%", "2.00", "2", "4", "4.00", "1.00", "4.00×", "1.00"]
    )
    assert seen["rows"][row + 1] == ["", "f32[1000000] -> f32[1000000]"]
    assert {"best reached 8.00 GB/s", "best reached 1.00 GFLOP/s"} <= set(seen["labels"])
    assert ["all kernels", "5.00", "2.50"] in seen["rows"]
    assert "From 8.50 ms to 2.50 ms in 8.00 s" in seen["text"]
    assert "wrong_result: 1 of 5 trials" in seen["text"]
    assert "not at hand" in seen["text"]
    assert f"best {HOSTILE}" in seen["text"]
    replay = next(row[2] for row in seen["rows"] if row[:2] == ["big", HOSTILE])
    assert hone.json("db", "show", replay.split()[-1])["schedule"] == "wrong"


def test_any_names_pass_through_as_text_beside_the_terminals_figures(hone, make_dense):
    name = f"/layer.0/{HOSTILE}"
    file = HOSTILE.replace("/", "") + ".onnx"
    dense = make_dense(file, rows=name, names=(name, "</svg>\n" + name))
    model = onnx.load(file)
    for node in model.graph.node:
        node.name = name + node.op_type
    model.graph.name = model.graph.output[0].name = model.graph.node[-1].output[0] = f"`{name}`"
    onnx.save(model, file)

    dimension = "_".join(re.findall("[a-zA-Z0-9]+", name))
    tuned = hone("tune", file, "--dim", f"{dimension}=5", "--trials", 12, "--db", "it's.db").stdout
    hone("compile", file, "-o", "m.hmod", "--require-tuned", "--db", "it's.db")
    result = hone.json("run", "m.hmod", "shift.npy", f"{name}=x.npy", "--output-dir", "out")
    assert result["outputs"][0]["name"] == f"`{name}`"
    dense.check()
    assert "DROP TABLE" not in hone("show", "m.hmod", "--stage", "asm").stdout
    with closing(sqlite3.connect("it's.db")) as database:
        query = "SELECT value ->> 'name' FROM facts WHERE kind = 'model'"
        assert database.execute(query).fetchall() == [(file,)]
    Path("all.jsonl").write_text(hone("db", "export", "--db", "it's.db").stdout)
    hone("db", "import", "all.jsonl")

    hone("report", Path(file).resolve(), "-o", "report.html")
    seen = browse()
    assert seen["rows"][1][0].startswith(file)
    assert "Measured for this report" in seen["text"]
    assert len(seen["dots"]) == 4 and np.all(seen["dots"])
    roofs = {re.sub(" [0-9.]+", "", label) for label in seen["labels"]}
    assert {"f32 GFLOP/s", "memory GB/s"} <= roofs
    assert f"MatMul, Relu, Add at {name}MatMul" in seen["text"]

    task, calls, trials, default, best, gflops = tuned.splitlines()[1].split()[:6]
    row = next(row for row in seen["rows"] if row[:2] == ["1", task])
    assert [*row[5:9], row[10]] == [calls, trials, default, best, gflops]
    totals = re.search(r"(\d+) trials.* latency (\S+) ms, untuned (\S+)", tuned).groups()
    assert (seen["rows"][1][6], seen["rows"][1][4], seen["rows"][1][3]) == totals


def test_two_models_of_one_name_are_kept_apart(hone, make_dense):
    for rows in (3, 5):
        make_dense(rows=rows)
        hone("tune", "dense.onnx", "--trials", 1)
    hone("report", "-o", "report.html")
    headings = re.findall("<h2>(.*?)</h2>", Path("report.html").read_text())
    assert headings == ["dense.onnx", "dense.onnx (2)"]


def test_tasks_of_no_known_model_are_shown_too(hone):
    import_lines(hone, known_results())
    assert hone.json("report", "-o", "report.html")["models"] == 2
    assert "Kernels that no tuned model uses" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["-o", "lines.jsonl"], "left alone"),
        (["-o", "nowhere/report.html"], "no folder"),
        (["-o", "report.html", "--db", "missing.db"], "no tuning database"),
        (["other.onnx", "-o", "report.html"], "other.onnx"),
    ],
)
def test_mistakes_are_refused(hone, arguments, saying):
    import_lines(hone, known_results())
    hone.refuses("report", *arguments, saying=saying)
