"""Turns decoded nodes, of a function or a graph, into raw ops in the current context."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.effects import order_effects
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import RawOp, dispatch, explain
from thalweg._engine.core.signature import BadType
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.formats import values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional import foreign
from thalweg._engine.functional.confinement import PYTHON_OPS
from thalweg._engine.functional.control import bodies
from thalweg._engine.functional.custom_gradient import CUSTOM_GRADIENT
from thalweg._engine.functional.exporter import LOCAL_OP, local_ops, output_spellings
from thalweg._engine.functional.library import Body, Library, Node, decoding, producer
from thalweg._engine.functional.translations import HOLDERS, composition

_DERIVED_ATTRS = frozenset({"_class", "_output_shapes", "_handle_data", "_read_only_resource_inputs", LOCAL_OP})
_MAX_OUTPUTS = 2**16


def inline(library: Library, name: str, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Calls a function's ops in the current context, and those of the functions that it calls. Gives its results."""
    _check_runnable(library, name)
    return _inline(library, library.body(name), arguments)


def _check_runnable(library: Library, name: str) -> None:
    """Raises an error if a function, or any that it uses, is recursive or needs ops that don't exist here."""
    nodes = [node for used in library.used_by(name) for node in library.body(used).nodes]
    if missing := sorted(
        {node.op for node in nodes if not (node.callee or registry.find(node.op) or composition(node))}
    ):
        message = f"Thalweg lacks ops that {library.body(name).origin} needs: {', '.join(missing)}."
        raise errors.UnimplementedError(None, None, message)
    for node in nodes:
        if node.problem:
            raise errors.UnimplementedError(None, None, node.problem)


def _inline(library: Library, body: Body, arguments: Sequence[Tensor]) -> list[Tensor]:
    builder = Builder(library, body)
    with decoding(body.origin):
        if len(body.parameters) != len(arguments):
            raise Malformed(f"it takes {len(body.parameters)} tensors, but is given {len(arguments)}")
        for (parameter, dtype), x in zip(body.parameters, arguments):
            if dtype not in (None, x._dtype):
                raise Malformed(f"its argument {parameter!r} must be {dtype.name}, but is {x._dtype.name}")
            builder.tensors[parameter] = builder.tensors[f"{parameter}:0"] = x
    for node in body.nodes:
        builder.build(node, node.name)
    return builder.find([tensor for _, tensor in body.returns], body.origin)


