"""Variables that are declared in a Graph. They have no value of their own: each Session keeps one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import OperatorNotAllowedInGraphError, UnimplementedError
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, name_scope, session_for
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.core.lifting import compute_now, init_scope
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.core.variable import Variable, VariableAggregation, VariableSynchronization
from thalweg._engine.core.variable_parts import SaveSliceInfo, new_message, scoped, unscoped
from thalweg._engine.functional.control.cond import cond

GLOBAL_VARIABLES, TRAINABLE_VARIABLES = "variables", "trainable_variables"


def collect(variable: Variable, graph: Graph, collections: Iterable[str] | None) -> None:
    """Adds a new variable to collections: by default the global variables, and the trainable ones if it is one."""
    names = [GLOBAL_VARIABLES] if collections is None else list(collections)
    graph.add_to_collections(names + [TRAINABLE_VARIABLES] * variable.trainable, variable)


class GraphVariable(Variable):
    """What `tf.Variable` makes inside a Graph. Its updates are ops, which happen only when a Session runs them."""

    _handle: Any
    _initializer: Any
    _initial_value: Any
    snapshot: Any
    _is_resource = True
    _adopted = False  # its ops were in the graph already

    def __init__(self, *args: Any, collections: Iterable[str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self._adopted:
            collect(self, self.graph, collections)

    def _adopt(self, saved: Any, import_scope: str | None) -> None:
        if saved.is_resource != self._is_resource:
            raise UnimplementedError(None, None, f"{saved.variable_name} is a reference variable. Use its tensor.")
        graph = context.graph.outermost
        names = saved.variable_name, saved.initializer_name, saved.snapshot_name, saved.initial_value_name
        found = [graph.as_graph_element(scoped(name, import_scope)) if name else None for name in names]
        self._handle, self._initializer, self.snapshot, self._initial_value = found
        self._name, self._dtype, self._shape = self._handle.name, self.op.attrs["dtype"], self.op.attrs["shape"]
        self._trainable, self._constraint, self._adopted = saved.trainable, None, True
        self._synchronization = VariableSynchronization(saved.synchronization)
        self._aggregation = VariableAggregation(saved.aggregation)
        if saved.HasField("save_slice_info_def"):
            self._save_slice_info = SaveSliceInfo(None, None, None, None, saved.save_slice_info_def, import_scope)

    def to_proto(self, export_scope: str | None = None) -> Any:
        if not self._name.startswith(export_scope or ""):
            return None
        parts = {
            "variable_name": self._handle,
            "initializer_name": self._initializer,
            "snapshot_name": self.snapshot,
            "initial_value_name": self._initial_value,
        }
        return new_message(
            "VariableDef",
            **{field: unscoped(x.name, export_scope) for field, x in parts.items() if x is not None},
            is_resource=self._is_resource,
            trainable=self._trainable,
            synchronization=self._synchronization.value,
            aggregation=self._aggregation.value,
            save_slice_info_def=self._save_slice_info and self._save_slice_info.to_proto(export_scope),
        )

    def _create(self, initial_value: Any, dtype: Any, shape: Any, validate_shape: bool, name: str) -> None:
        with init_scope(), name_scope(name) as scope:
            with name_scope("Initializer"):
                value = initial_value() if callable(initial_value) else initial_value
                if isinstance(value, SymbolicTensor) and isinstance(value.graph, FuncGraph):
                    value = raw.Identity(compute_now(value))
                value = convert_to_tensor(value, dtype, name="initial_value")
            self._initial_value = value
            self._take_type(value, shape, validate_shape)
            self._handle = raw.VarHandleOp(dtype=self._dtype, shape=self._shape, shared_name=scope[:-1], name=scope)
            self._name = self._handle.name
            self._initializer = raw.AssignVariableOp(self._handle, value, name="Assign")
            # Ops run in the order of their making, so this read comes before every update but the first.
            self.snapshot = raw.ReadVariableOp(self._handle, dtype=self._dtype, name="read")

    @property
    def op(self) -> Operation:
        return self._handle.op

    @property
    def graph(self) -> Graph:
        return self._handle.graph

    @property
    def initializer(self) -> Operation:
        return self._initializer

    @property
    def initial_value(self) -> Tensor:
        return self._initial_value

    def _as_graph_element(self) -> Tensor:
        return self._handle

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the shape."""
        self.snapshot.set_shape(shape)
        self._shape = self._shape.merge_with(shape)

    def read_value(self) -> Tensor:
        """The value after those updates in the same run that were made before this call."""
        self.note_use()
        value = raw.ReadVariableOp(self._handle, dtype=self._dtype)
        value.set_shape(self._shape)
        return value

    def value(self) -> Tensor:
        """The value at the start of a run, unless control dependencies or a function's order ask for a later one."""
        if context.graph is not self.graph or context.graph._control_inputs or context.tapes:
            return self.read_value()
        return self.snapshot

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self.value()

    def initialized_value(self) -> Tensor:
        with init_scope():
            return cond(self.is_initialized(), self.read_value, lambda: self._initial_value)

    def eval(self, session: Any = None) -> Any:
        return session_for(self, session).run(self)

    def load(self, value: Any, session: Any = None) -> None:
        """Sets the value in a session, and adds no op to the graph."""
        session_for(self, session).load(self, value)

    def _value(self, wanted_for: str) -> Array:
        raise OperatorNotAllowedInGraphError(
            f"{self._name} has a value only in a Session, so it can't be used as {wanted_for}. Use session.run."
        )

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"{self._name} belongs to a Graph, so it can't be copied or pickled. Fetch its value instead.")

    def __repr__(self) -> str:
        return f"<tf.Variable {self._name!r} shape={self._shape} dtype={self._dtype.name}>"


class ReferenceVariable(GraphVariable):
    """A variable of an imported graph that its ops reach by reference, as was usual in TensorFlow 1."""

    _is_resource = False

    def read_value(self) -> Tensor:
        return raw.Identity(self._handle)

    def value(self) -> Tensor:
        return self.snapshot

    def is_initialized(self, name: str | None = None) -> Tensor:
        return raw.IsVariableInitialized(self._handle, name=name)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        return raw.GatherV2(self.snapshot, indices, 0, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        return raw.GatherNd(self.snapshot, indices, name=name)

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Any, **attrs: Any) -> Any:
        by_reference = getattr(raw, op.removeprefix("Resource").removesuffix("VariableOp"))
        updated = by_reference(self._handle, *where, convert_to_tensor(value, self._dtype), name=name, **attrs)
        return updated if read_value else updated.op
