"""Fixtures for the tests that run the built `hone` as a user would."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("HONE", ROOT / "build/bin/hone")).resolve()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HONE_MEASURE_PRICES"] = "0"


class Hone:
    """Runs commands in a folder of their own, apart from the user's database and lock."""

    def __init__(self, folder):
        self.program = PROGRAM
        self.folder = folder
        # A sanitizer reserves terabytes of addresses, and is ten times slower, so no cap fits it.
        self.is_sanitized = "HONE_SANITIZED" in os.environ
        self.env = {name: value for name, value in os.environ.items() if "HONE" not in name} | {
            "HONE": str(self.program),
            "HONE_LOCK_FILE": str(folder.parent / "lock"),
            "HONE_MEASURE_PRICES": "0",
            "XDG_DATA_HOME": str(folder.parent / "data"),
            "XDG_CONFIG_HOME": str(folder.parent / "config"),
        }

    def start(self, *arguments):
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # Under `nohup` it would inherit the order to ignore a hang-up.
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )

    def __call__(self, *arguments, status=0):
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def refuses(self, *arguments, saying):
        """Expects status 2, a message with all of `saying`, and no file made or changed."""
        before = self.files()
        result = self(*arguments, status=2)
        for words in [saying] if isinstance(saying, str) else saying:
            assert words in result.stderr
        assert result.stdout == ""
        assert self.files() == before


@pytest.fixture
def hone(tmp_path, monkeypatch):
    """Also makes its folder, whose name has a space and an accent, the test's current one."""
    folder = tmp_path / "my modèles"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Hone(folder)


def install(folder, *flags):
    """Installs the build and then moves the tree, so that nothing can rely on where it was put."""
    command = ["cmake", "--install", PROGRAM.parent.parent, "--strip", "--prefix", folder / "first"]
    subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
    assert (folder / "first").exists(), "configure the build with -DHONE_PYTHON=ON"
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="session")
def site_packages(tmp_path_factory):
    """Holds the Python package, laid out as in a wheel."""
    return install(tmp_path_factory.mktemp("python"), "--component", "python")
