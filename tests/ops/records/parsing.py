import numpy as np

from tests.io.messages import SOURCE, example, sequence
from tests.ops.record import Call, by_position
from tests.ops.records.strings import record, text

FULL = example(label=[3], box=[1.0, 2.0, 3.0, 4.0], words=[b"a", b"", b"\0c"], ids=[5, -1, 2**40, 0], name=[b"x"])
EXAMPLES = text([FULL, example(label=[-7], ids=[], words=None), example(label=[0], ids=[9, 8]) + example(label=[1])])
STORY = sequence({"label": [1], "ids": [4, 5]}, xy=[[1.0, 2.0], [3.0, 4.0]], words=[[b"a"], None, [b"b", b"c"]])
STORIES = text([STORY, sequence({"label": [2]}, xy=[[5.0, 6.0]]), sequence({"label": [3]}, xy=[], words=[[b"z"]])])
NO_INTS, BOX = np.zeros(0, np.int64), np.full((2, 2), 0.5, np.float32)
WRONG = [text([b"\n\x05"]), text([example()]), text([example(label=[1.0])]), text([example(label=[1, 2])])]


def many(record, count=4096):
    return text([record] * count)


def raw(name, *inputs, **attrs):
    """Calls a raw op on records. Its other inputs stay constants."""
    return lambda tf, records: by_position(tf, name)(records, *inputs, **attrs)


def parsing(name, function, samples, bad=(), large=None, **options):
    """A record whose calls differ only in the strings that they parse."""
    large_call = (lambda a: Call(large)) if large is not None else lambda a: None
    return record(name, list(map(Call, samples)), list(map(Call, bad)), function=function, large=large_call, **options)


def dense(tf, records):
    fixed = tf.io.FixedLenFeature
    features = {
        "label": fixed([], tf.int64),
        "box": fixed([2, 2], tf.float32, [0, 1, 2, 3]),
        "name": fixed([1], tf.string, "?"),
    }
    return (tf.io.parse_single_example if records.shape.rank == 0 else tf.io.parse_example)(records, features)


def varying(tf, records):
    features = {
        "ids": tf.io.FixedLenSequenceFeature([2], tf.int64, True, -1),
        "words": tf.io.FixedLenSequenceFeature([], tf.string, True),
        "box": tf.io.VarLenFeature(tf.float32),
        "name": tf.io.VarLenFeature(tf.string),
    }
    return tf.io.parse_example(records, features)


def stories(function):
    def parse(tf, records):
        context = {"label": tf.io.FixedLenFeature([], tf.int64), "ids": tf.io.VarLenFeature(tf.int64)}
        lists = {
            "xy": tf.io.FixedLenSequenceFeature([2], tf.float32),
            "words": tf.io.VarLenFeature(tf.string),
            "absent": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        }
        return getattr(tf.io, function)(records, context, lists)

    return parse


SHAPES = {"sparse_types": ["string"], "dense_shapes": [[], [2, 2]]}
CONTEXT = {"context_sparse_types": ["int64"], "context_dense_shapes": [[]]}
LISTS = {
    "feature_list_dense_types": ["float32"],
    "feature_list_dense_shapes": [[2]],
    "feature_list_sparse_types": ["string"],
}
COUNTS = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
BAD_STORIES = [text([STORY[:-1]]), text([example(label=[1])]), text([sequence({"label": [1]}, xy=[[1.0]])])]

LINES = text([b'1,2.5,"a,""b""\n",-9000000000,1e-300', b",NA,,+7, .5 ", b'"-3",-inf,plain,0,0x10'])
DEFAULTS = [[4], [0.25], ["none"], NO_INTS, np.float64(1)]
BAD_LINES = [
    b"1,2,a,4",
    b"1,2,a,4,5,",
    b"1,2,a,,5",
    b"1.5,2,a,4,5",
    b'1,2,a"b,4,5',
    b'1,2,"a"b,4,5',
    b'1,2,a,4,"5',
    b"1,2,a\r,4,5",
    b"3000000000,2,a,4,5",
]

FIELDS = ["count", "moves", "code", "part", "prices", "title", "colour", "sold", "shop.weight"]
TYPES = ["int64", "int64", "uint32", "string", "float64", "string", "int32", "bool", "float64"]
ITEM = b'\x08\x01\x08\x02\x10\x03\x12\x02\x04\x05\x1d\xff\xff\xff\xff"\x02\x08\x01*\x04\0\0\xc0?2\x01t'
ITEM += b"8\x09@\x01\xa1\x06\0\0\0\0\0\0\xf0?"
SHOP = {"message_type": "shop.Item", "descriptor_source": SOURCE}
DECODED = {"field_names": FIELDS, "output_types": TYPES, **SHOP}
JSON = b'{"features": {"feature": {"a": {"int64List": {"value": [1, "2"]}}}}}'


def encoded(sizes, count=2):
    values = [np.full((count, 2), 1.5, np.float32), np.full((count, 2), -1), np.full((count, 1), b"t", object)]
    return Call(np.array(sizes, np.int32), values, field_names=["prices", "moves", "title"], **SHOP)


