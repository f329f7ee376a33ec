"""A hash of how a dataset was made."""

from __future__ import annotations

import functools
import hashlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.ragged_variants import Boxed
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.tables import Table
from thalweg._engine.pipelines.callback import operations_in
from thalweg._engine.pipelines.shuffling import Dummy
from thalweg._engine.pipelines.stage import Stage, dataset_in
from thalweg._engine.primitives import Value


def _refused(value: Any) -> Any:
    raise BadOperand("a dataset that depends on Python code, a variable or a table has no fingerprint")


def _digest(value: Any, stand_in: Callable[[Any], Any]) -> bytes:
    parts: Any
    inner = functools.partial(_digest, stand_in=stand_in)
    if isinstance(value, Stage):
        parts = map(inner, value.recipe or [getattr(value.whole(), "columns", None)])
    elif isinstance(value, list | tuple | dict):
        parts = map(inner, sorted(value.items()) if isinstance(value, dict) else value)
    elif isinstance(value, np.ndarray):
        contents = map(inner, value.flat) if value.dtype.hasobject else [np.ascontiguousarray(value).view(np.uint8)]
        parts = [f"{value.dtype}{value.shape}".encode(), *contents]
    elif isinstance(value, Boxed):
        parts = map(inner, (value.nested, value.values))
    elif isinstance(value, FuncGraph) and not any("PyFunc" in x.type for x in operations_in(value)):
        parts = [registry.interchange().to_function_def(value).signature.name.encode()]  # named after its contents
    elif isinstance(value, Dummy):
        parts = []
    elif isinstance(value, int | float | str | bytes | None) or hasattr(value, "as_datatype_enum"):
        parts = [repr(value).encode()]
    else:
        parts = [inner(stand_in(value))]
    digest = hashlib.sha256(type(value).__name__.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()


def fingerprint_of(dataset: Any, stand_in: Callable[[Any], Any] = _refused) -> int:
    """64 bits that are the same, in any process, for datasets that were made in the same way.

    `stand_in` gives what to hash in the place of something outside the dataset, such as a table.
    """
    return int.from_bytes(_digest(dataset, stand_in)[:8], "little")


def _plain(value: Any, seen: set[int]) -> Any:
    """What can be seen of a Python object: its data or its code, or else only its class."""
    if isinstance(value, int | float | str | bytes | None) or (type(value) is np.ndarray and value.dtype != object):
        return value
    if id(value) in seen:
        return None
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        scope = {} if (value.__module__ or "").startswith("thalweg.") else value.__globals__
        named = [scope.get(name) for name in value.__code__.co_names]
        own = [x for x in named if getattr(x, "__globals__", scope) is scope]  # and not a library's functions
        parts = value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *own
    elif isinstance(value, types.CodeType):
        parts = value.co_code, value.co_consts, value.co_names
    elif isinstance(value, functools.partial):
        parts = value.func, value.args, value.keywords
    elif isinstance(value, types.MethodType):
        parts = [value.__func__]
    elif isinstance(value, list | tuple | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    return [type(value).__name__, *[_plain(part, seen) for part in parts]]


def present_state(value: Any) -> Any:
    """A stand-in for variables and tables, by their contents, and for Python functions, by their code."""
    if isinstance(value, FuncGraph):
        ops = value.get_operations()
        attrs = [{name: getattr(x, "kernel", x) for name, x in op.attrs.items()} for op in ops]
        return [[op.type, [x.name for x in op.inputs]] for op in ops], attrs, [x.name for x in value.outputs]
    if isinstance(value, p.Storage):
        return value.read()
    if isinstance(value, Table):
        return value.export()
    return str(value) if isinstance(value, TensorShape) else _plain(value, set())


@raw_op(
    "DatasetFingerprint(input_dataset: variant) -> fingerprint: uint64",
    shape=of_rank(0),
    work=no_work,
    differentiable=False,
)
def fingerprint(dataset: Value) -> Value:
    p.require_eager()
    return np.array(fingerprint_of(dataset_in(dataset)), np.uint64)
