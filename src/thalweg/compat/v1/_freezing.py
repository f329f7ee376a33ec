"""Freezes graphs: variables become constants, so that one GraphDef holds a whole model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import thalweg as tf
from thalweg.compat.v1._wrapping import WrappedFunction, wrap_function

_VARIABLES = "VarHandleOp", "Variable", "VariableV2"


def _node_of(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def extract_sub_graph(graph_def: Any, dest_nodes: Sequence[str]) -> Any:
    """A GraphDef of just the nodes that those with these names need."""
    if isinstance(dest_nodes, str):
        raise TypeError(f"dest_nodes must be a list of names, not the string {dest_nodes!r}.")
    nodes = {node.name: node for node in graph_def.node}
    needed, waiting = set(), list(dest_nodes)
    while waiting:
        if (name := waiting.pop()) not in nodes:
            raise AssertionError(f"The graph has no node named {name!r}.")
        if name not in needed:
            needed.add(name)
            waiting += map(_node_of, nodes[name].input)
    kept = [node for node in graph_def.node if node.name in needed]
    return type(graph_def)(node=kept, library=graph_def.library, versions=graph_def.versions)


def _become(node: Any, op: str, **attrs: dict[str, Any]) -> None:
    node.op = op
    node.attr.clear()
    for name, value in attrs.items():
        node.attr[name].CopyFrom(tf.compat.v1.AttrValue(**value))


def _become_constant(node: Any, value: Any) -> None:
    tensor = tf.make_tensor_proto(value)
    _become(node, "Const", dtype={"type": tensor.dtype}, value={"tensor": tensor})


def _freeze(graph_def: Any, values: Mapping[str, Any], handles: Collection[str]) -> Any:
    """Rewrites a GraphDef so that some nodes are constants. `handles` are those of them that were resources."""
    nodes = []
    for node in graph_def.node:
        used = [name for name in node.input if name in handles]
        if node.name in values:
            _become_constant(node, values[node.name])
        elif used and node.op == "ReadVariableOp":
            _become(node, "Identity", T={"type": node.attr["dtype"].type})
        elif used and node.op == "ResourceGather":
            batch_dims = node.attr["batch_dims"].i
            nodes.append(axis := type(node)(name=f"{node.name}/axis"))
            _become_constant(axis, batch_dims)
            node.input.insert(2, axis.name)
            types = {"Tparams": node.attr["dtype"].type, "Tindices": node.attr["Tindices"].type}
            attrs = {name: {"type": x} for name, x in (types | {"Taxis": tf.int32.as_datatype_enum}).items()}
            _become(node, "GatherV2", batch_dims={"i": batch_dims}, **attrs)
        elif used:
            message = f"{used[0]} can't be frozen: the {node.op} {node.name!r} uses it, and only reads and gathers may."
            raise tf.errors.UnimplementedError(None, None, message)
        nodes.append(node)
    return type(graph_def)(node=nodes, library=graph_def.library, versions=graph_def.versions)


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Sequence[str],
    variable_names_whitelist: Iterable[str] | None = None,
    variable_names_blacklist: Iterable[str] | None = None,
) -> Any:
    """The part of a GraphDef that these nodes need, with its variables as constants of their values in a Session."""
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    names = {node.name for node in graph_def.node if node.op in _VARIABLES} - {*(variable_names_blacklist or ())}
    if variable_names_whitelist is not None:
        names &= {*variable_names_whitelist}
    handles = {node.name: node for node in graph_def.node if node.name in names and node.op == "VarHandleOp"}
    with sess.graph.as_default():
        reads = {name: sess.graph.get_tensor_by_name(f"{name}:0") for name in names}
        for name, node in handles.items():
            reads[name] = tf.raw_ops.ReadVariableOp(resource=reads[name], dtype=node.attr["dtype"].type)
    return _freeze(graph_def, sess.run(reads), handles)


def freeze_function(func: Any, lower_control_flow: bool = True, aggressive_inlining: bool = False) -> WrappedFunction:
    """A concrete function with its variables' present values as constants. It returns a flat list.

    The options change only the graph's form in TensorFlow. Here calls are always inlined, and loops never lowered.
    """
    graph = func.graph
    variables = {id(variable.handle): variable for variable in graph.variables}
    values, handles = {}, set()
    for outside, inside in graph.captures:
        if id(outside) in variables:
            handles.add(inside.op.name)
        elif outside.dtype == tf.resource:
            raise tf.errors.UnimplementedError(None, None, f"{inside.name} can't be frozen: it is not a variable.")
        values[inside.op.name] = variables.get(id(outside), outside).numpy()
    graph_def = _freeze(graph.as_graph_def(), values, handles)
    imported = wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    feeds = [x.name for x in graph.inputs if x.op.name not in values]
    return imported.prune(feeds, [x.name for x in graph.outputs])
