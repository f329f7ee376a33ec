"""What a loaded model may do with files and with Python. Every path here is the test's own, or in memory."""

import os

import pytest

import thalweg as tf
from thalweg._engine.formats import schemas

NAME = tf.TensorSpec([], tf.string)
Options = tf.saved_model.LoadOptions
refused = lambda: pytest.raises(tf.errors.PermissionDeniedError, match=r"LoadOptions\(\)\.allow_files")  # noqa: E731


def from_table(name):
    table = tf.raw_ops.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int64)
    tf.raw_ops.InitializeTableFromTextFileV2(table_handle=table, filename=name, key_index=-2, value_index=-1)
    return tf.raw_ops.LookupTableSizeV2(table_handle=table)


def counted(dataset):
    return dataset.prefetch(2).reduce(0, lambda total, _: total + 1)


def in_a_loop(name):
    return tf.while_loop(lambda i, _: i < 2, lambda i, _: (i + 1, tf.io.read_file(name)), (0, ""))[1]


READERS = {
    "file": lambda name: tf.io.read_file(name),
    "loop": in_a_loop,
    "branch": lambda name: tf.cond(name != "", lambda: tf.io.read_file(name), lambda: name),
    "pattern": lambda name: tf.io.matching_files(name + "*"),
    "vocabulary": from_table,
    "checkpoint": lambda name: tf.raw_ops.RestoreV2(
        prefix=name, tensor_names=["x"], shape_and_slices=[""], dtypes=[tf.int32]
    ),
    "lines": lambda name: counted(tf.data.TextLineDataset(name)),
    "mapped": lambda name: counted(tf.data.Dataset.from_tensors(name).map(tf.io.read_file, num_parallel_calls=2)),
    "interleaved": lambda name: counted(
        tf.data.Dataset.from_tensors(name).interleave(tf.data.TextLineDataset, 2, 1, 2)
    ),
}
WRITERS = {
    "file": lambda name: tf.io.write_file(name, "new"),
    "checkpoint": lambda name: tf.raw_ops.SaveV2(prefix=name, tensor_names=["x"], shape_and_slices=[""], tensors=[1]),
    "cache": lambda name: counted(tf.data.Dataset.range(2).cache(name)),
}
CALLERS = {
    "eagerly": lambda function, name: function(name),
    "inlined": lambda function, name: tf.function(function)(tf.constant(name)),
    "vectorised": lambda function, name: tf.vectorized_map(lambda x: (function(x), 0)[1], tf.constant([name])),
    "on a thread": lambda function, name: list(
        tf.data.Dataset.from_tensors(name).repeat(2).map(lambda x: (function(x), 0)[1], 2).batch(2).prefetch(1)
    ),
}


def export(folder, function, *specs):
    module = tf.Module()
    module.f = tf.function(
        lambda *args: (function(*args), 0)[1] if function in WRITERS.values() else function(*args), specs
    )
    tf.saved_model.save(module, folder)
    return folder


@pytest.fixture
def private(tmp_path):
    """The name of a text file, and of a checkpoint, outside the model's folder."""
    (tmp_path / "model-private").mkdir()
    (path := tmp_path / "model-private" / "words").write_text("a\nb\n")
    WRITERS["checkpoint"](str(path))
    return str(path)


@pytest.mark.parametrize("reader", READERS)
def test_reading_outside_needs_leave(tmp_path, private, reader):
    folder = export(tmp_path / "model", READERS[reader], NAME)
    allowed = tf.saved_model.load(folder, options=Options().allow_files(os.path.dirname(private)))
    model = tf.saved_model.load(folder)
    for call in CALLERS.values():
        call(allowed.f, private)
        with refused():
            call(model.f, private)
    READERS[reader](tf.constant(private))  # the user's own ops are as free as ever


@pytest.mark.parametrize("writer", WRITERS)
def test_writing_needs_leave(tmp_path, writer):
    folder = export(tmp_path / "model", WRITERS[writer], NAME)
    model = tf.saved_model.load(folder, options=Options().allow_files(anywhere=True))
    for call in CALLERS.values():
        with refused():
            call(model.f, str(folder / "new"))
    assert not list(folder.glob("*new*"))
    model = tf.saved_model.load(folder, options=Options().allow_files(write=True))
    with refused():
        model.f(str(tmp_path / "new"))
    model.f(str(folder / "new"))
    assert list(folder.glob("new*"))


def test_a_dataset_keeps_its_limits(tmp_path, private):
    model = tf.saved_model.load(export(tmp_path / "model", lambda name: tf.data.TextLineDataset(name), NAME))
    with refused():
        list(model.f(private).batch(2).prefetch(1))


def test_names_in_attributes(tmp_path):
    (weights := tmp_path / "weights").write_text("1\n2\n")
    log = tmp_path / "log"

    def sample():
        return tf.random.fixed_unigram_candidate_sampler([[0]], 1, 1, True, 2, vocab_file=str(weights))[0]

    for function in (sample, lambda: (tf.print(1, output_stream=f"file://{log}"), 0)[1]):
        model = tf.saved_model.load(export(tmp_path / "model", function))
        with refused():
            model.f()
    assert not log.exists()


