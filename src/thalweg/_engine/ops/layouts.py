"""Translating axis numbers and shapes from one data format to another."""

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import like_input
from thalweg._engine.primitives import Value


def _check(source: str, target: str) -> None:
    if len(source) not in (4, 5) or len(set(source)) != len(source) or sorted(source) != sorted(target):
        raise BadOperand(f"the formats must be orderings of the same 4 or 5 letters, unlike {source!r} and {target!r}")


@raw_op("DataFormatDimMap(x: T) -> y: T", T=INDICES, shape=like_input(0), batching="leading axes")
def dim_map(x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    _check(src_format, dst_format)
    rank = len(src_format)
    p.check_indices(x, rank, "the axis", lowest=-rank)
    places = p.constant([[[dst_format.index(letter)] for letter in src_format * 2]], x.dtype)
    return p.reshape(p.gather(places, p.reshape(x + rank, (x.size,))), x.shape)


@raw_op("DataFormatVecPermute(x: T) -> y: T", T=INDICES, shape=like_input(0))
def vec_permute(x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    _check(src_format, dst_format)
    p.require_eager()
    if x.ndim and len(x) == len(src_format) - 2:  # only the spatial axes
        src_format, dst_format = ("".join(c for c in text if c not in "NC") for text in (src_format, dst_format))
    if x.shape not in ((len(src_format),), (len(src_format), 2)):
        raise BadOperand(f"x must hold a number or a pair for each axis, or each spatial one, not {list(x.shape)}")
    return x[[src_format.index(letter) for letter in dst_format]]
