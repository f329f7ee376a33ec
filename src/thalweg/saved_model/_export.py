"""Describes a graph of objects as a MetaGraphDef."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import thalweg
from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.checkpoints.saving import graph_proto
from thalweg._engine.checkpoints.values import PythonState, Value, by_spec, holder_of, own_values, values_of
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.object_graph import ObjectGraph, children_of
from thalweg._engine.core.outside_state import Asset, TrackableResource
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.trackable import SAVED_MODEL, Trackable, identity
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import files, schemas, values
from thalweg._engine.tracing.function import Function, Options
from thalweg.saved_model._constants import INIT_OP_SIGNATURE_KEY, MAIN_OP_KEY, SERVING
from thalweg.saved_model._encoding import NotEncodable, encode_structure
from thalweg.saved_model._functions import RestoredConcreteFunction
from thalweg.saved_model._library import Kept, LibraryWriter, Stored
from thalweg.saved_model._save_options import SaveOptions, VariablePolicy
from thalweg.saved_model._serving import Saveable, ServingGraph
from thalweg.saved_model._traces import (
    CONCRETE,
    POLYMORPHIC,
    Traces,
    bare_fields,
    function_spec,
    signatures_of,
    store_trace,
)

_VERSION = {"producer": 1, "min_consumer": 1}
_OPTIMIZER = "tf_deprecated_optimizer"  # the only kind of object with slots that TensorFlow loads without Keras 2


class _SignatureMap(Trackable):
    _object_identifier = "signature_map"


def _for_effect(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    """A function to trace in place of a method. It has a result, so that a loader can wait for it."""

    def run(*args: Any) -> int:
        method(*args)
        return 1

    run.__name__ = name
    return run


def _resource_functions(resource: TrackableResource) -> dict[str, Function]:
    functions: dict[str, Any] = {"_create_resource": resource._create_resource}
    functions |= {name: _for_effect(getattr(resource, name), name) for name in ("_initialize", "_destroy_resource")}
    return {name: Function(function, Options(input_signature=())) for name, function in functions.items()}


def _saveable_functions(node: Trackable, own: Sequence[Value]) -> list[Any]:
    """The traces that read and write an object's values, in the form that TensorFlow expects of its kind."""
    own = sorted(own, key=lambda x: (x.name, x.spec))

    def grouped(flat: Sequence[Any]) -> dict[str, Any]:
        groups: dict[str, dict[str, Any]] = {}
        for x, item in zip(own, flat):
            groups.setdefault(x.name, {})[x.spec] = item
        return {name: group.get("", group) for name, group in groups.items()}

    def save_named(checkpoint_key: Tensor) -> list[dict[str, Any]]:
        found = own_values(node)
        return [
            {"name": checkpoint_key + x.name, "slice_spec": x.spec, "tensor": by_spec(found[x.name])[x.spec]}
            for x in own
        ]

    def traced(function: Callable[..., Any], *specs: Any) -> Any:
        return Function(function, Options()).get_concrete_function(*specs)

    specs = [TensorSpec(None, x.tensor.dtype) for x in own]
    restore = _for_effect(node._restore_from_tensors, "restore")
    if node._saveable_name:
        return [traced(save_named, TensorSpec((), dtypes.string)), traced(lambda *flat: restore(grouped(flat)), *specs)]
    return [traced(lambda: own_values(node)), traced(restore, grouped(specs))]


def _source(asset: Asset) -> str:
    return os.fsdecode(asset.asset_path.numpy()).rstrip("/")


