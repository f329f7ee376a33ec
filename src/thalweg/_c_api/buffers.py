"""TF_Buffer, and the messages that travel in it."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from thalweg._c_api.declaring import Header
from thalweg._c_api.handles import ffi, lib
from thalweg._engine.formats import schemas

BUFFER = Header(
    "tensorflow/c/tf_buffer.h",
    types="""typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;""",
)
BUFFER.native("TF_Buffer* TF_NewBuffer(void)", "return calloc(1, sizeof(TF_Buffer));")
BUFFER.native("TF_Buffer* TF_NewBufferFromString(const void* data, size_t length)", "return new_buffer(data, length);")
BUFFER.native("TF_Buffer TF_GetBuffer(TF_Buffer* buffer)", "return *buffer;")
BUFFER.native(
    "void TF_DeleteBuffer(TF_Buffer* b)",
    "if (b && b->data_deallocator) b->data_deallocator((void*)b->data, b->length); free(b);",
)


def contents(buffer: Any) -> bytes:
    """The bytes in a TF_Buffer."""
    if not buffer:
        raise ValueError("A buffer argument is NULL.")
    return ffi.buffer(buffer.data, buffer.length)[:] if buffer.data else b""


def parse(kind: str, data: Any) -> Any:
    """The message of this kind, such as "GraphDef", in some bytes or a TF_Buffer."""
    data = data if isinstance(data, bytes) else contents(data)
    try:
        return schemas.message(kind).FromString(data)
    except DecodeError:
        raise ValueError(f"These {len(data)} bytes are not a serialised {kind}.") from None


def new_buffer(message: Any) -> Any:
    """A TF_Buffer that holds a message, for the client to delete."""
    data = message.SerializeToString(deterministic=True)
    return lib.TF_NewBufferFromString(data, len(data))


def fill(buffer: Any, message: Any) -> None:
    """Puts a message in a client's empty TF_Buffer."""
    if not buffer or buffer.data:
        raise ValueError("The buffer for the result must exist and be empty.")
    made = new_buffer(message)
    buffer[0], made.data_deallocator = made[0], ffi.NULL
    lib.TF_DeleteBuffer(made)
