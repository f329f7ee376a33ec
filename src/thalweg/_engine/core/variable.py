"""Variables: tensors that can be assigned."""

from __future__ import annotations

import enum
import functools
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import OperatorNotAllowedInGraphError, UnimplementedError
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw, registry
from thalweg._engine.core.bound_op import BoundOp, to_sizes
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied, FuncGraph, out_of_scope
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.lifting import compute_now, follows_a_write, note_new_variable
from thalweg._engine.core.tensor import EagerTensor, Operand, SymbolicTensor, Tensor, value_repr
from thalweg._engine.primitives import Storage


class VariableSynchronization(enum.Enum):
    """When the copies of a distributed variable are brought together."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the copies of a distributed variable, or the updates to them, are combined."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


def _initial_tensor(initial_value: Any, dtype: Any) -> Tensor:
    """The initial value, which is symbolic if a function that is being traced computes it."""
    graph = context.graph if isinstance(context.graph, FuncGraph) else None
    with entered(graph):
        tensor = convert_to_tensor(initial_value() if callable(initial_value) else initial_value, dtype)
    if isinstance(tensor, SymbolicTensor) and graph is None:
        raise out_of_scope(tensor)
    return graph.capture(tensor) if graph is not None else tensor


@functools.cache
def _reading(dtype: dtypes.DType) -> BoundOp:
    return BoundOp(raw.ReadVariableOp, {"dtype": dtype}, (1,))


class Variable(Operand):
    """A value that persists between calls and can be updated. Tapes watch the trainable ones."""

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: Any = None,
        import_scope: None = None,
        constraint: Any = None,
        synchronization: VariableSynchronization | None = VariableSynchronization.AUTO,
        aggregation: VariableAggregation | None = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool | None = True,
    ) -> None:
        """Makes a variable from a value, or from a function that gives one.

        Every later value must fit `shape`, which is the first value's by default, or any if `validate_shape` is false.
        There is one copy, so `caching_device`, `synchronization` and `aggregation` change no value.
        """
        for option, is_set in (
            ("variable_def", variable_def is not None),
            ("import_scope", import_scope is not None),
            ("experimental_enable_variable_lifting=False", experimental_enable_variable_lifting is False),
        ):
            if is_set:
                raise UnimplementedError(None, None, f"Thalweg doesn't support tf.Variable's option {option}.")
        self._synchronization = VariableSynchronization(synchronization or VariableSynchronization.AUTO)
        self._aggregation = VariableAggregation(aggregation or VariableAggregation.NONE)
        if initial_value is None:
            raise ValueError("A variable needs an initial_value.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"A variable's constraint must be callable, not {constraint!r}.")
        if trainable is None:
            trainable = self._synchronization is not VariableSynchronization.ON_READ
        self._trainable, self._constraint = bool(trainable), constraint
        note_new_variable()
        self._create(initial_value, dtype, shape, validate_shape, name or "Variable")

    def __new__(cls, *args: Any, **kwargs: Any) -> Variable:
        in_graph = context.graph is not None and not context.graph.outermost.building_function
        return super().__new__(registry.graph_variable_class() if in_graph and cls is Variable else cls)

    def _take_type(self, value: Tensor, shape: Any, validate_shape: bool) -> None:
        self._dtype, self._shape = value._dtype, as_shape(value.shape if shape is None and validate_shape else shape)
        if not self._shape.is_compatible_with(value.shape):
            raise ValueError(f"The initial value has shape {value.shape}, which doesn't fit the shape {self._shape}.")

    def _create(self, initial_value: Any, dtype: Any, shape: Any, validate_shape: bool, name: str) -> None:
        value = compute_now(initial := _initial_tensor(initial_value, dtype))
        self._take_type(value, shape, validate_shape)
        self._storage, self._name = Storage(value._array, to_sizes(self._shape)), f"{context.scope}{name}:0"
        self._handle = EagerTensor(np.array(self._storage, object), dtypes.resource)
        if isinstance(initial, SymbolicTensor) and follows_a_write(initial):
            self.assign(initial)  # the first call puts it right

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def name(self) -> str:
        return self._name

    @property
    def trainable(self) -> bool:
        return self._trainable

    @property
    def constraint(self) -> Any:
        """The function that optimisers apply after each update."""
        return self._constraint

    @property
    def synchronization(self) -> VariableSynchronization:
        return self._synchronization

    @property
    def aggregation(self) -> VariableAggregation:
        return self._aggregation

    @property
    def handle(self) -> Tensor:
        """The resource tensor through which raw ops reach the variable."""
        return self._handle

    def note_use(self) -> None:
        """Tells the tapes, and the function being traced, that the variable takes part."""
        if self._trainable:
            for tape in context.tapes:
                tape.note_variable(self)
        if isinstance(context.graph, FuncGraph):
            context.graph.note_variable(self)

    def read_value(self) -> Tensor:
        """The current value. Later assignments don't change it."""
        if context.plain:
            return EagerTensor(self._storage.read(), self._dtype)
        self.note_use()
        if context.graph is not None:
            return raw.ReadVariableOp(self._handle, dtype=self._dtype)
        value = EagerTensor(self._storage.read(), self._dtype)
        applied = Applied(_reading(self._dtype), (self._handle,), (value,))
        for tape in context.tapes:
            tape.record(applied)
        return value

    value = read_value

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Tensor, **attrs: Any) -> Any:
        tensor = convert_to_tensor(value, self._dtype)
        if op == "AssignVariableOp" and not self._shape.is_compatible_with(tensor.shape):
            raise ValueError(f"Can't assign a value of shape {tensor.shape} to {self._name}, of shape {self._shape}.")
        if isinstance(context.graph, FuncGraph):
            context.graph.note_variable(self)
        registry.op(op)(self._handle, *where, tensor, name=name, **attrs)
        return self._updated(read_value)

    def _updated(self, read_value: bool) -> Any:
        """What an update returns. Where only needed ops run, that is the update's op, or a read that needs it."""
        graph = context.graph
        if graph is None or graph.orders_effects:
            return self if read_value else None
        if not read_value:
            return graph.last_operation
        with graph.control_dependencies([graph.last_operation]):
            return self.read_value()

    # Updates always hold the variable's lock, which satisfies either value of `use_locking`.

    def assign(self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True) -> Any:
        """Sets the value, and returns the variable."""
        return self._update("AssignVariableOp", value, name, read_value)

    def assign_add(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Adds a value of the same shape, and returns the variable."""
        return self._update("AssignAddVariableOp", delta, name, read_value)

    def assign_sub(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtracts a value of the same shape, and returns the variable."""
        return self._update("AssignSubVariableOp", delta, name, read_value)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """The current value's rows at these indices. The variable's gradient through them is an IndexedSlices."""
        self.note_use()
        return raw.ResourceGather(self.handle, indices, dtype=self._dtype, name=name)

    def _scatter(self, op: str, rows: IndexedSlices, name: str | None) -> Any:
        if not isinstance(rows, IndexedSlices):
            raise TypeError(f"sparse_delta must be a tf.IndexedSlices, not {rows!r}.")
        if isinstance(context.graph, FuncGraph):
            context.graph.note_variable(self)
        registry.op(op)(self.handle, rows.indices, convert_to_tensor(rows.values, self._dtype), name=name)
        return self._updated(True)

    def scatter_update(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Replaces some rows, and returns the variable. Of rows with the same index, the last wins."""
        return self._scatter("ResourceScatterUpdate", sparse_delta, name)

    def scatter_add(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Adds to some rows, and returns the variable."""
        return self._scatter("ResourceScatterAdd", sparse_delta, name)

    def scatter_sub(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Subtracts from some rows, and returns the variable."""
        return self._scatter("ResourceScatterSub", sparse_delta, name)

    def _refuse_in_place(self, other: Any) -> Any:
        raise RuntimeError("An operator such as += would replace the variable by a tensor. Use assign or assign_add.")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self.read_value()

    def _value(self, wanted_for: str) -> Array:
        if context.graph is not None:
            raise OperatorNotAllowedInGraphError(
                f"{self._name} can't be used as {wanted_for} while a function is traced: its value may change."
            )
        return self._storage.read()

    def __reduce__(self) -> tuple[Any, ...]:
        value = EagerTensor(self._storage.read(), self._dtype)
        state = {key: item for key, item in vars(self).items() if key not in ("_storage", "_handle")}
        return _rebuild, (type(self), value, self._shape), state

    def __repr__(self) -> str:
        value = "" if context.graph is not None else f", numpy={value_repr(self._storage.read()[()])}"
        return f"<tf.Variable {self._name!r} shape={self._shape} dtype={self._dtype.name}{value}>"


def _rebuild(cls: type[Variable], value: Tensor, shape: TensorShape) -> Variable:
    variable = object.__new__(cls)
    Variable.__init__(variable, value, shape=shape)
    return variable
