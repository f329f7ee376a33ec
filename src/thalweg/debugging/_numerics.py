"""Finds NaN and infinity: in one tensor, or in the results of every op."""

import functools
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.origin import is_ours
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.lowering import has_effects
from thalweg._engine.core.observers import set_observer
from thalweg._engine.core.tensor import EagerTensor, Tensor

# These make no new values, and programs pass infinite masks and bounds through them on purpose.
_UNCHECKED = frozenset(
    """BroadcastTo CheckNumerics CheckNumericsV2 ConcatV2 DebugIdentityV2 ExpandDims Fill Identity IdentityN Pack
    Reshape Slice Split SplitV Squeeze StopGradient StridedSlice Tile Transpose Unpack""".split()  # noqa: SIM905
)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """The same tensor. Raises InvalidArgumentError if it, or later its gradient, holds NaN or infinity."""
    return raw.CheckNumerics(tensor, message=message, name=name)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    """The same tensor. Raises InvalidArgumentError if it holds NaN or infinity. Its gradient is not checked."""
    check = check_numerics(x, message, name)
    if context.graph is None:
        return raw.Identity(x)
    with context.graph.control_dependencies([check]):
        return raw.Identity(x)


def _stack(height: int, width: int) -> str:
    frames = [(frame, line) for frame, line in traceback.walk_stack(None) if not is_ours(frame)][:height]
    return "".join(f"\n  {x.f_code.co_filename[-width:]}:{line} in {x.f_code.co_name}" for x, line in reversed(frames))


def _check_outputs(height: int, width: int, op: Applied) -> Sequence[Tensor]:
    if not op.inputs or op.type in _UNCHECKED or op.bound.op.unrolled:  # the last hold ops that are checked themselves
        return op.outputs
    outputs = list(op.outputs)
    for index, y in enumerate(outputs):
        if y.dtype not in dtypes.FLOATS or (isinstance(y, EagerTensor) and np.isfinite(y._array).all()):
            continue
        message = f"Found NaN or infinity in output {index} of {op.type}, called from{_stack(height, width)}\n"
        checked = raw.CheckNumericsV2(y, message=message)
        if context.graph is not None and not context.graph.outermost.building_function and not has_effects(op):
            outputs[index] = checked  # a Session runs only what its fetches need
    return outputs


def enable_check_numerics(stack_height_limit: int = 30, path_length_limit: int = 50) -> None:
    """Makes any op raise InvalidArgumentError as soon as it gives NaN or infinity. This slows the program down.

    It applies to eager ops and to functions that are traced from now on. The message shows up to `stack_height_limit`
    of the calls that led to the op, with the last `path_length_limit` characters of each file's path.
    """
    set_observer("numerics", functools.partial(_check_outputs, stack_height_limit, path_length_limit))


def disable_check_numerics() -> None:
    """Undoes `enable_check_numerics`. Functions that were traced meanwhile keep their checks."""
    set_observer("numerics", None)
