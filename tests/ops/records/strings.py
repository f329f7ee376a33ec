import gzip
import zlib

import cramjam
import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.selection import ints

ODD = [b"", b" ", b" two  words\t", b"MiXed, Case;", "Àé ΣΑΣ ß 😀".encode(), b"nul\0", b"a,b,,c,"]
MALFORMED = [b"\xe2\x82a\xed\xa0\x80", b"\xc0\x80\xf4\x90\x01", b"\xef\xbf\xbd\xe0\x80\xf0\x8f\xf0\x9f", b""]
UTF8 = {"input_encoding": "UTF-8"}
PLAIN_GRAMS = {"separator": " ", "left_pad": "<", "right_pad": ">", "preserve_short_sequences": False}


def text(items):
    return np.array(items, object)


def sentences(count=70):
    """More than the few that are left to Python, and some longer than a vector."""
    return text([b"Word %d of the text%s" % (i, b", and more" * (i % 4)) for i in range(count)])


def every_length():
    random = np.random.default_rng(0)
    return text([random.bytes(size) for size in range(300)])


def record(name, samples, bad=(), dtypes=("string",), looped=False, **options):
    """Most of these ops take one dtype, and none has a gradient."""
    calls = samples if callable(samples) else lambda a: samples
    return Record(name, calls, dtypes, bad=lambda a: bad, differentiable=False, looped=looped, **options)


def on_ragged(name):
    """Calls a function on a ragged tensor that is made from its first two arguments."""

    def call(tf, values, splits, *args, **kwargs):
        return getattr(tf.strings, name)(tf.RaggedTensor.from_row_splits(values, splits), *args, **kwargs)

    return call


def of_known_rank(name, rank):
    """These functions can't be traced at an unknown rank."""
    return lambda tf, x, *args, **kw: getattr(tf.strings, name)(tf.ensure_shape(x, [None] * rank), *args, **kw)


def many(call):
    """A large call for ops whose second operand says where the rows of the first are."""
    values, kwargs = call.arrays[0], call.filled(call.arrays)[1]
    return lambda a: Call(np.resize(values, 2**18), np.arange(0, 2**18 + 1, 16), **kwargs)


GRAMS = Call(text(ODD), np.array([0, 4, 4, 5, 7]), ngram_widths=[2, 3], pad_width=-1, **PLAIN_GRAMS)
ENCODE = Call(ints([97, 0xE9, 0x20AC, 0x1F600, 0xD800, -1, 0]), np.array([0, 2, 2, 7]), output_encoding="UTF-8")

