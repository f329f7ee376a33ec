import os
import subprocess
import sys
import threading

import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

from tests.io.storage import *  # noqa: F403
from thalweg import errors
from thalweg._engine.formats import files
from thalweg._engine.formats.encoding import Malformed
from thalweg.io import gfile


class Mounted(LocalFileSystem):
    """A plug-in with real directories."""

    protocol = "mounted"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("mounted://"))


@pytest.fixture(params=["", "file://", "ram://", "memory://", "mounted://"])
def root(request, tmp_path):
    fsspec.register_implementation("mounted", Mounted)
    gfile.makedirs(path := f"{request.param}{tmp_path}/root")
    yield path
    gfile.rmtree(path)


def test_a_replacement_shows_only_when_it_is_whole(root):
    files.write(path := f"{root}/f", b"old")
    with pytest.raises(KeyError), files.replacing(path) as file:
        file.write(b"new")
        file.flush()
        assert files.read(path) == b"old"
        raise KeyError
    assert files.read(path) == b"old" and gfile.listdir(root) == ["f"]


def test_ranges(root):
    files.write(path := f"{root}/f", np.arange(10, dtype=np.uint8))
    with files.open_file(path) as file:
        assert file.read_range(7, 3).tolist() == [7, 8, 9]
        with pytest.raises(Malformed, match="truncated at 10"):
            file.read_range(7, 2**60)


def test_a_lock_keeps_out_other_threads_but_not_its_own(root):
    entered = threading.Event()

    def enter():
        with files.locked(root):
            entered.set()

    gfile.makedirs(root)
    with files.locked(root), files.locked(root):
        (other := threading.Thread(target=enter)).start()
        assert not entered.wait(0.05)
    other.join()
    assert entered.is_set()


def test_names_through_links(tmp_path):
    files.write(tmp_path / "a/b/f", b"x")
    (tmp_path / "link").symlink_to("a/b")
    assert files.read(files.absolute(tmp_path / "link/../b/f")) == b"x"
    (tmp_path / "a/relative").symlink_to("b/f")
    files.link(tmp_path / "a/relative", tmp_path / "second")
    assert files.read(tmp_path / "second") == b"x"


def test_a_link_may_be_replaced_while_it_is_followed(tmp_path, monkeypatch):
    (link := tmp_path / "link").symlink_to("f")
    (tmp_path / "f").touch()
    readlink = os.readlink
    monkeypatch.setattr(os, "readlink", lambda path: ((tmp_path / "f").replace(link), readlink(path))[1])
    assert files.resolved(link) == str(link)


def test_data_is_synced_before_its_name_and_the_name_after(tmp_path, monkeypatch):
    events, replace = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("rename"), replace(*paths)))
    files.write(path := tmp_path / "new" / "f", b"x")
    assert events == [tmp_path.stat().st_ino, path.stat().st_ino, "rename", path.parent.stat().st_ino]


def test_gfile_spares_data_that_tensorflow_loses(tmp_path):
    with gfile.GFile(path := tmp_path / "f", "wb") as file:
        file.write("é\r\n")
    with pytest.raises(errors.PermissionDeniedError, match="closed"):
        file.write("again")
    gfile.copy(path, path, overwrite=True)
    assert gfile.GFile(path, "rb").readline() == "é\r\n".encode() and gfile.GFile(path).read(1) == "é"


def test_an_archive_can_be_written(root):
    with gfile.GFile(path := f"{root}/f.npz", "wb") as file:
        np.savez(file, x=np.arange(3))
    with gfile.GFile(path, "rb") as file, np.load(file) as archive:
        assert archive["x"].tolist() == [0, 1, 2]


def test_rmtree_does_not_follow_links(tmp_path):
    files.write(kept := tmp_path / "kept" / "f", b"")
    (tmp_path / "tree").mkdir()
    for link in (tmp_path / "link", tmp_path / "tree" / "link"):
        link.symlink_to(kept.parent)
    gfile.rmtree(tmp_path / "link")
    gfile.rmtree(tmp_path / "tree")
    assert gfile.listdir(tmp_path) == ["kept"] and kept.exists()


