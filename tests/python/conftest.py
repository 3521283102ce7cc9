import importlib
import os

import pytest


@pytest.fixture
def package(hone, site_packages, monkeypatch):
    """The module `hone`, with the database and the lock of the command `hone`."""
    for name in [name for name in os.environ if "HONE" in name]:
        monkeypatch.delenv(name)
    for name in ("HONE_LOCK_FILE", "HONE_MEASURE_PRICES", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, hone.env[name])
    monkeypatch.setenv("PYTHONPATH", str(site_packages))
    monkeypatch.syspath_prepend(site_packages)
    return importlib.import_module("hone")
