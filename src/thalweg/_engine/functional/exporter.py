"""Writes graphs as GraphDefs, and the functions that their ops hold as FunctionDefs."""

from __future__ import annotations

import hashlib
import re
import secrets
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core.bound_op import BoundOp, to_static_shape
from thalweg._engine.core.effects import effect_edges
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.core.lowering import has_effects
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import GRAPH_VERSIONS, FunctionRef, encode_attr
from thalweg._engine.functional.custom_gradient import CUSTOM_GRADIENT

EMBEDDED_ELEMENTS = 128  # TensorFlow stores captured tensors up to this size as constants

# An op that holds Python objects carries a key to itself, so that this process can import it while it lives.
LOCAL_OP = "_thalweg_local_op"
local_ops: weakref.WeakValueDictionary[bytes, BoundOp] = weakref.WeakValueDictionary()


def output_spellings(bound: BoundOp) -> list[str]:
    """How a FunctionDef spells each output of an op, after the node's name."""
    if "_foreign" in bound.attrs:
        return bound.attrs["_foreign"].outputs
    outputs = bound.op.signature.outputs
    return [f"{output.name}:{index}" for output in outputs for index in range(len(output.dtypes(bound.attrs)))]


def node_names(graph: Graph) -> dict[Operation, str]:
    """Each op's name, respelled if a file couldn't hold it, as with the scope of a `<lambda>`."""
    names = {operation: operation.name for operation in graph.get_operations()}
    taken = set(names.values())
    for operation, name in names.items():
        if (valid := re.sub(r"^[^A-Za-z0-9.]+", "", re.sub(r"[^\w.\-/]", "", name, flags=re.ASCII)) or "op") != name:
            names[operation] = _unused(valid, taken)
    return names


def _unused(name: str, taken: set[str]) -> str:
    unique, number = name, 0
    while unique in taken:
        unique = f"{name}_{(number := number + 1)}"
    taken.add(unique)
    return unique


def identifier(name: str) -> str:
    """A name that a function, or one of its arguments, may have."""
    return re.sub(r"^[^a-z]*", "", re.sub(r"[^a-z0-9]", "_", name.lower())) or "value"


