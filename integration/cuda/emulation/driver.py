"""A `libcuda.so.1` that runs on the CPU. The real `cuda-bindings` calls it, so the product has no seam for tests."""

import ctypes
import functools
import subprocess
import threading
import zlib
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p

import numpy as np
from cuda.pathfinder import find_nvidia_binary_utility

from integration.cuda.emulation.grid import Kernels
from integration.cuda.emulation.machine import FUNCTIONS, address_of, c_function, machine
from thalweg._engine.targets.cpu import jit
from thalweg._engine.targets.cpu.machine import running
from thalweg._engine.targets.cuda import codegen
from thalweg._engine.targets.cuda.kernels import BLOCK

Handle, NewHandle, NewInt = c_void_p, POINTER(c_void_p), POINTER(c_int)
_OUT_OF_MEMORY, _ILLEGAL_STATE, _ARCHITECTURES = 2, 401, ("sm_80", "sm_90", "sm_120")
_thread, _sources, assembled = threading.local(), {}, set()


def in_context(stream=None):
    assert getattr(_thread, "depth", 0), "no context is current"
    assert stream is None or machine.objects[stream] == "stream"


def _on_host(address, size):
    return np.ctypeslib.as_array((c_ubyte * size).from_address(address))


@c_function
def cuGetProcAddress(name: c_char_p, found: NewHandle, version: c_int, flags: c_uint64, outcome: c_void_p):
    found[0] = address_of(name.decode()) if name.decode() in FUNCTIONS else None


@c_function
def cuInit(flags: c_uint):
    assert flags == 0


@c_function
def cuDriverGetVersion(version: NewInt):
    version[0] = 13_000


@c_function
def cuDeviceGet(device: NewInt, ordinal: c_int):
    device[0] = ordinal


@c_function
def cuDeviceGetAttribute(value: NewInt, attribute: c_int, device: c_int):
    value[0] = {75: 8, 76: 0, 115: 1}[attribute]


@c_function
def cuDeviceTotalMem(size: POINTER(c_size_t), device: c_int):
    size[0] = machine.capacity


@c_function
def cuDeviceGetName(name: c_void_p, room: c_int, device: c_int):
    ctypes.memmove(name, b"Emulated GPU\0", 13)


@c_function
def cuDevicePrimaryCtxRetain(context: NewHandle, device: c_int):
    context[0] = machine.handle_for("context")


@c_function
def cuCtxPushCurrent(context: Handle):
    assert machine.objects[context] == "context"
    _thread.depth = getattr(_thread, "depth", 0) + 1


@c_function
def cuCtxPopCurrent(context: NewHandle):
    in_context()
    _thread.depth -= 1


@c_function
def cuCtxSynchronize():
    cuStreamSynchronize(None)


@c_function
def cuStreamCreate(stream: NewHandle, flags: c_uint):
    in_context()
    stream[0] = machine.handle_for("stream")


@c_function
def cuStreamSynchronize(stream: Handle):
    in_context(stream)
    machine.wait()


@c_function
def cuMemPoolCreate(pool: NewHandle, properties: NewInt):
    assert properties[:4] == [1, 0, 1, 0]  # pinned, not shared, on device 0
    pool[0] = machine.handle_for("pool")


@c_function
def cuMemPoolSetAttribute(pool: Handle, attribute: c_int, value: POINTER(c_uint64)):
    assert (machine.objects[pool], attribute, value[0]) == ("pool", 4, 2**64 - 1)


@c_function
def cuMemPoolTrimTo(pool: Handle, kept: c_size_t):
    assert machine.objects[pool] == "pool"


@c_function
def cuMemAllocFromPoolAsync(address: POINTER(c_uint64), size: c_size_t, pool: Handle, stream: Handle):
    in_context(stream)
    assert size and machine.capture is None and machine.objects[pool] == "pool"
    if machine.used + size > machine.capacity:
        return _OUT_OF_MEMORY
    address[0] = machine.allocate(size)


@c_function
def cuMemFreeAsync(address: c_uint64, stream: Handle):
    in_context(stream)
    assert machine.capture is None
    machine.free(address)


def _queue_copy(stream, size, target, source, target_is_host=False, source_is_host=False):
    def view(address, is_host):
        return _on_host(address, size) if is_host else machine.array(address, np.uint8, size)

    in_context(stream)
    assert machine.capture is None or not (target_is_host or source_is_host), "a graph would keep a host's address"
    if size:
        machine.queue(lambda: np.copyto(view(target, target_is_host), view(source, source_is_host)))


