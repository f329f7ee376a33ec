"""What the product calls in cuBLASLt and cuDNN, on NumPy, with the C types and the rules of their headers."""

import ctypes
from ctypes import POINTER, c_int, c_int64, c_size_t, c_uint64, c_void_p

import ml_dtypes
import numpy as np

from integration.cuda.emulation.driver import Handle, NewHandle, NewInt, destroyer, in_context
from integration.cuda.emulation.machine import address_of, c_function, machine
from thalweg._engine.targets.cuda import libraries

_BLAS_TYPES = {0: np.float32, 1: np.float64, 2: np.float16, 14: ml_dtypes.bfloat16}
_DNN_TYPES = {0: np.float32}
_WORKSPACE = 4096
_ATTRIBUTE_BYTES = {
    "MatmulDesc": {3: 4, 4: 4},
    "MatrixLayout": {5: 4, 6: 8},
    "MatmulPreference": {1: 8, 5: 4, 6: 4, 7: 4, 8: 4},
}


def _creator(name):
    def create(handle: NewHandle):
        handle[0] = machine.handle_for({})

    create.__name__ = name
    c_function(create)


def _setter(kind):
    def set_attribute(handle: Handle, attribute: c_int, value: c_void_p, size: c_size_t):
        assert size == _ATTRIBUTE_BYTES[kind][attribute]
        machine.objects[handle][attribute] = int.from_bytes(ctypes.string_at(value, size), "little", signed=True)

    set_attribute.__name__ = f"cublasLt{kind}SetAttribute"
    c_function(set_attribute)


for _kind in _ATTRIBUTE_BYTES:
    _setter(_kind)
    destroyer(f"cublasLt{_kind}Destroy")
for _kind in "Tensor", "Filter", "Convolution":
    _creator(f"cudnnCreate{_kind}Descriptor")
    destroyer(f"cudnnDestroy{_kind}Descriptor")
for _name in "cublasLtCreate", "cublasLtMatmulPreferenceCreate", "cudnnCreate":
    _creator(_name)


def _tensor_float(x):
    """float32, with the 10 bits of fraction that tensor cores read."""
    rounded = ((x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)).view(np.float32)
    return np.where(np.isfinite(x), rounded, x)


def _check_call(dtype, alpha, beta, workspace, size):
    assert [np.frombuffer(ctypes.string_at(x, np.dtype(dtype).itemsize), dtype)[0] for x in (alpha, beta)] == [1, 0]
    assert size >= _WORKSPACE and workspace % 256 == 0
    machine.queue(lambda: machine.array(workspace, np.uint8, size).fill(0xFF))


@c_function
def cublasLtMatmulDescCreate(handle: NewHandle, compute: c_int, scale: c_int):
    assert (compute, scale) in ((68, 0), (77, 0), (70, 1))
    handle[0] = machine.handle_for({"compute": compute, "scale": _BLAS_TYPES[scale]})


@c_function
def cublasLtMatrixLayoutCreate(handle: NewHandle, type: c_int, rows: c_uint64, columns: c_uint64, pitch: c_int64):
    assert pitch >= rows > 0 and columns > 0
    handle[0] = machine.handle_for({"dtype": _BLAS_TYPES[type], "shape": (rows, columns), "pitch": pitch})


@c_function
def cublasLtMatmulAlgoGetHeuristic(
    library: Handle,
    description: Handle,
    a: Handle,
    b: Handle,
    c: Handle,
    d: Handle,
    preference: Handle,
    room: c_int,
    results: POINTER(c_uint64),
    found: NewInt,
):
    in_context()
    if machine.objects[a][5] >= 2**16:  # the batch
        return 15
    alignments = [machine.objects[preference][attribute] for attribute in range(5, 9)]
    for i, word in enumerate([*alignments, 0, 0, 0, 0, _WORKSPACE, 0, 0, 0]):
        results[i] = word
    found[0] = 1


@c_function
def cublasLtMatmul(
    library: Handle,
    description: Handle,
    alpha: c_void_p,
    a: c_void_p,
    a_layout: Handle,
    b: c_void_p,
    b_layout: Handle,
    beta: c_void_p,
    c: c_void_p,
    c_layout: Handle,
    d: c_void_p,
    d_layout: Handle,
    algorithm: POINTER(c_uint64),
    workspace: c_void_p,
    size: c_size_t,
    stream: Handle,
):
    in_context(stream)
    how, layouts = machine.objects[description], [machine.objects[x] for x in (a_layout, b_layout, d_layout)]
    assert (
        library in machine.objects
        and layouts[0]["dtype"] == layouts[1]["dtype"]
        and layouts[2]["dtype"] == how["scale"]
    )
    assert not any(address % promised for address, promised in zip((a, b, c, d), algorithm[:4]))
    for m, promised in zip(layouts, algorithm[:3]):
        assert m[5] == 1 or m[6] * np.dtype(m["dtype"]).itemsize % promised == 0
    _check_call(how["scale"], alpha, beta, workspace, size)

    def run():
        x, y, result = (
            machine.array(address, m["dtype"], (m[5], *m["shape"]), (m[6], 1, m["pitch"]))
            for address, m in zip((a, b, d), layouts)
        )
        x, y = ((m.mT if how[attribute] else m).astype(how["scale"]) for m, attribute in ((x, 3), (y, 4)))
        product = _tensor_float(x) @ _tensor_float(y) if how["compute"] == 77 else x @ y
        assert product.shape == result.shape
        result[:] = product

    machine.queue(run)