class Exporter:
    """Writes nodes, and collects the functions that they use."""

    def __init__(self, add_shapes: bool = False) -> None:
        self._add_shapes = add_shapes
        self._functions: dict[str, Any] = {}
        self._definitions: dict[FuncGraph, Any] = {}

    def graph_def(self, graph: Graph, start: int = 0) -> Any:
        """The graph's ops from this position on."""
        names, proto = node_names(graph), schemas.message("GraphDef")(versions=GRAPH_VERSIONS)
        constants = _constants(graph)
        nodes = self._nodes(graph, names, lambda x: names[x.op] + f":{x.value_index}" * bool(x.value_index), constants)
        proto.node.extend(list(nodes.values())[start:])
        if self._functions:  # even an empty `extend` would make the field present
            proto.library.function.extend(self._functions.values())
        return proto

    def function_def(self, body: FuncGraph) -> Any:
        """A function of the body's inputs, and then of the tensors that it captures."""
        if body in self._definitions:
            return self._definitions[body]
        names = node_names(body)
        parameters = body.inputs + [x for _, x in body.captures]
        given = {x.op for x in parameters}
        taken = {name for operation, name in names.items() if operation not in given}
        function = schemas.message("FunctionDef")()
        for index, x in enumerate(parameters):
            names[x.op] = _unused(identifier(x.op.name), taken)
            function.signature.input_arg.add(name=names[x.op], type=x._dtype.as_datatype_enum)
            function.arg_attr[index].attr["_output_shapes"].CopyFrom(encode_attr([x.shape]))

        def spell(x: SymbolicTensor) -> str:
            return names[x.op] if x.op in given else f"{names[x.op]}:{output_spellings(x.op.bound)[x.value_index]}"

        for operation, node in self._nodes(body, names, spell, {}).items():
            if operation not in given:
                function.node_def.append(node)
                if has_effects(operation):
                    function.signature.is_stateful = True
                    function.signature.control_output.append(node.name)
                    function.control_ret[node.name] = node.name
        results = {argument.name for argument in function.signature.input_arg}
        for x in body.outputs:
            result = _unused(identifier(x.op.name), results)
            function.signature.output_arg.add(name=result, type=x._dtype.as_datatype_enum)
            function.ret[result] = spell(x)
        self._finish(function, body, names)
        self._functions[function.signature.name] = self._definitions[body] = function
        return function

    def _finish(self, function: Any, body: FuncGraph, names: Mapping[Operation, str]) -> None:
        """Names a function after its contents, so that libraries from different graphs and processes can be merged."""
        digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()[:12]
        function.signature.name = f"{identifier(body.name)}_{digest}"

    def _nodes(
        self,
        graph: Graph,
        names: Mapping[Operation, str],
        spell: Callable[[SymbolicTensor], str],
        constants: Mapping[Operation, EagerTensor],
    ) -> dict[Operation, Any]:
        # A file's nodes run in any order that their edges allow.
        edges = effect_edges(graph.get_operations()) if graph.orders_effects else {}
        if graph.orders_effects and isinstance(graph, FuncGraph):  # whoever fetches a result gets all the effects
            results = {x.op for x in graph.outputs if x.op.type == "Identity"}
            last: list[Operation] = []
            for operation in names:
                last = [operation] if has_effects(operation) else last
                if operation in results and not has_effects(operation):
                    edges[operation] = last
        nodes = {}
        for operation, name in names.items():
            nodes[operation] = node = self.node_def(operation, constants.get(operation))
            after = dict.fromkeys([*operation.control_inputs, *edges.get(operation, ())])
            node.name, node.input[:] = name, [*map(spell, operation.inputs), *(f"^{names[x]}" for x in after)]
        return nodes

    def node_def(self, operation: Operation, constant: EagerTensor | None = None) -> Any:
        """An op, without its inputs. `constant` is its value, if it stands for an embedded tensor."""
        node = schemas.message("NodeDef")(name=operation.name, op=operation.type, device=operation.device)
        stored, attrs = dict(operation.private_attrs), dict(operation.attrs)
        if constant is not None:
            node.op, attrs = "Const", {"dtype": constant._dtype, "value": constant._array}
        elif "_foreign" in attrs:
            foreign, attrs = attrs["_foreign"], {}
            stored |= {name: value for name, value in foreign.proto.attr.items() if not name.startswith("_")}
            self._functions |= {function.signature.name: function for function in foreign.functions}
        elif operation.type == "Const" and attrs["dtype"] is dtypes.resource:  # an eager variable
            storage = attrs["value"].item()
            shape = to_static_shape(storage.array.shape)
            dtype = dtypes.as_dtype(storage.array.dtype)
            node.op, attrs = "VarHandleOp", {"dtype": dtype, "shape": shape, "shared_name": operation.name}
            attrs[LOCAL_OP] = _local_key(operation.bound)
        elif operation.type == CUSTOM_GRADIENT.name:
            node.op, attrs = "IdentityN", {"T": tuple(x._dtype for x in operation.inputs)}
            attrs[LOCAL_OP] = _local_key(operation.bound)
        if self._add_shapes:
            attrs["_output_shapes"] = [x.shape for x in operation.outputs]
        for name, value in attrs.items():
            try:
                if value is not None:
                    stored[name] = encode_attr(self._by_reference(value))
            except TypeError:
                stored[name] = stored[LOCAL_OP] = encode_attr(_local_key(operation.bound))
        for name, value in stored.items():
            node.attr[name].CopyFrom(value)
        if node.op == "Const" and attrs["dtype"].is_quantized:  # its array holds plain integers
            node.attr["value"].tensor.dtype = attrs["dtype"].as_datatype_enum
        if operation.experimental_type is not None:
            node.experimental_type.CopyFrom(operation.experimental_type)
        return node

    def _by_reference(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._by_reference, value))
        return FunctionRef(self.function_def(value).signature.name, {}) if isinstance(value, FuncGraph) else value


def _constants(graph: Graph) -> dict[Operation, Any]:
    """The captured tensors that a GraphDef stores. The others, and all variables, are left as placeholders."""
    eager = [(outside, x) for outside, x in getattr(graph, "captures", ()) if isinstance(outside, EagerTensor)]
    return {x.op: outside for outside, x in eager if x._dtype.kind != "O" and outside._array.size <= EMBEDDED_ELEMENTS}


def _local_key(bound: BoundOp) -> bytes:
    key = vars(bound).setdefault("local_key", secrets.token_hex(8).encode())
    local_ops[key] = bound
    return key
