"""The graph through which a Session, and so a model server, restores a SavedModel and runs its signatures."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import dtypes, nest
from thalweg._engine.checkpoints.values import OBJECT_GRAPH_KEY, Value
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.outside_state import Asset
from thalweg._engine.core.sparse_tensor import SparseTensorSpec
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import schemas, values
from thalweg._engine.tracing.arguments import tensor_specs
from thalweg.saved_model._constants import PREDICT_METHOD_NAME
from thalweg.saved_model._encoding import encode_type_spec
from thalweg.saved_model._library import Stored, call


class Saveable(NamedTuple):
    """The functions that read and write the values of an object that is not a variable."""

    save: Stored
    restore: Stored  # it takes the values in the order in which `save` gives them
    is_named: bool  # whether `save` takes a key, and gives each tensor after its name and slice


def _node_name(name: str) -> str:
    return re.sub(r"^[^A-Za-z0-9.]+|/+$", "", re.sub(r"[^\w.\-/]", "_", name, flags=re.ASCII)) or "value"


def _tensor_info(x: SymbolicTensor) -> dict[str, Any]:
    return {"name": x.name, "dtype": x.dtype.as_datatype_enum, "tensor_shape": values.encode_shape(x.shape)}


def _output_info(spec: Any, parts: Sequence[SymbolicTensor]) -> dict[str, Any]:
    if isinstance(spec, TensorSpec):
        return _tensor_info(parts[0])
    if isinstance(spec, SparseTensorSpec):
        names = {f"{role}_tensor_name": x.name for role, x in zip(("indices", "values", "dense_shape"), parts)}
        return {
            "coo_sparse": names,
            "dtype": spec.dtype.as_datatype_enum,
            "tensor_shape": values.encode_shape(spec.shape),
        }
    return {"composite_tensor": {"type_spec": encode_type_spec(spec), "components": map(_tensor_info, parts)}}


class ServingGraph:
    """Adds to the current graph what stands for a model's objects, each when it is first needed.

    A loader feeds the assets' paths only while it sets the model up, so variables keep them for the signatures. Each
    asset, and each resource that may be made from one, therefore has a tensor for setting up and one for serving.
    """

    def __init__(self, owner: Callable[[Tensor], Any], creator: Callable[[Any], Stored]) -> None:
        self._owner, self._creator = owner, creator
        self._made: dict[tuple[int, bool], SymbolicTensor] = {}
        self._setting_up: list[Operation] = []

    def tensor(self, captured: Any, serving: bool = False) -> SymbolicTensor:
        """What a function gets for an eager tensor that it captured."""
        owner = self._owner(captured)
        key = id(captured), serving and not isinstance(owner, Variable | None)
        if key not in self._made:
            with context.graph.control_dependencies(None):
                self._made[key] = self._make(captured, owner, serving)
        return self._made[key]

    def _make(self, captured: EagerTensor, owner: Any, serving: bool) -> SymbolicTensor:
        if owner is None:
            return raw.Const(value=captured._array, dtype=captured.dtype)
        if isinstance(owner, Variable):
            return self._declare(owner.name.removesuffix(":0"), owner.dtype, owner.shape)
        if not isinstance(owner, Asset):
            return self._call(self._creator(owner), (), serving).outputs[0]
        if not serving:
            return raw.Placeholder(dtype=dtypes.string, shape=(), name="asset_path")
        handle = self._declare("asset_variable", dtypes.string, ())
        self._setting_up.append(raw.AssignVariableOp(handle, self.tensor(captured)))
        return raw.ReadVariableOp(handle, dtype=dtypes.string)

    def _declare(self, name: str, dtype: Any, shape: Any) -> SymbolicTensor:
        name = context.graph.unique_name(_node_name(name))
        return raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=name, name=f"{name}/")

    def _call(self, function: Stored, inputs: Sequence[Tensor], serving: bool = False) -> Operation:
        bound = [self.tensor(x, serving) for x in function.bound]
        return call(function.name, [*inputs, *bound], function.outputs, function.is_stateful)

    def signature(self, key: str, function: Stored, defaults: Mapping[str, EagerTensor]) -> Any:
        """Adds a signature's function, and returns its SignatureDef."""
        inputs = {}
        for spec in nest.flatten(function.arguments):
            attrs = {"shape": spec.shape, "name": _node_name(f"{key}_{spec.name}")}
            if spec.name in defaults:
                inputs[spec.name] = raw.PlaceholderWithDefault(defaults[spec.name], **attrs)
            else:
                inputs[spec.name] = raw.Placeholder(dtype=spec.dtype, **attrs)
        outputs = iter(self._call(function, list(inputs.values()), serving=True).outputs)
        return schemas.message("SignatureDef")(
            inputs={name: _tensor_info(x) for name, x in inputs.items()},
            outputs={
                name: _output_info(spec, [next(outputs) for _ in tensor_specs(spec)])
                for name, spec in sorted(function.results.items())
            },
            method_name=PREDICT_METHOD_NAME,
            defaults={name: values.encode_tensor(x._array) for name, x in defaults.items()},
        )

    def init_op(self, initializers: Sequence[Stored]) -> Operation:
        """The op that gives the resources their contents, one by one. All signatures must have been added."""
        for function in initializers:
            with context.graph.control_dependencies(self._setting_up[-1:]):
                self._setting_up.append(self._call(function, ()))
        with context.graph.control_dependencies(self._setting_up):
            return raw.NoOp(name="init")

    def saver(self, saved: Sequence[Value], saveables: Mapping[int, Saveable], object_graph: bytes) -> Any:
        """Adds the ops that save and restore a checkpoint's values, and returns their SaverDef."""
        prefix = raw.Placeholder(dtype=dtypes.string, shape=(), name="saver_filename")
        by_node: dict[int, list[Value]] = {}
        for value in saved:
            by_node.setdefault(value.node, []).append(value)
        tensors: list[Tensor] = []
        listed, restores = [], []
        for number, own in by_node.items():
            own.sort(key=lambda x: (x.name, x.spec))
            types = [x.tensor.dtype for x in own]
            listed += own
            read = raw.RestoreV2(prefix, [x.key for x in own], [x.spec for x in own], dtypes=types)
            if number in saveables:
                save, restore, is_named = saveables[number]
                outputs = self._call(
                    save, [raw.Const(value=np.array(b"", object), dtype=dtypes.string)] * is_named
                ).outputs
                tensors += outputs[2::3] if is_named else outputs
                restores.append(self._call(restore, read))
            else:
                handle = self.tensor(own[0].tensor.handle)
                tensors.append(raw.ReadVariableOp(handle, dtype=types[0]))
                restores.append(raw.AssignVariableOp(handle, read[0]))
        tensors.append(raw.Const(value=np.array(object_graph, object), dtype=dtypes.string))
        writing = raw.SaveV2(
            prefix, [*[x.key for x in listed], OBJECT_GRAPH_KEY], [*[x.spec for x in listed], ""], tensors
        )
        with context.graph.control_dependencies([writing]):
            written = raw.Identity(prefix, name="save")
        with context.graph.control_dependencies(restores):
            restoring = raw.NoOp(name="restore")
        names = {
            "filename_tensor_name": prefix.name,
            "save_tensor_name": written.name,
            "restore_op_name": restoring.name,
        }
        return schemas.message("SaverDef")(**names, version="V2")
