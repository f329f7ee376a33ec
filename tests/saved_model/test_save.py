"""What is saved, what is refused, and what each option does."""

import collections
import pathlib

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.formats import schemas

Options, SCALAR = tf.saved_model.SaveOptions, tf.TensorSpec([])
Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture
def cycle(tmp_path):
    def save_and_load(obj, signatures=None, **options):
        tf.saved_model.save(obj, tmp_path / "model", signatures, Options(**options))
        return tf.saved_model.load(tmp_path / "model")

    return save_and_load


def stored(tmp_path):
    return schemas.message("SavedModel").FromString((tmp_path / "model/saved_model.pb").read_bytes()).meta_graphs[0]


def module(**attributes):
    m = tf.Module()
    for name, value in attributes.items():
        setattr(m, name, value)
    return m


def scalar_function(function):
    return tf.function(function, input_signature=[SCALAR])


def test_an_export_of_the_first_release_opens():
    m = tf.saved_model.load(pathlib.Path(__file__).parent / "data" / "sealed_1")
    with tf.GradientTape() as tape:
        scores = m.signatures["serving_default"](words=tf.constant(["elm", "fir"]))["output_0"]
    assert scores.numpy().tolist() == [16.0, 64.0]
    assert tape.gradient(scores, m.scale).numpy() == pytest.approx(360.0)
    assert m.count("elm") == 6


def test_variables_that_tracing_makes_are_saved(cycle):
    class Lazy(tf.Module):
        @tf.function(input_signature=[SCALAR])
        def __call__(self, x):
            if not hasattr(self, "inner"):
                self.inner = module(scale=tf.Variable(3.0))
            return x * self.inner.scale

    loaded = cycle(module(layers=[Lazy()]))
    loaded.layers[0].inner.scale.assign(4.0)
    assert loaded.layers[0](2.0) == 8.0


def test_a_variable_that_is_passed_and_also_captured_is_told_apart(cycle):
    m = module(own=tf.Variable(2.0))
    m.f = tf.function(lambda v: v.assign_add(m.own) + 0)
    m.f(m.own)
    other = tf.Variable(10.0)
    assert cycle(m).f(other) == other == 14.0


def test_a_large_constant_is_stored_once(cycle, tmp_path):
    table = tf.range(10_000.0)
    m = module(f=scalar_function(lambda x: x + table), g=scalar_function(lambda x: x * table))
    loaded = cycle(m, {"f": m.f, "g": m.g})
    assert loaded.f(1.0)[-1] == 10_000 and loaded.signatures["g"](tf.constant(2.0))["output_0"][3] == 6
    assert stored(tmp_path).ByteSize() < 50_000


def test_signatures_are_found_only_when_there_is_one(cycle):
    one, two = scalar_function(lambda x: Pair(x, x + 1)), scalar_function(lambda x: x)
    nested = scalar_function(lambda x: [[x]])
    assert set(cycle(module(one=one, nested=nested)).signatures["serving_default"](x=1.0)) == {"first", "second"}
    assert not cycle(module(one=one, two=two)).signatures
    assert set(cycle(module(one=one, _default_save_signature=two)).signatures["serving_default"](1.0)) == {"output_0"}
    assert set(cycle(cycle(module(), {"a": one, "b": two})).signatures) == {"a", "b"}


def test_assets_with_one_name_and_folders(cycle, tmp_path):
    for name in ("a/words", "b/words", "c/deep/er"):
        tf.io.write_file(str(tmp_path / name), name)
    paths = ["a/words", "b/words", "a/words", "c"]
    loaded = cycle(module(files=[tf.saved_model.Asset(tmp_path / name) for name in paths]))
    assert [tf.io.read_file(x).numpy().decode() for x in loaded.files[:3]] == paths[:3]
    assert tf.io.read_file(loaded.files[3].asset_path + "/deep/er") == b"c/deep/er"
    assert tf.io.gfile.listdir(tmp_path / "model/assets") == ["c", "words", "words_1"]
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        cycle(module(file=tf.saved_model.Asset(tmp_path / "absent")))


