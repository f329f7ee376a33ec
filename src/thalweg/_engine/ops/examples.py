"""Ops that parse Examples and SequenceExamples. All their versions are calls of one or two `_Group`s."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import BadType
from thalweg._engine.ops.strings import string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.example_parser import KINDS, Parser, Wanted
from thalweg._engine.routines.examples import FIXED, PADDED, RAGGED, SPARSE
from thalweg._engine.routines.text import string_array

Types = tuple[DType, ...]
Shapes = tuple[TensorShape, ...]
Keys = tuple[str, ...]
Values = list[Value]
_DENSE = 3  # which of a group's outputs has its dense values
_NO_NAMES = np.empty(0, object)


def _check_rank(serialized: Value) -> None:
    if serialized.ndim > 1:
        raise BadOperand(f"serialized must be a scalar or a vector, but has rank {serialized.ndim}")


class _Group:
    """The features of an Example or a context, or else the feature `lists`.

    Its outputs are these lists: sparse indices, values and shapes; dense values; for feature lists, their lengths;
    ragged values and splits; and for feature lists, their inner splits.
    """

    def __init__(
        self, sparse: Types, dense: Sequence[Any], shapes: Shapes, ragged: Types, splits: Types, lists: bool
    ) -> None:
        if (len(dense), len(ragged)) != (len(shapes), len(splits)):
            raise BadOperand("each dense feature needs a dtype or a default, and a shape; each ragged one, two dtypes")
        for dtype in map(as_dtype, (*sparse, *dense, *ragged)):
            if dtype.numpy not in KINDS or dtype.kind == "O":
                raise BadType(f"a feature must be float32, int64 or string, not {dtype.name}")
        if not set(splits) <= dtypes.INDICES:
            raise BadType("row splits must be int32 or int64")
        self._lists, self.counts = lists, (len(dense), len(sparse), len(ragged))
        self.dense = [self._dense(as_dtype(dtype), shape) for dtype, shape in zip(dense, shapes)]
        self._features = [
            *self.dense,
            *[Wanted(b"", dtype.numpy, SPARSE) for dtype in sparse],
            *[Wanted(b"", dtype.numpy, RAGGED, splits=split.numpy) for dtype, split in zip(ragged, splits)],
        ]
        self.is_fixed = all(x.form == FIXED for x in self._features)
        self._parser = functools.lru_cache(16)(self._make_parser)

    def _dense(self, dtype: DType, shape: Any) -> Wanted:
        varies = not self._lists and bool(shape.rank) and shape[0] is None
        if not shape[varies:].is_fully_defined():
            raise BadOperand(f"a dense feature can't have the shape {shape}: too few of its sizes are known")
        return Wanted(b"", dtype.numpy, PADDED if varies or self._lists else FIXED, tuple(shape[varies:]))

    def _make_parser(self, *keys: bytes) -> Parser:
        return Parser([x._replace(key=key) for x, key in zip(self._features, keys)], self._lists)

    def _check(self, serialized: Array, names: Array, keys: Sequence[Array], defaults: Sequence[Array]) -> None:
        _check_rank(serialized)
        if names.size and names.shape != serialized.shape:
            raise BadOperand(f"the names must be empty or have the shape of serialized, not {list(names.shape)}")
        if (given := (keys[0].size, keys[1].size, keys[2].size)) != self.counts or len(defaults) != given[0]:
            raise BadOperand(f"there are {given} dense, sparse and ragged keys, but dtypes for {self.counts}")
        for k, (x, default) in enumerate(zip(self.dense, () if self._lists else defaults)):
            if (default.size and default.shape != x.shape) if x.form == FIXED else default.size != 1:
                needed = f"be empty or have the shape {list(x.shape)}" if x.form == FIXED else "be one value"
                raise BadOperand(f"the default of {keys[0].flat[k]!r} must {needed}, not {list(default.shape)}")

    def parse(self, serialized: Array, names: Array, keys: Sequence[Array], defaults: Sequence[Array]) -> list[Any]:
        """The outputs. `keys` are those of the dense, the sparse and the ragged features."""
        self._check(serialized, names, keys, defaults)
        flat = [*keys[0].flat, *keys[1].flat, *keys[2].flat]
        results = self._parser(*flat).parse(serialized, names, defaults) if flat else []
        if self.counts[2] and not serialized.ndim:  # there are no records to split
            results[-self.counts[2] :] = [(x, y[:0], *z) for x, y, *z in results[-self.counts[2] :]]
        return self._sorted(results)

    def _sorted(self, results: Sequence[Any]) -> list[Any]:
        a, b, lists = self.counts[0], self.counts[0] + self.counts[1], self._lists
        return [
            *(zip(*results[a:b]) if b > a else [()] * 3),
            *(zip(*results[:a]) if a else [()] * (1 + lists)),
            *(zip(*results[b:]) if self.counts[2] else [()] * (2 + lists)),
        ]

    def static_shapes(self, batch: Any) -> list[Any]:
        """The shapes of the outputs, for records of this shape."""
        rank = None if batch.rank is None else batch.with_rank_at_most(1).rank + self._lists + 1
        splits = [batch[0] + 1 if batch.rank and batch[0] is not None else None]
        results = [(batch.concatenate([None] * (x.form == PADDED) + [*x.shape]), batch) for x in self.dense]
        return self._sorted(
            [shapes[: 1 + self._lists] for shapes in results]
            + [([None, rank], [None], [rank])] * self.counts[1]
            + [([None], splits, [None])[: 2 + self._lists]] * self.counts[2]
        )


_group = functools.lru_cache(256)(_Group)


class _Call(NamedTuple):
    """A group with its operands: the keys, each a tensor, a list of scalars or a tuple of text; and the defaults.

    Feature lists have no defaults. In their place is `optional`, which has a flag for each dense key or lists some.
    """

    group: _Group
    keys: tuple[Any, Any, Any]
    defaults: Any = ()
    optional: Any = None

    def parse(self, serialized: Array, names: Array) -> list[Any]:
        keys, defaults = [x if type(x) is np.ndarray else _vector(x) for x in self.keys], self.defaults
        if self.optional is not None:
            flags = _vector(self.optional).tolist()
            if getattr(self.optional, "dtype", None) != np.bool_:
                flags = [key in flags for key in keys[0].flat]
            elif len(flags) != keys[0].size:
                raise BadOperand(f"there are {keys[0].size} dense feature lists, but {len(flags)} flags for them")
            defaults = [
                np.full(int(flag), b"" if x.dtype.hasobject else 0, x.dtype) for x, flag in zip(self.group.dense, flags)
            ]
        return self.group.parse(serialized, names, keys, defaults)


def _vector(keys: Any) -> Array:
    if isinstance(keys, np.ndarray):
        return keys.reshape(-1)
    if any(getattr(key, "ndim", 0) for key in keys):
        raise BadOperand("each key must be a scalar")
    return string_array([key.encode() if isinstance(key, str) else key.item() for key in keys])


def _features(
    keys: Any, defaults: Values, shapes: Shapes, sparse: Types, ragged: Types = (), splits: Types = ()
) -> _Call:
    return _Call(_group(sparse, tuple([x.dtype for x in defaults]), shapes, ragged, splits, False), keys, defaults)


def _lists(
    keys: Any, optional: Any, dense: Types, shapes: Shapes, sparse: Types, ragged: Types = (), splits: Types = ()
) -> _Call:
    return _Call(_group(sparse, dense, shapes, ragged, splits, True), keys, optional=optional)


def _check_counts(*pairs: tuple[int, Sequence[Any]]) -> None:
    for count, types in pairs:
        if count != len(types):
            raise BadOperand(f"an attribute counts {count} features, but there are dtypes for {len(types)}")


def _parsing_op(signature: str, outputs: Sequence[int], rank: int | None = None) -> Callable[..., RawOp]:
    """Defines an op from a function that gives its names and calls. Of the calls' outputs, it has those listed."""

    def define(describe: Callable[..., tuple[Any, ...]]) -> RawOp:
        def shapes(serialized: Any, *inputs: Any, **attrs: Any) -> list[Any]:
            batch = serialized.shape if rank is None else serialized.shape.with_rank(rank)
            lists = [x for call in describe(serialized, *inputs, **attrs)[1:] for x in call.group.static_shapes(batch)]
            return [shape for i in outputs for shape in lists[i]]

        @functools.wraps(describe)
        def meaning(serialized: Value, *inputs: Any, **attrs: Any) -> Any:
            names, *calls = describe(serialized, *inputs, **attrs)
            if type(serialized) is np.ndarray:
                lists = [x for call in calls for x in call.parse(serialized, names)]
                return [lists[i] for i in outputs]
            if len(calls) > 1 or not calls[0].group.is_fixed:
                raise sizes.NotStatic
            # The shapes don't depend on the records, so the function around the op can stay in one piece.
            _check_rank(serialized)
            operands, structure = _flattened(inputs)
            typed = [(x.dtype, (*serialized.shape, *x.shape)) for x in calls[0].group.dense]
            dense = p.host_call(
                lambda records, *flat: meaning(records, *structure(flat), **attrs)[_DENSE],
                [serialized, *operands],
                typed,
            )
            return [dense if i == _DENSE else [] for i in outputs]

        return string_op(signature, shape=shapes, ranks={} if rank is None else {"serialized": rank})(meaning)

    return define


