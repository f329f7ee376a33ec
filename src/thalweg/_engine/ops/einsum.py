"""Einstein summation over one or two operands, as views around at most one matrix product."""

import functools
import math
import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import NUMBERS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.primitives import Value

DOTS = "..."
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
Labels = tuple[str | int, ...]  # one for each axis: a letter, or its negative position within the ellipsis


class _Labelled(NamedTuple):
    value: Value
    labels: Labels


@functools.lru_cache(maxsize=1024)
def parse(equation: str, count: int) -> tuple[tuple[str, ...], str]:
    """The terms of the `count` operands, and the term of the output."""
    left, arrow, output = equation.partition("->")
    terms = tuple(left.split(","))
    if not arrow or not all(map(_TERM.fullmatch, (*terms, output))):
        raise BadOperand(f"{equation!r} is not an equation such as 'ij,...jk->...ik'")
    if len(terms) != count:
        raise BadOperand(f"the equation {equation!r} is for {len(terms)} operands, not {count}")
    if invented := set(letters(output)) - set(left):
        raise BadOperand(f"the output of {equation!r} has the label {min(invented)}, which no operand has")
    return terms, output


def letters(term: str) -> str:
    """A term without its ellipsis."""
    return term.replace(DOTS, "")


def _labels(term: str, hidden: int) -> Labels:
    before, _, after = term.partition(DOTS)
    return (*before, *range(-hidden, 0), *after)


