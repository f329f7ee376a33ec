"""Variables: tensors that can be assigned."""

from __future__ import annotations

import enum
import functools
import inspect
import itertools
from typing import Any, NoReturn

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import OperatorNotAllowedInGraphError, UnimplementedError
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw, registry
from thalweg._engine.core.bound_op import BoundOp, to_sizes
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.creators import create, creators
from thalweg._engine.core.graph import Applied, FuncGraph, out_of_scope
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.lifting import compute_now, follows_a_write, note_new_variable
from thalweg._engine.core.tensor import (
    CPU,
    GPU,
    EagerTensor,
    GpuTensor,
    Operand,
    Reference,
    SymbolicTensor,
    Tensor,
    value_repr,
)
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.core.variable_parts import SaveSliceInfo
from thalweg._engine.primitives import Storage

_serials = itertools.count()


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


def _checked(rows: Any) -> IndexedSlices:
    if not isinstance(rows, IndexedSlices):
        raise TypeError(f"sparse_delta must be a tf.IndexedSlices, not {rows!r}.")
    return rows


def batch_coordinates(indices: Any) -> Tensor:
    """For each index, its position on all axes but the last, and then itself."""
    indices = convert_to_tensor(indices)
    if not indices.shape.rank:
        raise ValueError(f"The indices must have a known rank above 0, but have shape {indices.shape}.")
    return registry.coordinates().with_own_coordinates(raw.ExpandDims(indices, -1), indices.shape.rank - 1)


def new_variable(*args: Any, **kwargs: Any) -> Any:
    """The kind of variable that suits the context. The creators don't see it."""
    in_graph = context.graph is not None and not context.graph.outermost.building_function
    return type.__call__(registry.graph_variable_class() if in_graph else Variable, *args, **kwargs)


