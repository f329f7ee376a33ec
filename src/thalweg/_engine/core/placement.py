"""What runs on the GPU, and how an eager op does.

Work goes where `tf.device` says. Outside any such scope it goes to the GPU if one of its operands is there. As on the
CPU, an op that is too small to repay compiling runs on NumPy. Its results count as the GPU's all the same.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.gpu import GpuDetails, NoGpu
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core.bound_op import LARGE, BoundOp
from thalweg._engine.core.context import context
from thalweg._engine.core.devices import type_of
from thalweg._engine.core.graph import out_of_scope
from thalweg._engine.core.tensor import EagerTensor, GpuTensor, Tensor
from thalweg._engine.primitives import Storage

_WORTH_KEEPING_THERE = 4096  # elements. Fewer are as quickly sent with each call
_stand_ins: Lru[Array] = Lru(256)
_lending = threading.Lock()


@functools.cache
def has_cuda() -> bool:
    """Whether the extra `cuda` is installed. Nothing is imported to tell, since a user's script may be `cuda.py`."""
    folders = (package := importlib.util.find_spec("cuda")) and package.submodule_search_locations
    return bool(folders and PathFinder.find_spec("bindings", list(folders)))


@functools.cache
def probe() -> GpuDetails | NoGpu:
    """The GPU, or why there is none."""
    if not has_cuda():
        return NoGpu("Thalweg's extra `cuda` isn't installed.")
    return importlib.import_module("thalweg._engine.targets.cuda.driver").probe()


def gpu() -> Any:
    """The GPU's `Device`, which starts on first need."""
    return importlib.import_module("thalweg._engine.targets.cuda.device").gpu()


def wait_for_the_gpu() -> None:
    """Returns when its queued work, if any, is done."""
    if device := sys.modules.get("thalweg._engine.targets.cuda.device"):
        device.wait()


def names_the_gpu(name: str) -> bool:
    """Whether this is the name of a GPU, and one can be used. With soft placement, any index means that one."""
    is_named = "GPU" in name.upper() and type_of(name) == "GPU"
    return is_named and not PROCESS.gpu_is_hidden and isinstance(probe(), GpuDetails)


def goes_to_the_gpu(operands: Sequence[Tensor], by_default: bool = False) -> bool:
    """Whether work on these tensors does. They must all be eager."""
    for tensor in operands:
        if type(tensor) is not EagerTensor:
            if type(tensor) is not GpuTensor:
                raise out_of_scope(tensor)
            by_default = True
    return by_default if context.on_gpu is None else context.on_gpu


def held(tensor: Any) -> Any:
    """The array to give a program on the GPU, wherever it is. A large one of the GPU's own is sent just once."""
    if type(tensor) is not GpuTensor:
        return tensor._array
    if tensor._on_host is not None and tensor._on_host.size < _WORTH_KEEPING_THERE:
        return tensor._on_host
    if tensor._on_gpu is None and tensor._on_host.flags.c_contiguous:  # a broadcast is better sent as it is
        tensor._on_gpu = gpu().upload(tensor._on_host)
    return tensor._held


def gpu_tensors(values: Sequence[Any], types: Sequence[DType]) -> list[Tensor]:
    """The results of work on the GPU. Strings, handles and variants are always the CPU's."""
    return [(EagerTensor if t.numpy.hasobject else GpuTensor)(value, t) for value, t in zip(values, types)]


@contextlib.contextmanager
def _lent(storages: dict[int, Storage]) -> Iterator[dict[int, Array]]:
    """Handles that stand for these variables during one call. A program that named the real ones would keep them."""
    with contextlib.ExitStack() as undo:
        for lock in [x.lock for x in sorted(storages.values(), key=lambda x: x.serial)] + [_lending] * bool(storages):
            undo.enter_context(lock)
        handles = {}
        for index, storage in storages.items():
            blank = Storage(np.empty(0, storage.array.dtype), storage.declared)
            key = index, storage.array.dtype, storage.declared
            if (handle := _stand_ins.get(key)) is None:
                handle = _stand_ins.put(key, np.array(Storage(blank.array, blank.declared), object))
            handles[index], stand_in = handle, handle.item()
            stand_in.take_state(storage)
            undo.callback(stand_in.take_state, blank)
            undo.callback(storage.take_state, stand_in)
        yield handles


def run_on_the_gpu(bound: BoundOp, inputs: Sequence[Any]) -> list[Tensor]:
    """`bound.run`, for an op that goes to the GPU."""
    opaque = {i: x._array.item() for i, x in enumerate(inputs) if x._dtype is dtypes.resource and x.ndim == 0}
    storages = {i: x for i, x in opaque.items() if type(x) is Storage and not x.resizable}
    types = [*(x._dtype for i, x in enumerate(inputs) if i not in storages), *bound.output_dtypes]
    sizes = [*(x.shape.num_elements() for x in inputs), *(x.array.size for x in storages.values())]
    can_compile = not any(t.numpy.hasobject for t in types) and len(set(storages.values())) == len(storages)
    if can_compile and (max(sizes, default=0) >= LARGE or bound.work([x._array for x in inputs]) >= LARGE):
        with _lent(storages) as handles:
            values = bound.run_compiled([handles.get(i, held(x)) for i, x in enumerate(inputs)], on_gpu=True)
    else:
        values = [x._value("an op's result") for x in bound.run(inputs)]
    return gpu_tensors(values, bound.output_dtypes)
