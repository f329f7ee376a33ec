"""A raw op with its attributes settled, and the three ways to evaluate its meaning: on arrays, shapes or nodes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes, timeline
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.gpu import on_host
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core import registry
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, static_value
from thalweg._engine.primitives.graph import NOTHING, QUIET, Graph, Node, Typed
from thalweg._engine.runtime.specialiser import Sizes, Specialiser

LARGE = 2**18  # elements of work from which an eager op goes to the compiler
_SHORT_ROW = 32
SHAPE_LIKE = 32  # integer inputs of up to this many elements may be shapes, axes or paddings
_INFERENCES_KEPT = 128


def no_work(*inputs: Any, **attrs: Any) -> int:
    """The `work=` of ops whose NumPy meaning takes the same time at any size, such as views."""
    return 0


class BoundOp:
    """One raw op, for particular attributes and input dtypes."""

    def __init__(self, op: Any, attrs: dict[str, Any], counts: tuple[int, ...]) -> None:
        self.op, self.attrs, self.counts = op, attrs, counts
        signature = op.signature
        self.parameters = {name: attrs[name] for name in signature.parameters}
        self.state: Any = op.state and op.state(**self.parameters)
        keywords = self.parameters | ({"state": self.state} if op.state else {})
        self.meaning = partial(op.meaning, **keywords) if keywords else op.meaning
        self._work = op.work and (partial(op.work, **self.parameters) if self.parameters else op.work)
        self._has_lists = signature.has_lists
        self.output_dtypes: tuple[DType, ...] = sum((output.dtypes(attrs) for output in signature.outputs), ())
        self.single = len(signature.outputs) == 1 and not signature.outputs[0].is_list
        arguments = [argument for argument, count in zip(signature.inputs, counts) for _ in range(count)]
        self._ranks = {i: (a.name, op.ranks[a.name]) for i, a in enumerate(arguments) if a.name in op.ranks}
        self._programs: Lru[Specialiser] | None = None
        self._needs_values = False
        self._inferred: dict[Hashable, list[tuple[TensorShape, Array | None]]] = {}
        self.shared_as: Any = None  # its key in the op's `bound_ops`

    def with_gradient(self, name: str) -> BoundOp:
        """The same op, differentiated by the gradient that is registered under this name."""
        bound, op = copy.copy(self), copy.copy(self.op)
        op.gradient_function, op.differentiable = registry.gradient(name), True
        bound.op, bound.attrs = op, self.attrs | {"_gradient_op_type": name}
        return bound

    def grouped(self, flat: Sequence[Any]) -> Sequence[Any]:
        """A flat list with one item for each input tensor, regrouped to have one for each input."""
        if not self._has_lists:
            return flat
        items = iter(flat)
        inputs = zip(self.op.signature.inputs, self.counts)
        return [[next(items) for _ in range(count)] if input.is_list else next(items) for input, count in inputs]

    def grouped_outputs(self, flat: Sequence[Any]) -> list[Any]:
        """The same for the outputs."""
        items = iter(flat)
        return [
            [next(items) for _ in output.dtypes(self.attrs)] if output.is_list else next(items)
            for output in self.op.signature.outputs
        ]

    def results(self, flat: Sequence[Tensor]) -> Any:
        """The outputs as callers get them: a tensor, a list, a named tuple of those, or None."""
        if self.single:
            return flat[0]
        groups = self.grouped_outputs(flat)
        return self.op.result_type(*groups) if len(groups) > 1 else groups[0] if groups else None

    def evaluate(self, values: Sequence[p.Value]) -> list[p.Value]:
        """Calls the meaning, from a flat list to a flat list."""
        if self._ranks:
            for index, (name, rank) in self._ranks.items():
                if values[index].ndim != rank:
                    raise BadOperand(f"{name} must have rank {rank}, but has rank {values[index].ndim}")
        returned = self.meaning(*(self.grouped(values) if self._has_lists else values))
        if self.single:
            return [returned]
        outputs = self.op.signature.outputs
        groups = zip(outputs, returned if len(outputs) > 1 else (returned,))
        return [value for output, group in groups for value in (group if output.is_list else (group,))]

    def lower(self, graph: Graph, nodes: Sequence[Node]) -> list[Node]:
        """Adds the op's primitives to the graph that is being built."""
        values = zip(self.evaluate(nodes), self.output_dtypes, strict=True)
        results = [value if type(value) is Node else graph.constant(value, dtype.numpy) for value, dtype in values]
        assert all(x.dtype == dtype.numpy for x, dtype in zip(results, self.output_dtypes)), f"{self.op} gave {results}"
        return results

    def work(self, arrays: Sequence[Array]) -> int:
        """Roughly how many elements an eager call handles."""
        if self._work:
            return self._work(*(self.grouped(arrays) if self._has_lists else arrays))
        most = 0
        for array in arrays:
            if array.size > most:
                most = array.size
        return most

    def run(self, inputs: Sequence[EagerTensor]) -> list[Tensor]:
        """Computes the outputs: on NumPy if the work is small, or else with compiled code."""
        arrays = [tensor._array for tensor in inputs]
        try:
            small = self.work(arrays) < LARGE
            values = QUIET.copy().run(self.evaluate, arrays) if small else self.run_compiled(arrays)
        except Exception as problem:
            self.look_for_cause(problem, inputs)
            raise
        if self.single:
            dtype = self.output_dtypes[0]
            return [EagerTensor(np.asarray(values[0], dtype.numpy), dtype)]
        return [EagerTensor(np.asarray(value, t.numpy), t) for value, t in zip(values, self.output_dtypes)]

    def look_for_cause(self, problem: Exception, inputs: Sequence[EagerTensor]) -> None:
        """If NumPy tripped over the operands, raises what the shape rules find wrong with them."""
        if not isinstance(problem, BadOperand | Unsupported | MemoryError):
            self.infer(inputs)

    def run_timed(self, inputs: Sequence[EagerTensor], category: str, line: str) -> list[Tensor]:
        """`run`, for the profiler."""
        shapes = timeline.shapes_text((x._dtype, x._array.shape) for x in inputs)
        with timeline.span(category, self.op.name, timeline.Work(shapes, line)):
            return self.run(inputs)

    def run_compiled(self, arrays: list[Any], on_gpu: bool = False) -> Sequence[Any]:
        """Runs the op as a program. On the GPU, arrays may be there too, and handles are constants."""
        # Small integer inputs become constants, but only for ops that need them to be: each value costs a program.
        fixed = {
            i: on_host(a)
            for i, a in enumerate(arrays)
            if (self._needs_values and a.dtype.kind == "i" and a.size <= SHAPE_LIKE) or (on_gpu and a.dtype.hasobject)
        }
        self._programs = self._programs or Lru(64)
        repeating = [i for i, a in enumerate(arrays) if 0 in getattr(a, "strides", ()) and a.size > SHAPE_LIKE]
        # A short last axis, such as channels, gets programs of its own: as a symbol it would be ten times slower.
        rows = [a.shape[-1:] if a.ndim > 1 and a.shape[-1] <= _SHORT_ROW else None for a in arrays]
        key = (on_gpu, *repeating, *rows, *[(i, a.shape, a.tobytes()) for i, a in fixed.items()])
        program = self._programs.get(key)
        if program is None:
            lower = self._lowering(fixed, repeating, len(arrays))
            program = self._programs.put(key, Specialiser(lower, self.op.name, on_gpu=on_gpu))
        arguments: list[Any] = [_unrepeated(a) if i in repeating else a for i, a in enumerate(arrays) if i not in fixed]
        try:
            return program(arguments + [Sizes(arrays[i].shape, NOTHING[0]) for i in repeating])
        except sizes.NotStatic:
            if self._needs_values:
                values = QUIET.copy().run(self.evaluate, list(map(on_host, arrays)))
                return [np.asarray(value, dtype.numpy) for value, dtype in zip(values, self.output_dtypes)]
        self._needs_values = True
        return self.run_compiled(arrays, on_gpu)

    def _lowering(self, fixed: dict[int, Array], repeating: list[int], count: int) -> Callable[..., Graph]:
        def lower(types: Sequence[Typed]) -> Graph:
            remaining = iter(types)
            with Graph().building() as graph:
                nodes = [
                    graph.constant(fixed[i]) if i in fixed else graph.input(*next(remaining)) for i in range(count)
                ]
                for i, (_, shape) in zip(repeating, remaining):
                    graph.input(*NOTHING)
                    nodes[i] = p.broadcast_to(nodes[i], shape)
                graph.outputs = self.lower(graph, nodes)
            return graph

        return lower

    def infer(self, inputs: Sequence[Tensor]) -> list[tuple[TensorShape, Array | None]]:
        """Each output's static shape, and what is known of its value."""
        key = _static_key(inputs)
        if (inferred := self._inferred.get(key)) is not None:
            return inferred
        try:
            with Graph(abstract=True).building() as graph:
                nodes = [
                    _abstract(graph, x, self._ranks[i][1] if i in self._ranks else None) for i, x in enumerate(inputs)
                ]
                results = self.lower(graph, nodes)
            inferred = [(to_static_shape(x.shape), x.known) for x in results]
        except sizes.NotStatic:  # a rule may look at more than the key holds
            shapes = self.op.shape(*self.grouped(inputs), **self.parameters) if self.op.shape else None
            if self.single or shapes is None:
                shapes = [shapes] * len(self.output_dtypes)
            return [(as_shape(shape), None) for shape in shapes]
        if key is not None:
            if len(self._inferred) >= _INFERENCES_KEPT:
                self._inferred.clear()
            self._inferred[key] = inferred
        return inferred


