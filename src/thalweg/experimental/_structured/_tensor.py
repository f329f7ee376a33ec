"""StructuredTensor: records with the same fields, held as one tensor for each field."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.conversion import constant, convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.experimental._structured import _lists
from thalweg.experimental.extension_type._batching import BatchableExtensionType
from thalweg.experimental.extension_type._types import ExtensionType
from thalweg.ragged._partition import RowPartition
from thalweg.ragged._rows import ragged_rank, require_same_rows
from thalweg.ragged._shape import DynamicRaggedShape
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import RaggedTensor, levels, shallowed, wrap
from thalweg.ragged._vectors import require, static_axis


class StructuredTensor(BatchableExtensionType):
    """A possibly ragged tensor of records, which have the same fields. Make one with a `from_*` method.

    Each field is a dense, ragged or structured tensor whose shape starts with that of the whole. Those shapes are
    always checked, so `validate` changes nothing.
    """

    __name__ = "tf.StructuredTensor"
    FieldName = str | Sequence[str]
    _fields: Mapping[str, Tensor | RaggedTensor | ExtensionType]
    _ragged_shape: DynamicRaggedShape

    def __init__(self, fields: Mapping[str, Any], ragged_shape: DynamicRaggedShape) -> None:
        self._fields, self._ragged_shape = fields, ragged_shape

    @classmethod
    def from_shape(cls, ragged_shape: DynamicRaggedShape) -> StructuredTensor:
        """Records with no fields."""
        return cls({}, ragged_shape)

    @classmethod
    def from_fields(
        cls,
        fields: dict[str, Any],
        shape: Any = (),
        nrows: Any = None,
        row_partitions: Any = None,
        validate: bool = False,
    ) -> StructuredTensor:
        """From the value of each field. `shape` gives the rank; `nrows` or `row_partitions` can stand in for fields."""
        shape, partitions = as_shape(shape), tuple(row_partitions or ())
        if not isinstance(fields, dict):
            raise TypeError(f"fields must be a dict, not a {type(fields).__name__}.")
        if shape.rank is None:
            raise ValueError("The rank of a StructuredTensor must be known.")
        if (row_partitions is not None and len(partitions) != max(shape.rank - 1, 0)) or (
            nrows is not None and not shape.rank
        ):
            raise ValueError(f"nrows and row_partitions don't suit a StructuredTensor of rank {shape.rank}.")
        known = [DynamicRaggedShape((), shape.as_list())] if shape.is_fully_defined() else []
        if partitions:
            known.append(DynamicRaggedShape.from_row_partitions(partitions))
        elif nrows is not None and shape.rank == 1:
            known.append(DynamicRaggedShape((), [nrows]))
        dtype = _index_dtype(fields, *[x.dtype for x in (*partitions, nrows) if isinstance(x, RowPartition | Tensor)])
        result = _assembled(fields, shape.rank, known, dtype)
        if not shape.is_compatible_with(result.shape):
            raise ValueError(f"shape is {shape}, but the fields have the shape {result.shape}.")
        return result

    @classmethod
    def from_fields_and_rank(
        cls, fields: Mapping[str, Any], rank: int, validate: bool = False, dtype: Any = None
    ) -> StructuredTensor:
        """From the value of each field, which all share their first `rank` axes. `dtype` is that of the shape."""
        if not fields or not isinstance(rank, int) or rank < 0:
            raise ValueError(
                f"There must be at least one field and a non-negative rank, not {len(fields)} and {rank!r}."
            )
        return _assembled(fields, rank, [], dtype or _index_dtype(fields))

    @classmethod
    def from_pyval(cls, pyval: Any, typespec: Any = None) -> Any:
        """From a dict, or nested lists of dicts, whose values are scalars, lists or the same again.

        With a `typespec`, each field is made to fit its spec. Otherwise all axes but the first are ragged.
        """
        if isinstance(typespec, TensorSpec | RaggedTensorSpec):
            return _constant(pyval, typespec)
        if typespec is not None and not isinstance(typespec, cls.Spec):
            raise ValueError(f"typespec must describe a dense, ragged or structured tensor, not be {typespec!r}.")
        lengths, items = _lists.layout(pyval, None if typespec is None else typespec.rank)
        if typespec is None and not any(isinstance(x, dict) for x in items):
            return _constant(pyval, None)
        if not all(isinstance(x, dict) for x in items) or (typespec and len(lengths) != typespec.rank):
            raise ValueError(
                "The records must be dicts that are all nested equally deep, and as deep as any spec says."
            )
        specs = dict.fromkeys(itertools.chain.from_iterable(items))
        if typespec is not None:
            if items and specs.keys() != typespec._fields.keys():
                raise ValueError(f"The records have the fields {list(specs)}, which don't fit {typespec}.")
            specs = typespec._fields
        fields = {name: cls.from_pyval(_lists.column(pyval, name), spec) for name, spec in specs.items()}
        dtype = dtypes.int64 if typespec is None else typespec._ragged_shape.dtype
        return _assembled(fields, len(lengths), [DynamicRaggedShape.from_lengths(lengths)], dtype)

    def to_pyval(self) -> Any:
        """The value as a dict, or as nested lists of dicts."""
        if not all(isinstance(x, EagerTensor) for x in nest.flatten(self, expand_composites=True)):
            raise ValueError("to_pyval() needs the values, which a StructuredTensor in a graph doesn't have.")
        columns = {name: _listed(value) for name, value in self._fields.items()}
        return _lists.records(_listed(self._ragged_shape._hollow()), columns, self.rank)

    @property
    def rank(self) -> int:
        return self._ragged_shape.rank  # type: ignore[return-value]

    @property
    def shape(self) -> TensorShape:
        """The static shape, with None for each ragged axis."""
        return self._ragged_shape._to_tensor_shape()

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        """A partition for each axis but the first."""
        return _fully_cut(self._ragged_shape).row_partitions

    def nrows(self) -> Tensor | None:
        """The size of the first axis, or None for a single record."""
        return self._ragged_shape[0] if self.rank else None

    __tf_length__ = nrows  # for AutoGraph's loops

    def with_shape_dtype(self, dtype: Any) -> StructuredTensor:
        """The same records, with int32 or int64 shapes and partitions."""
        fields = {name: _with_dtype(value, dtype) for name, value in self._fields.items()}
        return StructuredTensor(fields, self._ragged_shape.with_dtype(dtype))

    def field_names(self) -> tuple[str, ...]:
        """The names of the fields."""
        return tuple(self._fields)

    def field_value(self, field_name: FieldName) -> Any:
        """The value of a field. A list or tuple of names is a path through nested records."""
        value: Any = self
        for name in _path(field_name):
            if not isinstance(value, StructuredTensor):
                raise KeyError(f"The path {field_name} leads through a field that isn't a record.")
            value = value._fields[name]
        return value

    def with_updates(self, updates: Mapping[Any, Any], validate: bool = False) -> StructuredTensor:
        """Gives the field at each name or path a value, or a function of its old one; or drops it, for None."""
        paths = sorted(map(_path, updates))
        if not all(paths) or any(b[: len(a)] == a for a, b in itertools.pairwise(paths)):
            raise ValueError(f"The paths of the updates must not be empty, nor lead through each other: {paths}.")
        fields: dict[str, Any] = dict(self._fields)
        for path, update in updates.items():
            name, *rest = _path(path)
            if (rest or update is None or callable(update)) and name not in fields:
                raise ValueError(f"There is no field {name!r} to update.")
            if rest:
                if not isinstance(fields[name], StructuredTensor):
                    raise ValueError(f"The field {name!r} isn't a record, so it has no field {rest[0]!r}.")
                fields[name] = fields[name].with_updates({tuple(rest): update})
            elif update is None:
                del fields[name]
            else:
                fields[name] = update(fields[name]) if callable(update) else update
        return _assembled(fields, self.rank, [self._ragged_shape], self._ragged_shape.dtype)

    def promote(self, source_path: Sequence[str], new_name: str) -> StructuredTensor:
        """Gives the grandparent of a field a new one, in which each record joins the values of all its children."""
        if not isinstance(new_name, str) or not isinstance(source_path, list | tuple) or len(source_path) < 2:
            raise ValueError(
                f"promote needs a path of two or more names and a name, not {source_path!r}, {new_name!r}."
            )
        value, parent, target = (self.field_value(source_path[:end]) for end in (None, -1, -2))
        if parent.rank > target.rank:
            if value.shape.rank is None:
                raise ValueError("The rank of a field to promote must be known.")
            last = min(parent.rank, value.shape.rank - 1)
            value = transformed(functools.partial(_merged_axes, outer=target.rank, inner=last), value)
        return self.with_updates({(*source_path[:-2], new_name): value})

    def merge_dims(self, outer_axis: int, inner_axis: int) -> StructuredTensor:
        """Flattens the axes from `outer_axis` to `inner_axis`, both included, into one."""
        outer, inner = (
            static_axis(outer_axis, self.rank, "outer_axis"),
            static_axis(inner_axis, self.rank, "inner_axis"),
        )
        if outer > inner:
            raise ValueError(f"outer_axis ({outer}) must not come after inner_axis ({inner}).")
        return transformed(functools.partial(_merged_axes, outer=outer, inner=inner), self)

    def partition_outer_dimension(self, row_partition: RowPartition) -> StructuredTensor:
        """Cuts the first axis into rows."""
        if not isinstance(row_partition, RowPartition):
            raise TypeError(f"row_partition must be a RowPartition, not {row_partition!r}.")
        if not self.rank:
            raise ValueError("A single record has no axis to cut into rows.")
        rows = row_partition.with_dtype(self._ragged_shape.dtype)
        return transformed(lambda x: shallowed(RaggedTensor._from_row_partition(x, rows), ragged_rank(x)), self)

    def __getitem__(self, key: Any) -> Any:
        """An integer or slice for each axis; then a field's name, and the indices into that field."""
        keys, rank = tuple(key) if isinstance(key, list | tuple) else (key,), self.rank
        if not all(isinstance(x, int | slice | Tensor) for x in keys[:rank]):
            raise ValueError(f"The first {rank} indices must be integers or slices, but are {keys[:rank]}.")
        if len(keys) <= rank:
            return transformed(lambda x: x[keys], self) if keys else self
        name, others = keys[rank], keys[:rank] + keys[rank + 1 :]
        if not rank and isinstance(name, slice) and name == slice(None):
            return self.with_updates({name: _indexed(value, others) for name, value in self._fields.items()})
        if not isinstance(name, str):
            raise ValueError(f"After {rank} indices must come the name of a field, not {name!r}.")
        return _indexed(self._fields[name], others)

    def __iter__(self) -> Any:
        if not self.rank or (count := self.shape[0]) is None:
            raise TypeError(f"A StructuredTensor of shape {self.shape} can't be listed.")
        return (self[i] for i in range(count))

    def __repr__(self) -> str:
        fields = (
            f'"{name}": ' + str(self._fields[name]).replace("\n", "\n" + " " * 12) for name in sorted(self._fields)
        )
        lines = ",\n        ".join(fields)
        return f"<StructuredTensor(\n    fields={{\n        {lines}}},\n    shape={self.shape})>"

    class Spec:
        """Describes StructuredTensors, by a spec for each field and one for their DynamicRaggedShape."""

        _fields: Any
        _ragged_shape: Any

        @property
        def shape(self) -> TensorShape:
            return self._ragged_shape._to_tensor_shape()

        @property
        def rank(self) -> int:
            return self._ragged_shape.rank


