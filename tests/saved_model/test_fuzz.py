"""Graph files that are valid messages but say wrong things. Flipping bytes mostly gives files that don't parse."""

import os
import random

import pytest

import thalweg as tf
from thalweg._engine.formats import schemas

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
NUMBERS = (-1, 0, 1, 2, 3, 7, 20, 21, 2**31 - 1)


class Model(tf.Module):
    def __init__(self, vocabulary):
        self.words = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), 0
        )
        self.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
        self.parts = {"scales": [tf.Variable([1.0, 2.0])]}

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.string)])
    def __call__(self, rows, negate=False):
        y = tf.gather(self.parts["scales"][0], self.words.lookup(rows.values) + self.seen.lookup(rows.values))
        return rows.with_values(y if tf.size(y) > 1 else -y)


def export_objects(folder, vocabulary):
    tf.saved_model.save(Model(vocabulary), folder)
    return lambda model: model(tf.ragged.constant([["a"], ["b"]]))


def export_graph(folder, vocabulary):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), 0)
        words = v1.sparse_placeholder(tf.string, [None])
        y = tf.gather(v1.Variable([1.0, 2.0]), table.lookup(words.values))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, folder, {"words": words}, {"y": y}, v1.tables_initializer())
    return lambda model: model.signatures["serving_default"](words=tf.SparseTensor([[0]], ["b"], [2]))


def fields_in(message):
    """Each field that is set, however deep, with the message that has it."""
    for field, value in message.ListFields():
        yield message, field
        items = value.values() if hasattr(value, "keys") else value if hasattr(value, "append") else [value]
        for item in items:
            if hasattr(item, "ListFields"):
                yield from fields_in(item)


def mutate(message, rng):
    fields = list(fields_in(message.meta_graphs[0]))
    texts = [getattr(owner, field.name) for owner, field in fields if isinstance(getattr(owner, field.name), str)]
    owner, field = rng.choice(fields)
    value = getattr(owner, field.name)
    if isinstance(value, int) and rng.random() < 0.8:
        setattr(
            owner, field.name, not value if isinstance(value, bool) else rng.choice(NUMBERS[field.type in (4, 13) :])
        )
    elif isinstance(value, str) and rng.random() < 0.8:
        setattr(owner, field.name, rng.choice(texts))
    elif hasattr(value, "append") and rng.random() < 0.8:
        items = list(value)
        value.append(rng.choice(items)) if rng.random() < 0.5 else value.pop(rng.randrange(len(items)))
    else:
        owner.ClearField(field.name)


@pytest.mark.parametrize("export", [export_objects, export_graph])
def test_wrong_fields(tmp_path, export):
    (tmp_path / "words").write_text("a\nb\n")
    use = export(folder := tmp_path / "model", str(tmp_path / "words"))
    good, rng = schemas.message("SavedModel").FromString((folder / "saved_model.pb").read_bytes()), random.Random(0)
    good.DiscardUnknownFields()  # the seal, which would catch every change
    if export is export_objects:  # only a Session needs these
        good.meta_graphs[0].ClearField("signature_def")
    use(tf.saved_model.load(folder))
    failures = 0
    for _ in range(ROUNDS):
        (saved := type(good)()).CopyFrom(good)
        for _ in range(3):
            mutate(saved, rng)
        (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
        model = None
        try:
            use(model := tf.saved_model.load(folder))
        except (OSError, ValueError, tf.errors.OpError):
            failures += 1
        except (TypeError, KeyError) as error:  # the call no longer fits the model, which only the caller could know
            assert model is not None
            assert isinstance(error, TypeError) or error.args == ("serving_default",)
    assert 0 < failures < ROUNDS
