"""Arrays, images, batches and outputs."""

import csv
import json
import os
import pickle
import signal
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import thalweg as tf
from tests.cli.models import freeze, one_operator, save
from tests.lite.models import Builder, State
from thalweg._cli import _terminal
from thalweg._cli._data.results import Results
from thalweg._engine.formats import tflite

X = np.random.default_rng(0).normal(size=(600, 3)).astype(np.float32)


@pytest.fixture
def graph(tmp_path):
    return lambda function, shape, dtype=tf.float32: freeze(tmp_path / "g", function, x=tf.TensorSpec(shape, dtype))


@pytest.fixture
def batches(monkeypatch):
    """The number of rows in each call."""
    counts, add = [], Results.add
    monkeypatch.setattr(Results, "add", lambda self, rows, outputs: [counts.append(rows), add(self, rows, outputs)])
    return counts


def stored(array, name="x.npy"):
    np.save(name, array)
    return name


def test_independent_rows_go_in_batches(vectors, predict, batches):
    assert predict(vectors, stored(np.asfortranarray(X, ">f8"))) == {"y": X.tolist()}
    assert batches == [256, 248, 96]


@pytest.mark.parametrize("function", [tf.cumsum, lambda x: x - tf.reduce_mean(x, 0), tf.reduce_max, lambda x: x[::-1]])
def test_rows_that_affect_each_other_are_not_cut(function, graph, predict):
    late = np.concatenate([np.zeros_like(X), X])  # so that the first batch would tell nothing
    np.testing.assert_allclose(predict(graph(function, [None, 3]), stored(late))["y"], function(late), 1e-4, 1e-4)


def test_one_row_that_affects_all_others_is_noticed(graph, predict):
    x = np.ones(5000)
    x[3001] = 4
    assert predict(graph(lambda x: x / tf.reduce_max(x), [None]), stored(x))["y"] == (x / 4).tolist()


def test_a_fault_names_the_rows_of_its_batch(graph, refusal):
    model = graph(lambda x: tf.gather([1.0], x), [None], tf.int32)
    assert "rows 249 to 504" in refusal("predict", model, stored(np.arange(900) == 400))


def test_trying_batches_leaves_no_trace_in_a_models_state(tmp_path, predict):
    calls = tf.Variable(0.0)
    model = save(tmp_path / "m", lambda x: {"y": x + calls.assign_add(1.0)}, calls, x=tf.TensorSpec([None]))
    assert predict(model, stored(np.zeros(600)))["y"] == [1] * 600


def test_fixed_shapes_make_a_series_of_calls(graph, predict, refusal, batches):
    model = graph(lambda x: tf.reduce_sum(x, 1), [2, 3])
    assert predict(model, stored(np.ones((4, 3)))) == {"y": [3] * 4}
    assert predict(model, stored(np.ones((1, 2, 3)))) == {"y": [[3, 3]]}
    assert batches == [2, 2, 1]
    assert "multiple of 2" in refusal("predict", model, stored(np.ones((3, 3))))
    assert "shape [2, 4], but the input 'x' is float32 [2, 3]" in refusal("predict", model, stored(np.ones((2, 4))))


def test_several_files_and_inputs(tmp_path, predict, refusal):
    model = freeze(tmp_path / "g", tf.add, a=tf.TensorSpec([1, 2]), b=tf.TensorSpec([None, 1]))
    first, second = f"a={stored([1, 2], 'p.npy')}", f"a={stored([[3, 4]], 'q.npy')}"
    assert predict(model, first, second, stored([10, 20])) == {"y": [[11, 12], [23, 24]]}
    np.savez("both.npz", **{"A:0": [[1, 2]], "b": [[5]]})
    assert predict(model, "both.npz") == {"y": [[6, 7]]}
    assert "--set b=" in refusal("predict", model, first, second, stored([10]))
    assert "'b', which is float32 [?, 1], has no data" in refusal("predict", model, first)


def test_values_are_never_changed_to_fit(graph, refusal):
    model = graph(tf.identity, [None], tf.uint8)
    assert "at [1]: -1 is not a whole number from 0 to 255" in refusal("predict", model, stored([1, -1]))
    assert "0.5 is not a whole number" in refusal("predict", model, stored([0.5]))
    assert "dtype" in refusal("predict", model, stored(["1"]))


def test_pickles_and_damaged_arrays(vectors, refusal):
    np.savez("objects.npz", x=np.array([{}]))
    Path("p.npy").write_bytes(pickle.dumps(X))
    Path("short.npy").write_bytes(Path(stored(X)).read_bytes()[:500])
    for name in (stored(np.array([{}])), "objects.npz", "p.npy"):
        assert "pickles are never read" in refusal("predict", vectors, name)
    assert "cut short" in refusal("predict", vectors, "short.npy")


