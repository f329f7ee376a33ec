"""What every file system must do. Modules that import these tests supply `root`, an empty directory."""

import numpy as np
import pytest


def put(tf, path, contents=b""):
    tf.io.write_file(path, contents)
    return path


def test_text_is_written_appended_and_read(tf, root):
    with tf.io.gfile.GFile(path := f"{root}/é f.txt", "w") as file:
        file.write("één\r\n")
        assert file.tell() == 7
    with tf.io.gfile.GFile(path, "a") as file:
        file.write(b"two\nthree")
    with tf.io.gfile.GFile(path) as file:
        assert (file.name, file.mode, file.size()) == (path, "r", 16)
        assert file.readline() == "één\n" and file.tell() == 7
        assert list(file) == ["two\n", "three"] and file.read() == ""
        file.seek(-5, 2)
        assert file.read(2) == "th"
        file.seek(1, 1)
        assert file.read(100) == "ee"
    assert file.closed


def test_readers_have_their_own_positions(tf, root):
    path = put(tf, f"{root}/f", b"0123456789")
    first, second = tf.io.gfile.GFile(path, "rb"), tf.io.gfile.GFile(path, "rb")
    assert [first.read(3), second.read(2), first.read(3)] == [b"012", b"01", b"345"]


def test_other_libraries_take_a_gfile(tf, root):
    with tf.io.gfile.GFile(path := f"{root}/f", "wb") as file:
        np.save(file, np.arange(5))
        np.save(file, np.ones(1))
    with tf.io.gfile.GFile(path, "rb") as file:
        assert np.load(file).tolist() == [0, 1, 2, 3, 4] and np.load(file).tolist() == [1]


def test_closing_makes_an_empty_file(tf, root):
    tf.io.gfile.GFile(path := f"{root}/f", "w").close()
    assert tf.io.gfile.stat(path).length == 0 and tf.io.read_file(path) == b""


def test_directories(tf, root):
    gfile = tf.io.gfile
    for _ in range(2):
        gfile.makedirs(f"{root}/a/empty")
        gfile.mkdir(f"{root}/b")
    path = put(tf, f"{root}/a/f", b"abc")
    assert gfile.isdir(f"{root}/a/empty/") and not gfile.isdir(path) and not gfile.exists(f"{root}/a/emp")
    assert sorted(gfile.listdir(f"{root}/a/")) == ["empty", "f"] and gfile.listdir(f"{root}/b") == []
    status = gfile.stat(path)
    assert (status.length, status.is_directory) == (3, False) and status.mtime_nsec > 10**18
    assert list(gfile.walk(f"{root}/a", topdown=False)) == [
        (f"{root}/a/empty", [], []),
        (f"{root}/a", ["empty"], ["f"]),
    ]
    gfile.remove(path)
    assert gfile.listdir(f"{root}/a") == ["empty"]
    gfile.rmtree(f"{root}/a")
    assert gfile.listdir(root) == ["b"]


def test_copying_and_renaming(tf, root, tmp_path):
    gfile, one, two = tf.io.gfile, put(tf, f"{root}/d/[1]*", b"1"), put(tf, f"{root}/d/1x", b"2")
    for move in (gfile.copy, gfile.rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            move(one, two)
    gfile.copy(two, tmp_path / "local")
    gfile.rename(one, two, overwrite=True)
    gfile.copy(tmp_path / "local", f"{root}/d/back")
    gfile.makedirs(f"{root}/d/empty")
    gfile.rename(f"{root}/d", f"{root}/e")
    assert gfile.listdir(root) == ["e"] and sorted(gfile.listdir(f"{root}/e")) == ["1x", "back", "empty"]
    assert [tf.io.read_file(f"{root}/e/{name}") for name in ("1x", "back")] == [b"1", b"2"]


def test_patterns(tf, root):
    for name in ("a/x1", "a/x2", "a/.y", "a/z*", "b/x1", "c"):
        put(tf, f"{root}/{name}")
    for pattern, names in {
        "*": "a b c",
        "a/*": "a/.y a/x1 a/x2 a/z*",
        "*/x1": "a/x1 b/x1",
        "**/x?": "a/x1 a/x2 b/x1",
        "a/x[^1]": "a/x2",
        "[!a]/x[0-5]": "b/x1",
        "a/?\\*": "a/z*",
        "c": "c",
        "none/*": "",
        "c/*": "",
    }.items():
        assert sorted(tf.io.gfile.glob(f"{root}/{pattern}")) == [f"{root}/{name}" for name in names.split()], pattern
    found = tf.function(tf.io.matching_files)(tf.constant([f"{root}/c", f"{root}/b/*"]))
    assert found.numpy().tolist() == [f"{root}/b/x1".encode(), f"{root}/c".encode()]


def test_exception_classes(tf, root):
    gfile, missing, path = tf.io.gfile, f"{root}/missing", put(tf, f"{root}/d/f", b"abc")
    for kind, actions in {
        tf.errors.NotFoundError: [
            *(lambda f=f: f(missing) for f in (gfile.stat, gfile.listdir, gfile.remove, gfile.rmtree, tf.io.read_file)),
            lambda: gfile.listdir(path),
            lambda: gfile.copy(missing, f"{root}/new"),
            lambda: gfile.rename(missing, f"{root}/new"),
            gfile.GFile(missing).read,
        ],
        tf.errors.FailedPreconditionError: [
            lambda: gfile.remove(f"{root}/d"),
            lambda: gfile.makedirs(path),
            lambda: gfile.rename(path, f"{root}/d", overwrite=True),
            lambda: gfile.copy(path, f"{root}/d", overwrite=True),
            gfile.GFile(f"{root}/d").read,
        ],
        tf.errors.PermissionDeniedError: [lambda: gfile.GFile(path).write("x"), gfile.GFile(path, "a").read],
        tf.errors.InvalidArgumentError: [lambda: gfile.GFile(path, "x"), lambda: gfile.GFile(path).seek(0, 3)],
        tf.errors.OutOfRangeError: [lambda: gfile.GFile(path).seek(4)],
    }.items():
        for action in actions:
            with pytest.raises(kind):
                action()
    assert list(gfile.walk(missing)) == [] and gfile.listdir(root) == ["d"] and tf.io.read_file(path) == b"abc"


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_come_back(tf, root, compression):
    random = np.random.default_rng(0)
    records = [random.bytes(size) for size in (0, *random.integers(0, 200, 4000), 600_000, 0, 3)]
    with tf.io.TFRecordWriter(path := f"{root}/records", compression) as writer:
        for record in records:
            writer.write(record)
    assert list(tf.compat.v1.io.tf_record_iterator(path, compression)) == records
    tf.io.write_file(path, tf.io.read_file(path).numpy()[:-100])
    with pytest.raises(tf.errors.DataLossError):
        list(tf.compat.v1.io.tf_record_iterator(path, compression))
