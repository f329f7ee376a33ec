"""Parsing serialised Examples and SequenceExamples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import assembled
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.io._features import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, SparseFeature, VarLenFeature
from thalweg.io._partitions import partitioned

Features = Mapping[str, Any]
Parsed = dict[str, Any]
_IN_EXAMPLES = FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature, RaggedFeature
_IN_CONTEXTS = FixedLenFeature, VarLenFeature, RaggedFeature
_IN_LISTS = FixedLenSequenceFeature, VarLenFeature, RaggedFeature


class _Request:
    """What an op must read for some features, and how its outputs become their tensors."""

    def __init__(self, features: Features | None, kinds: tuple[type, ...]) -> None:
        self._features, self._lists = dict(sorted((features or {}).items())), kinds is _IN_LISTS
        self.dense: dict[str, tuple[DType, TensorShape]] = {}
        self.sparse: dict[str, DType] = {}
        self.ragged: dict[str, tuple[DType, DType]] = {}
        self.defaults: list[Any] = []  # for feature lists, whether each may be missing
        for key, feature in self._features.items():
            if not isinstance(feature, kinds):
                names = ", ".join(kind.__name__ for kind in kinds)
                raise ValueError(f"The feature {key!r} must be one of {names} here, but is {feature!r}.")
            self._add(key, feature)

    def _want(self, table: dict[str, Any], key: str, how: Any) -> None:
        if table.setdefault(key, how) != how or (key in self.dense) + (key in self.sparse) + (key in self.ragged) > 1:
            raise ValueError(f"The feature {key!r} is asked for in two ways that conflict.")

    def _add(self, key: str, feature: Any) -> None:
        if not feature.dtype:
            raise ValueError(f"The feature {key!r} needs a dtype.")
        dtype = as_dtype(feature.dtype)
        if isinstance(feature, VarLenFeature):
            self._want(self.sparse, key, dtype)
        elif isinstance(feature, SparseFeature):
            if not (feature.index_key and feature.value_key):
                raise ValueError(f"The SparseFeature {key!r} needs an index_key and a value_key.")
            for index_key in [feature.index_key] if isinstance(feature.index_key, str) else feature.index_key:
                self._want(self.sparse, index_key, dtypes.int64)
            self._want(self.sparse, feature.value_key, dtype)
        elif isinstance(feature, RaggedFeature):
            self._want(self.ragged, feature.value_key or key, (dtype, feature.row_splits_dtype))
            for partition in feature.partitions:
                if not isinstance(partition, RaggedFeature.UniformRowLength):
                    self._want(self.ragged, partition.key, (dtypes.int64, feature.row_splits_dtype))
        else:
            self._add_dense(key, feature, dtype)

    def _add_dense(self, key: str, feature: Any, dtype: DType) -> None:
        shape, default = as_shape(feature.shape), feature.default_value
        if not shape.is_fully_defined():
            raise ValueError(
                f"The shape of the feature {key!r} must be fully known, but is {feature.shape}. A "
                "FixedLenSequenceFeature adds a first axis of any size."
            )
        if self._lists:
            if default is not None:
                raise ValueError(f"The feature list {key!r} can't have a default_value. Use allow_missing.")
            default = bool(feature.allow_missing)
        elif isinstance(feature, FixedLenSequenceFeature):
            if not feature.allow_missing:
                raise ValueError(f"In an Example, the FixedLenSequenceFeature {key!r} needs allow_missing=True.")
            default = ("" if dtype is dtypes.string else 0) if default is None else default
            shape, default = TensorShape([None, *shape]), _shaped(default, dtype, ())
        elif default is None:
            default = _empty(dtype)
        elif not isinstance(default, Tensor):
            default = _shaped(default, dtype, shape)
        self._want(self.dense, key, (dtype, shape))
        self.defaults.append(default)

    def keys(self) -> list[Any]:
        return [list(table) or _empty(dtypes.string) for table in (self.sparse, self.dense, self.ragged)]

    def attributes(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}sparse_types": tuple(self.sparse.values()),
            f"{prefix}dense_shapes": tuple([shape for _, shape in self.dense.values()]),
            f"{prefix}ragged_value_types": tuple([dtype for dtype, _ in self.ragged.values()]),
            f"{prefix}ragged_split_types": tuple([dtype for _, dtype in self.ragged.values()]),
        }

    def results(self, serialized: Tensor, sparse: Sequence[Any], dense: Any, ragged: Sequence[Any]) -> Parsed:
        """From the op's three lists for sparse features, its dense values, and its ragged values and splits."""
        parsed: Parsed = dict(zip(self.sparse, map(assembled, zip(*sparse))))
        parsed.update(zip(self.dense, dense))
        if self.ragged and serialized.shape.rank is None:
            raise ValueError("The rank of serialized must be known, since it decides that of a RaggedFeature.")
        for key, values, *splits in zip(self.ragged, *ragged):
            for level in reversed(splits[not serialized.shape.rank :]):
                values = tf.RaggedTensor.from_row_splits(values, level, validate=False)
            parsed[key] = values
        built = {key: _built(key, feature, parsed) for key, feature in self._features.items()}
        return {key: built[key] for key in (*parsed, *built) if key in built}