def test_quantised_models(tmp_path, predict, refusal):
    steps = tflite.Quantization(np.float32([0.5]), np.int64([-10]))
    model = one_operator(tmp_path / "m", "RELU", "INT8", quantization=steps)
    assert predict(model, "--set", "x=[[-20, 4]]") == {"y": [[-10, 4]]}
    assert predict(model, "--set", "x=[[1.6, 999]]", "--quantise") == {"y": [[1.5, 68.5]]}
    assert "--quantise" in refusal("predict", model, "--set", "x=[[1.6, 2]]")


def test_a_recurrent_models_state(predict):
    builder, one = Builder(), np.ones((1, 1), np.float32)
    y = builder.op("RNN", builder.input("FLOAT32", (1, 1)), one, one, [0.0], State((1, 1)), shape=(1, 1))
    Path("m").write_bytes(builder.case(y)[0])
    assert list(predict("m", stored([1, 1, 1])).values()) == [[[1], [2], [3]]]
    assert list(predict("m", "x.npy", "--reset-state").values()) == [[[1], [1], [1]]]


def test_each_output_format(graph, thalweg, tmp_path):
    model, y = graph(tf.negative, [None, 3]), -X[:5]
    for suffix in ("npy", "npz", "csv", "json", "jsonl"):
        assert thalweg("predict", model, stored(X[:5]), "--batch-size", 2, "-o", f"new/y.{suffix}").status == 0
    header, *rows = csv.reader(Path("new/y.csv").read_text().splitlines())
    lines = [json.loads(line)["y"] for line in Path("new/y.jsonl").read_text().splitlines()]
    with np.load("new/y.npz") as archive:
        found = [
            np.load("new/y.npy"),
            archive["y"],
            rows,
            lines,
            json.loads(Path("new/y.json").read_text())["outputs"]["y"],
        ]
    assert header == ["y_0", "y_1", "y_2"]
    for values in found:
        np.testing.assert_array_equal(np.array(values, np.float32), y, strict=True)
    assert thalweg("predict", model, "--set", "x=[[1, 2.5, 3], [4, 5, 6]]").out == (
        "y: float32 [2, 3]\n  1  -1.0 -2.5 -3.0\n  2  -4.0 -5.0 -6.0\n"
    )


def test_outputs_that_formats_lack(graph, predict, refusal):
    assert predict(graph(tf.math.log, [None]), "--set", "x=[-1, 0, 1]") == {"y": ["NaN", "-Infinity", 0]}
    model = graph(lambda x: tf.boolean_mask(x, x > 0), [2])
    assert predict(model, stored([[1, 2], [0, 3]])) == {"y": [[1, 2], [3]]}
    assert "varies" in refusal("predict", model, "x.npy", "-o", "y.npy")
    model, given = graph(tf.identity, [], tf.string), 'x={"b64": "/wA="}'
    assert predict(model, "--set", given) == {"y": {"b64": "/wA="}}
    assert "zero bytes" in refusal("predict", model, "--set", given, "-o", "y.npy")


