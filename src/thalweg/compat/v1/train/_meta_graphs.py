"""MetaGraphDefs: a graph together with its collections and its Saver."""

import contextlib
import logging
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import any_pb2, text_format
from google.protobuf.message import DecodeError

import thalweg as tf
from thalweg._engine.base import errors
from thalweg._engine.core import registry
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.variable_parts import scoped, unscoped
from thalweg._engine.formats import files, schemas
from thalweg._engine.functional.graph_variable import GraphVariable, ReferenceVariable
from thalweg._engine.functional.op_defs import to_op_def
from thalweg._engine.functional.session_state import DECLARATIONS
from thalweg.compat.v1._graphs import GraphKeys

MetaGraphDef = schemas.message("MetaGraphDef")
_OF_VARIABLES = {value for key, value in vars(GraphKeys).items() if key.endswith(("VARIABLES", "GLOBAL_STEP"))}
_OF_OLD_CONTROL_FLOW = ("cond_context", "while_context")  # they name nodes that become If and While ops here


def _write_collection(stored: Any, key: str, items: Sequence[Any], scope: str | None) -> None:
    """Raises TypeError if a file can't hold the items."""
    if all(hasattr(x, "to_proto") for x in items) and key in (*_OF_VARIABLES, GraphKeys.SAVERS):
        protos = [x.to_proto(scope) for x in items]
        stored.bytes_list.value.extend(proto.SerializeToString() for proto in protos if proto is not None)
    elif all(isinstance(x, tf.Tensor | tf.Operation | tf.Variable) for x in items):
        stored.node_list.value.extend(unscoped(x.name, scope) for x in items if x.name.startswith(scope or ""))
    elif all(isinstance(x, str | bytes) for x in items):
        stored.bytes_list.value.extend(x.encode() if isinstance(x, str) else x for x in items)
    elif all(isinstance(x, numbers.Integral) for x in items):
        stored.int64_list.value.extend(map(int, items))
    elif all(isinstance(x, numbers.Real) for x in items):
        stored.float_list.value.extend(map(float, items))
    elif all(isinstance(x, any_pb2.Any) for x in items):
        stored.any_list.value.extend(items)
    else:
        raise TypeError(f"it holds {', '.join(sorted({type(x).__name__ for x in items}))}")


def _keep(graph_def: Any, nodes: list[Any]) -> None:
    del graph_def.node[:]
    graph_def.node.extend(nodes)


def _narrow(graph_def: Any, scope: str) -> None:
    """Keeps the nodes in a name scope, and takes that off their names."""
    _keep(graph_def, [node for node in graph_def.node if node.name.startswith(scope)])
    for node in graph_def.node:
        if outside := [name for name in node.input if not name.lstrip("^").startswith(scope)]:
            raise ValueError(f"Thalweg can export only a scope that stands alone, but {node.name!r} uses {outside}.")
        node.name = unscoped(node.name, scope)
        node.input[:] = [name.replace(scope, "", 1) for name in node.input]
        if node.op in DECLARATIONS and "shared_name" in node.attr:
            node.attr["shared_name"].s = node.attr["shared_name"].s.removeprefix(scope.encode())


def _scope_of(saver_def: Any) -> str:
    return saver_def.restore_op_name.rpartition("/")[0] + "/"


def _strip_defaults(nodes: Iterable[Any]) -> None:
    for node in nodes:
        if (op := registry.find(node.op)) is not None:
            for attr in to_op_def(op).attr:
                if attr.HasField("default_value") and node.attr.get(attr.name) == attr.default_value:
                    del node.attr[attr.name]


