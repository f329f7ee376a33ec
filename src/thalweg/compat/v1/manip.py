"""An old home of some functions that rearrange tensors."""

from thalweg import reshape, reverse, roll, scatter_nd, space_to_batch_nd, tile
from thalweg.compat.v1 import batch_to_space_nd, gather_nd

__all__ = ["batch_to_space_nd", "gather_nd", "reshape", "reverse", "roll", "scatter_nd", "space_to_batch_nd", "tile"]
