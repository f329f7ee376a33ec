"""Recognising each format, and `show`, `bench` and `info`."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import thalweg as tf
from tests.cli.models import WEIGHTS, freeze, one_operator, save
from thalweg._engine.formats.schemas import message
from thalweg._engine.targets import object_cache

RUNNABLE = [
    "saved",
    "saved/saved_model.pb",
    "tagged",
    "frozen",
    "text.pb",
    "lite.bin",
    "v1 --fetch y",
    "v1/model.ckpt --fetch y",
    "v1/model.ckpt.meta --fetch y",
]


@pytest.mark.parametrize("spelling", RUNNABLE)
def test_each_format_is_shown_and_run_alike(spelling, formats, report, predict):
    name, *options = spelling.split()
    shown = report("show", formats / name, *options)
    [signature] = shown["signatures"].values()
    assert signature["inputs"]["x"] == {"dtype": "float32", "shape": [None, 3]}
    assert signature["outputs"] == {"y": {"dtype": "float32", "shape": [None, 2]}}
    assert 24 in [x["bytes"] for x in shown["variables"] + shown["constants"]]
    assert shown["unsupported"] == []
    assert predict(formats / name, *options, formats / "x.npy") == {"y": WEIGHTS.tolist()}


@pytest.mark.parametrize("name", ["", "checkpoint", "ckpt-1", "ckpt-1.index", "ckpt-1.data-00000-of-00001"])
def test_a_checkpoint_of_objects(name, formats, report, refusal):
    variables = report("show", formats / "objects" / name)["variables"]
    assert {"name": "weights", "dtype": "float32", "shape": [3, 2], "bytes": 24} in variables
    assert "holds values but no graph" in refusal("predict", formats / "objects" / name, formats / "x.npy")


def test_tags_and_optional_inputs(formats, predict, refusal):
    assert predict(formats / "tagged", formats / "x.npy", "--tags", "train") == {"y": (2 * WEIGHTS).tolist()}
    assert predict(formats / "frozen", formats / "x.npy", "--set", "scale=3") == {"y": (3 * WEIGHTS).tolist()}
    assert "'train', 'serve'" in refusal("show", formats / "tagged", "--tags", "gpu")
    assert "--fetch" in refusal("predict", formats / "v1", formats / "x.npy")


def test_a_checkpoint_with_a_graph_compiles(formats, thalweg, tmp_path):
    assert thalweg("compile", formats / "v1", "--fetch", "y", "--shape", "x=1,3").status == 0
    assert "MODEL_OUT_Y_COUNT" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GraphDef"),
        (b"\x89HDF\r\n", "model.export"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'node { name: "x"\n op: }', "fails at 2:"),
        (b"\x18\0\0\0TFL3", "not a valid TFLite model"),
    ],
)
def test_a_file_that_is_no_model(content, cause, tmp_path, refusal):
    (tmp_path / "model.pb").write_bytes(content)
    assert cause in refusal("show", "model.pb")


def test_a_folder_of_versions_names_them(formats, tmp_path, refusal):
    shutil.copytree(formats / "saved", tmp_path / "served" / "7")
    assert repr(os.path.join("served", "7")) in refusal("show", "served")


@pytest.fixture
def lacking(tmp_path):
    """A text graph with an unknown op, an op that can't pool over channels, and a name that tries to be markup."""

    def model(x):
        pooled = tf.nn.max_pool(x, [1, 2, 2, 1], 1, "VALID")
        return tf.math.erf(pooled) + 1

    definition = tf.compat.v1.GraphDef.FromString(
        freeze(tmp_path / "g", model, x=tf.TensorSpec([1, 2, 2, 4])).read_bytes()
    )
    for node in definition.node:
        node.op = {"Erf": '<a href="x">\\N&lt;\x1b"]'}.get(node.op, node.op)
        if node.op == "MaxPool":
            node.attr["ksize"].list.i[3] = 2
    (tmp_path / "g").write_text(str(definition))
    return tmp_path / "g"


def test_all_ops_that_cannot_run_are_listed(lacking, report, thalweg):
    unknown, pooling = report("show", lacking)["unsupported"]
    assert (unknown["op"][:2], unknown["signatures"]) == ("<a", ["serving_default"])
    assert (pooling["op"], "ksize" in pooling["reason"]) == ("MaxPool", True)
    assert "\x1b" not in thalweg("show", lacking).out


def test_an_unknown_op_stops_only_its_own_signature(tmp_path, report, predict, refusal):
    module, spec = tf.Module(), [tf.TensorSpec([None])]
    module.good, module.bad = tf.function(lambda x: {"y": -x}, spec), tf.function(lambda x: {"y": tf.sin(x)}, spec)
    tf.saved_model.save(module, "m", {"good": module.good, "bad": module.bad})
    graph = tmp_path / "m" / "saved_model.pb"
    model = message("SavedModel").FromString(graph.read_bytes().replace(b"\x12\x03Sin", b"\x12\x03Zin"))
    model.DiscardUnknownFields()  # the seal
    graph.write_bytes(model.SerializeToString())
    assert [(x["op"], x["signatures"]) for x in report("show", "m")["unsupported"]] == [("Zin", ["bad"])]
    assert predict("m", "--signature", "good", "--set", "x=[2]") == {"y": [-2]}
    assert "Zin" in refusal("predict", "m", "--signature", "bad", "--set", "x=[2]")


