"""TFLite files, sound and damaged."""

import numpy as np
import pytest

import thalweg as tf
from tests.lite.cases import CASES, floats
from tests.lite.models import Builder, Fed, run, single, sparse_model
from thalweg._engine.formats import tflite, tflite_values


def test_weights_are_not_copied():
    content, _ = single("ABS", floats(5))
    assert np.shares_memory(tflite.read(content).subgraphs[0].tensors[0].data, np.frombuffer(content, np.uint8))


def test_what_is_read_can_be_written():
    for content, _ in CASES.values():
        again = tflite.write(tflite.read(content))
        assert tflite.write(tflite.read(again)) == again


@pytest.mark.parametrize(
    ("type", "values", "stored"),
    [("INT4", [-8, 7, -1], b"\x78\x0f"), ("UINT4", [15, 1], b"\x1f"), ("INT2", [-2, 1, 0, -1], b"\xc6")],
)
def test_narrow_integers(type, values, stored):
    assert tflite_values.encode(np.array(values), type) == stored
    assert tflite_values.decode(np.frombuffer(stored, np.uint8), type, (len(values),), None).tolist() == values


def test_sparse_weights():
    content, dense = sparse_model()
    np.testing.assert_array_equal(run(tf.lite.Interpreter(model_content=content), [])[0], dense)


def test_every_truncation_is_refused():
    content, _ = single("ADD", Fed(floats(4)), floats(4))
    for length in range(1, len(content.rstrip(b"\0"))):
        with pytest.raises(ValueError, match="not a valid TFLite model"):
            tflite.read(content[:length])


def test_a_subgraph_cannot_call_itself():
    b = Builder()
    with pytest.raises(ValueError, match="circle"):
        tf.lite.Interpreter(model_content=b.case(b.op("IF", Fed(True)))[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (single("PAD", Fed(floats(2, 3)), [[0, 2**31 - 1], [0, 0]]), "too large"),
        (single("TILE", Fed(floats(2, 3)), [1, 2**26], shape=(2, 6)), r"says that 't2' is \[2, 6\]"),
        (single("MAX_POOL_2D", Fed(floats(1, 2, 2, 1)), stride_h=1, stride_w=1, filter_width=2**30), "too wide"),
    ],
    ids=["padding", "repeats", "window"],
)
def test_a_damaged_number_cannot_exhaust_memory(model, message):
    with pytest.raises(ValueError, match=message):
        tf.lite.Interpreter(model_content=model[0]).allocate_tensors()


def test_mutations_load_or_raise_value_error():
    random, refused = np.random.default_rng(0), 0
    files = [*(content for content, _ in CASES.values()), *[sparse_model()[0]] * 20]
    for content in files * 5:
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(damaged.size, size=2)] = random.choice([0, 1, 2, 4, 16, 255], 2)
        try:
            interpreter = tf.lite.Interpreter(model_content=damaged.tobytes())
            if all(np.prod(x["shape"]) < 2**16 for x in interpreter.get_tensor_details()):  # more is valid, but slow
                interpreter.allocate_tensors()
        except ValueError:
            refused += 1
    assert refused > len(files)
