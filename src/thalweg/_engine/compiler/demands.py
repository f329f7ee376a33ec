"""The least arithmetic and memory traffic that one run of a kernel needs, for the profiler."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel
from thalweg._engine.primitives import indexing, winograd


def flops(kernel: Kernel, symbol_values: Sequence[int]) -> int:
    """Those of its matrix product or convolution. Other work is judged by its bytes."""
    step = kernel.main_step
    multiply_adds = 4 if step.primitive in (winograd.CONVOLVE, winograd.FILTER_GRADIENT) else int(step.is_product)
    return 2 * multiply_adds * math.prod(sizes.evaluate(tuple(step.extents), symbol_values))


def moved_bytes(kernel: Kernel, symbol_values: Sequence[int]) -> int:
    """What it reads plus what it writes, with no element counted twice in either."""
    main = kernel.main_step

    def elements(access: Access) -> int:
        return math.prod(sizes.evaluate(n, symbol_values) for n, stride in access.layout.levels if _moves(stride))

    def touched(access: Access) -> int:
        if main.primitive is indexing.gather and access is main.operands[0]:
            return elements(main.result)
        return elements(main.operands[1] if main.primitive is indexing.scatter and access is main.target else access)

    def total(accesses: Iterable[Access]) -> int:
        counts = Counter[Buffer]()
        for access in dict.fromkeys(accesses):
            counts[access.buffer] += touched(access) * access.buffer.in_memory
        return sum(min(n, sizes.evaluate(x.count, symbol_values)) * x.dtype.itemsize for x, n in counts.items())

    return total(x for _, x in kernel.loads()) + total(step.target for step in kernel.stored if step.target)


def _moves(stride: sizes.Size) -> bool:
    return isinstance(stride, sizes.Symbolic) or stride != 0  # comparing a symbolic size would add a guard
