"""Rebuilds a SavedModel's graph of objects."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from thalweg._engine.base import errors, nest
from thalweg._engine.checkpoints.restoring import ByObject
from thalweg._engine.core.context import entered, name_scope
from thalweg._engine.core.object_graph import children_of
from thalweg._engine.core.outside_state import Asset
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.trackable import Trackable, TrackableFunction, as_trackable, waiting_of
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import artifacts, files, values
from thalweg._engine.formats.bundle import BundleReader
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.custom_gradient import SavedGradient
from thalweg._engine.functional.importer import inline
from thalweg._engine.functional.library import Library, decoding
from thalweg._engine.ops.variables import Declared
from thalweg.saved_model import _load_options
from thalweg.saved_model._files import Export, one_version, open_export
from thalweg.saved_model._functions import RestoredConcreteFunction, RestoredFunction, SavedTrace, as_argument
from thalweg.saved_model._load_options import LoadOptions
from thalweg.saved_model._meta_graphs import asset_path
from thalweg.saved_model._objects import (
    CallableObject,
    Optimizer,
    RestoredResource,
    SavedValues,
    SignatureMap,
    UnsetVariable,
    UserObject,
    with_saved_values,
)
from thalweg.saved_model._structures import decode_constant

_LISTS = ("trackable_list_wrapper", "trackable_tuple_wrapper")  # as in TensorFlow, tuples come back as lists
_MAX_INDEX_DIGITS = 7  # a list is filled up to its last index, so a few bytes could claim any amount of memory
_SAVED_METHODS = ("__call__", "_create_resource", "_initialize", "_destroy_resource")
_RETRIES = 3  # of a load that a save overtakes
_CAPTURABLE = ("variable", "constant", "asset", "resource")

Given = Mapping[int, tuple[Any, Callable[[Any, str, Any], None]]]  # by id: an object, and what sets its children


def load(
    export_dir: str | os.PathLike[str], tags: str | Iterable[str] | None = None, options: LoadOptions | None = None
) -> Any:
    """The object that a SavedModel holds, with its variables, functions and `signatures`.

    A TensorFlow 1 export gives an object with `signatures`, `variables`, `graph` and `prune(feeds, fetches)`.
    A function is imported on its first call, so a model may hold unsupported ops as long as they are not run.
    The model can't call Python, write files, or read outside its folder, but see `LoadOptions.allow_files`.

    Args:
        export_dir: the folder or URL with `saved_model.pb` in it.
        tags: the tags of the graph to load. They are needed only if there are several graphs.
        options: a `LoadOptions`.
    """
    return load_into({}, export_dir, tags, _load_options.checked(options))


def load_into(given: Given, export_dir: files.Name, tags: str | Iterable[str] | None, options: LoadOptions) -> Any:
    """Like `load`, where some of the objects exist already."""
    folder = files.path_of(export_dir)
    for _ in range(_RETRIES):
        with contextlib.suppress(errors.AbortedError):
            return _load(folder, tags, options, given)
    return _load(folder, tags, options, given)


def _load(folder: str, tags: str | Iterable[str] | None, options: LoadOptions, given: Given) -> Any:
    with entered(None), name_scope(""), one_version(folder):
        export = open_export(folder, tags, options)
        if export.meta_graph.HasField("object_graph_def"):
            root = _Loader(export, options, given).restore()
        else:
            with files.restricted(export.access):
                root = importlib.import_module("thalweg.saved_model._load_graph").load_graph(export, options)
        artifacts.report(artifacts.USED, folder)
    if isinstance(root, Trackable):
        info = export.meta_graph.meta_info_def
        vars(root).update(
            tensorflow_version=info.tensorflow_version, tensorflow_git_version=info.tensorflow_git_version
        )
    return root


class _AtOnce(ByObject):
    """A restore that waits for nothing and reports no spare values: all of a loaded model's objects exist already."""

    def _match(self, start: Any) -> tuple[list[Any], list[Any], list[Any]]:
        self.leftovers.expected = True
        return super()._match(start)[0], [], []


