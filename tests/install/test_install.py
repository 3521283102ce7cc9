"""The tree that `cmake --install` gives."""

import re
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def exports(library):
    flags = ["--dynamic", "--extern-only", "--defined-only", "--demangle"]
    lines = output_of("nm", *flags, library).splitlines()
    return {re.split(r"[@(\[]", line.split(" ", 2)[2])[0] for line in lines}


def test_the_runtime_is_small_and_exports_only_its_api(prefix):
    (library,) = prefix.rglob("libhone-runtime.so.0")
    assert library.stat().st_size < 2_000_000
    header = (prefix / "include/hone/runtime.h").read_text()
    assert exports(library) == {"HONE_0.1", *re.findall(r"(hone_\w+)\(", header)}
    assert not re.search("LLVM|protobuf|sqlite|zmq|xgboost", output_of("ldd", library))


def test_the_tuning_library_exports_only_its_own_namespace(prefix):
    (library,) = prefix.rglob("libhone.so")
    functions = ["tune", "compile", "bench", "tasks", "push", "pull", "report", "best_parameters"]
    assert {name for name in exports(library) if re.match("hone::tuning::[a-z]", name)} == {
        f"hone::tuning::{name}" for name in functions
    }
    flags = ["--dynamic", "--extern-only", "--defined-only", "--just-symbols"]
    mangled = output_of("nm", *flags, library).split()
    assert [name for name in mangled if not re.match("_Z(T[ISV])?N[KO]?4hone", name)] == []


def test_the_public_headers_are_those_that_the_manual_names(prefix):
    installed = {f"hone/{path.name}" for path in (prefix / "include/hone").glob("*.*")}
    manual = (prefix / "share/doc/hone/docs/embedding.md").read_text()
    assert installed == set(re.findall(r"hone/\w+\.h(?:pp)?", manual))


def test_another_project_finds_the_package(hone, prefix):
    """Its C program runs the module that its C++ program tuned and compiled."""
    strict = "-Wall -Wextra -Wpedantic -Werror"
    output_of(
        *["cmake", "-S", EXAMPLES / "embed", "-B", "build", "-G", "Ninja"],
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_C_FLAGS=-std=c99 {strict}",
        f"-DCMAKE_CXX_FLAGS={strict}",
    )
    output_of("cmake", "--build", "build")
    printed = output_of("build/tune_and_run", EXAMPLES / "matmul.hone", env=hone.env)
    assert re.fullmatch(r"product\S* takes \S+ ms\nc\[0, 0\] = 1018\n", printed)
    assert output_of("build/run_module", "matmul.hmod").endswith("f32[251, 127] starts with 509\n")
    printed = output_of("build/build_program", env=hone.env)
    assert re.fullmatch(r"unrolled [1-9]\d* loops\ny\[0, 0\] = 0.5\n", printed)


def test_a_plugin_builds_from_the_installed_headers(hone, prefix):
    source = prefix / "share/doc/hone/examples/accelerator"
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=None"]
    output_of("cmake", "-S", source, "-B", "build", "-G", "Ninja", *flags)
    output_of("cmake", "--build", "build")
    target = hone.json("target", "--plugin", "build/libnpu.so", "--target", "npu")
    assert target["accelerator"]["plugin"] == "npu"


def test_pkg_config_finds_the_compilers_headers(prefix):
    (folder,) = prefix.rglob("pkgconfig")
    flags = output_of("pkg-config", "--with-path", folder, "--cflags", "hone-compiler").split()
    output_of("c++", "-std=c++20", "-E", *flags, EXAMPLES / "embed/build_program.cpp")


def test_the_thin_runner_needs_only_the_c_library(hone, prefix):
    dynamic = subprocess.check_output(["readelf", "-d", prefix / "bin/hone-runner"], text=True)
    needed = {
        line.split("[")[1].split(".so")[0] for line in dynamic.splitlines() if "NEEDED" in line
    }
    assert hone.is_sanitized or {name for name in needed if "ld-linux" not in name} <= {
        "libc",
        "libm",
    }
