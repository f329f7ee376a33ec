from . import cluster_resolver as cluster_resolver, experimental as experimental
from ._current import (
    get_replica_context as get_replica_context,
    get_strategy as get_strategy,
    has_strategy as has_strategy,
    in_cross_replica_context as in_cross_replica_context,
)
from ._extended import StrategyExtended as StrategyExtended
from ._inputs import DistributedDataset as DistributedDataset, DistributedIterator as DistributedIterator
from ._mirrored import MirroredStrategy as MirroredStrategy
from ._multi_worker import MultiWorkerMirroredStrategy as MultiWorkerMirroredStrategy
from ._one_device import OneDeviceStrategy as OneDeviceStrategy
from ._replicas import ReplicaContext as ReplicaContext
from ._strategy import Strategy as Strategy, experimental_set_strategy as experimental_set_strategy
from ._unsupported import TPUStrategy as TPUStrategy
from ._values import (
    CrossDeviceOps as CrossDeviceOps,
    DistributedValues as DistributedValues,
    HierarchicalCopyAllReduce as HierarchicalCopyAllReduce,
    InputContext as InputContext,
    InputOptions as InputOptions,
    InputReplicationMode as InputReplicationMode,
    NcclAllReduce as NcclAllReduce,
    ReduceOp as ReduceOp,
    ReductionToOneDevice as ReductionToOneDevice,
    RunOptions as RunOptions,
)