class _Loader:
    """One model's objects by id. Its functions come back to it for the objects that they captured."""

    def __init__(self, export: Export, options: LoadOptions, given: Given) -> None:
        self._export, self._options = export._replace(folder=files.absolute(export.folder)), options
        self._path, self._meta_graph = export.path, export.meta_graph
        self._nodes = list(self._meta_graph.object_graph_def.nodes)
        with files.restricted(export.access):
            self._library = Library(self._meta_graph.graph_def.library, self._path, self._saved_gradient, True)
        self._given = given
        self._objects: dict[int, Any] = {node_id: made for node_id, (made, _) in given.items()}
        self._traces: dict[str, SavedTrace] = {}
        self._unfilled: list[tuple[int, Any]] = list(self._objects.items())

    def restore(self) -> Any:
        """The root object. Objects are filled after they are made, because they may contain each other."""
        root = self._object(0, "root")
        for node_id, node in enumerate(self._nodes):  # a function may be all that refers to one of these
            if node.WhichOneof("kind") in ("variable", "asset", "resource"):
                self._object(node_id, f"object {node_id}")
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        if not self._options.experimental_skip_checkpoint:
            self._restore_values(root)
        for node_id, made in sorted(self._objects.items()):
            if self._nodes[node_id].HasField("resource"):
                _initialize(made)
        if self._options.experimental_load_function_aliases:
            vars(root)["function_aliases"] = self._aliases()
        return root

    def _restore_values(self, root: Any) -> None:
        stateful = {i: x for i, x in sorted(self._objects.items()) if isinstance(x, Variable | SavedValues)}
        if not stateful:
            return
        prefix = self._export.checkpoint()  # no op of the model's reads these files, so they may be links to anywhere
        try:
            (reader := BundleReader(prefix)).hold_files()
            _AtOnce(reader, children_of).start(root)
            reader.release_files()
        except errors.NotFoundError as error:
            raise FileNotFoundError(error.message) from None
        except (AttributeError, LookupError, TypeError, ValueError, errors.InvalidArgumentError) as problem:
            raise self._misfit(prefix, str(problem)) from None
        for node_id, made in stateful.items():
            if not (waiting_of(made).restored_by or self._options.allow_partial_checkpoint):
                what = f"the variable {made.name!r}" if isinstance(made, Variable) else f"object {node_id}"
                raise self._misfit(
                    prefix, f"It has no value for {what}. To load the rest, set allow_partial_checkpoint."
                )

    def _misfit(self, prefix: str, cause: str) -> errors.DataLossError:
        return errors.DataLossError(None, None, f"The checkpoint {prefix} doesn't fit {self._path}. {cause}")

    def _aliases(self) -> dict[str, Any]:
        """For each alias, the function whose traces it names, or else a list of those."""
        bare = (node.bare_concrete_function for node in self._nodes)
        specs = {x.concrete_function_name: x.function_spec for x in bare}
        specs |= {name: x.function.function_spec for x in self._nodes for name in x.function.concrete_functions}
        found: dict[str, list[RestoredConcreteFunction]] = {}
        with decoding(f"aliases in {self._path}"):
            for name, alias in sorted(self._meta_graph.meta_info_def.function_aliases.items()):
                if name in specs:  # traces that were not saved are listed too
                    found.setdefault(alias, []).append(RestoredConcreteFunction(self._trace(name), specs[name]))
        restored = (x for x in self._objects.values() if isinstance(x, RestoredFunction))
        functions: dict[frozenset[Any], Any] = {frozenset(x._traces): x for x in restored}
        return {alias: functions.get(frozenset(x._trace for x in named), named) for alias, named in found.items()}

    def _place(self, node_id: int) -> str:
        return f"object {node_id} in {self._path}"

    def _node(self, node_id: int) -> Any:
        if not 0 <= node_id < len(self._nodes):
            with decoding(self._place(node_id)):
                raise Malformed(f"it is referred to, but there are only {len(self._nodes)} objects")
        return self._nodes[node_id]

    def _variable(self, proto: Any) -> Variable:
        dtype, shape = values.decode_dtype(proto.dtype), values.decode_shape(proto.shape)
        settings = {"name": proto.name, "dtype": dtype, "shape": shape}
        try:
            settings |= {"synchronization": proto.synchronization, "aggregation": proto.aggregation}
            storage = Declared(proto.name, dtype, shape)
            if self._options.experimental_skip_checkpoint or self._options.allow_partial_checkpoint:
                return UnsetVariable(storage, proto.trainable, **settings)
            return Variable(EagerTensor(storage.array, dtype), proto.trainable, **settings)  # a view, until restored
        except ValueError as problem:
            raise Malformed(str(problem)) from None

    def _object(self, node_id: int, name: str) -> Any:
        if node_id not in self._objects:
            node = self._node(node_id)
            with decoding(self._place(node_id)):
                self._objects[node_id] = made = self._make(node, name)
            if node.children or node.slot_variables or node.saveable_objects:
                self._unfilled.append((node_id, made))
        return self._objects[node_id]

    def _make(self, node: Any, name: str) -> Any:
        match node.WhichOneof("kind"):
            case "user_object":
                return _empty_object(node)
            case "variable":
                return self._variable(node.variable)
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
                index, assets = node.asset.asset_file_def_index, self._meta_graph.asset_file_def
                if not 0 <= index < len(assets):
                    raise Malformed(f"it is asset {index} of {len(assets)}")
                return Asset(asset_path(self._export, assets[index].filename))
            case "resource":
                kinds = {x.local_name: self._node(x.node_id).WhichOneof("kind") for x in node.children}
                if not kinds.get("_create_resource") == kinds.get("_initialize") == "function":
                    raise Malformed("it is a resource, but lacks the functions that make one")
                return _instance(RestoredResource, node, node.resource.device)
        raise Malformed("it is of no kind that can be restored")

    def _holds_state(self, node_id: int) -> bool:
        """Whether a function's child may lead to a variable. The rest, its traces and constants, can wait."""
        node = self._node(node_id)
        if node.HasField("bare_concrete_function"):
            return any(self._node(x.node_id).HasField("variable") for x in node.children)
        return node.WhichOneof("kind") not in ("constant", "captured_tensor")

    def _fill(self, node_id: int, made: Any) -> None:
        node, is_function = self._nodes[node_id], isinstance(made, TrackableFunction)
        edges = [x for x in node.children if not is_function or self._holds_state(x.node_id)]
        children = {child.local_name: self._object(child.node_id, child.local_name) for child in edges}
        if node_id in self._given:
            for name, child in children.items():
                self._given[node_id][1](made, name, child)
            return
        with decoding(self._place(node_id)):
            if isinstance(made, CallableObject) and not isinstance(children["__call__"], TrackableFunction):
                raise Malformed("its __call__ is not a function")
            if isinstance(made, list):
                # Items that were not trackable leave gaps. A named tuple's items also appear under their names.
                items = {key: child for key, child in children.items() if key.isdecimal()}
                if any(len(key) > _MAX_INDEX_DIGITS for key in items):
                    raise Malformed("it is a list with an impossibly large index")
                made += [items.get(str(i)) for i in range(max(map(int, items), default=-1) + 1)]
            elif isinstance(made, dict):
                made.update(children)
            elif isinstance(made, Trackable):
                vars(made)["_self_dependencies"] = {k: x for k, x in children.items() if as_trackable(x) is not None}
                if isinstance(made, UserObject | TrackableFunction):
                    vars(made).update({k: x for k, x in children.items() if _may_be_attribute(made, k)})
            if isinstance(made, SavedValues):
                vars(made)["_self_saveables"] = self._saveables(node)
            if isinstance(made, Optimizer):
                for slot in node.slot_variables:
                    owner, value = map(self._objects.get, (slot.original_variable_node_id, slot.slot_variable_node_id))
                    if not (isinstance(owner, Variable) and isinstance(value, Variable)):
                        raise Malformed(f"its slot {slot.slot_name!r} doesn't join two variables")
                    made._self_slots[owner.ref(), slot.slot_name] = value

    def _saveables(self, node: Any) -> dict[str, tuple[Any, Any]]:
        functions = {
            name: (self._object(ids.save_function, name), self._object(ids.restore_function, name))
            for name, ids in sorted(node.saveable_objects.items())
        }
        if not all(isinstance(x, TrackableFunction) for pair in functions.values() for x in pair):
            raise Malformed("it lacks the functions that save and restore its values")
        return functions

    @cached_property
    def _constants(self) -> dict[str, Any]:
        return {node.name: node for node in self._meta_graph.graph_def.node if node.op == "Const"}

    def _trace(self, name: str) -> SavedTrace:
        if name not in self._traces:
            protos = self._meta_graph.object_graph_def.concrete_functions
            if name not in protos:
                raise Malformed(f"the function {name!r} has no signature")
            self._traces[name] = SavedTrace(self._library, name, protos[name], self._captured)
        return self._traces[name]

    def _captured(self, node_id: int) -> Any:
        if self._node(node_id).WhichOneof("kind") not in _CAPTURABLE:
            with decoding(self._place(node_id)):
                raise Malformed("a function captures it, but it is not a tensor, variable, asset or resource")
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
    if identifier == "trackable_dict_wrapper":
        return {}
    if identifier == "signature_map":
        return SignatureMap({})
    if identifier == "optimizer" or node.slot_variables:
        return _instance(Optimizer, node)
    return _instance(CallableObject if any(x.local_name == "__call__" for x in node.children) else UserObject, node)


def _instance(cls: type, node: Any, *arguments: Any) -> Any:
    return (with_saved_values(cls) if node.saveable_objects else cls)(*arguments)


def _may_be_attribute(made: Trackable, name: str) -> bool:
    """Whether a child can be set under this name without displacing the object's own workings."""
    if isinstance(made, TrackableFunction):
        return not (name.startswith("_") or hasattr(type(made), name) or name in vars(made))
    return name in _SAVED_METHODS or not hasattr(type(made), name)


def _initialize(resource: RestoredResource) -> None:
    """Fills a resource now, while the model's files are there. If that needs an op that we lack, only its use fails."""
    try:
        resource._initialize()
    except errors.UnimplementedError as error:
        resource._self_problem = error
