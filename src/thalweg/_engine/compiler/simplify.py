"""Local rewrites, common subexpressions, and forwarding of variables' values, in one pass.

Every rule gives the same result for every input, NaN included, except that small integer powers become products,
and adding the zeros around scattered rows no longer turns -0.0 into 0.0.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from thalweg._engine import primitives as p
from thalweg._engine.compiler.liveness import trim_control
from thalweg._engine.compiler.partition import is_launch
from thalweg._engine.primitives import assembly, control, effects, indexing, reductions, views
from thalweg._engine.primitives.graph import (
    CONSTANT,
    FOLD_LIMIT,
    Effect,
    Graph,
    Kind,
    Node,
    Primitive,
    append_copy,
    fill_value,
    rewrite,
    uniform_value,
)

Rule = Callable[..., Node | None]  # (node, *new operands) -> a replacement, or None
_RULES: dict[Primitive | Kind, list[Rule]] = defaultdict(list)


def _rule(*patterns: Primitive | Kind) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for pattern in patterns:
            _RULES[pattern].append(rule)
        return rule

    return register


@_rule(views.RESHAPE)
def _merge_reshapes(node: Node, x: Node) -> Node | None:
    base = x.operands[0] if x.primitive is views.RESHAPE else x
    return base if base.shape == node.shape else views.RESHAPE(base, shape=node.shape)


@_rule(views.TRANSPOSE)
def _merge_transposes(node: Node, x: Node) -> Node | None:
    order = node.params["order"]
    if x.primitive is views.TRANSPOSE:
        x, order = x.operands[0], tuple(x.params["order"][axis] for axis in order)
    moved = [axis for axis in order if x.shape[axis] != 1]
    return _merge_reshapes(node, x) if moved == sorted(moved) else views.TRANSPOSE(x, order=order)


@_rule(views.BROADCAST, views.SLICE, assembly.EMBED)
def _drop_identity(node: Node, x: Node, *_: Node) -> Node | None:
    return x if x.shape == node.shape and min(node.params.get("steps") or [1]) > 0 else None


@_rule(assembly.CONCATENATE)
def _drop_empty_parts(node: Node, *parts: Node) -> Node | None:
    kept = [part for part in parts if part.size != 0]
    return kept[0] if len(kept) == 1 else assembly.CONCATENATE(*kept, **node.params)


@_rule(reductions.DOT, indexing.gather)
def _sum_of_nothing(node: Node, x: Node, _: Node) -> Node | None:
    return p.full(node.shape, 0, node.dtype) if x.size == 0 else None


@_rule(indexing.scatter)
def _scatter_nothing(node: Node, x: Node, indices: Node, rows: Node) -> Node | None:
    return x if indices.size == 0 else None


@_rule(indexing.scatter)
def _replace_the_only_row(node: Node, x: Node, indices: Node, rows: Node) -> Node | None:
    return rows if not node.params["add"] and x.shape[0] == 1 == indices.size and uniform_value(indices) == 0 else None


@_rule(p.add)
def _add_only_the_scattered_rows(node: Node, *operands: Node) -> Node | None:
    """Keeps the gradient of indexing in a loop from costing a whole array each turn."""
    for total, sparse in (operands, operands[::-1]):
        scatter = sparse.operands[0] if sparse.primitive is views.RESHAPE else sparse
        if scatter.primitive is indexing.scatter and total.shape == sparse.shape:
            base, indices, rows = scatter.operands
            # Repeated rows must be summed first: a large total would swallow them one by one.
            if fill_value(base) == 0 and (scatter.params.get("distinct") or indices.size == 1):
                return p.reshape(p.scatter(p.reshape(total, base.shape), indices, rows, add=True), node.shape)
    return None


@_rule(p.multiply, p.divide)
def _drop_factor_of_one(node: Node, x: Node, y: Node) -> Node | None:
    for kept, factor in ((x, y), (y, x))[: 2 if node.primitive is p.multiply else 1]:
        if node.dtype.kind != "c" and uniform_value(factor) == 1 and kept.shape == node.shape:
            return kept
    return None


@_rule(p.power)
def _multiply_out(node: Node, x: Node, y: Node) -> Node | None:
    exponent = uniform_value(y)
    if exponent is not None and exponent in (1, 2, 3) and x.shape == node.shape:
        return functools.reduce(p.multiply, [x] * int(exponent.real))
    return None


@_rule(Kind.ELEMENTWISE)
def _compute_before_broadcasting(node: Node, *operands: Node) -> Node | None:
    bare = [x.operands[0] if x.primitive is views.BROADCAST else x for x in operands]
    if all(new is old for new, old in zip(bare, operands)):
        return None
    result = node.primitive(*bare, **node.params)
    return result if result.shape == node.shape else views.BROADCAST(result, shape=node.shape)


@_rule(effects.RESULT)
def _select_instead_of_branching(node: Node, switch: Node) -> Node | None:
    """A scalar that each branch only picks, such as the flag that `break` sets, needs no branch."""
    if switch.primitive is not control.SWITCH or node.shape or node.dtype.kind not in "biuf":
        return None
    (index, *arguments), choices = switch.operands, []
    for graph in switch.params["graphs"]:
        if (x := graph.outputs[node.params["index"]]) in graph.inputs:
            choices.append(arguments[graph.inputs.index(x)])
        elif x.primitive is CONSTANT:
            choices.append(p.constant(p.to_array(x)))
        else:
            return None
    result = choices.pop()
    for number, choice in enumerate(choices):
        result = p.select(p.equal(index, number), choice, result)
    return result


def _constant_key(node: Node) -> Hashable:
    assert node.known is not None
    small = node.size <= FOLD_LIMIT and node.dtype != object
    return node.dtype, node.shape, node.known.tobytes() if small else id(node.known)


def _drop_overwritten(graph: Graph) -> None:
    """Drops each write that another replaces before the program can stop."""
    overwritten: set[effects.Storage] = set()
    kept = []
    for node in reversed(graph.nodes):
        if node.primitive is effects.WRITE:
            if node.params["storage"] in overwritten:
                continue
            overwritten.add(node.params["storage"])
        elif node.effect in (Effect.FAIL, Effect.WORLD) and not is_launch(node):  # which separates no writes
            overwritten.clear()
        kept.append(node)
    graph.nodes = kept[::-1]


def _apply_rules(node: Node, operands: Sequence[Node]) -> Node | None:
    if node.size == 0 and node.primitive is not CONSTANT:
        return p.full(node.shape, 0, node.dtype)
    for rule in (*_RULES[node.primitive], *_RULES[node.primitive.kind]):
        if (replacement := rule(node, *operands)) is not None:
            return replacement
    return None


def _rewritten(graph: Graph) -> Graph:
    seen: dict[Hashable, Node] = {}
    values: dict[effects.Storage, Node] = {}

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        primitive = node.primitive
        if primitive is effects.READ:
            return values.setdefault(node.params["storage"], append_copy(result, node, operands))
        if primitive is effects.WRITE:
            values[node.params["storage"]] = operands[0]
        if primitive.kind is Kind.CONTROL:
            return primitive(*operands, **node.params | {"graphs": tuple(map(_rewritten, node.params["graphs"]))})
        if node.effect is not Effect.PURE:
            return None
        key = _constant_key(node) if primitive is CONSTANT else (primitive, *operands, *node.params.values())
        if key not in seen:
            replacement = _apply_rules(node, operands)
            seen[key] = append_copy(result, node, operands) if replacement is None else replacement
        return seen[key]

    return rewrite(graph, replace)


def simplify(graph: Graph) -> Graph:
    """An equivalent graph that reads each variable at most once, before writing it, and computes nothing empty."""
    result = _rewritten(graph)
    _drop_overwritten(result)
    trim_control(result)
    result.prune()
    return result
