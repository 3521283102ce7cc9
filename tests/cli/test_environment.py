"""A flag beats its variable in every command, and the variable counts without the flag."""

import re
from pathlib import Path

import pytest

# Each gets as far as using its database, its tracker and its token.
COMMANDS = [
    "tune dense.onnx --trials 1",
    "compile dense.onnx -o m.hmod",
    "run dense.onnx x.npy shift.npy --output-dir out",
    "bench dense.onnx",
    "verify dense.onnx",
    "show dense.onnx",
    "target --target board",
    "report dense.onnx -o report.html",
    "tracker --listen 127.0.0.1:0",
    "runner --key pi",
    "devices",
    "credential add board --key pi",
    "credential revoke board",
    "credential list",
    "db list",
    "db show 0",
    "db replay 0",
    "db export -o out.jsonl",
    "db import empty.jsonl",
    "db merge empty.db",
    "db push",
    "db pull",
    "db backup copy.db",
    "db prune",
    "db check",
]
GROUPS = ("db", "credential")
VARIABLES = {"--db": "HONE_DB", "--tracker": "HONE_TRACKER", "--token-file": "HONE_TOKEN_FILE"}
# These name their tracker, but never call it.
LOCAL = ("db list", "db export", "db import", "db merge", "db backup")


def name_of(command):
    return command.split()[: 2 if command.startswith(GROUPS) else 1]


def test_every_command_is_covered(hone):
    def subcommands(*words):
        listing = hone(*words, "--help").stdout.split("Subcommands:")[1].split("Example:")[0]
        return [[*words, name] for name in re.findall(r"^  (\w+)", listing, re.MULTILINE)]

    found = subcommands() + [each for group in GROUPS for each in subcommands(group)]
    assert sorted(found) == sorted(map(name_of, [*GROUPS, *COMMANDS]))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_flag_beats_the_environment(hone, lab, dense, command):
    Path("empty.jsonl").write_text('{"type": "hone-export", "version": 1}')
    Path("empty.db").touch()
    for name in ("from:the:flag", "from:the:variable"):  # No database, address or token.
        Path(name).write_text("nonsense")
    usage = hone(*name_of(command), "--help").stdout
    sound = {"HONE_DB": "empty.db", "HONE_TRACKER": lab.address}
    env = hone.env
    for flag, variable in VARIABLES.items():
        is_unused = command.startswith(LOCAL) and flag == "--token-file"
        if not re.search(f"^  {flag} ", usage, re.MULTILINE) or is_unused:
            continue
        hone.env = env | sound | {variable: "from:the:variable"}
        status = 0 if command.startswith(LOCAL) and flag == "--tracker" else 2
        assert "from:the:variable" in hone(*command.split(), status=status).stderr
        message = hone(*command.split(), flag, "from:the:flag", status=status).stderr
        assert "from:the:flag" in message and "from:the:variable" not in message


def test_an_empty_flag_never_stands_for_the_variable(hone, dense):
    hone("tune", "dense.onnx", "--trials", 4, "--db", "team.db")
    hone.env |= {"HONE_DB": "team.db", "HONE_TRACKER": "not:an:address"}
    hone.refuses("db", "prune", "--db", "", saying="empty")
    hone("compile", "dense.onnx", "-o", "m.hmod", "--tracker", "", "--require-tuned")
