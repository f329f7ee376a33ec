"""Turns a saved function into raw ops."""

from __future__ import annotations

from collections.abc import Sequence

from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import registry
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.raw_op import RawOp, dispatch, explain
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.custom_gradient import CUSTOM_GRADIENT
from thalweg._engine.functional.library import Library, Node, decoding

Outputs = list[tuple[str, Sequence[Tensor]]]  # a node's tensors, grouped under the names of its outputs


def inline(library: Library, name: str, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Calls a function's ops in the current context, and those of the functions that it calls. Gives its results."""
    library.check_runnable(name)
    return _inline(library, name, arguments)


def _inline(library: Library, name: str, arguments: Sequence[Tensor]) -> list[Tensor]:
    body = library.body(name)
    with decoding(body.origin):
        expected, given = [dtype for _, dtype in body.parameters], [x._dtype for x in arguments]
        if len(expected) != len(given):
            raise Malformed(f"it takes {len(expected)} tensors, but is given {len(given)}")
        for (parameter, dtype), found in zip(body.parameters, given):
            if dtype is not found:
                raise Malformed(f"its argument {parameter!r} must be {dtype.name}, but is {found.name}")
    # Functions spell a tensor `argument` or `node:output:index`; custom gradients spell it `node:index`.
    tensors = {key: x for (parameter, _), x in zip(body.parameters, arguments) for key in (parameter, f"{parameter}:0")}

    def find(references: Sequence[str], user: str) -> list[Tensor]:
        try:
            return [tensors[reference] for reference in references]
        except KeyError as absent:
            with decoding(user):
                raise Malformed(f"it refers to the tensor {absent}, which doesn't exist") from None

    for node in body.nodes:
        inputs = find(node.inputs, node.origin)
        if node.callee is not None:
            outputs = _call(library, node, node.callee, inputs)
        elif node.gradient is not None:
            kept = find(node.gradient.kept, node.origin)
            attrs = {"backward": node.gradient.backward}
            outputs = _apply(CUSTOM_GRADIENT, node, [*inputs, *kept], (len(inputs), len(kept)), attrs)
        else:
            op = registry.OPS[node.op]
            attrs = {key: value for key, value in node.attrs.items() if key not in op.signature.inferred}
            outputs = _apply(op, node, inputs, _input_counts(op, node), attrs)
        position = 0
        for output, group in outputs:
            for index, tensor in enumerate(group):
                tensors[f"{node.name}:{output}:{index}"] = tensors[f"{node.name}:{position}"] = tensor
                position += 1
    return find([tensor for _, tensor in body.returns], body.origin)


def _call(library: Library, node: Node, callee: str, inputs: list[Tensor]) -> Outputs:
    with name_scope(node.name):
        results = _inline(library, callee, inputs)
    if node.op != callee:
        return [("output", results)]
    return [(name, [result]) for (name, _), result in zip(library.body(callee).returns, results)]


def _input_counts(op: RawOp, node: Node) -> tuple[int, ...]:
    """How many of the node's tensors each of the op's inputs takes."""
    counts = []
    for argument in op.signature.inputs:
        length = node.attrs.get(str(argument.count or argument.type), ()) if argument.is_list else 1
        counts.append(len(length) if type(length) is tuple else length)
    if not all(type(count) is int and count >= 0 for count in counts) or sum(counts) != len(node.inputs):
        with decoding(node.origin):
            raise Malformed(f"its {len(node.inputs)} inputs don't fit {op.signature.text}")
    return tuple(counts)


def _apply(op: RawOp, node: Node, inputs: list[Tensor], counts: tuple[int, ...], attrs: dict) -> Outputs:
    try:
        bound = op._bind(tuple([x._dtype for x in inputs]), counts, attrs)
    except BadOperand as fault:
        raise explain(fault, op.name, inputs, node.origin) from None
    except TypeError as problem:  # an attribute is absent or of the wrong kind
        with decoding(node.origin):
            raise Malformed(str(problem)) from None
    flat = iter(dispatch(bound, inputs, node.name, node.origin))
    return [(output.name, [next(flat) for _ in output.dtypes(bound.attrs)]) for output in op.signature.outputs]
