"""What Keras's optimisers and data adapters ask of distribution strategies and datasets, in private."""

from collections.abc import Callable
from typing import Any

import thalweg as tf


def strategy_supports_no_merge_call() -> bool:
    """Whether replicas can update variables by themselves. An only replica can."""
    return tf.distribute.get_strategy().num_replicas_in_sync == 1


def maybe_merge_call(fn: Callable[..., Any], strategy: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls `fn(strategy, ...)`, across the replicas if they can't do so each by itself."""
    replica = tf.distribute.get_replica_context()
    if replica is None or strategy_supports_no_merge_call():
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)
