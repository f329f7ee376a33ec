"""Views of the graph of objects in a program, and of that in a checkpoint."""

import collections
from typing import Any

from thalweg._engine.checkpoints.restoring import read_nodes
from thalweg._engine.core.object_graph import children_of
from thalweg._engine.core.trackable import CHECKPOINT, as_trackable, identity
from thalweg._engine.formats import bundle, files


class TrackableView:
    """The objects that can be reached from a root."""

    def __init__(self, root: Any) -> None:
        self._root = root

    @property
    def root(self) -> Any:
        return self._root

    @classmethod
    def children(cls, obj: Any, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        """An object's dependencies, by name."""
        return children_of(as_trackable(obj), save_type, **kwargs)

    def descendants(self) -> list[Any]:
        """The root and all that it depends on, breadth first."""
        found, seen = [self._root], {identity(self._root)}
        for node in found:
            for child in self.children(node).values():
                if identity(child) not in seen:
                    seen.add(identity(child))
                    found.append(child)
        return found


class CheckpointView:
    """The objects in a checkpoint, by number. The root is 0."""

    def __init__(self, save_path: files.Name) -> None:
        self._nodes = read_nodes(bundle.held_reader(save_path))

    def children(self, node_id: int) -> dict[str, int]:
        """An object's dependencies, by name."""
        return {child.local_name: child.node_id for child in self._nodes[node_id].children}

    def descendants(self) -> list[int]:
        """The root and all that it depends on, breadth first."""
        found, seen = [0], {0}
        for number in found:
            new = [child for child in dict.fromkeys(self.children(number).values()) if child not in seen]
            seen.update(new)
            found += new
        return found

    def match(self, obj: Any) -> dict[int, Any]:
        """The objects that a restore into `obj` would pair with the checkpoint's."""
        if as_trackable(obj) is None:
            raise ValueError(f"Expected a trackable object such as a tf.Module, but got a {type(obj).__name__}.")
        matched, waiting = {0: obj}, collections.deque([0])
        while waiting:
            present = TrackableView.children(matched[number := waiting.popleft()])
            for name, child in self.children(number).items():
                if name in present and child not in matched:
                    matched[child] = present[name]
                    waiting.append(child)
        return matched

    def diff(self, obj: Any) -> tuple[dict[int, Any], list[int], list[Any]]:
        """`match`, then what is only in the checkpoint, and then what is only in `obj`."""
        matched = self.match(obj)
        paired = set(map(identity, matched.values()))
        only_stored = [number for number in self.descendants() if number not in matched]
        return matched, only_stored, [x for x in TrackableView(obj).descendants() if identity(x) not in paired]
