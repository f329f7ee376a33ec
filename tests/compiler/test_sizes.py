"""Symbolic sizes and layouts, against plain integers and NumPy."""

import operator
import random

import numpy as np
import pytest

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.compiler import layout as layouts
from thalweg._engine.primitives.graph import Graph

ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max)


def formula(seed, a, b):
    rng = random.Random(seed)
    values = [a, b, 1, 2, 3, 4, -2]
    for _ in range(6):
        function, x, y = rng.choice(ARITHMETIC), rng.choice(values[-3:]), rng.choice(values)
        values.append(x if function in (operator.floordiv, operator.mod) and y == 0 else function(x, y))
    return tuple(values)


@pytest.mark.parametrize("seed", range(0, 400, 100))
def test_a_symbolic_size_is_right_wherever_its_guards_hold(seed):
    for case in range(seed, seed + 100):
        symbols = sizes.Symbols()
        symbolic = formula(case, symbols.new(7), symbols.new(12))
        assert symbols.admit([7, 12])
        for values in filter(symbols.admit, ([a, b] for a in range(2, 16) for b in range(2, 16))):
            assert sizes.evaluate(symbolic, values) == formula(case, *values), (case, values)


def random_view(rng, x):
    axis = rng.randrange(x.ndim)
    size, kind = x.shape[axis], rng.randrange(5)
    if kind == 0:
        return p.transpose(x, rng.sample(range(x.ndim), x.ndim))
    if kind == 1:
        first = rng.choice([n for n in range(1, x.size + 1) if x.size % n == 0])
        return p.reshape(x, (first, x.size // first))
    if kind == 2:
        return p.broadcast_to(p.expand_dims(x, axis), (*x.shape[:axis], 2, *x.shape[axis:]))
    if kind == 3:
        return p.slice_axis(x, axis, size - 1, (size + 1) // 2, rng.choice([-1, -2]))
    return p.windows(x, axis, (size + 1) // 2, 1 + (size % 2 == 0), stride=2)


def test_layouts_address_what_numpy_would():
    for seed in range(500):
        with Graph().building() as graph:
            node, rng = graph.input(np.dtype(int), (4, 3, 6)), random.Random(seed)
            for _ in range(4):
                node = random_view(rng, node)
        array, layout = np.arange(72).reshape(4, 3, 6), layouts.Layout.dense(72)
        for view in graph.nodes:
            array, layout = view.primitive.numpy(array, **view.params), layouts.viewed(layout, view)
            if layout is None:
                break
            digits = np.indices([level.size for level in layout.levels])
            offsets = layout.offset + sum(digit * level.stride for digit, level in zip(digits, layout.levels))
            assert np.ravel(offsets).tolist() == array.ravel().tolist(), seed
