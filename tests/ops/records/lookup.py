from pathlib import Path

import numpy as np

from tests.ops.record import Call, Record, by_position
from tests.ops.records.strings import text

VOCABULARY = str(Path(__file__).parents[2] / "lookup" / "vocabulary.txt")
TYPES = {"key_dtype": "int64", "value_dtype": "float32"}
KEYS, VALUES = np.array([5, -3, 2**40, 0, 7]), np.arange(5, dtype=np.float32)
QUERIES = np.array([7, 1, 2**40, -3, -3, 6])
MARKERS = {"empty_key": np.int64(-1), "deleted_key": np.int64(-2), "value_dtype": "float32"}


def maker(op, **attrs):
    return lambda tf, call=None: getattr(tf.raw_ops, op)(**attrs)


def filled(op, fill="LookupTableImportV2", **attrs):
    def setup(tf, call):
        handle = maker(op, **TYPES, **attrs)(tf)
        by_position(tf, fill)(handle, KEYS, VALUES)
        return handle

    return setup


def found(tf, handle, keys=QUERIES, version="V2"):
    return by_position(tf, "LookupTableFind" + version)(handle, keys, np.float32(-1))


def on_table(name, setup, samples, bad=(), then=None, **options):
    """A record of an op whose first input is a table. `then` shows what it did, and must give the same each time."""

    def function(tf, handle, *args, **kwargs):
        result = by_position(tf, name)(handle, *args, **kwargs)
        return then(tf, handle) if then else result

    if name[0].isupper() and not name.endswith("V2"):
        options["session"] = True
    options |= {"function": function, "setup": setup, "differentiable": False, "looped": True}
    return Record(name, lambda a: samples, ("float32",), bad=lambda a: bad, **options)


def declaring(name, version="V2", width=None, **attrs):
    """A record of an op that makes a table."""
    values = VALUES if width is None else VALUES[:, None].repeat(width, 1)
    fill = "InitializeTable" if "Mutable" not in name else "LookupTableInsert"

    def function(tf, keys, values, queries):
        handle = maker(name, **attrs)(tf)
        by_position(tf, fill + version)(handle, keys, values)
        default = np.full([width] if width else [], -1, np.float32)
        return by_position(tf, "LookupTableFind" + version)(handle, queries, default)

    return Record(
        name,
        lambda a: [Call(KEYS, values, QUERIES)],
        ("float32",),
        function=function,
        differentiable=False,
        looped=True,
        session=not version,
        large=lambda a: None,
    )


def in_order(tf, exported):
    """TensorFlow exports in no set order."""
    order = tf.argsort(tf.reshape(exported[0], [-1]), stable=True)
    return [tf.gather(x, order) for x in exported]


def million(a):
    return np.random.default_rng(0).integers(0, 2**21, 2**20)


def of_class(name, make, samples, function=lambda tf, table, keys: table.lookup(keys), **options):
    options |= {"function": function, "setup": lambda tf, call: make(tf), "differentiable": False, "looped": True}
    return Record(f"lookup.{name}", lambda a: samples, ("float32",), **options)


def pairs(tf, keys):
    return tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys)))


def churn(tf, table, keys, values):
    table.insert(keys, values)
    table.remove(keys[:1])
    return table.lookup(keys), table.size()


