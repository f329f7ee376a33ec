"""Python state in checkpoints, and ways to shard them."""

from thalweg._engine.checkpoints.values import PythonState
from thalweg.train._sharding import MaxShardSizePolicy, ShardableTensor, ShardByTaskPolicy, ShardingCallback

__all__ = ["MaxShardSizePolicy", "PythonState", "ShardByTaskPolicy", "ShardableTensor", "ShardingCallback"]