def describe(
    graph: Graph,
    graph_def: Any,
    saver_def: Any,
    collection_list: Iterable[str] | None,
    export_scope: str | None,
    clear_devices: bool,
    clear_extraneous_savers: bool,
    strip_default_attrs: bool,
) -> Any:
    """The MetaGraphDef of a graph. See `export_meta_graph`."""
    scope = export_scope.rstrip("/") + "/" if export_scope else None
    meta = MetaGraphDef(graph_def=graph_def or graph.as_graph_def(add_shapes=True), saver_def=saver_def)
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    collections = {key: graph.get_collection(key) for key in keys if isinstance(key, str)}
    collections.pop(GraphKeys.SAVEABLE_OBJECTS, None)  # the Saver's ops are all that a reader needs of those
    if clear_extraneous_savers and saver_def is not None:
        own = _scope_of(saver_def)
        others = tuple({_scope_of(x) for x in vars(graph).get("saver_defs", ())} - {own, "/"})
        _keep(meta.graph_def, [node for node in meta.graph_def.node if not node.name.startswith(others)])
        collections.pop(GraphKeys.SAVERS, None)
    if scope:
        _narrow(meta.graph_def, scope)
    nodes = [*meta.graph_def.node, *(node for x in meta.graph_def.library.function for node in x.node_def)]
    for node in nodes if clear_devices else ():
        node.device = ""
    if strip_default_attrs:
        _strip_defaults(nodes)
        meta.meta_info_def.stripped_default_attrs = True
    for key, items in collections.items():
        stored = schemas.message("CollectionDef")()
        try:
            _write_collection(stored, key, items, scope)
        except TypeError as problem:
            logging.getLogger("thalweg").warning("The collection %r is left out of the meta graph: %s.", key, problem)
        if any(kind.value for _, kind in stored.ListFields()):
            meta.collection_def[key].CopyFrom(stored)
    return meta


def read_meta_graph(name: files.Name) -> Any:
    """The MetaGraphDef in a file, which is binary or text."""
    path = files.path_of(name)
    if not files.exists(path):
        raise FileNotFoundError(f"There is no meta graph at {path!r}.")
    data = files.read(path)
    pool = MetaGraphDef.DESCRIPTOR.file.pool

    def from_text(data: bytes) -> Any:
        return text_format.Parse(data.decode(), MetaGraphDef(), descriptor_pool=pool, allow_unknown_field=True)

    for parse in (MetaGraphDef.FromString, from_text):
        with contextlib.suppress(DecodeError, text_format.Error, ValueError, TypeError, RecursionError):
            if (meta := parse(data)).HasField("graph_def"):
                return meta
    raise errors.DataLossError(None, None, f"{path} is damaged: its {len(data)} bytes are not a meta graph.")


def parsed(name: str, data: bytes) -> Any:
    """A message from a collection."""
    try:
        return schemas.message(name).FromString(data)
    except DecodeError:
        raise errors.DataLossError(None, None, f"A collection of the meta graph holds a damaged {name}.") from None


def add_to_graph(meta: Any, import_scope: str | None, clear_devices: bool, **options: Any) -> str:
    """Adds a meta graph's nodes and collections, but for its Savers, to the current graph. Returns their scope."""
    graph, graph_def = context.graph, schemas.message("GraphDef").FromString(meta.graph_def.SerializeToString())
    with graph.name_scope(import_scope or context.scope) as scope:
        for node in graph_def.node:
            node.device = "" if clear_devices else node.device
            if node.op in DECLARATIONS and (shared := node.attr.get("shared_name")) is not None and shared.s:
                shared.s = scope.encode() + shared.s  # or else two imports would have the same variables
        tf.import_graph_def(graph_def, name=scope, **options)
    variables: dict[str, tf.Variable] = {}
    for key in sorted(meta.collection_def.keys() - {GraphKeys.SAVERS, *_OF_OLD_CONTROL_FLOW}, key=_variables_first):
        stored = meta.collection_def[key]
        items = list(getattr(stored, kind).value) if (kind := stored.WhichOneof("kind")) else []
        if kind == "bytes_list" and key in _OF_VARIABLES:
            items = [_variable(parsed("VariableDef", data), scope, variables) for data in items]
        elif kind == "node_list":
            found = [variables[name] if name in variables else _element(scoped(name, scope), key) for name in items]
            items = [x for x in found if x is not None]
        graph.get_collection_ref(key).extend(items)
    return scope


def _variables_first(key: str) -> tuple[bool, str]:
    return key not in _OF_VARIABLES, key


def _variable(saved: Any, scope: str, made: dict[str, tf.Variable]) -> tf.Variable:
    if saved.variable_name not in made:
        kind = GraphVariable if saved.is_resource else ReferenceVariable
        try:
            made[saved.variable_name] = kind(variable_def=saved, import_scope=scope)
        except (KeyError, AttributeError) as problem:
            message = (
                f"The meta graph is damaged: its variable {saved.variable_name!r} doesn't fit its nodes: {problem}"
            )
            raise errors.DataLossError(None, None, message) from None
    return made[saved.variable_name]


def _element(name: str, key: str) -> Any:
    try:
        return context.graph.as_graph_element(name)
    except KeyError:
        cause = "it is missing from the graph, or lies inside a loop or branch"
        logging.getLogger("thalweg").warning("%r is left out of the collection %r: %s.", name, key, cause)
        return None