def _flattened(inputs: Sequence[Any]) -> tuple[Values, Callable[[Sequence[Array]], list[Any]]]:
    """The values in inputs that may be lists, and a function that groups as many arrays likewise."""
    counts = [len(x) if isinstance(x, list) else None for x in inputs]

    def grouped(flat: Sequence[Array]) -> list[Any]:
        items = iter(flat)
        return [next(items) if count is None else [next(items) for _ in range(count)] for count in counts]

    return [item for x in inputs for item in (x if isinstance(x, list) else [x])], grouped


def _outputs(prefix: str, count: str, dense: str) -> str:
    sparse = f"{prefix}sparse_"
    return (
        f"{sparse}indices: {count} * int64, {sparse}values: *{sparse}types, {sparse}shapes: {count} * int64, "
        f"{prefix}dense_values: *{dense}"
    )


_CONTEXT = _outputs("context_", "Ncontext_sparse", "Tcontext_dense")
_LISTS = _outputs("feature_list_", "Nfeature_list_sparse", "feature_list_dense_types")
_LENGTHS = "feature_list_dense_lengths: Nfeature_list_dense * int64"


@_parsing_op(
    "ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, "
    f"dense_defaults: *Tdense) -> {_outputs('', 'num_sparse', 'Tdense')}, ragged_values: *ragged_value_types, "
    "ragged_row_splits: *ragged_split_types",
    range(6),
)
def parse_example_v2(
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    defaults: Values,
    *,
    num_sparse: int,
    sparse_types: Types,
    ragged_value_types: Types,
    ragged_split_types: Types,
    dense_shapes: Shapes,
) -> Any:
    _check_counts((num_sparse, sparse_types))
    keys = dense_keys, sparse_keys, ragged_keys
    return names, _features(keys, defaults, dense_shapes, sparse_types, ragged_value_types, ragged_split_types)


