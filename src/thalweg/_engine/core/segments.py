"""Runs a function's graph: as one program if it can, or else as compiled segments around the ops that need values.

Where to cut is found by trying. When an op stalls the lowering, the first remedy that applies is taken:

1. Small integer inputs of the segment that the op depends on are treated as sizes, so they can decide shapes.
2. The segment ends before the op, so that the op's operands are inputs of the next.
3. The op runs eagerly.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.gpu import on_host
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.timeline import FUNCTION, HOST, RECORDINGS, span
from thalweg._engine.core import lowering, placement, raw
from thalweg._engine.core.bound_op import SHAPE_LIKE, no_work
from thalweg._engine.core.context import placed
from thalweg._engine.core.graph import FuncGraph, Operation, out_of_scope
from thalweg._engine.core.lowering import Place, Stalled, place
from thalweg._engine.core.passes import optimised
from thalweg._engine.core.raw_op import FAULTS, explain
from thalweg._engine.core.tensor import EagerTensor, GpuTensor, SymbolicTensor, Tensor, static_value
from thalweg._engine.primitives.graph import NOTHING, QUIET, Graph, Node, Typed
from thalweg._engine.runtime.interpreter import picker
from thalweg._engine.runtime.specialiser import Sizes, Specialiser


def _boxed(item: Any) -> Array:
    box = np.empty((), object)
    box[()] = item
    return box


def _is_composite(x: SymbolicTensor, value: Array) -> bool:
    """Whether a value is a variant, such as a list, that can be taken apart into arrays."""
    return x._dtype is dtypes.variant and not value.ndim and hasattr(value.item(), "__tf_flatten__")


def _packed(x: SymbolicTensor, value: Array) -> Array:
    """A list that eager ops made, in the form that compiled code takes, if it has one. Any other value as it is."""
    is_loose = x._dtype is dtypes.variant and not value.ndim and hasattr(value.item(), "packed")
    return _boxed(value.item().packed()) if is_loose else value


def _may_hold_sizes(x: SymbolicTensor) -> bool:
    return x._dtype in dtypes.INDICES and (x.shape.num_elements() or 0) <= SHAPE_LIKE


class _Step:
    """Some of a runner's operations: what they read and write, and which values nothing needs after them."""

    def __init__(
        self, runner: Runner, stop: int, inputs: Sequence[SymbolicTensor], outputs: Sequence[SymbolicTensor]
    ) -> None:
        self.stop, self.inputs, self.outputs = stop, inputs, outputs
        self.reads, slots = list(map(place, inputs)), runner.slots
        self.pick, self.writes = picker([slots[x] for x in self.reads]), [slots[place(x)] for x in outputs]
        self.finished = [slots[x] for x in self.reads if runner.last_use[x] < stop]