def test_a_table_from_a_dataset_and_an_iterator(cycle):
    pairs = tf.data.Dataset.range(3).map(lambda i: (i, i * 10))
    m = module(table=tf.data.experimental.table_from_dataset(pairs, key_dtype=tf.int64), position=iter(pairs))
    m.f = tf.function(lambda key: m.table[key], input_signature=[tf.TensorSpec([], tf.int64)])
    assert cycle(m).f(2) == 20


def test_a_trace_that_cannot_be_described_is_left_out(cycle, caplog):
    m = module(f=tf.function(lambda x, how: how(x) if how else x))
    m.f(tf.constant(1.0), tf.negative), m.f(tf.constant(1.0), None)
    assert len(cycle(m).f.concrete_functions) == 1 and "is not saved" in caplog.text


def refusals():
    stray, table = tf.Variable(1.0, name="stray"), tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, 0.0)
    data = tf.data.Dataset.range(3)
    own_op = tf.experimental.register_op("OnlyHere(x: float32) -> y: float32")(lambda x: x)

    @tf.custom_gradient
    def broken(x):
        return x, lambda grad: grad.no_such_thing

    def in_branch(x):
        return tf.cond(x > 0, lambda: tf.numpy_function(np.sin, [x], tf.float32), lambda: x)

    for function, error, message in [
        (lambda x: x * stray, AssertionError, "'stray:0' at .*test_save.py"),
        (lambda x: table.lookup(1), AssertionError, "another resource"),
        (lambda x: data.cardinality(), ValueError, "dataset"),
        (lambda x: tf.py_function(tf.sin, [x], tf.float32), ValueError, "py_function"),
        (in_branch, ValueError, "numpy_function"),
        (lambda x: own_op(x), ValueError, "OnlyHere.*only in this program"),
        (broken, ValueError, "experimental_custom_gradients=False"),
        (lambda x, how=print: x, ValueError, "can't describe <built-in function print>"),
    ]:
        yield module(f=scalar_function(function)), None, error, message
    yield [stray], None, ValueError, "not a list"
    yield module(signatures={"a": stray}), None, ValueError, "`signatures`"
    yield module(), tf.function(tf.sin), ValueError, "input_signature"
    yield module(), {"deep": scalar_function(lambda x: {"a": [x]})}, ValueError, "'deep'.*flat"
    yield module(v=stray, f=tf.function(tf.sin).get_concrete_function(stray)), None, ValueError, "takes a variable"


def test_what_cannot_be_saved_is_refused_before_anything_is_written(tmp_path):
    for obj, signatures, error, message in refusals():
        with pytest.raises(error, match=message):
            tf.saved_model.save(obj, tmp_path / "model", signatures)
    with pytest.raises(AssertionError, match="called inside a"):
        tf.function(lambda: tf.saved_model.save(module(), tmp_path / "model"))()
    assert not list(tmp_path.iterdir())


def test_options_that_change_the_description(cycle, tmp_path):
    m = module(v=tf.Variable(1.0), f=scalar_function(lambda x: x + 1))
    options = {"function_aliases": {"plus": m.f}, "extra_tags": ["gpu"], "experimental_skip_saver": True}
    cycle(m, **options, save_debug_info=True, experimental_variable_policy="SAVE_VARIABLE_DEVICES")
    meta = stored(tmp_path)
    assert meta.meta_info_def.tags == ["serve", "gpu"] and not meta.HasField("saver_def")
    assert list(meta.meta_info_def.function_aliases.values()) == ["plus"]
    assert "CPU:0" in meta.object_graph_def.nodes[1].variable.device
    info = tmp_path / "model/debug/saved_model_debug_info.pb"
    assert __file__ in schemas.message("GraphDebugInfo").FromString(info.read_bytes()).files
    cycle(m)
    assert not info.exists()
    for bad in (
        {"experimental_image_format": True},
        {"experimental_variable_policy": "x"},
        {"namespace_whitelist": [1]},
    ):
        with pytest.raises(ValueError):
            Options(**bad)