@pytest.mark.parametrize(("number", "status"), [(None, 1), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_job_that_stops_leaves_the_earlier_output(number, status, graph, thalweg, monkeypatch, tmp_path):
    model = graph(lambda x: tf.gather([1.0, 2.0], x), [None], tf.int32)
    Path("y.csv").write_text("earlier")
    if number:
        monkeypatch.setattr(Results, "blocks", lambda *_: signal.raise_signal(number))  # once the file is open
    outcome = thalweg("predict", model, stored([0, 1, 1 if number else 2]), "--batch-size", 1, "-o", "y.csv")
    assert (outcome.status, outcome.out, "row 3" in outcome.err) == (status, "", not number)
    assert (sorted(os.listdir()), Path("y.csv").read_text()) == (["g", "x.npy", "y.csv"], "earlier")


def test_no_output_can_replace_an_input(graph, refusal):
    model = graph(tf.abs, [None, 3])
    assert "one of the inputs" in refusal("predict", model, stored(X), "-o", "./x.npy")
    os.link(model, "link.json")
    os.link(model, "link.dot")
    assert "one of the inputs" in refusal("predict", model, "x.npy", "-o", "link.json")
    assert "one of the inputs" in refusal("show", model, "--graph", "link.dot")


def test_a_long_job_shows_progress_on_a_terminal(vectors, thalweg, monkeypatch):
    monkeypatch.setattr(_terminal, "_QUIET_SECONDS", 0)
    assert thalweg("predict", vectors, stored(X)).err == ""
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda self: True, raising=False)
    assert "0/600" in thalweg("predict", vectors, "x.npy").err


def test_a_large_array_is_never_whole_in_memory(graph, thalweg):
    model, name = graph(lambda x: x[:, 0], [None, 4096]), stored(np.zeros((4096, 4096), np.uint8))
    assert thalweg("predict", model, "--set", f"x={[[0] * 4096]}").status == 0  # which imports what is needed
    tracemalloc.start()
    try:
        assert thalweg("predict", model, name, "-o", "y.npy").status == 0
        assert tracemalloc.get_traced_memory()[1] < os.path.getsize(name)
    finally:
        tracemalloc.stop()


def picture(pixels, name="a.png", dtype=np.uint8, **options):
    Image.fromarray(np.array(pixels, dtype)).save(name, **options)
    return name


@pytest.mark.parametrize(
    ("pixels", "dtype", "channels", "expected"),
    [
        ([[[255, 0, 51]]], np.uint8, 3, [1, -1, -0.6]),
        ([[[255, 0, 51, 0]]], np.uint8, 3, [1, -1, -0.6]),
        ([[[255, 0, 51]]], np.uint8, 4, [1, -1, -0.6, 1]),
        ([[[0, 255, 0]]], np.uint8, 1, [150 / 127.5 - 1]),
        ([[51]], np.uint8, 3, [-0.6] * 3),
        ([[13107]], np.uint16, 3, [-0.6] * 3),
        ([[1]], np.uint16, 1, [2 / 65535 - 1]),
    ],
)
def test_channels_and_depths(pixels, dtype, channels, expected, graph, predict):
    found = predict(graph(tf.identity, [None, 1, 1, channels]), picture(pixels, dtype=dtype), "--pixels", -1, 1)
    np.testing.assert_allclose(found["y"], [[[expected]]], 1e-6)


def test_images_are_turned_upright_and_listed_by_file(graph, report):
    os.mkdir("photos")
    (exif := Image.Exif())[0x0112] = 6  # to be turned a quarter clockwise
    files = [
        picture([[1, 2]], os.path.join("photos", "a.png"), exif=exif),
        picture([[3, 4]], os.path.join("photos", "b.PNG")),
    ]
    found = report("predict", graph(tf.identity, [None, 1, None, None], tf.uint8), "photos")
    assert found == {"files": files, "outputs": {"y": [[[[1], [2]]], [[[3, 4]]]]}}


def test_tables_of_results_name_each_image(graph, report):
    model, files = graph(tf.identity, [None, 1, 1, 1], tf.uint8), [picture([[1]]), picture([[2]], "b,c.png")]
    for name in ("y.csv", "y.jsonl"):
        assert report("predict", model, *files, "--batch-size", 1, "-o", name)["rows"] == 2
    assert Path("y.csv").read_text() == 'file,y_0\na.png,1\n"b,c.png",2\n'
    assert json.loads(Path("y.jsonl").read_text().splitlines()[1]) == {"file": "b,c.png", "y": [[[2]]]}


def test_images_are_not_scaled_or_resized_by_guess(graph, predict, refusal):
    name = picture([[255, 255]], "a.png")
    assert "--pixels 0 1" in refusal("predict", graph(tf.identity, [1, 1, 2, 1]), name)
    model = graph(tf.identity, [1, 1, 1, 1], tf.int8)
    assert "2 wide by 1 high" in refusal("predict", model, name)
    assert predict(model, name, "--resize") == {"y": [[[[127]]]]}
    Path("cut.png").write_bytes(Path(name).read_bytes()[:45])
    assert "cut.png can't be used as an image" in refusal("predict", model, "cut.png", "--resize")


def test_a_model_that_decodes_images_gets_their_bytes(graph, predict):
    assert predict(graph(tf.io.decode_png, [], tf.string), picture([[7]])) == {"y": [[[[7]]]]}
    column = graph(lambda x: tf.io.decode_png(x[0, 0])[None], [None, 1], tf.string)  # as Keras declares a string
    assert predict(column, picture([[7]])) == {"y": [[[[7]]]]}


def test_real_limits_never_flatten_a_quantised_models_pixels(tmp_path, graph, thalweg, predict, refusal):
    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(save(tmp_path / "s", lambda x: {"y": x + x}, x=tf.TensorSpec([1, 1, 2, 1])))
    )
    converter.optimizations, converter.inference_input_type = [tf.lite.Optimize.DEFAULT], tf.uint8
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.representative_dataset = lambda: [[np.float32([0, 1]).reshape(1, 1, 2, 1)]]
    Path("m.tflite").write_bytes(converter.convert())
    words = picture([[51, 204]]), "--pixels", 0, 1
    assert "--quantise" in refusal("predict", "m.tflite", *words)
    np.testing.assert_allclose(np.ravel(predict("m.tflite", *words, "--quantise")["y"]), [0.4, 1.6], atol=0.01)
    assert "rounds away" in thalweg("predict", graph(tf.identity, [1, 1, 2, 1], tf.uint8), *words).err


def test_a_home_that_does_not_exist(vectors, refusal):
    assert "There is no file" in refusal("predict", vectors, "~no such user/x.csv")


def test_no_two_columns_of_results_share_a_name(tmp_path, refusal):
    model = save(tmp_path / "m", lambda x: {"y": x, "y_1": x[:, 0]}, x=tf.TensorSpec([None, 3]))
    assert "column 'y_1'" in refusal("predict", model, stored(X[:2]), "-o", "y.csv")
