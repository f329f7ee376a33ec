"""Compiled models, run for other systems. `make test-compiled` runs this; docs/compiling.md lists the tools."""

import subprocess

import pytest

from benchmarks import exports
from tests.standalone import cases
from tests.standalone.linking import TOOLS, Linked
from thalweg._cli import main
from thalweg._engine.targets.standalone.platforms import EXAMPLES

# All that an object may leave to the toolchain, by a part of the target's name. docs/compiling.md lists the same.
UNDEFINED = {
    "armv7": ("__aeabi_", "floor", "ceil", "rint"),
    "windows": ("__chkstk", "___chkstk_ms", "_fltused"),
    "wasm32": ("__stack_pointer", "__memory_base", "__indirect_function_table"),
}


@pytest.fixture(autouse=True, scope="module")
def _private_wine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(tmp_path_factory.mktemp("wine")))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml=")  # or else it offers to download them
        yield


@pytest.mark.parametrize("target", TOOLS)
@pytest.mark.parametrize("case", cases.CASES)
def test_small_models(case, target, tmp_path):
    case(tmp_path, target)


@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("aarch64-linux-gnu", "armv8.2-a+dotprod"),
        ("armv7-linux-gnueabihf", "armv7-a+neon-vfpv4"),
        ("wasm32-unknown-unknown", "scalar"),
    ],
)
def test_other_processors(target, cpu, tmp_path):
    cases.network(tmp_path, target, "--cpu", cpu)


def _model(name):
    """The folder, its two inputs, and the options that fix their shape."""
    inputs, _ = exports.recorded(exports.MODELS / name)
    return exports.MODELS / name, inputs, ["--shape", f"inputs={','.join(map(str, inputs[0].shape))}"]


@pytest.mark.parametrize("target", TOOLS)
@pytest.mark.parametrize("name", ["mobilenet_v2", "encoder", "gru"])
def test_real_models(name, target, tmp_path):
    folder, inputs, options = _model(name)
    linked = Linked(folder, tmp_path, *options, target=target)
    assert exports.check(folder, [linked(x)[0] for x in inputs])


@pytest.mark.parametrize("target", [*EXAMPLES, "aarch64-windows-msvc", "x86_64-apple-macos", "x86_64-linux-android"])
def test_symbols(target, tmp_path):
    folder, _, options = _model("mobilenet_v2")
    assert main(["compile", str(folder), "--target", target, "-o", str(tmp_path), *options]) == 0

    def symbols(*flags):
        command = ["llvm-nm", "--just-symbol-name", *flags, next(tmp_path.glob("model.o*"))]
        return subprocess.check_output(command, text=True).split()

    allowed = tuple(name for part, names in UNDEFINED.items() if part in target for name in names)
    assert [x for x in symbols("--undefined-only") if not x.startswith(allowed)] == []
    shared_constants = ("__real@", "__xmm@", "@feat")  # Windows merges these by name
    exported = [x for x in symbols("--defined-only", "--extern-only") if not x.startswith(shared_constants)]
    assert [x.lstrip("_") for x in exported] == ["model_run"]