def test_ways_out_of_the_folder(tmp_path, private):
    folder = export(tmp_path / "model", READERS["file"], NAME)
    (folder / "own").write_text("own")
    (folder / "link").symlink_to(private)
    tf.io.write_file(url := "ram://confinement/words", "remote")
    model = tf.saved_model.load(folder)
    assert model.f(str(folder / "own")) == "own"
    for name in (f"{folder}/../model-private/words", f"{folder}/link", f"file://{private}", url):
        with refused():
            model.f(name)
    with refused():
        tf.saved_model.load(folder, options=Options().allow_files(anywhere=True)).f(url)
    for options in (Options().allow_files("ram://confinement"), Options().allow_files(remote=True)):
        assert tf.saved_model.load(folder, options=options).f(url) == "remote"
    tf.io.gfile.rmtree("ram://confinement")


def test_in_a_session(tmp_path, private):
    folder, v1 = export(tmp_path / "model", READERS["file"], NAME), tf.compat.v1

    def run(**options):
        with tf.Graph().as_default(), v1.Session() as session:
            signature = v1.saved_model.load(session, ["serve"], folder, **options).signature_def["serving_default"]
            (feed,), (fetch,) = signature.inputs.values(), signature.outputs.values()
            return session.run(fetch.name, {feed.name: private})

    assert run(options=Options().allow_files(anywhere=True)) == b"a\nb\n"
    with refused():
        run()


def test_an_init_op_is_confined(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, init = v1.placeholder(tf.float32), tf.io.write_file(str(tmp_path / "new"), "new")
        v1.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"x": x}, init)
    with refused():
        tf.saved_model.load(tmp_path / "model")
    with tf.Graph().as_default(), v1.Session() as session, refused():
        v1.saved_model.load(session, ["serve"], tmp_path / "model")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("filename", ["../../model-private/words", "{private}", "link"])
def test_assets_stay_inside(folder, editing, private, filename):
    (folder / "assets").mkdir()
    (folder / "assets" / "link").symlink_to(private)
    with editing() as meta_graph:
        nodes = meta_graph.object_graph_def.nodes
        nodes[0].children.add(node_id=len(nodes), local_name="words")
        nodes.add().asset.SetInParent()
        meta_graph.asset_file_def.add(filename=filename.format(private=private))
    with refused():
        tf.saved_model.load(folder)
    model = tf.saved_model.load(folder, options=Options().allow_files(os.path.dirname(private)))
    assert tf.io.read_file(model.words) == "a\nb\n"


def linked_copy(source, folder, blobs=None):
    """Links to a model's files: where they are, as Bazel makes, or in a flat store, as Hugging Face does."""
    for number, path in enumerate([path for path in source.rglob("*") if path.is_file()]):
        (link := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(path.rename(blobs / str(number)) if blobs else path, link.parent))
    return folder


@pytest.mark.parametrize("flat", [False, True])
def test_a_folder_of_links(tmp_path, private, flat):
    module, v1 = tf.Module(), tf.compat.v1
    module.v, module.words = tf.Variable("v"), tf.saved_model.Asset(private)
    module.read = tf.function(lambda name: tf.io.read_file(name) + tf.io.read_file(module.words) + module.v, [NAME])
    tf.saved_model.save(module, source := tmp_path / "source")
    folder = linked_copy(source, tmp_path / "snapshots/1", source if flat else None)
    model = tf.saved_model.load(folder)
    assert model.read(model.words.asset_path) == "a\nb\na\nb\nv"
    with tf.Graph().as_default(), v1.Session() as session:
        assert v1.saved_model.load(session, ["serve"], folder).asset_file_def

    tf.io.write_file(str(deeper := source / "deeper/file"), "not the model's")
    (folder / "elsewhere").symlink_to(private)
    (folder / "renamed").symlink_to(deeper)
    for name in (folder / "elsewhere", folder / "renamed", (folder / "saved_model.pb").resolve(), deeper):
        with refused():
            model.read(str(name))

    stored = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    model.v.assign("w")
    tf.saved_model.save(model, folder)
    assert tf.saved_model.load(folder).v == "w" and all(path.read_bytes() == old for path, old in stored.items())


def test_variables_may_be_anywhere_but_are_not_files_that_the_model_may_read(tmp_path):
    module = tf.Module()
    module.v, module.read = tf.Variable(3), tf.function(READERS["file"], [NAME])
    tf.saved_model.save(module, folder := tmp_path / "model")
    (folder / "variables").rename(tmp_path / "elsewhere")
    (folder / "variables").symlink_to(tmp_path / "elsewhere")
    model = tf.saved_model.load(folder)
    assert model.v == 3
    with refused():
        model.read(str(folder / "variables/variables.index"))
    model.v.assign(4)
    tf.saved_model.save(model, folder)
    assert tf.saved_model.load(folder).v == 4 and (folder / "variables").is_symlink()


def test_no_python_is_called(tmp_path):
    """The graph lives on, so its token names a function of this process."""
    calls, v1 = [], tf.compat.v1
    with tf.Graph().as_default() as graph:
        y = tf.numpy_function(lambda x: calls.append(x) or x, [tf.constant(1.0)], tf.float32)
        signature = v1.saved_model.build_signature_def(outputs={"y": v1.saved_model.build_tensor_info(y)})
    stored = {"graph_def": graph.as_graph_def(), "signature_def": {"call": signature}}
    (tmp_path / "saved_model.pb").write_bytes(schemas.message("SavedModel")(meta_graphs=[stored]).SerializeToString())
    model = tf.saved_model.load(tmp_path, options=Options().allow_files(remote=True, write=True))
    with pytest.raises(tf.errors.UnimplementedError, match="can't call Python"):
        model.signatures["call"]()
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, [], tmp_path)
        with pytest.raises(tf.errors.UnimplementedError, match="can't call Python"):
            session.run(y.name)
    assert not calls
