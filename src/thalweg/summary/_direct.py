"""A shortcut for an eager scalar. It gives the same event as the ops do, without their conversions."""

import functools
import struct
import time
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core.context import context
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.formats import schemas
from thalweg._engine.ops.summaries import Writer, tensor_summary
from thalweg.summary._recording import as_step, defaults, plugin_metadata

_LARGEST = float(np.finfo(np.float32).max)
_TRUE = np.array(True)


@functools.lru_cache(4096)
def _template(tag: str, description: str | None) -> bytes:
    tag_array, metadata = np.array(tag.encode(), object), np.array(plugin_metadata("scalars", description), object)
    summary = tensor_summary(dtypes.float32, tag_array, np.zeros((), np.float32), metadata)
    return schemas.message("Event")(summary=summary).SerializeToString()


def write_scalar_directly(name: Any, data: Any, step: Any, description: Any) -> Tensor | None:
    """Does the work of `tf.summary.scalar`, or gives None if anything is out of the ordinary."""
    if type(data) is EagerTensor and data._dtype is dtypes.float32 and not data._array.ndim:
        content = data._array.tobytes()
    elif isinstance(data, float | np.float32) and abs(float(data)) <= _LARGEST:
        content = struct.pack("f", data)
    else:
        return None
    if not (context.plain and defaults.writer and defaults.condition is None and type(name) is str and name):
        return None
    if context.replica or type(handle := defaults.writer._resource) is not EagerTensor:
        return None
    if not isinstance(writer := handle._array.item(), Writer) or not writer.is_open:
        return None
    if not (type(step) is int and step.bit_length() < 64):
        if type(step := as_step(defaults.step if step is None else step)) is not EagerTensor:
            return None
        step = int(step._array)
    event = schemas.message("Event").FromString(_template(context.scope + name, description))
    event.wall_time, event.step, event.summary.value[0].tensor.tensor_content = time.time(), step, content
    writer.sink.add(event)
    return EagerTensor(_TRUE, dtypes.bool)
