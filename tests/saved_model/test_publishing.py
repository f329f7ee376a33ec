"""A save that is killed, or fails, at any step leaves one whole model and the user's other files."""

import errno
import itertools
import os
import shutil
import signal
import threading

import pytest

import thalweg as tf
from thalweg._engine.formats import file_systems
from thalweg.saved_model import _checksums

STEPS = [(os, name) for name in ("replace", "link", "remove", "unlink", "rmdir", "mkdir")]
STEPS.append((file_systems.Local, "exchange"))


def version(number, scratch):
    """A model in which the graph, the variable and the asset all tell the number."""
    (path := scratch / f"asset{number}.txt").write_text(str(number))
    m = tf.Module()
    m.value, m.file = tf.Variable(number), tf.saved_model.Asset(path)
    m.f = tf.function(lambda: (tf.constant(number), m.value + 0), input_signature=[])
    return m


def found(folder):
    m = tf.saved_model.load(folder)
    (number,) = {*map(int, m.f()), int(tf.io.read_file(m.file).numpy())}
    return number


def contents(number):
    data = "variables/variables.data-00000-of-00001"
    return {"saved_model.pb", "fingerprint.pb", "variables/variables.index", data, f"assets/asset{number}.txt"}


def listing(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def at_step(patch, step, act, *more):
    """Makes `act` happen before one of the calls that change files. Returns a list that then has an item."""
    count, happened = itertools.count(), []

    def counted(function):
        def call(*args, **kwargs):
            if next(count) == step:
                happened.append(step)
                act()
            return function(*args, **kwargs)

        return call

    for owner, name in (*STEPS, *more):
        patch.setattr(owner, name, counted(getattr(owner, name)))
    return happened


def killed_at(step, save):
    if not (child := os.fork()):
        try:
            at_step(pytest.MonkeyPatch(), step, lambda: os.kill(os.getpid(), signal.SIGKILL))
            save()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def full_at(step, save):
    def fail():
        raise file_systems.failure(errno.ENOSPC)

    with pytest.MonkeyPatch.context() as patch:
        happened = at_step(patch, step, fail, (os, "fsync"))
        try:
            save()
        except tf.errors.OpError:
            assert happened
    return bool(happened)


def cannot_swap(*_):
    raise file_systems.failure(errno.EINVAL)


@pytest.mark.parametrize(
    "way, stop",
    [("swap", killed_at), ("inside", killed_at), ("new", killed_at), ("swap", full_at), ("no swap", full_at)],
)
def test_a_save_may_stop_at_any_step(way, stop, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # a kill doesn't need it, and it is slow
    if way == "no swap":
        monkeypatch.setattr(file_systems.Local, "exchange", cannot_swap)
    models, start, parent = [version(i, tmp_path) for i in range(3)], tmp_path / "start", tmp_path / "models"
    folder, own = parent / "model", set()
    start.mkdir()
    if way != "new":
        tf.saved_model.save(models[0], start / "model")
        own = {"assets.extra/warmup", "assets/mine.txt", "notes.txt", *["logs/events"] * (way == "inside")}
        for name in own:
            tf.io.write_file(str(start / "model" / name), name)
    seen = []
    for step in itertools.count():
        shutil.rmtree(parent, ignore_errors=True)
        shutil.copytree(start, parent)
        stopped = stop(step, lambda: tf.saved_model.save(models[1], folder))
        seen.append(found(folder) if folder.exists() else 0)
        assert all((folder / name).read_text() == name for name in own)
        if way == "swap":  # so TensorFlow too finds a whole model
            assert listing(folder) == own | contents(seen[-1])
        tf.saved_model.save(models[2], folder)
        assert listing(parent) == {f"model/{name}" for name in own | contents(2)}
        assert os.listdir(parent) == ["model"] and not (folder / _checksums.PENDING).exists()
        if not stopped:
            break
    assert seen[0] == 0 and seen[-1] == 1 and len(seen) > 5
    assert stop is full_at or seen == sorted(seen)


def test_the_new_export_is_synced_before_it_appears_and_its_name_after(tmp_path, monkeypatch):
    folder, events = tmp_path / "model", []
    tf.saved_model.save(version(0, tmp_path), folder)
    exchange = file_systems.Local.exchange
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(file_systems.Local, "exchange", lambda *args: (exchange(*args), events.append("swap")))
    tf.saved_model.save(version(1, tmp_path), folder)
    swap = events.index("swap")
    assert {path.stat().st_ino for path in (folder, *folder.rglob("*"))} <= set(events[:swap])
    assert tmp_path.stat().st_ino in events[swap:]


def test_saves_into_one_folder_take_turns(tmp_path):
    models = [version(i, tmp_path) for i in range(4)]
    threads = [threading.Thread(target=tf.saved_model.save, args=(m, tmp_path / "model")) for m in models]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert listing(tmp_path / "model") == contents(found(tmp_path / "model"))


def test_links_the_working_directory_and_urls(tmp_path, monkeypatch):
    (real := tmp_path / "real").mkdir(mode=0o750)
    (link := tmp_path / "link").symlink_to(real)
    for number, folder in enumerate([link, link, f"ram://{tmp_path.name}/model", f"ram://{tmp_path.name}/model/"]):
        tf.saved_model.save(version(number, tmp_path), folder)
        assert found(folder) == number
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o750
    assert tf.io.gfile.listdir(f"{folder}assets") == ["asset3.txt"]
    monkeypatch.chdir(real)
    tf.saved_model.save(version(5, tmp_path), ".")
    assert found(".") == 5
    with pytest.raises(tf.errors.FailedPreconditionError, match="is a file"):
        tf.saved_model.save(tf.Module(), tmp_path / "asset5.txt")


def test_a_loaded_model_can_replace_itself(tmp_path):
    tf.saved_model.save(version(7, tmp_path), tmp_path / "model")
    tf.saved_model.save(tf.saved_model.load(tmp_path / "model"), tmp_path / "model")
    assert found(tmp_path / "model") == 7


@pytest.mark.parametrize("name", sorted(contents(1)))
def test_damage_to_any_file_is_found(name, tmp_path):
    tf.saved_model.save(version(1, tmp_path), folder := tmp_path / "model")
    good = (path := folder / name).read_bytes()
    for damaged in (good[:-1], good + b"\0", good[:-1] + bytes([good[-1] ^ 1])):
        path.write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError, match=f"{path.name}.*offset|offset.*{path.name}"):
            tf.saved_model.load(folder)


def test_no_damage_to_the_seal_changes_the_model_or_is_an_internal_error(tmp_path):
    tf.saved_model.save(version(1, tmp_path), folder := tmp_path / "model")
    good = (path := folder / "saved_model.pb").read_bytes()
    for place in range(40):
        for damaged in (good[:place], good[:place] + bytes([good[place] ^ 1 << place % 8]) + good[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert found(folder) == 1
            except (tf.errors.DataLossError, OSError):
                continue
