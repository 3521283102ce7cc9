import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_layers.py"


def test_names_each_violation_and_nothing_else(tmp_path):
    sources = {
        "runtime/a.h": '#include "compiler/b.h"\nnamespace hone {\nstruct Twice {};\n',
        "compiler/b.h": "#include <llvm/IR/Value.h>\nnamespace hone {\nclass Twice {};\n",
        "compiler/emit/c.h": "#include <llvm/IR/Use.h>\nnamespace hone::x {\nclass Twice {};\n",
        "cli/d.cpp": '#include "runtime/a.h"\n',
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "runtime/a.h:1: runtime may not include compiler/b.h",
        "compiler/b.h:1: compiler may not include llvm/IR/Value.h",
        "runtime/a.h: compiler/b.h also defines hone::Twice",
    ]
