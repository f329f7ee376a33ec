"""Graph mode: the default graph, its collections and name scopes, and placeholders."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from thalweg._engine.base.shapes import Dimension as Dimension, TensorShape
from thalweg._engine.core import context as contexts, raw
from thalweg._engine.core.context import context, set_base_graph
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.tensor import Tensor

_global_graph = Graph()


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    GLOBAL_STEP = "global_step"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    LOSSES = "losses"
    REGULARIZATION_LOSSES = "regularization_losses"
    UPDATE_OPS = "update_ops"
    TRAIN_OP = "train_op"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    QUEUE_RUNNERS = "queue_runners"
    SUMMARIES = "summaries"
    SAVERS = "savers"
    SAVEABLE_OBJECTS = "saveable_objects"


def disable_eager_execution() -> None:
    """From now on, ops are added to the default graph, and run only in a Session."""
    if context.graph is None:
        set_base_graph(_global_graph)


def enable_eager_execution() -> None:
    """From now on, ops run at once, as they do by default."""
    if context.graph not in (None, _global_graph):
        raise ValueError("Eager execution can't be enabled inside a function or a `with graph.as_default()` block.")
    set_base_graph(None)


def disable_v2_behavior() -> None:
    """The same as `disable_eager_execution`. Variables, shapes and control flow stay those of TensorFlow 2."""
    disable_eager_execution()


def enable_v2_behavior() -> None:
    """The same as `enable_eager_execution`."""
    enable_eager_execution()


def executing_eagerly_outside_functions() -> bool:
    """Whether ops would run at once if no function were being traced."""
    return context.graph is None or context.graph.outermost.building_function


def get_default_graph() -> Graph:
    """The graph that ops are being added to, or else the global one."""
    return context.graph or _global_graph


def reset_default_graph() -> None:
    """Replaces the global graph by an empty one."""
    global _global_graph
    if context.graph not in (None, _global_graph):
        raise AssertionError("The default graph can't be reset inside a function or a `with graph.as_default()` block.")
    _global_graph = Graph()
    if context.graph is not None:
        set_base_graph(_global_graph)


def home_graph() -> Graph:
    """The graph that holds collections and variable scopes, which branches and loop bodies share with it."""
    return get_default_graph().outermost


def add_to_collection(name: Any, value: Any) -> None:
    """Appends a value to a collection of the default graph."""
    home_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    """Appends a value to several collections of the default graph."""
    home_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """A copy of a collection. With `scope`, only the items whose names start with that regular expression."""
    return home_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """A collection itself, which may be changed."""
    return home_graph().get_collection_ref(key)


@contextmanager
def name_scope(name: str | None, default_name: str | None = None, values: Any = None) -> Iterator[str]:
    """Puts `name/`, or else `default_name/`, before the names made inside. With neither, returns to the top level."""
    with contexts.name_scope((default_name if name is None else name) or "") as scope:
        yield scope


def container(container_name: str) -> AbstractContextManager[str]:
    """The default graph's `container`."""
    return get_default_graph().container(container_name)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor that each `Session.run` which needs it must feed."""
    if context.graph is None:
        raise RuntimeError(
            "A placeholder can't be made while ops run eagerly. Call tf.compat.v1.disable_eager_execution() first, "
            "or make it inside `with tf.Graph().as_default()`."
        )
    return raw.Placeholder(dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A tensor that may be fed, and is `input` if it isn't."""
    return raw.PlaceholderWithDefault(input, shape=TensorShape(shape), name=name)