class Builder:
    """Builds the nodes of one body. All are needed, unless it is a whole graph."""

    def __init__(self, library: Library, body: Body, whole_graph: bool = False) -> None:
        self._library, self._body, self._whole_graph = library, body, whole_graph
        # Functions spell a tensor `argument` or `node:output:index`; graphs and custom gradients, `node:index`.
        self.tensors: dict[str, Tensor] = {}

    def find(self, references: Sequence[str], user: str) -> list[Tensor]:
        """The tensors with these names."""
        try:
            return [self.tensors[reference] for reference in references]
        except KeyError as absent:
            with decoding(user):
                raise Malformed(f"it refers to the tensor {absent}, which doesn't exist") from None

    def build(self, node: Node, name: str, results: Sequence[DType] | None = None) -> Sequence[Tensor]:
        """Calls a node's ops, the last of which gets the name. `results` are the output dtypes of a missing op."""
        inputs = self.find(node.inputs, node.origin)
        spellings, outputs = self._translate(node, inputs, name, results)
        for position, (spelling, tensor) in enumerate(zip(spellings, outputs)):
            self.tensors[f"{node.name}:{spelling}"] = self.tensors[f"{node.name}:{position}"] = tensor
        if node.proto is not None and context.graph is not None and (self._whole_graph or registry.find(node.op)):
            _annotate(context.graph.last_operation, node.proto)
        return outputs

    def _translate(
        self, node: Node, inputs: list[Tensor], name: str, results: Sequence[DType] | None
    ) -> tuple[list[str], Sequence[Tensor]]:
        """The node's outputs, and how a function spells each."""
        problem = node.problem
        is_local = node.proto is not None and LOCAL_OP in node.proto.attr and not self._library.confinement
        if is_local and (bound := local_ops.get(node.proto.attr[LOCAL_OP].s)) is not None:
            return output_spellings(bound), dispatch(bound, inputs, name, node.origin)
        if problem is None and node.callee is not None:
            return self._call(node, node.callee, inputs, name)
        if problem is None and node.op in HOLDERS:
            with decoding(node.origin):
                outputs = HOLDERS[node.op](node, inputs, name, partial(self._function, node))
            return [f"output:{index}" for index in range(len(outputs))], outputs
        if problem is None and (compose := composition(node)) and not any(map(_is_foreign, inputs)):
            with name_scope(name):
                outputs = compose(*inputs, **node.attrs)
            outputs = self._named(outputs, name, node) if self._whole_graph else outputs
            return list(map(str, range(len(outputs)))), outputs
        if problem is None and registry.find(node.op):
            try:
                bound, inputs = self._bind(node, inputs)
                return output_spellings(bound), dispatch(bound, inputs, name, node.origin)
            except errors.UnimplementedError as error:
                if context.graph is None or node.proto is None:
                    raise
                problem = error.message
        return self._stand_in(node, inputs, name, problem or f"Thalweg doesn't have the op {node.op}", results)

    def _function(self, node: Node, attribute: Any) -> tuple[Body, Any]:
        """The body that an attribute holds or names, and a Python function from a list of tensors to a list."""
        if not isinstance(attribute, Body | values.FunctionRef):
            raise Malformed(f"{node.op} needs functions as attributes, not {attribute!r}")
        body = attribute if isinstance(attribute, Body) else self._library.body(attribute.name)
        return body, partial(_inline, self._library, body)

    def _graph(self, node: Node, function: values.FunctionRef) -> FuncGraph:
        """A function that an op calls by itself, as a dataset does, traced for the shapes that it declares."""
        self._library.used_by(function.name)  # which refuses recursion
        body, graph = self._library.body(function.name), FuncGraph(function.name)
        declared = self._library.definitions[function.name].arg_attr
        with decoding(node.origin):
            for index, (name, dtype) in enumerate(body.parameters):
                if dtype is None:
                    raise Malformed(f"the argument {name!r} of {function.name} has no dtype")
                shapes = declared[index].attr["_output_shapes"].list.shape if index in declared else ()
                shape = values.decode_shape(shapes[0]) if shapes and dtype.kind != "O" else TensorShape(None)
                graph.inputs.append(graph.placeholder(dtype, shape, "argument"))
        return bodies.trace(graph, lambda *arguments: _inline(self._library, body, arguments))

    def _named(self, outputs: Sequence[Tensor], name: str, node: Node) -> Sequence[Tensor]:
        """The same values, as the outputs of one op that takes the node's place."""
        op, counts = (registry.op("IdentityN"), (len(outputs),)) if outputs else (registry.op("NoOp"), ())
        return dispatch(op._bind(tuple([x._dtype for x in outputs]), counts, {}), outputs, name, node.origin)

    def _call(self, node: Node, callee: str, inputs: list[Tensor], name: str) -> tuple[list[str], Sequence[Tensor]]:
        body, graph = self._library.body(callee), context.graph
        start = graph.version if self._whole_graph else 0
        with name_scope(name):
            outputs: Sequence[Tensor] = _inline(self._library, body, inputs)
        if self._whole_graph:
            with graph.control_dependencies(order_effects(graph, start)):
                outputs = self._named(outputs, name, node)
        if node.op == callee:
            return [f"{output}:0" for output, _ in body.returns], outputs
        spelling = "out_tensors" if node.op == "BatchFunction" else "output"
        return [f"{spelling}:{index}" for index in range(len(outputs))], outputs

    def _bind(self, node: Node, inputs: list[Tensor]) -> tuple[BoundOp, list[Tensor]]:
        counts: tuple[int, ...]
        attrs: dict[str, Any]
        if node.gradient is not None:
            kept = self.find(node.gradient.kept, node.origin)
            op, counts, attrs = CUSTOM_GRADIENT, (len(inputs), len(kept)), {"backward": node.gradient.backward}
            inputs = [*inputs, *kept]
        else:
            op = registry.op(node.op)
            counts = _input_counts(op, node)
            attrs = {key: value for key, value in node.attrs.items() if key not in op.signature.inferred}
            attrs |= {key: self._graph(node, x) for key, x in attrs.items() if isinstance(x, values.FunctionRef)}
        types = tuple([x._dtype for x in inputs])
        if self._library.confinement and node.gradient is None:
            op = self._library.confinement.applied_to(op, types)
        if self._whole_graph and not any(map(_is_foreign, inputs)):
            _check_declared_dtypes(node, types)
        try:
            bound = op._bind(types, counts, attrs)
        except BadOperand as fault:
            error = explain(fault, op.name, inputs, node.origin)
            # If the node is as it says, or its inputs' dtypes are guesses, the fault is ours and not the graph's.
            if isinstance(fault, BadType) and (_declared_dtypes(node) == types or any(map(_is_foreign, inputs))):
                raise errors.UnimplementedError(None, None, str(error)) from None
            raise error from None
        except TypeError as problem:  # an attribute is absent or of the wrong kind
            with decoding(node.origin):
                raise Malformed(str(problem)) from None
        if node.gradient is None and node.proto is not None and "_gradient_op_type" in node.proto.attr:
            bound = bound.with_gradient(node.proto.attr["_gradient_op_type"].s.decode(errors="replace"))
        return bound, inputs

    @cached_property
    def _uses(self) -> dict[str, dict[str, DType | None]]:
        """For each node, the outputs that are used, with their dtypes where a user says."""
        uses: dict[str, dict[str, DType | None]] = defaultdict(dict)
        for node in self._body.nodes:
            for reference, dtype in zip(node.inputs, _declared_dtypes(node)):
                outputs, spelling = uses[producer(reference)], reference.partition(":")[2]
                outputs[spelling] = outputs.get(spelling) or dtype
        for _, reference in self._body.returns:
            uses[producer(reference)].setdefault(reference.partition(":")[2], None)
        return uses

    def _stand_in(
        self, node: Node, inputs: list[Tensor], name: str, problem: str, results: Sequence[DType] | None
    ) -> tuple[list[str], Sequence[Tensor]]:
        """A file doesn't list a node's outputs, so they are worked out from their uses."""
        uses, stored = self._uses[node.name], node.proto.attr
        spellings = sorted(uses)
        if results is None and node.op in PYTHON_OPS and self._whole_graph:
            results = [_dtype(enum) or dtypes.variant for enum in stored["Tout"].list.type]
        if all(spelling.isdecimal() for spelling in uses):
            listed = len(stored["_output_shapes"].list.shape) if "_output_shapes" in stored else 1
            listed = listed or node.op.startswith("Placeholder")
            count = max([listed, *[int(x) + 1 for x in uses]]) if results is None else len(results)
            with decoding(node.origin):
                if count > _MAX_OUTPUTS:
                    raise Malformed(f"it is said to have {count} outputs")
            spellings = list(map(str, range(count)))
        own = (_dtype(stored[key].type) for key in ("out_type", "dtype", "DstT", "T") if key in stored)
        guess = next(own, None) or dtypes.variant
        used = dict.fromkeys(function for held in node.functions for function in self._library.used_by(held))
        functions = [self._library.definitions[function] for function in used]
        outputs = [f"output:{x}" if x.isdecimal() else x for x in spellings]
        results = [uses.get(spelling) or guess for spelling in spellings] if results is None else results
        kept = foreign.Foreign(node.proto, functions, outputs, problem)
        bound = foreign.bind(kept, node.attrs, len(inputs), results, effects=not self._whole_graph)
        return spellings, dispatch(bound, inputs, name, node.origin)