RECORDS = [
    parsing("io.parse_single_example", dense, [text(FULL), EXAMPLES, EXAMPLES[:0]], WRONG, many(FULL)),
    parsing(
        "io.parse_example",
        varying,
        [EXAMPLES, text(FULL), EXAMPLES[:0]],
        [text([example(ids=[1])]), EXAMPLES[None]],
        many(FULL),
        looped=True,
    ),
    parsing(
        "io.parse_sequence_example", stories("parse_sequence_example"), [STORIES], BAD_STORIES, many(STORY), looped=True
    ),
    parsing(
        "io.parse_single_sequence_example",
        stories("parse_single_sequence_example"),
        [text(STORY)],
        [STORIES],
        looped=True,
    ),
    parsing(
        "ParseExampleV2",
        raw(
            "ParseExampleV2",
            [],
            ["words"],
            ["label", "box"],
            ["ids"],
            [NO_INTS, BOX],
            num_sparse=1,
            ragged_value_types=["int64"],
            ragged_split_types=["int32"],
            **SHAPES,
        ),
        [EXAMPLES, text(FULL)],
        WRONG,
        many(FULL),
        looped=True,
    ),
    parsing(
        "ParseExample",
        raw("ParseExample", [], [], ["label", "box"], [NO_INTS, BOX], **SHAPES | {"sparse_types": []}),
        [EXAMPLES],
        [*WRONG, text(FULL)],
        many(FULL),
    ),
    parsing(
        "ParseSingleExample",
        raw(
            "ParseSingleExample",
            [NO_INTS, BOX],
            num_sparse=1,
            sparse_keys=["words"],
            dense_keys=["label", "box"],
            **SHAPES,
        ),
        [text(FULL)],
        [text(b"")],
        looped=True,
    ),
    parsing(
        "ParseSequenceExampleV2",
        raw(
            "ParseSequenceExampleV2",
            [],
            ["ids"],
            ["label"],
            ["other"],
            ["absent"],
            ["xy"],
            ["words"],
            [False],
            [NO_INTS],
            context_ragged_value_types=["float32"],
            context_ragged_split_types=["int64"],
            feature_list_ragged_value_types=["string"],
            feature_list_ragged_split_types=["int32"],
            **CONTEXT,
            **LISTS,
            **COUNTS,
        ),
        [STORIES],
        BAD_STORIES,
        many(STORY),
        looped=True,
    ),
    parsing(
        "ParseSequenceExample",
        raw(
            "ParseSequenceExample",
            [],
            [NO_INTS],
            feature_list_dense_missing_assumed_empty=["xy"],
            context_sparse_keys=["ids"],
            context_dense_keys=["label"],
            feature_list_sparse_keys=["words"],
            feature_list_dense_keys=["xy"],
            Ncontext_dense=1,
            **CONTEXT,
            **LISTS,
            **COUNTS,
        ),
        [text([*STORIES, example(label=[1])])],
        BAD_STORIES[:1],
        many(STORY),
        looped=True,
    ),
    parsing(
        "ParseSingleSequenceExample",
        raw(
            "ParseSingleSequenceExample",
            [],
            ["ids"],
            ["label"],
            ["words"],
            ["xy"],
            [NO_INTS],
            "story",
            **CONTEXT,
            **LISTS,
        ),
        [text(STORY)],
        [text(example(label=[1]))],
        looped=True,
    ),
    parsing(
        "DecodeCSV",
        raw("DecodeCSV", DEFAULTS, na_value="NA"),
        [LINES, text(LINES[0]), LINES[:0]],
        [text([line]) for line in BAD_LINES],
        many(b"12,2.5,some text,-9000000000,0.123456789012", 2**16),
    ),
    record(
        "io.decode_csv",
        [
            Call(text([[b'x;"1;2.5;"']]), [[""], [0.0]], ";", False, select_cols=[1, 2]),
            Call(text(b"\n1"), [0]),
        ],
        [
            Call(text(b""), [0]),
            Call(text(b"1"), [[1, 2]]),
            Call(text(b"1"), [0], ",,"),
            Call(text(b"1"), [0], select_cols=[-1]),
        ],
        large=lambda a: None,
    ),
    record(
        "DecodeJSONExample",
        [Call(text([JSON, b"{}"]))],
        [Call(text([bad])) for bad in (b"", b'{"x": 1}')],
        large=lambda a: Call(many(JSON)),
    ),
    record(
        "DecodeProtoV2",
        [
            Call(text([[ITEM], [b""]]), **DECODED),
            Call(text(b'"\x02\x08\x01"\x02\x10\x02'), sanitize=True, **DECODED),
            Call(text([b"count: 3 moves: [1, 2] colour: BLUE"]), message_format="text", **DECODED),
            Call(text([FULL]), message_type="tensorflow.Example", field_names=["features"], output_types=["string"]),
        ],
        [
            Call(text([ITEM]), field_names=["absent"], output_types=["int32"], **SHOP),
            Call(text([ITEM]), field_names=["count"], output_types=["string"], **SHOP),
            Call(text([ITEM]), field_names=[], output_types=[], message_type="shop.Absent"),
        ],
        looped=True,
        large=lambda a: Call(many(ITEM), **DECODED),
    ),
    record(
        "EncodeProto",
        [encoded([[2, 1, 1], [0, 2, -1]])],
        [encoded([[3, 1, 1]] * 2), encoded([[1, 1]] * 2), encoded([[1, 1, 1]])],
        large=lambda a: encoded([[2, 1, 1]] * 4096, 4096),
    ),
]
