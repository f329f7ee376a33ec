"""Puts an export in its folder, so that a crash at any moment leaves the old export or the new one, whole.

On a local disk the export is built in a hidden folder beside its own, which gets hard links to the user's other files,
and the two are swapped in one step. Where that can't be done, as in an object store, it is built in the subfolder
`PENDING`. Taking the old graph file away then commits it: until the new one is in place, TensorFlow finds no model
there, and `load` uses the subfolder. Both hiding places have fixed names, so the next save clears what a crash left.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

from thalweg._engine.base import errors
from thalweg._engine.formats import files
from thalweg._engine.formats.encoding import Malformed
from thalweg.saved_model import _checksums
from thalweg.saved_model._checksums import GRAPH_FILE, PENDING

_REPLACED = "replaced.pb"  # in PENDING: the old graph file, whose list of assets outlasts a crash
_FIXED = (GRAPH_FILE, "saved_model.pbtxt", "fingerprint.pb", "debug/saved_model_debug_info.pb")
_SUBFOLDERS = frozenset({"assets", "assets.extra", "debug", "variables"})


def paths_under(folder: str, prefix: str = "") -> Iterator[str]:
    """The files in a folder and its subfolders, spelled with slashes."""
    for name, is_directory in files.list_directory(folder).items():
        yield from paths_under(files.join(folder, name), f"{prefix}{name}/") if is_directory else [prefix + name]


def _owned(folder: str, graph_file: str) -> set[str]:
    """The paths in a folder that belong to the export in it, and not to the user."""
    owned = set(_FIXED)
    if files.is_directory(variables := files.join(folder, "variables")):
        owned.update(f"variables/{name}" for name in files.list_directory(variables) if name.startswith("variables."))
    with contextlib.suppress(errors.NotFoundError, Malformed):
        listed = [name.split("/") for name in _checksums.listed_files(files.read(graph_file))]
        owned.update(f"assets/{parts[1]}" for parts in listed if parts[0] == "assets" and parts[1:])  # some are folders
    return owned


def _discard(path: str) -> None:
    if files.exists(path):
        files.remove_tree(path)


def _discard_pending(folder: str) -> None:
    _discard(files.join(folder, PENDING, GRAPH_FILE))  # first, so that a part never passes for the whole
    _discard(files.join(folder, PENDING))


@contextlib.contextmanager
def _clearing(clear: Callable[[], None]) -> Iterator[None]:
    """Clears a hiding place before the block, and again if that fails."""
    clear()
    try:
        yield
    except BaseException:
        with contextlib.suppress(errors.OpError):
            clear()
        raise


def _move_in(folder: str) -> None:
    """Brings a committed export out of PENDING. A crash on the way leaves it committed."""
    pending = files.join(folder, PENDING)
    names = set(paths_under(pending)) - {GRAPH_FILE, _REPLACED}
    for name in sorted(_owned(folder, files.join(pending, _REPLACED)) | names):
        _discard(files.join(folder, name))
    for name in sorted(names):
        files.make_directories(parent := os.path.dirname(target := files.join(folder, name)))
        files.link(files.join(pending, name), target)
        files.sync(parent)
    files.link(files.join(pending, GRAPH_FILE), files.join(folder, GRAPH_FILE))
    files.sync(folder)
    _discard_pending(folder)


def _publish_inside(folder: str, write: Callable[[str], None]) -> None:
    pending = files.join(folder, PENDING)
    with _clearing(lambda: _discard_pending(folder)):
        write(pending)
    if files.exists(old := files.join(folder, GRAPH_FILE)):
        files.rename(old, files.join(pending, _REPLACED))
    _move_in(folder)


def _can_be_swapped(folder: str) -> bool:
    """Whether nothing is likely to be at work in the folder, as a training run would be in a subfolder of its own."""
    if files.is_inside(os.curdir, folder) or os.path.ismount(folder):
        return False
    if not files.exists(folder):
        return True
    subfolders = [name for name, is_directory in files.list_directory(folder).items() if is_directory]
    plain = all(name in _SUBFOLDERS and not os.path.islink(files.join(folder, name)) for name in subfolders)
    return plain and os.access(folder, os.W_OK) and os.access(os.path.dirname(folder), os.W_OK)


def _publish_beside(folder: str, hidden: str, write: Callable[[str], None]) -> None:
    with _clearing(lambda: _discard(hidden)):
        write(hidden)
        if not files.exists(folder):
            return files.rename(hidden, folder)
        names = set(paths_under(hidden))
        try:
            files.link_tree(folder, hidden, names | _owned(folder, files.join(folder, GRAPH_FILE)))
            files.exchange(hidden, folder)
        except errors.OpError:  # this system or disk has no hard links, or can't swap
            for name in set(paths_under(hidden)) - names:
                files.remove(files.join(hidden, name))
            return _publish_inside(folder, lambda pending: files.rename(hidden, pending))
        files.sync(os.path.dirname(folder))
    _discard(hidden)


def publish(export_dir: files.Name, write: Callable[[str], None]) -> None:
    """Replaces the export in a folder, and keeps its other files. `write(place)` makes the new one, graph file last."""
    is_local = files.is_local(export_dir)
    folder = os.path.realpath(files.path_of(export_dir)) if is_local else files.path_of(export_dir).rstrip("/")
    if files.is_file(folder):
        raise errors.FailedPreconditionError(None, None, f"Can't save a model as the folder {folder!r}: it is a file.")
    parent, name = os.path.split(folder)
    if is_local:
        files.make_directories(parent)
    with files.locked(parent) if is_local else contextlib.nullcontext():
        if _checksums.whole_export(folder) != folder:
            _move_in(folder)
        _discard_pending(folder)
        if is_local and _can_be_swapped(folder):
            _publish_beside(folder, files.join(parent, f".{name[:48]}{PENDING}"), write)
        else:
            _publish_inside(folder, write)