def test_a_tflite_op_that_cannot_run(tmp_path, report):
    shown = report("show", one_operator(tmp_path / "m", "FlexErf"), "--graph", "m.dot")
    assert [x["op"] for x in shown["unsupported"]] == ["FlexErf"]
    assert "FlexErf\\n(can't run)" in (tmp_path / "m.dot").read_text()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_stay_text_in_a_picture(lacking, report):
    report("show", lacking, "--graph", "g.svg")
    picture = ElementTree.parse("g.svg")
    assert '<a href="x">\\N&lt;\\x1b"]' in [x.text for x in picture.iterfind(".//{*}text")]
    assert picture.find(".//{*}a") is None


def test_a_picture_needs_graphviz(formats, monkeypatch, refusal):
    monkeypatch.setenv("PATH", "")
    assert "Graphviz" in refusal("show", formats / "saved", "--graph", "g.svg")


def test_a_graph_reads_only_the_files_that_it_is_allowed(tmp_path, predict, refusal):
    (tmp_path / "model").mkdir()
    (tmp_path / "private").write_text("words")
    graph = freeze(tmp_path / "model" / "g", tf.io.read_file, name=tf.TensorSpec([], tf.string))
    assert "--allow-files" in refusal("predict", graph, "--set", "name=private")
    assert predict(graph, "--set", "name=private", "--allow-files", ".") == {"y": "words"}


def test_bench(tmp_path, report, thalweg, refusal):
    model = save(tmp_path / "m", lambda x: {"y": x @ np.ones((128, 128), np.float32)}, x=tf.TensorSpec([None, 128]))
    found = report("bench", model, "--seconds", 0.01, "--batch-size", 256, "--trace", "logs")
    assert found["inputs"] == {"x": {"shape": [256, 128], "made_up": True}}
    assert 0 < found["latency_seconds"]["min"] <= found["latency_seconds"]["median"] < found["first_result_seconds"]
    assert found["kernels"][0]["flops"] == 2 * 256 * 128 * 128 * found["profiled_calls"]
    assert list(tmp_path.glob("logs/**/*.trace.json.gz"))
    np.save("x.npy", np.ones((5, 128)))
    assert "x: float32 [5, 128]\n" in thalweg("bench", model, "x.npy", "--seconds", 0.01, "--top", 0).out
    assert "--shape x=" in refusal("bench", freeze(tmp_path / "g", tf.abs, x=tf.TensorSpec([None, None])))


def test_names_stay_text_on_a_terminal(tmp_path, thalweg):
    definition = tf.compat.v1.GraphDef.FromString(freeze(tmp_path / "g", tf.abs, x=tf.TensorSpec([1])).read_bytes())
    for node in definition.node:
        node.name, node.input[:] = f"\x1b[2J\n{node.name}", [f"\x1b[2J\n{name}" for name in node.input]
    (tmp_path / "g").write_bytes(definition.SerializeToString())
    np.save("x.npy", [1.0])
    for words in (["show"], ["predict", "x.npy"], ["predict"], ["bench", "--seconds", 0.01]):
        _, out, err = thalweg(words[0], "g", *words[1:])
        assert "\x1b" not in out + err
        assert "\\x1b[2J\\n" in out + err


def test_clearing_the_cache_deletes_only_its_entries(tmp_path, monkeypatch, report):
    monkeypatch.setenv("THALWEG_CACHE_DIR", str(tmp_path))
    object_cache.store("a" * 64, b"code")
    (tmp_path / f"{'b' * 64}.kernels").mkdir()
    others = ["thesis.txt", "my.kernels", "a" * 64, f"{'b' * 64}.kernels/{'c' * 64}.kernels"]
    for name in others:
        (tmp_path / name).touch()
    found = report("info")
    assert (found["cache"]["entries"], found["devices"][0]["type"]) == (1, "CPU")
    assert report("info", "--clear-cache")["cache"]["cleared"] == {"entries": 1, "bytes": 36}
    assert all((tmp_path / name).exists() for name in others)
    assert object_cache.load("a" * 64) is None


def test_help_imports_nothing_heavy():
    code = "import atexit, json, sys; atexit.register(lambda: print(json.dumps([*sys.modules]), file=sys.stderr))"
    code += "; from thalweg._cli import main; main(['--help'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"numpy", "llvmlite", "tqdm", "google.protobuf", "PIL"} & set(json.loads(done.stderr))