def value_key(known: Array) -> Hashable | None:
    """What stands for a few numbers, or partly known sizes, in a cache's key. None for any other array."""
    if known.size > SHAPE_LIKE:
        return None
    if not known.dtype.hasobject:
        return known.dtype, known.shape, known.tobytes()
    items = tuple([None if item is UNKNOWN else item if type(item) is int else () for item in known.flat])
    return None if () in items else (known.shape, items)


def _static_key(inputs: Sequence[Tensor]) -> Hashable | None:
    """All that a meaning can learn about these tensors while they are traced, if that is little."""
    key: list[Any] = []
    for x in inputs:
        if type(x) is not SymbolicTensor:
            return None
        if x._known is None:
            key += x._shape._dims, None
        elif (value := value_key(x._known)) is None:
            return None
        else:
            key += x._shape._dims, value
    return tuple(key)


def _unrepeated(array: Array) -> Array:
    """What a broadcast view repeats. Native code would need the view itself written out in full."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def to_static_shape(shape: sizes.Shape) -> TensorShape:
    """Sizes as a TensorShape."""
    return TensorShape.of(tuple(None if size is UNKNOWN else int(size) for size in shape))


def to_sizes(shape: TensorShape) -> sizes.Shape | None:
    """A TensorShape as sizes, or None if its rank is unknown."""
    return None if shape._dims is None else tuple(UNKNOWN if size is None else size for size in shape._dims)


def _abstract(graph: Graph, tensor: Tensor, rank: int | None) -> Node:
    shape = to_sizes(tensor.shape)
    if shape is None:
        if rank is None:
            raise sizes.NotStatic
        shape = (UNKNOWN,) * rank
    if (value := static_value(tensor, rely=False)) is not None:
        return graph.constant(value)
    assert isinstance(tensor, SymbolicTensor)
    node = graph.input(tensor._dtype.numpy, shape)
    node.known = tensor._known
    return node
