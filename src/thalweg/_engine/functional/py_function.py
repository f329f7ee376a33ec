"""Ops that call Python while a graph runs: `tf.py_function` on tensors, and `tf.numpy_function` on arrays.

They run between a function's compiled segments, so they may use variables and call other functions.
"""

from __future__ import annotations

import functools
import itertools
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.autodiff.tape import GradientTape
from thalweg._engine.base import arrays, dtypes, errors, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.origin import user_line
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, dispatch, raw_op
from thalweg._engine.core.spec import TensorSpec, TypeSpec, is_composite
from thalweg._engine.core.tensor import EagerTensor, Tensor, out_of_scope
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.tracing.arguments import match_each, tensor_specs

_ERROR_CLASSES = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
}
Kernel = Callable[[list[EagerTensor]], Sequence[Tensor]]


class _Token(str):
    """The name by which an op knows a Python function. The op holds it, and so keeps the function alive."""

    kernel: Kernel


_tokens: weakref.WeakValueDictionary[str, _Token] = weakref.WeakValueDictionary()


class _Recording(bytes):
    """What one run of a py_function did. It travels to the gradient in a string tensor, so each run has its own."""

    tape: GradientTape
    sources: list[EagerTensor]
    targets: Sequence[Tensor]


def _run(input: list[Value], token: str, types: Sequence[DType]) -> list[Array]:
    p.require_eager()
    if (found := _tokens.get(token)) is None:
        raise BadOperand(f"the Python function {token} doesn't exist in this process: graphs can't carry Python code")
    with entered(None):
        results: Any = found.kernel([EagerTensor(np.asarray(x), dtype) for x, dtype in zip(input, types)])
    return [x._array for x in results]


@raw_op("EagerPyFunc(input: *Tin) -> output: *Tout", work=no_work, effects=True, hints={"is_async": False})
def eager_py_func(input: list[Value], *, token: str, Tin: tuple[DType, ...], Tout: tuple[DType, ...]) -> list[Value]:
    return _run(input, token, Tin)


@raw_op("PyFunc(input: *Tin) -> output: *Tout", work=no_work, effects=True, differentiable=False)
def py_func(input: list[Value], *, token: str, Tin: tuple[DType, ...], Tout: tuple[DType, ...]) -> list[Value]:
    return _run(input, token, Tin)


@raw_op("PyFuncStateless(input: *Tin) -> output: *Tout", work=no_work, differentiable=False)
def py_func_stateless(
    input: list[Value], *, token: str, Tin: tuple[DType, ...], Tout: tuple[DType, ...]
) -> list[Value]:
    return _run(input, token, Tin)


def _add(op: RawOp, kernel: Kernel, inputs: Sequence[Tensor], types: Sequence[DType], name: str | None) -> list[Tensor]:
    token = _Token(f"pyfunc_{os.urandom(8).hex()}")  # so that a graph from another process can't name the wrong one
    token.kernel, _tokens[str(token)] = kernel, token
    # Not `op(...)`, whose cache of attributes would keep the function alive.
    counts = (len(inputs),)
    attrs = op.signature.resolve([x._dtype for x in inputs], counts, {"token": token, "Tout": tuple(types)})
    return list(dispatch(BoundOp(op, attrs, counts), inputs, name))


def _add_recorded(
    kernel: Kernel, inputs: Sequence[Tensor], types: Sequence[DType], name: str | None, continues: int | None = None
) -> list[Tensor]:
    """Adds an EagerPyFunc with one more output, for its gradient.

    A gradient `continues` the recording that is its input of that index, so that it can be differentiated in turn.
    """

    def recorded(tensors: list[EagerTensor]) -> list[Tensor]:
        recording = _Recording()
        if continues is None:
            recording.tape, recording.sources = GradientTape(persistent=True, watch_accessed_variables=False), tensors
        else:
            earlier = tensors[continues]._array.item()
            recording.tape, recording.sources = earlier.tape, earlier.sources + tensors[continues:]
        with recording.tape as tape:
            tape.watch([x for x in recording.sources if x._dtype in dtypes.INEXACT])
            recording.targets = kernel(recording.sources)
        box = np.empty((), object)
        box[()] = recording
        return [*recording.targets, EagerTensor(box, dtypes.string)]

    *outputs, receipt = _add(eager_py_func, recorded, inputs, [*types, dtypes.string], name)
    receipt.set_shape([])
    return outputs


@eager_py_func.gradient
def _(op: Applied, *grads: Any) -> list[Tensor | None]:
    count = len(op.inputs)
    wanted = [i for i, x in enumerate(op.inputs) if x._dtype in dtypes.INEXACT]
    seeded = [i for i, y in enumerate(op.outputs) if y._dtype in dtypes.INEXACT]

    def backward(tensors: list[EagerTensor]) -> list[Tensor]:
        forward = tensors[count]._array.item()
        targets, sources = [forward.targets[i] for i in seeded], [tensors[i] for i in wanted]
        found = forward.tape.gradient(targets, sources, tensors[count + 1 :], "zero")
        return [convert_to_tensor(gradient) for gradient in found]

    inputs = [*op.inputs, op.outputs[-1], *[convert_to_tensor(grads[i]) for i in seeded]]
    found = dict(zip(wanted, _add_recorded(backward, inputs, [op.inputs[i]._dtype for i in wanted], None, count)))
    return [found.get(index) for index in range(count)]


def _guarded(func: Callable[..., Any], origin: str, kernel: Callable[[Any], Any], tensors: list[Any]) -> Any:
    """Calls a kernel, and turns its exception into the `tf.errors` class that a graph would raise."""
    try:
        return kernel(tensors)
    except errors.OpError:
        raise
    except Exception as problem:
        label = getattr(func, "__name__", type(func).__name__)
        raise as_python_error(problem, f"the Python function {label}, called through {origin}") from problem