class _Segment(_Step):
    """Consecutive operations that are compiled together."""

    def __init__(self, runner: Runner, start: int, stop: int, sizes: frozenset[Place] = frozenset()) -> None:
        self.start, self.sizes, self._runner = start, sizes, runner
        self.operations = runner.operations[start:stop]
        own = set(self.operations)
        outside = {place(x): x for op in self.operations for x in op.inputs if x.op not in own}
        inputs = [x for at, x in outside.items() if at not in runner.constants]
        outputs = [x for op in self.operations for x in op.outputs if runner.last_use.get(place(x), 0) >= stop]
        super().__init__(runner, stop, inputs, outputs)
        self._programs: Lru[tuple[Specialiser, list[Any]]] = Lru(16)
        self._handles = [i for i, x in enumerate(inputs) if x._dtype is dtypes.resource]
        self._others = [i for i, x in enumerate(inputs) if x._dtype is not dtypes.resource]
        # Where only the handles choose the program: the latest ones, and theirs. A loop's turns have the same.
        self._latest: tuple[list[Any], Specialiser] | None = None

    def run(self, values: Sequence[Array]) -> Sequence[Array]:
        if (latest := self._latest) is not None:
            if not self._handles:
                return latest[1](values)
            if latest[0] == [values[i].item() for i in self._handles]:
                return latest[1]([values[i] for i in self._others])
        if not self._runner.is_body:  # a loop's body would copy its lists in each turn
            values = list(map(_packed, self.inputs, values))
        arguments: list[Any] = []
        forms: list[Any] = []  # how each input is passed
        for x, at, value in zip(self.inputs, self.reads, values):
            if x._dtype is dtypes.resource and not getattr(resource := value.item(), "is_opaque", False):
                forms.append(("handle", resource))  # an iterator is opaque: programs neither see nor keep it
            elif _is_composite(x, value):
                leaves, structure = nest.split(value.item(), expand_composites=True)
                forms.append(("composite", (structure, len(leaves))))
                arguments += map(np.asarray, leaves)
            elif at in self.sizes and value.size <= SHAPE_LIKE:
                forms.append(("sizes", value.shape))
                arguments.append(Sizes(tuple(on_host(value).ravel().tolist()), value.dtype))
            else:
                forms.append(("array", None))
                arguments.append(value)
        key = (*forms, *[argument.dtype for argument in arguments])
        entry = self._programs.get(key)
        if entry is None:
            structures: list[Any] = []
            name = f"{self._runner.name}[{self.start}:{self.stop}]"
            program = Specialiser(
                partial(self._lower, forms, structures), name, self._runner.always_compile, self._runner.on_gpu
            )
            entry = self._programs.put(key, (program, structures))
        results = entry[0](arguments)
        if not any(entry[1]):
            handles = [resource for kind, resource in forms if kind == "handle"]
            has_variants = any(x._dtype is dtypes.variant for x in self.inputs)
            if len(handles) == len(self._handles) and not (self.sizes or has_variants):
                self._latest = handles, entry[0]
            return results
        flat = iter(results)
        return [
            _boxed(nest.join(form[0], [on_host(next(flat)) for _ in range(form[1])])) if form else next(flat)
            for form in entry[1]
        ]

    def _lower(self, forms: list[Any], structures: list[Any], types: Sequence[Typed]) -> Graph:
        remaining = iter(types)
        with Graph().building() as graph:

            def input_for(kind: str, detail: Any) -> Node:
                if kind == "handle":
                    return graph.constant(_boxed(detail))
                if kind == "composite":
                    leaves = [graph.input(*next(remaining)) for _ in range(detail[1])]
                    return graph.constant(_boxed(nest.join(detail[0], leaves)))
                dtype, shape = next(remaining)
                if kind == "array":
                    return graph.input(dtype, shape)
                graph.input(*NOTHING)
                return p.reshape(p.from_sizes(shape, dtype), detail)

            nodes = {place(x): input_for(*form) for x, form in zip(self.inputs, forms)}
            for x in (x for op in self.operations for x in op.inputs):
                if place(x) not in nodes and place(x) in self._runner.constants:
                    nodes[place(x)] = graph.constant(self._runner.constants[place(x)])
            lowering.lower_operations(self.operations, nodes)
            found: list[Any] = []
            for x in self.outputs:
                node = nodes[place(x)]
                if p.is_constant(node) and _is_composite(x, p.to_array(node)):
                    leaves, structure = nest.split(p.to_array(node).item(), expand_composites=True)
                    graph.outputs += [leaf if type(leaf) is Node else p.constant(leaf, np.int32) for leaf in leaves]
                    found.append((structure, len(leaves)))
                else:
                    graph.outputs.append(node)
                    found.append(None)
        if structures and structures != found:  # the programs for all shapes share one list
            raise Stalled(self.outputs[[a != b for a, b in zip(structures, found)].index(True)].op)
        structures[:] = found
        graph.prune()
        return graph

    def sizes_behind(self, operation: Operation) -> set[Place]:
        """The segment's small integer inputs from which the operation's are computed."""
        own, seen, waiting = set(self.operations), set(), list(operation.inputs)
        while waiting:
            x = waiting.pop()
            if place(x) not in seen and _may_hold_sizes(x):
                seen.add(place(x))
                waiting += x.op.inputs if x.op in own else ()
        return seen.intersection(self.reads)


class _EagerStep(_Step):
    """One operation that runs by itself."""

    def __init__(self, runner: Runner, index: int) -> None:
        self._operation = operation = runner.operations[index]
        super().__init__(runner, index + 1, operation.inputs, operation.outputs)
        self._on_gpu, self._is_small = runner.on_gpu, operation.bound.op.work is no_work

    def _tensors(self, values: Sequence[Array]) -> list[EagerTensor]:
        return [EagerTensor(on_host(value), x._dtype) for value, x in zip(values, self.inputs)]

    def run(self, values: Sequence[Array]) -> Sequence[Array]:
        bound, origin = self._operation.bound, self._operation.origin
        try:
            if self._is_small and not (RECORDINGS or self._on_gpu):
                return self._run_on_arrays(values)
            tensors = self._tensors(values)
            results: Any = bound.run_timed(tensors, HOST, origin) if RECORDINGS else bound.run(tensors)
        except FAULTS as fault:
            raise explain(fault, self._operation.type, self._tensors(values), origin) from None
        return [tensor._array for tensor in results]

    def _run_on_arrays(self, values: Sequence[Array]) -> Sequence[Array]:
        """`BoundOp.run` without the tensors, which would take longer than an op on a list does."""
        bound = self._operation.bound
        try:
            results = QUIET.copy().run(bound.evaluate, values)
        except Exception as problem:
            bound.look_for_cause(problem, self._tensors(values))
            raise
        if bound.single:
            return [np.asarray(results[0], bound.output_dtypes[0].numpy)]
        return [np.asarray(value, dtype.numpy) for value, dtype in zip(results, bound.output_dtypes)]


