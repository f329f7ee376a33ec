"""Calls of a function's graph while tapes record eagerly.

The graph is split in two. The forward graph also returns what the backward graph needs, and the tapes record it as one
op. That op's gradient is a call of the backward graph, made in the same way, so it can be differentiated in its turn.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, backpropagate, dense
from thalweg._engine.base import dtypes, nest, settings
from thalweg._engine.base.lru import Lru
from thalweg._engine.core import lowering, pruning
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import Applied, FuncGraph, Operation
from thalweg._engine.core.raw_op import FAULTS, Selective, as_op_error, raw_op
from thalweg._engine.core.segments import Runner
from thalweg._engine.core.tensor import SymbolicTensor, Tensor

_VARIANTS_KEPT = 16
Flags = tuple[bool, ...]


@raw_op("Call(input: *Tin) -> output: *Tout", private=True)
def _call(input: list[Any], *, split: Any, Tout: Any) -> list[Any]:
    raise AssertionError("a call is recorded after its forward graph has run, and never dispatched")


@_call.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    return op.attrs["split"].gradients(op, grads, wanted)


def _run(runner: Runner, body: FuncGraph, arguments: Sequence[Any]) -> list[Tensor]:
    try:
        with entered(None):  # Python code that the graph calls is not for the tapes to hear
            return runner.on_tensors(arguments, [y._dtype for y in body.outputs])
    except FAULTS as fault:
        raise as_op_error(fault, str(fault)) from None


class RecordedCalls:
    """Calls one graph, whose captures are eager, in any context."""

    def __init__(self, body: FuncGraph, runner: Runner) -> None:
        self._body, self._runner = body, runner
        self._splits: Lru[list[_Split]] = Lru(_VARIANTS_KEPT)  # empty if the graph can't be split

    def __call__(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        body, tapes = self._body, context.tapes
        if context.graph is not None or any(tape.inlines_calls for tape in tapes):
            return lowering.replay(body, arguments)
        if not tapes:
            return _run(self._runner, body, arguments)
        for variable in body.variables:
            variable.note_use()
        inputs = [*arguments, *[outside for outside, _ in body.captures]]
        flags = [[x._dtype in CARRIES_GRADIENTS and tape.watches(x) for x in inputs] for tape in tapes]
        watchers = [tape for tape, row in zip(tapes, flags) if True in row]
        if not watchers:
            return _run(self._runner, body, arguments)
        key = tuple(map(any, zip(*flags))), len(watchers) > 1 or watchers[0].sees_own_gradients
        found = self._splits.get(key)
        if found is None:
            try:
                with entered(None):
                    found = [_Split(body, *key, self._runner.always_compile)]
            except Exception as error:  # a gradient is missing or fails. Op by op, that only matters if it is needed.
                settings.debug("stages", f"{body.name}: runs op by op under this tape", error.__repr__)
                found = []
            self._splits.put(key, found)
        return found[0].call(inputs) if found else lowering.replay(body, arguments)


class _Derivation(NamedTuple):
    """The backward ops for one set of present and wanted gradients, in the joint graph."""

    seeds: list[SymbolicTensor]
    gradients: list[Any]  # one for each input: a tensor, IndexedSlices or None
    results: list[SymbolicTensor]  # their tensors
    effects: list[Operation]


class _Split:
    """A graph's forward and backward halves, for one set of watched inputs."""

    def __init__(self, body: FuncGraph, watched: Flags, higher_order: bool, always_compile: bool) -> None:
        self._name, self._always_compile, self._lock = body.name, always_compile, threading.RLock()
        inner = [*body.inputs, *[stand_in for _, stand_in in body.captures]]
        # Watched captures become arguments, which are never taken for constants. Handles stay captured, and come last.
        captured = range(len(body.inputs), len(inner))
        handles = [i for i in captured if watched[i] and inner[i]._dtype is dtypes.resource]
        fed = [*range(len(body.inputs)), *[i for i in captured if watched[i] and i not in handles]]
        self._chosen = fed + handles
        feeds, needed = [inner[i] for i in fed], lowering.needed_operations(body)
        # All derivations are added to this copy of the body, and then cut out of it.
        self._joint = joint = pruning.prune(body, feeds, body.outputs, needed, body.name)
        outside = [tensor for tensor, _ in body.captures]
        self._inputs = [*joint.inputs, *[joint.capture(outside[i - len(body.inputs)]) for i in handles]]
        self._operations, effects = joint.get_operations(), lowering.needed_operations(joint)
        self._outputs = list(joint.outputs)
        self._derivations: dict[tuple[Flags, Flags], _Derivation] = {}
        self._backwards: Lru[tuple[RecordedCalls, list[int], Any]] = Lru(_VARIANTS_KEPT)
        # In a second derivative the kept tensors get gradients too, whose backward graph may need yet more of them.
        while self._keep_more(tuple(watched[i] for i in self._chosen)) and higher_order:
            pass
        self._forward = pruning.prune(joint, joint.inputs, self._outputs, effects, f"{body.name}_forward")
        self._runner = Runner(self._forward, always_compile)
        attrs = {"split": self, "Tout": tuple(y._dtype for y in self._outputs)}
        self._bound = BoundOp(_call, attrs, (len(self._inputs),))

    def _keep_more(self, wanted: Flags) -> bool:
        """Adds to the outputs what a backward pass from all of them uses. Says whether there was any."""
        present = tuple(y._dtype in CARRIES_GRADIENTS and y._dtype is not dtypes.resource for y in self._outputs)
        derivation = self._derive(present, wanted)
        constants = {stand_in.op for _, stand_in in self._joint.captures}
        constants.update(op for op in self._operations if op.type == "Const" and not op.control_inputs)
        candidates = [y for op in self._operations if op not in constants for y in op.outputs]
        used = self._used(derivation, candidates) - set(map(id, (*self._inputs, *self._outputs)))
        self._outputs += [y for y in candidates if id(y) in used]
        return bool(used)

    def _used(self, derivation: _Derivation, available: list[SymbolicTensor]) -> set[int]:
        """The ids of the tensors that a derivation reads, if it has these."""
        feeds = [*available, *derivation.seeds]
        operations = pruning.needed_operations(self._joint, feeds, derivation.results, derivation.effects)
        assert not any(map(lowering.has_effects, set(operations).intersection(self._operations))), "it would run twice"
        read = {id(x) for op in operations for x in op.inputs}.union(map(id, derivation.results))
        return read.intersection(map(id, available))

    def _derive(self, present: Flags, wanted: Flags) -> _Derivation:
        joint, seeded = self._joint, tuple(i for i, flag in enumerate(present) if flag)
        key: Any = seeded, wanted
        if key not in self._derivations:
            before, ends = set(joint.get_operations()), [self._outputs[i] for i in seeded]
            seeds = [joint.placeholder(y._dtype, y.shape, "gradient") for y in ends]
            sources = [x if flag else None for x, flag in zip(self._inputs, wanted)]
            with joint.as_default():
                gradients = backpropagate(self._operations, list(zip(ends, seeds)), sources, keep_slices=True)
                results = [joint.capture(x) for x in nest.flatten(gradients, expand_composites=True) if x is not None]
            effects = [op for op in joint.get_operations() if op not in before and lowering.has_effects(op)]
            if self._operations:  # the gradient of a loop or branch may have put ops in front of it
                operations = joint.get_operations()
                self._operations = operations[: operations.index(self._operations[-1]) + 1]
            self._derivations[key] = _Derivation(seeds, gradients, results, effects)
        return self._derivations[key]

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Runs the forward graph, given the arguments and then the captures, and tells the tapes."""
        chosen = [inputs[i] for i in self._chosen]
        outputs = _run(self._runner, self._forward, chosen[: len(self._forward.inputs)])
        applied = Applied(self._bound, chosen, outputs)
        for tape in context.tapes:
            tape.record(applied)
        return outputs[: len(self._joint.outputs)]

    def gradients(self, op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
        """Calls the backward graph for a recorded call."""
        key = tuple([grad is not None for grad in grads]), tuple(wanted)
        with self._lock, entered(None):
            backward, indices, (leaves, structure) = self._backwards.get(key) or self._backward(*key)
        available = [*op.inputs, *op.outputs]
        results = iter(backward([*[dense(g) for g in grads if g is not None], *[available[i] for i in indices]]))
        return nest.join(structure, [None if leaf is None else next(results) for leaf in leaves])

    def _backward(self, present: Flags, wanted: Flags) -> tuple[RecordedCalls, list[int], Any]:
        derivation, available = self._derive(present, wanted), [*self._inputs, *self._outputs]
        handles = set(map(id, self._inputs[len(self._joint.inputs) :]))
        places = {id(x): i for i, x in reversed(list(enumerate(available))) if id(x) not in handles}
        indices = sorted(map(places.__getitem__, self._used(derivation, [available[i] for i in places.values()])))
        feeds = [*derivation.seeds, *[available[i] for i in indices]]
        body = pruning.prune(self._joint, feeds, derivation.results, derivation.effects, f"{self._name}_backward")
        form = nest.split(derivation.gradients, expand_composites=True)
        return self._backwards.put(
            (present, wanted), (RecordedCalls(body, Runner(body, self._always_compile)), indices, form)
        )
