"""Rebuilds a SavedModel's graph of objects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import PurePath
from types import MappingProxyType
from typing import Any

from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.core.context import entered, name_scope
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.custom_gradient import SavedGradient
from thalweg._engine.functional.importer import inline
from thalweg._engine.functional.library import Library, decoding
from thalweg.saved_model._files import GRAPH_FILE, Checkpoint, read_meta_graph
from thalweg.saved_model._functions import RestoredConcreteFunction, RestoredFunction, SavedTrace, as_argument
from thalweg.saved_model._objects import Asset, CallableObject, Optimizer, UnsupportedObject, UserObject
from thalweg.saved_model._structures import decode_constant

_LISTS = ("trackable_list_wrapper", "trackable_tuple_wrapper")  # as in TensorFlow, tuples come back as lists
_MAX_INDEX_DIGITS = 7  # a list is filled up to its last index, so a few bytes could claim any amount of memory


def load(export_dir: str | os.PathLike[str], tags: str | Iterable[str] | None = None, options: None = None) -> Any:
    """The object that a TensorFlow 2 SavedModel holds, with its variables, functions and `signatures`.

    A function is imported on its first call, so a model may hold unsupported ops as long as they are not run.

    Args:
        export_dir: the folder with `saved_model.pb` in it.
        tags: if given, the tags that the saved graph must have.
        options: must be None.
    """
    if options is not None:
        raise errors.UnimplementedError(None, None, "Thalweg doesn't support the `options` of tf.saved_model.load.")
    folder = os.fsdecode(export_dir)
    meta_graph = read_meta_graph(folder, tags)
    if not meta_graph.HasField("object_graph_def"):
        message = f"Thalweg can't load {folder}: its {GRAPH_FILE} has no object graph, as in TensorFlow 1 exports."
        raise errors.UnimplementedError(None, None, message)
    with entered(None), name_scope(""):
        root = _Loader(folder, meta_graph).restore()
    if isinstance(root, UserObject):
        info = meta_graph.meta_info_def
        vars(root).update(
            tensorflow_version=info.tensorflow_version, tensorflow_git_version=info.tensorflow_git_version
        )
    return root


class _Loader:
    """One model's objects by id. Its functions come back to it for the objects that they captured."""

    def __init__(self, folder: str, meta_graph: Any) -> None:
        self._folder, self._path, self._meta_graph = (
            os.path.abspath(folder),
            os.path.join(folder, GRAPH_FILE),
            meta_graph,
        )
        self._nodes = list(meta_graph.object_graph_def.nodes)
        self._library = Library(meta_graph.graph_def.library, self._path, self._saved_gradient)
        self._objects: dict[int, Any] = {}
        self._traces: dict[str, SavedTrace] = {}
        self._unfilled: list[tuple[int, Any]] = []

    def restore(self) -> Any:
        """The root object. Objects are filled after they are made, because they may contain each other."""
        variables = {i: node.variable for i, node in enumerate(self._nodes) if node.HasField("variable")}
        if variables:
            checkpoint = Checkpoint(os.path.dirname(self._path), self._nodes)
            self._objects = {i: self._variable(i, proto, checkpoint) for i, proto in variables.items()}
        root = self._object(0, "root")
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        return root

    def _place(self, node_id: int) -> str:
        return f"object {node_id} in {self._path}"

    def _node(self, node_id: int) -> Any:
        if not 0 <= node_id < len(self._nodes):
            with decoding(self._place(node_id)):
                raise Malformed(f"it is referred to, but there are only {len(self._nodes)} objects")
        return self._nodes[node_id]

    def _variable(self, node_id: int, proto: Any, checkpoint: Checkpoint) -> Variable:
        with decoding(self._place(node_id)):
            dtype, shape = values.decode_dtype(proto.dtype), values.decode_shape(proto.shape)
        array = checkpoint.value(node_id, proto.name)
        value = EagerTensor(array, dtypes.as_dtype(array.dtype))
        if value.dtype is not dtype or not shape.is_compatible_with(value.shape):
            found = f"{value.dtype.name} {value.shape}"
            raise checkpoint.mismatch(f"the variable {proto.name!r} is {dtype.name} {shape}, but its value is {found}")
        return Variable(value, proto.trainable, name=proto.name, shape=shape)

    def _object(self, node_id: int, name: str) -> Any:
        if node_id not in self._objects:
            node = self._node(node_id)
            with decoding(self._place(node_id)):
                self._objects[node_id] = self._make(node_id, node, name)
        return self._objects[node_id]

    def _make(self, node_id: int, node: Any, name: str) -> Any:
        match node.WhichOneof("kind"):
            case "user_object":
                made = _empty_object(node)
                self._unfilled.append((node_id, made))
                return MappingProxyType(made) if node.user_object.identifier == "signature_map" else made
            case "function":
                traces = [self._trace(name) for name in node.function.concrete_functions]
                return RestoredFunction(traces, node.function.function_spec, f"function {name!r} in {self._path}")
            case "bare_concrete_function":
                proto = node.bare_concrete_function
                trace = self._trace(proto.concrete_function_name)
                positional = proto.allowed_positional_arguments
                return RestoredConcreteFunction(trace, proto.function_spec, proto.argument_keywords, positional)
            case "constant":
                if node.constant.operation not in self._constants:
                    raise Malformed(f"the graph has no constant {node.constant.operation!r}")
                return decode_constant(self._constants[node.constant.operation].attr["value"].tensor)
            case "asset":
                return self._asset(node.asset.asset_file_def_index)
            case "resource":
                return UnsupportedObject(f"the {node.registered_name or 'resource'} {name!r} in {self._path}")
        raise Malformed("it is of no kind that can be restored")

    def _fill(self, node_id: int, made: Any) -> None:
        node = self._nodes[node_id]
        children = {child.local_name: self._object(child.node_id, child.local_name) for child in node.children}
        with decoding(self._place(node_id)):
            if isinstance(made, list):
                # Items that were not trackable leave gaps. A named tuple's items also appear under their names.
                items = {key: child for key, child in children.items() if key.isdecimal()}
                if any(len(key) > _MAX_INDEX_DIGITS for key in items):
                    raise Malformed("it is a list with an impossibly large index")
                made += [items.get(str(i)) for i in range(max(map(int, items), default=-1) + 1)]
            else:
                (made if isinstance(made, dict) else vars(made)).update(children)
            if isinstance(made, Optimizer):
                for slot in node.slot_variables:
                    owner, value = map(self._objects.get, (slot.original_variable_node_id, slot.slot_variable_node_id))
                    if not (isinstance(owner, Variable) and isinstance(value, Variable)):
                        raise Malformed(f"its slot {slot.slot_name!r} doesn't join two variables")
                    made._slots[owner.ref(), slot.slot_name] = value

    @cached_property
    def _constants(self) -> dict[str, Any]:
        return {node.name: node for node in self._meta_graph.graph_def.node if node.op == "Const"}

    def _asset(self, index: int) -> Asset:
        files = self._meta_graph.asset_file_def
        if not 0 <= index < len(files):
            raise Malformed(f"it is asset {index} of {len(files)}")
        name = PurePath(files[index].filename)
        if name.anchor or ".." in name.parts:
            raise Malformed(f"the asset {files[index].filename!r} lies outside the model's folder")
        return Asset(os.path.join(self._folder, "assets", name))

    def _trace(self, name: str) -> SavedTrace:
        if name not in self._traces:
            protos = self._meta_graph.object_graph_def.concrete_functions
            if name not in protos:
                raise Malformed(f"the function {name!r} has no signature")
            self._traces[name] = SavedTrace(self._library, name, protos[name], self._captured)
        return self._traces[name]

    def _captured(self, node_id: int) -> Any:
        if self._node(node_id).WhichOneof("kind") not in ("variable", "constant", "asset", "resource"):
            with decoding(self._place(node_id)):
                raise Malformed("a function captures it, but it is not a tensor, variable or asset")
        return self._object(node_id, f"object {node_id}")

    @cached_property
    def _gradient_names(self) -> dict[str, str]:
        return {x.registered_op_type: x.gradient_func for x in self._meta_graph.graph_def.library.registered_gradients}

    def _saved_gradient(self, function: str, key: str) -> SavedGradient:
        """The custom gradient of a node. If it can't be had, only differentiating the node is an error."""
        proto = self._meta_graph.object_graph_def.concrete_functions.get(self._gradient_names.get(key, ""))
        ids = list(proto.bound_inputs) if proto else []
        kept = {i: self._nodes[i].captured_tensor for i in ids if self._node(i).HasField("captured_tensor")}
        usable = proto is not None and all(tensor.concrete_function == function for tensor in kept.values())

        def backward(grads: Sequence[Tensor], tensors: Sequence[Tensor]) -> list[Tensor | None]:
            if not usable:
                raise LookupError(f"The custom gradient {key!r} was not saved with {function!r} in {self._path}.")
            trace, found = self._trace(self._gradient_names[key]), dict(zip(kept, tensors))
            captured = [found[i] if i in found else as_argument(self._captured(i)) for i in ids]
            trace.check_supported(trace.results)
            return nest.flatten(trace.pack(inline(self._library, trace.name, [*grads, *captured])))

        return SavedGradient(tuple(tensor.name for tensor in kept.values()) if usable else (), backward)


def _empty_object(node: Any) -> Any:
    identifier = node.user_object.identifier
    if identifier in _LISTS:
        return []
    if identifier in ("trackable_dict_wrapper", "signature_map"):
        return {}
    if identifier == "optimizer" or node.slot_variables:
        return Optimizer()
    return CallableObject() if any(child.local_name == "__call__" for child in node.children) else UserObject()
