"""Keras 2's SavedModels. It stores its layers' configurations beside the graph, and rebuilds the layers from those."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import thalweg as tf
from thalweg._alias.keras2.tracking import nodes_and_paths
from thalweg._engine.core.trackable import TrackableFunction
from thalweg.saved_model import _files, _load, _load_options, _save, _structures


class Function(abc.ABC):  # noqa: B024
    """A test for what `tf.function` gives, and another way to call that."""

    def __new__(cls, python_function: Callable[..., Any], name: str, input_signature: Any = None) -> Any:
        def function(*args: Any) -> Any:
            return python_function(*args)

        function.__name__ = name
        return tf.function(function, input_signature)

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return issubclass(other, TrackableFunction) and hasattr(other, "get_concrete_function")


def save_and_return_nodes(obj: Any, export_dir: Any, signatures: Any = None, options: Any = None) -> Any:
    """Like `tf.saved_model.save`. Returns the objects in the order of their ids, and the paths to them."""
    return nodes_and_paths(_save.save_objects(obj, export_dir, signatures, options))


def parse_saved_model(export_dir: Any) -> Any:
    return _files.read_saved_model(_files.whole_export(export_dir), False)[1]


decode_proto = _structures.decode_structure


def load_partial(export_dir: Any, filters: Mapping[str, Any], options: Any = None) -> dict[str, Any]:
    """Loads a model into objects that exist. `filters` has paths, each with an object and its `setattr`, or None."""
    nodes = parse_saved_model(export_dir).meta_graphs[0].object_graph_def.nodes

    def node_id(path: str) -> int:
        number = 0
        for name in path.split(".")[1:]:
            number = {child.local_name: child.node_id for child in nodes[number].children}[name]
        return number

    given = {node_id(path): pair for path, pair in filters.items() if pair is not None}
    return {"root": _load.load_into(given, export_dir, None, _load_options.checked(options))}
