"""What `Checkpoint.restore` returns: a way to ask how much was matched, and to run the restore in a Session."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from thalweg._engine.checkpoints.restoring import ByObject, Restore, listed
from thalweg._engine.checkpoints.values import has_values, undone_on_failure
from thalweg._engine.core.context import context, session_for
from thalweg._engine.core.object_graph import ObjectGraph
from thalweg._engine.core.trackable import ANYWHERE, catch_up


def builds_graph() -> bool:
    """Whether ops run only in a Session."""
    return context.graph is not None and not context.graph.outermost.building_function


def run_or_undo(session: Any, operations: Sequence[Any], feeds: dict[Any, Any]) -> None:
    """Runs ops that restore variables. If one fails, all of the session's variables are left as they were."""
    run = session.make_callable(list(operations), list(feeds))
    with undone_on_failure(session._open_state().storages()):
        run(*feeds.values())


class Status:
    """The state of a restore, which goes on as objects are attached. The assertions return it, so that they chain."""

    def __init__(self, restore: Restore | None, graph: Callable[[], ObjectGraph], optional: Any = None) -> None:
        self._restore, self._graph, self._optional = restore, graph, optional

    def _begun(self) -> Restore:
        if self._restore is None:
            raise AssertionError("Nothing was restored, because the path was None. Perhaps there is no checkpoint yet.")
        return self._restore

    def _unmatched(self) -> dict[str, Any]:
        graph, matched = self._graph(), self._restore.matched if self._restore else {}
        for node in (*graph.nodes, ANYWHERE):
            catch_up(node)
        return {path: x for path, x in zip(graph.paths, graph.nodes) if has_values(x) and id(x) not in matched}

    def assert_existing_objects_matched(self) -> Self:
        """Raises AssertionError unless every object that has a value now was found in the checkpoint."""
        restore = self._begun()
        optional = None if isinstance(restore, ByObject) else self._optional
        if paths := [path for path, node in self._unmatched().items() if node is not optional]:
            raise AssertionError(f"The checkpoint {restore.reader.prefix} has no values for {listed(paths)}.")
        return self

    def assert_consumed(self) -> Self:
        """`assert_existing_objects_matched`, and also that every value in a checkpoint of objects has been used."""
        restore = self.assert_existing_objects_matched()._begun()
        if isinstance(restore, ByObject) and (keys := restore.leftovers.keys):
            raise AssertionError(f"No object has matched these values in {restore.reader.prefix}: {listed(keys)}.")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raises AssertionError unless something other than the root was matched."""
        if not isinstance(restore := self._begun(), ByObject):
            return self.assert_consumed()
        if restore.bound.keys() <= {0}:
            raise AssertionError(f"Nothing but the root matches the checkpoint {restore.reader.prefix}.")
        return self

    def expect_partial(self) -> Self:
        """Turns off the warning about values that are never used."""
        if isinstance(self._restore, ByObject):
            self._restore.leftovers.expected = True
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        """In a graph, restores the objects that have been matched so far. Eagerly, that has happened already."""
        operations = [operation for operation in self._begun().operations if operation is not None]
        if builds_graph():
            run_or_undo(session_for("the restore", session), operations, {})

    def initialize_or_restore(self, session: Any = None) -> None:
        """In a graph, restores what has been matched, and initialises all other variables."""
        if builds_graph():
            if self._restore is not None:
                self.run_restore_ops(session)
            initialisers = [getattr(node, "initializer", None) for node in self._unmatched().values()]
            session_for("the initialisers", session).run([x for x in initialisers if x is not None])
