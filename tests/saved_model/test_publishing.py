"""A save that is killed, or fails, at any step leaves one whole model and the user's other files."""

import errno
import itertools
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

import thalweg as tf
from thalweg._engine.formats import file_systems, files
from thalweg.saved_model import _layout, _publishing

STEPS = [(os, name) for name in ("replace", "link", "remove", "unlink", "rmdir", "mkdir", "symlink")]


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
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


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


def publish(number, folder):
    """A save of files that only hold the number, which is much quicker than making a model."""

    def write(place):
        for name in sorted(contents(number), key=lambda name: name == "saved_model.pb"):
            files.write(files.join(place, name), b"%d" % number)

    _publishing.publish(folder, write)


def published(folder):
    whole = Path(_layout.whole_export(str(folder)))
    number = int((whole / "saved_model.pb").read_text())
    assert all(int((whole / name).read_text()) == number for name in contents(number))
    return number


def unsupported(*_):
    raise file_systems.failure(errno.EPERM)


@pytest.mark.parametrize(
    "way, stop", [*itertools.product(["links", "no links"], [killed_at, full_at]), ("new", killed_at)]
)
def test_a_save_may_stop_at_any_step(way, stop, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # a kill doesn't need it, and it is slow
    if way == "no links":
        monkeypatch.setattr(os, "symlink", unsupported)
    start, folder = tmp_path / "start", tmp_path / "model"
    if way != "new":
        publish(0, start)
    own = {"assets.extra/warmup", "assets/mine.txt", "logs/events", "saved_model.pbtxt.gz", "variables/variables.bak"}
    for name in own:
        tf.io.write_file(str(start / name), name)
    seen = []
    for step in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)
        stopped = stop(step, lambda: publish(1, folder))
        seen.append(published(folder) if way != "new" or tf.saved_model.contains_saved_model(folder) else 0)
        if way == "links":  # so TensorFlow too finds a whole model
            assert (folder / "saved_model.pb").exists()
        publish(2, folder)
        assert listing(folder) - {"assets/asset0.txt", "assets/asset1.txt"} == own | contents(2)
        assert not any(path.is_symlink() for path in folder.rglob("*")) and not (folder / _layout.PENDING).exists()
        assert all((folder / name).read_text() == name for name in own)
        if not stopped:
            break
    assert seen[0] == 0 and seen[-1] == 1 and len(seen) > 5
    assert stop is full_at or seen == sorted(seen)


def test_all_is_synced_before_the_switch_and_the_switch_after(tmp_path, monkeypatch):
    folder, events, needed, replace = tmp_path / "model", [], set(), os.replace

    def replacing(source, target):
        replace(source, target)
        if target.endswith("/current"):
            needed.update(path.stat().st_ino for path in (folder, *folder.rglob("*")) if not path.is_symlink())
            events.append(("switch", (folder / _layout.PENDING).stat().st_ino))

    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    tf.saved_model.save(version(0, tmp_path), folder)
    monkeypatch.setattr(os, "replace", replacing)
    tf.saved_model.save(version(1, tmp_path), folder)
    (switch,) = [i for i, event in enumerate(events) if isinstance(event, tuple)]
    assert needed <= set(events[:switch]) and events[switch + 1] == events[switch][1]


def test_the_folder_and_the_users_files_stay_where_they_are(tmp_path):
    """A shell may be in the folder, and a container may have it mounted."""
    tf.saved_model.save(tf.Module(), folder := tmp_path / "model")
    (folder / "saved_model.pbtxt").write_text("a dump, for reading")
    tf.saved_model.save(version(1, folder / "assets"), folder)  # that is the only copy of the asset
    before = {path: path.stat().st_ino for path in (folder, folder / "variables", folder / "saved_model.pbtxt")}
    tf.saved_model.save(version(2, tmp_path), folder)
    assert before == {path: path.stat().st_ino for path in before}
    assert (folder / "assets/asset1.txt").read_text() == "1" and found(folder) == 2


def test_files_that_would_mix_with_the_new_model_go(tmp_path):
    (words := tmp_path / "words").mkdir()
    model = version(1, tmp_path)
    model.words = tf.saved_model.Asset(words)
    for name, options in ("old", tf.saved_model.SaveOptions(save_debug_info=True)), ("new", None):
        (words / name).touch()
        tf.saved_model.save(model, folder := tmp_path / "model", options=options)
        assert listing(folder) - {options and _layout.DEBUG_FILE} == {*contents(1), f"assets/words/{name}"}
        (words / name).unlink()
        (folder / "variables/variables.data-00001-of-00002").touch()


def test_saves_into_one_folder_take_turns(tmp_path):
    models = [version(i, tmp_path) for i in range(4)]
    threads = [threading.Thread(target=tf.saved_model.save, args=(m, tmp_path / "model")) for m in models]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert listing(tmp_path / "model") == set().union(*map(contents, range(4))) and found(tmp_path / "model") in range(
        4
    )


def test_links_the_working_directory_and_urls(tmp_path, monkeypatch):
    (real := tmp_path / "real").mkdir(mode=0o750)
    (link := tmp_path / "link").symlink_to(real)
    for number, folder in enumerate([link, link, f"ram://{tmp_path.name}/model", f"ram://{tmp_path.name}/model/"]):
        tf.saved_model.save(version(number, tmp_path), folder)
        assert found(folder) == number
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o750
    assert tf.io.gfile.listdir(f"{folder}assets") == ["asset2.txt", "asset3.txt"]
    monkeypatch.chdir(real)
    tf.saved_model.save(version(5, tmp_path), ".")
    assert found(".") == 5
    with pytest.raises(tf.errors.FailedPreconditionError, match="is a file"):
        tf.saved_model.save(tf.Module(), tmp_path / "asset5.txt")


def test_a_loaded_model_can_replace_itself(tmp_path):
    tf.saved_model.save(version(7, tmp_path), tmp_path / "model")
    tf.saved_model.save(tf.saved_model.load(tmp_path / "model"), tmp_path / "model")
    assert found(tmp_path / "model") == 7


def test_a_new_asset_does_not_take_the_name_of_one_in_use(tmp_path):
    tf.saved_model.save(version(1, tmp_path), folder := tmp_path / "model")
    (tmp_path / "asset1.txt").write_text("another")
    outer = tf.Module()
    outer.file, outer.inner = tf.saved_model.Asset(tmp_path / "asset1.txt"), tf.saved_model.load(folder)
    for _ in range(2):
        tf.saved_model.save(outer, folder)
    model = tf.saved_model.load(folder)
    assert tf.io.read_file(model.file) == "another" and tf.io.read_file(model.inner.file) == "1"


def test_the_fingerprint_may_be_left_out_of_a_copy(tmp_path):
    tf.saved_model.save(version(1, tmp_path), folder := tmp_path / "model")
    (folder / "fingerprint.pb").unlink()
    assert found(folder) == 1


def test_the_way_to_replace_sealed_variables(tmp_path):
    tf.saved_model.save(model := version(1, tmp_path), folder := tmp_path / "model")
    model.value.assign(5)
    tf.train.Checkpoint(model).write(folder / "variables/variables")
    with pytest.raises(tf.errors.DataLossError, match="experimental_skip_checkpoint=True"):
        tf.saved_model.load(folder)
    model = tf.saved_model.load(folder, options=tf.saved_model.LoadOptions(experimental_skip_checkpoint=True))
    tf.train.Checkpoint(model).restore(folder)
    tf.saved_model.save(model, folder)
    assert tf.saved_model.load(folder).value == 5


@pytest.mark.parametrize("name", sorted(contents(1) - {"fingerprint.pb"}))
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
