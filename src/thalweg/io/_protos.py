"""Protobuf messages of any type, to and from tensors."""

from collections.abc import Sequence
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def decode_proto(
    bytes: Any,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[Any],
    descriptor_source: str | bytes = "local://",
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> Any:
    """`sizes`, the number of values that each message has in each field, and `values`, each field's padded tensor.

    A nested message stays serialised. `descriptor_source` is "local://" for the types that the process has imported,
    b"bytes://" followed by a serialised FileDescriptorSet, or the path of a file that holds one. With `sanitize`, each
    message is parsed whole first, which merges the parts of a nested one.
    """
    return raw.DecodeProtoV2(
        bytes,
        message_type=message_type,
        field_names=field_names,
        output_types=output_types,
        descriptor_source=descriptor_source,
        message_format=message_format,
        sanitize=sanitize,
        name=name,
    )


def encode_proto(
    sizes: Any,
    values: Sequence[Any],
    field_names: Sequence[str],
    message_type: str,
    descriptor_source: str | bytes = "local://",
    name: str | None = None,
) -> Tensor:
    """Serialised messages: the inverse of `decode_proto`."""
    return raw.EncodeProto(
        sizes,
        values,
        field_names=field_names,
        message_type=message_type,
        descriptor_source=descriptor_source,
        name=name,
    )
