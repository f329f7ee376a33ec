"""What the compiler's pipeline asks of the CPU target."""

from thalweg._engine.base import sizes
from thalweg._engine.compiler.convolutions import with_winograd
from thalweg._engine.compiler.coordinates import with_coordinates_apart
from thalweg._engine.compiler.fuse import fuse
from thalweg._engine.compiler.narrow import with_narrow_products
from thalweg._engine.compiler.orientation import with_products_turned
from thalweg._engine.compiler.packing import pack_weights
from thalweg._engine.compiler.partition import Stage
from thalweg._engine.compiler.schedule import Schedule
from thalweg._engine.compiler.strips import Cores, with_strips
from thalweg._engine.primitives.graph import Graph, Node
from thalweg._engine.targets import native
from thalweg._engine.targets.cpu.machine import NEAR_BYTES, host
from thalweg._engine.targets.cpu.region import Region as Region
from thalweg._engine.targets.cpu.tiles import choose_tile
from thalweg._engine.targets.language import Type


def is_native(node: Node) -> bool:
    """Whether generated code can compute the node."""
    return native.is_native(node, host().converts_half)


def _panel_width(dot: Node) -> int | None:
    """How wide the kernel for this product wants the panels of its right operand, if it is native."""
    if not is_native(dot):
        return None
    return choose_tile(host(), Type.of(dot.dtype), sizes.typical(dot.shape[-2]), sizes.typical(dot.shape[-1])).width


def with_products_chosen(graph: Graph, weights_last: bool) -> Graph:
    """The same graph, with each product and pairwise reduction in the form that is quickest here."""
    graph = with_narrow_products(with_products_turned(with_coordinates_apart(graph)), _panel_width, host().word_types)
    return pack_weights(with_winograd(graph, _panel_width), _panel_width, weights_last)


def cores() -> Cores:
    """What strips are fitted to."""
    return Cores(host().threads, NEAR_BYTES)


def scheduled(stage: Stage) -> Schedule:
    """The kernels that compute a native stage."""
    schedule = fuse(stage)
    schedule.kernels = with_strips(schedule.kernels, cores())
    return schedule
