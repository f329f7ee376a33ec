import pytest

import thalweg as tf

LINE, NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
CLEAN = "cat\t3\ncafé\t14\n".encode()


@pytest.fixture
def read(tmp_path):
    def entries(content, key=0, value=1, **options):
        path = tmp_path / "words.txt"
        path.write_bytes(content)
        source = tf.lookup.TextFileInitializer(path, tf.string, key, tf.int64, value, **options)
        return dict(zip(*(x.numpy().tolist() for x in tf.lookup.StaticHashTable(source, -1).export())))

    return entries


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.rstrip(),
        CLEAN + b"\n\r\n",
    ],
)
def test_ways_of_saving_give_one_table(read, content):
    assert read(content) == {b"cat": 3, "café".encode(): 14}
    assert read(content, LINE, NUMBER) == {b"cat\t3": 0, "café\t14".encode(): 1}


def test_entries_keep_their_spaces_and_bytes(read):
    assert read(b" \na\rb\n\xff \n", LINE, NUMBER, value_index_offset=2) == {b" ": 2, b"a\rb": 3, b"\xff ": 4}


def test_lines_past_vocab_size_are_not_read(read):
    assert read(b"a,1\n\nb", vocab_size=1, delimiter=",") == {b"a": 1}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"a\t1\n\nb\t2\n", {}, "words.txt, line 2: it is blank"),
        (b"a\t1\nb,2\n", {}, "words.txt, line 2: b'b,2' has no column 1"),
        (b"word\tid\na\t1\n", {}, "words.txt, line 1: 'id' is not a number"),
        (b"a\t1\nb\t2\na\t3\n", {}, "b'a' has one value at line 1 of .*words.txt and another at line 3"),
        (CLEAN.decode().encode("utf-16"), {}, "words.txt, line 1: .*UTF-16"),
        (CLEAN, {"vocab_size": 3}, "words.txt has only 2 lines"),
        (b"\n", {}, "words.txt' is empty"),
    ],
)
def test_faults_name_the_file_and_line(read, content, options, message):
    with pytest.raises(tf.errors.OpError, match=message):
        read(content, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(tmp_path / "absent", "string", LINE, "int64", -1), 0)
