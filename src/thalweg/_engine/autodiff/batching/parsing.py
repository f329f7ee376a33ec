"""Rules for ops that parse records: a batch of them is parsed in one call."""

from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, NoRule, Value, rule, sizes_of
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def _dense_examples(call: Call, serialized: Value, names: Any, keys: Any, defaults: list[Value]) -> list[Tensor]:
    shapes = call.op.attrs["context_dense_shapes" if "Sequence" in call.op.type else "dense_shapes"]
    if len(call.op.outputs) > len(shapes) or not all(shape.is_fully_defined() for shape in shapes):
        raise NoRule("the sizes of its variable-length features would differ between elements")
    records, given = call.batch.stacked(serialized), [x.shared for x in defaults]
    names = [] if names is None or names.shape.num_elements() == 0 else raw.Reshape(call.batch.stacked(names), [-1])
    none: Any = {"num_sparse": 0, "sparse_types": (), "ragged_value_types": (), "ragged_split_types": ()}
    flat = raw.Reshape(records, [-1]) if serialized.rank else records
    values = raw.ParseExampleV2(flat, names, [], keys, [], given, dense_shapes=shapes, **none).dense_values
    return (
        [raw.Reshape(y, [*sizes_of(records), *shape]) for y, shape in zip(values, shapes)]
        if serialized.rank
        else values
    )


@rule("ParseExampleV2")
def _example_v2(call: Call, serialized: Value, names: Value, _: Any, keys: Value, __: Any, defaults: Any) -> Any:
    return _dense_examples(call, serialized, names, keys.shared, defaults)


@rule("ParseExample")
def _example(call: Call, serialized: Value, names: Value, _: Any, keys: list[Value], defaults: Any) -> Any:
    return _dense_examples(call, serialized, names, [key.shared for key in keys], defaults)


@rule("ParseSingleExample")
def _single_example(call: Call, serialized: Value, defaults: Any) -> Any:
    return _dense_examples(call, serialized, None, list(call.op.attrs["dense_keys"]), defaults)


@rule("ParseSequenceExampleV2")
def _context(call: Call, serialized: Value, names: Value, _: Any, keys: Value, *rest: Any) -> Any:
    return _dense_examples(call, serialized, names, keys.shared, rest[-1])


@rule("ParseSingleSequenceExample")
def _single_context(call: Call, serialized: Value, _: Any, __: Any, keys: list[Value], *rest: Any) -> Any:
    return _dense_examples(call, serialized, rest[-1], [key.shared for key in keys], rest[-2])


@rule("DecodeCSV")
def _csv(call: Call, records: Value, defaults: list[Value]) -> Any:
    return call.unchanged([call.batch.stacked(records), *(x.shared for x in defaults)])
