"""An iterator's state as bytes.

The bytes are MAGIC, the version and the CRC-32 of the rest as uint32, and then chunks, each after its length as uint64.
All are little-endian. The first chunk is JSON, and the others are the TensorProtos that it refers to by number. In the
JSON, anything that is not plain is an object with one key, which starts with `$` and says what it is.
"""

from __future__ import annotations

import json
import logging
import struct
import zlib
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import schemas, values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.lists.optionals import Maybe
from thalweg._engine.ops.ragged_variants import Boxed
from thalweg._engine.pipelines.block import Block, holds_variants, loose, stacked
from thalweg._engine.pipelines.callback import operations_in
from thalweg._engine.pipelines.running import Traversal, family_of, functions_of, options_of, run_for
from thalweg._engine.pipelines.sources import Held
from thalweg._engine.pipelines.stage import Misfit, Stage, unsavable
from thalweg._engine.pipelines.stored import Shard

MAGIC, VERSION = b"thalweg iterator", 1
_HEADER, _LENGTH = struct.Struct(f"<{len(MAGIC)}sII"), struct.Struct("<Q")
_CHUNK_BYTES = 2**30  # a message holds at most 2 GiB
_ERRORS = {kind.error_code: kind for kind in errors._CodedError.__subclasses__() if kind.__module__ == errors.__name__}
_WARN, _IGNORE = 0, 1  # of ExternalStatePolicy


class _Writer:
    def __init__(self, dataset: Stage) -> None:
        self._places = {id(stage): index for index, stage in enumerate(family_of(dataset))}
        self.chunks = [b""]

    def encode(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            return list(map(self.encode, value))
        if isinstance(value, dict):
            return {key: self.encode(item) for key, item in value.items()}
        kind, contents = self._opened(value)
        return {f"${kind}": self.encode(contents)}

    def _opened(self, value: Any) -> tuple[str, Any]:
        match value:
            case np.generic():
                return "number", value.item()
            case bytes():
                return "bytes", value.hex()
            case set():
                return "set", list(value)
            case np.ndarray():
                return self._array(value)
            case Block():
                return "block", [value.size, [[stacked(x), isinstance(x, list)] for x in value.columns]]
            case Boxed():
                return "ragged", [value.nested, value.values]
            case Maybe():
                return "optional", value.parts if value.present else None
            case Stage() if id(value) in self._places:
                return "dataset", self._places[id(value)]
            case Held():
                return "window", value.block
            case Shard():
                return "shard", value.arguments
            case errors.OpError():
                return "error", [value.error_code, value.message]
        kind = "dataset that a function made" if isinstance(value, Stage) else type(value).__name__
        raise unsavable(f"a {kind} is among the values that it holds")

    def _array(self, array: Array) -> tuple[str, Any]:
        if holds_variants(array):
            return "variants", [array.shape, list(array.flat)]
        if array.nbytes > _CHUNK_BYTES:
            return "halves", [array.shape, np.array_split(array.reshape(-1), 2)]
        self.chunks.append(values.encode_tensor(array).SerializeToString())
        return "tensor", len(self.chunks) - 1


def _block(size: int, columns: list[Any]) -> Block:
    if size < 1 or any(len(column) != size for column, _ in columns):
        raise Malformed("a block's columns don't have its size")
    return Block([loose(column) if is_loose else column for column, is_loose in columns], size)


def _decode(chunks: list[bytes], dataset: Stage) -> Any:
    family, tensor = family_of(dataset), schemas.message("TensorProto")
    kinds: dict[str, Any] = {
        "$number": lambda x: x,
        "$bytes": bytes.fromhex,
        "$set": set,
        "$tensor": lambda i: values.decode_tensor(tensor.FromString(chunks[i]), max_fill_bytes=_CHUNK_BYTES),
        "$halves": lambda x: np.concatenate(x[1]).reshape(x[0]),
        "$variants": lambda x: np.fromiter(x[1], object).reshape(x[0]),
        "$block": lambda x: _block(*x),
        "$ragged": lambda x: Boxed(*x),
        "$optional": Maybe.of,
        "$dataset": family.__getitem__,
        "$window": Held,
        "$shard": lambda x: Shard(*x),
        "$error": lambda x: _ERRORS[x[0]](None, None, x[1]),
    }

    def revive(found: dict[str, Any]) -> Any:
        key = next(iter(found), "")
        return kinds[key](found[key]) if key.startswith("$") else found

    return json.loads(chunks[0], object_hook=revive)


def _check_functions(dataset: Stage) -> None:
    operations = (operation for function in functions_of(dataset) for operation in operations_in(function.body))
    found = next((x for x in operations if x.type in ("PyFunc", "EagerPyFunc")), None)
    options = options_of(dataset)
    policy = options.external_state_policy if options.HasField("external_state_policy") else None
    if found is not None and policy != _IGNORE:
        problem = f"the Python function that is called at {found.origin} may have state"
        if policy != _WARN:
            raise unsavable(f"{problem}. If it has none, set the option experimental_external_state_policy to IGNORE")
        logging.getLogger("thalweg").warning("An iterator is saved, although %s.", problem)


def _element_types(dataset: Stage) -> str:
    return " ".join([*(dtype.name for dtype in dataset.output_types), *map(str, dataset.output_shapes)])


def save(traversal: Traversal) -> bytes:
    """The state of an open dataset."""
    _check_functions(traversal.dataset)
    with traversal.stage.run.saving:
        state = traversal.save()
    writer = _Writer(traversal.dataset)
    writer.chunks[0] = json.dumps(writer.encode(state | {"elements": _element_types(traversal.dataset)})).encode()
    body = b"".join(part for chunk in writer.chunks for part in (_LENGTH.pack(len(chunk)), chunk))
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def _chunks(data: bytes) -> list[bytes]:
    if len(data) < _HEADER.size or not data.startswith(MAGIC):
        raise Malformed("it doesn't start as one does")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > VERSION:
        message = f"This iterator's state has version {version}, but this release of Thalweg reads up to {VERSION}."
        raise errors.UnimplementedError(None, None, message)
    if zlib.crc32(memoryview(data)[_HEADER.size :]) != checksum:
        raise Malformed("its checksum is wrong")
    chunks, position = [], _HEADER.size
    while position < len(data):
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(data, position)[0]
        chunks.append(data[start:position])
    return chunks


def restored(dataset: Stage, data: bytes) -> Traversal:
    """The dataset, open where the state was saved."""
    try:
        state = _decode(_chunks(data), dataset)
        if state["elements"] != _element_types(dataset):
            raise Misfit(f"its elements are ({state['elements']}), but the pipeline's are ({_element_types(dataset)})")
        traversal = Traversal(dataset, run_for(dataset))
        traversal.restore(state)
    except Misfit as problem:
        message = f"The saved state doesn't fit this iterator: {problem}."
        raise errors.FailedPreconditionError(None, None, message) from None
    except (Malformed, LookupError, TypeError, ValueError, AttributeError, RecursionError, struct.error) as problem:
        raise errors.DataLossError(None, None, f"An iterator's saved state is damaged: {problem}.") from None
    return traversal
