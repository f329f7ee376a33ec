import zlib

import cramjam
import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.ops import decoding, regex
from thalweg._engine.routines import hashing

v1 = tf.compat.v1


def random_strings(alphabet, count=400, longest=9):
    random = np.random.default_rng(0)
    return [b"".join(random.choice(np.array(alphabet, object), random.integers(longest))) for _ in range(count)]


def test_siphash_gives_the_value_in_its_paper():
    key = np.frombuffer(bytes(range(16)), "<u8").tolist()
    assert hashing.hashes(np.array([bytes(range(15))], object), hashing.siphash24, key) == 0xA129CA6149BE45E5


def test_utf8_is_decoded_as_python_does():
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5"
    strings = random_strings([bytes([byte]) for byte in edges], 4000)
    expected = [list(map(ord, text.decode(errors="replace"))) for text in strings]
    assert tf.strings.unicode_decode(strings, "UTF-8").to_list() == expected


def test_substrings_of_characters():
    strings = [b"ab" + text for text in random_strings([c.encode() for c in "aé€😀"], longest=30)]
    expected = [text.decode()[1:21].encode() for text in strings]
    assert tf.strings.substr(strings, 1, 20, "UTF8_CHAR").numpy().tolist() == expected


@pytest.mark.parametrize("rewrite", [b"", b"<>"])
@pytest.mark.parametrize("everywhere", [True, False])
def test_simple_patterns_agree_with_re2(rewrite, everywhere):
    strings = random_strings([b"a", b"b", b" ", b"]", b"^", b".", b"-", b"\n", b"\v", "é".encode(), b"\xff"])
    patterns = (
        r"ab a\. é [ab] [^a] [^a]+ [a-c\]]+ []a] [^]a] [^]] [é] [\pL] [\x{e9}] [\351] \s+ \S \W [[:punct:]] [\^-]"
    )
    for pattern in map(str.encode, patterns.split()):
        expected = [regex._replace(regex.compiled(pattern), [rewrite], everywhere, text) for text in strings]
        assert tf.strings.regex_replace(strings, pattern, rewrite, everywhere).numpy().tolist() == expected, pattern


@pytest.mark.parametrize("rewrite", [r"\2", r"\n", "\\"])
def test_a_bad_rewrite_is_refused(rewrite):
    with pytest.raises(tf.errors.InvalidArgumentError, match="rewrite has"):
        tf.strings.regex_replace("abc", "(b)", rewrite)


def test_expansion_is_limited_over_a_whole_call(monkeypatch):
    monkeypatch.setattr(decoding, "MOST_EXPANDED", 1000)
    packed = zlib.compress(bytes(600))
    assert tf.io.decode_compressed(packed, "ZLIB").numpy() == bytes(600)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="1000 bytes"):
        tf.io.decode_compressed([packed, packed], "ZLIB")


@pytest.mark.parametrize("data", [zlib.compress(b"some text" * 9)[:-3], b"not compressed"])
def test_damaged_data_is_refused(data):
    with pytest.raises(tf.errors.DataLossError):
        tf.io.decode_compressed(data, "ZLIB")


def test_zstd_grows_its_buffer_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(decoding, "MOST_EXPANDED", 10**6)
    packed = bytes(cramjam.zstd.compress(bytes(500_000)))
    assert tf.io.decode_compressed(packed * 2, "ZSTD").numpy() == bytes(10**6)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="1000000 bytes"):
        tf.io.decode_compressed([packed] * 3, "ZSTD")
    with pytest.raises(tf.errors.InvalidArgumentError, match="not valid ZSTD"):
        tf.io.decode_compressed(packed[:-2], "ZSTD")


def test_version_1_gives_sparse_results():
    for pieces in (v1.string_split(["a,b", ";c"], ",;"), v1.strings.split(["a b", " c"])):
        assert pieces.indices.numpy().tolist() == [[0, 0], [0, 1], [1, 0]]
        assert pieces.values.numpy().tolist() == [b"a", b"b", b"c"]
    assert v1.string_split(["a b", ""], result_type="RaggedTensor").to_list() == [[b"a", b"b"], []]
    assert v1.strings.split(source="a b", result_type="RaggedTensor").to_list() == [[b"a", b"b"]]
