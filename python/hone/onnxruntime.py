"""Hone as an execution provider of ONNX Runtime."""

import os
import threading
from pathlib import Path
from typing import Any

import onnxruntime

from hone._request import File
from hone.errors import Error

NAME = "HoneExecutionProvider"
_registering = threading.Lock()


def library_path() -> Path:
    """The plug-in, for a program that registers it by itself."""
    path = Path(__file__).with_name("lib") / "libhone-onnxruntime.so"
    if not path.exists():
        raise Error("this Hone was built without ONNX Runtime's headers; see docs/install.md")
    return path


def _devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]


def enable(
    session_options: onnxruntime.SessionOptions,
    *,
    db: File | None = None,
    untuned: bool = False,
    precision: str | None = None,
    cache: File | None = None,
) -> None:
    """Has the sessions that are made with these options run what they can in Hone.

    Set `intra_op_num_threads` first, since the code is compiled for that many threads. Compiled
    parts are kept in the folder `cache`.
    """
    with _registering:
        if not _devices():
            onnxruntime.register_execution_provider_library(NAME, str(library_path()))
    given = {"db": db, "precision": precision, "cache": cache}
    options = {name: os.fspath(value) for name, value in given.items() if value is not None}
    options["threads"] = str(session_options.intra_op_num_threads)
    options["untuned"] = str(int(untuned))
    session_options.add_provider_for_devices(_devices(), options)
