"""Products by cuBLASLt, and convolutions by cuDNN. The numbers and structures are those of their headers."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Sequence
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.compiler.library import Convolution, Matrices
from thalweg._engine.targets.cuda.device import Owned, gpu

_GOOD_ALIGNMENT = 16  # bytes; no kernel of theirs asks for more


def load(name: str) -> Any:
    """One of NVIDIA's libraries, from its wheel or else from the system."""
    found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib(name)
    return ctypes.CDLL(found.abs_path)


class _Library:
    """Calls functions that give a status. An argument that is not a C `int` must come as a ctypes object."""

    def __init__(self, name: str, out_of_memory: Sequence[int], unsupported: Sequence[int]) -> None:
        self._name, self._out_of_memory, self._unsupported = name, out_of_memory, unsupported

    @functools.cached_property
    def _functions(self) -> Any:
        try:
            return load(self._name)
        except (RuntimeError, OSError) as problem:
            message = f"NVIDIA's {self._name} can't be loaded. It comes with Thalweg's extra `cuda`."
            raise errors.NotFoundError(None, None, message) from problem

    @functools.cached_property
    def handle(self) -> c_void_p:
        self("Create", byref(handle := c_void_p()))
        return handle

    def status_of(self, name: str, *arguments: Any) -> int:
        return getattr(self._functions, self._name + name)(*arguments)

    def __call__(self, name: str, *arguments: Any) -> None:
        if (status := self.status_of(name, *arguments)) in self._out_of_memory:
            raise MemoryError(f"the GPU has no room for {self._name}")
        if status:
            error = errors.UnimplementedError if status in self._unsupported else errors.InternalError
            raise error(None, None, f"{self._name}{name} failed with status {status}.")

    def new(self, owner: list[Owned], create: str, *arguments: Any) -> c_void_p:
        """An object that lives as long as the list."""
        self(create, byref(handle := c_void_p()), *arguments)
        owner.append(Owned(gpu(), handle, functools.partial(self, create.replace("Create", "Destroy"))))
        return handle


_blas, _dnn = _Library("cublasLt", [3], [15]), _Library("cudnn", [4003, 4004], range(2000, 4000))