def test_restrictions(tmp_path):
    for name in ("model/assets/words", "model2/other"):
        files.write(tmp_path / name, b"x")
    model, inside, other = (str(tmp_path / name) for name in ("model", "model/assets/words", "model2/other"))
    os.symlink(tmp_path / "model2", f"{model}/link")
    files.write(remote := f"ram://{tmp_path}/model/f", b"x")
    actions = {
        "inside": [lambda: files.read(inside), lambda: files.glob(f"{model}/assets/*")],
        "outside": [
            *(lambda f=f: f(other) for f in (files.read, files.open_file, files.exists)),
            lambda: files.read(f"{model}/../model2/other"),
            lambda: files.read(f"file://{model}/link/other"),
            lambda: files.glob(f"{model}/*/other"),
        ],
        "write": [lambda: files.write(inside, b"x"), lambda: files.open_file(inside, "ab")],
        "outside write": [lambda: files.rename(other, other), lambda: files.make_directories(f"{model}/link/new")],
        "outside remote": [lambda: files.read(remote), lambda: files.read(f"local://{other}")],
    }
    for granted in ("", "write", "outside", "remote", "outside write", "outside remote"):
        with files.restricted(files.Access((model,), **dict.fromkeys(granted.split(), True))):
            for needs, attempts in actions.items():
                for attempt in attempts:
                    if set(needs.split()) <= {"inside", *granted.split()}:
                        getattr(attempt(), "close", int)()
                    else:
                        with pytest.raises(errors.PermissionDeniedError, match="loaded model may not"):
                            attempt()
    assert files.read(other) == b"x"


def test_restrictions_nest_and_cover_a_remote_folder():
    with files.restricted(files.Access(("ram://m",))), files.restricted(files.Access((), True, True, True)):
        assert not files.exists("ram://m/assets/f")
        for name in ("ram://m2/f", "ram://m/../f", "ram://m/f::ram://f", "m/f"):
            with pytest.raises(errors.PermissionDeniedError):
                files.exists(name)


def test_local_files_need_no_fsspec_and_writers_close_at_exit(tf, tmp_path):
    program = (
        "import sys, thalweg as tf; w = tf.io.TFRecordWriter('r', 'GZIP'); w.write('a');"
        "f = tf.io.gfile.GFile('f', 'w'); f.write('b'); tf.io.gfile.glob('*'); assert 'fsspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert list(tf.compat.v1.io.tf_record_iterator(tmp_path / "r", "GZIP")) == [b"a"]
    assert (tmp_path / "f").read_text() == "b"


def test_tensorflow_1(tf, root):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        names = tf.io.match_filenames_once(f"{root}/graphs/*")
        binary = v1.train.write_graph(graph, f"{root}/graphs", "g.pb", as_text=False)
        assert v1.GraphDef.FromString(v1.gfile.Open(binary, "rb").read()) == graph.as_graph_def()
        session.run(v1.local_variables_initializer())
        text = tf.io.write_graph(graph.as_graph_def(), f"{root}/graphs", "g.pbtxt")
        assert session.run(names).tolist() == [binary.encode()] and 'op: "MatchingFiles"' in gfile.GFile(text).read()
    v1.gfile.Rename(oldname=text, newname=binary, overwrite=True)
    assert list(v1.gfile.Walk(f"{root}/graphs", in_order=False)) == [(f"{root}/graphs", [], ["g.pb"])]


def test_a_backslash_in_a_windows_pattern_is_a_separator(tf, tmp_path, monkeypatch):
    (tmp_path / "data/part").mkdir(parents=True)
    (tmp_path / "data/part/a.rec").touch()
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        found = tf.io.gfile.glob([r"data\*\*.rec", "file://data/part/?.rec"])
    assert found == [r"data\part\a.rec", r"file://data\part\a.rec"]
