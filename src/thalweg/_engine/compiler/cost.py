"""Decides whether work repays compiling. The answer depends only on the graph and its shapes."""

from collections.abc import Iterable

from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import control, reductions, views, winograd
from thalweg._engine.primitives.graph import CONSTANT, Kind, Node

# In elements: about what NumPy handles in the time of one call, and in 40 microseconds.
_CALL, _WORTHWHILE = 4096, 2**17
_BLAS_THREADS_FROM = 2**18  # multiply-adds from which NumPy's BLAS starts threads, which would fight ours
# Their operands have been laid out for native code, and NumPy would first have to undo that.
_ONLY_FOR_KERNELS = (winograd.CONVOLVE, winograd.FILTER_GRADIENT, reductions.PACKED_DOT, reductions.WORD_DOT)


def repays_compiling(nodes: Iterable[Node]) -> bool:
    """Whether NumPy would take long over these nodes."""
    elements: Size = 0
    for node in nodes:
        if node.primitive.kind is Kind.CONTROL:
            bodies = (graph.nodes for graph in node.params["graphs"])
            if node.primitive is not control.SWITCH or any(map(repays_compiling, bodies)):
                return True
        if node.primitive in _ONLY_FOR_KERNELS:
            return True
        if node.primitive in reductions.PRODUCTS:
            products = node.size * node.operands[0].shape[-1]
            elements += _CALL + products * _WORTHWHILE // _BLAS_THREADS_FROM
        elif node.primitive is reductions.REDUCE:
            elements += _CALL + node.operands[0].size
        elif node.primitive.kind is Kind.VIEW:  # NumPy's transpose is free, but whatever reads it pays
            elements += _CALL // 4 + node.size * (node.primitive is views.TRANSPOSE)
        elif node.primitive is not CONSTANT:
            elements += _CALL + node.size
    return bool(elements >= _WORTHWHILE)
