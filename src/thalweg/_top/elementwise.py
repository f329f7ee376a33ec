"""The public functions that work element by element, so that one handler can serve them all.

Their first parameter, or first two, are the operands.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from thalweg._engine.core import dispatch


def _paths(**namespaces: str) -> list[str]:
    prefixes = {space: "" if space == "top" else space.replace("__", ".") + "." for space in namespaces}
    return [prefixes[space] + name for space, names in namespaces.items() for name in names.split()]


UNARY = _paths(
    top="cast clip_by_value ones_like saturate_cast zeros_like",
    bitwise="invert",
    image="adjust_brightness adjust_gamma convert_image_dtype random_brightness stateless_random_brightness",
    io="decode_base64 decode_compressed encode_base64",
    math="""abs acos acosh angle asin asinh atan atanh bessel_i0 bessel_i0e bessel_i1 bessel_i1e ceil conj cos cosh
        digamma erf erfc erfcinv erfinv exp expm1 floor imag is_finite is_inf is_nan lgamma log log1p log_sigmoid
        logical_not ndtri negative real reciprocal reciprocal_no_nan rint round rsqrt sigmoid sign sin sinh softplus
        softsign sqrt square tan tanh""",
    math__special="""bessel_j0 bessel_j1 bessel_k0 bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 dawsn expint
        fresnel_cos fresnel_sin spence""",
    nn="elu gelu leaky_relu relu relu6 selu silu",
    strings="""as_string length lower regex_full_match regex_replace strip substr to_hash_bucket to_hash_bucket_fast
        to_hash_bucket_strong to_number unicode_script unicode_transcode upper""",
    debugging="check_numerics",
)
BINARY = _paths(
    top="complex realdiv truncatediv truncatemod",
    bitwise="bitwise_and bitwise_or bitwise_xor left_shift right_shift",
    math="""add atan2 divide divide_no_nan equal floordiv floormod greater greater_equal less less_equal logical_and
        logical_or logical_xor maximum minimum multiply multiply_no_nan nextafter not_equal pow scalar_mul
        squared_difference subtract truediv xdivy xlog1py xlogy zeta""",
    nn="sigmoid_cross_entropy_with_logits",
)
ASSERTIONS = _paths(
    debugging="""assert_equal assert_greater assert_greater_equal assert_less assert_less_equal assert_near
        assert_none_equal"""
)


def register(
    paths: Iterable[str], count: int, handler: Callable[..., Any], accepts: Callable[..., bool], first: bool = False
) -> None:
    """Makes each function call `handler(function, *operands)`, where `function` takes just `count` operands."""

    def serve(api: Any) -> None:
        def call(*args: Any, **kwargs: Any) -> Any:
            return handler(lambda *operands: api(*operands, *args[count:], **kwargs), *args[:count])

        parameters = list(inspect.signature(api).parameters)[:count]
        dispatch.register(api, dispatch.Handler(call, parameters, accepts, handler), first)

    for api in dict.fromkeys(map(dispatch.find, paths)):  # some names are aliases
        serve(api)
