"""Loads an export that has a graph and no objects, as TensorFlow 1 and Estimators wrote, for use without a Session."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._engine.core import lowering, pruning
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.outside_state import Asset
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import SymbolicTensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import schemas
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.graph_import import import_nodes
from thalweg._engine.functional.library import decoding
from thalweg._engine.functional.session_state import SessionState, is_declaration
from thalweg._engine.tracing.concrete import ConcreteFunction
from thalweg.compat.v1._wrapping import cut
from thalweg.saved_model import _constants as constants
from thalweg.saved_model._files import Export
from thalweg.saved_model._functions import RestoredConcreteFunction, Trace, as_argument
from thalweg.saved_model._load_options import LoadOptions
from thalweg.saved_model._meta_graphs import asset_paths, collected_names, init_op_name, spec_of, tensor_names
from thalweg.saved_model._objects import RestoredResource, SignatureMap, UnsetVariable, UserObject

_VARIABLE_COLLECTIONS = ("variables", "local_variables", "trainable_variables")
_SPARSE_PARTS = ("indices", "values", "dense_shape")


class _Lifted(SessionState):
    """A graph whose variables are eager ones, and whose assets are where the model now is."""

    def __init__(self, export: Export) -> None:
        super().__init__("load")
        self.path, self.graph, meta_graph = export.path, Graph(), export.meta_graph
        try:
            import_nodes(self.graph, meta_graph.graph_def, "", {}, export.path)
        except TypeError as problem:
            raise Malformed(str(problem)) from None
        paths = asset_paths(export)
        self.assets = {self.find(name).op: Asset(path) for name, path in paths.items()}
        described = {key: _variable_defs(meta_graph, key) for key in _VARIABLE_COLLECTIONS}
        trainable = {self.find(saved.variable_name).op for saved in described["trainable_variables"]}
        listed = [self.find(saved.variable_name).op for group in described.values() for saved in group]
        self.variables: dict[Any, Variable] = {}
        for operation in (*listed, *self.graph.get_operations()):
            if is_declaration(operation) and (storage := self.variable(operation)) not in self.variables:
                attrs = operation.attrs
                self.variables[storage] = UnsetVariable(
                    storage, operation in trainable, name=operation.name, dtype=attrs["dtype"], shape=attrs["shape"]
                )

    def find(self, name: str, allow_operation: bool = False) -> Any:
        """The tensor, or perhaps op, that the file calls by this name."""
        try:
            return self.graph.as_graph_element(name, allow_operation=allow_operation)
        except (KeyError, ValueError):
            raise Malformed(f"it refers to {name!r}, which its graph doesn't have") from None

    def handle(self, declaration: Operation) -> Any:
        return context.graph.capture(as_argument(self.variables[self.variable(declaration)]))

    def copy(self, operation: Operation, inputs: Sequence[SymbolicTensor]) -> Sequence[SymbolicTensor]:
        if operation in self.assets:
            return [context.graph.capture(self.assets[operation].asset_path)]
        return super().copy(operation, inputs)

    def _goes_by_node(self, operation: Operation) -> bool:
        # If the model is saved again, its functions can find their tables only by name.
        return operation.graph is self.graph or super()._goes_by_node(operation)

    def runner(self, targets: Sequence[str], feeds: Sequence[str] = ()) -> Any:
        """A function of the feeds that runs the targets, one op at a time: compiling wouldn't repay one run."""
        operations = [getattr(x, "op", x) for x in (self.find(name, allow_operation=True) for name in targets)]
        body = pruning.prune(self.graph, list(map(self.find, feeds)), (), operations, "set_up", self.copy)
        needed = set(lowering.needed_operations(body))  # which leaves out the reads of variables that are yet to be set

        def apply(operation: Operation, inputs: list[Any]) -> Sequence[Any]:
            if operation not in needed:
                return [None] * len(operation.outputs)
            return dispatch(operation.bound, inputs, operation.name, operation.origin)

        def run(*values: Any) -> None:
            body.evaluate(list(map(convert_to_tensor, values)), lambda tensor: tensor, apply)

        return run


def _variable_defs(meta_graph: Any, key: str) -> list[Any]:
    items = meta_graph.collection_def[key].bytes_list.value if key in meta_graph.collection_def else ()
    try:
        return list(map(schemas.message("VariableDef").FromString, items))
    except DecodeError:
        raise Malformed(f"its collection {key!r} holds an invalid variable") from None


class _Signature(Trace):
    """The part of a graph that a SignatureDef picks out."""

    def __init__(self, lifted: _Lifted, name: str, proto: Any) -> None:
        super().__init__(name, f"signature {name!r} in {lifted.path}")
        self._lifted, self._inputs, self._outputs = lifted, sorted(proto.inputs.items()), sorted(proto.outputs.items())

    @cached_property
    def arguments(self) -> Any:
        with decoding(self.origin):
            return (), {key: spec_of(info, self._lifted.find, key) for key, info in self._inputs}

    @cached_property
    def results(self) -> Any:
        with decoding(self.origin):
            return {key: None if self._op(info) else spec_of(info, self._lifted.find) for key, info in self._outputs}

    def _op(self, info: Any) -> Operation | None:
        """The op that an output is, as in the signature that trains a model."""
        return self._lifted.find(info.name, allow_operation=True) if info.name and ":" not in info.name else None

    def keywords(self) -> list[str]:
        """The name by which each of the tensors in the inputs may be given by itself."""
        found = []
        for key, info in self._inputs:
            components = [f"component_{index}" for index in range(len(info.composite_tensor.components))]
            parts = _SPARSE_PARTS if info.HasField("coo_sparse") else components
            found += [f"{key}_{part}" for part in parts] or [key]
        return found

    def _import(self) -> ConcreteFunction:
        lifted = self._lifted
        with decoding(self.origin):
            feeds = [lifted.find(name) for _, info in self._inputs for name in tensor_names(info)]
            targets = [operation for _, info in self._outputs if (operation := self._op(info))]
            fetches = [lifted.find(x) for _, info in self._outputs if not self._op(info) for x in tensor_names(info)]
        body = pruning.prune(lifted.graph, feeds, fetches, targets, self.name, lifted.copy)
        return self._as_function(body, body.outputs)


def load_graph(export: Export, options: LoadOptions) -> UserObject:
    """An object with the graph's `signatures` and `variables`, from which `prune` cuts other functions."""
    meta_graph, root, spec = export.meta_graph, UserObject(), schemas.message("FunctionSpec")()
    with decoding(f"graph in {export.path}"):
        lifted, saver = _Lifted(export), meta_graph.saver_def
        restore = saver.restore_op_name and lifted.runner([saver.restore_op_name], [saver.filename_tensor_name])
        init_op = init_op_name(meta_graph)
        initialize = lifted.runner([init_op] if init_op else collected_names(meta_graph, "table_initializer"))
    if restore and not options.experimental_skip_checkpoint:
        restore(export.checkpoint())
    initialize()

    signatures = {}
    for name, proto in meta_graph.signature_def.items():
        if name not in (constants.INIT_OP_SIGNATURE_KEY, constants.TRAIN_OP_SIGNATURE_KEY):
            keywords = (trace := _Signature(lifted, name, proto)).keywords()
            signatures[name] = RestoredConcreteFunction(trace, spec, keywords, int(len(keywords) == 1))
    root.signatures = SignatureMap(signatures)
    root.variables = list(lifted.variables.values())
    root.asset_paths = list(lifted.assets.values())
    root.initializer = RestoredResource.running(initialize)
    vars(root).update(graph=lifted.graph, prune=partial(cut, lifted.graph, lifted.copy), restore=restore or None)
    return root