RECORDS = [
    record(
        "StringLength",
        [Call(sentences()), Call(text(ODD)), Call(text(ODD + MALFORMED), unit="UTF8_CHAR"), Call(text(b"abc"))],
        [Call(text(ODD), unit="WORD")],
    ),
    *(
        record(
            name, [Call(text(ODD)), Call(text(ODD[:5] + MALFORMED), encoding="utf-8")], [Call(text(ODD), encoding="x")]
        )
        for name in ("StringLower", "StringUpper")
    ),
    record("StringStrip", [Call(text([*ODD, b"\v\f a\x1c\x85 "])), Call(text([[], []]))]),
    record(
        "Substr",
        [
            Call(sentences(), ints(2), ints(20)),
            Call(text(b"abc"), np.array([-3, 1, 3, -1]), np.array([-1, 2**62, 1, 0])),
            Call(text([[b"abc"], ["é😀a".encode()]]), ints([1, -2, 3]), ints([1, 9, -1]), unit="UTF8_CHAR"),
        ],
        [Call(text([b"ab"]), 3, 1), Call(text([b"ab"]), -3, 1), Call(text([b"ab"]), ints([0, 1]), 1)],
        looped=True,
    ),
    record(
        "StringToNumber",
        [
            Call(text([b"0.25", b"-17", b"3.14159"])),
            Call(text([b"1.5", b" -2e3\n", b".5", b"1e999", b"nan", b"1.00000005960464477539062500001"])),
            Call(text([b"0x1.8p1", b"-Infinity", b"nan(1)", b"0.1"]), out_type="float64"),
            Call(text([[b"+1", b"010", b"-2147483648"]]), out_type="int32"),
            Call(text(b"18446744073709551615"), out_type="uint64"),
        ],
        [
            *(Call(text([b"1", bad])) for bad in (b"", b"1_0", b"1f", b"1\0")),
            *(Call(text([bad]), out_type="int32") for bad in (b"1.0", b"2147483648")),
            Call(text([b"-1"]), out_type="uint32"),
        ],
    ),
    record(
        "AsString",
        lambda a: [Call(a(35)), Call(a(2, 2), width=12, fill="0"), Call(a(3), width=12, fill="+")],
        [Call(ints([1]), precision=2), Call(ints([1]), fill="x"), Call(np.ones(1), scientific=True, shortest=True)],
        ("float32", "bfloat16", "int64", "uint8", "bool", "complex64", "string"),
        edges=lambda a: [
            Call(a.of([np.nan, -np.nan, -np.inf, np.inf, -0.0, 1e20, 1e-7]), **options)
            for options in (
                {"shortest": True, "fill": " "},
                {"scientific": True, "width": 15, "fill": "0"},
                {"precision": 0, "width": 6, "fill": "-"},
            )
        ],
    ),
    *(
        record(
            name,
            [Call(sentences(), num_buckets=1000, **key), Call(every_length(), num_buckets=2**63 - 1, **key)],
            [Call(text(ODD), num_buckets=0, **key)],
        )
        for name, key in (
            ("StringToHashBucket", {}),
            ("StringToHashBucketFast", {}),
            ("StringToHashBucketStrong", {"key": [123456789, -7]}),
        )
    ),
    record(
        "Fingerprint",
        lambda a: [Call(a(*shape), "farmhash64") for shape in ((5, 3, 7), (4,), (0, 2))],
        [Call(ints(1), "farmhash64"), Call(ints([1]), "md5")],
        ("float32", "bool", "string"),
        looped=True,
    ),
    record(
        "StringJoin",
        [Call([text(ODD), text(b"-"), text(ODD[::-1])], separator=", "), Call([text(b"a"), text(b"b")])],
        [Call([text([b"a"]), text([b"b", b"c"])])],
        looped=True,
    ),
    record("strings.join", [Call([text(ODD), "!"], "é"), Call([])], looped=True, large=lambda a: None),
    record(
        "ReduceJoin",
        lambda a: [
            Call(a(5, 8), 1, separator=" "),
            Call(a(2, 3, 4), ints([0, -1]), keep_dims=True, separator="-"),
            Call(a(2, 0), 1),
            Call(a(2), ints([])),
        ],
        [Call(text([ODD]), [0, 0])],
        looped=True,
    ),
    record("strings.reduce_join", lambda a: [Call(a(3, 2, 2), separator="+"), Call(a())], looped=True),
    record(
        "UnsortedSegmentJoin",
        lambda a: [
            Call(a(100), np.arange(100) * 7 % 67, 70, separator=", "),
            Call(a(2, 2, 3), ints([[1, 0], [1, 1]]), ints(3)),
        ],
        [Call(text(ODD), ints([0]), 1), Call(text([b"a"]), ints([1]), 1), Call(text([b"a"]), ints([-1]), 1)],
        looped=True,
    ),
    record("strings.format", lambda a: [Call("{} and {}", (a(9), 2)), Call("é%", a(2, 2), "%")], looped=True),
    record(
        "StringSplit",
        [
            Call(sentences(), " "),
            Call(text(ODD), ",; ", skip_empty=False),
            Call(text(ODD), ""),
            Call(text([]), ","),
        ],
        [Call(text([ODD]), " "), Call(text(ODD), [" ", ","])],
        looped=True,
    ),
    record(
        "StringSplitV2",
        [
            Call(sentences(), ""),
            Call(text(ODD), ",,"),
            *(Call(text(ODD), sep, maxsplit=most) for sep, most in (("", 1), (",", 2), ("", 0))),
        ],
        [Call(text(b"a"), " ")],
        looped=True,
    ),
    *(
        record(
            f"strings.{name}",
            [Call(operand, *args)],
            function=of_known_rank(name, operand.ndim),
            looped=True,
            large=None if operand.ndim else lambda a: None,
        )
        for name, operand, args in (
            ("split", sentences(), ()),
            ("split", text(ODD[3]), (",",)),
            ("split", text(ODD[:6]).reshape(1, 2, 3), (None, 1)),
            ("bytes_split", text(ODD), ()),
            ("unicode_decode", text(ODD[:6]).reshape(3, 2), ("UTF-8",)),
            ("unicode_decode_with_offsets", text(ODD[4]), ("UTF-8",)),
            ("unicode_split", text(ODD + MALFORMED), ("UTF-8", "ignore")),
            ("unicode_split_with_offsets", text(ODD + MALFORMED), ("UTF-8",)),
            ("unicode_encode", ints([[97, 0x1F600], [-1, 98]]), ("UTF-16-BE",)),
            ("ngrams", text(ODD[:6]).reshape(2, 3), ([1, 2], "|", ("<", ">"))),
            ("ngrams", text(ODD), (9, " ", "_", 1, True)),
        )
    ),
    *(
        record(
            f"strings.{name}",
            [Call(values, np.array([0, 3, 3, 7]), *args)],
            function=lambda tf, x, *rest, name=name: on_ragged(name)(tf, tf.ensure_shape(x, [None]), *rest),
            looped=True,
            large=lambda a: None,
        )
        for name, values, args in (
            ("split", text(ODD), ()),
            ("unicode_split", text(ODD), ("UTF-8",)),
            ("unicode_encode", ENCODE.arrays[0], ("UTF-8",)),
            ("ngrams", text(ODD), (2,)),
        )
    ),
    record(
        "StringNGrams",
        [
            GRAMS,
            Call(text(ODD), ints([0, 1, 1, 7]), ngram_widths=[5, 1], pad_width=2, **PLAIN_GRAMS),
            Call(
                text(ODD),
                ints([0, 1, 1, 7]),
                ngram_widths=[6],
                pad_width=1,
                **PLAIN_GRAMS | {"preserve_short_sequences": True},
            ),
            Call(text([]), ints([0, 0]), ngram_widths=[2], pad_width=-1, **PLAIN_GRAMS),
        ],
        [
            Call(text(ODD), ints(splits), ngram_widths=[width], pad_width=0, **PLAIN_GRAMS)
            for splits, width in (([0, 6], 2), ([0, 5, 3, 7], 2), ([0, 7], 0))
        ],
        looped=True,
        large=many(GRAMS),
    ),
    record(
        "StaticRegexReplace",
        [
            Call(text(ODD + MALFORMED), pattern=pattern, rewrite=rewrite, replace_global=everywhere)
            for pattern, rewrite, everywhere in (
                (r"[!,;\[\]]", "", True),
                (r"\s+", "_", False),
                ("[^a-z]", "", True),
                (r"\,", "é", True),
                ("o*", "-", True),
                (r"(x)?(\pL)\b", r"[\2\1\0\\]", True),
                ("^.", "", True),
            )
        ],
        [Call(text(ODD), pattern="(", rewrite="")],
    ),
    record(
        "RegexReplace",
        [Call(text(ODD), text(b"[a-c]"), text(b"#")), Call(text(ODD), r"\w+", r"<\0>", replace_global=False)],
        [Call(text(ODD), ["a"], "b"), Call(text(ODD), r"(a)\1", "")],
        looped=True,
    ),
    record(
        "StaticRegexFullMatch",
        [Call(text(ODD + MALFORMED), pattern=pattern) for pattern in (".*s.*", r"[\pL ]*.")],
        [Call(text(ODD), pattern="[")],
    ),
    record("RegexFullMatch", [Call(text(ODD), text(b"(?i)mix.*|"))], [Call(text(ODD), "*")], looped=True),
    record(
        "UnicodeDecode",
        [
            Call(text(ODD), **UTF8),
            Call(text([MALFORMED]), **UTF8, replacement_char=63, replace_control_characters=True, Tsplits="int32"),
            *(Call(text(item), input_encoding="UTF-16") for item in (b"\0a\0b", b"\xff\xfea\0")),
            Call(text(b"a\xff"), input_encoding="US-ASCII"),
        ],
        [
            Call(text(MALFORMED), **UTF8, errors="strict"),
            Call(text(ODD), input_encoding="nope"),
            Call(text(ODD), **UTF8, replacement_char=0x110000),
        ],
        looped=True,
    ),
    record(
        "UnicodeDecodeWithOffsets",
        [
            Call(text(ODD + MALFORMED), **UTF8),
            Call(text(MALFORMED), **UTF8, errors="ignore"),
            Call(text(["aあb".encode("sjis"), b""]), input_encoding="Shift_JIS"),
            Call(text([b"\xd8\0\0a\xd8\x3d\xde\0b"]), input_encoding="UTF-16-BE"),
        ],
        looped=True,
    ),
    record(
        "UnicodeEncode",
        [
            ENCODE,
            Call(*ENCODE.arrays, output_encoding="UTF-16-BE", replacement_char=63),
            Call(*ENCODE.arrays, output_encoding="UTF-32-BE", errors="ignore"),
        ],
        [
            Call(*ENCODE.arrays, output_encoding="UTF-8", errors="strict"),
            Call(ints([97]), ints([0, 2]), output_encoding="UTF-8"),
        ],
        looped=True,
        large=many(ENCODE),
    ),
    record(
        "UnicodeTranscode",
        [
            Call(text(ODD + MALFORMED), **UTF8, output_encoding="UTF-16-BE"),
            Call(text([[b"caf\xe9"]]), input_encoding="ISO-8859-1", output_encoding="UTF-8"),
        ],
    ),
    record("UnicodeScript", [Call(ints([97, 0x20, 0x300, 0x3B1, 0x4E2D, 0x378, 0xD800, 0xE000, -1, 0x110000]))]),
    record(
        "DecodeRaw",
        [
            *(
                Call(text([bytes(range(16)), bytes(range(32, 48))]), out_type=dtype, little_endian=little)
                for dtype, little in (("float32", True), ("int16", False), ("complex64", False), ("bfloat16", True))
            ),
            Call(text(b"\0\1"), out_type="bool"),
            Call(text([b"", b""]), out_type="int64"),
        ],
        [Call(text([b"ab", b"c"]), out_type="uint8"), Call(text([b"abc"]), out_type="int16")],
        looped=True,
    ),
    record(
        "DecodePaddedRaw",
        [Call(text(ODD), 8, out_type="uint8"), Call(text([ODD]), ints(4), out_type="int16", little_endian=False)],
        [Call(text(ODD), width, out_type="int16") for width in (0, 3)],
        looped=True,
    ),
    record("EncodeBase64", [Call(every_length()[:20]), Call(text(ODD), pad=True), Call(text([]))]),
    record(
        "DecodeBase64",
        [Call(text([b"YWJjZGVmZ2g", b"YQ==", b"YWI=", b"YR", b"", b"-_-_"]))],
        [Call(text([bad])) for bad in (b"YQ=", b"Y", b"+/+/", b"YQ==YQ==", b"====", b"YWJj\n")],
    ),
    record(
        "DecodeCompressed",
        [
            Call(text([zlib.compress(item * 9) for item in ODD]), compression_type="ZLIB"),
            Call(text([gzip.compress(b"abc") * 2, b""]), compression_type="GZIP"),
            Call(text([bytes(cramjam.zstd.compress(b"abc" * 99))]), compression_type="ZSTD"),
            Call(text(ODD)),
        ],
        [Call(text(ODD), compression_type="LZMA")],
    ),
]