class Export:
    """What is to be saved: `meta_graph`, the `objects` whose values go in its checkpoint, and `assets` by file name.

    An asset that is in `assets_folder` already keeps its name, since a model that was loaded from there still uses it.
    """

    def __init__(self, root: Trackable, signatures: Any, options: SaveOptions, assets_folder: str) -> None:
        self._root, self._options, self._traces = holder_of(root), options, Traces()
        self._signature_map = _SignatureMap()
        self._find_objects(signatures)
        self._numbers: dict[int, int] = {}  # the node for each eager tensor that a function may capture
        for number, node in enumerate(self.objects.nodes):
            if (tensor := _tensor_of(node)) is not None:
                self._numbers.setdefault(id(tensor), number)
        self.library = LibraryWriter(self._owner, options)
        self._stored: dict[Any, Stored] = {}
        sources, place = (_source(x) for x in self.objects.nodes if isinstance(x, Asset)), files.resolved(assets_folder)
        self.assets = {os.path.basename(x): x for x in sources if files.resolved(os.path.dirname(x)) == place}
        tags = dict.fromkeys([SERVING, *nest.flatten(options.extra_tags or ())])
        info = {"tags": tags, "tensorflow_version": thalweg.__version__, "tensorflow_git_version": "thalweg"}
        self.meta_graph = schemas.message("MetaGraphDef")(meta_info_def=info)
        self._nodes = self.meta_graph.object_graph_def.nodes
        self._serving = ServingGraph(self._owner, lambda resource: self._child_function(resource, "_create_resource"))
        self._graph = Graph()
        self._describe_objects()
        self._describe_entry_points()
        self._describe_functions()

    def _find_objects(self, signatures: Any) -> None:
        """Tracing may make variables and objects, so the walk is made twice."""
        kept = getattr(self._root, "signatures", None)
        was_loaded = isinstance(kept, Mapping) and all(isinstance(x, RestoredConcreteFunction) for x in kept.values())
        if "signatures" in children_of(self._root, SAVED_MODEL, cache={}) and not was_loaded:
            raise ValueError("An object with the attribute `signatures` can't be saved: loading sets that. Rename it.")
        if signatures is None and was_loaded and kept:
            signatures = kept
        extra: dict[int, dict[str, Any]] = {}

        def children(node: Any) -> dict[str, Any]:
            found = {} if isinstance(node, POLYMORPHIC) else children_of(node, SAVED_MODEL, cache=cache)
            found = {name: holder_of(x) for name, x in found.items()}  # what functions capture of a stand-in
            if isinstance(node, TrackableResource):
                found = extra.setdefault(identity(node), _resource_functions(node)) | found
            return found | {"signatures": self._signature_map} if node is self._root else found

        for _ in range(2):
            cache: dict[Any, Any] = {}
            self.objects = ObjectGraph(self._root, children)
            for node in self.objects.nodes:
                if isinstance(node, POLYMORPHIC):
                    self._traces.of(node)
            top = {name: self.objects.nodes[number] for name, number in self.objects.children[0].items()}
            own = {"": self._root} if isinstance(self._root, POLYMORPHIC | CONCRETE) else {}
            self._signatures = signatures_of(signatures, top | own, self._traces)

    def _owner(self, tensor: Tensor) -> Any:
        number = self._numbers.get(id(tensor), len(self.objects.nodes))
        return self.objects.nodes[number] if number < len(self.objects.nodes) else None

    def _store(self, concrete: Any) -> Stored:
        if concrete not in self._stored:
            self._stored[concrete] = store_trace(self.library, concrete)
        return self._stored[concrete]

    def _child_function(self, node: Any, name: str) -> Stored:
        child = self.objects.children[self.objects.number_of(node) or 0][name]
        return self._store(self._traces.of(self.objects.nodes[child])[0])

    def _add(self, **kind: Any) -> int:
        """The number of a new node, which is no object's child."""
        self._nodes.add(**kind)
        return len(self._nodes) - 1

    def _describe_objects(self) -> None:
        for node, path, children, slots in zip(
            self.objects.nodes, self.objects.paths, self.objects.children, self.objects.slots
        ):
            try:
                proto = self._nodes.add(**self._kind(node, bool(slots)))
            except NotEncodable as problem:
                raise ValueError(f"Can't save the function {path}: {problem}.") from None
            for name, child in children.items():
                proto.children.add(node_id=child, local_name=name)
            for variable, name, slot in slots:
                proto.slot_variables.add(original_variable_node_id=variable, slot_name=name, slot_variable_node_id=slot)

    def _kind(self, node: Any, has_slots: bool) -> dict[str, Any]:
        if isinstance(node, Variable):
            return {"variable": self._variable(node)}
        if isinstance(node, Asset):
            return {"asset": {"asset_file_def_index": self._asset(node)}}
        if isinstance(node, TrackableResource):
            return {"resource": {"device": node._resource_device}}
        if isinstance(node, CONCRETE):
            return {"bare_concrete_function": bare_fields(node, self._store(node).name)}
        if isinstance(node, POLYMORPHIC):
            names = [self._store(concrete).name for concrete in self._traces.of(node)]
            return {"function": {"concrete_functions": names, "function_spec": function_spec(node)}}
        identifier = _OPTIMIZER if has_slots or node._object_identifier == "optimizer" else node._object_identifier
        return {"user_object": {"identifier": identifier, "version": _VERSION}}

    def _variable(self, variable: Variable) -> dict[str, Any]:
        has_device = self._options.experimental_variable_policy is not VariablePolicy.NONE
        return {
            "dtype": variable.dtype.as_datatype_enum,
            "shape": values.encode_shape(variable.shape),
            "trainable": variable.trainable,
            "synchronization": variable.synchronization.value,
            "aggregation": variable.aggregation.value,
            "name": variable.name.removesuffix(":0"),
            "device": variable.device if has_device else "",
        }

    def _asset(self, asset: Asset) -> int:
        """Gives a file a name among the assets, and returns the index of its AssetFileDef."""
        base = os.path.basename(source := _source(asset))
        if base in ("", ".", ".."):
            raise ValueError(f"The path of an asset must end in a name, unlike {source!r}.")
        names = (f"{base}_{i}" if i else base for i in itertools.count())
        name = next(name for name in names if self.assets.setdefault(name, source) == source)
        with self._graph.as_default():
            fed = self._serving.tensor(asset.asset_path).name
        listed = self.meta_graph.asset_file_def
        if all(x.tensor_info.name != fed for x in listed):
            listed.add(filename=name, tensor_info={"name": fed})
        return [x.tensor_info.name for x in listed].index(fed)

    def _saveables(self, saved: Sequence[Value]) -> dict[int, Saveable]:
        """Stores the functions of the objects with values of their own, apart from those that only Python restores."""
        saveables = {}
        for number, own in itertools.groupby(saved, lambda x: x.node):
            if not isinstance(node := self.objects.nodes[number], Variable | PythonState):
                try:
                    functions = _saveable_functions(node, list(own))
                except errors.UnimplementedError:  # as with an iterator
                    continue
                entry = self._nodes[number].saveable_objects[node._saveable_name or ".TENSORS"]
                entry.save_function, entry.restore_function = (self._add(**self._kind(x, False)) for x in functions)
                save, restore = map(self._store, functions)
                saveables[number] = Saveable(save, restore, bool(node._saveable_name))
        return saveables

    def _describe_entry_points(self) -> None:
        """Adds the signatures, the saver and the init op."""
        meta, nodes, everything = self.meta_graph, self.objects.nodes, values_of(self.objects)
        saveables, functions = self._saveables(everything), {}
        saved = [x for x in everything if x.node in saveables or isinstance(nodes[x.node], Variable)]
        for key, signature in self._signatures.items():
            functions[key], fields = signature.store(self.library, self._store(signature.concrete))
            number = self._add(bare_concrete_function=fields)
            self._nodes[self.objects.children[0]["signatures"]].children.add(node_id=number, local_name=key)
        initializers = [self._child_function(x, "_initialize") for x in nodes if isinstance(x, TrackableResource)]
        with self._graph.as_default():
            for key, function in functions.items():
                meta.signature_def[key].CopyFrom(self._serving.signature(key, function, self._signatures[key].defaults))
            init = self._serving.init_op(initializers).name
            if not self._options.experimental_skip_saver:
                described = graph_proto(self.objects, everything).SerializeToString()
                meta.saver_def.CopyFrom(self._serving.saver(saved, saveables, described))
        meta.collection_def[MAIN_OP_KEY].node_list.value.append(init)
        info = meta.signature_def[INIT_OP_SIGNATURE_KEY].outputs[INIT_OP_SIGNATURE_KEY]
        info.name, info.tensor_shape.unknown_rank = init, True

    def _bound_input(self, captured: Any) -> int:
        if isinstance(captured, Kept):
            return self._add(captured_tensor={"name": captured.tensor, "concrete_function": captured.function})
        if id(captured) not in self._numbers:
            with self._graph.as_default():
                self._numbers[id(captured)] = self._add(constant={"operation": self._serving.tensor(captured).op.name})
        return self._numbers[id(captured)]

    def _describe_functions(self) -> None:
        meta = self.meta_graph
        for alias, functions in self._options.function_aliases.items():
            for function in functions if isinstance(functions, list | tuple) else [functions]:
                if not isinstance(function, POLYMORPHIC | CONCRETE):
                    raise TypeError(f"function_aliases must hold functions, but has {function!r} for {alias!r}.")
                for concrete in self._traces.of(function):
                    meta.meta_info_def.function_aliases[self._store(concrete).name] = alias
        for function in self.library.stored:
            proto = meta.object_graph_def.concrete_functions[function.name]
            proto.bound_inputs.extend(list(map(self._bound_input, function.bound)))
            try:
                proto.canonicalized_input_signature.CopyFrom(encode_structure(function.arguments))
                proto.output_signature.CopyFrom(encode_structure(function.results))
            except NotEncodable as problem:
                raise ValueError(f"Can't save the function {function.name}: {problem}.") from None
        meta.graph_def.CopyFrom(self.library.graph_def(self._graph))
        for key, name in self.library.gradients.items():
            meta.graph_def.library.registered_gradients.add(gradient_func=name, registered_op_type=key)


def _tensor_of(node: Any) -> Tensor | None:
    """The tensor that a function captures when it uses an object."""
    if isinstance(node, Variable):
        return node.handle
    if isinstance(node, Asset):
        return node.asset_path
    return node.resource_handle if isinstance(node, TrackableResource) else None