def as_python_error(problem: Exception, place: str) -> errors.OpError:
    """The `tf.errors` exception for one that a user's Python code raised while an op ran it."""
    cls = next((error for kind, error in _ERROR_CLASSES.items() if isinstance(problem, kind)), errors.UnknownError)
    return cls(None, None, f"{type(problem).__name__}: {problem}\nIn {place}")


def _as_list(returned: Any, count: int) -> list[Any]:
    """What a function returned, as one item for each entry of `Tout`."""
    if not count:
        return []
    results = [] if returned is None else list(returned) if isinstance(returned, list | tuple) else [returned]
    if len(results) != count:
        raise ValueError(f"it returned {len(results)} values, but Tout asks for {count}.")
    return results


def _decorator(wrap: Callable[..., Any], func: Any, inp: Any, Tout: Any, **options: Any) -> Any:
    """What `py_function` or `numpy_function` gives when it is used as a decorator."""
    if Tout is None:
        raise TypeError(f"{wrap.__name__} needs Tout: the dtype of the result, or a list of dtypes.")
    if func is None:
        if inp is not None:
            raise TypeError(f"{wrap.__name__} takes no inp when it is used as a decorator.")
        return functools.partial(wrap, Tout=Tout, **options)

    @functools.wraps(func)
    def wrapper(*args: Any) -> Any:
        return wrap(func, args, Tout, **options)

    return wrapper


def _check_call(func: Any, inp: Any) -> None:
    if not callable(func):
        raise ValueError(f"func must be callable, not {func!r}.")
    if not isinstance(inp, list | tuple):
        raise TypeError(f"inp must be a list or tuple of arguments, not a {type(inp).__name__}.")


def _shaped_like(Tout: Any, results: list[Any]) -> Any:
    if not results and context.graph is not None:
        return context.graph.last_operation
    return results if isinstance(Tout, list | tuple) else results[0]


def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None) -> Any:
    """Calls `func(*inp)` eagerly each time the graph runs. Gradients flow through it to `inp`.

    `Tout` is a dtype or spec for the result, or a list of them. Without `inp`, this is a decorator.
    """
    if func is None or inp is None or Tout is None:
        return _decorator(py_function, func, inp, Tout, name=name)
    _check_call(func, inp)
    arguments = [x if is_composite(x) else convert_to_tensor(x) for x in inp]
    inputs, structure = nest.split(arguments, expand_composites=True)
    given = Tout if isinstance(Tout, list | tuple) else [Tout]
    specs = [x if isinstance(x, TypeSpec) else TensorSpec(None, x) for x in given]

    def kernel(tensors: list[Any]) -> list[Tensor]:
        returned = _as_list(func(*nest.join(structure, tensors)), len(specs))
        return match_each(specs, returned, (f"result {index}" for index in itertools.count()))

    guarded = functools.partial(_guarded, func, user_line(), kernel)
    inputs, wanted = list(map(convert_to_tensor, inputs)), tensor_specs(specs)
    if context.graph is None:
        if leaked := [x for x in inputs if not isinstance(x, EagerTensor)]:
            raise out_of_scope(leaked[0])
        outputs = guarded(inputs)
    else:
        outputs = _add_recorded(guarded, inputs, [spec.dtype for spec in wanted], name)
        for tensor, spec in zip(outputs, wanted):
            tensor.set_shape(spec.shape)
    remaining = iter(outputs)
    results = [
        nest.join(form, [next(remaining) if isinstance(part, TensorSpec) else part for part in parts])
        for parts, form in (spec._split() for spec in specs)
    ]
    return _shaped_like(Tout, results)


def _from_numpy(value: Any, dtype: DType) -> Tensor:
    if isinstance(value, np.ndarray | np.generic) and value.dtype == dtype.numpy and dtype.kind in "biufc":
        return EagerTensor(arrays.copy(np.asarray(value)), dtype)
    if getattr(value, "dtype", dtype.numpy) != dtype.numpy and dtype is not dtypes.string:
        raise TypeError(f"it returned {value.dtype} values, but Tout asks for {dtype.name}. Use astype.")
    return convert_to_tensor(value, dtype)


def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls `func` on NumPy copies of `inp` each time the graph runs. Gradients stop here.

    `Tout` is the result's dtype, or a list of them. Unless `stateful`, the call is dropped if its results are unused.
    Without `inp`, this is a decorator.
    """
    if func is None or inp is None or Tout is None:
        return _decorator(numpy_function, func, inp, Tout, stateful=stateful, name=name)
    _check_call(func, inp)
    types = [as_dtype(x) for x in (Tout if isinstance(Tout, list | tuple) else [Tout])]
    inputs = [convert_to_tensor(x) for x in inp]

    def call(tensors: list[Any]) -> Any:
        return func(*[x.numpy() if x._dtype is dtypes.string else np.array(x) for x in tensors])

    if context.graph is None:  # as in TensorFlow, exceptions keep their class, and arrays their dtype
        returned = _as_list(call(inputs), len(types))
        results = [convert_to_tensor(x, None if hasattr(x, "dtype") else t) for x, t in zip(returned, types)]
        return _shaped_like(Tout, results) if types else None

    def kernel(tensors: list[Any]) -> list[Tensor]:
        return list(map(_from_numpy, _as_list(call(tensors), len(types)), types))

    guarded = functools.partial(_guarded, func, user_line(), kernel)
    return _shaped_like(Tout, _add(py_func if stateful else py_func_stateless, guarded, inputs, types, name))