def _is_foreign(x: Tensor) -> bool:
    return isinstance(x, SymbolicTensor) and "_foreign" in x.op.attrs


def _annotate(operation: Any, proto: Any) -> None:
    """Gives an op what its NodeDef holds besides its meaning."""
    operation.device = proto.device or operation.device
    operation.private_attrs = {k: proto.attr[k] for k in proto.attr if k.startswith("_") and k not in _DERIVED_ATTRS}
    if proto.HasField("experimental_type"):
        operation.experimental_type = proto.experimental_type


def _dtype(enum: int) -> DType | None:
    try:
        return values.decode_dtype(enum)
    except errors.OpError:
        return None


def _declared_dtypes(node: Node) -> tuple[DType | None, ...]:
    """The dtype that a node says each of its inputs has, where it does."""
    op = registry.find(node.op)
    found: list[DType | None] = []
    if op is not None and node.proto is not None and not node.problem and node.op not in HOLDERS:
        for argument, count in zip(op.signature.inputs, _input_counts(op, node)):
            if isinstance(argument.type, DType):
                found += [argument.type] * count
            elif argument.type not in node.proto.attr:
                found += [None] * count
            else:
                stored = node.proto.attr[argument.type]
                found += map(_dtype, stored.list.type if argument.mixed else [stored.type] * count)
    return tuple(found) or (None,) * len(node.inputs)


def _check_declared_dtypes(node: Node, types: Sequence[DType]) -> None:
    for reference, declared, dtype in zip(node.inputs, _declared_dtypes(node), types):
        # Handles stand where V1 has references and the flows of TensorArrays.
        if declared not in (None, dtype) and dtype.kind != "O":
            with decoding(node.origin):
                raise Malformed(f"its input {reference!r} must be {declared.name}, but is {dtype.name}")


def _input_counts(op: RawOp, node: Node) -> tuple[int, ...]:
    """How many of the node's tensors each of the op's inputs takes. A list of no stated length takes the rest."""
    counts, rest = [], len(node.inputs) - len(op.signature.inputs) + 1
    for argument in op.signature.inputs:
        length = node.attrs.get(str(argument.length or argument.type), rest) if argument.is_list else 1
        counts.append(len(length) if type(length) is tuple else length)
    if not all(type(count) is int and count >= 0 for count in counts) or sum(counts) != len(node.inputs):
        with decoding(node.origin):
            raise Malformed(f"its {len(node.inputs)} inputs don't fit {op.signature.text}")
    return tuple(counts)
