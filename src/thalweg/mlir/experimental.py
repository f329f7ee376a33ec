"""`tf.mlir.experimental`."""

from thalweg._engine.base import errors as _errors
from thalweg._engine.tracing import compiler_ir as _compiler_ir, concrete as _concrete

__all__ = ["convert_function"]


def convert_function(
    concrete_function: _concrete.ConcreteFunction,
    pass_pipeline: str = "tf-standard-pipeline",
    show_debug_info: bool = False,
) -> str:
    """A concrete function of fixed shapes, as a StableHLO module.

    Args:
        concrete_function: the module's `main` takes its tensors and then its `variables`, and returns its results and
            then the variables that it assigns.
        pass_pipeline: only the default. Thalweg runs no MLIR passes.
        show_debug_info: whether each op says which raw op and line it came from.
    """
    if not isinstance(concrete_function, _concrete.ConcreteFunction):
        raise TypeError(f"convert_function needs the result of get_concrete_function, not {concrete_function!r}.")
    if pass_pipeline != "tf-standard-pipeline":
        raise _errors.UnimplementedError(None, None, f"Thalweg can't run the MLIR pass_pipeline {pass_pipeline!r}.")
    graph = concrete_function.graph
    return _compiler_ir.stablehlo_text(graph, [x.shape for x in graph.inputs], show_debug_info)
