"""Control flow and gradients, with TensorFlow 1's arguments."""

from collections.abc import Callable
from typing import Any

import thalweg as v2
from thalweg.compat.v1._arguments import either


def _unpacked(result: Any) -> Any:
    return result[0] if type(result) in (list, tuple) and len(result) == 1 else result


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """`tf.cond`. Unless `strict`, a list of one result is unpacked."""
    branches = either(true_fn=true_fn, fn1=fn1), either(false_fn=false_fn, fn2=fn2)
    if strict or not all(map(callable, branches)):
        return v2.cond(pred, *branches, name)
    return v2.cond(pred, lambda: _unpacked(branches[0]()), lambda: _unpacked(branches[1]()), name)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """`tf.while_loop`. Unless `return_same_structure`, a list of one result is unpacked."""
    options = shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations, name
    results = v2.while_loop(cond, body, loop_vars, *options)
    return results if return_same_structure else _unpacked(results)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = "none",
) -> list[Any]:
    """`tf.gradients`."""
    options = gate_gradients, aggregation_method, stop_gradients, unconnected_gradients
    return v2.gradients(ys, xs, grad_ys, name, *options)
