"""Users' own raw ops."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.autodiff.tape import GradientTape
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, registry
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor, to_array
from thalweg._engine.core.graph import Applied, FuncGraph
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import Signature
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variants import leave_shapes_to_rule
from thalweg._engine.primitives.graph import building

_ARGUMENTS = r"(?:\w+: (?:\w+ \* |\*)?\w+(?:, |(?=\)|$)))"
_SIGNATURE = re.compile(rf"[A-Z]\w*\({_ARGUMENTS}*\) -> {_ARGUMENTS}+")


class _Definition:
    """A user's function, with the signature that its op has."""

    def __init__(self, text: str, function: Callable[..., Any], allowed: Mapping[str, Collection[Any]]) -> None:
        if not _SIGNATURE.fullmatch(text):
            raise ValueError(f"{text!r} is not a signature such as 'Name(x: T, sizes: int32) -> y: T'.")
        keywords = inspect.getfullargspec(function).kwonlyargs
        if bare := [name for name in keywords if name not in function.__annotations__ or name in ("state", "name")]:
            raise TypeError(f"The attributes {bare} need annotations such as `float`, and can't be `state` or `name`.")
        self.function = function
        self.signature = signature = Signature(
            text, function, {k: set(map(as_dtype, v)) for k, v in allowed.items()}, {}
        )
        needed = {key for a in signature.outputs for key in (a.type, a.length) if isinstance(key, str)} | allowed.keys()
        if unset := needed - signature.inferred - signature.parameters.keys():
            raise ValueError(f"Nothing sets {sorted(unset)} in {text!r}: use it for an input, or as a keyword.")

    def register(self, meaning: Callable[..., Any], shape: Callable[..., Any], gradient: Any = None) -> RawOp:
        """Adds the op. `meaning` and `shape` take a list of inputs and the attributes, and give flat lists."""
        if registry.find(name := self.signature.name):
            raise ValueError(f"There already is an op named {name}.")
        single = len(self.signature.outputs) == 1 and not self.signature.outputs[0].is_list

        def shapes(*inputs: Any, **attrs: Any) -> Any:
            found = shape(list(inputs), attrs)
            return found[0] if single else found

        op = RawOp(self.signature, lambda *inputs, **attrs: meaning(list(inputs), attrs), {}, shapes, no_work, None)
        op.gradient_function = registry.GRADIENTS.get(name, gradient)
        registry.OPS[name] = op
        registry.USER_OPS.add(name)
        return op

    def output_dtypes(self, inputs: list[Any], attrs: dict[str, Any]) -> list[tuple[DType, ...]]:
        """Those of each output's tensors."""
        counts = [len(x) if type(x) is list else 1 for x in inputs]
        resolved = self.signature.resolve([as_dtype(x.dtype) for x in nest.flatten(inputs)], counts, attrs)
        return [output.dtypes(resolved) for output in self.signature.outputs]

    def call(self, inputs: list[Any], attrs: dict[str, Any], convert: Callable[[Any, DType], Any]) -> list[Any]:
        """The function's results as a flat list, each converted to the dtype that it should have."""
        outputs, returned = self.signature.outputs, self.function(*inputs, **attrs)
        groups = [returned] if len(outputs) == 1 else returned
        if not isinstance(groups, list | tuple) or len(groups) != len(outputs):
            raise BadOperand(f"its function must return {len(outputs)} results")
        results: list[Any] = []
        for output, group, wanted in zip(outputs, groups, self.output_dtypes(inputs, attrs)):
            if len(group := group if output.is_list else [group]) != len(wanted):
                raise BadOperand(f"its function gave {len(group)} tensors for {output.name}, not {len(wanted)}")
            results += map(convert, group, wanted)
        return results

    def grouped(self, flat: Sequence[Any], inputs: list[Any], attrs: dict[str, Any]) -> Any:
        """Results as a meaning returns them."""
        rest, outputs = iter(flat), zip(self.signature.outputs, self.output_dtypes(inputs, attrs))
        groups = [[next(rest) for _ in wanted] if output.is_list else next(rest) for output, wanted in outputs]
        return groups[0] if len(groups) == 1 else groups


