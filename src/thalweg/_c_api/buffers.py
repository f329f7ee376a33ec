"""TF_Buffer, and the messages that travel in it."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from thalweg._c_api.declaring import Header
from thalweg._c_api.handles import allocate, existing, ffi, lib, read_bytes
from thalweg._engine.formats import schemas

BUFFER = Header(
    "tensorflow/c/tf_buffer.h",
    types="""typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;""",
)
BUFFER.function("TF_Buffer* TF_NewBuffer(void)")(lambda: allocate("TF_Buffer"))
BUFFER.function("TF_Buffer TF_GetBuffer(TF_Buffer* buffer)")(lambda buffer: existing(buffer)[0])


def _fields(data: bytes) -> tuple[Any, int, Any]:
    """The fields of a TF_Buffer that owns a copy of some bytes."""
    ffi.memmove(copy := allocate("char", len(data) + 1), data, len(data))
    # Every ABI that Linux has lets `free` be called with a length that it ignores.
    return copy, len(data), ffi.cast("void(*)(void*, size_t)", ffi.addressof(lib, "free"))


@BUFFER.function("TF_Buffer* TF_NewBufferFromString(const void* data[length], size_t length)")
def _holding(data: bytes) -> Any:
    buffer = allocate("TF_Buffer")
    buffer[0] = _fields(data)
    return buffer


@BUFFER.function("void TF_DeleteBuffer(TF_Buffer* buffer)")
def _(buffer: Any) -> None:
    if buffer and buffer.data_deallocator:
        buffer.data_deallocator(buffer.data, buffer.length)
    lib.free(buffer)


def contents(buffer: Any) -> bytes:
    """The bytes in a TF_Buffer."""
    return read_bytes(existing(buffer).data, buffer.length)


def parse(kind: str, data: Any) -> Any:
    """The message of this kind, such as "GraphDef", in some bytes or a TF_Buffer."""
    data = data if isinstance(data, bytes) else contents(data)
    try:
        return schemas.message(kind).FromString(data)
    except DecodeError:
        raise ValueError(f"These {len(data)} bytes are not a serialised {kind}.") from None


def new_buffer(message: Any) -> Any:
    """A TF_Buffer that holds a message, for the client to delete."""
    return _holding(message.SerializeToString(deterministic=True))


def fill(buffer: Any, message: Any) -> None:
    """Puts a message in a client's empty TF_Buffer."""
    if not buffer or buffer.data:
        raise ValueError("The buffer for the result must exist and be empty.")
    buffer[0] = _fields(message.SerializeToString(deterministic=True))
