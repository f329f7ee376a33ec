"""Products of int8 and bfloat16 values, with the processor's instructions for them and, at narrower widths, without."""

import ml_dtypes
import numpy as np
import pytest

from thalweg._engine import primitives as p
from thalweg._engine.primitives.graph import Graph
from thalweg._engine.primitives.reductions import PACK, WORD_DOT
from thalweg._engine.runtime.program import Program
from thalweg._engine.runtime.prologue import Prologues
from thalweg._engine.targets.cpu.machine import host

TYPES = {"int8": (np.int8, np.int32), "bfloat16": (ml_dtypes.bfloat16, np.float32)}


def run_compiled(function, *arrays):
    with Graph().building() as graph:
        graph.outputs = [function(*(graph.input(x.dtype, x.shape) for x in arrays))]
    return Program(graph, "test", True, Prologues()).bind(())(arrays)[0]


def convolve(x, filters):
    return p.convolve(x, filters, [p.Slide(n, 3, (n + 1) // 2, 2, 1, 1) for n in x.shape[1:3]])


CASES = {
    "plain": (p.matmul, (37, 1300), (1300, 70), True),
    "deep": (p.matmul, (5, 20_000), (20_000, 9), True),
    "transposed": (lambda a, b: p.matmul(p.matrix_transpose(a), p.matrix_transpose(b)), (64, 21), (33, 64), True),
    "odd depth": (p.matmul, (9, 27), (27, 16), False),
    "convolution": (convolve, (2, 9, 11, 12), (3, 3, 12, 20), True),
    "three channels": (convolve, (2, 9, 11, 3), (3, 3, 3, 8), False),
}


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("case", CASES)
def test_products_are_exact(case, name, constant, vector_bits_by_turns, compiled):
    (function, *shapes, by_words), (narrow, wide) = CASES[case], TYPES[name]
    rng, limit = np.random.default_rng(0), 128 if name == "int8" else 8
    a, b = (rng.integers(-limit, limit, shape).astype(narrow) for shape in shapes)

    def product(a, right):
        return function(p.cast(a, wide), p.cast(p.constant(b) if constant else right, wide))

    np.testing.assert_array_equal(run_compiled(product, a, b), function(a.astype(wide), b.astype(wide)), strict=True)
    assert ("word_dot" in str(compiled[0].schedule)) == (by_words and name in host().word_types)


def test_the_numpy_meaning_agrees():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (3, 8), np.uint8), rng.integers(-128, 128, (8, 5), np.int8)
    panels = PACK(np.ascontiguousarray(b.T).view(np.int32).T, width=4)
    np.testing.assert_array_equal(WORD_DOT(a, panels, columns=5, types=("uint8", "int8")), a.astype(int) @ b)