def register_op(signature: str, **allowed: Collection[Any]) -> Callable[[Callable[..., Any]], RawOp]:
    """A decorator that makes a raw op from a function of tf ops. Graphs hold it as one node; the compiler sees inside.

    The function takes the inputs by position, and the attributes as annotated keyword-only parameters: int, float,
    bool, str, tf.DType, tf.TensorShape, or `tuple[X, ...]` of those. It must use no variable, and draw no random
    numbers. The op is called the same way, and is also in `tf.raw_ops`. Its gradient is that of the function, unless
    `tf.RegisterGradient` gives one.

        @tf.experimental.register_op("Cube(x: T) -> y: T", T=[tf.float32, tf.float64])
        def cube(x, *, scale: float = 1.0):
            return scale * x * x * x

    Args:
        signature: the name, inputs and outputs. Each has a dtype, as `x: int32`, or a type attribute, as `x: T`.
            `xs: N * T` is a list of one dtype, and `xs: *T` a list of any.
        **allowed: the dtypes that each type attribute may have, if not all.
    """

    def define(function: Callable[..., Any]) -> RawOp:
        definition = _Definition(signature, function, allowed)

        def traced(inputs: list[Any], attrs: dict[str, Any]) -> FuncGraph:
            with entered(None):
                graph = FuncGraph(definition.signature.name)
            graph.inputs = [
                graph.placeholder(as_dtype(x.dtype), _static_shape(x), "input") for x in nest.flatten(inputs)
            ]
            with graph.as_default():
                results = definition.call(nest.pack_sequence_as(inputs, graph.inputs), attrs, _as_tensor)
                graph.outputs = list(map(graph.capture, results))
            if graph.variables or any(operation.bound.op.state for operation in graph.get_operations()):
                raise BadOperand("its function uses a variable or random numbers; pass their values as inputs")
            return graph

        def meaning(inputs: list[Any], attrs: dict[str, Any]) -> Any:
            leave_shapes_to_rule()
            if building() is not None:
                return definition.grouped(lowering.inline(traced(inputs, attrs), nest.flatten(inputs)), inputs, attrs)
            with entered(None):
                tensors = nest.map_structure(lambda x: EagerTensor(np.asarray(x), as_dtype(x.dtype)), inputs)
                return definition.grouped(
                    [x._array for x in definition.call(tensors, attrs, _as_tensor)], inputs, attrs
                )

        def gradient(op: Applied, *grads: Tensor) -> Any:
            with GradientTape(watch_accessed_variables=False) as tape:
                inputs = list(map(registry.op("Identity"), op.inputs))  # one tensor may be given twice
                tape.watch(inputs)
                outputs = definition.call(list(op.bound.grouped(inputs)), op.bound.parameters, _as_tensor)
            pairs = [(y, grad) for y, grad in zip(outputs, grads) if y.dtype in dtypes.INEXACT]
            return tape.gradient([y for y, _ in pairs], inputs, [grad for _, grad in pairs])

        return definition.register(meaning, lambda *call: [x.shape for x in traced(*call).outputs], gradient)

    return define


def _static_shape(x: Any) -> TensorShape:
    return x.shape if isinstance(x, Tensor) else TensorShape([size if type(size) is int else None for size in x.shape])


def _as_tensor(value: Any, dtype: DType) -> Tensor:
    tensor = convert_to_tensor(value, dtype_hint=dtype)
    if tensor.dtype is not dtype:
        raise BadOperand(f"its function gave {tensor.dtype.name} where its signature says {dtype.name}")
    return tensor


def register_numpy_op(
    signature: str, shape: Callable[..., Any], **allowed: Collection[Any]
) -> Callable[[Callable[..., Any]], RawOp]:
    """Like `register_op`, for a pure function of NumPy arrays. The work before and after it stays compiled.

    Its inputs are read-only, and its results are cast to the signature's dtypes. It has no gradient until
    `tf.RegisterGradient` gives one.

        @tf.experimental.register_numpy_op("Sorted(x: T) -> y: T", shape=lambda x: x)
        def sort(x):
            return np.sort(x)

    Args:
        signature: as for `register_op`.
        shape: takes the inputs' static TensorShapes and the attributes. It gives the output's shape, with None for
            what it can't tell, or a list with one for each tensor if there are several. Results are checked against it.
        **allowed: as for `register_op`.
    """

    def define(function: Callable[..., Any]) -> RawOp:
        definition = _Definition(signature, function, allowed)
        outputs = definition.signature.outputs

        def shapes(inputs: list[Any], attrs: dict[str, Any]) -> list[TensorShape]:
            found = shape(*nest.map_structure(_static_shape, inputs), **attrs)
            return list(map(TensorShape, found if len(outputs) > 1 or outputs[0].is_list else [found]))

        def meaning(inputs: list[Any], attrs: dict[str, Any]) -> Any:
            p.require_eager()
            with entered(None):
                arrays = nest.map_structure(lambda x: np.broadcast_to(x, x.shape), inputs)  # read-only views
                results = definition.call(arrays, attrs, lambda value, dtype: to_array(np.asarray(value), dtype)[0])
            for result, promised in zip(results, shapes(inputs, attrs)):
                if not promised.is_compatible_with(result.shape):
                    raise BadOperand(f"its function gave shape {result.shape} where its shape rule says {promised}")
            return definition.grouped(results, inputs, attrs)

        return definition.register(meaning, shapes)

    return define
