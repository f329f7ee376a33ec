"""Descriptions of a cluster. They start nothing and ask no server: MPI starts the workers."""

import abc
import json
import os
from typing import Any, NoReturn

import thalweg as tf
from thalweg._listing import listing

__dir__ = listing(__name__)


class ClusterResolver(abc.ABC):
    """Says which tasks a cluster has, and which of them this process is."""

    task_type: str | None = None
    task_id: int | None = None
    rpc_layer: str | None = None
    environment = ""

    @abc.abstractmethod
    def cluster_spec(self) -> Any:
        """The cluster, as a `tf.train.ClusterSpec`."""

    def master(self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None) -> str:
        """The address of a task, by default this one, or an empty string if there is no cluster."""
        task_type, task_id = task_type or self.task_type, self.task_id if task_id is None else task_id
        if task_type is None or task_id is None or not (cluster := self.cluster_spec()):
            return ""
        return self._url(cluster.task_address(task_type, task_id), rpc_layer)

    def _url(self, address: str, rpc_layer: str | None) -> str:
        return f"{layer}://{address}" if (layer := rpc_layer or self.rpc_layer) else address

    def num_accelerators(self, task_type: Any = None, task_id: Any = None, config_proto: Any = None) -> dict[str, int]:
        """How many of each kind of accelerator a task has: none."""
        return {}


class SimpleClusterResolver(ClusterResolver):
    """Gives back what it is told."""

    def __init__(
        self,
        cluster_spec: Any,
        master: str = "",
        task_type: str | None = None,
        task_id: int | None = None,
        environment: str = "",
        num_accelerators: dict[str, int] | None = None,
        rpc_layer: str | None = None,
    ) -> None:
        if not isinstance(cluster_spec, tf.train.ClusterSpec):
            raise TypeError(f"cluster_spec must be a tf.train.ClusterSpec, not {type(cluster_spec).__name__}.")
        self._cluster, self._master, self._accelerators = cluster_spec, master, num_accelerators or {}
        self.task_type, self.task_id, self.environment, self.rpc_layer = task_type, task_id, environment, rpc_layer

    def cluster_spec(self) -> Any:
        """The cluster that was given."""
        return self._cluster

    def master(self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None) -> str:
        """The address of the task that is named, or else the `master` that was given."""
        if task_type is None or task_id is None:
            return self._url(self._master, rpc_layer)
        return super().master(task_type, task_id, rpc_layer)

    def num_accelerators(self, task_type: Any = None, task_id: Any = None, config_proto: Any = None) -> dict[str, int]:
        """The counts that were given."""
        return self._accelerators


class TFConfigClusterResolver(ClusterResolver):
    """Reads the environment variable TF_CONFIG, when it is made. The arguments override that."""

    def __init__(
        self,
        task_type: str | None = None,
        task_id: int | None = None,
        rpc_layer: str | None = None,
        environment: str | None = None,
    ) -> None:
        text = os.environ.get("TF_CONFIG") or "{}"
        try:
            config = json.loads(text)
            task, self._cluster = config.get("task", {}), tf.train.ClusterSpec(config.get("cluster", {}))
            index = task.get("index") if task_id is None else task_id
            self.task_type, self.task_id = task_type or task.get("type"), None if index is None else int(index)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"TF_CONFIG must be JSON with a cluster and a task, not {text!r}: {error}") from None
        self.rpc_layer, self.environment = rpc_layer or config.get("rpc_layer"), environment or ""

    def cluster_spec(self) -> Any:
        """The cluster that TF_CONFIG describes, which is empty if that isn't set."""
        return self._cluster


class TPUClusterResolver:
    """Never finds a TPU. Programs that run anywhere try this first, and go on without one after a ValueError."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.connect()

    @staticmethod
    def connect(*args: Any, **kwargs: Any) -> NoReturn:
        """Raises ValueError, as TensorFlow does on a machine that has none."""
        raise ValueError("There is no TPU to connect to: Thalweg doesn't support them.")
