"""SparseTensor: the elements of a tensor that aren't zero, listed with their places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core import raw, registry
from thalweg._engine.core.context import session_for
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import CompositeSpec, TensorSpec, batched_shape, row_shape
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor

_ANY_SHAPE = TensorShape(None)


class SparseTensorValue(NamedTuple):
    """A SparseTensor as a Session takes and gives it: made of NumPy arrays."""

    indices: Any
    values: Any
    dense_shape: Any


def _as_int64(value: Any, role: str) -> Tensor:
    if isinstance(value, Operand) and value.dtype is not dtypes.int64:
        raise TypeError(f"The {role} of a SparseTensor must be int64, not {value.dtype.name}. Use tf.cast.")
    return convert_to_tensor(value, dtypes.int64, name=role)


class SparseTensor:
    """A tensor of `dense_shape` that is zero, but for each `values[i]` at the place `indices[i]`."""

    is_tensor_like = True

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        registry.load_sparse_handlers()
        self._indices, self._values = _as_int64(indices, "indices"), convert_to_tensor(values, name="values")
        self._dense_shape, self._declared = _as_int64(dense_shape, "dense_shape"), _ANY_SHAPE
        try:
            self._indices.shape.assert_is_compatible_with(
                self._values.shape.with_rank(1).concatenate(self._dense_shape.shape.with_rank(1))
            )
        except ValueError:
            raise ValueError(
                "A SparseTensor needs indices of shape [N, rank], values of shape [N] and a dense_shape of shape "
                f"[rank], but they have shapes {self._indices.shape}, {self._values.shape} and "
                f"{self._dense_shape.shape}."
            ) from None

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """A SparseTensor with the parts of another, or of a SparseTensorValue."""
        x = sparse_tensor_value
        if not isinstance(x, SparseTensor | SparseTensorValue):
            raise TypeError(f"Expected a SparseTensor or a SparseTensorValue, but got a {type(x).__name__}.")
        return x.with_values(x.values) if isinstance(x, SparseTensor) else cls(*x)

    @property
    def indices(self) -> Tensor:
        return self._indices

    @property
    def values(self) -> Tensor:
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def op(self) -> Any:
        return self._values.op  # type: ignore[attr-defined]

    @property
    def graph(self) -> Any:
        return self._indices.graph  # type: ignore[attr-defined]

    @property
    def shape(self) -> TensorShape:
        """What is known of the dense shape."""
        vector = self._dense_shape
        if not isinstance(vector, Tensor):  # `nest` can put anything in the place of the parts
            return self._declared
        known = vector._array if isinstance(vector, EagerTensor) else vector._known  # type: ignore[attr-defined]
        if known is None or known.ndim != 1:
            return self._declared.with_rank(vector.shape[0]) if vector.shape.rank == 1 else self._declared
        held = TensorShape.of(tuple([None if size is UNKNOWN or size < 0 else size for size in known.tolist()]))
        merges = self._declared is not _ANY_SHAPE and held.is_compatible_with(self._declared)
        return held.merge_with(self._declared) if merges else held

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the dense shape."""
        self._declared = self.shape.merge_with(shape)

    def with_values(self, new_values: Any) -> SparseTensor:
        """A SparseTensor with these values in the same places."""
        result = SparseTensor(self._indices, new_values, self._dense_shape)
        result._declared = self._declared
        return result

    def consumers(self) -> list[Any]:
        """The operations that take any of its parts as an input."""
        return list(dict.fromkeys(op for part in self.__tf_flatten__()[1] for op in part.consumers()))

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        """The value in a run of a session: by default, the current one."""
        return session_for(self._indices, session).run(self, feed_dict)

    def _combined(self, op: Any, values: Tensor, dense: Any) -> SparseTensor:
        dense = convert_to_tensor(dense, values.dtype)
        return self.with_values(op(self._indices, values, self._dense_shape, dense))

    def __mul__(self, dense: Any) -> SparseTensor:
        return self._combined(raw.SparseDenseCwiseMul, self._values, dense)

    def __div__(self, dense: Any) -> SparseTensor:
        return self._combined(raw.SparseDenseCwiseDiv, self._values, dense)

    def __truediv__(self, dense: Any) -> SparseTensor:
        values, dense = self._values, convert_to_tensor(dense, self.dtype)
        if self.dtype.is_integer:
            dtype = dtypes.float32 if self.dtype.size <= 2 else dtypes.float64
            values, dense = raw.Cast(values, DstT=dtype), raw.Cast(dense, DstT=dtype)
        return self._combined(raw.SparseDenseCwiseDiv, values, dense)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        raise ValueError("A SparseTensor can't be used as a dense tensor. Use tf.sparse.to_dense.")

    def __tf_flatten__(self) -> tuple[TensorShape, tuple[Any, ...]]:
        return self.shape, (self._indices, self._values, self._dense_shape)

    @classmethod
    def __tf_unflatten__(cls, shape: TensorShape, components: Sequence[Any]) -> SparseTensor:
        registry.load_sparse_handlers()
        result = object.__new__(cls)
        (result._indices, result._values, result._dense_shape), result._declared = components, shape
        return result

    def __tf_join__(self, others: Sequence[SparseTensor]) -> SparseTensor:
        shape = self.shape.most_specific_common_supertype([other.shape for other in others])
        return self.__tf_loosened__(SparseTensorSpec(shape))

    def __tf_loosened__(self, invariant: Any) -> SparseTensor:
        """A pattern to rebuild from, without our parts, which could tell more. Only a spec keeps any sizes."""
        shape = invariant.shape if isinstance(invariant, SparseTensorSpec) else TensorShape(None)
        return self.__tf_unflatten__(shape, [...] * 3)

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self._indices!s}, values={self._values!s}, dense_shape={self._dense_shape!s})"