class Runner:
    """A function from the arrays of a graph's inputs to those of its outputs."""

    def __init__(
        self, body: FuncGraph, always_compile: bool = False, is_body: bool = False, on_gpu: bool = False
    ) -> None:
        self.name, self.always_compile, self.is_body, self.on_gpu = body.name, always_compile, is_body, on_gpu
        self._original = body
        self._body = final = cache(lambda: body if is_body else optimised(body))
        has_handles = any(x._dtype.kind == "O" for x in (*body.inputs, *body.outputs))
        self.whole = (
            None
            if has_handles
            else Specialiser(lambda types: lowering.lower(final(), types), body.name, always_compile, on_gpu)
        )
        self._steps: dict[int, _Segment | _EagerStep] | None = None

    @cached_property
    def prefers_the_gpu(self) -> bool:
        """Whether the graph has captured a tensor or a variable of the GPU's, or has an op that asks for it."""
        names = {operation.device for operation in self._original.get_operations()}
        return any(type(x) is GpuTensor for x, _ in self._original.captures) or any(map(placement.names_the_gpu, names))

    @cached_property
    def _for_the_gpu(self) -> Runner:
        return Runner(self._original, self.always_compile, on_gpu=True)

    def on_tensors(self, tensors: Sequence[Any], types: Sequence[DType]) -> list[Tensor]:
        """Runs the whole graph on the one device where it belongs. The results have these dtypes."""
        if not placement.goes_to_the_gpu(tensors, self.prefers_the_gpu):
            return list(map(EagerTensor, self([tensor._array for tensor in tensors]), types))
        with placed(None):  # Python code that the graph calls is the host's
            return placement.gpu_tensors(self._for_the_gpu(list(map(placement.held, tensors))), types)

    def __call__(self, arrays: Sequence[Array], is_timed: bool = False) -> list[Array]:
        if RECORDINGS and not is_timed:
            with span(FUNCTION, self.name):
                return self(arrays, True)
        if self.whole is not None:
            try:
                return self.whole(arrays)
            except Stalled:  # raised while lowering, before anything ran
                self.whole = None
        steps = self._plan() if self._steps is None else self._steps
        values: list[Any] = [*self._initial, *arrays]
        position, end = 0, len(self.operations)
        while position < end:
            step = steps[position]
            try:
                results = step.run(step.pick(values))
            except Stalled as stall:
                assert isinstance(step, _Segment)
                self._revise(steps, step, stall.operation)
                continue
            except BaseException:
                for value in values:  # a traceback could keep a mutex's lock alive for long
                    is_handle = value is not None and value.dtype == object and not value.ndim
                    if is_handle and hasattr(value.item(), "abandon"):
                        value.item().abandon()
                raise
            position = step.stop
            for slot in step.finished:
                values[slot] = None
            for slot, value in zip(step.writes, results):
                values[slot] = value
        return list(self._pick_outputs(values))

    def _plan(self) -> dict[int, _Segment | _EagerStep]:
        body = self._body()
        for outside, _ in body.captures:
            if not isinstance(outside, EagerTensor):
                raise out_of_scope(outside)
        needed = lowering.needed_operations(body)
        known = [stand_in for _, stand_in in body.captures] + [
            op.outputs[0] for op in needed if op.bound.op is raw.Const
        ]
        self.constants: dict[Place, Any] = {place(x): static_value(x) for x in known}
        self.operations = [op for op in needed if op.bound.op is not raw.Const]
        self.last_use = {place(x): index for index, op in enumerate(self.operations) for x in op.inputs}
        self.last_use |= dict.fromkeys(map(place, body.outputs), len(self.operations))
        others = [*self.constants, *(place(x) for op in self.operations for x in op.outputs)]
        self.slots = {x: slot for slot, x in enumerate([*others, *map(place, body.inputs)])}
        self._initial = list(map(self.constants.get, others))
        self._pick_outputs = picker([self.slots[place(x)] for x in body.outputs])
        self._steps = {0: _Segment(self, 0, len(self.operations))}
        return self._steps

    def _revise(self, steps: dict[int, _Segment | _EagerStep], segment: _Segment, stalled: Operation) -> None:
        start, stop = segment.start, segment.stop
        index = start + segment.operations.index(stalled)
        if sizes := segment.sizes_behind(stalled) - segment.sizes:
            steps[start] = _Segment(self, start, stop, segment.sizes | sizes)
        elif index > start:
            steps[index] = _Segment(self, index, stop)
            steps[start] = _Segment(self, start, index)
        else:
            if index + 1 < stop:
                steps[index + 1] = _Segment(self, index + 1, stop)
            steps[index] = _EagerStep(self, index)


def run(body: FuncGraph, arrays: Sequence[Array]) -> list[Array]:
    """Runs a graph that an op holds, such as a loop's body. Its programs are kept with the graph."""
    if "runner" not in vars(body):
        vars(body)["runner"] = Runner(body, is_body=True)
    return vars(body)["runner"](list(map(np.asarray, arrays)))
