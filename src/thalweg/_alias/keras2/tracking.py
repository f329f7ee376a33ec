"""How Keras 2's layers track their attributes, and find the layers and variables in containers."""

from typing import Any, NamedTuple

from thalweg._engine.base import nest
from thalweg._engine.core.object_graph import ObjectGraph
from thalweg._engine.core.trackable import CHECKPOINT, Trackable, TrackableDataStructure, as_trackable, unwrapped
from thalweg._engine.core.variable import Variable


class NoDependency:
    """Wraps a value that a layer should keep as an attribute, but not track."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Contents(TrackableDataStructure):
    """Stands for a container attribute among a layer's sublayers, and gives what that holds at the moment.

    TensorFlow replaces the container by a wrapper that does this. Here the attribute stays a plain list or dict.
    """

    __class__ = property(type)
    __getattr__ = object.__getattribute__
    __reduce_ex__ = object.__reduce_ex__  # type: ignore[assignment]

    def __init__(self, owner: Trackable, name: str) -> None:
        self._owner, self.name = owner, name

    @property
    def _values(self) -> list[Any]:
        container = unwrapped(vars(self._owner).get(self.name))
        return nest.flatten(container) if nest.is_nested(container) else []

    def _gathered(self, attribute: str, trainable: bool) -> list[Any]:
        values = [x for x in self._values if isinstance(x, Trackable)]
        loose = [x for x in values if isinstance(x, Variable) and x.trainable == trainable]
        return [variable for x in values for variable in getattr(x, attribute, ())] + loose

    @property
    def trainable_variables(self) -> list[Any]:
        return self._gathered("trainable_variables", True)

    @property
    def non_trainable_variables(self) -> list[Any]:
        return self._gathered("non_trainable_variables", False)

    @property
    def variables(self) -> list[Any]:
        return self.trainable_variables + self.non_trainable_variables


def sticky_attribute_assignment(trackable: Any, name: str, value: Any) -> Any:
    """Tracks a value that a layer is about to set as an attribute, and returns what to set."""
    untracked = isinstance(value, NoDependency)
    view = None if untracked else as_trackable(value)
    if sublayers := vars(trackable).get("_self_tracked_trackables"):
        sublayers[:] = [x for x in sublayers if type(x) is not _Contents or x.name != name]
    if view is None:
        trackable._delete_tracking(name)
        return value.value if untracked else value
    if isinstance(view, TrackableDataStructure) and getattr(trackable, "_auto_track_sub_layers", True):
        vars(trackable).setdefault("_self_tracked_trackables", []).append(_Contents(trackable, name))
    trackable._track_trackable(value, name, overwrite=True)
    return trackable._self_dependencies[name]  # which is a view if a restore waits for the container's items


class DelegatingTrackableMixin(Trackable):
    """An object that checkpoints can't tell from the one that it wraps."""

    def __init__(self, trackable_obj: Trackable) -> None:
        vars(self)["_trackable"] = trackable_obj

    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        self._trackable._track_trackable(trackable, name, overwrite)  # type: ignore[attr-defined]
        self._handle_deferred_dependencies(name, trackable)
        return trackable

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return self._trackable._trackable_children(save_type, **kwargs)  # type: ignore[attr-defined]


class _Step(NamedTuple):
    name: str
    ref: Any


class _ByIdentity(dict[int, Any]):
    def __getitem__(self, node: Any) -> Any:
        return self.get(id(node), ())


class ObjectGraphView:
    """All that an object tracks."""

    def __init__(self, root: Trackable) -> None:
        self._root = root

    def breadth_first_traversal(self) -> tuple[list[Any], _ByIdentity]:
        """The objects, and the steps that lead to each."""
        return nodes_and_paths(ObjectGraph(self._root))


def nodes_and_paths(graph: ObjectGraph) -> tuple[list[Any], _ByIdentity]:
    """A graph's objects, and the steps that lead to each. Slots, which are no object's children, have none."""
    paths = _ByIdentity({id(graph.nodes[0]): ()})
    for parent, children in zip(graph.nodes, graph.children):
        for name, number in children.items():
            paths.setdefault(id(child := graph.nodes[number]), (*paths[parent], _Step(name, child)))
    return graph.nodes, paths
