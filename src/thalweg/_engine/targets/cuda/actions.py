"""A region's kernels for particular sizes, as calls that queue them, given where the buffers are."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Role
from thalweg._engine.primitives import control, reductions
from thalweg._engine.targets.cuda.codegen import STATUS, Code
from thalweg._engine.targets.cuda.device import Owned, gpu
from thalweg._engine.targets.cuda.driver import cu
from thalweg._engine.targets.cuda.kernels import BLOCK
from thalweg._engine.targets.cuda.libraries import MatrixProduct, WindowProduct

Addresses = dict[Buffer, int]
WORKSPACE = Buffer(Role.TEMPORARY, np.dtype(np.uint8), 0)  # of the libraries
_FEWEST_REPLAYED, _MOST_REPLAYED = 3, 2**15  # launches in a graph
_ARENA_ALIGNMENT = 64


class Action(NamedTuple):
    """Some work to queue. It has infinitely many `launches` if the host must read values to steer it."""

    queue: Callable[[Addresses], None]
    launches: float = 1


def _in_order(actions: Sequence[Action]) -> Action:
    def queue(addresses: Addresses) -> None:
        for action in actions:
            action.queue(addresses)

    return Action(queue, sum(action.launches for action in actions))


class _Replay:
    """Work that is launched as one graph, from its second run on. The first lets the libraries load their kernels."""

    def __init__(self, action: Action) -> None:
        self._action, self._has_run = action, False
        self.graph: Owned | None = None

    def __call__(self, addresses: Addresses) -> None:
        if not self._has_run:
            self._action.queue(addresses)
            self._has_run = True
            return
        self.graph = self.graph or gpu().captured(partial(self._action.queue, addresses))
        cu.GraphLaunch(self.graph.handle, gpu().stream)


def status(addresses: Addresses) -> list[int]:
    """Waits for the queued work, and reads what the checks have written."""
    return gpu().download(addresses[STATUS], STATUS.dtype, (int(STATUS.count),)).tolist()


class Plan:
    """`queue(addresses)` runs the kernels. If there are `replays`, they must be forgotten when an address changes."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        code: Code,
        module: Owned | None,
        symbol_values: Sequence[int],
        tensor_float: bool,
    ) -> None:
        self._code, self._module, self._values, self._tensor_float = code, module, symbol_values, tensor_float
        self.replays: list[_Replay] = []
        self.workspace_bytes = 0
        clear = Action(lambda addresses: cu.MemsetD8Async(addresses[STATUS], 0, STATUS.dtype.itemsize, gpu().stream))
        self.queue = self._sequence(kernels, True, [clear] if code.checks else []).queue

    def _fixed(self, sized: Any) -> Any:
        return sizes.evaluate(sized, self._values)

    def _sequence(self, kernels: Sequence[Kernel], may_replay: bool, first: Sequence[Action] = ()) -> Action:
        actions, runs = [*first, *(self._action(kernel, may_replay) for kernel in kernels)], []
        for _, neighbours in itertools.groupby(actions, lambda action: action.launches > _MOST_REPLAYED):
            run = _in_order(list(neighbours))
            if may_replay and _FEWEST_REPLAYED <= run.launches <= _MOST_REPLAYED:
                self.replays.append(_Replay(run))
                run = Action(self.replays[-1], run.launches)
            runs.append(run)
        return _in_order(runs)

    def _action(self, kernel: Kernel, may_replay: bool) -> Action:
        if kernel.main_step.primitive is control.SCAN:
            return self._scan(kernel)
        if kernel.bodies:
            return self._steered(kernel, may_replay)
        return self._product(kernel) if kernel.main_step.primitive is reductions.LIBRARY_DOT else self._launch(kernel)

    def _place(self, access: Access) -> Callable[[Addresses], int]:
        owner, offset = access.buffer.owner, self._fixed(access.layout.offset) * access.buffer.dtype.itemsize
        return lambda addresses: addresses[owner] + offset

    def _alignment(self, buffer: Buffer, offset: Any) -> int:
        """A power of two of which the address is always a multiple."""
        found, owner = math.gcd(_ARENA_ALIGNMENT, self._fixed(offset) * buffer.dtype.itemsize), buffer.owner
        if owner.role is not Role.SHIFTED:
            return found
        return math.gcd(found, *(self._alignment(owner.source.buffer, n) for n in owner.source[1:]))

    def _launch(self, kernel: Kernel) -> Action:
        assert self._module is not None
        name, buffers, symbols, threads = self._code.entries[kernel]
        function, stream = cu.ModuleGetFunction(self._module.handle, name.encode()), gpu().stream
        blocks, count = sizes.ceil_div(self._fixed(threads), BLOCK), len(buffers) + len(symbols)
        values = (ctypes.c_int64 * count)(*[0] * len(buffers), *map(self._fixed, symbols))
        pointers = (ctypes.c_void_p * count)(*(ctypes.addressof(values) + 8 * i for i in range(count)))

        def queue(addresses: Addresses) -> None:
            values[: len(buffers)] = [addresses[buffer] for buffer in buffers]
            cu.LaunchKernel(function, blocks, 1, 1, BLOCK, 1, 1, 0, stream, ctypes.addressof(pointers), 0)

        return Action(queue)

    def _product(self, kernel: Kernel) -> Action:
        step = kernel.main_step
        product: WindowProduct | MatrixProduct
        accesses, dtype, extents = (
            [*step.operands, step.result],
            step.operands[0].buffer.dtype,
            self._fixed(step.extents),
        )
        if windows := step.params.get("windows"):
            windows = windows._replace(count=self._fixed(windows.count))
            product = WindowProduct(dtype, windows, extents[-1], step.params["forward"], self._tensor_float)
        else:
            matrices = [x._make(map(self._fixed, x)) for x in step.params["matrices"]]
            alignments = [self._alignment(x.buffer, x.layout.offset) for x in accesses]
            product = MatrixProduct(dtype, extents, matrices, alignments, self._tensor_float)
        self.workspace_bytes = max(self.workspace_bytes, product.workspace_bytes)
        places = [*map(self._place, accesses), self._place(WORKSPACE.whole())]
        return Action(lambda addresses: product.queue(*[ctypes.c_void_p(place(addresses)) for place in places]))

    def _scan(self, kernel: Kernel) -> Action:
        """Its turns are queued one after another, so a graph holds them all."""
        body, turns, moves = self._sequence(kernel.bodies[0], False), self._fixed(kernel.main_step.extents[0]), []
        for buffer in kernel.main_step.shifted:
            start, stride = (self._fixed(n) * buffer.dtype.itemsize for n in buffer.source[1:])
            moves.append((buffer, buffer.source.buffer.owner, start, stride))

        def queue(addresses: Addresses) -> None:
            for turn in range(turns):
                for buffer, owner, start, stride in moves:
                    addresses[buffer] = addresses[owner] + start + turn * stride
                body.queue(addresses)

        return Action(queue, turns * body.launches)

    def _steered(self, kernel: Kernel, may_replay: bool) -> Action:
        """A while loop or a branch. The host reads the value that steers it."""
        bodies, steering = [self._sequence(body, may_replay) for body in kernel.bodies], kernel.main_step.operands[0]
        place, has_checks = self._place(steering), bool(self._code.checks)
        is_loop = kernel.main_step.primitive is control.WHILE

        def queue(addresses: Addresses) -> None:
            while not (has_checks and status(addresses)[0]):
                value = gpu().download(place(addresses), steering.buffer.dtype, ()).item()
                if not is_loop:
                    return bodies[value].queue(addresses)
                if not value:
                    return
                bodies[0].queue(addresses)

        return Action(queue, math.inf)
