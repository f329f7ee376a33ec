"""The machine's float32 peak: independent vector FMAs that never touch memory, on all cores at once."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from llvmlite import binding, ir

from benchmarks import measure

TURNS = 20_000_000
ATTEMPTS = 15


def _loop(lanes, chains):
    """`spin(vectors, turns)` repeats `x = x * vectors[0] + vectors[0]` on each of the following `chains` vectors."""
    vector, integer = ir.VectorType(ir.FloatType(), lanes), ir.IntType(64)
    module = ir.Module()
    fma = ir.Function(module, ir.FunctionType(vector, [vector] * 3), f"llvm.fma.v{lanes}f32")
    spin = ir.Function(module, ir.FunctionType(ir.VoidType(), [vector.as_pointer(), integer]), "spin")
    vectors, turns = spin.args
    entry, body, done = (spin.append_basic_block() for _ in range(3))

    builder = ir.IRBuilder(entry)
    slots = [builder.gep(vectors, [integer(i)]) for i in range(1 + chains)]
    factor, *starts = (builder.load(slot, align=4) for slot in slots)
    builder.branch(body)

    builder.position_at_end(body)
    left, values = builder.phi(integer), [builder.phi(vector) for _ in starts]
    ends = [builder.call(fma, [value, factor, factor]) for value in values]
    remaining = builder.sub(left, integer(1))
    for phi, start, end in zip([left, *values], [turns, *starts], [remaining, *ends]):
        phi.add_incoming(start, entry)
        phi.add_incoming(end, body)
    builder.cbranch(builder.icmp_signed(">", remaining, integer(0)), body, done)

    builder.position_at_end(done)
    for slot, end in zip(slots[1:], ends):
        builder.store(end, slot, align=4)
    builder.ret_void()
    return binding.parse_assembly(str(module))


def run():
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    # Enough chains to hide the FMA's latency, and few enough to stay in registers.
    lanes, chains = (16, 24) if features.get("avx512f") else (8, 12) if features.get("avx") else (4, 24)
    machine = binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), features.flatten()
    )
    engine = binding.create_mcjit_compiler(_loop(lanes, chains), machine)
    engine.finalize_object()
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(engine.get_function_address("spin"))

    cores = measure.cores()
    vectors = np.full((cores, 1 + chains, lanes), 0.5, np.float32)
    times = []
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(ATTEMPTS):
            start = time.perf_counter()
            list(pool.map(lambda own: spin(own.ctypes.data, TURNS), vectors))
            times.append(time.perf_counter() - start)
    return {"gflops": 2 * lanes * chains * TURNS * cores / min(times) / 1e9, "lanes": lanes, "cores": cores}
