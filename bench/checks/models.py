"""Takes models from the command line, and checks each one's code in several types."""

import argparse
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.workloads.forms import FORMS, write_form


def some_of(choices: list[str] | None) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        words = text.split(",")
        if choices and not set(words) <= set(choices):
            raise argparse.ArgumentTypeError(f"it takes some of {','.join(choices)}")
        return words

    return parse


def parse_options(parser: argparse.ArgumentParser, architectures: list[str]) -> argparse.Namespace:
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="ONNX or .hone files")
    everywhere = ",".join(architectures)
    add("--architectures", type=some_of(None), default=everywhere, help=f"({everywhere})")
    meaning = (
        f"the types to convert f32 ONNX files to, among {','.join(FORMS)}; f32 changes nothing"
    )
    add("--forms", type=some_of(FORMS), default="f32", help=f"{meaning} (f32)")
    options = parser.parse_args()
    if options.forms != ["f32"] and any(model.suffix != ".onnx" for model in options.models):
        parser.error("--forms converts only ONNX files")
    return options


def check_each(options: argparse.Namespace, check: Callable[[str, Path, list[str]], bool]) -> int:
    """`check` takes a title, a model and the architectures. Returns the exit status."""
    logging.disable(logging.WARNING)  # ONNX Runtime's quantiser gives advice on every model.
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models:
            for form in options.forms:
                file = model if form == "f32" else Path(folder, model.name)
                title = f"{model.stem:20} {form:4}"
                try:
                    if file != model:
                        write_form(model, form, file)
                    results.append(check(title, file, options.architectures))
                except RuntimeError as error:
                    print(f"{title} FAILED: {error}", flush=True)
                    results.append(False)
    return 0 if all(results) else 1


def report(title: str, registers: list[int], problems: list[str]) -> bool:
    """`registers` are those of each launch."""
    summary = f"{len(registers)} launches, with up to {max(registers, default=0)} registers"
    print(f"{title}  {summary}", *problems, sep="\n  ", flush=True)
    return bool(registers) and not problems
