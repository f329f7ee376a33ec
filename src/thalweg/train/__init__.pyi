# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import experimental as experimental
from ._averages import ExponentialMovingAverage as ExponentialMovingAverage
from ._checkpoint import Checkpoint as Checkpoint
from ._cluster import ClusterDef as ClusterDef, ClusterSpec as ClusterSpec, JobDef as JobDef, ServerDef as ServerDef
from ._coordinator import Coordinator as Coordinator
from ._manager import CheckpointManager as CheckpointManager
from ._messages import (
    BytesList as BytesList,
    Example as Example,
    Feature as Feature,
    FeatureList as FeatureList,
    FeatureLists as FeatureLists,
    Features as Features,
    FloatList as FloatList,
    Int64List as Int64List,
    SequenceExample as SequenceExample,
)
from ._options import CheckpointOptions as CheckpointOptions
from ._readers import (
    list_variables as list_variables,
    load_checkpoint as load_checkpoint,
    load_variable as load_variable,
)
from ._state import (
    checkpoints_iterator as checkpoints_iterator,
    get_checkpoint_state as get_checkpoint_state,
    latest_checkpoint as latest_checkpoint,
)
from ._views import CheckpointView as CheckpointView, TrackableView as TrackableView
