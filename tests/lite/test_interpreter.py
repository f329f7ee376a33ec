"""What a user of `tf.lite.Interpreter` sees. conformance/test_lite.py has the ops' values."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import thalweg as tf
from tests.lite.cases import CASES, floats
from tests.lite.models import Builder, Fed, assert_same, run, single
from thalweg._engine.formats import tflite
from thalweg._engine.runtime import program

WEIGHTS = floats(2, 3)


def dense():
    """relu(x Wᵀ), for any number of rows."""
    b = Builder()
    x = b.input("FLOAT32", (1, 3), shape_signature=(-1, 3))
    subgraph = b.giving(b.op("RELU", b.op("FULLY_CONNECTED", x, WEIGHTS, None)))
    return tflite.write(tflite.Model([subgraph], {"serve": tflite.Signature(0, {"x": 0}, {"y": 3})}))


def loaded(content, **options):
    interpreter = tf.lite.Interpreter(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(" 0") and name.startswith(tuple("BDISUWMT"))])
def test_compiled_ops_agree_with_interpreted_ones(name, monkeypatch):
    content, feeds = CASES[name]
    results = []
    for compiling in (False, True):
        monkeypatch.setattr(program, "repays_compiling", lambda nodes, answer=compiling: answer)
        results.append(run(loaded(content), feeds, times=2))
    assert_same(*results)


def test_a_model_is_one_region(compiled):
    b = Builder()
    x = b.op("CONV_2D", Fed(floats(1, 32, 32, 8)), floats(16, 3, 3, 8), floats(16), stride_h=1, stride_w=1)
    content, feeds = b.case(b.op("SOFTMAX", b.op("MEAN", x, [1, 2]), beta=1))
    run(loaded(content, num_threads=1), feeds, times=2)
    assert [region.calls for region in compiled] == [2]


@pytest.mark.parametrize("name", ["TensorList 0", "UNIDIRECTIONAL_SEQUENCE_LSTM 0"])
def test_a_loop_is_one_region(name, compiled):
    content, feeds = CASES[name]
    run(loaded(content), feeds)
    assert [region.calls for region in compiled] == [1]


def test_resizing(tmp_path):
    (path := tmp_path / "dense.tflite").write_bytes(dense())
    interpreter, x = tf.lite.Interpreter(path), floats(4, 3)
    with pytest.raises(RuntimeError, match="signature"):
        interpreter.resize_tensor_input(0, [4, 4], strict=True)
    interpreter.resize_tensor_input(0, [4, 3], strict=True)
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        interpreter.invoke()
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [4, 2]
    assert_same(run(interpreter, [x]), [np.maximum(x @ WEIGHTS.T, 0)])
    interpreter.resize_tensor_input(0, [1, 4])
    with pytest.raises(RuntimeError, match=r"FULLY_CONNECTED at operator 0, on \(float32\[1, 4\]"):
        interpreter.allocate_tensors()


def test_a_signature_takes_any_batch():
    runner = tf.lite.Interpreter(model_content=dense()).get_signature_runner()
    for x in (floats(rows, 3) for rows in (2, 5, 3, 0)):
        assert_same([runner(x=tf.constant(x))["y"]], [np.maximum(x @ WEIGHTS.T, 0)])
    with pytest.raises(ValueError, match=r"takes \['x'\]"):
        runner(z=x)


def test_views_are_live_and_copies_are_not():
    interpreter = loaded(single("RESHAPE", Fed(floats(2)), [1, 2])[0])
    interpreter.tensor(0)()[:] = 1
    interpreter.invoke()
    view, copy = interpreter.tensor(2)(), interpreter.get_tensor(2)
    interpreter.set_tensor(0, np.float32([2, 2]))
    assert view.sum() == 2
    interpreter.invoke()
    assert (view.sum(), copy.sum()) == (4, 2)


def test_intermediate_tensors_are_kept_on_request():
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        loaded(dense()).get_tensor(2)
    interpreter, x = loaded(dense(), experimental_preserve_all_tensors=True), floats(1, 3)
    run(interpreter, [x])
    assert_same([interpreter.get_tensor(2)], [x @ WEIGHTS.T])


def test_state_lasts_until_it_is_reset():
    content, feeds = CASES["UNIDIRECTIONAL_SEQUENCE_RNN 0"]
    interpreter = loaded(content)
    first = run(interpreter, feeds)
    state = interpreter.get_tensor(4)
    second = run(interpreter, feeds)
    assert not np.allclose(first, second)
    interpreter.reset_all_variables()
    assert_same(run(interpreter, feeds), first)
    run(interpreter, feeds)
    interpreter.set_tensor(4, state)
    assert_same(run(interpreter, feeds), second)


def test_a_variable_does_not_share_the_inputs_memory():
    b = Builder()
    handle = b.op("VAR_HANDLE", out="RESOURCE", shared_name="last")
    before = b.op("NEG", b.op("READ_VARIABLE", handle))
    b.op("ASSIGN_VARIABLE", handle, Fed(floats(2)), out="")
    b.op("CALL_ONCE", out="", init_subgraph_index=1)
    first = Builder()
    first.op("ASSIGN_VARIABLE", first.op("VAR_HANDLE", out="RESOURCE", shared_name="last"), [0.0, 0.0], out="")
    interpreter = loaded(b.case(before, others=[first.giving()])[0])
    assert [run(interpreter, [np.float32([n, n])])[0][0] for n in (1, 2, 3)] == [0, -1, -2]


def test_attending_to_a_region():
    """The landmarks span a box of 4 by 2 that is turned by a quarter, so the crop's x runs down the image."""
    options = {
        "left_rotation_idx": 0,
        "right_rotation_idx": 1,
        "subset_idxs": [0, 1, 2],
        "scale_x": 1.0,
        "scale_y": 2.0,
    }
    custom = bytes(flexbuffers.Dumps(options | {"output_height": 2, "output_width": 2, "target_rotation_radians": 0.0}))
    b, image = Builder(), np.arange(36, dtype=np.float32).reshape(1, 6, 6, 1)
    landmarks = Fed([[[3.0, 4, 9], [3, 8, 9], [1, 5, 9]]])
    matrix = b.op("Landmarks2TransformMatrix", landmarks, version=2, custom=custom)
    corners = b.op("TransformLandmarks", [[[0.0, 0], [2, 2]]], matrix, version=2)
    content, feeds = b.case(corners, b.op("TransformTensorBilinear", image, matrix, version=2, custom=custom))
    assert_same(
        run(loaded(content), feeds), [np.float32([[[4, 4], [0, 8]]]), np.float32([[[[29.5], [0]], [[27.5], [0]]]])]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.set_tensor(0, np.zeros((1, 3))), r"float32\[1, 3\], but the value is float64"),
        (lambda x: x.set_tensor(0, floats(3)), r"but the value is float32\[3\]"),
        (lambda x: x.set_tensor(1, WEIGHTS), "constant"),
        (lambda x: x.get_tensor(9), "no tensor 9"),
        (lambda x: x.get_tensor(0, subgraph_index=1), "no subgraph 1"),
        (lambda x: x.get_signature_runner("other"), "one of"),
        (lambda x: x.resize_tensor_input(0, [-1, 3]), "can't get the shape"),
        (lambda x: tf.lite.Interpreter(), "either"),
        (lambda x: tf.lite.Interpreter("missing.tflite"), "can't be read"),
        (lambda x: tf.lite.Interpreter(model_content=dense(), num_threads=0), "num_threads"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(ValueError, match=message):
        call(loaded(dense()))


def test_a_bad_index_stops_the_run():
    content, feeds = single("GATHER", floats(3), Fed([3]))
    with pytest.raises(RuntimeError, match=r"outside \[0, 3\)"):
        run(loaded(content), feeds)


def test_all_unsupported_ops_are_listed():
    b = Builder()
    content, _ = b.case(b.op("FlexErf", b.op("SKIP_GRAM", b.op("Mine", b.op("ABS", Fed(1.0))))))
    with pytest.raises(ValueError, match=r"support: FlexErf, Mine, SKIP_GRAM\.$"):
        tf.lite.Interpreter(model_content=content)
