"""Runs a CUDA module's kernels on the CPU, by a loop over the grid. The IR is the very one that becomes PTX.

Where a kernel has barriers, each thread of a block is a coroutine of the C library's. Blocks and threads run upwards in
one launch and downwards in the next, so that a race shows as a wrong value.
"""

import ctypes
import functools
import itertools
import re

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.targets.cpu import jit
from thalweg._engine.targets.cpu.machine import running
from thalweg._engine.targets.cuda.kernels import BLOCK
from thalweg._engine.targets.language import ADDRESS, INDEX, Function, Module, Pointer, Val, Variable

_CONTEXT_BYTES, _STACK_BYTES = 8192, 2**16
_BLOCK, _THREAD, _KERNEL, _PARAMETERS, _DIVERGED, _FINISHED = range(6)
_state = (ctypes.c_int64 * (_FINISHED + BLOCK))()
_contexts = arrays.empty((BLOCK + 1, _CONTEXT_BYTES // 8), np.dtype("i8"))  # the last is the scheduler's
_stacks = arrays.empty((BLOCK, _STACK_BYTES), np.dtype("u1"))
_libc, _launches = ctypes.CDLL(None), itertools.count()


def _absolute(address):
    return f"inttoptr (i64 {address} to ptr)"


class _Host(Function):
    def __init__(self, module, *parameters):
        super().__init__(module, *parameters)
        self.state = Pointer(self.address(ctypes.addressof(_state)), INDEX)

    def address(self, number):
        return Val(self, ADDRESS, _absolute(number), 0)

    def context(self, thread):
        return Pointer(self.address(arrays.address(_contexts)), INDEX).at(thread * (_CONTEXT_BYTES // 8)).address

    def call_libc(self, name, *arguments):
        self.call(self.address(ctypes.cast(_libc[name], ctypes.c_void_p).value), *arguments)

    def call_kernel(self):
        self.call(*(Pointer(self.state.at(slot).address, ADDRESS).load() for slot in (_KERNEL, _PARAMETERS)))


def _each(f, slot, count, body):
    """Emits the body for each number, in the direction that the launch asks for."""
    with f.loop(0, count) as i:
        f.state.at(slot).store(number := f.select(f.parameters[1].equals(0), i, f.value(count) - 1 - i))
        body(number)


@functools.cache
def _runtime():
    module = Module()
    barrier, thread = _Host(module), _Host(module)
    barrier.call_libc("swapcontext", barrier.context(barrier.state.at(_THREAD).load()), barrier.context(BLOCK))
    barrier.finish("barrier")
    thread.call_kernel()
    thread.state.at(thread.state.at(_THREAD).load() + _FINISHED).store(1)

    plain = _Host(module, INDEX, INDEX)
    _each(plain, _BLOCK, plain.parameters[0], lambda _: _each(plain, _THREAD, BLOCK, lambda _: plain.call_kernel()))
    plain.finish("plain")

    f = _Host(module, INDEX, INDEX)

    def start(number):
        f.state.at(number + _FINISHED).store(0)
        f.call_libc("makecontext", f.context(number), Val(f, ADDRESS, thread.finish(), 0), 0)

    def block(_):
        _each(f, _THREAD, BLOCK, start)
        with f.repeat() as leave_if:
            finished = Variable(f.value(0))

            def resume(number):
                f.call_libc("swapcontext", f.context(BLOCK), f.context(number))
                finished.set(finished.get() + f.state.at(number + _FINISHED).load())

            _each(f, _THREAD, BLOCK, resume)
            leave_if(finished.get() > 0)
        with f.when(finished.get() < BLOCK):
            f.state.at(_DIVERGED).store(1)

    _each(f, _BLOCK, f.parameters[0], block)
    f.finish("together")
    for context, stack in zip(_contexts, _stacks):
        _libc.getcontext(ctypes.c_void_p(arrays.address(context)))
        context[1:5] = arrays.address(_contexts[BLOCK]), arrays.address(stack), 0, _STACK_BYTES  # uc_link and uc_stack
    return jit.load(str(module), running(), ["barrier", "plain", "together"])


def _register(name, slot):
    place = _absolute(ctypes.addressof(_state) + 8 * slot)
    body = f"%v = load volatile i32, ptr {place}\nret i32 %v"
    return f"define internal i32 @emulated.read.ptx.sreg.{name}.x() {{\n{body}\n}}"


def _saturating(conversion):
    """PTX gives the nearest integer to a float that is out of range, and x86 doesn't."""
    name, kind, value, result = conversion.groups()
    return f"= call {result} @llvm.{name}.sat.{result}.f{32 if kind == 'float' else 64}({kind} {value})"


def _entry(name, types):
    """A function that calls the kernel with an array of its parameters."""
    loads = [f"%p{i} = getelementptr i64, ptr %all, i64 {i}\n%v{i} = load {t}, ptr %p{i}" for i, t in enumerate(types)]
    call = f"call void @{name}({', '.join(f'{t} %v{i}' for i, t in enumerate(types))})"
    return "\n".join([f"define void @run.{name}(ptr %all) {{", *loads, call, "ret void\n}"])


class Kernels:
    """One module's."""

    def __init__(self, source):
        found = re.findall(r"^define ptx_kernel void @(\w+)\((.*?)\n}$", source, re.MULTILINE | re.DOTALL)
        self.types = {name: re.findall(r"(?:^|, )(ptr|i64) ", text.partition("\n")[0]) for name, text in found}
        self._together = {name for name, text in found if "nvvm.barrier" in text}
        source = re.sub(r"^declare .*@llvm\.nvvm\..*$", "", source, flags=re.MULTILINE)
        source = source.replace("@llvm.nvvm.", "@emulated.").replace("ptx_kernel ", "")
        source = re.sub(r"= (fpto[su]i) (float|double) (\S+) to (i\d+)", _saturating, source)
        wait = f"call void {_absolute(_runtime()['barrier'])}()"
        barrier = f"define internal void @emulated.barrier.cta.sync.aligned.all(i32) {{\n{wait}\nret void\n}}"
        parts = [_register("ctaid", _BLOCK), _register("tid", _THREAD), barrier]
        parts += itertools.starmap(_entry, self.types.items())
        self._library = jit.load("\n".join([source, *parts]), running(), [f"run.{name}" for name in self.types])

    def run(self, name, blocks, values):
        parameters = (ctypes.c_int64 * len(values))(*values)
        _state[_KERNEL], _state[_PARAMETERS] = self._library[f"run.{name}"], ctypes.addressof(parameters)
        _state[_DIVERGED] = 0
        launch = _runtime()["together" if name in self._together else "plain"]
        ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(launch)(blocks, next(_launches) % 2)
        assert not _state[_DIVERGED], f"some threads of {name} ended while others waited at a barrier"
