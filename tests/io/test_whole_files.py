import errno
import os

import pytest

import thalweg as tf


def test_writes_and_reads_keep_their_order(tmp_path):
    @tf.function
    def twice(path):
        tf.io.write_file(path, b"\0one\0")
        first = tf.io.read_file(path)
        tf.io.write_file(path, "")
        return first, tf.io.read_file(path)

    for _ in range(2):
        assert [x.numpy() for x in twice(f"file://{tmp_path}/new/folder/file")] == [b"\0one\0", b""]


def test_replacing_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    tf.io.write_file(str(link), "new")
    assert link.is_symlink() and target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    (path := tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="No space"):
        tf.io.write_file(str(path), "new")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("read", [tf.io.read_file, tf.function(tf.io.read_file)])
def test_exception_classes(read, tmp_path):
    for name, kind in (
        (f"{tmp_path}/missing", tf.errors.NotFoundError),
        (str(tmp_path), tf.errors.FailedPreconditionError),
        ("unheard-of://file", tf.errors.UnimplementedError),
    ):
        with pytest.raises(kind, match=name):
            read(name)