@_parsing_op(
    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse * string, dense_keys: Ndense * string, "
    f"dense_defaults: *Tdense) -> {_outputs('', 'Nsparse', 'Tdense')}",
    range(4),
    rank=1,
)
def parse_example(
    serialized: Value,
    names: Value,
    sparse_keys: Values,
    dense_keys: Values,
    defaults: Values,
    *,
    sparse_types: Types,
    dense_shapes: Shapes,
) -> Any:
    _check_counts((len(sparse_keys), sparse_types))
    return names, _features((dense_keys, sparse_keys, _NO_NAMES), defaults, dense_shapes, sparse_types)


@_parsing_op(
    f"ParseSingleExample(serialized: string, dense_defaults: *Tdense) -> {_outputs('', 'num_sparse', 'Tdense')}",
    range(4),
    rank=0,
)
def parse_single_example(
    serialized: Value,
    defaults: Values,
    *,
    num_sparse: int,
    sparse_keys: Keys,
    dense_keys: Keys,
    sparse_types: Types,
    dense_shapes: Shapes,
) -> Any:
    _check_counts((num_sparse, sparse_types))
    return _NO_NAMES, _features((dense_keys, sparse_keys, _NO_NAMES), defaults, dense_shapes, sparse_types)


@_parsing_op(
    "ParseSequenceExampleV2(serialized: string, debug_name: string, context_sparse_keys: string, "
    "context_dense_keys: string, context_ragged_keys: string, feature_list_sparse_keys: string, "
    "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
    "feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: *Tcontext_dense) -> "
    f"{_CONTEXT}, context_ragged_values: *context_ragged_value_types, "
    f"context_ragged_row_splits: *context_ragged_split_types, {_LISTS}, {_LENGTHS}, "
    "feature_list_ragged_values: *feature_list_ragged_value_types, "
    "feature_list_ragged_outer_splits: *feature_list_ragged_split_types, "
    "feature_list_ragged_inner_splits: *feature_list_ragged_split_types",
    range(14),
)
def parse_sequence_example_v2(
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    sparse_lists: Value,
    dense_lists: Value,
    ragged_lists: Value,
    optional: Value,
    defaults: Values,
    *,
    Ncontext_sparse: int = 0,
    context_sparse_types: Types = (),
    context_ragged_value_types: Types = (),
    context_ragged_split_types: Types = (),
    context_dense_shapes: Shapes = (),
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    feature_list_dense_types: Types = (),
    feature_list_sparse_types: Types = (),
    feature_list_ragged_value_types: Types = (),
    feature_list_ragged_split_types: Types = (),
    feature_list_dense_shapes: Shapes = (),
) -> Any:
    _check_counts(
        (Ncontext_sparse, context_sparse_types),
        (Nfeature_list_sparse, feature_list_sparse_types),
        (Nfeature_list_dense, feature_list_dense_types),
    )
    context = context_dense_shapes, context_sparse_types, context_ragged_value_types, context_ragged_split_types
    dense = feature_list_dense_types, feature_list_dense_shapes
    others = feature_list_sparse_types, feature_list_ragged_value_types, feature_list_ragged_split_types
    return (
        names,
        _features((dense_keys, sparse_keys, ragged_keys), defaults, *context),
        _lists((dense_lists, sparse_lists, ragged_lists), optional, *dense, *others),
    )


