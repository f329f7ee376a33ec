"""The batching rule for `tf.custom_gradient`."""

from typing import Any

from thalweg._engine.autodiff.backprop import dense
from thalweg._engine.autodiff.batching import Call, Value, rule
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.functional.custom_gradient import with_gradient
from thalweg._engine.functional.vectorise.mapping import run_batched, trace_nest
from thalweg._engine.ops.shapes import size_of


@rule("CustomGradient")
def _custom_gradient(call: Call, results: list[Value], kept: list[Value]) -> Any:
    """The gradient function is for one element, so it is batched too, when it is needed."""
    bound, flags = call.op.bound, [True] * len(results) + [x.batched for x in kept]

    def backward(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
        def for_one(*tensors: Any) -> list[Any]:
            inputs, given = tensors[: len(flags)], iter(tensors[len(flags) :])
            own = [None if grad is None else next(given) for grad in grads]
            found = bound.attrs["backward"](Applied(bound, inputs, inputs[: len(grads)]), own, wanted)
            return [gradient if needed else None for gradient, needed in zip(found, wanted)]

        values = [*map(Value, op.inputs, flags), *(Value(dense(grad), True) for grad in grads if grad is not None)]
        body, pack = trace_nest(for_one, values)
        gradients = pack(run_batched(body, size_of(op.output, 0), values))
        return [g if g is None or batched else raw.Sum(g, 0) for g, batched in zip(gradients, flags)]

    return with_gradient([call.batch.stacked(y) for y in results], [x.tensor for x in kept], backward)
