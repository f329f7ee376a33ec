"""The types of functions, of their arguments, and of what converts to a tensor."""

import abc
from typing import Any, Protocol, runtime_checkable

import numpy as np

from thalweg._engine.base.trace_type import TraceType as TraceType
from thalweg._engine.core.tensor import Operand
from thalweg._engine.tracing import concrete
from thalweg._engine.tracing.function import Function, Method
from thalweg._listing import listing
from thalweg.types import _distributed

__dir__ = listing(__name__)

distributed = _distributed


TensorLike = Operand | int | float | bool | str | bytes | complex | tuple | list | np.ndarray | np.generic


@runtime_checkable
class SupportsTracingProtocol(Protocol):
    """A class that decides for itself when its instances make `tf.function` trace again."""

    def __tf_tracing_type__(self, context: Any) -> TraceType:
        """The instance's type."""


class Callable(abc.ABC):
    """A function that runs as a graph."""

    @abc.abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs the graph."""


class ConcreteFunction(Callable):
    """One graph: a trace of a `tf.function`, or a signature of a loaded model."""


class PolymorphicFunction(Callable):
    """What `tf.function` returns, and what loading it gives: a graph for each kind of arguments."""

    @abc.abstractmethod
    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which specs may stand for tensors."""


GenericFunction = PolymorphicFunction
ConcreteFunction.register(concrete.ConcreteFunction)
PolymorphicFunction.register(Function)
PolymorphicFunction.register(Method)
