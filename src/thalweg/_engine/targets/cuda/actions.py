"""A region's kernels for particular sizes, as calls that queue them, given where the buffers are."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import errors, sizes
from thalweg._engine.compiler.layout import Layout
from thalweg._engine.compiler.library import Matrices
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Role, Step
from thalweg._engine.primitives import control, reductions
from thalweg._engine.primitives.elementwise import COPY
from thalweg._engine.targets.cuda import codegen
from thalweg._engine.targets.cuda.codegen import STATUS, Code
from thalweg._engine.targets.cuda.device import Owned, gpu
from thalweg._engine.targets.cuda.driver import cu
from thalweg._engine.targets.cuda.kernels import BLOCK
from thalweg._engine.targets.cuda.libraries import MatrixProduct, WindowProduct

Addresses = dict[Buffer, int]
# Room that all products share: for the libraries to work in, and for windows that are written out.
_WORKSPACE, _WINDOWS = (Buffer(Role.TEMPORARY, np.dtype(np.uint8), 0) for _ in range(2))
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
        self.graph = self.graph or gpu().captured(functools.partial(self._action.queue, addresses))
        cu.GraphLaunch(self.graph.handle, gpu().stream)


def status(addresses: Addresses) -> list[int]:
    """Waits for the queued work, and reads what the checks have written."""
    return gpu().download(addresses[STATUS], STATUS.dtype, (int(STATUS.count),)).tolist()


class Plan:
    """`queue(addresses)` runs the kernels. If there are `replays`, they must be forgotten when an address changes."""

    def __init__(self, kernels: Sequence[Kernel], code: Code, symbol_values: Sequence[int], tensor_float: bool) -> None:
        self._code, self._values, self._tensor_float = code, symbol_values, tensor_float
        self.replays: list[_Replay] = []
        self.scratch_bytes: dict[Buffer, int] = {}  # these need addresses too
        self._modules: dict[str, Owned] = {}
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
        if kernel.main_step.primitive is reductions.LIBRARY_DOT:
            return self._product(kernel.main_step)
        return self._launch(self._code, kernel)

    def _place(self, access: Access) -> Callable[[Addresses], int]:
        owner, offset = access.buffer.owner, self._fixed(access.layout.offset) * access.buffer.dtype.itemsize
        return lambda addresses: addresses[owner] + offset

    def _alignment(self, buffer: Buffer, offset: Any) -> int:
        """A power of two of which the address is always a multiple."""
        found, owner = math.gcd(_ARENA_ALIGNMENT, self._fixed(offset) * buffer.dtype.itemsize), buffer.owner
        if owner.role is not Role.SHIFTED:
            return found
        return math.gcd(found, *(self._alignment(owner.source.buffer, n) for n in owner.source[1:]))

    def _launch(self, code: Code, kernel: Kernel) -> Action:
        name, buffers, symbols, threads = code.entries[kernel]
        module = self._modules[code.source] = gpu().module(code.source, codegen.ptx)
        function, stream = cu.ModuleGetFunction(module.handle, name.encode()), gpu().stream
        blocks, count = sizes.ceil_div(self._fixed(threads), BLOCK), len(buffers) + len(symbols)
        values = (ctypes.c_int64 * count)(*[0] * len(buffers), *map(self._fixed, symbols))
        pointers = (ctypes.c_void_p * count)(*(ctypes.addressof(values) + 8 * i for i in range(count)))

        def queue(addresses: Addresses) -> None:
            values[: len(buffers)] = [addresses[buffer] for buffer in buffers]
            cu.LaunchKernel(function, blocks, 1, 1, BLOCK, 1, 1, 0, stream, ctypes.addressof(pointers), 0)

        return Action(queue)

    def _reserve(self, buffer: Buffer, size: int) -> None:
        self.scratch_bytes[buffer] = max(self.scratch_bytes.get(buffer, 0), size)

    def _library_call(self, product: MatrixProduct | WindowProduct, accesses: Sequence[Access]) -> Action:
        self._reserve(_WORKSPACE, product.workspace_bytes)
        places = [self._place(x) for x in (*accesses, _WORKSPACE.whole())]
        return Action(lambda addresses: product.queue(*[ctypes.c_void_p(place(addresses)) for place in places]))

    def _product(self, step: Step) -> Action:
        accesses, extents = [*step.operands, step.result], self._fixed(step.extents)
        if not (windows := step.params.get("windows")):
            return self._matrices(accesses, extents, [x._make(map(self._fixed, x)) for x in step.params["matrices"]])
        windows = windows._replace(count=self._fixed(windows.count))
        try:
            product = WindowProduct(windows, extents[-1], step.params["forward"], self._tensor_float)
        except errors.UnimplementedError:
            return self._written_out(step)
        return self._library_call(product, accesses)

    def _matrices(self, accesses: Sequence[Access], extents: Sequence[int], matrices: Sequence[Matrices]) -> Action:
        (batch, rows, depth, columns), calls = extents, []
        dtype, strides = accesses[0].buffer.dtype, [*(x.batch_stride for x in matrices), rows * columns]
        alignments = [  # of every matrix in the batch
            min(self._alignment(x.buffer, x.layout.offset + i * stride) for i in range(min(batch, 2)))
            for x, stride in zip(accesses, strides)
        ]
        product_of = functools.cache(
            lambda count: MatrixProduct(dtype, (count, rows, depth, columns), matrices, alignments, self._tensor_float)
        )
        for first in range(0, batch, MatrixProduct.MOST):
            starts = [Access(x.buffer, Layout.of(x.layout.offset + first * n, [])) for x, n in zip(accesses, strides)]
            calls.append(self._library_call(product_of(min(batch - first, MatrixProduct.MOST)), starts))
        return _in_order(calls)

    def _written_out(self, step: Step) -> Action:
        """A convolution that cuDNN won't do, as a copy of its windows and then a product of matrices."""
        (windows, other), (_, rows, depth, columns) = step.operands, self._fixed(step.extents)
        dense = Buffer(Role.BORROWED, windows.buffer.dtype, step.extents[1] * step.extents[2], _WINDOWS).whole()
        self._reserve(_WINDOWS, rows * depth * windows.buffer.dtype.itemsize)
        copy = Step(COPY, {}, (dense.buffer.count,), [windows], dense, step.origin, 0)
        code = codegen.generate([kernel := Kernel([copy], None, {copy})])
        by_rows, by_columns = Matrices(True, depth, 0), Matrices(False, depth, 0)
        if step.params["forward"]:
            product = self._matrices([dense, other, step.result], (1, rows, depth, columns), [by_rows, by_columns])
        else:  # the result is wanted transposed
            matrices = [Matrices(False, columns, 0), by_columns]
            product = self._matrices([other, dense, step.result], (1, columns, depth, rows), matrices)
        return _in_order([self._launch(code, kernel), product])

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