@_parsing_op(
    "ParseSequenceExample(serialized: string, debug_name: string, context_dense_defaults: *Tcontext_dense) -> "
    f"{_CONTEXT}, {_LISTS}, {_LENGTHS}",
    [*range(4), *range(6, 11)],
    rank=1,
)
def parse_sequence_example(
    serialized: Value,
    names: Value,
    defaults: Values,
    *,
    feature_list_dense_missing_assumed_empty: Keys,
    context_sparse_keys: Keys,
    context_dense_keys: Keys,
    feature_list_sparse_keys: Keys,
    feature_list_dense_keys: Keys,
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    context_sparse_types: Types = (),
    feature_list_dense_types: Types = (),
    context_dense_shapes: Shapes = (),
    feature_list_sparse_types: Types = (),
    feature_list_dense_shapes: Shapes = (),
) -> Any:
    _check_counts(
        (Ncontext_sparse, context_sparse_types),
        (Ncontext_dense, defaults),
        (Nfeature_list_sparse, feature_list_sparse_types),
        (Nfeature_list_dense, feature_list_dense_types),
    )
    keys = context_dense_keys, context_sparse_keys, _NO_NAMES
    list_keys = feature_list_dense_keys, feature_list_sparse_keys, _NO_NAMES
    lists = feature_list_dense_types, feature_list_dense_shapes, feature_list_sparse_types
    return (
        names,
        _features(keys, defaults, context_dense_shapes, context_sparse_types),
        _lists(list_keys, feature_list_dense_missing_assumed_empty, *lists),
    )


@_parsing_op(
    "ParseSingleSequenceExample(serialized: string, feature_list_dense_missing_assumed_empty: string, "
    "context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string, "
    "feature_list_sparse_keys: Nfeature_list_sparse * string, feature_list_dense_keys: Nfeature_list_dense * string, "
    f"context_dense_defaults: *Tcontext_dense, debug_name: string) -> {_CONTEXT}, {_LISTS}",
    [*range(4), *range(6, 10)],
    rank=0,
)
def parse_single_sequence_example(
    serialized: Value,
    optional: Value,
    sparse_keys: Values,
    dense_keys: Values,
    sparse_lists: Values,
    dense_lists: Values,
    defaults: Values,
    name: Value,
    *,
    context_sparse_types: Types = (),
    feature_list_dense_types: Types = (),
    context_dense_shapes: Shapes = (),
    feature_list_sparse_types: Types = (),
    feature_list_dense_shapes: Shapes = (),
) -> Any:
    _check_counts((len(sparse_keys), context_sparse_types), (len(sparse_lists), feature_list_sparse_types))
    lists = feature_list_dense_types, feature_list_dense_shapes, feature_list_sparse_types
    return (
        name,
        _features((dense_keys, sparse_keys, _NO_NAMES), defaults, context_dense_shapes, context_sparse_types),
        _lists((dense_lists, sparse_lists, _NO_NAMES), optional, *lists),
    )
