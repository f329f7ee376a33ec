"""Looking up rows of a table, which may be split into shards, and combining bags of them."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops.shapes import checked_below, shape_of
from thalweg._top.clipping import clip_by_norm
from thalweg._top.selection import gather
from thalweg.nn._casts import cast_like, widened


def _is_ragged(x: Any) -> bool:
    return hasattr(x, "flat_values")


class Table:
    """One or more shards, and which of them holds each id: 'div' gives each a run of ids, and 'mod' deals them out."""

    def __init__(self, params: Any, strategy: str = "div", max_norm: Any = None, fast: bool = False) -> None:
        shards = params if isinstance(params, list | tuple) else [params]
        if params is None or not shards:
            raise ValueError("params must be a table, or a list of its shards that isn't empty.")
        if strategy not in ("div", "mod"):
            raise ValueError(f"partition_strategy must be 'div' or 'mod', not {strategy!r}.")
        self._shards: list[Any] = [
            x if isinstance(x, Variable) or _is_ragged(x) else convert_to_tensor(x) for x in shards
        ]
        self._strategy, self._max_norm = strategy, max_norm
        self._fast = fast and len(shards) == 1 and max_norm is None

    def _homes(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The shard of each id, and its row there."""
        count = len(self._shards)
        if self._strategy == "mod":
            return ids % count, ids // count
        total = raw.AddN([raw.Shape(x, out_type=ids.dtype)[0] for x in self._shards])
        least, longer = total // count, total % count  # the first shards have one row more
        shard = raw.Maximum(ids // (least + 1), (ids - longer) // raw.Maximum(least, 1))
        shard = raw.Minimum(raw.Maximum(shard, 0), count - 1)  # so that a bad id fails in a gather
        return shard, ids - shard * least - raw.Minimum(shard, longer)

    def _from_shards(self, ids: Tensor, name: str | None) -> Tensor:
        homes, rows = self._homes(raw.Reshape(ids, [-1]))
        homes, count = raw.Cast(homes, DstT=dtypes.int32), len(self._shards)
        places, rows = (
            raw.DynamicPartition(x, homes, num_partitions=count) for x in (raw.Range(0, raw.Size(ids), 1), rows)
        )
        found = raw.DynamicStitch(places, [gather(shard, wanted) for shard, wanted in zip(self._shards, rows)])
        result = raw.Reshape(found, raw.ConcatV2([shape_of(ids), shape_of(found)[1:]], 0), name=name)
        result.set_shape(ids.shape.concatenate(self._shards[0].shape[1:]))
        return result

    def lookup(self, ids: Any, name: str | None = None) -> Any:
        """The rows at these ids."""
        if _is_ragged(ids):
            return ids.with_flat_values(self.lookup(ids.flat_values, name))
        ids = convert_to_tensor(ids)
        rows = gather(self._shards[0], ids, name=name) if len(self._shards) == 1 else self._from_shards(ids, name)
        if self._max_norm is None:
            return rows
        return clip_by_norm(rows, self._max_norm, raw.Range(raw.Rank(ids), raw.Rank(rows), 1))

    def _lookup_once(self, ids: Tensor) -> Tensor:
        """`lookup`, with a gradient that has one row for each distinct id. Keras's optimisers square each row."""
        distinct, places = raw.Unique(ids)
        return gather(self.lookup(distinct), places)

    def _combined(self, ids: Tensor, weights: Any, bags: Tensor, count: Tensor, combiner: str | None) -> Tensor:
        """For each of `count` bags, the combination of the rows that `bags` puts in it."""
        if combiner not in (None, "mean", "sqrtn", "sum"):
            raise ValueError(f"combiner must be 'mean', 'sqrtn' or 'sum', not {combiner!r}.")
        wide = widened(rows := self.lookup(ids) if self._fast else self._lookup_once(ids))
        factors = cast_like(raw.OnesLike(ids) if weights is None else weights, wide)
        result = raw.UnsortedSegmentSum(wide if weights is None else wide * _per_row(factors, wide), bags, count)
        if combiner != "sum":
            totals = raw.UnsortedSegmentSum(raw.Square(factors) if combiner == "sqrtn" else factors, bags, count)
            nonzero = raw.NotEqual(totals, 0)
            totals = raw.SelectV2(nonzero, totals, 1)  # the root has no finite slope at zero
            result *= _per_row(cast_like(nonzero, totals) / (raw.Sqrt(totals) if combiner == "sqrtn" else totals), wide)
        return cast_like(result, rows)

    def lookup_bags(self, sp_ids: Any, sp_weights: Any, combiner: str | None, name: str | None) -> Tensor:
        """See `embedding_lookup_sparse`."""
        ids, weights = _entries(sp_ids, sp_weights)
        bags = ids.indices[:, 0]
        count = raw.Maximum(raw.Max(bags, 0), -1) + 1
        return raw.Identity(self._combined(ids.values, weights, checked_below(bags, count), count, combiner), name=name)

    def lookup_bags_safely(
        self, sp_ids: Any, sp_weights: Any, combiner: str | None, default_id: Any, name: str | None
    ) -> Tensor:
        """See `safe_embedding_lookup_sparse`."""
        ids, weights = _entries(sp_ids, sp_weights)
        leading, places = ids.dense_shape[:-1], ids.indices[:, :-1]
        bags = raw.Sum(places * raw.Cumprod(leading, 0, exclusive=True, reverse=True), 1)
        lowest, count = raw.Min(places, 1), raw.Prod(leading, 0)
        bags = checked_below(raw.SelectV2(lowest < 0, lowest, bags), count)  # a segment sum would skip negative ones
        valid = ids.values >= 0
        kept = raw.Where(valid if weights is None or combiner == "sum" else valid & (weights > 0))[:, 0]
        weights, bags = None if weights is None else gather(weights, kept), gather(bags, kept)
        result = self._combined(gather(ids.values, kept), weights, bags, count, combiner)
        if default_id is not None:
            filled = raw.UnsortedSegmentSum(raw.OnesLike(bags), bags, count) > 0
            result = raw.SelectV2(_per_row(filled, result), result, self.lookup([default_id]))
        shaped = raw.Reshape(
            result, raw.ConcatV2([leading, raw.Shape(result, out_type=dtypes.int64)[1:]], 0), name=name
        )
        shaped.set_shape(ids.shape[:-1].concatenate(result.shape[1:]))
        return shaped


def _per_row(vector: Tensor, rows: Tensor) -> Tensor:
    """A value for each row, shaped to broadcast against them."""
    return raw.Reshape(vector, raw.ConcatV2([shape_of(vector), raw.OnesLike(shape_of(rows)[1:])], 0))


def _entries(ids: Any, weights: Any) -> tuple[SparseTensor, Any]:
    """The ids as a sparse tensor, and the weight of each entry, if there are any."""
    ids, weights = (
        x if x is None else x.to_sparse() if _is_ragged(x) else as_sparse(x, "Ids or weights") for x in (ids, weights)
    )
    if weights is not None:
        ids.values.shape.assert_is_compatible_with(weights.values.shape)
    return as_sparse(ids), None if weights is None else weights.values


def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    """The rows of a table at `ids`. Those with a norm above `max_norm` are scaled down to it.

    `params` may list shards, each with a run of the rows. If they can't be equal, the first ones have one row more.
    """
    return Table(params, max_norm=max_norm).lookup(ids, name)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """For each row of sparse or ragged ids, up to the last that has any, the weighted sum of their embeddings.

    'mean', the default, divides it by the sum of the weights, and 'sqrtn' by their norm. With `allow_fast_lookup`,
    a repeated id has several rows in the gradient.
    """
    return Table(params, max_norm=max_norm, fast=allow_fast_lookup).lookup_bags(sp_ids, sp_weights, combiner, name)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis of the ids, at any rank.

    It skips negative ids, and unless it sums, weights that aren't positive. An empty bag gives zeros, or the
    embedding of `default_id`.
    """
    table = Table(embedding_weights, max_norm=max_norm, fast=allow_fast_lookup)
    return table.lookup_bags_safely(sparse_ids, sparse_weights, combiner, default_id, name)
