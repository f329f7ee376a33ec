"""`tf.distribute.MultiWorkerMirroredStrategy`: one replica in each process of an MPI job."""

from __future__ import annotations

import os
import shlex
import socket
import sys
from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.errors import UnimplementedError
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import CPU, Tensor
from thalweg.distribute import _collectives
from thalweg.distribute._current import acting_as, require_across
from thalweg.distribute._extended import StrategyExtended
from thalweg.distribute._job import Job, joined
from thalweg.distribute._mirrored import MirroredExtended
from thalweg.distribute._replicas import ReplicaContext, call_back
from thalweg.distribute._strategy import Strategy
from thalweg.distribute._values import (
    CommunicationOptions,
    InputContext,
    InputReplicationMode,
    ReduceOp,
    ValueContext,
)
from thalweg.distribute._variables import distributed_variable
from thalweg.distribute._worker_variables import WorkerMirroredVariable, WorkerSyncOnReadVariable
from thalweg.distribute.cluster_resolver import SimpleClusterResolver, TFConfigClusterResolver

_DEFAULT_TIMEOUT_SECONDS = 600


def _timeout(options: CommunicationOptions) -> float:
    given = options.timeout_seconds or os.environ.get("THALWEG_WORKER_TIMEOUT")
    try:
        if (seconds := float(given or _DEFAULT_TIMEOUT_SECONDS)) > 0:
            return seconds
    except ValueError:
        pass
    raise ValueError(f"THALWEG_WORKER_TIMEOUT and timeout_seconds must be a positive number, not {given!r}.")


def _check_cluster(cluster: dict[str, Any], size: int) -> None:
    """A described cluster starts nothing here, so it must be the one that MPI has started."""
    if others := sorted(cluster.keys() - {"chief", "worker", "evaluator"}):
        raise ValueError(f"MultiWorkerMirroredStrategy has only a chief and workers, but the cluster has {others}.")
    tasks = [*cluster.get("chief", ()), *cluster.get("worker", ())]
    if tasks and len(tasks) != size:
        hosts = ",".join(str(task).rpartition(":")[0] or str(task) for task in tasks)
        program = shlex.join(["python", *sys.orig_argv[1:]])
        raise RuntimeError(
            f"TF_CONFIG or the cluster resolver describes {len(tasks)} workers, but this job has {size}. Thalweg's "
            f"workers are started together, by MPI. Run this once, on one machine:\n"
            f"  mpiexec -n {len(tasks)} -hosts {hosts} {program}"
        )


class MultiWorkerMirroredStrategy(Strategy):
    """Synchronous training, with a replica in each process that `mpiexec` starts. Rank 0 is the chief."""

    def __init__(self, cluster_resolver: Any = None, communication_options: CommunicationOptions | None = None) -> None:
        self._options = options = communication_options or CommunicationOptions()
        timeout, job = _timeout(options), joined()
        _check_cluster((cluster_resolver or TFConfigClusterResolver()).cluster_spec().as_dict(), job.size if job else 1)
        if job is None:
            super().__init__(MirroredExtended(self, (CPU,)))
            self.cluster_resolver = cluster_resolver or TFConfigClusterResolver()
            return
        job.timeout = timeout
        names = job.gather(f"{socket.gethostname()}:{job.rank}", "the making of a strategy")
        cluster = tf.train.ClusterSpec({"worker": names})
        self.cluster_resolver = SimpleClusterResolver(cluster, task_type="worker", task_id=job.rank)
        super().__init__(WorkerExtended(self, job, options.bytes_per_pack))

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: Any) -> Any:
        """The sum or mean over the workers, and over `axis` unless that is None. A scalar counts as one row."""
        require_across(self, "reduce")
        if axis is not None:
            tensors = nest.map_structure(tf.convert_to_tensor, value)
            value = nest.map_structure(lambda x: x[None] if x.shape.rank == 0 else x, tensors)
        return super().reduce(reduce_op, value, axis)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, self._options)


class WorkerReplica(ReplicaContext):
    """This process's only replica, so its copies are the first here, whatever its number in the job."""

    @property
    def replica_id_in_sync_group(self) -> Tensor:
        """The worker's rank, as an int32 scalar."""
        return tf.constant(self._strategy.extended._job.rank, dtypes.int32)

    def _can_poll(self) -> bool:
        return True

    def _poll(self, scalars: list[Tensor], purpose: str) -> Tensor:
        return _collectives.polled(scalars, what=purpose)


class WorkerExtended(MirroredExtended):
    """That of a MultiWorkerMirroredStrategy with several workers. A per-replica value is a plain tensor."""

    _job: Job

    def __init__(self, container_strategy: Strategy, job: Job, bytes_per_pack: int) -> None:
        super().__init__(container_strategy, (f"/job:worker/replica:0/task:{job.rank}/device:CPU:0",))
        self._job, self._num_replicas_in_sync, self._bytes_per_pack = job, job.size, bytes_per_pack
        self._replicate()

    def _call_for_each_replica(self, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        with acting_as(self._strategy, WorkerReplica(self._strategy, 0)):
            return call_back(fn, args, kwargs)

    def _call_for_each_copy(self, var: Any, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        with acting_as(self._strategy, None, updating=0):
            return call_back(fn, (var, *args), kwargs)

    def _create_variable(self, next_creator: Callable[..., Any], **arguments: Any) -> Any:
        def create(**arguments: Any) -> Any:
            variable = next_creator(**arguments)
            with init_scope():
                variable.assign(_collectives.from_chief(variable.read_value(), what="a new variable"))
            return variable

        kinds = WorkerMirroredVariable, WorkerSyncOnReadVariable
        return distributed_variable(self._strategy, create, arguments, kinds)

    def _local_results(self, value: Any) -> tuple[Any, ...]:
        return (value,)

    def _reduce(self, reduce_op: ReduceOp, values: Any, options: Any = None) -> Any:
        return _collectives.reduced(reduce_op, values, (options and options.bytes_per_pack) or self._bytes_per_pack)

    def _gather(self, values: Any, axis: int) -> Any:
        dense = StrategyExtended._gather(self, values, axis)
        return nest.map_structure(lambda x: _collectives.gathered(x, axis), dense)

    def _values_from(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        return value_fn(ValueContext(self._job.rank, self._job.size))

    def _distribute(self, dataset: Any) -> Any:
        from thalweg.distribute._worker_inputs import sharded

        return sharded(dataset, self._job.rank, self._job.size)

    def _dataset_from(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        from thalweg.distribute._worker_inputs import InStepDataset

        if options and options.experimental_replication_mode is InputReplicationMode.PER_REPLICA:
            raise UnimplementedError(None, None, "Thalweg doesn't support InputReplicationMode.PER_REPLICA.")
        return InStepDataset(dataset_fn(InputContext(self._job.size, self._job.rank, self._job.size)))
