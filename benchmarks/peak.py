"""The machine's float32 peak, as the profiler measures it, but for longer."""

from thalweg._engine.routines import peaks
from thalweg._engine.targets.cpu.machine import host

TURNS = 20_000_000


def run():
    return {"gflops": peaks.flops_per_second(TURNS) / 1e9, "lanes": host().lanes(), "cores": host().threads}