def assembled(parts: Sequence[Tensor], shape: Any = _ANY_SHAPE) -> SparseTensor:
    """A SparseTensor from an op's indices, values and dense shape, which fit each other, and what is known besides."""
    return SparseTensor.__tf_unflatten__(as_shape(shape), parts)


def is_sparse(value: Any) -> bool:
    """Whether `as_sparse` takes the value."""
    return isinstance(value, SparseTensor | SparseTensorValue)


def as_sparse(value: Any, role: str = "sp_input") -> SparseTensor:
    """The argument of a function that only takes sparse tensors."""
    if isinstance(value, SparseTensor):
        return value
    if isinstance(value, SparseTensorValue):
        return SparseTensor(*value)
    raise TypeError(f"{role} must be a SparseTensor, not a {type(value).__name__}.")


def parts_of(value: Any, role: str = "sp_input") -> tuple[Tensor, Tensor, Tensor]:
    """The indices, values and dense shape of such an argument, as raw ops take them."""
    x = as_sparse(value, role)
    return x._indices, x._values, x._dense_shape


class SparseTensorSpec(CompositeSpec, describes=SparseTensor):
    """Describes SparseTensors of a dtype and a possibly partial dense shape, with any number of values."""

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        registry.load_sparse_handlers()
        rank = (shape := as_shape(shape)).rank
        self._parts = (
            TensorSpec([None, rank], dtypes.int64),
            TensorSpec([None], dtype),
            TensorSpec([rank], dtypes.int64),
        )
        self._structure = SparseTensor, shape, (None,) * 3

    @classmethod
    def _from_split(cls, structure: nest.TreeDef, parts: tuple[Any, ...]) -> SparseTensorSpec:
        assert structure is not None
        return cls(structure[1], parts[1].dtype)

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        """The narrowest spec of a SparseTensor or a SparseTensorValue."""
        x = as_sparse(value, "value")
        return cls(x.shape, x.dtype)

    @property
    def shape(self) -> TensorShape:
        return self._structure[1]

    @property
    def dtype(self) -> DType:
        return self._parts[1].dtype

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return list(self._parts)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _batch(self, batch_size: int | None) -> SparseTensorSpec:
        return SparseTensorSpec(batched_shape(self.shape, batch_size), self.dtype)

    def _unbatch(self) -> SparseTensorSpec:
        return SparseTensorSpec(row_shape(self.shape), self.dtype)

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, dtypes.variant)]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return [raw.SerializeSparse(*parts_of(value), out_type=dtypes.variant)]

    def _to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        self._unbatch()
        return [raw.SerializeManySparse(*parts_of(value), out_type=dtypes.variant)]

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> SparseTensor:
        parts = raw.DeserializeSparse(tensor_list[0], dtype=self.dtype)
        for part, spec in zip(parts, self._parts):
            part.set_shape(spec.shape)
        return assembled(parts, self.shape)

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self.shape!r}, {self.dtype!r})"
