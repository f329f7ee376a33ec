"""Puts an export in its folder, so that a crash at any moment leaves the old export or the new one, whole.

The folder itself is never replaced, since it may be mounted, watched or someone's working directory. The export is
built in `PENDING/new`, and then takes over in one of two ways. The next save finishes or undoes what a crash left.

By links: the old files get second names in `PENDING/old`, and each file becomes a symbolic link through the link
`PENDING/current`. Turning that one link from `old` to `new` changes them all, and the files then replace their links.
TensorFlow too finds a whole model at every step.

Without links, as in an object store: removing the old graph file commits the new export, whose files then move in, the
graph last. Until then TensorFlow finds no model, and `load` uses `PENDING/new`.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable

from thalweg._engine.base import errors
from thalweg._engine.formats import artifacts, bundle, files
from thalweg.saved_model._constants import VARIABLES_DIRECTORY
from thalweg.saved_model._layout import CHECKPOINT, DEBUG_FILE, GRAPH_FILE, NEW_EXPORT, PENDING, whole_export

_OLD_EXPORT, _CURRENT, _SPARE = f"{PENDING}/old", f"{PENDING}/current", f"{PENDING}/spare"


def _changing(folder: str) -> list[str]:
    """The new export's files and folders of assets, and the old one's files that would be wrong beside them.

    Old assets stay, as in TensorFlow: one may be the user's only copy, or be in use by a model that was loaded.
    """
    names = {"/".join(path.split("/")[:2]) for path in files.paths_under(files.join(folder, NEW_EXPORT))}
    if files.is_directory(variables := files.join(folder, VARIABLES_DIRECTORY)):
        found = (f"{VARIABLES_DIRECTORY}/{name}" for name in files.list_directory(variables))
        names.update(name for name in found if bundle.is_data_file(name, CHECKPOINT))
    return sorted(names | {name for name in [DEBUG_FILE] if files.is_file(files.join(folder, name))})


def _discard(path: str) -> None:
    with contextlib.suppress(errors.NotFoundError):
        files.remove_tree(path)


def _sync_parents(folder: str, names: Iterable[str]) -> None:
    for parent in {os.path.dirname(files.join(folder, name)) for name in names}:
        files.sync(parent)


def _link_files(source: str, target: str, names: list[str]) -> None:
    for name in names:
        files.make_directories(os.path.dirname(files.join(target, name)))
        files.link(files.join(source, name), files.join(target, name))
    _sync_parents(target, names)


def _move_in(folder: str) -> None:
    """Brings in an export that was committed without links. A crash on the way leaves it committed."""
    new = files.join(folder, NEW_EXPORT)
    for name in _changing(folder):
        _discard(files.join(folder, name))
    _link_files(new, folder, [name for name in files.paths_under(new) if name != GRAPH_FILE])
    _link_files(new, folder, [GRAPH_FILE])


def _link_text(name: str) -> str:
    return "../" * name.count("/") + f"{_CURRENT}/{name}"


def _replace_with_link(folder: str, name: str, text: str) -> None:
    files.symlink(text, spare := files.join(folder, _SPARE))
    files.rename(spare, files.join(folder, name), durable=False)


def _start_links(folder: str, names: list[str]) -> bool:
    """Makes `current`, if all that changes is files, in plain subfolders, on a disk that has symbolic links."""
    if not files.is_local(folder) or os.name != "posix":
        return False
    parents = {os.path.dirname(files.join(folder, name)) for name in names} - {folder}
    places = (files.join(root, name) for root in (folder, files.join(folder, NEW_EXPORT)) for name in names)
    if any(os.path.islink(x) or os.path.ismount(x) for x in parents) or any(map(files.is_directory, places)):
        return False
    try:
        files.symlink(os.path.basename(_OLD_EXPORT), files.join(folder, _CURRENT))
    except errors.OpError:
        return False
    return True


def _switch_by_links(folder: str, names: list[str]) -> None:
    _link_files(folder, files.join(folder, _OLD_EXPORT), [x for x in names if files.exists(files.join(folder, x))])
    for name in names:
        files.make_directories(os.path.dirname(files.join(folder, name)))
        _replace_with_link(folder, name, _link_text(name))
    _sync_parents(folder, names)
    _replace_with_link(folder, _CURRENT, os.path.basename(NEW_EXPORT))
    _sync_parents(folder, [_CURRENT])


def _replace_links(folder: str) -> None:
    """Puts each file in the place of its link, whichever export is current."""
    names = {name for part in (_OLD_EXPORT, NEW_EXPORT) for name in files.paths_under(files.join(folder, part))}
    linked = [
        x for x in sorted(names) if os.path.islink(y := files.join(folder, x)) and os.readlink(y) == _link_text(x)
    ]
    for path in (files.join(folder, name) for name in linked):
        if files.exists(path):
            # Not a move, since a reader may be on its way through the link.
            _discard(spare := files.join(folder, _SPARE))
            files.link(path, spare)
            files.rename(spare, path, durable=False)
        else:
            files.remove(path)
    _sync_parents(folder, linked)


def _settle(folder: str) -> None:
    """Finishes a save that was committed, or undoes one that wasn't, and leaves nothing of its work."""
    if files.exists(pending := files.join(folder, PENDING)):
        if files.is_local(folder):
            _replace_links(folder)
        if whole_export(folder) != folder:
            _move_in(folder)
        _discard(files.join(folder, NEW_EXPORT, GRAPH_FILE))  # first, so that a part never passes for the whole
        _discard(pending)


def publish(export_dir: files.Name, write: Callable[[str], None]) -> None:
    """Replaces the export in a folder, and keeps its other files. `write(place)` makes the new one, graph file last."""
    folder = files.resolved(export_dir).rstrip("/") or "/"
    if files.is_file(folder):
        raise errors.FailedPreconditionError(None, None, f"Can't save a model as the folder {folder!r}: it is a file.")
    if files.is_local(folder):
        files.make_directories(folder)
    with files.locked(folder):
        _settle(folder)
        try:
            write(files.join(folder, NEW_EXPORT))
            if files.exists(graph := files.join(folder, GRAPH_FILE)):
                if _start_links(folder, names := _changing(folder)):
                    _switch_by_links(folder, names)
                else:
                    files.remove(graph)
                    files.sync(folder)
        except BaseException:
            with contextlib.suppress(errors.OpError):
                _settle(folder)
            raise
        _settle(folder)
        artifacts.report(artifacts.MADE, folder)