WORDS = text([b"cat", b"emu", b"", b"dog"])
RECORDS = [
    declaring("HashTableV2", **TYPES),
    declaring("HashTable", "", **TYPES),
    declaring("AnonymousHashTable", **TYPES),
    declaring("MutableHashTableV2", **TYPES),
    declaring("MutableHashTable", "", **TYPES),
    declaring("AnonymousMutableHashTable", **TYPES),
    declaring("MutableHashTableOfTensorsV2", width=2, value_shape=[2], **TYPES),
    declaring("MutableHashTableOfTensors", "", width=2, value_shape=[2], **TYPES),
    declaring("AnonymousMutableHashTableOfTensors", width=2, value_shape=[2], **TYPES),
    declaring("MutableDenseHashTableV2", initial_num_buckets=4, **MARKERS),
    declaring("AnonymousMutableDenseHashTable", width=3, value_shape=[3], initial_num_buckets=16, **MARKERS),
    on_table(
        "LookupTableRemoveV2",
        filled("AnonymousMutableHashTable"),
        [Call(np.array([7, 7, 1]))],
        [Call(WORDS)],
        found,
    ),
    of_class(
        "StaticHashTable",
        lambda tf: tf.lookup.StaticHashTable(pairs(tf, np.arange(0, 2**21, 2)), -1),
        [Call(QUERIES)],
        large=lambda a: Call(million(a)),
    ),
    of_class(
        "StaticVocabularyTable",
        lambda tf: tf.lookup.StaticVocabularyTable(pairs(tf, [b"dog", b"cat"]), 100),
        [Call(WORDS), Call(text(b"cat"))],
    ),
    of_class(
        "StaticVocabularyTable",
        lambda tf: tf.lookup.StaticVocabularyTable(pairs(tf, KEYS), 100, tf.int32),
        [Call(np.array([[7, 8, -3]], np.int32))],
    ),
    of_class(
        "experimental.MutableHashTable",
        lambda tf: tf.lookup.experimental.MutableHashTable("string", "bool", False),
        [Call(WORDS, np.ones(4, bool))],
        churn,
    ),
    of_class(
        "experimental.DenseHashTable",
        lambda tf: tf.lookup.experimental.DenseHashTable("int64", "float32", 9, [0, 0], [0, 1], 8),
        [Call(QUERIES.reshape(3, 2), VALUES[:3])],
        churn,
    ),
]

for version in ("V2", ""):
    static, mutable = (
        ("AnonymousHashTable", "AnonymousMutableHashTable") if version else ("HashTable", "MutableHashTable")
    )
    fill = "LookupTableImport" + version

    def look(tf, handle, version=version):
        return found(tf, handle, version=version)

    # Tables with string handles are told apart only by their names.
    def named(name, version=version):
        return {} if version else {"shared_name": name}

    RECORDS += [
        on_table(
            "LookupTableFind" + version,
            filled(mutable, fill, **named("find")),
            [Call(QUERIES, -1.0), Call(QUERIES.reshape(2, 3), np.ones((2, 3), np.float32)), Call(np.array(5), 0.0)],
            [Call(WORDS, 0.0), Call(QUERIES, VALUES)],
        ),
        on_table(
            "LookupTableInsert" + version,
            filled(mutable, fill, **named("insert")),
            [Call(np.array([1, 7, 1]), VALUES[:3]), Call(KEYS[:0], VALUES[:0])],
            [Call(KEYS, VALUES[:2]), Call(KEYS, KEYS)],
            look,
        ),
        on_table(
            "LookupTableImport" + version,
            filled(mutable, fill, **named("import")),
            [Call(np.array([1, 7]), VALUES[:2])],
            [Call(KEYS, VALUES[:2])],
            look,
        ),
        on_table("LookupTableSize" + version, filled(static, fill, **named("size")), [Call()], large=lambda a: None),
        on_table(
            "LookupTableExport" + version,
            filled(mutable, fill, **named("export")),
            [Call(Tkeys="int64", Tvalues="float32")],
            then=lambda tf, handle, name="LookupTableExport" + version: in_order(
                tf, by_position(tf, name)(handle, Tkeys="int64", Tvalues="float32")
            ),
            large=lambda a: None,
        ),
        on_table(
            "InitializeTable" + version,
            maker(static, **TYPES, **named("initialize")),
            [Call(KEYS, VALUES)],
            [Call(KEYS, VALUES[:2]), Call(KEYS[None], VALUES[None])],
            look,
            large=lambda a: None,
        ),
        on_table(
            "InitializeTableFromTextFile" + version,
            maker(static, **TYPES, **named("file")),
            [Call(VOCABULARY, key_index=-1, value_index=1, offset=5, vocab_size=2)],
            [Call(VOCABULARY, key_index=-1, value_index=1, delimiter=", ")] if version else [],
            look,
            large=lambda a: None,
        ),
    ]
