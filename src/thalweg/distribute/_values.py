"""The plain values that strategies take and give."""

import dataclasses
import enum
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple


class ReduceOp(enum.Enum):
    """How the replicas' values are combined. A name, in either case, serves as well."""

    SUM = "SUM"
    MEAN = "MEAN"

    @classmethod
    def _missing_(cls, value: object) -> "ReduceOp | None":
        return cls.__members__.get(value.upper()) if isinstance(value, str) else None


class DistributedValues:
    """The base class of values with a part for each replica. A strategy with one replica uses plain values instead."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = tuple(values)

    @property
    def values(self) -> tuple[Any, ...]:
        """The parts, in the order of the replicas."""
        return self._values

    def __repr__(self) -> str:
        parts = ",\n".join(f"  {number}: {part!r}" for number, part in enumerate(self._values))
        return f"{type(self).__name__}:{{\n{parts}\n}}"


class CrossDeviceOps:
    """A way to move values between devices. Replicas here share memory, so no choice changes anything."""


@dataclasses.dataclass
class ReductionToOneDevice(CrossDeviceOps):
    """Adds the replicas' values on one device."""

    reduce_to_device: Any = None


@dataclasses.dataclass
class NcclAllReduce(CrossDeviceOps):
    """On GPUs, adds the replicas' values with NCCL."""

    num_packs: int = 1


@dataclasses.dataclass
class HierarchicalCopyAllReduce(CrossDeviceOps):
    """On GPUs, adds the replicas' values along a tree."""

    num_packs: int = 1


class CommunicationImplementation(enum.Enum):
    """A hint at how to sum across workers. MPI chooses its own way."""

    AUTO = "AUTO"
    RING = "RING"
    NCCL = "NCCL"


@dataclasses.dataclass
class CommunicationOptions:
    """How workers exchange values.

    Attributes:
        bytes_per_pack: the size at which a pack of tensors is summed without waiting for the rest. Zero is the default.
        timeout_seconds: given to the strategy, how long a worker waits for the others.
        implementation: a hint that has no effect.
    """

    bytes_per_pack: int = 0
    timeout_seconds: float | None = None
    implementation: CommunicationImplementation = CommunicationImplementation.AUTO

    def __post_init__(self) -> None:
        if operator.index(self.bytes_per_pack) < 0:
            raise ValueError(f"bytes_per_pack can't be negative, but is {self.bytes_per_pack}.")


class InputReplicationMode(enum.Enum):
    """Whether a function that makes a dataset is called for each worker, or for each replica."""

    PER_WORKER = "PER_WORKER"
    PER_REPLICA = "PER_REPLICA"


class InputOptions(NamedTuple):
    """Where a distributed dataset is read and buffered. On the CPU, only the mode could change anything."""

    experimental_fetch_to_device: bool | None = None
    experimental_replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER
    experimental_place_dataset_on_device: bool = False
    experimental_per_replica_buffer_size: int = 1


class RunOptions(NamedTuple):
    """Options of `Strategy.run`, all of which are for TPUs."""

    experimental_enable_dynamic_batch_size: bool = True
    experimental_bucketizing_dynamic_shape: bool = False
    experimental_xla_options: Any = None


@dataclasses.dataclass(frozen=True)
class InputContext:
    """Tells a function that makes a dataset which share of the input is its own."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """One replica's share of a batch, which must divide evenly."""
        size, left_over = divmod(global_batch_size, self.num_replicas_in_sync)
        if left_over:
            raise ValueError(f"{self.num_replicas_in_sync} replicas can't share a batch of {global_batch_size} evenly.")
        return size


@dataclasses.dataclass(frozen=True)
class ValueContext:
    """Tells a function that makes a value which replica the value is for."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1
