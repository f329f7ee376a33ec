"""`thalweg compile`. What needs tools for other systems is in integration/test_compiled.py."""

import shutil

import numpy as np
import pytest

import thalweg as tf
from tests.standalone import cases
from tests.standalone.cases import agree, normal, saved
from tests.standalone.linking import Linked
from thalweg._cli import main
from thalweg._engine.formats import tflite
from thalweg._engine.targets.standalone.platforms import EXAMPLES

links = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture
def refusal(tmp_path, capsys):
    def run(model, *options):
        assert main(["compile", str(model), "-o", str(tmp_path / "out"), *options]) == 1
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    spec = tf.TensorSpec([None, 8])
    return saved(tmp_path_factory.mktemp("dense"), lambda x: {"y": tf.tanh(x @ normal(8, 40))}, spec)


@links
@pytest.mark.parametrize("case", cases.CASES)
def test_a_c_program_runs_the_model(case, tmp_path):
    case(tmp_path, None)


@links
def test_this_processor_can_be_chosen(dense, tmp_path):
    x = normal(3, 8)
    agree(Linked(dense, tmp_path, "--cpu", "native", "--shape", "x=3,8")(x), {"y": tf.tanh(x @ normal(8, 40))})


@pytest.mark.parametrize("target", EXAMPLES)
def test_each_target_gets_its_own_format(target, dense, tmp_path):
    assert (
        main(["compile", str(dense), "--target", target, "--shape", "x=3,8", "--name", "n", "-o", str(tmp_path)]) == 0
    )
    starts = {"linux": b"\x7fELF", "apple": b"\xcf\xfa\xed\xfe", "windows": b"\x64\x86", "unknown": b"\0asm"}
    assert next(tmp_path.glob("n.o*")).read_bytes().startswith(starts[target.split("-")[1]])


@links
def test_names_cannot_inject_text(tmp_path):
    names = ["*/\n#error", "int", "a.b", "a/b", "A_b", "é", "\\", "a_b_3"]

    def model(x):
        return {name: x + number for number, name in enumerate(names)}

    x = normal(2)
    agree(Linked(saved(tmp_path, model, x), tmp_path)(x), model(tf.constant(x)))
    assert "#error" not in (tmp_path / "model.h").read_text()


@links
def test_a_frozen_graph(tmp_path, refusal):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 2], "scope/x")
        tf.compat.v1.placeholder(tf.string, None, "unused")
        tf.nn.relu(x @ normal(2, 5), name="y")
    (path := tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    linked = Linked(path, tmp_path, "--fetch", "y", "--shape", "scope/x=3,2")
    agree(linked(normal(3, 2)), {"y": tf.nn.relu(normal(3, 2) @ normal(2, 5))})
    assert "--fetch" in refusal(path)
    assert "nothing" in refusal(path, "--fetch", "nothing")


@links
def test_a_tflite_file(tmp_path, refusal):
    tensors = [tflite.Tensor(name, "FLOAT32", (1, 4), shape_signature=(-1, 4)) for name in "xy"]
    tensors.append(tflite.Tensor("bias", "FLOAT32", (4,), normal(4)))
    model = tflite.Model([tflite.Subgraph(tensors, [0], [1], [tflite.Operator("ADD", [0, 2], [1])])])
    (path := tmp_path / "model.tflite").write_bytes(tflite.write(model))
    agree(Linked(path, tmp_path, "--shape", "x=3,4")(normal(3, 4)), {"y": tf.add(normal(3, 4), normal(4))})
    path.write_bytes(path.read_bytes()[:40])
    assert "not a valid TFLite model" in refusal(path)


def test_all_offending_ops_are_listed(tmp_path, refusal):
    def turn(i, total):
        return i + 1, tf.reduce_sum(tf.unique(total + normal(2))[0]) + tf.cast(tf.size(tf.where([total])), tf.float32)

    def model(x, text):
        kept = tf.boolean_mask(tf.linalg.inv(x), x > 0)
        total = tf.while_loop(lambda i, _: i < 3, turn, (0, tf.reduce_sum(kept % 2)))[1]
        return {"total": tf.strings.as_string(total), "fine": tf.nn.softmax(x)}

    lines = refusal(saved(tmp_path, model, normal(2, 2), tf.TensorSpec([], tf.string))).splitlines()[1:]
    listed = sorted(line.split(" at ")[0].split(" doesn't")[0].strip() for line in lines)
    ports = ["The input 'text'", "The output 'total'"]
    assert listed == ["AsString", "FloorMod", "MatrixInverse", *ports, "Unique", "Where", "Where"]


def test_what_is_native_depends_on_the_target(tmp_path, refusal):
    path = saved(tmp_path, lambda x: {"y": x * x}, np.ones(4, np.float16))
    assert "Mul at" in refusal(path, "--target", "wasm32-wasi")
    assert main(["compile", str(path), "--target", "arm64-apple-ios15.0", "-o", str(tmp_path)]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--shape x=N"),
        (["--shape", "x=2,9"], "doesn't fit"),
        (["--shape", "z=2"], "no input 'z'"),
        (["--signature", "other"], "no signature 'other'"),
        (["--fetch", "y"], "only for frozen graphs"),
        (["--target", "mips-linux-gnu"], "aarch64-linux-android"),
        (["--target", "x86_64-linux-gnu*/"], "not supported"),
        (["--target", "wasm32-wasi", "--cpu", "native"], "simd128"),
    ],
)
def test_bad_options(options, message, dense, refusal):
    assert message in refusal(dense, *options)


def test_bad_files(tmp_path, refusal):
    assert "no model" in refusal(tmp_path / "missing")
    assert "SavedModel" in refusal(tmp_path)
    (tmp_path / "noise").write_bytes(b"\xff" * 9)
    assert "not a GraphDef" in refusal(tmp_path / "noise")