def _factors(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Alpha and beta, for a result that is just the product."""
    kind = c_double if dtype == np.float64 else c_float
    return byref(kind(1)), byref(kind(0))


def _check_size(*sizes: int) -> None:
    if max(sizes) >= 2**31:
        raise errors.UnimplementedError(None, None, f"The GPU's libraries can't take a size of {max(sizes):,}.")


class _Heuristic(ctypes.Structure):
    _fields_ = (("algorithm", c_uint64 * 8), ("workspace", c_size_t), ("status", c_int), ("rest", c_int * 5))


class MatrixProduct:
    """A batch of products. cuBLASLt stores by columns, so it is asked for the transposes, in the other order."""

    MOST = 2**15  # in a batch. The library stops short of 2**16, and a round number keeps the next batch aligned
    _TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}  # noqa: RUF012
    _SINGLE, _DOUBLE, _TENSOR_FLOAT = 68, 70, 77
    _TRANSPOSE_A, _BATCH_COUNT, _BATCH_STRIDE, _MOST_WORKSPACE, _ALIGNMENT_A = 3, 5, 6, 1, 5
    _WORKSPACE = 2**25

    def __init__(
        self,
        dtype: np.dtype[Any],
        extents: Sequence[int],
        matrices: Sequence[Matrices],
        alignments: Sequence[int],
        tensor_float: bool,
    ) -> None:
        """`alignments` are for the two operands and the result, in bytes."""
        _check_size(*extents, *(x.pitch for x in matrices))
        (batch, rows, depth, columns), (left, right) = extents, matrices
        result = np.dtype(np.float32) if dtype.itemsize == 2 else dtype
        single = self._TENSOR_FLOAT if tensor_float and dtype == np.float32 else self._SINGLE
        self._owned: list[Owned] = []
        self._factors, compute = _factors(result), self._DOUBLE if dtype == np.float64 else single
        self._description = _blas.new(self._owned, "MatmulDescCreate", compute, self._TYPES[result.name])
        for index, x in enumerate((right, left)):
            _set("MatmulDesc", self._description, self._TRANSPOSE_A + index, c_int(not x.by_rows))
        dense = Matrices(True, columns, rows * columns)
        self._layouts = (
            self._layout(dtype, batch, (depth, columns), right),
            self._layout(dtype, batch, (rows, depth), left),
            self._layout(result, batch, (rows, columns), dense),
        )
        preference = _blas.new(self._owned, "MatmulPreferenceCreate")
        _set("MatmulPreference", preference, self._MOST_WORKSPACE, c_uint64(self._WORKSPACE))
        for index, place in enumerate((1, 0, 2, 2)):
            _set(
                "MatmulPreference",
                preference,
                self._ALIGNMENT_A + index,
                c_uint32(min(alignments[place], _GOOD_ALIGNMENT)),
            )
        self._choice, found = _Heuristic(), c_int()
        described = self._description, *self._layouts, self._layouts[2]
        _blas("MatmulAlgoGetHeuristic", _blas.handle, *described, preference, 1, byref(self._choice), byref(found))
        if not found.value:
            raise errors.UnimplementedError(None, None, f"cuBLASLt has no {dtype} product of sizes {list(extents)}.")
        self.workspace_bytes = self._choice.workspace

    def _layout(self, dtype: np.dtype[Any], batch: int, shape: tuple[int, int], x: Matrices) -> c_void_p:
        stored = map(c_uint64, shape[::-1] if x.by_rows else shape)
        layout = _blas.new(self._owned, "MatrixLayoutCreate", self._TYPES[dtype.name], *stored, c_int64(x.pitch))
        _set("MatrixLayout", layout, self._BATCH_COUNT, c_int(batch))
        _set("MatrixLayout", layout, self._BATCH_STRIDE, c_int64(x.batch_stride))
        return layout

    def queue(self, left: c_void_p, right: c_void_p, result: c_void_p, workspace: c_void_p) -> None:
        (one, zero), (first, second, third) = self._factors, self._layouts
        operands = one, right, first, left, second, zero, result, third, result, third
        how = byref(self._choice), workspace, c_size_t(self.workspace_bytes), c_void_p(int(gpu().stream))
        _blas("Matmul", _blas.handle, self._description, *operands, *how)


def _set(kind: str, handle: c_void_p, attribute: int, value: Any) -> None:
    _blas(f"{kind}SetAttribute", handle, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


class _Performance(ctypes.Structure):
    _fields_ = (
        ("algorithm", c_int),
        ("status", c_int),
        ("time", c_float),
        ("workspace", c_size_t),
        ("is_deterministic", c_int),
        ("math", c_int),
        ("reserved", c_int * 3),
    )


class WindowProduct:
    """A float32 convolution, or the gradient of its filters. Those are [features, *taps, channels].

    Making one raises UnimplementedError if cuDNN won't serve.
    """

    _FLOAT, _CHANNELS_LAST, _CORRELATION, _DEFAULT_MATH, _NO_TENSOR_FLOAT = 0, 1, 1, 0, 3
    _CANDIDATES, _MOST_WORKSPACE = 16, 2**30

    def __init__(self, windows: Convolution, features: int, forward: bool, tensor_float: bool) -> None:
        count, image, channels, taps, strides, dilations, places = windows
        _check_size(count * image[0] * image[1] * channels, count * places[0] * places[1] * features)
        self._owned: list[Owned] = []
        self._factors, self._kind = _factors(np.dtype(np.float32)), "Forward" if forward else "BackwardFilter"
        x, filters, sliding, y = (
            _dnn.new(self._owned, f"Create{kind}Descriptor") for kind in ("Tensor", "Filter", "Convolution", "Tensor")
        )
        _dnn("SetTensor4dDescriptor", x, self._CHANNELS_LAST, self._FLOAT, count, channels, *image)
        _dnn("SetTensor4dDescriptor", y, self._CHANNELS_LAST, self._FLOAT, count, features, *places)
        _dnn("SetFilter4dDescriptor", filters, self._FLOAT, self._CHANNELS_LAST, features, channels, *taps)
        _dnn("SetConvolution2dDescriptor", sliding, 0, 0, *strides, *dilations, self._CORRELATION, self._FLOAT)
        _dnn("SetConvolutionMathType", sliding, self._DEFAULT_MATH if tensor_float else self._NO_TENSOR_FLOAT)
        _dnn("SetStream", _dnn.handle, c_void_p(int(gpu().stream)))
        self._described = (x, filters, sliding, y) if forward else (x, y, sliding, filters)
        self._algorithm, self.workspace_bytes = self._chosen(windows)

    def _chosen(self, windows: Convolution) -> tuple[int, int]:
        """The likeliest algorithm that repeats its bits. Timing them would make the choice vary between runs."""
        candidates, found, size = (_Performance * self._CANDIDATES)(), c_int(), c_size_t()
        prefix, arguments = f"GetConvolution{self._kind}", (_dnn.handle, *self._described)
        _dnn(f"{prefix}Algorithm_v7", *arguments, len(candidates), byref(found), byref(candidates))
        for x in candidates[: found.value]:
            works = not (x.status or _dnn.status_of(f"{prefix}WorkspaceSize", *arguments, x.algorithm, byref(size)))
            if works and x.is_deterministic and size.value <= self._MOST_WORKSPACE:
                return x.algorithm, size.value
        raise errors.UnimplementedError(None, None, f"cuDNN has no deterministic algorithm for {windows}.")

    def queue(self, images: c_void_p, other: c_void_p, result: c_void_p, workspace: c_void_p) -> None:
        (one, zero), (first, second, sliding, third) = self._factors, self._described
        how = sliding, self._algorithm, workspace, c_size_t(self.workspace_bytes)
        _dnn(f"Convolution{self._kind}", _dnn.handle, one, first, images, second, other, *how, zero, third, result)
