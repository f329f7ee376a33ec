"""Sessions, which run parts of a graph and keep its variables' values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from thalweg._engine.base import errors, nest
from thalweg._engine.base.lru import Lru
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.sparse_tensor import SparseTensor, parts_of
from thalweg._engine.core.tensor import Operand
from thalweg._engine.functional.feeding import fed_array
from thalweg._engine.functional.session_state import SessionState
from thalweg.compat.v1._arguments import refuse
from thalweg.compat.v1._config import ConfigProto, DeviceAttributes, local_devices
from thalweg.compat.v1._graphs import get_default_graph
from thalweg.compat.v1._plans import Plan, find

_PLANS_KEPT = 256


def get_default_session() -> Session | None:
    """The session that `Tensor.eval` and `Operation.run` use in this thread."""
    return context.sessions[-1] if context.sessions else None


def _flat_feeds(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(key, SparseTensor):
        yield from _flat_feeds(parts_of(key), parts_of(value) if isinstance(value, SparseTensor) else value)
    elif hasattr(key, "nested_row_splits"):
        if not hasattr(value, "nested_row_splits"):
            raise TypeError(f"A RaggedTensor must be fed a RaggedTensorValue, not a {type(value).__name__}.")
        yield from _flat_feeds(*[(x.flat_values, x.nested_row_splits) for x in (key, value)])
    elif not isinstance(key, tuple):
        yield key, value
    elif not isinstance(value, list | tuple) or len(value) != len(key):
        raise ValueError(f"The feed key {key!r} needs a list or tuple of {len(key)} values.")
    else:
        for pair in zip(key, value):
            yield from _flat_feeds(*pair)


class Session:
    """Runs a graph. Each session has its own values for the graph's variables, and its own random streams."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a tf.Graph, not {graph!r}.")
        if not isinstance(config, ConfigProto | None):
            raise TypeError(f"config must be a tf.compat.v1.ConfigProto, not {config!r}.")
        refuse(target=target or None)
        if config is not None:
            refuse(operation_timeout_in_ms=config.operation_timeout_in_ms or None, cluster_def=config.cluster_def)
        self._graph = graph or get_default_graph()
        self._state: SessionState | None = SessionState()
        self._plans: Lru[Plan] = Lru(_PLANS_KEPT)
        self._scopes = ExitStack()

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def graph_def(self) -> Any:
        return self._graph.as_graph_def()

    def list_devices(self) -> list[DeviceAttributes]:
        """The logical devices, under their full names."""
        return local_devices("/job:localhost/replica:0/task:0")

    def _open_state(self) -> SessionState:
        if self._state is None:
            raise RuntimeError("This session is closed.")
        return self._state

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        """Runs just the ops that the fetches need, and returns NumPy values in the same structure.

        A fetch is a tensor, a variable, an operation (whose result is None) or a name. A variable gives its value after
        the run. `feed_dict` replaces the values of tensors, each given as itself or by name.
        """
        if options is not None or run_metadata is not None:
            refuse(options=options, run_metadata=run_metadata)
        leaves, structure = ([fetches], None) if isinstance(fetches, Operand) else nest.split(fetches)
        feeds = feed_dict or {}
        if not all(isinstance(key, (Operand, str)) for key in feeds):
            feeds = dict(pair for item in feeds.items() for pair in _flat_feeds(*item))
        results = self._run(leaves, tuple(feeds), feeds.values())
        return results[0] if structure is None else nest.join(structure, results)

    def _plan(self, fetches: Sequence[Any], feeds: Sequence[Any]) -> Plan:
        state = self._open_state()
        if fetches and not self._graph.version:
            raise RuntimeError(
                "The session's graph is empty. Call tf.compat.v1.disable_eager_execution() before making ops, "
                "or make them inside `with session.graph.as_default()`."
            )
        return Plan(self._graph, state, fetches, feeds)

    def _run(self, fetches: Sequence[Any], feeds: Sequence[Any], values: Any) -> list[Any]:
        key = (*fetches, None, *feeds)
        graph, tapes = context.graph, context.tapes
        context.set(None, ())  # as `entered(None)` does, in a third of the time
        try:
            try:
                plan = self._plans.get(key)
            except TypeError:  # something can't be hashed, so it is no fetch, and the plan will say so
                plan = None
            if plan is None:
                plan = self._plan(fetches, feeds)
                self._plans.put(key, plan)
            return plan.run(values)
        except errors.FailedPreconditionError:
            self._plans.clear()  # programs made before their variables had values would check them for ever
            raise
        finally:
            context.set(graph, tapes)

    def make_callable(self, fetches: Any, feed_list: Any = None, accept_options: bool = False) -> Callable[..., Any]:
        """A function that runs the fetches, given one value for each tensor in `feed_list`."""
        refuse(accept_options=accept_options or None)
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError(f"feed_list must be a list or tuple, not {feed_list!r}.")
        (leaves, structure), feeds = nest.split(fetches), tuple(feed_list or ())
        keys = nest.flatten(feeds, expand_composites=True)
        self._plans.put((*leaves, None, *keys), self._plan(leaves, keys))

        def call(*values: Any) -> Any:
            if len(values) != len(feeds):
                raise TypeError(f"This callable takes {len(feeds)} values, but was given {len(values)}.")
            flat = values if len(keys) == len(feeds) else [value for _, value in _flat_feeds(feeds, values)]
            return nest.join(structure, self._run(leaves, keys, flat))

        return call

    def load(self, variable: Any, value: Any) -> None:
        """Sets a variable's value, and adds no op to the graph."""
        storage = self._open_state().variable(find(self._graph, variable, "load").op)
        storage.write(fed_array(variable.snapshot, value))
        storage.ready.write(True)

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Makes this the session of `Tensor.eval` and `Operation.run`. It stays open afterwards."""
        context.sessions += (self,)
        try:
            yield self
        finally:  # interactive sessions may close in any order
            last = max(index for index, session in enumerate(context.sessions) if session is self)
            context.sessions = context.sessions[:last] + context.sessions[last + 1 :]

    def close(self) -> None:
        """Frees the variables and compiled code. Runs that are waiting for a queue raise CancelledError."""
        if self._state is not None:
            self._state.close()
        self._state = None
        self._plans.clear()

    def __enter__(self) -> Self:
        self._scopes.enter_context(self._graph.as_default())
        return self._scopes.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._scopes.close()
        self.close()


class InteractiveSession(Session):
    """A session that is the default one until it is closed, as is its graph if one is given."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        super().__init__(target, graph, config)
        if graph is not None:
            self._scopes.enter_context(graph.as_default())
        self._scopes.enter_context(self.as_default())

    def close(self) -> None:
        """Frees the variables and compiled code, and stops being the default."""
        self._scopes.close()
        super().close()