@c_function
def cuMemcpyHtoDAsync(target: c_uint64, source: c_uint64, size: c_size_t, stream: Handle):
    _queue_copy(stream, size, target, source, source_is_host=True)


@c_function
def cuMemcpyDtoHAsync(target: c_uint64, source: c_uint64, size: c_size_t, stream: Handle):
    _queue_copy(stream, size, target, source, target_is_host=True)


@c_function
def cuMemcpyDtoDAsync(target: c_uint64, source: c_uint64, size: c_size_t, stream: Handle):
    _queue_copy(stream, size, target, source)


@c_function
def cuMemsetD8Async(target: c_uint64, value: c_ubyte, size: c_size_t, stream: Handle):
    in_context(stream)
    machine.queue(lambda: machine.array(target, np.uint8, size).fill(value))


@functools.cache
def _ptxas():
    return find_nvidia_binary_utility("ptxas")


@c_function
def cuModuleLoadData(module: NewHandle, ptx: c_char_p):
    in_context()
    if ptx not in assembled:
        architecture = _ARCHITECTURES[zlib.crc32(ptx) % len(_ARCHITECTURES)]
        command = [_ptxas(), "--gpu-name", architecture, "--warning-as-error", "--output-file", "/dev/null", "-"]
        done = subprocess.run(command, input=ptx, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        assembled.add(ptx)
    module[0] = machine.handle_for(Kernels(codegen.optimised(_sources[ptx])))


@c_function
def cuModuleGetFunction(function: NewHandle, module: Handle, name: c_char_p):
    assert name.decode() in machine.objects[module].types
    function[0] = machine.handle_for((module, name.decode()))


@c_function
def cuLaunchKernel(
    function: Handle,
    blocks: c_uint,
    blocks_y: c_uint,
    blocks_z: c_uint,
    threads: c_uint,
    threads_y: c_uint,
    threads_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    parameters: POINTER(POINTER(ctypes.c_int64)),
    extra: c_void_p,
):
    in_context(stream)
    assert blocks and threads == BLOCK and blocks_y == blocks_z == threads_y == threads_z == 1 and not extra
    module, name = machine.objects[function]
    types = machine.objects[module].types[name]
    values = [parameters[i][0] for i in range(len(types))]

    def run():
        assert all(machine.bytes_from(x).size for x, kind in zip(values, types) if kind == "ptr")
        machine.objects[module].run(name, blocks, values)

    machine.queue(run)


@c_function
def cuStreamBeginCapture(stream: Handle, mode: c_int):
    in_context(stream)
    assert machine.capture is None
    machine.capture = []


@c_function
def cuStreamEndCapture(stream: Handle, graph: NewHandle):
    if machine.capture is None:
        return _ILLEGAL_STATE
    graph[0], machine.capture = machine.handle_for(machine.capture), None


@c_function
def cuGraphInstantiateWithFlags(executable: NewHandle, graph: Handle, flags: c_uint64):
    executable[0] = machine.handle_for(tuple(machine.objects[graph]))


@c_function
def cuGraphLaunch(executable: Handle, stream: Handle):
    in_context(stream)
    assert machine.capture is None and type(machine.objects[executable]) is tuple
    for work in machine.objects[executable]:
        machine.queue(work)


def destroyer(name):
    def destroy(handle: Handle):
        assert machine.capture is None
        del machine.objects[handle]

    destroy.__name__ = name
    c_function(destroy)


for _name in "cuModuleUnload", "cuGraphDestroy", "cuGraphExecDestroy":
    destroyer(_name)


def install(folder, patch):
    """Loads the library under the real one's name, before `cuda-bindings` looks for that."""
    parameters = "ptr %0, ptr %1, i32 %2, i64 %3, ptr %4"
    call = f"call i32 inttoptr (i64 {address_of('cuGetProcAddress')} to ptr)({parameters})"
    source = f"define i32 @cuGetProcAddress_v2({parameters}) {{\n%status = {call}\nret i32 %status\n}}"
    (folder / "cuda.o").write_bytes(jit.object_code(source, running()))
    subprocess.run(
        ["cc", "-shared", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", "cuda.o"], cwd=folder, check=True
    )
    ctypes.CDLL(folder / "libcuda.so.1", ctypes.RTLD_GLOBAL)

    def noted_ptx(source, ptx=codegen.ptx):
        _sources[code := ptx(source)] = source
        return code

    patch.setattr(codegen, "ptx", noted_ptx)