@c_function
def cudnnSetStream(library: Handle, stream: Handle):
    machine.objects[library]["stream"] = stream


@c_function
def cudnnSetTensor4dDescriptor(handle: Handle, format: c_int, type: c_int, n: c_int, c: c_int, h: c_int, w: c_int):
    assert format == 1
    machine.objects[handle] |= {"dtype": _DNN_TYPES[type], "shape": (n, h, w, c)}


@c_function
def cudnnSetFilter4dDescriptor(handle: Handle, type: c_int, format: c_int, k: c_int, c: c_int, h: c_int, w: c_int):
    cudnnSetTensor4dDescriptor(handle, format, type, k, c, h, w)
    machine.objects[handle]["is_filter"] = True


@c_function
def cudnnSetConvolution2dDescriptor(
    handle: Handle, pad_h: c_int, pad_w: c_int, u: c_int, v: c_int, gap_h: c_int, gap_w: c_int, mode: c_int, type: c_int
):
    assert (pad_h, pad_w, mode) == (0, 0, 1) and min(u, v, gap_h, gap_w) > 0
    machine.objects[handle] |= {"strides": (u, v), "gaps": (gap_h, gap_w), "dtype": _DNN_TYPES[type]}


@c_function
def cudnnSetConvolutionMathType(handle: Handle, math: c_int):
    machine.objects[handle]["is_exact"] = {0: False, 3: True}[math]


def _convolution(kind, forward):
    def candidates(
        library: Handle, a: Handle, b: Handle, how: Handle, c: Handle, room: c_int, found: NewInt, out: NewInt
    ):
        if machine.cudnn_refuses:
            return 3000
        # Only the last is supported and deterministic.
        rows = [
            [algorithm, status, 0, 0, 0, 0, same, 0, 0, 0, 0, 0]
            for algorithm, status, same in ((2, 3000, 1), (0, 0, 0), (1, 0, 1))
        ]
        for i, word in enumerate(sum(rows, [])):  # noqa: RUF017
            out[i] = word
        found[0] = len(rows)

    def workspace_size(
        library: Handle, a: Handle, b: Handle, how: Handle, c: Handle, algorithm: c_int, size: POINTER(c_size_t)
    ):
        size[0] = _WORKSPACE

    def convolve(
        library: Handle,
        alpha: c_void_p,
        a_form: Handle,
        a: c_void_p,
        b_form: Handle,
        b: c_void_p,
        sliding: Handle,
        algorithm: c_int,
        workspace: c_void_p,
        size: c_size_t,
        beta: c_void_p,
        c_form: Handle,
        c: c_void_p,
    ):
        in_context(machine.objects[library]["stream"])
        how, forms = machine.objects[sliding], [machine.objects[x] for x in (a_form, b_form, c_form)]
        filters = forms[1 if forward else 2]
        assert algorithm == 1 and filters["is_filter"] and not (a % 16 or b % 16 or c % 16)
        _check_call(how["dtype"], alpha, beta, workspace, size)

        def run():
            x, other, result = (machine.array(at, form["dtype"], form["shape"]) for at, form in zip((a, b, c), forms))
            if not how["is_exact"]:
                x, other = _tensor_float(x), _tensor_float(other)
            (u, v), (gap_h, gap_w), (h, w) = how["strides"], how["gaps"], filters["shape"][1:3]
            spans = (h - 1) * gap_h + 1, (w - 1) * gap_w + 1
            windows = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))[:, ::u, ::v, :, ::gap_h, ::gap_w]
            values = np.einsum("nyxchw,khwc->nyxk" if forward else "nyxchw,nyxk->khwc", windows, other, optimize=True)
            assert values.shape == result.shape
            result[:] = values

        machine.queue(run)

    names = f"GetConvolution{kind}Algorithm_v7", f"GetConvolution{kind}WorkspaceSize", f"Convolution{kind}"
    for function, name in zip((candidates, workspace_size, convolve), names):
        function.__name__ = f"cudnn{name}"
        c_function(function)


_convolution("Forward", True)
_convolution("BackwardFilter", False)


class _Library:
    """Its functions know nothing of their parameters, as a real library's don't."""

    def __getattr__(self, name):
        return ctypes.CDLL(None)._FuncPtr(address_of(name))


def install(patch):
    patch.setattr(libraries, "load", lambda name: _Library())