def transformed(function: Callable[..., Any], *values: Any) -> Any:
    """Extends a function of dense and ragged tensors, which only touches their first axes, to structured ones."""
    first = values[0]
    if not any(isinstance(x, StructuredTensor) for x in values):
        return function(*values)
    if not all(
        isinstance(x, StructuredTensor) and x.rank == first.rank and x._fields.keys() == first._fields.keys()
        for x in values
    ):
        raise ValueError("The StructuredTensors must have the same rank and the same fields, at every depth.")
    hollow = function(*[shallowed(x._ragged_shape._hollow(), 0) for x in values])
    fields = {name: transformed(function, *[x._fields[name] for x in values]) for name in first._fields}
    return StructuredTensor(fields, _fully_cut(DynamicRaggedShape._from_hollow(hollow, first._ragged_shape.dtype)))


def _path(name: Any) -> tuple[str, ...]:
    return tuple(name) if isinstance(name, list | tuple) else (name,)


def _indexed(value: Any, keys: tuple[Any, ...]) -> Any:
    return value[keys] if keys else value


def _merged_axes(x: Any, outer: int, inner: int) -> Any:
    if outer >= inner:
        return x
    return (
        x.merge_dims(outer, inner) if ragged_rank(x) else shallowed(wrap(*levels(x, inner)).merge_dims(outer, inner), 0)
    )