def _empty(dtype: DType) -> Tensor:
    return EagerTensor(np.empty(0, dtype.numpy), dtype)


def _shaped(default: Any, dtype: DType, shape: Any) -> Tensor:
    default = convert_to_tensor(default, dtype)
    return default if default.shape == shape else raw.Reshape(default, np.array(list(shape), np.int32))


def _built(key: str, feature: Any, parsed: Parsed) -> Any:
    if isinstance(feature, RaggedFeature):
        return partitioned(key, feature, parsed)
    if isinstance(feature, SparseFeature):
        keys = feature.index_key
        ids = parsed[keys] if isinstance(keys, str) else [parsed[index_key] for index_key in keys]
        return tf.compat.v1.sparse.merge(ids, parsed[feature.value_key], feature.size, None, feature.already_sorted)
    return parsed[key]


def _one_record(serialized: Any) -> Tensor:
    serialized = convert_to_tensor(serialized)
    if serialized.shape.rank:
        raise ValueError(f"serialized must be a scalar, but has the shape {serialized.shape}.")
    return serialized if serialized.shape.rank == 0 else raw.EnsureShape(serialized, shape=[])


def _records(serialized: Any) -> Tensor:
    return convert_to_tensor(serialized, dtype_hint=dtypes.string)


def parse_example(serialized: Any, features: Features, example_names: Any = None, name: str | None = None) -> Parsed:
    """The tensor of each feature, for a vector of serialised Examples or for one. `example_names` appear in errors."""
    if not features:
        raise ValueError("features must describe at least one feature.")
    serialized, request = _records(serialized), _Request(features, _IN_EXAMPLES)
    names = _empty(dtypes.string) if example_names is None else example_names
    attributes = request.attributes() | {"num_sparse": len(request.sparse), "name": name}
    outputs = raw.ParseExampleV2(serialized, names, *request.keys(), request.defaults, **attributes)
    return request.results(serialized, outputs[:3], outputs[3], outputs[4:])


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Parsed:
    """The tensor of each feature of one serialised Example."""
    return parse_example(_one_record(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The context's tensors, the feature lists' tensors, and the number of steps in each dense list before padding."""
    if not (context_features or sequence_features):
        raise ValueError("context_features or sequence_features must describe at least one feature.")
    serialized = _records(serialized)
    context, lists = _Request(context_features, _IN_CONTEXTS), _Request(sequence_features, _IN_LISTS)
    outputs = raw.ParseSequenceExampleV2(
        serialized,
        _empty(dtypes.string) if example_names is None else example_names,
        *context.keys(),
        *lists.keys(),
        lists.defaults,
        context.defaults,
        **context.attributes("context_"),
        **lists.attributes("feature_list_"),
        feature_list_dense_types=tuple([dtype for dtype, _ in lists.dense.values()]),
        Ncontext_sparse=len(context.sparse),
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        name=name,
    )
    return (
        context.results(serialized, outputs[:3], outputs[3], outputs[4:6]),
        lists.results(serialized, outputs[6:9], outputs[9], outputs[11:]),
        dict(zip(lists.dense, outputs[10])),
    )


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context's tensors and the feature lists' tensors, for one serialised SequenceExample."""
    return parse_sequence_example(_one_record(serialized), context_features, sequence_features, example_name, name)[:2]


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Turns Examples in protobuf's JSON form into serialised ones, which `parse_example` reads."""
    return raw.DecodeJSONExample(json_examples, name=name)
