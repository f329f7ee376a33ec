"""What the compiler's pipeline asks of the CUDA target."""

from thalweg._engine.compiler.fuse import fuse
from thalweg._engine.compiler.library import with_library_products
from thalweg._engine.compiler.orientation import with_products_turned
from thalweg._engine.primitives.graph import Graph
from thalweg._engine.targets.cuda.region import Region as Region
from thalweg._engine.targets.native import is_native as is_native

scheduled = fuse


def with_products_chosen(graph: Graph, weights_last: bool) -> Graph:
    """The same graph, with its products left to cuBLASLt and cuDNN, which need no packing."""
    return with_library_products(with_products_turned(graph), is_native)