class _Creating(type):
    """Makes `tf.Variable(...)` go through the creators."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        if not creators.stack:
            return new_variable(*args, **kwargs)
        signature = inspect.signature(cls)
        extras = {key: kwargs.pop(key) for key in kwargs.keys() - signature.parameters.keys()}
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return create(new_variable, bound.arguments, extras)

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(functools.partial(cls.__init__, None))  # type: ignore[misc]


def _only_in_graphs(what: str, error: type[Exception] = RuntimeError) -> NoReturn:
    raise error(f"{what} is only for the variables of a tf.Graph, not for those that are made eagerly.")


class Variable(Operand, Trackable, metaclass=_Creating):
    """A value that persists between calls and can be updated. Tapes watch the trainable ones."""

    SaveSliceInfo = SaveSliceInfo
    _save_slice_info: Any = None
    _is_on_gpu = False

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        import_scope: str | None = None,
        constraint: Any = None,
        synchronization: VariableSynchronization | None = VariableSynchronization.AUTO,
        aggregation: VariableAggregation | None = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool | None = True,
    ) -> None:
        """Makes a variable from a value, or from a function that gives one.

        Every later value must fit `shape`, which is the first value's by default, or any if `validate_shape` is false.
        `synchronization` and `aggregation` are for a strategy's copies of it. `caching_device` changes no value.
        """
        if experimental_enable_variable_lifting is False:
            raise UnimplementedError(None, None, "Thalweg doesn't support experimental_enable_variable_lifting=False.")
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("A variable takes an initial_value or a variable_def, not both.")
            self._adopt(variable_def, import_scope)
            return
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

    def _adopt(self, saved: Any, import_scope: str | None) -> None:
        _only_in_graphs("variable_def", ValueError)

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The variable that a VariableDef describes. Its ops must be in the current graph, under `import_scope`."""
        if context.graph is None:
            _only_in_graphs("from_proto")
        return new_variable(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A VariableDef that names the variable's ops, or None if they lie outside the scope."""
        _only_in_graphs("to_proto")

    def _set_save_slice_info(self, save_slice_info: Any) -> None:
        self._save_slice_info = save_slice_info

    def _take_type(self, value: Tensor, shape: Any, validate_shape: bool) -> None:
        self._dtype, self._shape = value._dtype, as_shape(value.shape if shape is None and validate_shape else shape)
        if not self._shape.is_compatible_with(value.shape):
            raise ValueError(f"The initial value has shape {value.shape}, which doesn't fit the shape {self._shape}.")

    def _create(self, initial_value: Any, dtype: Any, shape: Any, validate_shape: bool, name: str) -> None:
        value = compute_now(initial := _initial_tensor(initial_value, dtype))
        self._take_type(value, shape, validate_shape)
        self._storage, self._name = Storage(value._array, to_sizes(self._shape)), f"{context.scope}{name}:0"
        self._is_on_gpu = bool(context.on_gpu) and not value._dtype.numpy.hasobject
        # Ops and functions follow the handle to its device.
        self._handle = (GpuTensor if self._is_on_gpu else EagerTensor)(np.array(self._storage, object), dtypes.resource)
        if isinstance(initial, SymbolicTensor) and follows_a_write(initial):
            self.assign(initial)  # the first call puts it right

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def name(self) -> str:
        return self._name

    @property
    def device(self) -> str:
        return GPU if self._is_on_gpu else CPU

    @functools.cached_property
    def _unique_id(self) -> str:
        """A name that no other variable has, not even a copy. Optimisers key their slots by it."""
        return f"{self._name.removesuffix(':0')}_{next(_serials)}"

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

    @property
    def op(self) -> Any:
        """The op that declares the variable. In a function, `variable.assign(x).op` is that update's op."""
        if isinstance(graph := context.graph, FuncGraph) and id(self._handle) in graph._captures:
            last = graph.last_operation
            if last.inputs and last.inputs[0] is graph.capture(self._handle) and not last.outputs:
                return last
        _only_in_graphs("op", AttributeError)

    @property
    def graph(self) -> Any:
        _only_in_graphs("graph", AttributeError)

    @property
    def initializer(self) -> Any:
        """The op that gives the variable its initial value. An eager variable needs none."""
        return None

    @property
    def initial_value(self) -> Tensor:
        _only_in_graphs("initial_value")

    def eval(self, session: Any = None) -> Any:
        """The value in a session: by default, the current one."""
        _only_in_graphs("eval")

    def load(self, value: Any, session: Any = None) -> None:
        """Sets the value now."""
        with entered(None):
            self.assign(value)

    def initialized_value(self) -> Tensor:
        """The value, or the initial value if it has none yet. Use it to initialise another variable."""
        return self.read_value()

    def is_initialized(self, name: str | None = None) -> Tensor:
        """Whether the variable has a value."""
        return raw.VarIsInitializedOp(self._handle, name=name)

    def experimental_ref(self) -> Reference:
        """The old name of `ref`."""
        return self.ref()

    def note_use(self) -> None:
        """Tells the tapes, and the function being traced, that the variable takes part."""
        if self._trainable:
            for tape in context.tapes:
                tape.note_variable(self)
        if isinstance(context.graph, FuncGraph):
            context.graph.note_variable(self)

    def read_value(self) -> Tensor:
        """The current value. Later assignments don't change it."""
        if context.plain and not self._is_on_gpu:
            return EagerTensor(self._storage.read(), self._dtype)
        self.note_use()
        if context.graph is not None or self._is_on_gpu or context.on_gpu:
            return raw.ReadVariableOp(self._handle, dtype=self._dtype)
        value = EagerTensor(self._storage.read(), self._dtype)
        applied = Applied(_reading(self._dtype), (self._handle,), (value,))
        for tape in context.tapes:
            tape.record(applied)
        return value

    value = read_value

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Any, **attrs: Any) -> Any:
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

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """The current value's elements or slices at these coordinates."""
        self.note_use()
        return raw.ResourceGatherNd(self.handle, indices, dtype=self._dtype, name=name)

    def count_up_to(self, limit: int) -> Tensor:
        """Adds one to an integer scalar, and gives its value before that. Raises OutOfRangeError at the limit."""
        self.note_use()
        return raw.ResourceCountUpTo(self.handle, limit=limit, T=self._dtype)

    def _scatter(self, op: str, rows: IndexedSlices, name: str | None) -> Any:
        return self._update(op, _checked(rows).values, name, True, rows.indices)

    def scatter_update(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Replaces some rows, and returns the variable. Of rows with the same index, the last wins."""
        return self._scatter("ResourceScatterUpdate", sparse_delta, name)

    def scatter_add(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Adds to some rows, and returns the variable."""
        return self._scatter("ResourceScatterAdd", sparse_delta, name)

    def scatter_sub(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Subtracts from some rows, and returns the variable."""
        return self._scatter("ResourceScatterSub", sparse_delta, name)

    def scatter_mul(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Multiplies some rows, and returns the variable."""
        return self._scatter("ResourceScatterMul", sparse_delta, name)

    def scatter_div(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Divides some rows, and returns the variable."""
        return self._scatter("ResourceScatterDiv", sparse_delta, name)

    def scatter_min(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Lowers some rows to at most the given ones, and returns the variable."""
        return self._scatter("ResourceScatterMin", sparse_delta, name)

    def scatter_max(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        """Raises some rows to at least the given ones, and returns the variable."""
        return self._scatter("ResourceScatterMax", sparse_delta, name)

    def scatter_nd_update(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Replaces the elements or slices at these coordinates, and returns the variable."""
        return self._update("ResourceScatterNdUpdate", updates, name, True, indices)

    def scatter_nd_add(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Adds to the elements or slices at these coordinates, and returns the variable."""
        return self._update("ResourceScatterNdAdd", updates, name, True, indices)

    def scatter_nd_sub(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Subtracts from the elements or slices at these coordinates, and returns the variable."""
        return self._update("ResourceScatterNdSub", updates, name, True, indices)

    def scatter_nd_min(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Lowers, to at most the updates, the elements or slices at these coordinates, and returns the variable."""
        return self._update("ResourceScatterNdMin", updates, name, True, indices)

    def scatter_nd_max(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Raises, to at least the updates, the elements or slices at these coordinates, and returns the variable."""
        return self._update("ResourceScatterNdMax", updates, name, True, indices)

    def batch_scatter_update(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Any:
        """Does `variable[*batch, indices[*batch, i]] = values[*batch, i]`, and returns the variable."""
        rows = _checked(sparse_delta)
        return self.scatter_nd_update(batch_coordinates(rows.indices), rows.values, name)

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {"VARIABLE_VALUE": self}

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> Any:
        return self.assign(restored_tensors["VARIABLE_VALUE"], read_value=False)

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

    def __copy__(self) -> Variable:
        return self  # a shallow copy would share the value, and so be the same variable

    def __reduce__(self) -> tuple[Any, ...]:
        value = EagerTensor(self._storage.read(), self._dtype)
        left_out = "_storage", "_handle", "_is_on_gpu", "_unique_id", "_distributed_container"
        state = {key: item for key, item in vars(self).items() if key not in left_out}
        return _rebuild, (type(self), value, self._shape), state

    def __repr__(self) -> str:
        value = "" if context.graph is not None else f", numpy={value_repr(self._storage.read()[()])}"
        return f"<tf.Variable {self._name!r} shape={self._shape} dtype={self._dtype.name}{value}>"


def _rebuild(cls: type[Variable], value: Tensor, shape: TensorShape) -> Variable:
    variable = object.__new__(cls)
    Variable.__init__(variable, value, shape=shape)
    return variable
