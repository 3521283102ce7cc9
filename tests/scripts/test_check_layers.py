import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_layers.py"


def faults(root, sources):
    for name, text in sources.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr.splitlines()


def including(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def test_names_each_violation_and_nothing_else(tmp_path):
    sources = {
        "runtime/a.h": '#include "compiler/b.h"\nnamespace hone {\nstruct Twice {};\n',
        "compiler/b.h": "#include <llvm/IR/Value.h>\nnamespace hone {\nclass Twice {};\n",
        "compiler/emit/c.h": "#include <llvm/IR/Use.h>\nnamespace hone::x {\nclass Twice {};\n",
        "cli/d.cpp": '#include "runtime/a.h"\n#include <llvm/IR/Use.h>\n',
        "tuner/e.cpp": including("rpc/f.h", "compiler/emit/c.h"),
    }
    assert faults(tmp_path, sources) == [
        "runtime/a.h:1: runtime may not include compiler/b.h",
        "compiler/b.h:1: compiler may not include llvm/IR/Value.h",
        "tuner/e.cpp:2: tuner may not include compiler/emit/c.h",
        "cli/d.cpp:2: cli may not include llvm/IR/Use.h",
        "runtime/a.h: compiler/b.h also defines hone::Twice",
    ]


def test_finds_a_cycle_of_subfolders_though_no_file_is_in_one(tmp_path):
    stacked = {
        "session/a/a.h": including("session/b/b.h", "session/c/c.h", "session/a/other.h"),
        "session/b/b.h": including("session/c/c.h"),
        "session/c/c.h": including("runtime/base/error.h"),
        "session/d/d.h": including("session/a/a.h"),
    }
    assert faults(tmp_path, stacked) == []
    assert faults(tmp_path, {"session/c/c.cpp": including("session/c/c.h", "session/d/d.h")}) == [
        "cycle: session/a -> session/c -> session/d -> session/a",
        "  session/a/a.h:2 includes session/c/c.h",
        "  session/c/c.cpp:2 includes session/d/d.h",
        "  session/d/d.h:1 includes session/a/a.h",
        "cycle: session/b -> session/c -> session/d -> session/a -> session/b",
        "  session/b/b.h:1 includes session/c/c.h",
        "  session/c/c.cpp:2 includes session/d/d.h",
        "  session/d/d.h:1 includes session/a/a.h",
        "  session/a/a.h:1 includes session/b/b.h",
    ]


def test_a_parent_and_its_child_are_two_folders(tmp_path):
    sources = {
        "runtime/devices/open.cpp": including("runtime/devices/cpu/cpu.h"),
        "runtime/devices/cpu/cpu.h": including("runtime/devices/device.h"),
    }
    assert faults(tmp_path, sources) == [
        "cycle: runtime/devices -> runtime/devices/cpu -> runtime/devices",
        "  runtime/devices/open.cpp:1 includes runtime/devices/cpu/cpu.h",
        "  runtime/devices/cpu/cpu.h:1 includes runtime/devices/device.h",
    ]


def test_a_relative_path_cannot_hide_a_cycle(tmp_path):
    sources = {"rpc/a.h": including("wire/b.h"), "rpc/wire/b.h": including("../a.h")}
    assert faults(tmp_path, sources) == [
        "rpc/a.h:1: rpc may not include wire/b.h",
        "rpc/wire/b.h:1: rpc/wire may not include ../a.h",
    ]
