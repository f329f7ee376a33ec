"""Ways to divide a checkpoint's tensors among data files."""

import abc
import collections
import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.checkpoints.values import Value
from thalweg._engine.core import raw
from thalweg._engine.core.object_graph import ObjectGraph
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.formats import boxes

Shard = dict[str, dict[str, Tensor]]  # by key, and then by slice; the slice "" is a whole tensor
_JOINABLE = {
    *(dtypes.bfloat16, dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128),
    *(dtypes.bool, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64, dtypes.uint8),
}


@dataclasses.dataclass(frozen=True)
class ShardableTensor:
    """A tensor that is to be saved, with where it belongs."""

    _tensor_save_spec: Any
    tensor: Tensor
    dtype: dtypes.DType
    device: Any
    name: str
    shape: Any
    slice_spec: Any
    checkpoint_key: str
    trackable: Any

    def __hash__(self) -> int:
        return hash((self.name, self.dtype, str(self.device), self.checkpoint_key))


class ShardingCallback(abc.ABC):
    """A base class for functions from ShardableTensors to shards, each `{checkpoint_key: {slice_spec: tensor}}`."""

    @property
    @abc.abstractmethod
    def description(self) -> str:
        """What it does, in words."""

    @abc.abstractmethod
    def __call__(self, shardable_tensors: Sequence[ShardableTensor]) -> Sequence[Shard]: ...


class ShardByTaskPolicy(ShardingCallback):
    """One shard for each task of a cluster, and so one in all on a single machine."""

    @property
    def description(self) -> str:
        return "One shard for each task."

    def __call__(self, shardable_tensors: Sequence[ShardableTensor]) -> Sequence[Shard]:
        shard: Shard = {}
        for x in shardable_tensors:
            shard.setdefault(x.checkpoint_key, {})[x.slice_spec] = x.tensor
        return [shard]


def _bytes_in(tensor: Tensor) -> int:
    if tensor.dtype is dtypes.string and isinstance(tensor, EagerTensor):
        return sum(map(len, tensor._array.flat))
    return (tensor.shape.num_elements() or 0) * tensor.dtype.size


class MaxShardSizePolicy(ShardingCallback):
    """Shards of at most `max_shard_size` bytes. A larger tensor is cut into slices, if TensorFlow could join those."""

    def __init__(self, max_shard_size: int) -> None:
        if max_shard_size <= 0:
            raise ValueError(f"max_shard_size must be positive, not {max_shard_size}.")
        self.max_shard_size = max_shard_size

    @property
    def description(self) -> str:
        return f"Shards of at most {self.max_shard_size} bytes."

    def __call__(self, shardable_tensors: Sequence[ShardableTensor]) -> Sequence[Shard]:
        shards: list[Shard] = [{}]
        used = 0
        for x in shardable_tensors:
            for spec, part in self._parts(x.tensor, x.slice_spec):
                if (size := _bytes_in(part)) > self.max_shard_size:
                    logging.getLogger("thalweg").warning("%s is too large for a shard, and can't be cut.", x.name)
                if shards[-1] and used + size > self.max_shard_size:
                    shards.append({})
                    used = 0
                shards[-1].setdefault(x.checkpoint_key, {})[spec] = part
                used += size
        return shards

    def _parts(self, tensor: Tensor, spec: str) -> Iterator[tuple[str, Tensor]]:
        """Cuts along the first axis that can be cut, which keeps the parts contiguous."""
        size = _bytes_in(tensor)
        if size <= self.max_shard_size or tensor.shape.num_elements() == 1 or tensor.dtype not in _JOINABLE:
            yield spec, tensor
            return
        shape = tuple(size or 0 for size in tensor.shape)
        full, box = boxes.parse_spec(spec) if spec else (shape, boxes.whole(shape))
        axis = next(axis for axis, length in enumerate(shape) if length > 1)
        step = max(shape[axis] * self.max_shard_size // size, 1)
        for start in range(0, shape[axis], step):
            begin, sizes = [0] * len(shape), list(shape)
            begin[axis], sizes[axis] = start, min(step, shape[axis] - start)
            inner = tuple((outer + offset, length) for (outer, _), offset, length in zip(box, begin, sizes))
            yield from self._parts(raw.Slice(tensor, begin, sizes), boxes.format_spec(full, inner))


def _census(values: Sequence[Value]) -> dict[tuple[str, dtypes.DType], float]:
    counts: dict[tuple[str, dtypes.DType], float] = collections.defaultdict(int)
    for x in values:
        counts[x.key, x.tensor.dtype] += (
            x.tensor.shape.num_elements() if x.tensor.shape.is_fully_defined() else math.inf
        )
    return counts


def divide(callback: ShardingCallback, graph: ObjectGraph, values: list[Value]) -> list[list[Value]]:
    """The shards that a callback asks for. Raises RuntimeError if it lost, added or converted anything."""
    offered = [
        ShardableTensor(None, t, t.dtype, t.device, key, t.shape, spec, key, graph.nodes[node])
        for node, _, key, t, spec in values
    ]
    shards = [
        [Value(0, "", key, x, getattr(spec, "spec", spec) or "") for key in shard for spec, x in shard[key].items()]
        for shard in callback(offered)
    ]
    if changed := _census(values).items() ^ _census([x for shard in shards for x in shard]).items():
        keys = sorted({key for (key, _), _ in changed})
        raise RuntimeError(f"The sharding callback ({callback.description}) changed the size or dtype of {keys}.")
    return [shard for shard in shards if shard]
