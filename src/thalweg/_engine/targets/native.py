"""Which primitives generated code can compute. The rest, such as complex numbers and strings, runs on NumPy."""

from thalweg._engine.compiler.bufferise import SCHEDULABLE
from thalweg._engine.primitives import effects, indexing, reductions
from thalweg._engine.primitives.graph import CONSTANT, Kind, Node, uniform_value
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.language import Type


def is_native(node: Node, converts_half: bool = True) -> bool:
    """Whether there is a kernel for the node. That for float16 needs instructions that convert it."""

    def is_native_value(x: Node) -> bool:
        type = Type.of(x.dtype)
        is_held = type.kind in "biuB" or (type.kind == "f" and type.bits in (32, 64))
        return (converts_half if type.kind == "h" else is_held) and x.size != 0

    primitive = node.primitive
    if primitive.kind is Kind.CONTROL:
        inner = (x for graph in node.params["graphs"] for x in graph.nodes)
        return all(map(is_native_value, node.operands)) and all(is_native(x, converts_half) for x in inner)
    if primitive is effects.RESULT:  # of a loop or branch that is checked by itself
        return True
    if primitive is CONSTANT:
        return is_native_value(node) and uniform_value(node) is not None
    values = [*node.operands, *[node] * (primitive not in (effects.WRITE, effects.CHECK))]
    if not all(map(is_native_value, values)):
        return False
    if primitive.kind is Kind.ELEMENTWISE:
        return elementwise.handles(primitive, node.operands[-1].dtype)
    if primitive is reductions.REDUCE:
        return elementwise.handles(node.params["combine"], node.dtype)
    if primitive is reductions.DOT:
        return node.dtype.itemsize >= 4
    if primitive is indexing.scatter and node.params["add"]:
        return not Type.of(node.dtype).is_narrow
    return primitive in SCHEDULABLE or primitive.kind is Kind.VIEW
