"""`tf.map_fn` over the rows of ragged tensors, or with results that differ in size."""

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.spec import TensorSpec, is_composite_or_spec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.control.tensor_array import TensorArray
from thalweg.ragged._partition import by_lengths
from thalweg.ragged._rows import matched, ragged_rank
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import RaggedTensor, as_ragged_or_dense, count_rows, levels, wrap
from thalweg.ragged._vectors import Size, cast, require


def only_ragged(*values: Any) -> bool:
    """Whether these nests hold composites or their specs, and all are ragged. Then no row needs boxing."""
    found = list(filter(is_composite_or_spec, nest.flatten(values)))
    return bool(found) and all(isinstance(x, RaggedTensor | RaggedTensorSpec) for x in found)


def _row_spec(x: Any) -> Any:
    if not isinstance(x, RaggedTensor):
        return x.dtype
    return RaggedTensorSpec(x.shape[1:], x.dtype, x.ragged_rank - 1, x.row_splits.dtype)


def _arrays(spec: Any, count: Size, infer_shape: bool) -> list[TensorArray]:
    """What collects one result: for a ragged one, its flat values and the lengths at each depth."""
    if isinstance(spec, TensorSpec):
        return [TensorArray(spec.dtype, count, infer_shape=infer_shape, element_shape=spec.shape)]
    shapes = [TensorShape([None]).concatenate(spec._parts[0].shape[1:]), *[[None]] * (spec.ragged_rank + 1)]
    types = [spec.dtype, *[spec.row_splits_dtype] * (spec.ragged_rank + 1)]
    return [TensorArray(x, count, infer_shape=False, element_shape=shape) for x, shape in zip(types, shapes)]


def _parts(spec: Any, value: Any) -> list[Tensor]:
    value = as_ragged_or_dense(value, spec.dtype)
    depth = getattr(spec, "ragged_rank", 0)
    if value.dtype is not spec.dtype or ragged_rank(value) > depth or not spec.shape.is_compatible_with(value.shape):
        raise ValueError(f"fn returned a {tf.type_spec_from_value(value)} for a {spec}. Set fn_output_signature.")
    if isinstance(spec, TensorSpec):
        return [value]
    dtype = spec.row_splits_dtype
    flat, partitions = levels(value, depth, dtype)
    return [flat, cast(count_rows(value, dtype), dtype)[None], *[cast(x.row_lengths(), dtype) for x in partitions]]


def _collected(spec: Any, arrays: list[TensorArray], count: Size, like: TensorShape) -> Any:
    if isinstance(spec, TensorSpec):
        return arrays[0].stack()
    if type(count) is int and count == 0:
        flat, *every = [tf.zeros([0, *[x or 0 for x in like[1:]]] if like.rank else [0], spec.dtype)] + [
            tf.zeros([0], x.dtype) for x in arrays[1:]
        ]
    else:
        flat, *every = [array.concat() for array in arrays]
    flat.set_shape([None, *like[1:]] if like.rank else None)
    every[0].set_shape([count if type(count) is int else None])
    return wrap(flat, list(map(by_lengths, every)))


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """`tf.map_fn`."""
    with name_scope(name or "map"):
        leaves, structure = nest.split(elems)
        tensors = [matched([x])[0][0] for x in leaves]
        count = count_rows(tensors[0], dtypes.int32)
        for x in tensors[1:]:
            require(count_rows(x, dtypes.int32) == count, "The tensors in elems must have equally many rows.")
        signature = dtype if fn_output_signature is None else fn_output_signature
        if signature is None:
            signature = nest.join(structure, list(map(_row_spec, tensors)))
        specs = [x if isinstance(x, tf.TypeSpec) else TensorSpec(None, x) for x in nest.flatten(signature)]
        shapes = [TensorShape(x._split()[0][0].shape) for x in specs]  # of the flat values
        fn = fn if context.graph is None else registry.autograph().convert(fn)

        def step(turn: Tensor, arrays: list[list[TensorArray]]) -> tuple[Tensor, list[list[TensorArray]]]:
            result = fn(nest.join(structure, [x[turn] for x in tensors]))
            nest.assert_same_structure(signature, result, check_types=False)
            parts = list(map(_parts, specs, nest.flatten(result)))
            shapes[:] = [own[0].shape for own in parts]
            return turn + 1, [[array.write(turn, x) for array, x in zip(*pair)] for pair in zip(arrays, parts)]

        start = (0, [_arrays(spec, count, infer_shape) for spec in specs])
        arrays = tf.while_loop(lambda turn, _: turn < count, step, start, back_prop=back_prop)[1]
        results = [_collected(spec, own, count, shape) for spec, own, shape in zip(specs, arrays, shapes)]
        return nest.join(nest.split(signature)[1], results)
