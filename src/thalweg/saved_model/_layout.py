"""Where the files of an export are."""

from __future__ import annotations

from thalweg._engine.formats import files
from thalweg.saved_model import _constants as names

GRAPH_FILE, TEXT_GRAPH_FILE = names.SAVED_MODEL_FILENAME_PB, names.SAVED_MODEL_FILENAME_PBTXT
FINGERPRINT_FILE = "fingerprint.pb"
DEBUG_FILE = f"{names.DEBUG_DIRECTORY}/{names.DEBUG_INFO_FILENAME_PB}"
CHECKPOINT = f"{names.VARIABLES_DIRECTORY}/{names.VARIABLES_FILENAME}"
PENDING = ".thalweg-pending"  # a save works in this subfolder: see `_publishing`
NEW_EXPORT = f"{PENDING}/new"


def checkpoint_prefix(folder: str) -> str:
    """Where a model's variables are."""
    return files.join(folder, CHECKPOINT)


def whole_export(folder: str) -> str:
    """The folder to load from: this one, unless a save into it stopped between its commit and its last step."""
    new = files.join(folder, NEW_EXPORT)
    interrupted = not files.exists(files.join(folder, GRAPH_FILE)) and files.is_file(files.join(new, GRAPH_FILE))
    return new if interrupted else folder