@functools.lru_cache(maxsize=1024)
def label_axes(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    terms, output = parse(equation, len(ranks))
    hidden = [rank - len(letters(term)) for term, rank in zip(terms, ranks)]
    for term, rank, count in zip(terms, ranks, hidden):
        if count < 0 or (count and DOTS not in term):
            raise BadOperand(f"the term {term!r} doesn't fit an operand of rank {rank}")
    if max(hidden) and DOTS not in output:
        raise BadOperand(f"the output of {equation!r} lacks the ellipsis, whose axes can't be summed over")
    return list(map(_labels, terms, hidden)), _labels(output, max(hidden))


def _lengths(inputs: Sequence[Value], terms: Sequence[Labels]) -> dict[str | int, sizes.Size]:
    """The size of each label. Only the axes of an ellipsis broadcast."""
    lengths: dict[str | int, sizes.Size] = {}
    for x, labels in zip(inputs, terms):
        for label, size in zip(labels, x.shape):
            if (earlier := lengths.setdefault(label, size)) is size:
                continue
            if isinstance(label, int):
                (lengths[label],) = sizes.broadcast((earlier,), (size,))
            else:
                (lengths[label],) = sizes.merge((earlier,), (size,), f"the sizes labelled {label}")
    return lengths


def _on_diagonals(x: Value, labels: Labels, shape: sizes.Shape) -> Value:
    """Zeroes the elements whose positions differ along axes with the same label."""

    def positions(axis: int) -> Value:
        return p.reshape(p.iota(shape[axis], "int64"), (shape[axis], *[1] * (len(shape) - axis - 1)))

    for axis, label in enumerate(labels):
        if (first := labels.index(label)) < axis:
            x = p.select(p.equal(positions(first), positions(axis)), x, 0)
    return x


def _summed(x: Value, labels: Labels, wanted: Labels) -> _Labelled:
    """Leaves one axis for each label that is wanted."""
    dropped = [axis for axis, label in enumerate(labels) if label not in wanted or labels.index(label) < axis]
    if not dropped:
        return _Labelled(x, labels)
    kept = tuple(label for axis, label in enumerate(labels) if axis not in dropped)
    return _Labelled(p.reduce_sum(_on_diagonals(x, labels, x.shape), dropped), kept)


def _arranged(x: _Labelled, groups: Sequence[Sequence[str | int]]) -> Value:
    """Makes one axis of each group of labels. Labels that `x` lacks count as axes of size 1."""
    axes = [[x.labels.index(label) for label in group if label in x.labels] for group in groups]
    shape = [math.prod([x.value.shape[axis] for axis in group]) for group in axes]
    return p.reshape(p.transpose(x.value, [axis for group in axes for axis in group]), shape)


def _contracted(a: _Labelled, b: _Labelled, output: Labels, lengths: dict[str | int, sizes.Size]) -> _Labelled:
    if output and output[-1] not in b.labels:
        a, b = b, a  # so that the product's rows run along the output's last axis
    inner = [label for label in a.labels if label not in output]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    if not inner or not (rows or columns):  # the matrices would have a depth or a size of 1
        labels = (*dict.fromkeys(output), *inner)
        singly = [[label] for label in labels]
        return _summed(_arranged(a, singly) * _arranged(b, singly), labels, output)
    batch = [label for label in dict.fromkeys(output) if label in a.labels and label in b.labels]
    singly, labels = [[label] for label in batch], (*batch, *rows, *columns)
    product = p.matmul(_arranged(a, [*singly, rows, inner]), _arranged(b, [*singly, inner, columns]))
    return _Labelled(p.reshape(product, [lengths[label] for label in labels]), labels)


def _work(inputs: list[Array], equation: str) -> int:
    terms, output = label_axes(equation, tuple([x.ndim for x in inputs]))
    if len(terms) == 1 and len(terms[0]) == len(output) == len(set(output)):
        return 0  # a transposition
    return math.prod(_lengths(inputs, terms).values()) // len(inputs)


def _shape(inputs: list[Tensor], equation: str) -> Any:
    _, output = parse(equation, len(inputs))
    return None if DOTS in output else [None] * len(output)


@raw_op("Einsum(inputs: N * T) -> output: T", T=NUMBERS, work=_work, shape=_shape)
def einsum(inputs: list[Value], *, equation: str) -> Value:
    if len(inputs) > 2:
        raise BadOperand(f"the op takes one or two operands, not {len(inputs)}")
    terms, output = label_axes(equation, tuple([x.ndim for x in inputs]))
    lengths = _lengths(inputs, terms)
    if len(inputs) == 1:
        result = _summed(inputs[0], terms[0], output)
    else:
        a, b = (_summed(x, own, output + other) for x, own, other in zip(inputs, terms, terms[::-1]))
        result = _contracted(a, b, output, lengths)
    shape = tuple([lengths[label] for label in output])
    groups = [[label] if output.index(label) == axis else [] for axis, label in enumerate(output)]
    return p.reshape(_on_diagonals(_arranged(result, groups), output, shape), shape)


def _spelled_out(equation: str, inputs: Sequence[Tensor]) -> str:
    """Writes an ellipsis that only one operand has as letters, which gradients can sum over within a product."""
    terms, _ = parse(equation, len(inputs))
    dotted = [(term, x.shape.rank) for term, x in zip(terms, inputs) if DOTS in term]
    if len(dotted) != 1 or dotted[0][1] is None:
        return equation
    hidden = dotted[0][1] - len(letters(dotted[0][0]))
    spare = [letter for letter in string.ascii_letters if letter not in equation]
    return equation.replace(DOTS, "".join(spare[:hidden])) if hidden <= len(spare) else equation


@einsum.gradient
def _(op: Applied, grad: Tensor) -> Any:
    terms, output = parse(_spelled_out(op.attrs["equation"], op.inputs), len(op.inputs))

    def gradient(index: int) -> Tensor:
        x, term = op.inputs[index], terms[index]
        others = [i for i in range(len(terms)) if i != index]
        given = ",".join([output, *(terms[i] for i in others)])
        shared = "".join(dict.fromkeys(letter for letter in letters(term) if letter in given))
        found = DOTS * (DOTS in output) + shared
        result = einsum([grad, *(conjugated(op.inputs[i]) for i in others)], equation=f"{given}->{found}")
        if DOTS in output:  # the ellipsis comes first, so its broadcasting is undone in the usual way
            result = unbroadcast(result, x if term == found else einsum([x], equation=f"{term}->{found}"))
            found = DOTS * (DOTS in term) + shared
        if term == found:
            return result
        return einsum([result, raw.OnesLike(x)], equation=f"{found},{term}->{term}")  # spreads it over the other axes

    return [functools.partial(gradient, index) for index in range(len(terms))]