def _listed(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._array.tolist()  # type: ignore[attr-defined]
    return value.to_pyval() if isinstance(value, StructuredTensor) else value.to_list() if ragged_rank(value) else value


def _constant(pyval: Any, spec: Any) -> Any:
    try:
        if spec is None:
            return tf.ragged.constant(pyval)
        if isinstance(spec, TensorSpec):
            value = constant(pyval, spec.dtype)
        else:
            depth, inner = spec.ragged_rank, spec.shape[spec.ragged_rank + 1 :]
            sizes = inner.as_list() if inner.is_fully_defined() else None
            value = tf.ragged.constant(pyval, spec.dtype, depth, sizes, row_splits_dtype=spec.row_splits_dtype)
    except TypeError as problem:
        raise ValueError(f"The values of a field don't make a tensor: {problem}") from problem
    if not spec.shape.is_compatible_with(value.shape):
        raise ValueError(f"A field has the shape {value.shape}, which doesn't fit {spec}.")
    return value


def _index_dtype(fields: Mapping[str, Any], *others: DType) -> DType:
    """int64, unless all that has a say is int32."""
    found = {x.row_splits.dtype for x in fields.values() if isinstance(x, RaggedTensor)}
    found.update(others, (x._ragged_shape.dtype for x in fields.values() if isinstance(x, StructuredTensor)))
    return dtypes.int32 if found == {dtypes.int32} else dtypes.int64


def _with_dtype(value: Any, dtype: Any) -> Any:
    if isinstance(value, StructuredTensor):
        return value if value._ragged_shape.dtype == dtype else value.with_shape_dtype(dtype)
    return value.with_row_splits_dtype(dtype) if isinstance(value, RaggedTensor) else value


def _fully_cut(shape: Any) -> DynamicRaggedShape:
    return shape._with_num_row_partitions(max(shape.rank - 1, 0))


def _leading_axes(value: Any, rank: int, dtype: DType) -> DynamicRaggedShape:
    shape: Any
    if isinstance(value, Tensor):
        shape = DynamicRaggedShape.from_tensor(value, dtype)
    elif not isinstance(shape := tf.shape(value, dtype), DynamicRaggedShape):  # a user's type has its own tf.shape
        shape = DynamicRaggedShape((), shape, dtype)
    if shape.rank is not None and shape.rank < rank:
        raise ValueError(f"The fields need at least {rank} axes, but one has the shape {shape}.")
    partitions, sizes = (prefix := shape[:rank]).row_partitions, prefix.inner_shape
    return DynamicRaggedShape(
        partitions, sizes, dtype, False, prefix._static_inner_shape.with_rank(rank - len(partitions))
    )


def _common(a: DynamicRaggedShape, b: DynamicRaggedShape) -> DynamicRaggedShape:
    """One shape for two that must be equal. An axis is uniform if it is in either."""
    require(a._size(0) == b._size(0), "The fields must have equally many rows.")
    require_same_rows(a.row_partitions, b.row_partitions, "The fields")
    partitions = [
        max(pair, key=lambda x: (x.static_uniform_row_length is not None, x.is_uniform(), x.static_nrows is not None))
        for pair in zip(a.row_partitions, b.row_partitions)
    ]
    return DynamicRaggedShape(
        partitions, a.inner_shape, None, False, a._static_inner_shape.merge_with(b._static_inner_shape)
    )


def _sharing(value: Any, partitions: Sequence[RowPartition]) -> Any:
    """A field with the partitions of the whole in place of its own equal ones, so that it is indexed alike."""
    if isinstance(value, StructuredTensor) and partitions:
        shape = _fully_cut(value._ragged_shape)
        own = (*partitions, *shape.row_partitions[len(partitions) :])
        fields = {name: _sharing(x, partitions) for name, x in value._fields.items()}
        return StructuredTensor(
            fields, DynamicRaggedShape(own, shape.inner_shape, None, False, shape._static_inner_shape)
        )
    if not isinstance(value, RaggedTensor):
        return value
    return wrap(value.flat_values, (*partitions[: value.ragged_rank], *value._partitions[len(partitions) :]))


def _assembled(fields: Mapping[str, Any], rank: int, known: list[DynamicRaggedShape], dtype: Any) -> StructuredTensor:
    """Checks fields against each other, and against the shapes that the whole is known to have."""
    converted = {}
    for name, value in fields.items():
        if not isinstance(name, str):
            raise TypeError(f"The name of a field must be a string, not {name!r}.")
        if not re.fullmatch("[a-zA-Z][a-zA-Z0-9_]*", name):
            raise ValueError(f"The name of a field must be a letter and then letters, digits and _, not {name!r}.")
        try:
            as_is = isinstance(value, RaggedTensor | ExtensionType)
            converted[name] = _with_dtype(value, dtype) if as_is else convert_to_tensor(value)
        except ValueError as problem:
            raise TypeError(f"The field {name} must be a dense, ragged or structured tensor: {problem}") from problem
    if not rank:
        return StructuredTensor(converted, DynamicRaggedShape((), [], dtype))
    shapes = [*[x.with_dtype(dtype) for x in known], *[_leading_axes(x, rank, dtype) for x in converted.values()]]
    if not shapes:
        raise ValueError("With no fields, a StructuredTensor needs a full shape, nrows or row_partitions.")
    try:
        shape = functools.reduce(_common, map(_fully_cut, shapes))
    except errors.InvalidArgumentError as problem:
        raise ValueError(problem.message) from None
    return StructuredTensor({name: _sharing(x, shape.row_partitions) for name, x in converted.items()}, shape)
