"""TestCase: a fresh state for each test, sessions, threads, files, and assertions about errors and messages."""

from __future__ import annotations

import functools
import os
import random
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from google.protobuf import text_format

import thalweg as tf
from thalweg import errors, version
from thalweg._engine.core.devices import merge, name_of
from thalweg.test._arrays import ArrayAssertions
from thalweg.test._containers import ContainerAssertions
from thalweg.test._evaluation import evaluate
from thalweg.test._files import TemporaryFile, TemporaryFolder
from thalweg.test._messages import differences

SEED = 87654321  # TensorFlow's, so that tests see the random numbers that they were written with


class _CheckedThread(threading.Thread):
    """A thread whose exception fails the test when it is joined."""

    joined = False
    _error: Exception | None = None

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            self._error = error

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        self.joined = not self.is_alive()
        if self._error is not None:
            raise AssertionError(f"A checked thread raised {self._error!r}.") from self._error


class TestCase(ArrayAssertions, ContainerAssertions):
    """A `unittest.TestCase` that understands tensors. Each test starts with fixed seeds and an empty default graph."""

    _folder: TemporaryFolder | None = None
    _shared_session: tuple[Any, Any, Any] | None = None  # with the graph and config that it was made for

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)

    def setUp(self) -> None:
        super().setUp()
        if tf.compat.v1.get_default_session() is None:
            tf.compat.v1.reset_default_graph()
        for seed in (random.seed, np.random.seed, tf.random.set_seed):
            seed(SEED)

    def enter_context(self, manager: AbstractContextManager[Any]) -> Any:
        """Enters a context manager, and leaves it when the test ends."""
        return self.enterContext(manager)

    def _own_folder(self) -> TemporaryFolder:
        if self._folder is None:
            self._folder = TemporaryFolder(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self.addCleanup(delattr, self, "_folder")
        return self._folder

    def get_temp_dir(self) -> str:
        """The path of this test's own folder, which is removed when the test ends."""
        return self._own_folder().full_path

    def create_tempdir(self, name: str | None = None) -> TemporaryFolder:
        """A new, empty folder for this test."""
        return self._own_folder().mkdir().mkdir(name)

    def create_tempfile(
        self,
        file_path: str | None = None,
        content: str | bytes | None = None,
        mode: str = "w",
        encoding: str = "utf8",
        errors: str = "strict",
    ) -> TemporaryFile:
        """A file for this test, with this content."""
        return self._own_folder().create_file(file_path, content, mode, encoding, errors)

    @contextmanager
    def captureWritesToStream(self, stream: IO[Any]) -> Iterator[TemporaryFile]:
        """Sends what is written to the stream's file descriptor to a file, whose text `contents()` gives."""
        captured = self.create_tempfile()
        stream.flush()
        with captured.open_bytes("ab") as file, open(os.dup(stream.fileno()), "wb") as original:
            os.dup2(file.fileno(), stream.fileno())
            try:
                yield captured
            finally:
                stream.flush()
                os.dup2(original.fileno(), stream.fileno())

    def checkedThread(self, target: Callable[..., Any], args: Any = None, kwargs: Any = None) -> threading.Thread:
        """A thread that the test must start and join. An exception in it fails the test."""
        thread = _CheckedThread(target=target, args=args or (), kwargs=kwargs)
        self.addCleanup(lambda: self.assertTrue(thread.joined, "A checked thread was never joined."))
        return thread

    def evaluate(self, tensors: Any) -> Any:
        """The nest with NumPy values for its tensors. A graph runs in the default session, or else the cached one."""
        if tf.executing_eagerly():
            return evaluate(tensors)
        return evaluate(tensors, tf.compat.v1.get_default_session() or self._session_for(None, None))

    def _session_for(self, graph: Any, config: Any) -> Any:
        graph = graph or tf.compat.v1.get_default_graph()
        if self._shared_session is None or self._shared_session[1] is not graph:
            self._shared_session = tf.compat.v1.Session(graph=graph, config=config), graph, config
            self.addCleanup(self._shared_session[0].close)
        elif config is not None and config != self._shared_session[2]:
            raise ValueError("The cached session was made with another config. Use self.session() for this one.")
        return self._shared_session[0]

    def _as_default(self, make: Callable[[], Any], graph: Any, force_gpu: bool) -> AbstractContextManager[Any]:
        if force_gpu:
            raise errors.InvalidArgumentError(None, None, "force_gpu is set, but there is no GPU.")
        if tf.executing_eagerly() and graph is None:
            return nullcontext(SimpleNamespace(run=self.evaluate))

        @contextmanager
        def using(session: Any) -> Iterator[Any]:
            with session.graph.as_default(), session.as_default():
                yield session

        return using(make())

    @contextmanager
    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> Iterator[Any]:
        """A new default session, closed afterwards. Eagerly, with no graph, it is something whose `run` evaluates."""
        with ExitStack() as stack:

            def make() -> Any:
                return stack.enter_context(tf.compat.v1.Session(graph=graph, config=config))

            yield stack.enter_context(self._as_default(make, graph, force_gpu))

    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> AbstractContextManager[Any]:
        """Like `session`, but it stays open, and later calls for the same graph give it again."""
        return self._as_default(lambda: self._session_for(graph, config), graph, force_gpu)

    @property
    def test_session(self) -> Callable[..., AbstractContextManager[Any]]:
        """The old name of `cached_session`. As a property, it is not taken for a test."""
        return self.cached_session

    @contextmanager
    def assertRaisesWithPredicateMatch(self, exception_type: Any, expected_err_re_or_predicate: Any) -> Iterator[None]:
        """The block raises this exception, which passes the function or whose message matches the expression."""
        try:
            yield
        except Exception as error:
            wanted = expected_err_re_or_predicate
            if not isinstance(error, exception_type):
                raise self.failureException(f"Expected {exception_type}, but got {error!r}.") from error
            if not (wanted(error) if callable(wanted) else re.search(wanted, str(error))):
                raise self.failureException(f"{error!r} doesn't match {wanted!r}.") from error
        else:
            self.fail(f"Expected {exception_type}, but nothing was raised.")

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> AbstractContextManager[None]:
        """`assertRaisesWithPredicateMatch` for any of `tf.errors`."""
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)

    def assertRaisesIncompatibleShapesError(
        self, exception_type: Any = errors.InvalidArgumentError
    ) -> AbstractContextManager[None]:
        """The block fails because two shapes don't broadcast."""
        return self.assertRaisesWithPredicateMatch(exception_type, "broadcast")

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        """Two device names or specs differ at most in spelling."""
        first, second = (merge("", name_of(device) or "") for device in (device1, device2))
        self.assertEqual(first, second, msg)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Any, validate_message: Any, msg: Any = None, relative_tolerance: Any = None
    ) -> None:
        """Two protobuf messages are equal. The first may be given as text."""
        expected = expected_message_maybe_ascii
        if isinstance(expected, str | bytes):
            expected = text_format.Merge(expected, type(validate_message)())
        self.assertIsInstance(expected, type(validate_message), msg)
        if found := list(differences(expected, validate_message, relative_tolerance or 0)):
            self._fail("The messages differ:\n  " + "\n  ".join(found), msg)

    def assertProtoEqualsVersion(
        self,
        expected: str,
        actual: Any,
        producer: int = version.GRAPH_DEF_VERSION,
        min_consumer: int = version.GRAPH_DEF_VERSION_MIN_CONSUMER,
        msg: Any = None,
    ) -> None:
        """`assertProtoEquals` for a GraphDef, whose text leaves out the versions."""
        self.assertProtoEquals(
            f"{expected} versions {{producer: {producer} min_consumer: {min_consumer}}}", actual, msg
        )


def disable_with_predicate(pred: Callable[[], bool], skip_message: str) -> Callable[[Any], Any]:
    """A decorator that skips a test method if `pred()` is true when its turn comes."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def guarded(self: TestCase, *args: Any, **kwargs: Any) -> Any:
            if pred():
                self.skipTest(skip_message)
            return method(self, *args, **kwargs)

        return guarded

    return decorate
