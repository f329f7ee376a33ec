"""The seal that vouches for an export's files.

The seal is the first field of `saved_model.pb`, under a number that TensorFlow skips. So it goes when TensorFlow saves
into the same folder, and a tool that rewrites the message moves it to the end, where it doesn't count. After the
field's tag come its length as a padded varint, `_MAGIC`, a version byte, the masked CRC32C of the rest of the file, and
a JSON object that gives each other file's size and CRC32C. A bundle's data has no CRC here: its index holds them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

import google_crc32c

from thalweg._engine.base import errors
from thalweg._engine.formats import bundle, files
from thalweg._engine.formats.encoding import Malformed, check_crc32c, masked_crc32c, read_varints
from thalweg.saved_model._constants import ASSETS_DIRECTORY, VARIABLES_DIRECTORY
from thalweg.saved_model._layout import CHECKPOINT, GRAPH_FILE

_TAG, _MAGIC, _VERSION = b"\xc2\xc6\x0e", b"thalweg", 1  # field 29800, of bytes
_LENGTH_BYTES, _PIECE = 5, 8 << 20
_PAYLOAD = len(_TAG) + _LENGTH_BYTES
_VERSION_AT = _PAYLOAD + len(_MAGIC)
_LIST_AT = _VERSION_AT + 1 + 4
_ADVICE = (
    " If you replaced the variables on purpose, load with LoadOptions(experimental_skip_checkpoint=True), call "
    "tf.train.Checkpoint(model).restore(FOLDER), and save the model again."
)

Listing = dict[str, list[int]]  # by path from the folder, with slashes: the size, and then the CRC if there is one


def _measure(folder: str, name: str) -> list[int]:
    path = files.join(folder, name)
    if bundle.is_data_file(name, CHECKPOINT):
        return [files.stat(path).length]
    size = crc = 0
    with files.open_file(path) as file:
        while piece := file.read(_PIECE):
            size, crc = size + len(piece), google_crc32c.extend(crc, piece)
    return [size, crc]


def seal(graph: bytes, folder: str, names: Iterable[str]) -> bytes:
    """The contents of `saved_model.pb`, for a serialised SavedModel and these files of the folder."""
    import json  # TensorFlow's exports load without it

    listing = json.dumps({name: _measure(folder, name) for name in sorted(names)}).encode()
    length = _LIST_AT - _PAYLOAD + len(listing)
    varint = bytes(length >> 7 * i & 0x7F | 0x80 * (i < _LENGTH_BYTES - 1) for i in range(_LENGTH_BYTES))
    crc = masked_crc32c(listing, graph).to_bytes(4, "little")
    return b"".join([_TAG, varint, _MAGIC, bytes([_VERSION]), crc, listing, graph])


def _listed_files(contents: bytes) -> Listing:
    """The files that a `saved_model.pb` vouches for: none if it has no seal. Raises Malformed if it is damaged."""
    if contents[_PAYLOAD:_VERSION_AT] != _MAGIC:
        return {}
    if len(contents) < _LIST_AT or not contents.startswith(_TAG):
        raise Malformed("its seal is broken")
    if contents[_VERSION_AT] != _VERSION:
        raise Malformed(f"its seal has version {contents[_VERSION_AT]}, which a later Thalweg may be able to read")
    check_crc32c(int.from_bytes(contents[_VERSION_AT + 1 : _LIST_AT], "little"), contents[_LIST_AT:])
    import json

    try:
        listing = json.loads(contents[_LIST_AT : _PAYLOAD + read_varints(contents, len(_TAG), 1)[0][0]])
    except (ValueError, RecursionError):
        listing = None
    if not isinstance(listing, dict) or not all(isinstance(facts, list) and facts for facts in listing.values()):
        raise Malformed("its seal has no list of files")
    if any({"", ".", ".."} & set(re.split(r"[/\\]", name)) for name in listing):
        raise Malformed("its seal lists a file outside the model's folder")
    return listing


def verify(folder: str, contents: bytes, skip_variables: bool = False) -> None:
    """Raises DataLossError unless `saved_model.pb`, which has these contents, and its files are as they were saved."""
    path, offset, advice = files.join(folder, GRAPH_FILE), 0, ""
    # The model is whole without its fingerprint and debug information, which are often left out of a copy.
    parts = [ASSETS_DIRECTORY] if skip_variables else [ASSETS_DIRECTORY, VARIABLES_DIRECTORY]
    try:
        for name, recorded in _listed_files(contents).items():
            if name.partition("/")[0] not in parts:
                continue
            path, advice = files.join(folder, name), _ADVICE if name.startswith(CHECKPOINT) else ""
            if not files.is_file(path):
                raise Malformed("it is missing")
            if (size := files.stat(path).length) != recorded[0]:
                offset = min(size, recorded[0]) if isinstance(recorded[0], int) else 0
                raise Malformed(f"it has {size} bytes, but was saved with {recorded[0]}")
            if _measure(folder, name) != recorded:
                raise Malformed("its checksum is not the one that was saved")
    except Malformed as cause:
        message = f"{path} is damaged, or was changed after the model was saved, at or after offset {offset}: {cause}."
        raise errors.DataLossError(None, None, message + advice) from None
