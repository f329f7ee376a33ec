"""Recognises a model by its files, and opens it for any command."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from thalweg._cli._models.model import Model
from thalweg._cli._terminal import listed

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_CHECKPOINT_FILE = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_KERAS = "If it is a Keras model, load it in Python and call `model.export(FOLDER)`"
_OTHER_FORMATS = {
    b"\x89HDF": f"an HDF5 file. {_KERAS}",
    b"PK\x03\x04": f"a ZIP archive. {_KERAS}",
    b"\x1f\x8b": "compressed. Extract it first",
    b"\x93NUMPY": "a NumPy array. The model comes before the data",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}


def open_model(arguments: argparse.Namespace) -> Model:
    """The model that the options of `add_model` name. Each format's code is imported only if it is needed."""
    kind, path = _recognise(arguments.model)
    if arguments.tags is not None and kind != "saved":
        raise ValueError("--tags is only for SavedModels.")
    if arguments.fetch and kind in ("saved", "lite"):
        raise ValueError("--fetch is only for frozen graphs and checkpoints. Other models have signatures.")
    if kind == "lite":
        from thalweg._cli._models.lite import LiteModel

        return LiteModel(path)
    if kind == "checkpoint" and not os.path.isfile(f"{path}.meta"):
        from thalweg._cli._models.checkpoints import Checkpoint

        return Checkpoint(path)
    from thalweg._cli._models import graphs

    if kind == "saved":
        return graphs.SavedModel(path, arguments.tags, arguments.allow_files)
    return (graphs.FrozenGraph if kind == "graph" else graphs.MetaCheckpoint)(
        path, arguments.fetch, arguments.allow_files
    )


def _recognise(path: Path) -> tuple[str, Path]:
    """The kind of model, and its folder, prefix or file."""
    if path.is_dir():
        return _in_folder(path)
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(32)
        for magic, what in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise ValueError(f"{path} is not a model that Thalweg reads. It is {what}.")
        if start[4:8] == b"TFL3":
            return "lite", path
    prefix = _CHECKPOINT_FILE.sub("", str(path))
    if os.path.isfile(f"{prefix}.index"):
        return "checkpoint", Path(prefix)
    if not path.is_file():
        raise FileNotFoundError(f"There is no model at {path}.")
    if prefix != str(path):
        raise FileNotFoundError(f"{path} is a part of a checkpoint, whose {prefix}.index is missing.")
    if path.name in _SAVED_MODEL_FILES and not start.startswith((b"\n", b"node")):  # as a misnamed GraphDef does
        return "saved", path.parent
    if path.name == "checkpoint":
        return "checkpoint", _newest_checkpoint(path.parent)
    return "lite" if path.suffix.lower() == ".tflite" else "graph", path


def _newest_checkpoint(folder: Path) -> Path:
    from thalweg.train._state import bundle_exists, get_checkpoint_state

    if not bundle_exists(prefix := get_checkpoint_state(folder).model_checkpoint_path):
        raise FileNotFoundError(f"{folder / 'checkpoint'} names the checkpoint {prefix}, which doesn't exist.")
    return Path(prefix)


def _in_folder(folder: Path) -> tuple[str, Path]:
    from thalweg.saved_model._files import contains_saved_model

    if contains_saved_model(folder):
        return "saved", folder
    if (folder / "checkpoint").is_file():
        return "checkpoint", _newest_checkpoint(folder)
    prefixes = sorted(x.with_suffix("") for x in folder.glob("*.index"))
    if len(prefixes) == 1:
        return "checkpoint", prefixes[0]
    inner = [x.parent for name in _SAVED_MODEL_FILES for x in folder.glob(f"*/{name}")]
    found = sorted([*prefixes, *inner, *(x for end in ("tflite", "pb", "pbtxt") for x in folder.glob(f"*.{end}"))])
    advice = f" Name one of the models in it: {listed(list(map(str, found)))}." if found else ""
    raise ValueError(f"{folder} is not a SavedModel, and has no `checkpoint` file.{advice}")
