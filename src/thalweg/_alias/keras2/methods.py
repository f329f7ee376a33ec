"""Private methods that Keras 2 expects of our classes. `paths.ADDITIONS` gives them out.

Every program under the alias imports this, so it imports nothing that `import thalweg` doesn't.
"""

from types import SimpleNamespace
from typing import Any

import thalweg as tf


class _UntrackedDict(dict[Any, Any]):
    """Checkpoints don't look into subclasses of dict."""


def no_dependency(self: Any, value: dict[Any, Any]) -> dict[Any, Any]:
    """An equal dict that is not tracked."""
    return _UntrackedDict(value)


def add_variable(self: Any, name: str, getter: Any, overwrite: bool = False, **options: Any) -> Any:
    """Tracks the variable that `getter` makes. That happens outside the scratch graph in which a layer is built."""
    with tf.init_scope():
        return self._track_trackable(getter(name=name, **options), name, overwrite)


def no_context(self: Any) -> None:
    """A graph's TensorFlow 1 loop or XLA cluster. Ours are never in one."""


def ready(self: Any) -> None:
    """A trackable object needs no setting up."""


def with_ranks_only(self: Any) -> Any:
    """The spec with unknown sizes."""
    shape = None if self.shape.rank is None else [None] * self.shape.rank
    if isinstance(self, tf.RaggedTensorSpec):
        return tf.RaggedTensorSpec(shape, self.dtype, self.ragged_rank, self.row_splits_dtype)
    return type(self)(shape, self.dtype)


def unnamed(self: Any) -> Any:
    """The spec with no name."""
    return tf.TensorSpec(self.shape, self.dtype) if isinstance(self, tf.TensorSpec) else self


IS_CHIEF = True
COORDINATED = False  # whether a strategy needs a cluster's coordinator
type_spec = property(lambda self: tf.type_spec_from_value(self))
setattr_tracking = property(
    lambda self: self._self_setattr_tracking, lambda self, value: setattr(self, "_self_setattr_tracking", value)
)
# How a restore makes a legacy optimiser's slots. Other objects have no `add_slot`, and so lack this too.
slot_maker = property(lambda self: self.add_slot)
shared_name = property(lambda self: self.name.rpartition(":")[0])
dependency_names = property(lambda self: self._self_dependencies or {})
outer_graph = property(lambda self: self.enclosing or tf.Graph())  # Keras climbs until it finds a plain Graph
handle_name = property(lambda self: self._name, lambda self, name: setattr(self, "_name", name))
function_spec = property(lambda self: SimpleNamespace(arg_names=list(self.__signature__.parameters)))
