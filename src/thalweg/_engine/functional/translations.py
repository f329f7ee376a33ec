"""The stored ops that aren't imported as they are: those that hold functions, and those that become TensorLists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw, registry
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.control import bodies, branches, loops
from thalweg._engine.functional.library import Body, Node, producer

# Gives the body that an attribute holds or names, and a function that calls its ops on a list of tensors.
Resolve = Callable[[Any], tuple[Body, Callable[[Sequence[Tensor]], list[Tensor]]]]

_ANY_SHAPE = TensorShape(None)


def _held(kind: str, inputs: list[Tensor], counts: tuple[int, ...], graphs: list[FuncGraph], **attrs: Any) -> Any:
    return bodies.bind(registry.op("Stateless" * bodies.is_stateless(graphs) + kind), inputs, counts, **attrs)


def _branch(node: Node, inputs: list[Tensor], name: str, resolve: Resolve) -> Sequence[Tensor]:
    kind = node.op.removeprefix("Stateless")
    held = node.attrs.get("branches") if kind == "Case" else map(node.attrs.get, ("then_branch", "else_branch"))
    if not inputs or not held:
        raise Malformed("it needs a selector and branches")
    graphs = []
    for number, attribute in enumerate(held):
        graphs.append(graph := FuncGraph(f"{node.name}_{number}"))
        for x in inputs[1:]:
            bodies.add_input(graph, x)
        bodies.trace(graph, lambda *arguments, attribute=attribute: resolve(attribute)[1](arguments))
    inputs = [*inputs, *bodies.close(graphs)]
    bound = _held(kind, inputs, (1, len(inputs) - 1), graphs, **branches.attributes(graphs, kind == "Case"))
    return dispatch(bound, inputs, name, node.origin)


def _passed_on(body: Body) -> list[bool]:
    """Whether a loop's body returns each of its parameters as it is."""
    sources = {node.name: node.inputs[0] for node in body.nodes if node.op == "Identity" and node.inputs}
    found = []
    for (parameter, _), (_, result) in zip(body.parameters, body.returns):
        while producer(result) in sources:
            result = sources[producer(result)]
        found.append(result == parameter)
    return found


def _loop(node: Node, inputs: list[Tensor], name: str, resolve: Resolve) -> Sequence[Tensor]:
    (stored, step), (_, test) = resolve(node.attrs.get("body")), resolve(node.attrs.get("cond"))
    if not len(inputs) == len(stored.parameters) == len(stored.returns):
        raise Malformed(f"its body doesn't take and return its {len(inputs)} loop variables")
    kept = [same or x._dtype is dtypes.resource for same, x in zip(_passed_on(stored), inputs)]

    def traced(role: str, function: Any) -> FuncGraph:
        graph = FuncGraph(f"{node.name}_{role}")
        for x, same, shape in zip(inputs, kept, shapes):
            bodies.add_input(graph, x, None if same else shape)
        return bodies.trace(graph, lambda *arguments: function(arguments))

    shapes = [x.shape for x in inputs]
    while True:  # V1 doesn't store the shape invariants, so widen the first shapes until they hold
        body = traced("body", step)
        wider = [shape.most_specific_compatible_shape(x.shape) for shape, x in zip(shapes, body.outputs)]
        if [shape._dims for shape in wider] == [shape._dims for shape in shapes]:
            break
        shapes = wider
    cond = traced("cond", test)
    bound = _held("While", inputs, (len(inputs),), [cond, body], cond=cond, body=body, output_shapes=shapes)
    return loops.with_handles_kept(body, inputs, dispatch(bound, inputs, name, node.origin))


HOLDERS = {
    prefix + kind: translate
    for prefix in ("", "Stateless")
    for kind, translate in (("If", _branch), ("Case", _branch), ("While", _loop))
}


# A TensorArray's handle means nothing here. Its flow, which each op takes and each write renews, becomes the list.


def describe_arrays(nodes: list[Node]) -> list[Node]:
    """Copies to each TensorArray op what it needs to know from the op that made its array."""
    by_name, described = {node.name: node for node in nodes}, []
    for node in nodes:
        if node.op in _ARRAY_OPS:
            maker, seen = node, set()
            while maker.op != "TensorArrayV3" and maker.inputs and maker.name not in seen:
                seen.add(maker.name)
                maker = by_name[producer(maker.inputs[0])]
                if maker.op not in ("TensorArrayV3", "Enter", "Switch", "Identity"):
                    break
            if maker.op == "TensorArrayV3" and isinstance(dtype := maker.attrs.get("dtype"), DType):
                shapes = [x.attrs.get("element_shape", _ANY_SHAPE) for x in (node, maker)]
                shape = shapes[0] if shapes[0].rank is not None else shapes[1]
                if node.op == "TensorArrayConcatV3":
                    shape = TensorShape([None]).concatenate(node.attrs.get("element_shape_except0", _ANY_SHAPE))
                attrs = {"dtype": dtype, "shape": shape, "grows": maker.attrs.get("dynamic_size", False)}
                node = node._replace(attrs=attrs)
            else:
                node = node._replace(problem=f"Thalweg can't run {node.op} on an array that comes from {maker.op}")
        described.append(node)
    return described


def _pattern(shape: TensorShape) -> Tensor:
    return convert_to_tensor(-1 if shape._dims is None else [-1 if x is None else x for x in shape._dims], dtypes.int32)


def _create(size: Tensor, *, dtype: DType, shape: TensorShape, grows: bool) -> list[Tensor]:
    return [convert_to_tensor(0), raw.TensorListReserve(_pattern(shape), size, element_dtype=dtype)]


def _write(handle: Tensor, index: Tensor, value: Tensor, flow: Tensor, *, grows: bool, **_: Any) -> list[Tensor]:
    return [raw.TensorListSetItem(flow, index, value, resize_if_index_out_of_bounds=grows)]


def _read(handle: Tensor, index: Tensor, flow: Tensor, *, dtype: DType, shape: TensorShape, **_: Any) -> list[Tensor]:
    return [raw.TensorListGetItem(flow, index, _pattern(shape), element_dtype=dtype)]


def _gather(handle: Tensor, at: Tensor, flow: Tensor, *, dtype: DType, shape: TensorShape, **_: Any) -> list[Tensor]:
    return [raw.TensorListGather(flow, at, _pattern(shape), element_dtype=dtype)]


def _concat(handle: Tensor, flow: Tensor, *, dtype: DType, shape: TensorShape, **_: Any) -> list[Tensor]:
    return list(raw.TensorListConcat(flow, element_dtype=dtype, element_shape=shape))


_ARRAY_OPS: dict[str, Callable[..., list[Tensor]]] = {
    "TensorArrayV3": _create,
    "TensorArrayWriteV3": _write,
    "TensorArrayReadV3": _read,
    "TensorArrayGatherV3": _gather,
    "TensorArrayConcatV3": _concat,
    "TensorArrayScatterV3": lambda _, at, rows, flow, **attrs: [raw.TensorListScatterIntoExistingList(flow, rows, at)],
    "TensorArraySplitV3": lambda _, rows, lengths, flow, **attrs: [raw.TensorListSplit(rows, -1, lengths)],
    "TensorArraySizeV3": lambda _, flow, **attrs: [raw.TensorListLength(flow)],
    "TensorArrayCloseV3": lambda _, **attrs: [],
}


def composition(node: Node) -> Callable[..., list[Tensor]] | None:
    """The function of inputs and attributes that stands for a node, if there is one."""
    return _ARRAY_OPS.get(node.op) if "grows" in node.attrs else None