def test_options_that_change_the_functions(cycle):
    @tf.custom_gradient
    def checked(x):
        tf.debugging.assert_positive(x)
        return tf.debugging.check_numerics(x * np.inf, "overflow"), lambda grad: grad

    m, x = module(f=scalar_function(checked)), tf.Variable(-1.0)
    with pytest.raises(tf.errors.InvalidArgumentError):
        cycle(m).f(x)
    loaded = cycle(m, experimental_debug_stripper=True, experimental_custom_gradients=False)
    with pytest.raises(LookupError):
        with tf.GradientTape() as tape:
            y = loaded.f(x)
        assert y == -np.inf
        tape.gradient(y, x)


def test_the_namespace_whitelist(tmp_path):
    def foreign(x):
        return tf.compat.v1.get_default_graph().create_op("Addons>Gelu", [x], [tf.float32], name="gelu").outputs[0]

    m = module(f=scalar_function(foreign))
    tf.saved_model.save(m, tmp_path, options=Options(namespace_whitelist=["Addons"]))
    with pytest.raises(ValueError, match=r"Addons>Gelu.*namespace_whitelist"):
        tf.saved_model.save(m, tmp_path, options=Options(namespace_whitelist=[]))


def test_the_sharding_callback(cycle, tmp_path):
    m = module(v=tf.Variable(tf.range(1000.0)))
    loaded = cycle(m, experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(1500))
    assert loaded.v.numpy().tolist() == list(range(1000))
    assert len(list((tmp_path / "model/variables").glob("*.data-*"))) >= 3


def test_fingerprints_follow_the_parts_that_change(cycle, tmp_path):
    def fingerprint(value, function):
        m = module(v=tf.Variable(value))
        m.f = scalar_function(lambda x: function(x, m.v))
        cycle(m)
        return tf.saved_model.experimental.read_fingerprint(tmp_path / "model")

    first, trained, rewritten = fingerprint(1.0, tf.add), fingerprint(2.0, tf.add), fingerprint(1.0, tf.multiply)
    assert first == fingerprint(1.0, tf.add)
    assert first.graph_def_program_hash == trained.graph_def_program_hash != rewritten.graph_def_program_hash
    assert first.checkpoint_hash == rewritten.checkpoint_hash != trained.checkpoint_hash


def test_signatures_keep_their_order_and_name_their_outputs(cycle):
    f = scalar_function(lambda x: x + 1)
    signatures = cycle(module(), {"z": f, "a": f}).signatures
    assert list(signatures) == ["z", "a"]
    assert signatures["a"].structured_outputs == {"output_0": tf.TensorSpec([], name="output_0")}
    assert isinstance(signatures["a"], tf.types.experimental.ConcreteFunction)


def test_an_alias_loads_as_the_function_that_it_covers(cycle, tmp_path):
    m = module(f=scalar_function(lambda x: x + 1), g=tf.function(lambda x: x))
    m.g(tf.constant(1))
    cycle(m, function_aliases={"whole": m.f, "part": m.g.get_concrete_function(SCALAR)})
    options = tf.saved_model.LoadOptions(experimental_load_function_aliases=True)
    loaded = tf.saved_model.load(tmp_path / "model", options=options)
    assert loaded.function_aliases["whole"] is loaded.f
    assert [float(f(tf.constant(2.0))) for f in loaded.function_aliases["part"]] == [2]
    assert isinstance(loaded.f, tf.types.experimental.PolymorphicFunction)
    assert loaded.f.pretty_printed_concrete_signatures(verbose=False).startswith("(x: TensorSpec(shape=()")


def test_an_impossible_cast_fails_only_when_it_runs(cycle):
    loaded = cycle(module(f=scalar_function(lambda x: tf.cast(x, tf.string))))
    with pytest.raises(tf.errors.UnimplementedError, match="can't become string"):
        loaded.f(1.0)
