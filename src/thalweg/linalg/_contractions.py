"""Sums of products over labelled or numbered axes."""

import functools
import importlib
import math
import operator
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.einsum import DOTS, letters, parse
from thalweg._engine.ops.operators import paired

_STRATEGIES = ("greedy", "optimal", "branch-2", "branch-all", "auto")
_ELLIPSIS_LABEL = "_"  # when an order is chosen, the axes of an ellipsis count as one


def _explicit(equation: str, count: int) -> tuple[tuple[str, ...], str]:
    equation = "".join(equation.split())
    if "->" not in equation:
        once = sorted(letter for letter in equation if letter.isalpha() and equation.count(letter) == 1)
        equation += "->" + DOTS * (DOTS in equation) + "".join(once)
    try:
        terms, output = parse(equation, count)
    except BadOperand as fault:
        raise ValueError(f"einsum: {fault}.") from None
    if len(set(letters(output))) < len(letters(output)):
        raise ValueError(f"einsum: the output of {equation!r} repeats a label.")
    return terms, output


def _rough_sizes(terms: Sequence[str], operands: Sequence[Tensor]) -> dict[str, int]:
    """The size of each label, with 1 for what isn't known."""
    found: dict[str, int] = {}
    for term, x in zip(terms, operands):
        before, _, after = term.partition(DOTS)
        shape = [size or 1 for size in x.shape] if x.shape.rank else []
        hidden = math.prod(shape[len(before) : len(shape) - len(after)])
        for label, size in [*zip(before, shape), *zip(after[::-1], shape[::-1]), (_ELLIPSIS_LABEL, hidden)]:
            found[label] = max(found.get(label, 1), size)
    return found


@functools.lru_cache(maxsize=256)
def _path(terms: tuple[str, ...], output: str, sizes: frozenset[tuple[str, int]], strategy: str) -> Any:
    """The positions of the operands to take at each step. Their product goes to the end of the list."""
    size_of = dict(sizes)
    labelled = [term.replace(DOTS, _ELLIPSIS_LABEL) for term in terms]
    shapes = [tuple(size_of.get(label, 1) for label in term) for term in labelled]
    equation = f"{','.join(labelled)}->{output.replace(DOTS, _ELLIPSIS_LABEL * any(DOTS in term for term in terms))}"
    return importlib.import_module("opt_einsum").contract_path(equation, *shapes, shapes=True, optimize=strategy)[0]


def einsum(equation: str, *inputs: Any, optimize: str = "greedy", name: str | None = None) -> Tensor:
    """Multiplies the operands and sums over the labels that the output lacks, as in `"...ij,jk->...ik"`.

    Without `->`, the output has the labels that appear once, in ASCII order. `optimize` names the way in which
    opt_einsum orders three or more operands.
    """
    if optimize not in _STRATEGIES:
        raise ValueError(f"optimize must be one of {', '.join(_STRATEGIES)}, not {optimize!r}.")
    terms, output = _explicit(equation, len(inputs))
    if len(inputs) <= 2:
        return raw.Einsum(inputs, equation=f"{','.join(terms)}->{output}", name=name)
    operands = [convert_to_tensor(x, first_dtype(x) or first_dtype(inputs)) for x in inputs]
    waiting = list(zip(terms, operands))
    for step in _path(terms, output, frozenset(_rough_sizes(terms, operands).items()), optimize):
        waiting = [item for i, item in enumerate(waiting) if i not in step] + [waiting[i] for i in step]
        for _ in step[1:]:
            *waiting, (a_term, a), (b_term, b) = waiting
            both, needed = a_term + b_term, output + "".join(term for term, _ in waiting)
            kept = DOTS * (DOTS in both) + "".join(dict.fromkeys(c for c in letters(both) if c in needed))
            term, step_name = (kept, None) if waiting else (output, name)
            waiting.append((term, raw.Einsum([a, b], equation=f"{a_term},{b_term}->{term}", name=step_name)))
    return waiting[0][1]


def _axis_lists(axes: Any) -> list[list[int]]:
    if isinstance(axes, Tensor) and (axes := static_value(axes)) is None:
        raise NotImplementedError("tensordot doesn't support axes that are only known when the graph runs.")
    if not isinstance(axes, list | tuple) and np.ndim(axes) == 0:
        if axes < 0:
            raise ValueError(f"tensordot can't sum over {axes} axes.")
        return [list(range(-axes, 0)), list(range(axes))]
    lists = [list(map(operator.index, np.ravel(side))) for side in axes]
    if len(lists) != 2 or len(lists[0]) != len(lists[1]):
        raise ValueError(f"tensordot needs two equally long lists of axes, not {axes!r}.")
    return lists


def _term(rank: int, axes: list[int], summed: str, free: str) -> str:
    """Labels the listed axes with the letters of `summed`, and the others with those of `free`."""
    labels = {axis % rank: letter for axis, letter in zip(axes, summed) if -rank <= axis < rank}
    if len(labels) < len(axes):
        raise ValueError(f"tensordot can't sum over the axes {axes} of a tensor of rank {rank}.")
    return "".join(labels.get(axis) or free[axis] for axis in range(rank))


def _as_matrix(x: Tensor, axes: list[int]) -> tuple[Tensor, Tensor]:
    """At an unknown rank: `x` with the listed axes as columns and the others as rows, and the sizes of those others."""
    shape, rank = raw.Shape(x), raw.Rank(x)
    summed = convert_to_tensor(axes, dtypes.int32) + rank * [int(axis < 0) for axis in axes]

    def count(flags: Tensor) -> Tensor:
        return raw.Sum(raw.Cast(flags, DstT=dtypes.int32), 1)

    free_before = summed - count(summed < raw.ExpandDims(summed, 1))
    places = raw.Range(0, rank - len(axes), 1)
    free = places + count(free_before <= raw.ExpandDims(places, 1))
    free_sizes, summed_sizes = raw.GatherV2(shape, free, 0), raw.GatherV2(shape, summed, 0)
    moved = raw.Transpose(x, raw.ConcatV2([free, summed], 0))
    return raw.Reshape(moved, [raw.Prod(free_sizes, 0), raw.Prod(summed_sizes, 0)]), free_sizes


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Sums products over pairs of axes. The result has the other axes of `a`, and then those of `b`.

    `axes` holds a list of axes for each operand. A number n stands for the last n of `a` and the first n of `b`.
    """
    a, b = paired(a, b)
    a_axes, b_axes = _axis_lists(axes)
    a_rank, b_rank = a.shape.rank, b.shape.rank
    if a_rank is None or b_rank is None or a_rank + b_rank + len(a_axes) > len(string.ascii_letters):
        (a, a_sizes), (b, b_sizes) = _as_matrix(a, a_axes), _as_matrix(b, b_axes)
        return raw.Reshape(raw.MatMul(a, b, transpose_b=True), raw.ConcatV2([a_sizes, b_sizes], 0), name=name)
    summed, free = string.ascii_letters[: len(a_axes)], string.ascii_letters[len(a_axes) :]
    a_term, b_term = _term(a_rank, a_axes, summed, free), _term(b_rank, b_axes, summed, free[a_rank:])
    output = "".join(letter for letter in a_term + b_term if letter in free)
    return raw.Einsum([a, b], equation=f"{a_term},{b_term}->{output}", name=name)
