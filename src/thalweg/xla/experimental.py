"""`tf.xla.experimental`. New code should use `tf.function(jit_compile=True)`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation
from thalweg._engine.tracing.function import function
from thalweg._listing import listing

__dir__ = listing(__name__)


def compile(computation: Callable[..., Any], inputs: Sequence[Any] | None = None) -> Any:
    """Compiles and calls `computation(*inputs)`. Inside a graph, it is compiled with the rest of that graph.

    A lone result, or a flat sequence of them, comes back as a list without any operations. Other nests keep their form.
    """
    if not isinstance(inputs, Sequence | None):
        raise TypeError(f"The inputs must be a list of the computation's arguments, not {type(inputs).__name__}.")

    def run() -> Any:
        results = computation(*nest.map_structure(convert_to_tensor, list(inputs or ())))
        flat = results if isinstance(results, list | tuple) else [] if results is None else [results]
        if any(map(nest.is_nested, flat)):
            return nest.map_structure(convert_to_tensor, results)
        effects = [x for x in flat if isinstance(x, Operation)]
        with context.graph.control_dependencies(effects):
            return [raw.Identity(x) for x in flat if not isinstance(x, Operation)] or raw.NoOp()

    return function(run, jit_compile=True)() if context.graph is None else run()


def jit_scope(compile_ops: Any = True, separate_compiled_gradients: bool = False) -> AbstractContextManager[None]:
    """A hint about which ops of a graph to compile. It has no effect: all work that repays compiling is compiled."""
    if context.graph is None:
        raise RuntimeError("jit_scope applies to the ops of a graph. Use it inside a tf.function.")
    return nullcontext()
