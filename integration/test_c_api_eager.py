"""The C API's tapes, its use from Python, and cppflow. Set CPPFLOW to a checkout of that project to test it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from thalweg._c_api.building import build

CLIENTS = Path(__file__).parent / "c_api/ours"
CPPFLOW = Path(os.environ.get("CPPFLOW", "")).resolve()
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e-?\d+)?")


def output(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    build(folder := tmp_path_factory.mktemp("c_api"), "0")
    return folder


def test_a_tape_in_c(ours, tmp_path):
    flags = [f"-I{ours}/include", f"-L{ours}/lib", f"-Wl,-rpath,{ours}/lib", "-ltensorflow"]
    output("cc", CLIENTS / "tapes.c", "-o", tmp_path / "tapes", "-pthread", *flags)
    assert output(tmp_path / "tapes") == "another thread: code 9\ngradient: type 1 [2 2] 3 12 27 48\nunused: NULL\n"


def test_python_shares_its_tapes_and_ops(ours):
    output(sys.executable, CLIENTS / "from_python.py", ours / "lib/libtensorflow.so")


@pytest.mark.skipif(not os.environ.get("CPPFLOW"), reason="CPPFLOW doesn't name a checkout of cppflow")
@pytest.mark.parametrize("name", ["load_model", "multi_input_output", "load_frozen_graph", "tensor", "ops"])
def test_cppflow(name, ours, tmp_path):
    (wheel,) = Path(__file__).parents[1].glob(".venv-peers/lib/*/site-packages/tensorflow")
    example = CPPFLOW / "examples" / name
    source = CLIENTS / "cppflow_ops.cpp" if name == "ops" else example / "main.cpp"
    flags = ["-std=c++17", f"-I{CPPFLOW}/include", f'-DMODEL_PATH="{example}/model"']
    output("c++", "-c", source, "-o", tmp_path / "main.o", f"-I{wheel}/include", *flags)
    if name == "ops":
        output("c++", "-fsyntax-only", source, f"-I{ours}/include", *flags)
    (tmp_path / "model.pb").symlink_to(example / "model.pb")  # one example opens ../model.pb
    (folder := tmp_path / "build").mkdir()

    def printed_with(*libraries):
        flags = [f"-Wl,-rpath,{libraries[0].parent}", "-Wl,--allow-shlib-undefined"]
        output("c++", tmp_path / "main.o", "-o", folder / "main", *libraries, *flags)
        text = output(folder / "main", cwd=folder)
        return _NUMBER.sub("#", text), list(map(float, _NUMBER.findall(text)))

    words, numbers = printed_with(ours / "lib/libtensorflow.so")
    their_words, their_numbers = printed_with(wheel / "libtensorflow_cc.so.2", wheel / "libtensorflow_framework.so.2")
    assert words == their_words
    assert numbers == pytest.approx(their_numbers, rel=1e-5)
